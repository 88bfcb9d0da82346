//! The stage's geometry, input and output, on the host and on the device.

pub mod device;
pub mod hits;
pub mod records;
pub mod tracks;
pub mod tubes;
