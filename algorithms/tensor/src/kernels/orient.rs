//! Turns finished normals towards a viewpoint, or towards the sensor of each point.

use hitcube_core::prelude::*;

use super::real::Real;
use crate::data::device::DeviceScale;

/// For each row, the direction to its viewpoint is `origin` less the row's three `offsets`.
#[derive(Debug, Clone)]
pub struct Viewpoints {
    pub origin: [f32; 3],
    pub offsets: Buffer<f32>,
}

/// `column` is that of the normals' x, in rows of `width`.
pub fn face_viewpoints<F: Real>(
    viewpoints: &Viewpoints,
    scale: &DeviceScale,
    column: usize,
    width: usize,
) {
    let (engine, len) = (scale.neighbours.engine(), scale.neighbours.len());
    let block = engine.tuning().light_block;
    // SAFETY: rows stay below `len`, and each has three offsets and `width` values.
    unsafe {
        FaceViewpoints {
            block_length: block as u32,
            len: len as u32,
            column: column as u32,
            width: width as u32,
            origin: viewpoints.origin.into_iter().collect(),
            offsets: viewpoints.offsets.arg(),
            values: scale.values.arg(),
        }
        .launch::<F>(engine, len.div_ceil(block));
    }
}

/// The three floats from each lane's `first` on.
#[cube]
pub fn gather_normals<F: Float, N: Size>(
    math: &Math,
    values: &[F],
    first: Words<N>,
) -> Sequence<Number<F, N>> {
    let mut normal = Sequence::<Number<F, N>>::new();
    #[unroll]
    for axis in 0..3u32 {
        normal.push(math.number::<F, N>(lanes::gather::<F, N>(values, first + words::<N>(axis))));
    }
    normal
}

/// Whether each lane has a normal. A device may assume that no float is NaN, so its bits are asked.
#[cube]
pub fn is_defined<F: Float, N: Size>(normal: &Sequence<Number<F, N>>) -> Mask<N> {
    normal.index(0usize).abs_bits().less_than(&words::<N>(lanes::INFINITY_BITS))
}

/// Stores the `normal` from each lane's `first` on, negated in the lanes of `flips`.
#[cube]
pub fn store_flipped<F: Float, N: Size>(
    values: &mut [F],
    first: Words<N>,
    normal: &Sequence<Number<F, N>>,
    flips: Mask<N>,
) {
    #[unroll]
    for axis in 0..3usize {
        let component = normal.index(axis).copy();
        let index = first + words::<N>(axis as u32);
        lanes::scatter::<F, N>(values, index, flips.select(-component, component).lanes);
    }
}

/// Reads `offsets`, and negates the normals in `values` that face away.
#[kernel]
fn face_viewpoints_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    column: u32,
    width: u32,
    origin: Sequence<f32>,
    offsets: &[f32],
    values: &mut [F],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let start = row * words::<N>(width) + words::<N>(column);
            let normal = gather_normals::<F, N>(math, &*values, start);
            let offset = gather_normals::<f32, N>(math, offsets, row * words::<N>(3));
            let mut along = math.splat::<f32, N>(0.0f32);
            #[unroll]
            for axis in 0..3usize {
                let component = Floats::<N>::cast_from(normal.index(axis).lanes);
                let gap = math.splat::<f32, N>(origin[axis]) - offset.index(axis).copy();
                along += gap * math.number::<f32, N>(component);
            }
            let flips = is_defined::<F, N>(&normal).vec_and(along.less_than(0.0f32));
            store_flipped::<F, N>(values, start, &normal, flips);
        }
        block = work.next_unshared(block);
    }
}
