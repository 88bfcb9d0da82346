//! Writing simulated tracks.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use hitcube_io::fit::{read_detector, write_lists, write_roads};
use hitcube_io::{Message, names_folder};
use hitcube_stages::fit::{Config, Detector};
use hitcube_truth::fit::scenario::Scenario;
use hitcube_truth::fit::{Roads, Simulator};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Context, Result};

/// The tracks between two reports of progress.
const PROGRESS_STEP: usize = 256;

/// The options of the simulator.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Simulation {
    /// What to simulate.
    #[serde(flatten)]
    pub scenario: Scenario,
    /// The field, the mass and whether there is material.
    pub config: Config,
    /// A TOML file of the layers, if they are not the ITS2.
    pub detector: Option<PathBuf>,
}

pub(super) fn write(
    Simulation { scenario, config, detector }: &Simulation,
    context: &Context,
) -> Result<Figures> {
    context.request.keep_apart(detector)?;
    let detector =
        detector.as_deref().map(read_detector).transpose()?.unwrap_or_else(Detector::its2);
    let output = context.request.needed_output()?;
    if detector.tracker().is_some() {
        return Err(Message::new(
            "this simulator takes a barrel; that of `tracks` takes a tracker with a field",
        )
        .into());
    }
    let (layers, as_cells) = (detector.layers().len(), names_folder(output));
    if as_cells && layers < 3 {
        return Err(
            Message::new("cells need a detector of three layers or more; write a table").into()
        );
    }
    if scenario.min_pt > scenario.max_pt {
        return Err(Message::default().option("min_pt").text(" is above ").option("max_pt").into());
    }
    let simulator =
        Simulator { ragged: !as_cells, ..Simulator::of(scenario, config.clone(), detector)? };
    if simulator.is_too_soft() {
        return Err(Message::new("no particle gets through the detector; raise ")
            .option("max_pt")
            .into());
    }

    let (count, done) = (scenario.tracks as usize, AtomicUsize::new(0));
    let track = |number: usize| {
        if number.is_multiple_of(PROGRESS_STEP) {
            context.observer.progress(
                done.fetch_add(PROGRESS_STEP, Ordering::Relaxed),
                count,
                "tracks",
            );
        }
        simulator.track(number as u64)
    };
    let (tracks, truths): (Vec<_>, Vec<_>) = (0..count).into_par_iter().map(track).unzip();
    match as_cells {
        true => write_roads(output, &Roads::of_tracks(layers, &tracks), &truths)?,
        false => write_lists(output, &tracks, &truths)?,
    }
    let hits: usize = tracks.iter().map(Vec::len).sum();
    let text = format!(
        "{} with {}, in {}",
        counted(count, "track"),
        counted(hits, "hit"),
        output.display()
    );
    Ok(figures(vec![text], json!({ "tracks": count, "hits": hits, "seed": scenario.seed })))
}
