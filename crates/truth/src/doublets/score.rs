//! Efficiency against pT, and the fake rate.

use std::ops::Range;

use hitcube_stages::doublets::{Event, Geometry, Pair, Side};

use super::Truth;
use crate::matching::{Kinematics, Match, Matching, ParticleRow};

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

impl Truth {
    /// Those of the particle of `hit`. A direction that is not listed is that from the origin to the hit.
    fn kinematics(&self, event: Event<'_>, hit: usize) -> Kinematics {
        let listed = self.listed.get(&self.particles[hit]).copied().unwrap_or_default();
        Kinematics { pt: self.pt[hit] as f32, ..listed }.or_along([
            event.x()[hit],
            event.y()[hit],
            event.z()[hit],
        ])
    }
}

impl Score {
    /// The stage's own columns in the table of particles.
    pub const PARTICLE_COLUMNS: &[&str] = &["crossings", "found_crossings"];

    /// Adds one event, and the `pairs` that were selected in it with `pt_cut`. A pair is a clone if an
    /// earlier one has the same crossing. The particles are listed only if they are `wanted`.
    pub fn add<'a>(
        &mut self,
        geometry: &Geometry,
        event: Event<'_>,
        truth: &Truth,
        pairs: impl Iterator<Item = Pair<'a>>,
        (pt_cut, wanted): (f64, bool),
    ) -> Matching {
        self.events += 1;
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
        let visits = || owned.chunk_by(|a, b| a.0 == b.0);
        let mut visit_of = vec![0; event.len()];
        for (visit, hits) in (0u32..).zip(visits()) {
            hits.iter().for_each(|&(.., hit)| visit_of[hit as usize] = visit);
        }
        let (mut matching, mut pairs_of) = (Matching::default(), vec![0; owned.len()]);
        matching.tracks.extend(pairs.map(|pair| {
            match [pair.lower(), pair.upper()].map(|hit| truth.particles[hit as usize]) {
                [lower, upper] if lower == upper && lower >= 0 => Match::ghost(2, 2)
                    .with(lower, &mut pairs_of[visit_of[pair.lower() as usize] as usize]),
                [lower, upper] => Match::ghost((lower.max(upper) >= 0).into(), 2),
            }
        }));
        self.pairs += matching.tracks.len();
        self.fakes += matching.tracks.iter().filter(|it| it.particle.is_none()).count();
        for (hits, &pairs) in visits().zip(&pairs_of) {
            let (is_crossing, is_found) = (hits[0].1 != hits[hits.len() - 1].1, pairs > 0);
            let (id, pt) = (hits[0].0.0, truth.pt[hits[0].2 as usize]);
            if wanted {
                if matching.particles.last().is_none_or(|last| last.id != id) {
                    let kinematics = truth.kinematics(event, hits[0].2 as usize);
                    matching.particles.push(ParticleRow {
                        id,
                        kinematics,
                        ..ParticleRow::default()
                    });
                }
                let row = matching.particles.last_mut().expect("there is one now");
                (row.hits, row.tracks) = (row.hits + hits.len() as u32, row.tracks + pairs);
                row.extra[0] += u32::from(is_crossing);
                row.extra[1] += u32::from(is_found);
                row.trials = Some([row.extra[1], row.extra[0]]);
                row.is_too_soft = pt < pt_cut;
                row.is_selected = row.extra[0] > 0 && !row.is_too_soft;
            }
            if !is_crossing {
                continue;
            }
            self.all.add(is_found);
            if pt >= pt_cut {
                self.above_cut.add(is_found);
            }
            if let Some(bin) = BIN_STARTS.iter().rposition(|&start| pt >= start) {
                self.by_pt[bin].add(is_found);
            }
        }
        matching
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
