//! How each method groups the hits, and the sort keys that follow from that.

use crate::Method;
use crate::setup::Setup;

pub const AZIMUTH_BITS: u32 = 16;
/// A station is indexed by 128 bins of azimuth, so a default window touches three.
pub const AZIMUTH_BIN_BITS: u32 = 7;

/// How a method groups a detector's modules.
#[derive(Debug, Clone, Copy)]
pub struct Grouping {
    pub(super) method: Method,
    pub(super) groups: u32,
    /// The first of them, which are not under test.
    pub(super) searched: u32,
    /// See [`StationCuts`](crate::setup::StationCuts).
    pub(super) units_per_mm: f32,
    /// The distance in groups between the hits of a seed.
    pub(super) stride: u32,
    /// The low bits of a module's number that give its side: 1 or 0.
    pub(super) side_bits: u32,
}

impl Grouping {
    pub fn new(setup: &Setup) -> Self {
        let (detector, method, units_per_mm) =
            (&setup.detector, setup.config.method, setup.cuts.units_per_mm);
        let (modules, sides) =
            (detector.module_z().len() as u32, detector.modules_per_station() as u32);
        let (groups, stride) = match method {
            Method::Azimuth | Method::Parallel => (modules / sides, 1),
            Method::Original => (modules, sides),
        };
        let searched = groups - setup.tested as u32 * stride;
        Self { method, groups, searched, units_per_mm, stride, side_bits: sides - 1 }
    }

    /// The number of the detector's last module.
    pub(super) fn last_module(self) -> u32 {
        match self.method {
            Method::Azimuth | Method::Parallel => (self.groups << self.side_bits) - 1,
            Method::Original => self.groups - 1,
        }
    }

    /// The bits of a sort key below the group, and those of them that number a bin.
    pub(super) fn key_layout(self) -> (u32, u32) {
        match self.method {
            Method::Azimuth | Method::Parallel => (AZIMUTH_BITS, AZIMUTH_BIN_BITS),
            Method::Original => (0, 0),
        }
    }

    /// The entries of an event's index: each bin's first row, and the event's end.
    pub fn bins_per_event(self) -> usize {
        (self.groups << self.key_layout().1) as usize + 1
    }
}
