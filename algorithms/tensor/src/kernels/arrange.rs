//! Copies the coordinates into the order of their cells.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch};
use hitcube_primitives::block_length;

use super::Real;
use super::sort::Order;
use crate::DeviceCloud;

/// Gives x, y and z for each place.
pub fn arrange_points<F: Real>(
    input: &DeviceCloud,
    coordinates: &Buffer<F::Stored>,
    order: &Order,
) -> Result<Buffer<F::Stored>> {
    let engine = coordinates.engine();
    let (len, block) = (input.fragment.len(), block_length(engine));
    let points = Buffer::uninit(engine, 3 * len)?;
    // SAFETY: the order holds positions below `len`, and `coordinates` has three columns of those.
    unsafe {
        launch!(
            engine,
            len.div_ceil(block),
            arrange_points_kernel::<F::Coordinate>(
                block as u32,
                len as u32,
                input.column as u32,
                order.pairs.arg(),
                coordinates.arg(),
                points.arg(),
            )
        );
    }
    Ok(points)
}

#[cube(launch_unchecked)]
fn arrange_points_kernel<C: Numeric>(
    work: &Work,
    block_length: u32,
    len: u32,
    column: u32,
    pairs: &[u32],
    coordinates: &[C],
    points: &mut [C],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let position = pairs[2 * place as usize + 1];
            #[unroll]
            for axis in 0..3u32 {
                points[(3 * place + axis) as usize] =
                    coordinates[(position + column * axis) as usize];
            }
        }
        block = work.next(block);
    }
}
