//! The distribution tensor, normal and shape of each point's neighbourhood.
//!
//! The tensor is that of M. Ritter, W. Benger and others, made for the Vish
//! visualisation shell. Lengths are in the cloud's own unit.

mod config;
mod data;
mod driver;
mod field;
mod fragments;
mod grid;
mod kernels;
mod radius;
mod reference;

pub use config::{Centre, Config, Precision, Weight};
pub use data::device::{DeviceCloud, DeviceFeatures};
pub use data::features::{Features, Values};
pub use driver::Tensor;
pub use field::Field;
pub use fragments::Fragment;
pub use radius::{TYPICAL_NEIGHBOURS, suggest_radius};

/// The x, y and z of each point. A point with a coordinate that is not finite keeps its
/// row, gets NaN features, and is no one's neighbour.
pub type Cloud = Vec<[f64; 3]>;
