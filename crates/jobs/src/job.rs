//! What a stage supplies, so that one driver can run it from input to results.

use std::sync::OnceLock;

use hitcube_core::{Engine, Pool, Pooled, Stage};
use hitcube_io::plot::Figure;
use hitcube_io::settings::Settings;
use hitcube_truth::Figures;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::resident::{DeviceResults, DeviceTable};
use crate::{Auxiliary, Context, Data, Form, Kept, Lookup, Request, Result};

/// A stage with its config, options and geometry. It may serve many runs at once, on one pool.
///
/// A run calls `open`, `create` and `begin`. Each chunk then goes through [`Source::read`],
/// `compute` and `record`, which may each have a thread. The run ends with `flush` and `conclude`.
pub trait Job: Sized + Send + Sync + 'static {
    /// The algorithm.
    type Stage: Stage + 'static;
    /// Its settings.
    type Config: Default + Serialize + DeserializeOwned;
    /// How its input is read, and where its geometry is.
    type Options: Default + Serialize + DeserializeOwned;
    /// The options of its simulator.
    type Simulation: Default + Serialize + DeserializeOwned;
    /// An opened input.
    type Source: Source;
    /// What computing keeps from chunk to chunk, such as the built stage.
    type State: Send;
    /// A chunk with its results.
    type Results: Send;
    /// Where results go.
    type Writer: Writer;
    /// What the summary, the warnings and the picture need of the results so far.
    type Tally: Send;

    /// What a caller may give in memory instead of as a path, such as `geometry`, each with its form.
    const AUXILIARY: &'static [(&'static str, Form)];
    /// Whether a front end should keep the job between calls, because it is slow to build. Its
    /// config must then not depend on the input.
    const IS_WORTH_KEEPING: bool = false;
    /// The column that numbers the rows of a nested table, or none for a stage that takes points.
    const GROUP: Option<&'static str> = Some("event");

    /// Checks the ranges of the settings.
    fn validate(config: &Self::Config) -> hitcube_core::Result<()>;

    /// Reads `settings`. Keys that are left out get their defaults, which may depend on the
    /// `input` as it is read with some options.
    fn config(
        settings: Option<&Settings>,
        _input: Option<(&Data, &Self::Options)>,
    ) -> Result<Self::Config> {
        read_config::<Self>(settings)
    }

    /// Reads the geometry. `auxiliary` wins over the paths in `options`.
    fn new(config: Self::Config, options: Self::Options, auxiliary: Auxiliary) -> Result<Self>;

    /// How it finds columns, and what it found in its geometry. Each run has a [fork](Lookup::fork).
    fn lookup(&self) -> &Lookup;

    /// Opens `input`, and checks that no output of `request` replaces it.
    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Self::Source>;

    /// Starts the output.
    fn create(
        &self,
        source: &Self::Source,
        request: &Request,
    ) -> Result<(Self::Writer, Self::Tally)>;

    /// Builds as much of the stage as is known before any input is read.
    fn begin(&self, source: &Self::Source, pool: &Pool) -> Result<Self::State>;

    /// Makes `engine` compile its kernels on a tiny input, while a [`Pace::Whole`] source is read.
    fn warm_up(&self, _engine: &Engine) -> hitcube_core::Result<()> {
        Ok(())
    }

    /// Runs the stage on one chunk.
    fn compute(
        &self,
        state: &mut Self::State,
        chunk: <Self::Source as Source>::Chunk,
        context: &Context,
    ) -> Result<Self::Results>;

    /// The results that were held back for later chunks, once there are no more.
    fn flush(&self, _state: Self::State) -> Result<Option<Self::Results>> {
        Ok(None)
    }

    /// Writes and counts the results of one chunk.
    fn record(
        &self,
        results: Self::Results,
        writer: &mut Self::Writer,
        tally: &mut Self::Tally,
        context: &Context,
    ) -> Result<()>;

    /// Gives the last warnings, the summary and the picture. Each of the last two may be empty if
    /// it was not requested.
    fn conclude(
        &self,
        source: Self::Source,
        tally: Self::Tally,
        context: &Context,
    ) -> (Figures, Figure);

    /// Runs the stage on a `table` that is on the first device of `pool`, and leaves the results there.
    fn run_resident(
        &self,
        pool: &Pool,
        table: &dyn DeviceTable,
        lookup: &Lookup,
    ) -> Result<DeviceResults>;

    /// Writes seeded input with truth to the request's output, and says what it wrote.
    fn simulate(simulation: &Self::Simulation, context: &Context) -> Result<Figures>;
}

/// The default of [`Job::config`]. A value out of range in a file is an error about that file.
pub(crate) fn read_config<J: Job>(settings: Option<&Settings>) -> Result<J::Config> {
    let Some(settings) = settings else { return Ok(J::Config::default()) };
    let config = settings.read()?;
    if let Settings::File(path) = settings {
        J::validate(&config).map_err(|cause| hitcube_io::Error::new(path, cause))?;
    }
    Ok(config)
}

/// The stage in `kept`, which is built on `pool` the first time.
pub(crate) fn build_once<S: Stage>(
    kept: &OnceLock<Pooled<S>>,
    pool: &Pool,
    build: impl Fn(&Engine) -> hitcube_core::Result<S>,
) -> hitcube_core::Result<Pooled<S>> {
    match kept.get() {
        Some(stage) => Ok(stage.clone()),
        None => pool.build(build).map(|stage| kept.get_or_init(|| stage).clone()),
    }
}

/// An input that is read a chunk at a time.
pub trait Source: Send {
    /// A part of the input that is computed at once.
    type Chunk: Send;

    /// How the chunks come.
    fn pace(&self) -> Pace;

    /// The next chunk, of a size that suits `workers`, or none at the end.
    fn read(&mut self, workers: Workers, context: &Context) -> Result<Option<Self::Chunk>>;
}

/// How the chunks of a [`Source`] come, which decides what the driver overlaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// One after another. Reading, computing and writing each get a thread.
    Streamed,
    /// As one chunk that is slow to read. Kernels are compiled meanwhile.
    Whole,
    /// As one chunk that is at hand. No thread is started.
    InMemory,
}

/// What a chunk has to keep busy.
#[derive(Debug, Clone, Copy)]
pub struct Workers {
    /// The devices.
    pub devices: usize,
    /// Their threads, of which each device counts for a few at most.
    pub threads: usize,
}

impl Workers {
    /// For reading without a pool.
    pub const ONE: Self = Self { devices: 1, threads: 1 };

    /// Reading sets the pace beyond this many threads, or on a GPU, so larger chunks would only
    /// take memory.
    const MAX_THREADS: usize = 4;

    pub(crate) fn of(pool: &Pool) -> Self {
        let threads =
            |engine: &Engine| engine.threads().unwrap_or(usize::MAX).min(Self::MAX_THREADS);
        Self { devices: pool.engines().len(), threads: pool.engines().iter().map(threads).sum() }
    }
}

/// A run's output.
pub trait Writer: Send {
    /// The results in memory that are complete and have not been taken yet.
    fn take(&mut self) -> Kept;

    /// Puts the files in place. It gives the results that are left in memory, and any further
    /// tables by the names of their options.
    fn finish(self, context: &Context) -> hitcube_io::Result<(Kept, Vec<(&'static str, Kept)>)>;
}
