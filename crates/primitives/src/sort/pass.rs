//! One stable pass of a radix sort by one team.
//!
//! Each member takes an unbroken part of the rows and counts its digits. Laid out
//! by digit and then by rank, the scanned counts are where each member writes.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;

use super::KeyValue;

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

    /// The counter that this member keeps for the digit of `pair`.
    fn counter(&self, team: Team, pair: KeyValue) -> usize {
        let digit = (pair.key >> self.shift) & (self.values() - 1);
        (digit * team.width + team.rank) as usize
    }
}

#[cube]
pub(super) fn new_counters(team: Team) -> Box<[u32]> {
    team.memory(comptime![(team.width as usize) << Tuning::radix_bits(team.width)])
}

/// Leaves in `counters` where each member's pairs of each digit go, counting from
/// `first`. It is a barrier.
#[cube]
pub(super) fn plan_pass(
    team: Team,
    digit: Digit,
    pairs: &[Packed<KeyValue>],
    rows: Rows,
    first: u32,
    counters: &mut [u32],
) {
    for value in 0..digit.values() {
        counters[(value * team.width + team.rank) as usize] = 0;
    }
    let part = team.share(rows);
    for row in part.start..part.end {
        counters[digit.counter(team, KeyValue::load(pairs, row))] += 1;
    }
    team.sync();

    let own_start = team.rank * digit.values();
    let own_end = own_start + digit.values();
    let mut own_total = 0u32;
    for at in own_start..own_end {
        own_total += counters[at as usize];
    }
    let mut next = first + team.sum(own_total).before;
    for at in own_start..own_end {
        let count = counters[at as usize];
        counters[at as usize] = next;
        next += count;
    }
    team.sync();
}

/// Moves the pairs to where `counters` says. It is a barrier.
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
    let part = team.share(rows);
    for row in part.start..part.end {
        let pair = KeyValue::load(pairs, row);
        let counter = digit.counter(team, pair);
        let to = counters[counter];
        counters[counter] = to + 1;
        pair.store(moved, min(to, last));
    }
    team.sync();
}
