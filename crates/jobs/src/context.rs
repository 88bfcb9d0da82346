//! What a front end asks of a run, and how it follows the run.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hitcube_core::{Pooled, PooledInternals, Stage};
use hitcube_io::{Mention, Message, Wording};

use crate::{Error, Result};

/// What a run is to produce, whatever its stage.
#[derive(Debug, Clone)]
pub struct Request {
    /// The file for the results.
    pub output: Option<PathBuf>,
    /// The file for a picture.
    pub plot: Option<PathBuf>,
    /// Whether results stay in memory. A table that goes to a file never does.
    pub keeps_results: bool,
    /// Whether the summary and the score are wanted. Without them, the run avoids every pass over
    /// data in memory that a sample shows to be needless.
    pub summarises: bool,
    /// Other files that the front end reads, such as a config.
    pub also_read: Vec<PathBuf>,
    /// Other files that it writes, such as a trace.
    pub also_written: Vec<PathBuf>,
    /// How it spells options, for messages within the summary.
    pub wording: Wording,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            output: None,
            plot: None,
            keeps_results: false,
            summarises: true,
            also_read: Vec::new(),
            also_written: Vec::new(),
            wording: Mention::as_field,
        }
    }
}

impl Request {
    /// Refuses a run in which an output would replace one of `inputs` or another output.
    pub fn keep_apart<'a>(&'a self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let outputs: Vec<_> =
            self.output.iter().chain(&self.plot).chain(&self.also_written).collect();
        if outputs.is_empty() {
            return Ok(());
        }
        let resolve =
            |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = inputs.into_iter().chain(&self.also_read).map(resolve).collect();
        for output in outputs {
            if taken.contains(&resolve(output)) {
                let reason = "this run already reads or writes that file; choose another name";
                return Err(hitcube_io::Error::new(output, reason).into());
            }
            taken.push(resolve(output));
        }
        Ok(())
    }

    /// The same request, with a further output if there is one.
    pub(crate) fn also_writing(&self, path: &Option<PathBuf>) -> Self {
        let also_written = path.iter().chain(&self.also_written).cloned().collect();
        Self { also_written, ..self.clone() }
    }

    /// The output of a simulation, which must be a file.
    pub(crate) fn needed_output(&self) -> Result<&Path> {
        let missing = || Message::new("a simulation needs ").option("output").into();
        self.output.as_deref().ok_or_else(missing)
    }
}

/// Follows a run. Any of the run's threads may call it.
pub trait Observer: Sync {
    /// Of `total` things called `unit`, `done` are done.
    fn progress(&self, _done: usize, _total: usize, _unit: &'static str) {}

    /// A few words on what the run is doing, or has done so far.
    fn status(&self, _text: &str) {}

    /// A warning, as soon as it is known. The run's outcome lists it too.
    fn warning(&self, _message: &Message) {}

    /// Whether the run is to end, which it then does between two batches with [`Error::Interrupted`].
    fn is_interrupted(&self) -> bool {
        false
    }

    /// The run has failed, but cannot return until a kernel is compiled. A program may exit instead.
    fn failing(&self, _error: &Error) {}
}

/// The observer that does nothing.
pub struct Silent;

impl Observer for Silent {}

/// What every step of a job is given.
pub struct Context<'a> {
    /// What the run is to produce.
    pub request: &'a Request,
    /// Who follows it.
    pub observer: &'a dyn Observer,
    warnings: Mutex<Vec<Message>>,
}

impl<'a> Context<'a> {
    /// A context without warnings yet.
    pub fn new(request: &'a Request, observer: &'a dyn Observer) -> Self {
        Self { request, observer, warnings: Mutex::default() }
    }

    /// Fails if the front end wants the run to end.
    pub(crate) fn go_on(&self) -> Result<()> {
        if self.observer.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Reports progress, and then does as [`Self::go_on`].
    pub(crate) fn progress(&self, done: usize, total: usize, unit: &'static str) -> Result<()> {
        self.observer.progress(done, total, unit);
        self.go_on()
    }

    /// Runs `stage` until the run is interrupted. `progress` gets the batches done, and their number.
    pub(crate) fn run<S: Stage>(
        &self,
        stage: &Pooled<S>,
        input: &S::Input,
        progress: impl Fn(usize, usize),
    ) -> Result<hitcube_core::Result<S::Output>> {
        let mut going = Ok(());
        let outcome = stage.run_while(input, &mut |done, total| {
            progress(done, total);
            going = self.go_on();
            going.is_ok().then_some(()).ok_or_else(|| Error::Interrupted.into_public())
        });
        going.map(|()| outcome)
    }

    /// Gives each of `warnings` to the user.
    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item = Message>) {
        for warning in warnings {
            self.observer.warning(&warning);
            self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
        }
    }

    pub(crate) fn into_warnings(self) -> Vec<Message> {
        self.warnings.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
