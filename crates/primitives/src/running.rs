//! The running sum over a block, which scan and compaction share.
//!
//! A thread simply adds as it goes. A cube loads the block into shared memory, with neighbouring
//! units on neighbouring words, and scans it there.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;

/// Shared memory has this many banks.
const BANKS: u32 = 32;

/// Skips one word after each round of the banks, so that members who each walk a run of their own
/// do not meet in one bank.
#[cube]
pub(crate) fn spread(team: Team, index: u32) -> usize {
    (if comptime![team.width == 1] { index } else { index + index / BANKS }) as usize
}

/// The words that `len` values take once they are [`spread()`].
pub(crate) const fn spread_len(len: usize) -> usize {
    len + len / BANKS as usize
}

/// Replaces the first `len` of the [`spread()`] `values` by the sum of `start` and those before
/// each. Gives the sum of all. It is a barrier for team memory.
#[cube]
pub(crate) fn scan_in_place(team: Team, values: &mut [u32], len: u32, start: u32) -> u32 {
    team.sync_shared();
    let part = team.share(Rows { start: 0, end: len });
    let mut own = 0u32;
    if comptime![team.width > 1] {
        for index in part.start..part.end {
            own += values[spread(team, index)];
        }
    }
    let sums = collective::sum(team, own);
    let mut sum = start + sums.before;
    for index in part.start..part.end {
        let value = values[spread(team, index)];
        values[spread(team, index)] = sum;
        sum += value;
    }
    team.sync_shared();
    if comptime![team.width > 1] { start + sums.total } else { sum }
}

/// How a value counts: it is clamped to `cap`, and rounded up to a multiple of `slack + 1`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Weight {
    pub cap: u32,
    pub slack: u32,
}

#[cube]
impl Weight {
    fn of(&self, value: u32) -> u32 {
        (min(value, self.cap) + self.slack) & !self.slack
    }
}

#[derive(CubeType)]
pub(crate) struct RunningSum {
    team: Team,
    weight: Weight,
    first_row: u32,
    /// On a GPU, the sum before each row.
    tile: Box<[u32]>,
    /// Once all rows have been passed, the sum after the last.
    pub sum: u32,
}

#[cube]
impl RunningSum {
    pub fn new(team: Team, weight: Weight) -> RunningSum {
        let len = comptime![if team.width > 1 { spread_len(Tuning::GPU_LIGHT_BLOCK) } else { 1 }];
        RunningSum { team, weight, first_row: 0, tile: team.memory(len), sum: 0 }
    }

    /// Starts on the `values` of a block's `rows`, from the sum `start`. It is a barrier for team memory.
    pub fn begin(&mut self, values: &[u32], rows: Rows, start: u32) {
        let team = self.team;
        self.first_row = rows.start;
        self.sum = start;
        if comptime![team.width > 1] {
            team.sync_shared();
            for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
                self.tile[spread(team, row - rows.start)] = self.weight.of(values[row as usize]);
            }
            self.sum = scan_in_place(team, &mut self.tile, rows.count(), start);
        }
    }

    /// The sum before `row`, which has `value`. Each member must pass its rows in order.
    pub fn pass(&mut self, row: u32, value: u32) -> u32 {
        if comptime![self.team.width > 1] {
            self.tile[spread(self.team, row - self.first_row)]
        } else {
            let weight = self.weight.of(value);
            self.sum += weight;
            self.sum - weight
        }
    }
}
