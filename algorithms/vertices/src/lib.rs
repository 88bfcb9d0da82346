//! Primary vertices from tracks at the beam line, for the stages `tracks` and `triplets`.
//!
//! This crate is internal. Lengths are in centimetres.

mod constants;
mod input;
mod kernels;
mod reference;
mod vertices;

pub use input::{BeamTrack, BeamTrackLanes, MAX_EVENT_TRACKS, Selection, check_track_count};
pub use kernels::find_vertices;
pub use reference::reference_vertices;
pub use vertices::{DeviceVertices, Vertex, Vertices};
