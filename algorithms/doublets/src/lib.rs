//! Mini-doublets: pairs of hits in a module's two stacked sensors that could come from one
//! track out of the beam line.
//!
//! The selection is the first step of the Line Segment Tracking of the CMS Collaboration.
//! Lengths are in centimetres.

mod config;
mod data;
mod driver;
mod field;
mod kernels;
mod reference;

pub use config::Config;
pub use data::device::{DeviceEvents, DevicePairs};
pub use data::geometry::{Geometry, Module, Placement, Side};
pub use data::pairs::{Pair, Pairs};
pub use driver::Doublets;
pub use field::Field;
pub use hitcube_core::events::{Event, Events};
pub use reference::Baseline;
