//! Sorts the points along Hilbert's curve. Only the search's speed depends on this order.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, sort};

use super::crowds::{Piles, refine_crowds};
use super::located::Spot;
use crate::data::treed::{TreeCloud, split};

/// The bits of a key along each axis.
pub const AXIS_BITS: u32 = 10;

pub struct Order {
    /// For each place, a key and the point's position in the upload.
    pub pairs: Buffer<Pair>,
    pub piles: Option<Piles>,
}

pub fn sort_along_curve(input: &TreeCloud) -> Result<Order> {
    let (engine, len) = (input.points.engine(), input.points.len());
    let (block, bounds) = (engine.tuning().light_block, input.bounds);
    let side = (0..3).map(|axis| bounds.high[axis] - bounds.low[axis]).fold(1e-18, f64::max);
    let corner = bounds.low.map(split);
    let pairs = Buffer::uninit(engine, len)?;
    // SAFETY: both buffers have `len` rows.
    unsafe {
        MakeCurveKeys {
            block_length: block as u32,
            len: len as u32,
            inv_side: side.recip() as f32,
            corner_high: corner.iter().map(|parts| parts[0]).collect(),
            corner_low: corner.iter().map(|parts| parts[1]).collect(),
            points: input.points.arg(),
            pairs: pairs.arg(),
        }
        .launch(engine, len.div_ceil(block));
    }
    let pairs = sort(&pairs, 3 * AXIS_BITS)?;
    let piles = refine_crowds(&input.points, &pairs)?;
    Ok(Order { pairs, piles })
}

/// How far along the curve a point is whose coordinates run from 0 to 1, by Skilling's method (2004).
#[cube]
pub fn curve_key<N: Size>(fractions: &Sequence<Number<f32, N>>) -> Words<N> {
    let cells = comptime![(1u32 << AXIS_BITS) as f32];
    let (zero, mut axes) = (words::<N>(0), Array::<Words<N>>::new(3usize));
    #[unroll]
    for axis in 0..3usize {
        let cell =
            (fractions.index(axis).min(1.0f32) * cells).max(0.0f32).min(comptime![cells - 1.0]);
        axes[axis] = Words::<N>::cast_from(Vector::<i32, N>::cast_from(cell.lanes));
    }
    // Each level mirrors or exchanges the axes of the levels below it.
    for level in 1..AXIS_BITS {
        let bit = 1u32 << (AXIS_BITS - level);
        let below = words::<N>(bit - 1);
        #[unroll]
        for axis in 0..3usize {
            let exchanges = (axes[axis] & words::<N>(bit)).equal(&zero);
            let difference = select_many(exchanges, (axes[0] ^ axes[axis]) & below, zero);
            axes[0] ^= select_many(exchanges, difference, below);
            axes[axis] ^= difference;
        }
    }
    let mut key = words::<N>(0);
    #[unroll]
    for axis in 0..3usize {
        let mut bits = axes[axis];
        bits = (bits | (bits << words::<N>(16))) & words::<N>(0x0300_00ff);
        bits = (bits | (bits << words::<N>(8))) & words::<N>(0x0300_f00f);
        bits = (bits | (bits << words::<N>(4))) & words::<N>(0x030c_30c3);
        bits = (bits | (bits << words::<N>(2))) & words::<N>(0x0924_9249);
        key |= bits << words::<N>(2 - axis as u32);
    }
    // That is the key's Gray code.
    #[unroll]
    for round in 0..5u32 {
        key ^= key >> words::<N>(1 << round);
    }
    key
}

/// Reads `points`, and writes each one's key and position to `pairs`.
#[kernel]
fn make_curve_keys_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    inv_side: f32,
    corner_high: Sequence<f32>,
    corner_low: Sequence<f32>,
    points: &[Quad],
    pairs: &mut [u32],
) {
    let (team, pair) = (work.team(), KeyValue::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let point = Spot::<N>::gather(math, points, row);
            let mut fractions = Sequence::<Number<f32, N>>::new();
            #[unroll]
            for axis in 0..3usize {
                let high = math.number::<f32, N>(point.high[axis]) - corner_high[axis];
                let low = math.number::<f32, N>(point.low[axis]) - corner_low[axis];
                fractions.push((high + low) * inv_side);
            }
            pair.key.scatter::<N>(pairs, row, curve_key::<N>(&fractions));
            pair.value.scatter::<N>(pairs, row, row);
        }
        block = work.next_unshared(block);
    }
}
