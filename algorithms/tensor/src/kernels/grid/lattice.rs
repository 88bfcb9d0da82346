//! [`Grid::steps`](crate::grid::Grid::steps) in exact integers, for points that never were on the host.

use hitcube_core::prelude::*;

use super::layouts::Steps;
use crate::grid::CELL_STEPS;
use crate::regions::MARGIN;
use crate::regions::Region;

/// An `f32` is its mantissa times two to the power of its exponent's bits minus this.
const BIAS: i32 = 150;
/// Added to each power of two, so that none is negative.
const LIFT: u32 = 512;

/// The columns of [`Steps`], `stride` apart.
pub fn place_on_lattice(
    engine: &Engine,
    position: [&Buffer<f32>; 3],
    region: &Region,
    stride: usize,
) -> Result<Buffer<u32>> {
    let (steps, block) =
        (Buffer::uninit(engine, Steps::WORDS as usize * stride)?, engine.tuning().light_block);
    let (scale, power) = region.grid.scale();
    let wrapped = |steps: f64| (steps % 2f64.powi(64)) as i128 as u64;
    for (axis, coordinates) in position.into_iter().enumerate() {
        let edge = (region.corner()[axis] - f64::from(MARGIN)) * CELL_STEPS;
        let edge = wrapped(region.grid.origin[axis]).wrapping_add(wrapped(edge));
        // SAFETY: the coordinates have the fragment's rows, and a column has at least as many.
        unsafe {
            PlaceOnLattice {
                block_length: block as u32,
                len: region.len() as u32,
                scale,
                scale_power: LIFT.wrapping_add_signed(power - BIAS),
                edge_low: edge as u32,
                edge_high: (edge >> 32) as u32,
                stride: stride as u32,
                axis: axis as u32,
                coordinates: coordinates.arg(),
                steps: steps.arg(),
            }
            .launch(engine, region.len().div_ceil(block));
        }
    }
    Ok(steps)
}

/// The low word of `value` times two to the power of `power - LIFT`, rounded down.
#[cube]
fn shifted<N: Size>(value: Words<N>, power: Words<N>) -> Words<N> {
    let (lift, most) = (words::<N>(LIFT), words::<N>(31));
    let (up, down) = (max(power, lift) - lift, lift - min(power, lift));
    select_many(
        (up + down).less_equal(&most),
        (value << min(up, most)) >> min(down, most),
        words::<N>(0),
    )
}

/// Reads the bits of the `coordinates` along one `axis`, and writes that axis of `steps`.
#[kernel]
fn place_on_lattice_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    scale: u32,
    scale_power: u32,
    edge_low: u32,
    edge_high: u32,
    stride: u32,
    axis: u32,
    coordinates: &[u32],
    steps: &mut [u32],
) {
    let (team, columns) = (work.team(), Steps::columns(0u32, stride));
    let (none, one, half, word) = (words::<N>(0), words::<N>(1), words::<N>(16), words::<N>(32));
    let (scale_low, scale_high) = (words::<N>(scale & 0xffff), words::<N>(scale >> 16));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let bits = lanes::gather::<u32, N>(coordinates, row);
            let exponent = (bits >> words::<N>(23)) & words::<N>(0xff);
            let mantissa = (bits & words::<N>(0x7f_ffff)) | (min(exponent, one) << words::<N>(23));

            // The product with the scale, from halves of 16 bits.
            let (small, large) = (mantissa & words::<N>(0xffff), mantissa >> half);
            let cross = small * scale_high + ((small * scale_low) >> half);
            let middle = large * scale_low + (cross & words::<N>(0xffff));
            let product_high = large * scale_high + (cross >> half) + (middle >> half);
            let product_low = mantissa * words::<N>(scale);

            let power = max(exponent, one) + words::<N>(scale_power);
            let low = shifted::<N>(product_low, power) | shifted::<N>(product_high, power + word);
            let high = shifted::<N>(product_low, power - word) | shifted::<N>(product_high, power);
            let is_negative = (bits >> words::<N>(31)).equal(&one);
            let signed_low = select_many(is_negative, none - low, low);
            let signed_high = select_many(is_negative, none - high - min(low, one), high);
            let borrow = lanes::ones::<N>(signed_low.less_than(&words::<N>(edge_low)));
            columns.low.at(axis).scatter::<N>(steps, row, signed_low - words::<N>(edge_low));
            columns.high.at(axis).scatter::<N>(
                steps,
                row,
                signed_high - words::<N>(edge_high) - borrow,
            );
        }
        block = work.next_unshared(block);
    }
}
