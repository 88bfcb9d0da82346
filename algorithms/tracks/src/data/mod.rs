//! The input and output of each part, on the host and on the device.

pub mod found;
pub mod measurements;
pub mod perigees;
pub mod tracks;
