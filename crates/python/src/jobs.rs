//! Jobs and their runs. Nothing here names a stage.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hitcube_io::settings::Settings;
use hitcube_jobs::by_name::{AnyJob, AnyRun, find};
use hitcube_jobs::{Auxiliary, Context, Data, Request};
use pyo3::prelude::*;
use serde_json::json;

use crate::data::{Given, to_python};
use crate::engine::{Pool, detached};
use crate::error::{Result, as_keyword, value_error};
use crate::interrupt::until_interrupted;

/// The remaining results, the further tables by their options, the warnings, and the summary as
/// text and as JSON.
type Ended = (Py<PyAny>, HashMap<&'static str, Py<PyAny>>, Vec<String>, String, String);

/// The arguments of `stage`, as JSON.
#[pyfunction]
pub fn describe(stage: &str) -> Result<String> {
    Ok(json!(find(stage)?.describe()).to_string())
}

/// Writes simulated input to `output`.
#[pyfunction]
pub fn simulate(py: Python<'_>, stage: &str, options: &str, output: PathBuf) -> Result<()> {
    let request = Request { output: Some(output), ..Request::default() };
    detached(py, || {
        until_interrupted(|observer| {
            Ok(find(stage)?.simulate(options, &Context::new(&request, observer)).map(drop)?)
        })
    })
}

/// A stage with its config, options and geometry, for one pool.
#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct Job {
    pub pool: Py<Pool>,
    pub job: Arc<dyn AnyJob>,
}

#[pymethods]
impl Job {
    /// `paths` are those of the input, which may decide defaults of the config.
    #[new]
    fn new(
        py: Python<'_>,
        pool: Py<Pool>,
        stage: &str,
        config: String,
        options: &str,
        auxiliary: HashMap<String, Given<'_>>,
        paths: Vec<PathBuf>,
    ) -> Result<Self> {
        let convert = |(name, given): (_, Given)| Ok((name, given.into_data(py, pool.get())?));
        let auxiliary = Auxiliary(auxiliary.into_iter().map(convert).collect::<Result<_>>()?);
        let (config, input) = (Settings::Given("the settings", config), Data::Files(paths));
        let build = || find(stage)?.job(Some(&config), options, auxiliary, Some(&input));
        let job = pool.get().run(py, |runner| Ok(runner.with_helpers(build)?))?;
        Ok(Self { pool, job })
    }

    fn start(
        &self,
        py: Python<'_>,
        input: Given<'_>,
        output: Option<PathBuf>,
        plot: Option<PathBuf>,
        summarises: bool,
    ) -> Result<Run> {
        let (pool, job) = (self.pool.get(), Arc::clone(&self.job));
        let input = input.into_data(py, pool)?;
        let request = Request {
            output,
            plot,
            summarises,
            keeps_results: true,
            wording: as_keyword,
            ..Request::default()
        };
        let run = pool.run(py, |_| Ok(job.start(input, request)?))?;
        Ok(Run { pool: self.pool.clone_ref(py), run: Mutex::new(Some(run)) })
    }
}

/// A job on one input.
#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct Run {
    pool: Py<Pool>,
    /// It is taken out while it works, and stays out after an error or its end.
    run: Mutex<Option<Box<dyn AnyRun>>>,
}

impl Run {
    fn swap(&self, run: Option<Box<dyn AnyRun>>) -> Option<Box<dyn AnyRun>> {
        std::mem::replace(&mut *self.run.lock().ok()?, run)
    }

    fn take(&self) -> Result<Box<dyn AnyRun>> {
        self.swap(None)
            .ok_or_else(|| value_error("the run has ended, or another thread is using it"))
    }
}

#[pymethods]
impl Run {
    /// Whether there was another chunk, and its results.
    fn step(&self, py: Python<'_>) -> Result<(bool, Py<PyAny>)> {
        let mut run = self.take()?;
        let kept = self.pool.get().run(py, |runner| Ok(run.step(runner)?))?;
        self.swap(Some(run));
        kept.map_or(Ok((false, py.None())), |kept| Ok((true, to_python(py, kept)?)))
    }

    fn finish(&self, py: Python<'_>) -> Result<Ended> {
        let run = self.take()?;
        let outcome = self.pool.get().run(py, |runner| Ok(run.finish(runner)?))?;
        let warnings = outcome.warnings.iter().map(|it| it.worded(as_keyword)).collect();
        Ok((
            to_python(py, outcome.kept)?,
            outcome
                .others
                .into_iter()
                .map(|(name, kept)| Ok((name, to_python(py, kept)?)))
                .collect::<Result<_>>()?,
            warnings,
            outcome.figures.to_string(),
            outcome.figures.to_json(),
        ))
    }
}
