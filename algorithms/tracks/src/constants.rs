//! The numbers of the method, which the kernels and the reference share.

/// No hit, seed or layer; and the end of a linked list.
pub const NONE: u32 = u32::MAX;

/// A hit's *gain* is the log of the odds that it belongs to a track and not to chance. Its χ² has
/// Student's distribution with this many degrees of freedom, for the tails of scattering.
pub const TAIL_DEGREES: f32 = 6.0;
pub const TAIL_POWER: f32 = TAIL_DEGREES / 2.0 + 1.0;
pub const LN_TAU: f32 = 1.837_877;

/// The limits on the χ² of a seed's third hit, of a hit on a new layer, and of an overlap.
pub const SEED_CHI2: f32 = 16.0;
pub const HIT_CHI2: f32 = 50.0;
pub const OVERLAP_CHI2: f32 = 16.0;
/// The least gain of a hit on a new layer.
pub const MIN_GAIN: f32 = -3.0;
/// A seed points at the beam spot within this many standard deviations.
pub const Z_SIGMAS: f32 = 3.2;
/// The typical transverse momentum of the tracks, in GeV.
pub const TYPICAL_PT: f64 = 0.4;
/// The material inside a seed's first hit, in units of that hit's own layer.
pub const INNER_MATERIAL: f32 = 1.5;

/// What a layer without a hit costs, and what it costs near the layer's edge.
pub const HOLE_COST: f32 = 2.5;
pub const EDGE_COST: f32 = 0.5;
/// Following stops at this many holes since the last checkpoint, or at a hole below this quality.
pub const MAX_HOLES: u32 = 3;
pub const MIN_QUALITY: f32 = -2.0;
/// The most layers that a track is followed to in one direction. Two layers on one surface could
/// otherwise hand it back and forth for ever.
pub const MAX_STEPS: u32 = 64;
/// The most hits of a track, which is what the fit takes.
pub const MAX_HITS: u32 = hitcube_fit::Candidates::MAX_HITS as u32;

/// Arbitration tells qualities apart in so many steps for each unit, from below the lowest cut.
pub const GRADES_PER_UNIT: f32 = 16.0;
pub const LOWEST_QUALITY: f32 = -32.0;

/// The further hits that a track may have on one layer, the log of the chance of each, and the
/// least distance in cm between their sensors.
pub const MAX_OVERLAPS: u32 = 3;
pub const LN_OVERLAP_CHANCE: f32 = -1.609_438;
pub const OVERLAP_GAP: f32 = 0.02;

/// How far past its range a layer is tried, in cm, apart from its depth.
pub const EDGE: f32 = 0.3;
/// The least cosine between a track and a layer's normal that any formula divides by.
pub const MIN_FACING: f32 = 0.1;
/// The least *bend*: a track's curvature over what it would be in the central field.
pub const MIN_BEND: f32 = 0.05;
/// The relative error of the curvature for each layer, which stands for energy loss.
pub const LOSS_ERROR: f32 = 0.01;
/// The share of the field's departure from its central value that counts as an error.
pub const FIELD_ERROR: f32 = 0.3;
/// The square of the constant in Highland's scattering angle, in GeV².
pub const SCATTERING: f64 = 0.0136 * 0.0136;

/// A row of the index is this many times as high as the mean distance between hits.
pub const ROW_HEIGHT: f32 = 2.0;
pub const CELLS_PER_HIT: u32 = 2;
pub const MIN_COLUMNS: u32 = 8;
/// The widest half of a window, in turns.
pub const MAX_HALF_WIDTH: f32 = 0.24;

/// The work that one pass may spend on an event. A pair costs `PAIR_WORK`, and a window or a cell
/// with more than `CROWD` hits costs their number.
pub const MAX_WORK: u32 = 1 << 31;
pub const PAIR_WORK: u32 = 8;
pub const CROWD: u32 = 256;

/// Polynomials, lowest power first. In x², those of sin x / x, (1 - cos x) / x² for |x| up to 2,
/// and atan x / x for |x| up to 1.
pub const SINE: &[f32] = &[1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];
pub const VERSINE: &[f32] = &[0.5, -1.0 / 24.0, 1.0 / 720.0, -1.0 / 40_320.0, 1.0 / 3_628_800.0];
pub const ARCTANGENT: &[f32] = &[1.0, -0.3262, 0.1566, -0.045];
/// That of asin x / x, whose last term stands for all that follow.
pub const ARCSINE: &[f32] = &[1.0, 1.0 / 6.0, 3.0 / 40.0, 15.0 / 336.0, 0.08];
/// In x, that of ln(1 + x) from 0 to 1. It is good to 0.001.
pub const LOGARITHM: &[f32] = &[0.0, 0.9862, -0.4072, 0.1141];
/// In x, that of eˣ - 1 from below.
pub const GROWTH: &[f32] = &[0.0, 1.0, 0.5, 1.0 / 6.0];
