//! The layouts of lists, packets and pairs.

use hitcube_core::prelude::*;

/// The places of a list's hits. `start` is on a whole vector.
#[record(packed)]
pub struct List {
    pub start: u32,
    pub end: u32,
}

#[record(packed)]
pub struct Packet {
    pub list: u32,
    pub module: u32,
    /// The input row of its first hit, which the others follow, or [`SCATTERED`].
    pub first_row: u32,
    /// Its event, or in an upper list that plus the number of events.
    pub event: u32,
}

/// A packet's first row, where its list has several runs.
pub const SCATTERED: u32 = u32::MAX;

/// The places of a selected pair's hits.
#[record(packed)]
pub struct Listed {
    pub lower: u32,
    pub upper: u32,
}

/// Whether the list of faults is not empty.
#[cube]
pub fn has_faults(lists: &[Packed<List>], lower_lists: u32) -> bool {
    let faults = List::load(lists, 2 * lower_lists);
    faults.start != faults.end
}
