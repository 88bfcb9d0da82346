//! The flags of `hitcube simulate fit`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_jobs::fit::{Simulation, StageJob};
use hitcube_truth::fit::scenario::{CORRELATIONS, MOMENTA, Scenario, TRACKS};

use super::Setup;
use crate::flags::{Common, folder_or_table, number_in};
use crate::{report, run};

#[derive(clap::Args)]
#[command(
    mut_arg("bz", |it| it.help("The field along the beam; with 0, tracks are straight [default: -5]")),
    mut_arg("detector", |it| it.help("The layers' radii and material, as TOML [default: the ITS2 of ALICE]").value_name("FILE.toml"))
)]
pub struct SimulateArgs {
    /// A new folder for roads of cells, or a table of hits, with holes anywhere and some
    /// layers hit twice: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = folder_or_table(), required_unless_present = "print_config")]
    output: Option<PathBuf>,
    /// The number of tracks
    #[arg(long, default_value_t = Scenario::default().tracks, value_name = "N", value_parser = clap::value_parser!(u64).range(TRACKS))]
    tracks: u64,
    /// The least pT; its logarithm is uniform up to --max-pt
    #[arg(long, default_value_t = Scenario::default().min_pt, value_name = "GEV", value_parser = number_in(MOMENTA))]
    min_pt: f64,
    /// The greatest pT
    #[arg(long, default_value_t = Scenario::default().max_pt, value_name = "GEV", value_parser = number_in(MOMENTA))]
    max_pt: f64,
    /// The correlation of each hit's errors in y and z
    #[arg(long, default_value_t = Scenario::default().correlation, value_name = "RHO", allow_negative_numbers = true, value_parser = number_in(CORRELATIONS))]
    correlation: f64,
    /// The same seed always gives the same tracks
    #[arg(long, default_value_t = Scenario::default().seed, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    setup: Setup,
}

impl SimulateArgs {
    pub fn run(&self, common: &Common) -> Result<()> {
        let (config, flags) = (self.setup.config(&[], &Default::default())?, &self.setup.flags);
        let Some(output) = self.output.as_deref().filter(|_| !flags.print_config) else {
            return report::print_config(&config, common);
        };
        let mut scenario = Scenario::default();
        (scenario.tracks, scenario.correlation, scenario.seed) =
            (self.tracks, self.correlation, self.seed);
        (scenario.min_pt, scenario.max_pt) = (self.min_pt, self.max_pt);
        let simulation = Simulation { scenario, config, detector: self.setup.detector.clone() };
        run::simulation::<StageJob>(&simulation, output, Some(flags), common)
    }
}
