//! `hitcube simulate straws`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_io::straws::{create_hits, write_hits, write_tubes};
use hitcube_io::table::TableWriter;
use hitcube_truth::straws::Simulator;
use serde_json::json;

use super::tubes_of;
use crate::flags::{Common, number_in, table_path};
use crate::report::{self, counted};

const EVENTS_AT_ONCE: u64 = 2000;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The table of hits, with their truth: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: PathBuf,
    /// The number of events; each leaves about 60 hits
    #[arg(long, default_value_t = 2000, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    events: u64,
    /// The mean time between events
    #[arg(long, default_value_t = Simulator::default().event_gap, value_name = "NS", value_parser = number_in(1.0..=1e9))]
    event_gap: f64,
    /// A table of tubes [default: a tracker like PANDA's]
    #[arg(long, value_name = "FILE")]
    tubes: Option<PathBuf>,
    /// Also write the tubes as a table, a pattern for one of your own
    #[arg(long, value_name = "FILE", value_parser = table_path())]
    write_tubes: Option<PathBuf>,
    /// The same seed always gives the same events
    #[arg(long, default_value_t = Simulator::default().seed, value_name = "N")]
    seed: u64,
}

pub fn simulate(args: &SimulateArgs, common: &Common) -> Result<()> {
    common.keep_apart(
        args.tubes.as_deref().as_slice(),
        &[Some(&args.output), args.write_tubes.as_deref()],
    )?;
    let tubes = tubes_of(args.tubes.as_deref())?;
    let tube_table =
        args.write_tubes.as_deref().map(|path| write_tubes(path, &tubes)).transpose()?;
    let (mut table, mut hits) = (create_hits(&args.output)?, 0);
    let mut simulation = Simulator { event_gap: args.event_gap, seed: args.seed }.start(&tubes);
    let progress = report::progress(args.events as usize, "events")?;
    for done in (0..args.events).step_by(EVENTS_AT_ONCE as usize) {
        let left = args.events - done;
        let piece = simulation.next_piece(left.min(EVENTS_AT_ONCE), left <= EVENTS_AT_ONCE);
        write_hits(&mut table, &piece)?;
        hits += piece.tubes.len();
        progress.set_position(done);
    }
    table.finish()?;
    tube_table.map_or(Ok(()), TableWriter::finish)?;
    drop(progress);
    let text = format!(
        "{} with {}, in {}",
        counted(args.events as usize, "event"),
        counted(hits, "hit"),
        args.output.display()
    );
    report::print(common, &json!({ "events": args.events, "hits": hits, "seed": args.seed }), &text)
}
