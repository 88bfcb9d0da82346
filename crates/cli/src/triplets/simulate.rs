//! `hitcube simulate triplets`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_io::triplets::{SimulationWriter, read_detector};
use hitcube_truth::triplets::Simulator;
use serde_json::json;

use crate::flags::{Common, folder_or_table, number_in};
use crate::report::{self, counted};

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// A new folder for JSON events with full truth, or a table of hits with each
    /// one's particle: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = folder_or_table())]
    output: PathBuf,
    /// The number of events
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean number of collisions in an event
    #[arg(long, default_value_t = Simulator::default().collisions, value_name = "MEAN", value_parser = number_in(0.0..=1000.0))]
    collisions: f64,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Simulator::default().seed, value_name = "N")]
    seed: u64,
    /// The telescope, as TOML with module_z (a list, in mm) and modules_per_station (1 or 2)
    /// [default: the LHCb VELO]
    #[arg(long, value_name = "FILE.toml")]
    detector: Option<PathBuf>,
}

pub fn simulate(args: &SimulateArgs, common: &Common) -> Result<()> {
    common.keep_apart(args.detector.as_deref().as_slice(), &[Some(&args.output)])?;
    let detector = args.detector.as_deref().map(read_detector).transpose()?.unwrap_or_default();
    let mut writer = SimulationWriter::create(&args.output, detector.module_z().len())?;
    let simulator = Simulator { detector, collisions: args.collisions, seed: args.seed };
    let (events, mut hits, mut particles) = (args.events as usize, 0, 0);
    for number in report::progress(events, "events")?.wrap_iter(0..args.events) {
        let (event, truth) = simulator.event(number);
        writer.write(event.event(), &truth)?;
        hits += event.event().len();
        particles += truth.len();
    }
    writer.finish()?;
    let text = format!(
        "{} with {} of {}, in {}",
        counted(events, "event"),
        counted(hits, "hit"),
        counted(particles, "particle"),
        args.output.display()
    );
    report::print(
        common,
        &json!({ "events": events, "hits": hits, "particles": particles, "seed": args.seed }),
        &text,
    )
}
