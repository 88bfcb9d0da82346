//! Writing simulated events.

use std::path::PathBuf;

use hitcube_io::settings::Settings;
use hitcube_io::tracks::{Description, create_hits, write_hits};
use hitcube_truth::text::counted;
use hitcube_truth::tracks::Simulator;
use hitcube_truth::tracks::scenario::Scenario;
use hitcube_truth::{Figures, figures};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{STACKED_DETECTOR, USUAL_DETECTOR};
use crate::{Context, Message, Result};

/// The options of the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    /// What to simulate.
    #[serde(flatten)]
    pub scenario: Scenario,
    /// As [`Options::detector`](super::Options::detector).
    pub detector: Option<PathBuf>,
}

pub(super) fn write(
    Simulation { scenario, detector }: &Simulation,
    context: &Context,
) -> Result<Figures> {
    context.request.keep_apart(detector)?;
    let description = Description::read(&Settings::File(
        detector.clone().unwrap_or_else(|| USUAL_DETECTOR.into()),
    ))?;
    if description.path().as_os_str() == STACKED_DETECTOR {
        return Err(
            Message::new("the simulator of `doublets` makes the hits of stacked sensors").into()
        );
    }
    let (tracker, simulator) = (description.tracker(None)?, Simulator::of(scenario)?);
    let output = context.request.needed_output()?;
    let (mut table, events, mut hits) = (create_hits(output)?, scenario.events as usize, 0);
    for number in 0..events {
        context.progress(number, events, "events")?;
        let (event, truth) = simulator.event(&tracker, number as u64);
        write_hits(&mut table, number as i64, &tracker, event.event(), &truth)?;
        hits += event.event().len();
    }
    table.finish()?;
    let text = format!(
        "{} with {}, in {}",
        counted(events, "event"),
        counted(hits, "hit"),
        output.display()
    );
    Ok(figures(vec![text], json!({ "events": events, "hits": hits, "seed": scenario.seed })))
}
