//! The kernels, each with the function that launches it.
//!
//! A *segment* is the hits of one layer in one event. `group` sorts a batch into segments. Each pass
//! then runs `index`, `seeds`, `follow` and `arbitrate`, and `collect` lists the tracks of all.

mod anchors;
mod arbitrate;
mod candidates;
mod collect;
mod filter;
mod follow;
mod group;
mod helix;
mod index;
mod layers;
mod memory;
mod pairs;
mod pooled;
mod search;
mod seeds;
mod tables;
mod triplets;
mod walker;

pub use anchors::{AnchorTables, ModulePlane, Rectangle, select_anchors};
pub use arbitrate::arbitrate;
pub use collect::{collect_tracks, no_tracks};
pub use follow::follow_seeds;
pub use group::{Grouped, group_hits};
pub use index::index_hits;
pub use memory::{Memory, Totals};
pub use seeds::{find_seeds, seed_blocks};
pub use tables::Tables;
