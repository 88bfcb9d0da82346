//! Writing simulated events.

use std::path::PathBuf;

use hitcube_io::settings::Settings;
use hitcube_io::triplets::{SimulationWriter, read_detector};
use hitcube_truth::text::counted;
use hitcube_truth::triplets::Simulator;
use hitcube_truth::triplets::scenario::Scenario;
use hitcube_truth::{Figures, figures};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Context, Result};

/// The options of the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    /// What to simulate.
    #[serde(flatten)]
    pub scenario: Scenario,
    /// The telescope, if it is not the VELO.
    pub detector: Option<Described>,
}

/// Where a telescope is described.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Described {
    /// In a TOML file.
    File(PathBuf),
    /// By the keys of such a file.
    Keys(Map<String, Value>),
}

pub(super) fn write(
    Simulation { scenario, detector }: &Simulation,
    context: &Context,
) -> Result<Figures> {
    let settings = match detector {
        Some(Described::File(path)) => {
            context.request.keep_apart([path]).map(|()| Some(path.into()))?
        }
        Some(Described::Keys(keys)) => {
            Some(Settings::Given("the detector", json!(keys).to_string()))
        }
        None => None,
    };
    let detector = settings.map(read_detector).transpose()?.unwrap_or_default();
    let (simulator, output) =
        (Simulator::of(scenario, detector)?, context.request.needed_output()?);
    let mut writer = SimulationWriter::create(output, simulator.detector.module_z().len())?;
    let (events, mut hits, mut particles) = (scenario.events as usize, 0, 0);
    for number in 0..events {
        context.progress(number, events, "events")?;
        let (event, truth) = simulator.event(number as u64);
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
        output.display()
    );
    let values =
        json!({ "events": events, "hits": hits, "particles": particles, "seed": scenario.seed });
    Ok(figures(vec![text], values))
}
