//! The stage's input and output, on the host and on the device.

mod bytes;
pub mod device;
mod download;
pub mod features;
pub mod gridded;
mod steps;
pub mod treed;

/// A direction in `f32`. One that is too long is shortened, and one that is not finite is 0.
pub fn narrowed(direction: [f64; 3]) -> [f32; 3] {
    let shrink = (1e18 / direction.iter().fold(0.0, |most: f64, it| most.max(it.abs()))).min(1.0);
    let is_finite = crate::grid::is_finite(&direction);
    direction.map(|component| if is_finite { (component * shrink) as f32 } else { 0.0 })
}
