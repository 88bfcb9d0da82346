//! What each stage's module gives the command: its flags, and its input for `verify` and `bench`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::Stage;
use hitcube_jobs::{Context, Data, Job, Silent, Source, Workers};
use hitcube_truth::{Case, Snapshot};

use crate::flags::{Common, ConfigFlags};
use crate::report::print_config;

/// The most hits or points that `verify` and `bench` hold in memory.
pub const MAX_HELD: usize = 200_000_000;

/// One pass of a baseline, which gives the number of its results.
pub type Pass = Box<dyn Fn() -> usize>;

/// The flags of a stage's own command that `verify` and `bench` do not take.
pub struct Extras<Options> {
    pub output: Option<PathBuf>,
    pub plot: Option<PathBuf>,
    /// [`StageFlags::options`], with those of these flags.
    pub options: Options,
}

/// The flags that give a stage its input and its settings.
pub trait StageFlags: Sized {
    type Stage: Stage<Input: Send, Output: Snapshot> + 'static;
    type Job: Job<Stage = Self::Stage>;

    /// The help line of `hitcube STAGE`.
    const ABOUT: &str;
    /// That of `hitcube simulate STAGE`.
    const SIMULATES: &str;
    /// That of `hitcube verify STAGE` and `hitcube bench STAGE`.
    const TITLE: &str;
    /// What `bench` counts.
    const ITEM: &str;

    fn inputs(&self) -> &[PathBuf];

    fn config_flags(&self) -> &ConfigFlags;

    /// The config file's settings, under those of the flags.
    fn config(&self) -> Result<<Self::Job as Job>::Config>;

    fn options(&self) -> <Self::Job as Job>::Options;

    /// The whole input, `repeat` times over.
    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Self::Stage>>>;

    fn items(input: &<Self::Stage as Stage>::Input) -> usize;

    /// A second speed baseline beside the reference, if the stage has one.
    fn baseline(
        _stage: &Self::Stage,
        _input: &<Self::Stage as Stage>::Input,
    ) -> Result<Option<Pass>> {
        Ok(None)
    }

    /// Hands each chunk of the input to `take`, and gives the job for its geometry.
    fn read_chunks(
        &self,
        common: &Common,
        mut take: impl FnMut(<<Self::Job as Job>::Source as Source>::Chunk) -> Result<()>,
    ) -> Result<Self::Job> {
        let job = Self::Job::new(self.config()?, self.options(), Default::default())?;
        let request = common.request(Some(self.config_flags()));
        let mut source =
            job.open(Data::Files(self.inputs().to_vec()), &job.lookup().fork(), &request)?;
        while let Some(chunk) = source.read(Workers::ONE, &Context::new(&request, &Silent))? {
            take(chunk)?;
        }
        Ok(job)
    }

    /// Hands these flags to `work`, unless they only ask for the config to be printed.
    fn carry_out(&self, common: &Common, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        match self.config_flags().print_config {
            true => print_config(&self.config()?, common),
            false => work(self),
        }
    }
}

/// Something that is done in the same way for every stage.
pub trait Visitor {
    fn visit<A: StageFlags>(self, flags: &A, common: &Common) -> Result<()>;
}

/// Refuses to hold `repeat` copies of `hits`, if that is more than `most`.
pub fn expect_held(hits: usize, repeat: usize, most: usize) -> Result<()> {
    ensure!(
        hits.saturating_mul(repeat) <= most,
        "verify and bench hold their input in memory, and take at most {most} hits"
    );
    Ok(())
}
