//! Zeros that are made on the device, and so need no upload.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Engine, Result, launch_with_lanes};

use crate::block_length;

/// A buffer of `len` zeros.
pub fn zeros(engine: &Engine, len: usize) -> Result<Buffer<u32>> {
    let (buffer, block) = (Buffer::uninit(engine, len)?, block_length(engine));
    // SAFETY: blocks start on whole vectors, and the last vector ends in the buffer's padding.
    unsafe {
        launch_with_lanes!(
            engine,
            len.div_ceil(block),
            zeros_kernel(block as u32, len as u32, buffer.arg())
        )
    };
    Ok(buffer)
}

#[cube(launch_unchecked)]
fn zeros_kernel<N: Size>(work: &Work, block_length: u32, len: u32, values: &mut [Words<N>]) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            values[(first / lanes::count::<N>()) as usize] = words::<N>(0);
        }
        block = work.next(block);
    }
}
