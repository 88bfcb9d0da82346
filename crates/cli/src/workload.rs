//! A stage with its input, as `verify` and `bench` take it.

use anyhow::Result;
use hitcube::Stage;
use hitcube_truth::{Case, Snapshot};
use serde::Serialize;

use crate::flags::{Common, ConfigFlags, print_config};
use crate::{doublets, fit, straws, tensor, triplets};

/// The most hits or points that `verify` and `bench` hold in memory.
pub const MAX_HELD: usize = 200_000_000;

/// One pass of a baseline, which gives the number of its results.
pub type Pass = Box<dyn Fn() -> usize>;

/// The flags that give a stage its input and its settings.
pub trait StageFlags {
    type Stage: Stage<Input: Send, Output: Snapshot> + 'static;
    type Config: Serialize;
    /// What `bench` counts.
    const ITEM: &str;

    fn config_flags(&self) -> &ConfigFlags;

    /// The config file's settings, under those of the flags.
    fn config(&self) -> Result<Self::Config>;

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
}

/// Something that is done in the same way for every stage.
pub trait Visitor {
    type Outcome;

    fn visit<A: StageFlags>(self, flags: &A) -> Result<Self::Outcome>;
}

#[derive(clap::Subcommand)]
pub enum Workload {
    /// The triplet track finder
    Triplets(triplets::StageArgs),
    /// The straw-tube track finder
    Straws(straws::StageArgs),
    /// The mini-doublet selection
    Doublets(doublets::StageArgs),
    /// The track fit
    Fit(fit::StageArgs),
    /// The point-cloud tensors
    Tensor(tensor::StageArgs),
}

impl Workload {
    /// Hands the stage's flags to `visitor`, unless they only ask for the config to be printed.
    pub fn visit<V: Visitor>(&self, visitor: V, common: &Common) -> Result<Option<V::Outcome>> {
        match self {
            Self::Triplets(flags) => visit_or_print(flags, visitor, common),
            Self::Straws(flags) => visit_or_print(flags, visitor, common),
            Self::Doublets(flags) => visit_or_print(flags, visitor, common),
            Self::Fit(flags) => visit_or_print(flags, visitor, common),
            Self::Tensor(flags) => visit_or_print(flags, visitor, common),
        }
    }
}

fn visit_or_print<V: Visitor>(
    flags: &impl StageFlags,
    visitor: V,
    common: &Common,
) -> Result<Option<V::Outcome>> {
    if flags.config_flags().print_config {
        print_config(&flags.config()?, common).map(|()| None)
    } else {
        visitor.visit(flags).map(Some)
    }
}
