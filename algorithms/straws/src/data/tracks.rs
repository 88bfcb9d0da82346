//! The output in host memory.

use std::collections::HashSet;

use hitcube_core::record::Record;
use hitcube_core::{Compare, Comparison};

use super::records::{StepCounts, TrackFit};

/// Strict devices agree to the bit; the rest allows for flushed subnormals.
const RELATIVE_TOLERANCE: f64 = 1e-6;
const ABSOLUTE_TOLERANCE: f64 = 1e-12;

/// A measurement of z, from four hits in two neighbouring skewed double layers.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Skewlet {
    /// The inner of its double layers, from 0 to 2.
    pub range: u32,
    /// Where the wires cross, in cm, with z corrected for the track's slant.
    pub position: [f32; 3],
    /// The rows of its hits, from the inside out.
    pub hits: [u64; 4],
}

/// A circle through the beam axis.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Track {
    /// The pivot rows that seeded it: 0 for inner and middle, 1 for inner and outer, 2 for
    /// middle and outer.
    pub pair: u32,
    /// The rows of its two pivot hits.
    pub pivots: [u64; 2],
    /// The azimuth of its direction at the axis, in radians.
    pub phi: f32,
    /// Its curvature in cm⁻¹, positive if it turns anticlockwise.
    pub k: f32,
    /// The first and the last time of the hits of its two triplets, in ns.
    pub span: [i64; 2],
    /// The rows of its axial hits, by rising tube.
    pub hits: Vec<u64>,
    /// Its measurements of z, at most one for each range.
    pub skewlets: Vec<Skewlet>,
    /// The rest of the fit that gave `phi` and `k`.
    pub fit: Fit,
}

/// What the fit to all of a track's hits gives, beside its circle.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Fit {
    /// The standard deviation of [`Track::phi`].
    pub sigma_phi: f32,
    /// That of [`Track::k`].
    pub sigma_k: f32,
    /// Their covariance.
    pub cov_phi_k: f32,
    /// The transverse momentum in the field of [`FitConfig::bz`](crate::FitConfig::bz), in GeV.
    pub pt: f32,
    /// Its standard deviation.
    pub sigma_pt: f32,
    /// 1 or -1.
    pub charge: f32,
    /// The angle from the x-y plane to the track, in radians. Without a skewlet it is NaN.
    pub dip: f32,
    /// Its standard deviation.
    pub sigma_dip: f32,
    /// The χ² of the circle and the dip together.
    pub chi2: f32,
    /// Its degrees of freedom.
    pub ndf: u32,
}

impl From<TrackFit> for Fit {
    fn from(it: TrackFit) -> Self {
        let TrackFit {
            sigma_phi,
            sigma_k,
            cov_phi_k,
            pt,
            sigma_pt,
            charge,
            dip,
            sigma_dip,
            chi2,
            ndf,
        } = it;
        Self { sigma_phi, sigma_k, cov_phi_k, pt, sigma_pt, charge, dip, sigma_dip, chi2, ndf }
    }
}

impl Fit {
    /// The names of [`Fit::floats`].
    #[doc(hidden)]
    pub const FLOAT_NAMES: &[&str] = TrackFit::NAMES.split_last().expect("the last is ndf").1;

    /// All fields but `ndf`.
    #[doc(hidden)]
    pub fn floats(&self) -> [f32; 9] {
        let Self {
            sigma_phi, sigma_k, cov_phi_k, pt, sigma_pt, charge, dip, sigma_dip, chi2, ..
        } = *self;
        [sigma_phi, sigma_k, cov_phi_k, pt, sigma_pt, charge, dip, sigma_dip, chi2]
    }
}

/// A NaN equals a NaN, so that a track equals itself.
impl PartialEq for Fit {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (f32, f32)| a == b || a.is_nan() && b.is_nan();
        self.ndf == other.ndf && self.floats().into_iter().zip(other.floats()).all(is_same)
    }
}

/// What the steps of the search made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// By pivot row.
    pub triplets: [u64; 3],
    /// By double layer.
    pub half_skewlets: [u64; 4],
    /// The pairs of those that passed the cheap test.
    pub skewlet_pairs: u64,
    /// By range.
    pub skewlets: [u64; 3],
    /// By pair of pivot rows.
    pub candidates: [u64; 3],
    /// The candidates that passed the selection, clones included.
    pub good: u64,
}

impl Counts {
    pub(crate) fn of_bunch(counts: &StepCounts) -> Self {
        Self {
            triplets: counts.triplets.map(u64::from),
            half_skewlets: counts.half_skewlets.map(u64::from),
            skewlet_pairs: counts.skewlet_pairs.into(),
            skewlets: counts.skewlets.map(u64::from),
            candidates: counts.candidates.map(u64::from),
            good: counts.good.into(),
        }
    }

    /// Its numbers, in the order of its fields.
    fn numbers(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { triplets, half_skewlets, skewlet_pairs, skewlets, candidates, good } = self;
        triplets
            .iter_mut()
            .chain(half_skewlets)
            .chain([skewlet_pairs])
            .chain(skewlets)
            .chain(candidates)
            .chain([good])
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, mut other: Self) {
        self.numbers().zip(other.numbers()).for_each(|(own, more)| *own += *more);
    }
}

/// Tracks, ordered by their inner pivot hit's place in the stream, their pair, and their outer
/// pivot hit's place.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Tracks {
    pub(crate) tracks: Vec<Track>,
    pub(crate) counts: Counts,
}

impl Tracks {
    /// What the steps made on the way.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Adds the tracks of the stream's next stretch.
    pub fn append(&mut self, later: Self) {
        self.tracks.extend(later.tracks);
        self.counts += later.counts;
    }
}

impl std::ops::Deref for Tracks {
    type Target = [Track];

    fn deref(&self) -> &[Track] {
        &self.tracks
    }
}

impl Track {
    fn decisions(&self) -> impl Eq + std::hash::Hash + '_ {
        (
            self.pair,
            self.pivots,
            self.span,
            self.fit.ndf,
            &self.hits,
            self.skewlets.iter().map(|it| (it.range, it.hits)).collect::<Vec<_>>(),
        )
    }

    fn floats(&self) -> impl Iterator<Item = f64> {
        [self.phi, self.k]
            .into_iter()
            .chain(self.fit.floats())
            .chain(self.skewlets.iter().flat_map(|it| it.position))
            .map(f64::from)
    }
}

impl Compare for Tracks {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        let differs = |&track: &usize| {
            self.get(track).map(Track::decisions) != other.get(track).map(Track::decisions)
        };
        if let Some(first) = (0..comparison.rows).find(differs) {
            let [ours, theirs] = [self, other]
                .map(|tracks| tracks.iter().map(Track::decisions).collect::<HashSet<_>>());
            comparison.add_difference(ours.symmetric_difference(&theirs).count().max(1), || {
                format!("track {first}")
            });
            return comparison;
        }
        if self.counts != other.counts {
            comparison.add_difference(1, || "the counts of the steps".into());
        }
        for (a, b) in self.iter().flat_map(Track::floats).zip(other.iter().flat_map(Track::floats))
        {
            comparison.add_floats(a, b, RELATIVE_TOLERANCE * a.abs() + ABSOLUTE_TOLERANCE);
        }
        comparison
    }
}
