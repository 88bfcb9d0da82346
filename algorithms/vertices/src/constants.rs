//! The numbers of the method, which the kernels and the reference share.

/// Stands for no vertex.
pub const NONE: u32 = u32::MAX;

/// The least error of a track in the density of tracks along z, and how far a peak of that
/// density must be from any higher point, both in cm.
pub const DENSITY_FLOOR: f32 = 0.003;
pub const PEAK_DISTANCE: f32 = 0.015;
/// The temperature of each round of the vertex fit.
pub const TEMPERATURES: &[f32] = &[2.0, 2.0, 1.5, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
/// The χ² at which a track is as likely to belong to no vertex as to one of a single track.
pub const VERTEX_CHI2: f32 = 9.0;
/// The least sum of weights of a vertex before the round `STRICT_ROUND`.
pub const FIRST_MIN_WEIGHT: f32 = 0.5;
pub const STRICT_ROUND: u32 = 3;
/// Two vertices within this χ² of each other are one.
pub const MERGE_CHI2: f32 = 4.0;
/// The least variance of an impact parameter, in cm², which keeps the sums in range.
pub const MIN_VARIANCE: f32 = 1e-10;
/// A track adds nothing to a vertex where the root of its weight is below this, as it is from 3.95
/// standard deviations on.
pub const BELL_FLOOR: f32 = 0.025;
/// The limit on the size of the z0 of a vertex's track, in cm.
pub const MAX_Z0: f32 = 1e4;
/// The limit on a track's pT in a vertex's sum, in GeV.
pub const MAX_PT: f32 = 1e4;
