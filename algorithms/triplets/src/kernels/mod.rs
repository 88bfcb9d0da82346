//! The kernels, a file for each step, each with the function that launches it.
//!
//! A *group* is what the search takes one step through: a module for the original
//! method, and otherwise a station. A hit's *row* is its position in the batch
//! once each event is sorted by group, and then by azimuth or x.

mod arrange;
mod azimuth;
mod check;
mod collect;
mod details;
mod filter;
mod find;
mod fit;
mod grouping;
mod history;
mod hits;
mod kalman;
mod lists;
mod original;
mod perigees;
mod smooth;
mod sort;
mod stations;
mod step;
mod upwards;
mod walk;

pub use arrange::{Arranged, arrange_hits};
pub use check::first_bad_event;
pub use collect::collect_tracks;
pub use details::{align_hits, describe_hits};
pub use find::find_tracks;
pub use fit::fit_tracks;
pub use grouping::Grouping;
pub use lists::Found;
pub use perigees::make_perigees;
pub use smooth::smooth_tracks;
pub use sort::sort_hits;
