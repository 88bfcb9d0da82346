//! Prefix sums: sum each block, scan the sums, then scan each block from its sum.

use hitcube_core::prelude::*;

use crate::running::{RunningSum, Weight};

/// The sum of the values before each position, and then the total, so one more
/// than `values` holds. Sums wrap at 2³².
pub fn exclusive_scan(values: &Buffer<u32>) -> Result<Buffer<u32>> {
    padded_starts(values, 1)
}

/// [`exclusive_scan`] of `counts` that are each rounded up to a multiple of `multiple`, which
/// must be a power of two: the starts of lists that each begin on a whole vector.
pub fn padded_starts(counts: &Buffer<u32>, multiple: u32) -> Result<Buffer<u32>> {
    let (engine, values, slack) = (counts.engine(), counts, multiple - 1);
    let starts = block_starts(values, u32::MAX, slack)?;
    let sums = Buffer::uninit(engine, values.len() + 1)?;
    // SAFETY: rows stay below `values.len()`, `sums` has one more, and `starts` one a block.
    unsafe {
        ScanBlocks {
            block_length: engine.tuning().light_block as u32,
            len: values.len() as u32,
            slack,
            values: values.arg(),
            starts: starts.arg(),
            sums: sums.arg(),
        }
        .launch(engine, scan_grid(values));
    }
    Ok(sums)
}

/// An empty array has one empty block, whose team writes the total.
fn block_count(values: &Buffer<u32>) -> usize {
    values.len().div_ceil(values.engine().tuning().light_block).max(1)
}

pub(crate) fn scan_grid(values: &Buffer<u32>) -> LaunchGrid {
    LaunchGrid::of_width(block_count(values), values.engine().tuning().scan_width)
}

/// The sum of the values before each block, with each value clamped to `cap`, and
/// rounded up to a multiple of `slack + 1`.
pub(crate) fn block_starts(values: &Buffer<u32>, cap: u32, slack: u32) -> Result<Buffer<u32>> {
    let engine = values.engine();
    let blocks = block_count(values);
    if blocks == 1 {
        return Buffer::from_vec(engine, vec![0]);
    }
    let totals = Buffer::uninit(engine, blocks)?;
    // SAFETY: blocks start on whole vectors, and the last vector ends in the buffer's padding.
    unsafe {
        SumBlocks {
            block_length: engine.tuning().light_block as u32,
            len: values.len() as u32,
            cap,
            slack,
            values: values.arg(),
            totals: totals.arg(),
        }
        .launch(engine, scan_grid(values));
    }
    exclusive_scan(&totals)
}

/// Reads `values`, and writes the sum of each block to `totals`.
#[kernel]
fn sum_blocks_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    cap: u32,
    slack: u32,
    values: &[Words<N>],
    totals: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        let mut sums = words::<N>(0);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let inside = lanes::is_filled::<N>(first, rows.end);
            let capped = min(values[(first / lanes::count::<N>()) as usize], words::<N>(cap));
            let rounded = (capped + words::<N>(slack)) & words::<N>(!slack);
            sums += select_many(inside, rounded, words::<N>(0));
        }
        let total = collective::total(team, lanes::sum::<N>(sums));
        if team.rank == 0 {
            totals[block as usize] = total;
        }
        block = work.next_unshared(block);
    }
}

/// Reads `values` and the `starts` of their blocks. Writes the running `sums`, and then the total.
#[kernel]
fn scan_blocks_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    slack: u32,
    values: &[u32],
    starts: &[u32],
    sums: &mut [u32],
) {
    let team = work.team();
    let mut running = RunningSum::new(team, Weight { cap: 0xffff_ffffu32, slack });
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        running.begin(values, rows, starts[block as usize]);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            sums[row as usize] = running.pass(row, values[row as usize]);
        }
        if block + 1 == work.items && team.rank == 0 {
            sums[len as usize] = running.sum;
        }
        block = work.next_unshared(block);
    }
}
