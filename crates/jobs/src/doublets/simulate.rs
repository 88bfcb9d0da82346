//! Writing simulated events.

use std::path::PathBuf;

use hitcube_io::doublets::{self as io, create_hits, write_hits};
use hitcube_io::table::TableWriter;
use hitcube_truth::doublets::scenario::Scenario;
use hitcube_truth::doublets::{Simulator, Tracker};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Context, Result};

/// The options of the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    /// What to simulate.
    #[serde(flatten)]
    pub scenario: Scenario,
    /// Where to write the tracker as a table of modules.
    pub write_modules: Option<PathBuf>,
}

pub(super) fn write(
    Simulation { scenario, write_modules }: &Simulation,
    context: &Context,
) -> Result<Figures> {
    context.request.also_writing(write_modules).keep_apart([])?;
    let (tracker, simulator) = (Tracker::new(), Simulator::of(scenario)?);
    let output = context.request.needed_output()?;
    let modules = write_modules.as_deref().map(|path| io::write_modules(path, tracker.geometry()));
    let (modules, mut table) = (modules.transpose()?, create_hits(output)?);
    let (events, mut hits) = (scenario.events as usize, 0);
    for number in 0..events {
        context.progress(number, events, "events")?;
        let (event, truth) = simulator.event(&tracker, number as u64);
        write_hits(&mut table, number as i64, event.event(), &truth)?;
        hits += event.event().len();
    }
    table.finish()?;
    modules.map_or(Ok(()), TableWriter::finish)?;
    let text = format!(
        "{} with {}, in {}",
        counted(events, "event"),
        counted(hits, "hit"),
        output.display()
    );
    Ok(figures(vec![text], json!({ "events": events, "hits": hits, "seed": scenario.seed })))
}
