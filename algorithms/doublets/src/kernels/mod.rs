//! The kernels, a file for each step, each with the function that launches it. The method is the
//! mini-doublet selection of the CMS Collaboration's Line Segment Tracking.
//!
//! A *list* is the hits of one event on one sensor. With E events and M modules, list
//! e × M + m is on the lower sensor of module m, list (E + e) × M + m on the upper one, and
//! list 2 × E × M counts what is wrong with the input. Each list is padded to whole vectors,
//! and a hit's *place* is its position among them all. A *packet* is one such vector: one
//! hit on a GPU. Teams take blocks of packets, so a crowded module is shared out like any other.
//!
//! Where few modules have hits, only those get lists, in the same order: see [`sparse`].

mod arrange;
mod describe;
mod group;
mod hits;
mod lists;
mod pairing;
mod ranges;
mod selection;
mod sparse;
mod tables;

pub use arrange::arrange_hits;
pub use describe::describe_pairs;
pub use group::group_hits;
pub use pairing::{count_pairs, list_pairs};
pub use ranges::{Status, find_module_ends, find_ranges};
pub use tables::Tables;
