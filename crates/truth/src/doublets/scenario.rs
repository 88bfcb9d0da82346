//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Result, within};
use hitcube_stages::doublets::{Config, Events, Geometry, Pair, Pairs};
use serde::{Deserialize, Serialize};

use super::{Score, Simulator, Tracker, Truth};
use crate::{Figures, at_least_one, foreign_results};

/// The allowed mean numbers of collisions.
pub const COLLISIONS: RangeInclusive<f64> = 0.0..=5000.0;

/// The tracker that the simulator fills with hits. The command and Python use it by default.
pub fn default_geometry() -> Geometry {
    Tracker::new().geometry().clone()
}

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of events. The default is 10.
    pub events: u64,
    /// The mean number of collisions in an event, up to 5000. The default is 50.
    pub collisions: f64,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        let Simulator { collisions, seed } = Simulator::default();
        Self { events: 10, collisions, seed }
    }
}

impl Simulator {
    /// Checks `scenario`, and makes its simulator.
    pub fn of(scenario: &Scenario) -> Result<Self> {
        let &Scenario { events, collisions, seed } = scenario;
        at_least_one("events", events)?;
        within("collisions", collisions, COLLISIONS)?;
        Ok(Self { collisions, seed })
    }
}

/// Simulated events with their truth.
#[derive(Debug, Clone)]
pub struct Simulated {
    geometry: Geometry,
    events: Events,
    truths: Vec<Truth>,
}

/// Simulates collisions in the [`default_geometry`], as `hitcube simulate doublets` does.
pub fn simulate(scenario: &Scenario) -> Result<Simulated> {
    let (simulator, tracker) = (Simulator::of(scenario)?, Tracker::new());
    let (mut events, mut truths) = (Events::new(), Vec::new());
    for (hits, truth) in (0..scenario.events).map(|number| simulator.event(&tracker, number)) {
        events.push(hits.event());
        truths.push(truth);
    }
    Ok(Simulated { geometry: tracker.geometry().clone(), events, truths })
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &Events {
        &self.events
    }

    /// The efficiency and fake rate of the `pairs` that were selected in the input with `config`.
    pub fn score(&self, pairs: &Pairs, config: &Config) -> Result<Figures> {
        if pairs.event_count() != self.events.len() {
            return Err(foreign_results());
        }
        let mut score = Score::default();
        for (position, (event, truth)) in self.events.iter().zip(&self.truths).enumerate() {
            let is_foreign = |pair: Pair| pair.lower().max(pair.upper()) as usize >= event.len();
            if pairs.of_event(position).any(is_foreign) {
                return Err(foreign_results().in_event(position));
            }
            score.add(
                &self.geometry,
                event,
                truth,
                pairs.of_event(position),
                (config.pt_cut, false),
            );
        }
        Ok(score.figures())
    }
}
