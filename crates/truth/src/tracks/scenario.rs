//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Result, within};
use hitcube_stages::tracks::{Events, Measurements, Tracker, Tracks};
use serde::{Deserialize, Serialize};

use super::{Score, Simulator, Truth};
use crate::{Figures, at_least_one, foreign_results};

/// The allowed mean numbers of collisions.
pub const COLLISIONS: RangeInclusive<f64> = 0.0..=2000.0;

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of events. The default is 10.
    pub events: u64,
    /// The mean number of collisions in an event, up to 2000. The default is 50.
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
    tracker: Tracker,
    input: Measurements,
    truths: Vec<Truth>,
}

/// Simulates collisions in [`Tracker::trackml`], as `hitcube simulate tracks` does.
pub fn simulate(scenario: &Scenario) -> Result<Simulated> {
    let (simulator, tracker) = (Simulator::of(scenario)?, Tracker::trackml());
    let (mut events, mut truths) = (Events::new(), Vec::new());
    for (hits, truth) in (0..scenario.events).map(|number| simulator.event(&tracker, number)) {
        events.push(hits.event());
        truths.push(truth);
    }
    Ok(Simulated { tracker, input: events.into(), truths })
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &Measurements {
        &self.input
    }

    /// The tracker that the hits are in.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// The TrackML score, efficiency, fake rate and resolutions of the `tracks` that were found in the input.
    pub fn score(&self, tracks: &Tracks) -> Result<Figures> {
        if tracks.event_count() != self.truths.len() {
            return Err(foreign_results());
        }
        let mut score = Score::default();
        for (position, truth) in self.truths.iter().enumerate() {
            let mut hits = tracks.of_event(position).flat_map(|track| track.hits());
            if hits.any(|&hit| hit as usize >= truth.owners.len()) {
                return Err(foreign_results().in_event(position));
            }
            score.add(tracks, position, truth);
        }
        Ok(score.figures())
    }
}
