//! Simulating whole inputs, with the settings that all front ends share.

use std::ops::RangeInclusive;

use hitcube_core::{Error, Result, within};
use hitcube_stages::fit::{Candidates, Config, Detector, Fits};
use serde::{Deserialize, Serialize};

use super::{Score, Simulator, Truth};
use crate::{Figures, foreign_results};

/// The allowed numbers of tracks.
pub const TRACKS: RangeInclusive<u64> = 1..=4_000_000;
/// The allowed transverse momenta, in GeV.
pub const MOMENTA: RangeInclusive<f64> = 0.02..=1e4;
/// The allowed correlations.
pub const CORRELATIONS: RangeInclusive<f64> = -0.99..=0.99;

/// What to simulate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scenario {
    /// The number of tracks, up to 4 million. The default is 10,000.
    pub tracks: u64,
    /// The least pT, in GeV. Its logarithm is uniform up to `max_pt`. The default is 0.1.
    pub min_pt: f64,
    /// The greatest pT, in GeV. The default is 20.
    pub max_pt: f64,
    /// The correlation of each hit's errors in y and z. The default is 0.
    pub correlation: f64,
    /// The same seed always gives the same tracks.
    pub seed: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        let Simulator { pt: [min_pt, max_pt], correlation, seed, .. } = Simulator::default();
        Self { tracks: 10_000, min_pt, max_pt, correlation, seed }
    }
}

impl Simulator {
    /// Checks the range of each value of `scenario`, and makes its simulator of ragged tracks.
    pub fn of(scenario: &Scenario, config: Config, detector: Detector) -> Result<Self> {
        let &Scenario { tracks, min_pt, max_pt, correlation, seed } = scenario;
        config.validate()?;
        within("tracks", tracks, TRACKS)?;
        within("max_pt", max_pt, MOMENTA)?;
        within("min_pt", min_pt, *MOMENTA.start()..=max_pt)?;
        within("correlation", correlation, CORRELATIONS)?;
        Ok(Self { detector, config, pt: [min_pt, max_pt], correlation, ragged: true, seed })
    }

    /// Whether no particle has the momentum to get through the detector.
    pub fn is_too_soft(&self) -> bool {
        self.track(0).0.is_empty()
    }
}

/// Simulated track candidates with their true parameters.
#[derive(Debug, Clone)]
pub struct Simulated {
    candidates: Candidates,
    truths: Vec<Truth>,
}

/// Simulates tracks in `detector`, as `hitcube simulate fit` does for a table. The field, the mass
/// and the material are those of `config`.
pub fn simulate(scenario: &Scenario, config: &Config, detector: &Detector) -> Result<Simulated> {
    let simulator = Simulator::of(scenario, config.clone(), detector.clone())?;
    if simulator.is_too_soft() {
        return Err(Error::config(
            "max_pt",
            "is so low that no particle gets through the detector",
        ));
    }
    let (lists, truths): (Vec<_>, _) =
        (0..scenario.tracks).map(|number| simulator.track(number)).unzip();
    Ok(Simulated { candidates: Candidates::from_lists(lists), truths })
}

impl Simulated {
    /// The stage's input.
    pub fn input(&self) -> &Candidates {
        &self.candidates
    }

    /// The pulls and the momentum resolution of the `fits` of the input.
    pub fn score(&self, fits: &Fits) -> Result<Figures> {
        if fits.len() != self.truths.len() {
            return Err(foreign_results());
        }
        Ok(Score::new(fits, &self.truths).figures())
    }
}
