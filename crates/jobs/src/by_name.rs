//! Stages by their names, with settings as JSON, for front ends in other languages. A new stage
//! needs nothing here.

use std::marker::PhantomData;
use std::sync::Arc;

use hitcube_core::{Pool, Stage};
use hitcube_io::Message;
use hitcube_io::settings::Settings;
use hitcube_truth::Figures;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::resident::{DeviceResults, DeviceTable};
use crate::{
    Auxiliary, Context, Data, Form, Job, Kept, Outcome, Request, Result, Run, Runner, Silent,
    Source, Workers,
};

macro_rules! list {
    ($($stage:ident),*) => { &[$(&Named::<crate::$stage::StageJob>(PhantomData)),*] };
}

/// Every stage.
pub const STAGES: &[&dyn AnyStage] = hitcube_stages::with_stages!(list);

/// The stage called `name`.
pub fn find(name: &str) -> Result<&'static dyn AnyStage> {
    STAGES.iter().copied().find(|stage| stage.name() == name).ok_or_else(|| {
        let names: Vec<_> = STAGES.iter().map(|stage| stage.name()).collect();
        Message::new(format!("there is no stage `{name}`; the stages are {}", names.join(", ")))
            .into()
    })
}

/// What a front end must know to sort a caller's arguments.
#[derive(Debug, Serialize)]
pub struct Description {
    /// The keys of [`Job::Options`]. Any other key belongs to the config.
    pub options: Vec<String>,
    /// [`Job::AUXILIARY`].
    pub auxiliary: &'static [(&'static str, Form)],
    /// [`Job::IS_WORTH_KEEPING`].
    pub is_worth_keeping: bool,
    /// [`Job::GROUP`].
    pub group: Option<&'static str>,
}

/// The static side of a [`Job`].
pub trait AnyStage: Sync {
    /// The name of its command.
    fn name(&self) -> &'static str;

    /// Its arguments.
    fn describe(&self) -> Description;

    /// Reads and validates a config.
    fn check_config(&self, config: &Settings) -> Result<()>;

    /// [`Job::new`], with `options` as a JSON object. `input` may decide defaults of the config.
    fn job(
        &self,
        config: Option<&Settings>,
        options: &str,
        auxiliary: Auxiliary,
        input: Option<&Data>,
    ) -> Result<Arc<dyn AnyJob>>;

    /// [`Job::simulate`], with `options` as a JSON object.
    fn simulate(&self, options: &str, context: &Context) -> Result<Figures>;
}

/// A [`Job`] of any stage.
pub trait AnyJob: Send + Sync {
    /// [`Run::start`].
    fn start(self: Arc<Self>, input: Data, request: Request) -> Result<Box<dyn AnyRun>>;

    /// [`Job::run_resident`].
    fn run_resident(&self, pool: &Pool, table: &dyn DeviceTable) -> Result<DeviceResults>;

    /// Reads all of `input` without a device, for the errors in it.
    fn read_through(&self, input: Data) -> Result<()>;
}

/// A [`Run`] of any stage.
pub trait AnyRun: Send {
    /// [`Run::step`].
    fn step(&mut self, runner: Runner) -> Result<Option<Kept>>;

    /// [`Run::finish`].
    fn finish(self: Box<Self>, runner: Runner) -> Result<Outcome>;
}

struct Named<J>(PhantomData<J>);

fn keys<T: Default + Serialize>() -> Vec<String> {
    json!(T::default()).as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

/// Reads options a key at a time, so that an error names its key.
fn parse<T: Default + Serialize + DeserializeOwned>(options: &str) -> Result<T> {
    let given: Map<String, Value> = serde_json::from_str(options).map_err(Message::new)?;
    if given.is_empty() {
        return Ok(T::default());
    }
    let known = keys::<T>();
    for (key, value) in &given {
        if !known.contains(key) {
            return Err(Message::new(format!(
                "`{key}` is unknown; there are {}",
                known.join(", ")
            ))
            .into());
        }
        T::deserialize(json!({ key: value }))
            .map_err(|cause| Message::new(format!("`{key}`: {cause}")))?;
    }
    Ok(T::deserialize(Value::Object(given)).map_err(Message::new)?)
}

impl<J: Job> AnyStage for Named<J> {
    fn name(&self) -> &'static str {
        J::Stage::NAME
    }

    fn describe(&self) -> Description {
        Description {
            options: keys::<J::Options>(),
            auxiliary: J::AUXILIARY,
            is_worth_keeping: J::IS_WORTH_KEEPING,
            group: J::GROUP,
        }
    }

    fn check_config(&self, config: &Settings) -> Result<()> {
        Ok(J::validate(&J::config(Some(config), None)?)?)
    }

    fn job(
        &self,
        config: Option<&Settings>,
        options: &str,
        auxiliary: Auxiliary,
        input: Option<&Data>,
    ) -> Result<Arc<dyn AnyJob>> {
        let options = parse(options)?;
        Ok(Arc::new(J::new(
            J::config(config, input.map(|it| (it, &options)))?,
            options,
            auxiliary,
        )?))
    }

    fn simulate(&self, options: &str, context: &Context) -> Result<Figures> {
        J::simulate(&parse(options)?, context)
    }
}

impl<J: Job> AnyJob for J {
    fn start(self: Arc<Self>, input: Data, request: Request) -> Result<Box<dyn AnyRun>> {
        Ok(Box::new(Run::start(self, input, request)?))
    }

    fn run_resident(&self, pool: &Pool, table: &dyn DeviceTable) -> Result<DeviceResults> {
        let lookup = self.lookup().fork();
        let results = Job::run_resident(self, pool, table, &lookup)?;
        let warnings = lookup.take_warnings().into_iter().chain(lookup.idle_choices()).collect();
        Ok(DeviceResults { warnings, ..results })
    }

    fn read_through(&self, input: Data) -> Result<()> {
        let request = Request::default();
        let (mut source, context) =
            (self.open(input, &self.lookup().fork(), &request)?, Context::new(&request, &Silent));
        while source.read(Workers::ONE, &context)?.is_some() {}
        Ok(())
    }
}

impl<J: Job> AnyRun for Run<J> {
    fn step(&mut self, runner: Runner) -> Result<Option<Kept>> {
        Run::step(self, runner)
    }

    fn finish(self: Box<Self>, runner: Runner) -> Result<Outcome> {
        Run::finish(*self, runner)
    }
}
