//! The flags of `hitcube simulate tracks`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_jobs::tracks::{Simulation, StageJob};
use hitcube_truth::tracks::scenario::{COLLISIONS, Scenario};

use crate::flags::{Common, number_in, table_path};
use crate::run;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The table of hits, with each one's particle: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: PathBuf,
    /// trackml, acts, its2, or a TOML file of layers [default: trackml]
    #[arg(long, value_name = "NAME|FILE.toml")]
    detector: Option<PathBuf>,
    /// The number of events
    #[arg(long, default_value_t = Scenario::default().events, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean number of collisions in an event
    #[arg(long, default_value_t = Scenario::default().collisions, value_name = "MEAN", value_parser = number_in(COLLISIONS))]
    collisions: f64,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Scenario::default().seed, value_name = "N")]
    seed: u64,
}

impl SimulateArgs {
    pub fn run(&self, common: &Common) -> Result<()> {
        let mut scenario = Scenario::default();
        (scenario.events, scenario.collisions, scenario.seed) =
            (self.events, self.collisions, self.seed);
        run::simulation::<StageJob>(
            &Simulation { scenario, detector: self.detector.clone() },
            &self.output,
            None,
            common,
        )
    }
}
