//! `hitcube simulate doublets`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_io::doublets::{create_hits, write_hits, write_modules};
use hitcube_io::table::TableWriter;
use hitcube_truth::doublets::{Simulator, Tracker};
use serde_json::json;

use crate::flags::{Common, number_in, table_path};
use crate::report::{self, counted};

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The table of hits, with each one's particle and its pT: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: PathBuf,
    /// Also write the tracker as a table of modules, a pattern for one of your own
    #[arg(long, value_name = "FILE", value_parser = table_path())]
    write_modules: Option<PathBuf>,
    /// The number of events
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean number of collisions in an event
    #[arg(long, default_value_t = Simulator::default().collisions, value_name = "MEAN", value_parser = number_in(0.0..=5000.0))]
    collisions: f64,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Simulator::default().seed, value_name = "N")]
    seed: u64,
}

pub fn simulate(args: &SimulateArgs, common: &Common) -> Result<()> {
    common.keep_apart(&[], &[Some(&args.output), args.write_modules.as_deref()])?;
    let (tracker, simulator) =
        (Tracker::new(), Simulator { collisions: args.collisions, seed: args.seed });
    let modules = args
        .write_modules
        .as_deref()
        .map(|path| write_modules(path, tracker.geometry()))
        .transpose()?;
    let mut table = create_hits(&args.output)?;
    let (events, mut hits) = (args.events as usize, 0);
    for number in report::progress(events, "events")?.wrap_iter(0..args.events) {
        let (event, truth) = simulator.event(&tracker, number);
        write_hits(&mut table, number as i64, event.event(), &truth)?;
        hits += event.event().len();
    }
    table.finish()?;
    modules.map_or(Ok(()), TableWriter::finish)?;
    let text = format!(
        "{} with {}, in {}",
        counted(events, "event"),
        counted(hits, "hit"),
        args.output.display()
    );
    report::print(common, &json!({ "events": events, "hits": hits, "seed": args.seed }), &text)
}
