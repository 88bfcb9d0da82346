//! Zeros that are made on the device, and so need no upload.

use hitcube_core::prelude::*;

/// A buffer of `len` zeros.
pub fn zeros(engine: &Engine, len: usize) -> Result<Buffer<u32>> {
    let (buffer, block) = (Buffer::uninit(engine, len)?, engine.tuning().light_block);
    // SAFETY: blocks start on whole vectors, and the last vector ends in the buffer's padding.
    unsafe {
        Zeros { block_length: block as u32, len: len as u32, values: buffer.arg() }
            .launch(engine, len.div_ceil(block))
    };
    Ok(buffer)
}

/// Writes `len` zeros to `values`.
#[kernel]
fn zeros_kernel<N: Size>(work: &Work, block_length: u32, len: u32, values: &mut [Words<N>]) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            values[(first / lanes::count::<N>()) as usize] = words::<N>(0);
        }
        block = work.next_unshared(block);
    }
}
