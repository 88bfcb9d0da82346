//! Compaction: the positions of the flags that are set, in order.

use hitcube_core::prelude::*;

use crate::running::{RunningSum, Weight};
use crate::scan::{block_starts, scan_grid};

/// What [`compact`] leaves on the device.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compacted {
    /// The rising positions that were kept. Past `count` it holds nothing of meaning.
    pub positions: Buffer<u32>,
    /// One word: how many were kept.
    pub count: Buffer<u32>,
}

/// Lists the positions at which `flags` is not zero.
pub fn compact(flags: &Buffer<u32>) -> Result<Compacted> {
    let engine = flags.engine();
    let starts = block_starts(flags, 1, 0)?;
    let positions = Buffer::uninit(engine, flags.len())?;
    let count = Buffer::uninit(engine, 1)?;
    // SAFETY: a position goes to the count of set flags before it, which is below `flags.len()`.
    unsafe {
        ListKept {
            block_length: engine.tuning().light_block as u32,
            len: flags.len() as u32,
            flags: flags.arg(),
            starts: starts.arg(),
            positions: positions.arg(),
            count: count.arg(),
        }
        .launch(engine, scan_grid(flags));
    }
    Ok(Compacted { positions, count })
}

/// Reads `flags` and the `starts` of their blocks. Writes the kept `positions` and their `count`.
#[kernel]
fn list_kept_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    flags: &[u32],
    starts: &[u32],
    positions: &mut [u32],
    count: &mut [u32],
) {
    let team = work.team();
    let mut running = RunningSum::new(team, Weight { cap: 1u32, slack: 0u32 });
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        running.begin(flags, rows, starts[block as usize]);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            if flags[row as usize] != 0 {
                positions[running.pass(row, 1u32) as usize] = row;
            }
        }
        if block + 1 == work.items && team.rank == 0 {
            count[0] = running.sum;
        }
        block = work.next_unshared(block);
    }
}
