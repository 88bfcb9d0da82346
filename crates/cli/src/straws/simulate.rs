//! The flags of `hitcube simulate straws`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_jobs::straws::{Simulation, StageJob};
use hitcube_truth::straws::scenario::{EVENT_GAPS, Scenario};

use crate::flags::{Common, number_in, table_path};
use crate::run;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The table of hits, with their truth: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: PathBuf,
    /// The number of events; each leaves about 60 hits
    #[arg(long, default_value_t = Scenario::default().events, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean time between events
    #[arg(long, default_value_t = Scenario::default().event_gap, value_name = "NS", value_parser = number_in(EVENT_GAPS))]
    event_gap: f64,
    /// A table of tubes [default: a tracker like PANDA's]
    #[arg(long, value_name = "FILE")]
    tubes: Option<PathBuf>,
    /// Also write the tubes as a table, a pattern for one of your own
    #[arg(long, value_name = "FILE", value_parser = table_path())]
    write_tubes: Option<PathBuf>,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Scenario::default().seed, value_name = "N")]
    seed: u64,
}

impl SimulateArgs {
    pub fn run(&self, common: &Common) -> Result<()> {
        let mut scenario = Scenario::default();
        (scenario.events, scenario.event_gap, scenario.seed) =
            (self.events, self.event_gap, self.seed);
        let (tubes, write_tubes) = (self.tubes.clone(), self.write_tubes.clone());
        run::simulation::<StageJob>(
            &Simulation { scenario, tubes, write_tubes },
            &self.output,
            None,
            common,
        )
    }
}
