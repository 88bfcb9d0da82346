//! Straight tracks in a pixel telescope, by triplet seeding and forwarding.
//!
//! The method is Search by Triplet, by D. H. Cámpora Pérez, N. Neufeld and
//! A. Riscos Núñez (J. Comput. Sci. 54 (2021) 101422), made for the LHCb VELO.
//! Lengths are in millimetres.

mod config;
mod data;
mod driver;
mod kernels;
mod reference;
mod setup;

pub use config::{
    AzimuthConfig, Config, FitConfig, Method, OriginalConfig, ParallelConfig, VertexConfig,
};
pub use data::detector::Detector;
pub use data::device::{DeviceEvents, DeviceTracks};
pub use data::planes::Plane;
pub use data::residuals::Residual;
pub use data::tracks::{State, Track, Tracks};
pub use driver::Triplets;
pub use hitcube_core::events::{Event, Events};
pub use hitcube_vertices::{DeviceVertices, Vertex, Vertices};
