//! Writing a simulated stream.

use std::path::PathBuf;

use hitcube_io::straws::{self as io, create_hits, read_tubes, write_hits};
use hitcube_io::table::TableWriter;
use hitcube_truth::straws::Simulator;
use hitcube_truth::straws::scenario::Scenario;
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Context, Result};

const EVENTS_AT_ONCE: usize = 2000;

/// The options of the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    /// What to simulate.
    #[serde(flatten)]
    pub scenario: Scenario,
    /// A table of tubes, if they are not the default ones.
    pub tubes: Option<PathBuf>,
    /// Where to write the tubes as a table.
    pub write_tubes: Option<PathBuf>,
}

pub(super) fn write(
    Simulation { scenario, tubes, write_tubes }: &Simulation,
    context: &Context,
) -> Result<Figures> {
    context.request.also_writing(write_tubes).keep_apart(tubes)?;
    let (simulator, output) = (Simulator::of(scenario)?, context.request.needed_output()?);
    let tubes = tubes
        .as_deref()
        .map(|it| read_tubes(it, &Default::default()))
        .transpose()?
        .unwrap_or_default();
    let tube_table =
        write_tubes.as_deref().map(|path| io::write_tubes(path, &tubes)).transpose()?;
    let (mut table, mut simulation) = (create_hits(output)?, simulator.start(&tubes));
    let (events, mut hits) = (scenario.events as usize, 0);
    for done in (0..events).step_by(EVENTS_AT_ONCE) {
        context.progress(done, events, "events")?;
        let left = events - done;
        let piece = simulation.next_piece(left.min(EVENTS_AT_ONCE) as u64, left <= EVENTS_AT_ONCE);
        write_hits(&mut table, &piece)?;
        hits += piece.tubes.len();
    }
    table.finish()?;
    tube_table.map_or(Ok(()), TableWriter::finish)?;
    let text = format!(
        "{} with {}, in {}",
        counted(events, "event"),
        counted(hits, "hit"),
        output.display()
    );
    Ok(figures(vec![text], json!({ "events": events, "hits": hits, "seed": scenario.seed })))
}
