//! The kernels, each with the function that launches it. A lane has one road throughout.
//!
//! The first step *resolves* each road into a row of *slots* from the inside out, each with a
//! hit or with a layer that has none. The second walks the slots. Lanes whose road has
//! nothing in a slot take a step of zero length, a hit of zero weight and no material, which
//! leaves them exactly as they were.

mod cells;
mod filter;
mod hits;
mod lists;
mod material;
mod params;
mod passes;
mod resolved;
mod seed;
mod track;
mod transport;

use hitcube_core::{Engine, Result};
pub use params::pack_params;
pub use passes::fit_roads;
use resolved::Resolved;

use crate::DeviceCandidates;
use crate::data::device::DeviceLinks;

pub fn resolve_roads(
    engine: &Engine,
    input: &DeviceCandidates,
    detector_layers: usize,
) -> Result<Resolved> {
    match &input.links {
        DeviceLinks::Lists { starts, longest } => {
            lists::resolve_lists(engine, input, starts, *longest, detector_layers)
        }
        DeviceLinks::Cells { layers, index, roads } => {
            cells::resolve_cells(engine, input, *layers, index, roads, detector_layers)
        }
    }
}
