//! The layouts of runs, lists and packets.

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

/// Neighbouring rows of one event with one id.
#[record(packed)]
pub struct Run {
    pub first_row: u32,
    pub length: u32,
    pub list: u32,
    /// The hits of its list that other runs put before it.
    pub offset: u32,
}

/// Whether the list of faults is not empty.
#[cube]
pub fn has_faults(lists: &[Packed<List>], lower_lists: u32) -> bool {
    let faults = List::load(lists, 2 * lower_lists);
    faults.start != faults.end
}
