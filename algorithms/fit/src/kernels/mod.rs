//! The kernels, each with the function that launches it. A lane has one road throughout.
//!
//! The first step *resolves* each road into a row of *slots* from the inside out, each with a
//! hit or with a layer that has none. The second walks the slots. Lanes whose road has
//! nothing in a slot take a step of zero length, a hit of zero weight and no material, which
//! leaves them exactly as they were.

mod cells;
mod field;
mod filter;
mod gather;
mod hits;
mod information;
mod lists;
mod material;
mod nodes;
mod params;
mod passes;
mod paths;
mod perigee;
mod planes;
mod resolved;
mod root;
mod seed;
mod smooth;
mod track;
mod transport;
mod turn;

pub use gather::gather_hits;
use hitcube_core::{Buffer, Engine, Result};
pub use params::{pack_params, pack_shells};
pub use passes::{Fitting, fit_roads};
pub use resolved::Resolved;
pub use smooth::Smoothed;
pub use turn::turn_hits;

use crate::data::device::DeviceLinks;
use crate::{Detector, DeviceCandidates};

pub fn resolve_roads(
    engine: &Engine,
    input: &DeviceCandidates,
    detector: &Detector,
    shells: &Buffer<f32>,
) -> Result<Resolved> {
    let detector_layers = detector.layers().len();
    match &input.links {
        DeviceLinks::Lists { starts, longest } if detector.tracker().is_some() => {
            paths::resolve_paths(engine, input, starts, *longest, detector_layers, shells)
        }
        DeviceLinks::Lists { starts, longest } => {
            lists::resolve_lists(engine, input, starts, *longest, detector_layers)
        }
        DeviceLinks::Cells { layers, index, roads } => {
            cells::resolve_cells(engine, input, *layers, index, roads, detector_layers)
        }
    }
}
