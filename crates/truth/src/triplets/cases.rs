//! The built-in cases of the triplets stage, and its snapshot text.

use hitcube_stages::triplets::{Config, Detector, Events, Method, Tracks, Triplets};

use super::Simulator;
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The tracks of each event that a snapshot spells out. A digest stands for all.
const SHOWN_TRACKS: usize = 8;

/// A case of the triplets stage.
pub fn case(name: &str, input: Events, config: Config, detector: Detector) -> Case<Triplets> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: false,
        build: Box::new(move |engine| Triplets::new(engine, &config, &detector)),
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let planes = (0..8).map(|plane| 100.0 + 30.0 * plane as f32).collect();
    let telescope = Detector::new(planes, 1).expect("the planes are in order");
    let simulated = |name, method, detector: Detector, collisions: &[f64]| -> Box<dyn AnyCase> {
        let mut events = Events::new();
        for (number, &collisions) in (0..).zip(collisions) {
            let simulator =
                Simulator { detector: detector.clone(), collisions, ..Simulator::default() };
            events.push(simulator.event(number).0.event());
        }
        let mut config = Config::default();
        config.method = method;
        Box::new(case(name, events, config, detector))
    };
    vec![
        simulated("triplets_azimuth", Method::Azimuth, Detector::velo(), &[6.0, 0.0, 2.0, 50.0]),
        simulated("triplets_original", Method::Original, Detector::velo(), &[6.0, 0.0, 2.0, 12.0]),
        simulated("triplets_telescope", Method::Azimuth, telescope, &[3.0, 20.0]),
    ]
}

impl Snapshot for Tracks {
    fn snapshot(&self) -> String {
        let mut lines = Vec::new();
        for event in 0..self.event_count() {
            let tracks = self.of_event(event);
            let hits: usize = tracks.clone().map(|track| track.hits().len()).sum();
            let words =
                tracks.clone().flat_map(|track| track.hits().iter().copied().chain([u32::MAX]));
            let digest = digest(words);
            lines.push(format!(
                "event {event}: {} tracks with {hits} hits, digest {digest:08x}",
                tracks.len()
            ));
            let every = tracks.len().div_ceil(SHOWN_TRACKS).max(1);
            for (index, track) in tracks.enumerate().step_by(every) {
                let (hits, beam, chi2) = (track.hits(), track.beam(), track.chi2());
                lines.push(format!(
                    "  track {index}: {hits:?} | at ({:.3}, {:.3}, {:.2}) slopes ({:.5}, {:.5}) chi2 {chi2:.2}",
                    beam.x, beam.y, beam.z, beam.tx, beam.ty
                ));
            }
        }
        lines.join("\n")
    }
}
