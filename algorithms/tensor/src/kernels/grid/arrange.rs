//! Copies the coordinates into the order of their cells.

use hitcube_core::prelude::*;
use hitcube_primitives::KeyValue;

use super::layouts::{Point, Points};
use super::sort::Order;
use crate::data::gridded::GridCloud;
use crate::kernels::real::Real;

/// Gives x, y and z for each place.
pub fn arrange_points<F: Real>(
    engine: &Engine,
    input: &GridCloud,
    coordinates: &Buffer<F::Stored>,
    order: &Order,
) -> Result<Buffer<[F::Stored; 4]>> {
    let (len, block) = (input.region.len(), engine.tuning().light_block);
    let points =
        Buffer::uninit(engine, if engine.lanes() == 1 { len } else { (3 * len).div_ceil(4) })?;
    // SAFETY: the order holds positions below `len`, and `coordinates` has three columns of those.
    unsafe {
        ArrangePoints {
            block_length: block as u32,
            len: len as u32,
            stride: input.stride as u32,
            pairs: order.pairs.arg(),
            coordinates: coordinates.arg(),
            points: points.arg(),
        }
        .launch::<F::Coordinate>(engine, len.div_ceil(block));
    }
    Ok(points)
}

/// Reads the columns of `coordinates` in the order of `pairs`, and writes `points`.
#[kernel]
fn arrange_points_kernel<C: Numeric, N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    stride: u32,
    pairs: &[u32],
    coordinates: &[C],
    points: &mut [Points<C>],
) {
    let team = work.team();
    let (given, arranged) = (Point::<C>::columns(0u32, stride), Point::<C>::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let position = KeyValue::rows(0u32).value.get(pairs, place);
            let mut point = Points::<C>::new(given.position.at(0u32).get(coordinates, position));
            #[unroll]
            for axis in 1..3u32 {
                point.insert(axis as usize, given.position.at(axis).get(coordinates, position));
            }
            let lanes = N::value();
            if comptime![lanes == 1] {
                points[place as usize] = point;
            } else {
                #[unroll]
                for axis in 0..3u32 {
                    arranged.position.at(axis).set(
                        lanes::unpacked_mut::<C>(points),
                        place,
                        point.extract(axis as usize),
                    );
                }
            }
        }
        block = work.next_unshared(block);
    }
}
