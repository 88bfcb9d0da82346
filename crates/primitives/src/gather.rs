//! Gathering: the values at some positions of a column.

use hitcube_core::Error;
use hitcube_core::prelude::*;
use hitcube_core::views::Element;

/// The `values` at the first `count` of `positions`, in that order. A position past the end of
/// the values gives 0.
pub fn gather<T: Element>(
    values: &Buffer<T>,
    positions: &Buffer<u32>,
    count: usize,
) -> Result<Buffer<T>> {
    let engine = values.engine();
    engine.expect_own(positions, "the positions")?;
    if count > positions.len() {
        let reason = format!("{count} are asked for, and there are {}", positions.len());
        return Err(Error::input("the positions", reason));
    }
    let (gathered, block) = (Buffer::<T>::uninit(engine, count)?, engine.tuning().copy_block);
    // SAFETY: rows stay below `count`, and a position is used only if it is below `len`.
    unsafe {
        GatherValues {
            block_length: block as u32,
            count: count as u32,
            len: values.len() as u32,
            width: (size_of::<T>() / size_of::<u32>()) as u32,
            values: values.cast::<u32>().arg(),
            positions: positions.arg(),
            gathered: gathered.cast::<u32>().arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    Ok(gathered)
}

/// Reads `positions` and the `values` there, which have `width` words each. Writes `gathered`.
#[kernel]
fn gather_values_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    count: u32,
    len: u32,
    width: u32,
    values: &[u32],
    positions: &[u32],
    gathered: &mut [u32],
) {
    let (team, zero) = (work.team(), words::<N>(0));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let position = lanes::gather::<u32, N>(positions, rows);
            let exists = position.less_than(&words::<N>(len));
            let source = select_many(exists, position, zero) * words::<N>(width);
            for word in 0..width {
                let value = lanes::gather::<u32, N>(values, source + words::<N>(word));
                let target = rows * words::<N>(width) + words::<N>(word);
                lanes::scatter::<u32, N>(gathered, target, select_many(exists, value, zero));
            }
        }
        block = work.next_unshared(block);
    }
}
