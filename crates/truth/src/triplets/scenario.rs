//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Result, within};
use hitcube_stages::triplets::{Detector, Events, Tracks};
use serde::{Deserialize, Serialize};

use super::{Particle, Score, Simulator};
use crate::{Figures, at_least_one, foreign_results};

/// The allowed mean numbers of collisions.
pub const COLLISIONS: RangeInclusive<f64> = 0.0..=1000.0;

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of events. The default is 100.
    pub events: u64,
    /// The mean number of collisions in an event, up to 1000. The default is 6.
    pub collisions: f64,
    /// The β p of a parallel beam in GeV, in place of collisions. An event then has `collisions`
    /// particles on average, and each module has the errors, material and alignment of its plane.
    pub beam: Option<f32>,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        let Simulator { collisions, seed, .. } = Simulator::default();
        Self { events: 100, collisions, beam: None, seed }
    }
}

impl Simulator {
    /// Checks `scenario`, and makes its simulator.
    pub fn of(scenario: &Scenario, detector: Detector) -> Result<Self> {
        let &Scenario { events, collisions, beam, seed } = scenario;
        within("beam", beam.unwrap_or(1.0), 1e-3..=1e5)?;
        at_least_one("events", events)?;
        within("collisions", collisions, COLLISIONS)?;
        Ok(Self { detector, collisions, beam, seed })
    }
}

/// Simulated events with their truth.
#[derive(Debug, Clone)]
pub struct Simulated {
    events: Events,
    particles: Vec<Vec<Particle>>,
}

/// Simulates collisions in `detector`, as `hitcube simulate triplets` does.
pub fn simulate(scenario: &Scenario, detector: &Detector) -> Result<Simulated> {
    let simulator = Simulator::of(scenario, detector.clone())?;
    let mut all = Simulated { events: Events::new(), particles: Vec::new() };
    for (hits, particles) in (0..scenario.events).map(|number| simulator.event(number)) {
        all.events.push(hits.event());
        all.particles.push(super::searched(&particles, hits.event(), detector).into_owned());
    }
    Ok(all)
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &Events {
        &self.events
    }

    /// The efficiency, ghost rate and clone rate of the `tracks` that were found in the input.
    pub fn score(&self, tracks: &Tracks) -> Result<Figures> {
        if tracks.event_count() != self.events.len() {
            return Err(foreign_results());
        }
        let mut score = Score::default();
        for (position, (event, particles)) in self.events.iter().zip(&self.particles).enumerate() {
            let lists: Vec<Vec<u32>> =
                tracks.of_event(position).map(|track| track.fitted_hits().collect()).collect();
            if lists.iter().flatten().any(|&hit| hit as usize >= event.len()) {
                return Err(foreign_results().in_event(position));
            }
            score.add(lists.iter().map(Vec::as_slice), particles);
        }
        Ok(score.figures(self.events.len()))
    }
}
