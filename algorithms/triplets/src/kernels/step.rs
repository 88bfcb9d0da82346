//! The cuts and sizes of the search, and one step of it.

use hitcube_core::prelude::*;

/// The cuts of the chosen method. See [`Config`](crate::Config).
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Cuts {
    pub max_scatter: f32,
    pub max_misses: u32,
    pub window: u32,
    pub candidates: u32,
    pub first_candidates: u32,
    pub hit_weight: f32,
    pub max_three_hit_chi2: f32,
    pub max_slope: f32,
    pub tolerance: f32,
    pub window_margin: f32,
    pub unseeded_groups: u32,
    pub min_hits: u32,
    /// The rest is read only by an extended search.
    pub units_per_mm: f32,
    pub seed_gaps: u32,
    pub both_ways: u32,
    pub is_timed: u32,
    pub time_window: f32,
}

/// The sizes of a launch. See [`Grouping`](super::Grouping).
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Plan {
    pub groups: u32,
    pub searched: u32,
    pub first_detail: u32,
    pub stride: u32,
    pub side_bits: u32,
    pub bin_bits: u32,
    pub scratch_stride: u32,
    pub entries_per_hit: u32,
    pub scratch_words_per_hit: u32,
    pub list_words_per_hit: u32,
}

/// The groups of a seed's hits.
pub const INNER: u32 = 0;
pub const MIDDLE: u32 = 1;
pub const OUTER: u32 = 2;

/// One step of one event.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Step {
    pub plan: Plan,
    /// The group that tracks are extended into, and that seeds end in.
    pub group: u32,
    /// Those of a seed's other hits.
    pub middle: u32,
    pub outer: u32,
    /// Where the event's bins start.
    pub index: u32,
}

#[cube]
impl Step {
    /// A step whose seeds skip no station.
    pub fn new(plan: Plan, index: u32, group: u32) -> Step {
        Step { plan, group, middle: group + plan.stride, outer: group + 2 * plan.stride, index }
    }

    /// The [`INNER`], [`MIDDLE`] or [`OUTER`] group.
    pub fn group(&self, #[comptime] back: u32) -> u32 {
        if comptime![back == INNER] {
            self.group
        } else if comptime![back == MIDDLE] {
            self.middle
        } else {
            self.outer
        }
    }

    /// Where the bins of that group start.
    pub fn first_bin(&self, #[comptime] back: u32) -> u32 {
        self.index + (self.group(back) << self.plan.bin_bits)
    }

    /// The rows of that group.
    pub fn rows(&self, bins: &[u32], #[comptime] back: u32) -> Rows {
        let first = self.first_bin(back);
        Rows {
            start: bins[first as usize],
            end: bins[(first + (1u32 << self.plan.bin_bits)) as usize],
        }
    }
}
