//! The built-in cases of the doublets stage, and its snapshot text.

use hitcube_stages::doublets::{Config, Doublets, Events, Field, Geometry, Pairs};

use super::{Simulator, Tracker};
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The pairs of each event that a snapshot spells out. A digest stands for all.
const SHOWN_PAIRS: usize = 8;

/// A case of the doublets stage.
pub fn case(name: &str, input: Events, config: Config, geometry: Geometry) -> Case<Doublets> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: false,
        build: Box::new(move |engine| Doublets::new(engine, &config, &geometry)),
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let tracker = Tracker::new();
    let simulated = |name, config, collisions: &[f64]| -> Box<dyn AnyCase> {
        let mut events = Events::new();
        for (number, &collisions) in (0..).zip(collisions) {
            events.push(
                Simulator { collisions, ..Simulator::default() }.event(&tracker, number).0.event(),
            );
        }
        Box::new(case(name, events, config, tracker.geometry().clone()))
    };
    let mut everything = Config::default();
    (everything.pt_cut, everything.original_tilt, everything.fields) =
        (0.6, true, Field::ALL.to_vec());
    vec![
        simulated("doublets", Config::default(), &[3.0, 0.0, 300.0]),
        simulated("doublets_all_fields", everything, &[10.0]),
        simulated(
            "doublets_small_events",
            Config::default(),
            &[0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0],
        ),
    ]
}

impl Snapshot for Pairs {
    fn snapshot(&self) -> String {
        let mut lines = Vec::new();
        for event in 0..self.event_count() {
            let pairs = self.of_event(event);
            let digest =
                digest(pairs.clone().flat_map(|pair| [pair.detid(), pair.lower(), pair.upper()]));
            lines.push(format!("event {event}: {} pairs, digest {digest:08x}", pairs.len()));
            let every = pairs.len().div_ceil(SHOWN_PAIRS).max(1);
            for pair in pairs.step_by(every) {
                let values: Vec<String> = self
                    .columns()
                    .map(|(_, values)| format!("{:.5}", values[pair.row()]))
                    .collect();
                lines.push(format!(
                    "  sensor {}: hits {} and {} | {}",
                    pair.detid(),
                    pair.lower(),
                    pair.upper(),
                    values.join(" ")
                ));
            }
        }
        lines.join("\n")
    }
}
