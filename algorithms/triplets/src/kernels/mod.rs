//! The kernels, a file for each step, each with the function that launches it.
//!
//! A *group* is what the search takes one step through: a station for the azimuth
//! method, a module for the original. A hit's *row* is its position in the batch
//! once each event is sorted by group, and then by azimuth or x.

mod arrange;
mod azimuth;
mod check;
mod collect;
mod filter;
mod find;
mod fit;
mod history;
mod hits;
mod original;
mod sort;

pub use arrange::{Arranged, arrange_hits};
pub use check::first_bad_event;
pub use collect::{Found, collect_tracks};
pub use find::find_tracks;
pub use fit::fit_tracks;
pub use sort::sort_hits;

use crate::{Detector, Method};

const AZIMUTH_BITS: u32 = 16;
/// A station is indexed by 128 bins of azimuth, so a default window touches three.
const AZIMUTH_BIN_BITS: u32 = 7;

/// How a method groups a detector's modules.
#[derive(Debug, Clone, Copy)]
pub struct Grouping {
    method: Method,
    groups: u32,
    /// The distance in groups between the hits of a seed.
    stride: u32,
    /// The low bits of a module's number that give its side: 1 or 0.
    side_bits: u32,
}

impl Grouping {
    pub fn new(detector: &Detector, method: Method) -> Self {
        let (modules, sides) =
            (detector.module_z().len() as u32, detector.modules_per_station() as u32);
        let (groups, stride) = match method {
            Method::Azimuth => (modules / sides, 1),
            Method::Original => (modules, sides),
        };
        Self { method, groups, stride, side_bits: sides - 1 }
    }

    /// The bits of a sort key below the group, and those of them that number a bin.
    fn key_layout(self) -> (u32, u32) {
        match self.method {
            Method::Azimuth => (AZIMUTH_BITS, AZIMUTH_BIN_BITS),
            Method::Original => (0, 0),
        }
    }

    /// The entries of an event's index: each bin's first row, and the event's end.
    pub fn bins_per_event(self) -> usize {
        (self.groups << self.key_layout().1) as usize + 1
    }
}
