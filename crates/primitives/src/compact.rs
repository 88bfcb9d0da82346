//! Compaction: the positions of the flags that are set, in order.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch};

use crate::block_length;
use crate::scan::{block_count, block_starts, sum_before};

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
        launch!(
            engine,
            block_count(flags),
            list_kept_kernel(
                block_length(engine) as u32,
                flags.len() as u32,
                flags.arg(),
                starts.arg(),
                positions.arg(),
                count.arg(),
            )
        );
    }
    Ok(Compacted { positions, count })
}

#[cube(launch_unchecked)]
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
    let mut block = work.first();
    while block < work.items {
        let part = team.share(Rows::of_block(block, block_length, len));
        let mut kept = starts[block as usize] + sum_before(team, flags, part, 1u32, 0u32);
        for row in part.start..part.end {
            if flags[row as usize] != 0 {
                positions[kept as usize] = row;
                kept += 1;
            }
        }
        if block + 1 == work.items && team.rank + 1 == team.width {
            count[0] = kept;
        }
        block = work.next(block);
    }
}
