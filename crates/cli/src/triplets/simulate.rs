//! The flags of `hitcube simulate triplets`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_jobs::triplets::{Described, Simulation, StageJob};
use hitcube_truth::triplets::scenario::{COLLISIONS, Scenario};

use crate::flags::{Common, folder_or_table, number_in};
use crate::run;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// A new folder for JSON events with full truth, or a table of hits with each
    /// one's particle: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = folder_or_table())]
    output: PathBuf,
    /// The number of events
    #[arg(long, default_value_t = Scenario::default().events, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean number of collisions in an event
    #[arg(long, default_value_t = Scenario::default().collisions, value_name = "MEAN", value_parser = number_in(COLLISIONS))]
    collisions: f64,
    /// A test beam along z with this momentum, in place of collisions; an event then has --collisions particles on average
    #[arg(long, value_name = "GEV")]
    beam: Option<f32>,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Scenario::default().seed, value_name = "N")]
    seed: u64,
    /// The telescope, as TOML with module_z (a list, in mm) and modules_per_station (1 or 2)
    /// [default: the LHCb VELO]
    #[arg(long, value_name = "FILE.toml")]
    detector: Option<PathBuf>,
}

impl SimulateArgs {
    pub fn run(&self, common: &Common) -> Result<()> {
        let mut scenario = Scenario::default();
        (scenario.events, scenario.collisions, scenario.seed) =
            (self.events, self.collisions, self.seed);
        scenario.beam = self.beam;
        let simulation =
            Simulation { scenario, detector: self.detector.clone().map(Described::File) };
        run::simulation::<StageJob>(&simulation, &self.output, None, common)
    }
}
