//! The stage's input and output, on the host and on the device.

pub mod device;
pub mod features;
mod steps;
