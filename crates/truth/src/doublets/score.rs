//! Efficiency against pT, and the fake rate.

use std::ops::Range;

use hitcube_stages::doublets::{Event, Geometry, Pair, Side};

use super::Truth;

/// Where the bins of pT start, in GeV.
const BIN_STARTS: [f64; 11] = [0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 1.0, 1.5, 2.0, 5.0, 10.0];

/// A *crossing* is a particle with a hit on both sensors of a module. It is found if a pair
/// in that module has two of its hits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// The crossings.
    pub crossings: usize,
    /// Those that were found.
    pub found: usize,
}

impl Tally {
    /// The share of the crossings that were found.
    pub fn efficiency(&self) -> Option<f64> {
        (self.crossings > 0).then(|| self.found as f64 / self.crossings as f64)
    }

    fn add(&mut self, is_found: bool) {
        self.crossings += 1;
        self.found += usize::from(is_found);
    }
}

/// The score of any number of events.
#[derive(Debug, Clone, Default)]
pub struct Score {
    /// The events that were scored.
    pub events: usize,
    /// Their pairs.
    pub pairs: usize,
    /// The pairs whose hits are not of one particle.
    pub fakes: usize,
    /// All crossings.
    pub all: Tally,
    /// Those whose pT is known, and at least the cut.
    pub above_cut: Tally,
    by_pt: [Tally; BIN_STARTS.len()],
}

impl Score {
    /// Adds one event, and the `pairs` that were selected in it with `pt_cut`.
    pub fn add<'a>(
        &mut self,
        geometry: &Geometry,
        event: Event<'_>,
        truth: &Truth,
        pairs: impl Iterator<Item = Pair<'a>>,
        pt_cut: f64,
    ) {
        self.events += 1;
        let mut is_paired = vec![false; event.len()];
        for pair in pairs {
            let [lower, upper] =
                [pair.lower(), pair.upper()].map(|hit| truth.particles[hit as usize]);
            self.pairs += 1;
            if lower == upper && lower >= 0 {
                is_paired[pair.lower() as usize] = true;
            } else {
                self.fakes += 1;
            }
        }
        let owned = (0..event.len()).filter(|&hit| truth.particles[hit] >= 0).filter_map(|hit| {
            let (module, side) = geometry.find(event.sensor()[hit])?;
            Some(((truth.particles[hit], module as u32), side == Side::Upper, hit as u32))
        });
        let mut owned: Vec<_> = owned.collect();
        // One number compares far quicker than a tuple.
        owned.sort_unstable_by_key(|&((particle, module), is_upper, hit)| {
            (particle as u128) << 64
                | u128::from(module << 1 | u32::from(is_upper)) << 32
                | u128::from(hit)
        });
        for hits in
            owned.chunk_by(|a, b| a.0 == b.0).filter(|hits| hits[0].1 != hits[hits.len() - 1].1)
        {
            let is_found = hits.iter().any(|&(.., hit)| is_paired[hit as usize]);
            let pt = truth.pt[hits[0].2 as usize];
            self.all.add(is_found);
            if pt >= pt_cut {
                self.above_cut.add(is_found);
            }
            if let Some(bin) = BIN_STARTS.iter().rposition(|&start| pt >= start) {
                self.by_pt[bin].add(is_found);
            }
        }
    }

    /// The share of the pairs that are fakes.
    pub fn fake_rate(&self) -> Option<f64> {
        (self.pairs > 0).then(|| self.fakes as f64 / self.pairs as f64)
    }

    /// Each range of pT, with its crossings.
    pub fn bins(&self) -> impl Iterator<Item = (Range<f64>, Tally)> {
        let ends = BIN_STARTS[1..].iter().copied().chain([f64::INFINITY]);
        BIN_STARTS.into_iter().zip(ends).map(|(start, end)| start..end).zip(self.by_pt)
    }
}
