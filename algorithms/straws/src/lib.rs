//! Circles through the beam axis in a continuous stream of straw-tube hits, by triplet seeding.
//!
//! The steps are those of the Triplet Finder that A. Adinetz and others made for the PANDA
//! Straw Tube Tracker (Procedia Comput. Sci. 29 (2014) 113); most of their rules are our own.
//! Lengths are in centimetres, and times in nanoseconds.

mod bunches;
mod config;
mod data;
mod driver;
mod kernels;
mod layout;
mod reference;
mod stream;

pub use config::{Config, FitConfig, Selection, SkewletSearch, TubeSearch};
pub use data::device::{DeviceHits, DeviceTracks};
pub use data::hits::Hits;
pub use data::tracks::{Counts, Fit, Skewlet, Track, Tracks};
pub use data::tubes::{Tube, Tubes};
pub use driver::Straws;
pub use stream::Stream;
