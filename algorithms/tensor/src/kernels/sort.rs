//! Gives each point the key of its cell, and sorts by it. A cell's points keep their order.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch_with_lanes};
use hitcube_primitives::{Pair, block_length, sort};

use crate::DeviceCloud;
use crate::grid::CELL_BITS;

/// The points in the order of their cells.
pub struct Order {
    /// For each place, a key and the point's position in the fragment.
    pub pairs: Buffer<Pair>,
    /// Whether the key holds x as well as the row. It does where both fit.
    pub has_x: bool,
}

pub fn sort_points(input: &DeviceCloud) -> Result<Order> {
    let engine = input.steps.engine();
    let (len, block) = (input.fragment.len(), block_length(engine));
    let [x_side, y_side, z_side] = input.fragment.sides().map(|side| side as u64);
    let rows = y_side * z_side;
    let sort_by = |pairs: Buffer<Pair>, first: bool, x_factor: u32, row_factor: u64, keys: u64| {
        // SAFETY: positions are below `len`, whether new or from an earlier sort.
        unsafe {
            launch_with_lanes!(
                engine,
                len.div_ceil(block),
                make_cell_keys_kernel(
                    block as u32,
                    len as u32,
                    input.column as u32,
                    y_side as u32,
                    x_factor,
                    row_factor as u32,
                    u32::from(first),
                    input.steps.arg(),
                    pairs.arg(),
                )
            );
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
    column: u32,
    positions: Words<N>,
    #[comptime] axis: u32,
) -> Words<N> {
    let low = lanes::gather::<u32, N>(steps, positions + words::<N>(column * axis));
    let high = lanes::gather::<u32, N>(steps, positions + words::<N>(column * comptime![3 + axis]));
    (high << words::<N>(32 - CELL_BITS)) | (low >> words::<N>(CELL_BITS))
}

#[cube(launch_unchecked)]
fn make_cell_keys_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    column: u32,
    y_side: u32,
    x_factor: u32,
    row_factor: u32,
    is_first_sort: u32,
    steps: &[u32],
    pairs: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(places.start + team.first_row::<N>(), places.end, team.stride::<N>())
        {
            let place = lanes::rows::<N>(first, places.end);
            let at = place + place;
            let mut position = place;
            if is_first_sort == 0 {
                position = lanes::gather::<u32, N>(&*pairs, at + words::<N>(1));
            }
            let row = cells_along::<N>(steps, column, position, 2u32) * words::<N>(y_side)
                + cells_along::<N>(steps, column, position, 1u32);
            let key = row * words::<N>(row_factor)
                + cells_along::<N>(steps, column, position, 0u32) * words::<N>(x_factor);
            lanes::scatter::<u32, N>(pairs, at, key);
            lanes::scatter::<u32, N>(pairs, at + words::<N>(1), position);
        }
        block = work.next(block);
    }
}
