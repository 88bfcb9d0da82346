//! The kernels. One team takes a bunch through all steps up to the selection, in one launch,
//! so that what they make stays in its cache. Each step has a file. Clones are then removed
//! across the bunches.
//!
//! Within the search a hit is its position in the bunch, and a time counts from the bunch's start.

#![allow(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]

mod adopt;
mod axial;
mod candidates;
mod clones;
mod collect;
mod group;
mod halves;
mod nearest;
pub mod record;
mod road;
mod room;
mod search;
mod skewlets;
mod tables;
mod tabulate;
mod triplets;

pub use adopt::{cut_bunches, has_bad_hit};
pub use clones::{join_bunches, mark_clones};
pub use collect::collect_tracks;
use hitcube_core::{Engine, EngineExt};
pub use room::Room;
pub use search::{Found, search_bunches};
pub use tables::Tables;
pub use tabulate::{Table, tabulate_tracks};

use crate::layout::FAN;

/// Tubes come in blocks of eight, so more lanes would stand idle.
fn lanes_for(engine: &Engine) -> usize {
    engine.lanes().min(FAN)
}
