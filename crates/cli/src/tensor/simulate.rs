//! The flags of `hitcube simulate tensor`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_jobs::tensor::StageJob;
use hitcube_truth::tensor::scenario::{POINTS, Scenario};

use super::values::cloud_path;
use crate::flags::Common;
use crate::run;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The cloud, with each point's class and true normal, in any format that `tensor` writes
    #[arg(short, long, value_name = "OUT", value_parser = cloud_path())]
    output: PathBuf,
    /// The number of points, at 10 a square metre
    #[arg(long, default_value_t = Scenario::default().points, value_name = "N", value_parser = clap::value_parser!(u64).range(POINTS))]
    points: u64,
    /// The same seed always gives the same cloud
    #[arg(long, default_value_t = Scenario::default().seed, value_name = "N")]
    seed: u64,
}

impl SimulateArgs {
    pub fn run(&self, common: &Common) -> Result<()> {
        let mut scenario = Scenario::default();
        (scenario.points, scenario.seed) = (self.points, self.seed);
        run::simulation::<StageJob>(&scenario, &self.output, None, common)
    }
}
