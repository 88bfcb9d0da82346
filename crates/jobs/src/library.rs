//! The public Rust types that the file functions of all stages share.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hitcube_core::{Pool, Result};
use hitcube_io::table::ResultTable;
use hitcube_io::{Lengths, Message};
use hitcube_truth::Figures;
use serde::de::DeserializeOwned;

use crate::{Data, Error, Job, Lookup, Request, Run, Runner, Silent};

/// The files of one run.
#[derive(Debug, Clone)]
pub struct Files {
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    plot: Option<PathBuf>,
}

impl Files {
    /// A run that reads `inputs` and writes nothing. `triplets`, `doublets`, `tracks` and `tensor` take
    /// several inputs.
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let inputs = inputs.into_iter().map(|path| path.as_ref().to_owned()).collect();
        Self { inputs, output: None, plot: None }
    }

    /// Writes the results to `path`, in the format of its extension. For several clouds, it is a folder.
    #[must_use]
    pub fn output(self, path: impl AsRef<Path>) -> Self {
        Self { output: Some(path.as_ref().to_owned()), ..self }
    }

    /// Draws a picture at `path`, which ends in `.svg` or `.png`.
    #[must_use]
    pub fn plot(self, path: impl AsRef<Path>) -> Self {
        Self { plot: Some(path.as_ref().to_owned()), ..self }
    }
}

/// Something that may be wrong with an input or a setting, but did not stop the run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning(Message);

impl Warning {
    pub(crate) fn new(message: Message) -> Self {
        Self(message)
    }

    /// The names that the warning mentions, such as a field of the stage's `Config` or `Options`.
    pub fn options(&self) -> impl Iterator<Item = &'static str> {
        self.0.mentions().map(|mention| mention.name)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a run has to say.
#[derive(Debug, Clone)]
pub struct Report {
    warnings: Vec<Warning>,
    summary: Figures,
}

impl Report {
    /// The command's warnings about the input and the settings.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The command's summary. If the input has truth, it includes the score.
    pub fn summary(&self) -> &Figures {
        &self.summary
    }
}

/// Reads a stage's `Config` from a TOML file, as the command's `--config` does.
pub fn read_config<Config: DeserializeOwned>(path: impl AsRef<Path>) -> Result<Config> {
    public(|| Ok(hitcube_io::settings::read(path.as_ref())?))
}

/// Does `work`, and gives its error as the library's.
pub(crate) fn public<T>(work: impl FnOnce() -> crate::Result<T>) -> Result<T> {
    work().map_err(Error::into_public)
}

/// What `read` gives with a stage's `lookup`, and the warnings of that.
pub(crate) fn read_with<T>(
    lookup: std::result::Result<Lookup, Message>,
    read: impl FnOnce(&Lookup) -> crate::Result<T>,
) -> Result<(T, Vec<Warning>)> {
    public(|| {
        let lookup = lookup?;
        let input = read(&lookup)?;
        Ok((
            input,
            lookup.take_warnings().into_iter().chain(lookup.idle_choices()).map(Warning).collect(),
        ))
    })
}

/// Fills a table at `path` with `write`, and puts it in place.
pub(crate) fn write_table(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut ResultTable) -> hitcube_io::Result<()>,
) -> Result<()> {
    public(|| {
        let mut table = ResultTable::create(Some(path.as_ref()), Lengths::default())?;
        write(&mut table)?;
        Ok(table.finish().map(drop)?)
    })
}

/// The body of each stage's `run_files`.
pub(crate) fn run_files<J: Job<Config: Clone, Options: Clone>>(
    pool: &Pool,
    config: &J::Config,
    options: &J::Options,
    files: &Files,
) -> Result<Report> {
    let Files { inputs, output, plot } = files.clone();
    let outcome = public(|| {
        let job = Arc::new(J::new(config.clone(), options.clone(), Default::default())?);
        let run =
            Run::start(job, Data::Files(inputs), Request { output, plot, ..Request::default() })?;
        run.finish(Runner { pool, helpers: None, observer: &Silent })
    })?;
    Ok(Report {
        warnings: outcome.warnings.into_iter().map(Warning).collect(),
        summary: outcome.figures,
    })
}
