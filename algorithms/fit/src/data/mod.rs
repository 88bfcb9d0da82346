//! The stage's geometry, input and output, on the host and on the device.

pub mod candidates;
pub mod columns;
pub mod detector;
pub mod device;
pub mod fits;
pub mod hit;
pub mod residuals;
pub mod states;
pub mod tables;

/// Resolved roads stand in tiles of this many, and a tile holds one column after the other.
/// A GPU then reads neighbouring words, and a CPU few pages.
pub const TILE: usize = 64;
