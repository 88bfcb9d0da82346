//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Result, within};
use hitcube_stages::straws::{Hits, Tracks, Tubes};
use serde::{Deserialize, Serialize};

use super::{Piece, Scorer, Simulator};
use crate::{Figures, at_least_one, foreign_results};

/// The allowed mean times between events, in ns.
pub const EVENT_GAPS: RangeInclusive<f64> = 1.0..=1e9;

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of events, of about 60 hits each. The default is 2000.
    pub events: u64,
    /// The mean time between events, in ns. The default is 50.
    pub event_gap: f64,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        let Simulator { event_gap, seed } = Simulator::default();
        Self { events: 2000, event_gap, seed }
    }
}

impl Simulator {
    /// Checks `scenario`, and makes its simulator.
    pub fn of(scenario: &Scenario) -> Result<Self> {
        let &Scenario { events, event_gap, seed } = scenario;
        at_least_one("events", events)?;
        within("event_gap", event_gap, EVENT_GAPS)?;
        Ok(Self { event_gap, seed })
    }
}

/// A simulated stream with its truth.
#[derive(Debug, Clone)]
pub struct Simulated {
    tubes: Tubes,
    stream: Piece,
    hits: Hits,
}

/// Simulates a stream of hits in `tubes`, as `hitcube simulate straws` does.
pub fn simulate(scenario: &Scenario, tubes: &Tubes) -> Result<Simulated> {
    let stream = Simulator::of(scenario)?.stream(tubes, scenario.events);
    Ok(Simulated { tubes: tubes.clone(), hits: Hits::new(&stream.tubes, &stream.times)?, stream })
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &Hits {
        &self.hits
    }

    /// The efficiency, ghost rate and clones of the `tracks` that were found in the input.
    pub fn score(&self, tracks: &Tracks) -> Result<Figures> {
        if tracks.iter().flat_map(|track| &track.hits).any(|&row| row >= self.hits.len() as u64) {
            return Err(foreign_results());
        }
        let mut scorer = Scorer::new(&self.tubes);
        scorer.add_hits(&self.stream);
        scorer.add_tracks(tracks, i64::MAX);
        Ok(scorer.finish().figures())
    }
}
