//! The kernels. One team takes a bunch through all steps up to the selection, in one launch,
//! so that what they make stays in its cache. Each step has a file. Clones are then removed
//! across the bunches. One plane of the team takes each candidate, and later each track.
//!
//! Within the search a hit is its position in the bunch, and a time counts from the bunch's start.

mod adopt;
mod axial;
mod candidates;
mod clones;
mod collect;
mod fit;
mod group;
mod halves;
mod memory;
mod nearest;
mod road;
mod search;
mod select;
mod skewlets;
mod tables;
mod tabulate;
mod triplets;

pub use adopt::{cut_bunches, has_bad_hit};
pub use clones::{join_bunches, mark_clones};
pub use collect::collect_tracks;
pub use fit::fit_tracks;
pub use memory::Capacity;
pub use search::{Found, search_bunches};
pub use tables::Tables;
pub use tabulate::{Table, tabulate_tracks};
