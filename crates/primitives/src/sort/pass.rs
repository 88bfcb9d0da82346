//! One stable pass of a radix sort by one team.
//!
//! Each plane takes an unbroken part of the rows and counts its digits. Laid out by digit and then
//! by plane, the scanned counts are where each plane writes. Within a plane, members with the same
//! digit find their order by voting.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;

use super::KeyValue;
use crate::running::{scan_in_place, spread, spread_len};

/// The bits of the keys that one pass sorts by.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Digit {
    pub shift: u32,
    pub bits: u32,
}

#[cube]
impl Digit {
    pub fn values(&self) -> u32 {
        1u32 << self.bits
    }

    pub fn of(&self, pair: KeyValue) -> u32 {
        (pair.key >> self.shift) & (self.values() - 1)
    }
}

/// The most bits of a digit for teams of `width` on `engine`.
pub(super) fn radix_bits(engine: &Engine, width: usize) -> u32 {
    Tuning::radix_bits(width as u32, engine.tuning().plane_width as u32)
}

/// The counter that `plane` keeps for the digit's `value`.
#[cube]
pub(super) fn counter(team: Team, value: u32, plane: u32) -> usize {
    spread(team, value * comptime![team.width / team.plane_width] + plane)
}

#[cube]
pub(super) fn new_counters(team: Team) -> Box<[u32]> {
    let planes = comptime![(team.width / team.plane_width) as usize];
    team.memory(comptime![spread_len(planes << Tuning::radix_bits(team.width, team.plane_width))])
}

/// Adds each of the plane's pairs to the counter of its digit, and gives what that held before it.
#[cube]
fn take_place(
    team: Team,
    digit: Digit,
    pair: KeyValue,
    has_row: bool,
    counters: &mut [u32],
) -> u32 {
    let (plane, value) = (team.plane(), digit.of(pair));
    let bits = comptime![Tuning::radix_bits(team.width, team.plane_width)];
    let equal = collective::count_equal(plane, has_row, value, bits);
    let own = counter(team, value, team.planes().rank);
    // Votes order no memory, so the counters' last writes need a barrier too.
    plane.sync_shared();
    let place = counters[own] + equal.before;
    plane.sync_shared();
    if has_row && equal.before + 1 == equal.total {
        counters[own] = place + 1;
    }
    place
}

/// Leaves in `counters` where each plane's pairs of each digit go, counting from
/// `first`. It is a barrier for team memory.
#[cube]
pub(super) fn plan_pass(
    team: Team,
    digit: Digit,
    pairs: &[Packed<KeyValue>],
    rows: Rows,
    first: u32,
    counters: &mut [u32],
) {
    let (plane, planes) = (team.plane(), team.planes());
    team.sync_shared();
    for value in range_stepped(plane.rank, digit.values(), plane.width) {
        counters[counter(team, value, planes.rank)] = 0;
    }
    let part = planes.share(rows);
    for turn in range_stepped(part.start, part.end, plane.width) {
        let (row, has_row) = plane.row(turn, part.end);
        take_place(team, digit, KeyValue::load(pairs, row), has_row, counters);
    }
    scan_in_place(team, counters, digit.values() * planes.width, first);
}

/// Moves the pairs to where `counters` says.
///
/// No store goes past the row `last`, even if another thread has changed the caller's pairs since
/// they were counted.
#[cube]
pub(super) fn move_pairs(
    team: Team,
    digit: Digit,
    pairs: &[Packed<KeyValue>],
    rows: Rows,
    counters: &mut [u32],
    moved: &mut [Packed<KeyValue>],
    last: u32,
) {
    let (plane, part) = (team.plane(), team.planes().share(rows));
    for turn in range_stepped(part.start, part.end, plane.width) {
        let (row, has_row) = plane.row(turn, part.end);
        let pair = KeyValue::load(pairs, row);
        let to = take_place(team, digit, pair, has_row, counters);
        if has_row {
            pair.store(moved, min(to, last));
        }
    }
}
