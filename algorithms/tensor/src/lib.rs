//! The distribution tensor, normal and shape of each point's neighbourhood.
//!
//! The tensor is that of M. Ritter, W. Benger and others, made for the Vish
//! visualisation shell. Lengths are in the cloud's own unit.

mod config;
mod data;
mod driver;
mod field;
mod fragment;
mod grid;
mod kernels;
mod radius;
mod reference;
mod regions;
mod sample;
mod steps;

pub use config::{Centre, Config, Convention, MAX_K, Precision, Weight};
pub use data::device::{DeviceCloud, DeviceFeatures};
pub use data::features::{Features, Values};
pub use driver::Tensor;
pub use field::Field;
pub use fragment::Fragment;
pub use grid::{Bounds, is_finite};
pub use kernels::tree::NO_NEIGHBOUR;
pub use radius::{TYPICAL_NEIGHBOURS, suggest_radius, suggest_radius_for_parts};
pub use sample::Sample;

/// The x, y and z of each point. A point with a coordinate that is not finite keeps its
/// row, gets NaN features, and is no one's neighbour.
pub type Cloud = Vec<[f64; 3]>;
