//! The search for the k nearest neighbours, in a tree of boxes over the points along Hilbert's curve.
//!
//! Leaves hold equally many sites, so they follow the density by themselves. The design is after
//! Jakob and Guthe (2020), with neighbouring targets that walk the tree together.

mod best;
mod boxes;
mod crowds;
mod index;
mod lists;
mod located;
mod network;
mod queue;
mod search;
mod sort;
mod sums;

pub use best::choose_best_k;
pub use index::Index;
pub use lists::{DeviceLists, NO_NEIGHBOUR};
pub use located::{Located, SNAP, VOID, locate_points};
pub use search::{SLACK, search_tree};
pub use sort::sort_along_curve;
pub use sums::sum_nearest;
