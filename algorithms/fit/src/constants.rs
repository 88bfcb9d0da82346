//! The numbers of the method, which the kernels and the reference share.

/// The curvature of a track of 1 GeV in 1 kG, in cm⁻¹.
pub const CURVATURE: f64 = 0.299_792_458e-3;
/// The limit on the sine of a track's angle to a plane's normal.
pub const MAX_SINE: f64 = 0.999;
/// The cosine at that limit. A track that starts a step at less is *oblique* to the plane that it
/// goes to. Only its bend brings it there, which must be within `OBLIQUE_REACH` times the distance
/// of both from the axis.
pub const MIN_COSINE: f64 = 0.0447;
pub const OBLIQUE_REACH: f64 = 2.0;
/// In a tracker, a hit's frame is turned by quarter turns if the track's cosine in it is below this.
pub const TURN_COSINE: f64 = 0.45;
/// The limit on the path through a tracker's sensor, in thicknesses.
pub const MAX_PATH: f64 = 100.0;
/// The most that a track may turn on its way to a disk without a hit.
pub const MAX_HOLE_TURN: f64 = 2.5;
/// How far a hit's axes may be from perpendicular unit vectors, in their dot products.
pub const AXIS_TOLERANCE: f32 = 0.01;
/// Hits of a seed that are closer across the beam than this, in cm, give no direction.
pub const MIN_CHORD: f64 = 1e-5;

/// A variance of the seed: `base` + `growth` q².
#[derive(Debug, Clone, Copy)]
pub struct SeedVariance {
    pub base: f64,
    pub growth: f64,
}

/// The seed's variances: of both slopes, and of q.
pub const SEED_SLOPE_VARIANCE: SeedVariance = SeedVariance { base: 1e-6, growth: 1e-4 };
pub const SEED_Q_VARIANCE: SeedVariance = SeedVariance { base: 4e-4, growth: 0.01 };
/// Their terms in q² allow for scattering. More than is needed only costs digits, so without
/// material the q² of the slopes is limited to this.
pub const VACUUM_Q_SQUARED: f64 = 4.0;
/// In a tracker, the seed's variance of y, in cm². That of z is 1 + `tgl`² times as much.
pub const SEED_POSITION_VARIANCE: f64 = 1e-4;
/// In a tracker no pass comes before the first reset, so the slopes have only this share of their q².
pub const TRACKER_SLOPE_SHARE: f64 = 0.04;
/// No variance of a seed is less than what its own hits leave. With material, those of a road of
/// three hits are this many times that, and what scattering adds, since no pass replaces them.
pub const SEED_EXCESS: f64 = 4.0;
/// In vacuum and a constant field, the seed's circle is exact, and this many times its error from the
/// hits bounds its variance of q. A looser one lets close hits lead the linearisation astray.
pub const EXACT_SEED_EXCESS: f64 = 3.0;
/// The variance of the kink between a seed's hits, for each unit of q².
pub const SEED_KINK_VARIANCE: f64 = 1e-6;
/// Hits on fewer than three layers may say next to nothing of the curvature. If their circle
/// leaves q a greater variance than this, the seed is straight, and the variance is limited to
/// this throughout, so that the track stays one that could be. Material sees at least its root.
pub const VAGUE_Q_VARIANCE: f64 = 9.0;
/// Between passes, variances grow by this factor, up to their caps. A greater one would
/// leave `f32` no digits for the next update.
pub const RESET_FACTOR: f64 = 100.0;
pub const RESET_CAP: f64 = 1.0;
/// In a tracker, the cap for z and `tgl`, which are large in the forward direction.
pub const RESET_FORWARD_CAP: f64 = 100.0;
pub const RESET_Q_CAP: f64 = 1e4;
/// The cut on one hit's χ² holds from this hit of a pass on.
pub const FIRST_CUT_HIT: u32 = 4;
/// In a positive definite covariance, each parameter keeps this share of its variance when those before
/// it are fixed.
pub const MIN_PIVOT: f64 = 1e-6;
/// Without material a covariance may truly be nearer to singular, so its variances grow by this factor.
pub const VACUUM_MARGIN: f64 = 1.0 + 8.0 * MIN_PIVOT;
/// The smoother takes a pivot with a smaller square for 0, so that no subnormal number matters.
pub const LEAST_PIVOT_SQUARED: f64 = 1e-24;

/// Gauss's two points lie this share of a step from its middle.
pub const GAUSS_OFFSET: f64 = 0.288_675_134_594_812_9;

/// The least |q| that material sees, in GeV⁻¹, and the momentum at which a track has stopped.
pub const MIN_Q: f64 = 1e-4;
pub const MIN_MOMENTUM: f64 = 0.01;
/// Three hits, or hits on two layers, may mistake one scattering for a curvature that would
/// stop the track. So material sees at most this |q| of theirs.
pub const BARE_ROAD_Q: f64 = 15.0;
/// The square of the constant in Highland's scattering angle, in GeV².
pub const SCATTERING: f64 = 0.0136 * 0.0136;
/// The variance of an energy loss for each GeV lost, in GeV.
pub const STRAGGLING: f64 = 0.0007 * 0.0007;

/// The Bethe-Bloch formula for silicon: its factor in GeV cm²/g, and ln(2mₑ/I).
pub const LOSS_FACTOR: f64 = 0.307_075e-3 * 0.49848;
pub const LOSS_LOGARITHM: f64 = 8.683_980_5;
/// The formula means nothing below this ln βγ, and soon turns negative.
pub const MIN_LN_BETA_GAMMA: f64 = -3.0;
/// The density effect: the ln βγ where it starts and where it turns straight, the straight
/// line's offset, and the height of the cubic between them.
pub const DENSITY_START: f64 = 0.4606;
pub const DENSITY_END: f64 = 6.909;
pub const DENSITY_OFFSET: f64 = 2.217_522_6;
pub const DENSITY_CUBIC: f64 = 1.756_922_6;
