//! The stage's geometry, input and output, on the host and on the device.

pub mod columns;
pub mod device;
pub mod geometry;
pub mod lookup;
pub mod pairs;
pub mod terms;
