//! Curved tracks in a silicon tracker of barrels and disks: from hits to fitted tracks and
//! primary vertices.
//!
//! The finder takes its passes from Mikado, by Sergey Gorbunov, and its ranking by odds from the
//! team top-quarks, both of the TrackML challenge. Units are centimetres, GeV, kilogauss and radians.

mod config;
mod constants;
mod data;
mod driver;
mod finder;
mod kernels;
mod layout;
mod links;
mod reference;
mod vertex_finder;

pub use config::{Config, Pass, Preset, VertexConfig};
pub use data::found::{Candidate, DeviceFound, Found};
pub use data::measurements::Measurements;
pub use data::perigees::{DevicePerigees, Perigees};
pub use data::tracks::{Track, Tracks};
pub use driver::{DeviceMeasurements, DeviceTracks, Reconstruction};
pub use finder::Finder;
pub use hitcube_core::events::{Event, Events};
pub use hitcube_fit::{Coil, Field, FieldMap, Shape, Surface, Tracker, TrackerLayer};
pub use hitcube_primitives::Plane;
pub use hitcube_vertices::{DeviceVertices, Vertex, Vertices};
pub use links::{Anchors, ToFit, ToVertices};
pub use vertex_finder::VertexFinder;
