//! The kernels, each with the function that launches it. A lane has one road throughout.
//!
//! The first step turns each road into a *plan*: a row of *slots* from the inside out, each
//! with a hit or with a layer that has none. The second walks the plans. Lanes whose road has
//! nothing in a slot take a step of zero length, a hit of zero weight and no material, which
//! leaves them exactly as they were.

mod cells;
mod filter;
mod hits;
mod lists;
mod material;
mod passes;
mod plan;
mod seed;
mod terms;
mod track;
mod transport;

use hitcube_core::{Engine, EngineExt, Result};
pub use passes::fit_roads;
use plan::Plans;
pub use terms::terms;

use crate::DeviceCandidates;
use crate::data::TILE;
use crate::data::device::DeviceLinks;

pub fn resolve_roads(input: &DeviceCandidates, detector_layers: usize) -> Result<Plans> {
    match &input.links {
        DeviceLinks::Lists { starts, longest } => {
            lists::resolve_lists(input, starts, *longest, detector_layers)
        }
        DeviceLinks::Cells { layers, index, roads } => {
            cells::resolve_cells(input, *layers, index, roads, detector_layers)
        }
    }
}

/// The roads that a team takes at a time.
fn roads_per_block(engine: &Engine) -> usize {
    if engine.team_width() == 1 { 8 * TILE } else { TILE }
}
