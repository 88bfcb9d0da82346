//! The stage's geometry, input and output, on the host and on the device.

pub mod columns;
pub mod detector;
pub mod device;
pub mod planes;
pub mod residuals;
pub mod tracks;
