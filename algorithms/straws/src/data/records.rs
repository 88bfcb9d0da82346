//! The layouts that the host and the kernels exchange.

use hitcube_core::prelude::*;

/// A hit, with the low word of its time.
#[record]
pub struct InputHit {
    pub tube: u32,
    pub time: u32,
}

/// The hits of a bunch and of its core, as positions in the batch.
#[record(packed)]
pub struct BunchEdges {
    pub start: u32,
    pub core_start: u32,
    pub core_end: u32,
    pub end: u32,
}

/// One bunch's [`Counts`](crate::Counts).
#[record]
pub struct StepCounts {
    pub triplets: [u32; 3],
    pub half_skewlets: [u32; 4],
    pub skewlet_pairs: u32,
    pub skewlets: [u32; 3],
    pub candidates: [u32; 3],
    pub good: u32,
}

/// The start of a good candidate's record in the search. A [`SkewletRecord`] for each range
/// follows, and then the axial hits. All hits are positions in the batch.
#[record]
pub struct FoundHead {
    pub inner_pivot: u32,
    pub outer_pivot: u32,
    pub pair: u32,
    pub direction_x: f32,
    pub direction_y: f32,
    pub curvature: f32,
    /// How long before the inner pivot the time span starts.
    pub span_before: u32,
    /// How long after the inner pivot it ends.
    pub span_after: u32,
    /// Of two clones, the one of higher rank stays.
    pub rank: u32,
    pub hit_count: u32,
}

/// The start of the buffer of finished tracks. Their records follow.
#[record]
pub struct OutputHead {
    pub record_words: u32,
}

/// The start of a finished track's record. The same parts follow as after a [`FoundHead`], with a
/// [`TrackFit`] before the hits.
#[record]
pub struct TrackHead {
    pub inner_pivot: u32,
    pub outer_pivot: u32,
    pub pair: u32,
    pub phi: f32,
    pub curvature: f32,
    pub span_before: u32,
    pub span_after: u32,
    pub hit_count: u32,
}

#[record]
pub struct SkewletRecord {
    /// If this is [`NO_SKEWLET`], the other fields are not written.
    pub inner_lower: u32,
    pub inner_upper: u32,
    pub outer_lower: u32,
    pub outer_upper: u32,
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// As [`Fit`](crate::Fit).
#[record(lanes)]
pub struct TrackFit {
    pub sigma_phi: f32,
    pub sigma_k: f32,
    pub cov_phi_k: f32,
    pub pt: f32,
    pub sigma_pt: f32,
    pub charge: f32,
    pub dip: f32,
    pub sigma_dip: f32,
    pub chi2: f32,
    pub ndf: u32,
}

pub const NO_SKEWLET: u32 = u32::MAX;

const SKEWLET_WORDS: u32 = crate::layout::RANGES as u32 * SkewletRecord::WORDS;
/// The words before the axial hits, in each kind of record.
pub const FOUND_HITS: u32 = FoundHead::WORDS + SKEWLET_WORDS;
pub const TRACK_HITS: u32 = TRACK_FIT + TrackFit::WORDS;
/// The words before a finished track's fit.
pub const TRACK_FIT: u32 = TrackHead::WORDS + SKEWLET_WORDS;

/// A track as [`DeviceTracks::column`](crate::DeviceTracks::column) gives it.
#[record]
pub struct TableRow {
    pub pair: u32,
    pub inner_pivot: u32,
    pub outer_pivot: u32,
    pub t0: u32,
    pub t1: u32,
    pub phi: f32,
    pub k: f32,
    pub hit_end: u32,
    /// By range, or NaN.
    pub skewlet_x: [f32; 3],
    pub skewlet_y: [f32; 3],
    pub skewlet_z: [f32; 3],
    /// The words of its [`TrackFit`].
    pub fit: [u32; 10],
}
