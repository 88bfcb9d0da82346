//! The words of a track's record. Its hits are positions in the batch.

pub const INNER_PIVOT: u32 = 0;
pub const OUTER_PIVOT: u32 = 1;
pub const PAIR: u32 = 2;
/// The track's direction has two words, until the first is replaced by its azimuth.
pub const DIRECTION: u32 = 3;
pub const PHI: u32 = DIRECTION;
pub const CURVATURE: u32 = 5;
/// How long before and after the inner pivot the span starts and ends.
pub const SPAN_BEFORE: u32 = 6;
pub const SPAN_AFTER: u32 = 7;
pub const RANK: u32 = 8;
pub const HIT_COUNT: u32 = 9;
/// For each range, four hits and then x, y and z. The first may be [`NO_SKEWLET`].
pub const SKEWLETS: u32 = 10;
pub const SKEWLET_WORDS: u32 = 7;
pub const SKEWLET_POSITION: u32 = 4;
pub const NO_SKEWLET: u32 = u32::MAX;
/// The axial hits, with which the record ends.
pub const HITS: u32 = SKEWLETS + 3 * SKEWLET_WORDS;
