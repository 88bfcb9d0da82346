//! Gives each point the key of its cell, and sorts by it. A cell's points keep their order.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, sort};

use super::layouts::{Steps, X, Y, Z};
use crate::data::gridded::GridCloud;
use crate::grid::CELL_BITS;

/// The points in the order of their cells.
pub struct Order {
    /// For each place, a key and the point's position in the fragment.
    pub pairs: Buffer<Pair>,
    /// Whether the key holds x as well as the row. It does where both fit.
    pub has_x: bool,
}

pub fn sort_points(engine: &Engine, input: &GridCloud) -> Result<Order> {
    let (len, block) = (input.region.len(), engine.tuning().light_block);
    let [x_side, y_side, z_side] = input.region.sides().map(|side| side as u64);
    let rows = y_side * z_side;
    let sort_by = |pairs: Buffer<Pair>, first: bool, x_factor: u32, row_factor: u64, keys: u64| {
        // SAFETY: positions are below `len`, whether new or from an earlier sort.
        unsafe {
            MakeCellKeys {
                block_length: block as u32,
                len: len as u32,
                stride: input.stride as u32,
                y_side: y_side as u32,
                x_factor,
                row_factor: row_factor as u32,
                is_first_sort: u32::from(first),
                steps: input.steps.arg(),
                pairs: pairs.arg(),
            }
            .launch(engine, len.div_ceil(block));
        }
        sort(&pairs, keys.next_power_of_two().ilog2())
    };
    let pairs = Buffer::uninit(engine, len)?;
    Ok(if x_side * rows <= 1 << u32::BITS {
        Order { pairs: sort_by(pairs, true, 1, x_side, x_side * rows)?, has_x: true }
    } else {
        Order {
            pairs: sort_by(sort_by(pairs, true, 1, 0, x_side)?, false, 0, 1, rows)?,
            has_x: false,
        }
    })
}

/// The cells along `axis` of the points at `positions`.
#[cube]
pub fn cells_along<N: Size>(
    steps: &[u32],
    stride: u32,
    positions: Words<N>,
    #[comptime] axis: u32,
) -> Words<N> {
    let columns = Steps::columns(0u32, stride);
    let low = columns.low.at(axis).gather::<N>(steps, positions);
    let high = columns.high.at(axis).gather::<N>(steps, positions);
    (high << words::<N>(32 - CELL_BITS)) | (low >> words::<N>(CELL_BITS))
}

/// Reads `steps`, and writes each point's key to `pairs`. Before the first sort it also writes the
/// positions. After it, it reads them.
#[kernel]
fn make_cell_keys_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    stride: u32,
    y_side: u32,
    x_factor: u32,
    row_factor: u32,
    is_first_sort: u32,
    steps: &[u32],
    pairs: &mut [u32],
) {
    let (team, pair) = (work.team(), KeyValue::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(places.start + team.first_row::<N>(), places.end, team.stride::<N>())
        {
            let place = lanes::rows::<N>(first, places.end);
            let mut position = place;
            if is_first_sort == 0 {
                position = pair.value.gather::<N>(&*pairs, place);
            }
            let row = cells_along::<N>(steps, stride, position, Z) * words::<N>(y_side)
                + cells_along::<N>(steps, stride, position, Y);
            let key = row * words::<N>(row_factor)
                + cells_along::<N>(steps, stride, position, X) * words::<N>(x_factor);
            pair.key.scatter::<N>(pairs, place, key);
            pair.value.scatter::<N>(pairs, place, position);
        }
        block = work.next_unshared(block);
    }
}
