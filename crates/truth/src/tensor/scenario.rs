//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Result, within};
use hitcube_stages::tensor::{Cloud, Features};
use serde::{Deserialize, Serialize};

use super::{SCORED_POINTS, Sample, score, survey};
use crate::{Figures, foreign_results};

/// The allowed numbers of points.
pub const POINTS: RangeInclusive<u64> = 1..=200_000_000;

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of points, at 10 a square metre. The default is 100,000.
    pub points: u64,
    /// The same seed always gives the same cloud.
    pub seed: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self { points: 100_000, seed: 1 }
    }
}

/// Checks `scenario`, and gives its points.
pub fn samples(scenario: &Scenario) -> Result<Vec<Sample>> {
    within("points", scenario.points, POINTS)?;
    Ok(survey(scenario.points as usize, scenario.seed))
}

/// A simulated cloud with its true normals.
#[derive(Debug, Clone)]
pub struct Simulated {
    cloud: Cloud,
    normals: Vec<[f32; 3]>,
}

/// Simulates an airborne survey in metres, as `hitcube simulate tensor` does.
pub fn simulate(scenario: &Scenario) -> Result<Simulated> {
    let (cloud, normals) = samples(scenario)?.iter().map(|it| (it.position, it.normal)).unzip();
    Ok(Simulated { cloud, normals })
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &[[f64; 3]] {
        &self.cloud
    }

    /// The median error of the normals in the `features` of the input.
    pub fn score(&self, features: &Features) -> Result<Figures> {
        if features.len() != self.cloud.len() {
            return Err(foreign_results());
        }
        let scored = || self.normals.iter().take(SCORED_POINTS);
        let truth = [0, 1, 2].map(|axis| scored().map(|normal| normal[axis].into()).collect());
        Ok(score(features, Some(truth)))
    }
}
