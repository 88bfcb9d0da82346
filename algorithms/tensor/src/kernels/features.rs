//! The fields of each point from its tensor, written to the point's own row.

use hitcube_core::prelude::*;
use hitcube_primitives::KeyValue;

use super::array::Numbers;
use super::eigen::{Eigen, LARGEST, SMALLEST};
use super::layouts::Steps;
use super::moments::COMPONENTS;
use super::real::Real;
use super::row::{Row, Shape};
use super::sort::Order;
use super::sums::Sums;
use crate::field::FieldSet;
use crate::fragments::MARGIN;
use crate::grid::CELL_STEPS;
use crate::{Config, DeviceCloud, Field};

/// The fields whose formulas take long to compile, so that a run without them leaves them out.
const SLOW_TO_COMPILE: FieldSet = FieldSet::of(&[Field::Omnivariance, Field::Eigenentropy]);

/// A point in [`Steps`], if `is_given` is 1.
#[derive(CubeType, CubeLaunch)]
struct Viewpoint {
    is_given: u32,
    low: Sequence<u32>,
    high: Sequence<u32>,
}

/// Gives the neighbours and the row of floats of each of the fragment's own points.
pub fn derive_features<F: Real>(
    engine: &Engine,
    input: &DeviceCloud,
    order: &Order,
    sums: &Sums<F>,
    config: &Config,
) -> Result<(Buffer<u32>, Buffer<F>)> {
    let fragment = &input.fragment;
    let fields: FieldSet = config.fields.iter().copied().collect();
    let (len, block) = (fragment.len(), engine.tuning().medium_block);
    let neighbours = Buffer::uninit(engine, fragment.owned)?;
    let values = Buffer::uninit(engine, fragment.owned * fields.width())?;
    let steps = config.viewpoint.map_or([0; 3], |point| viewpoint_steps(input, point));
    let viewpoint = ViewpointLaunch {
        is_given: u32::from(config.viewpoint.is_some()),
        low: steps.into_iter().map(|steps| steps as u32).collect(),
        high: steps.into_iter().map(|steps| (steps >> 32) as u32).collect(),
    };
    let area = fragment.grid.radius.powi(2);
    // SAFETY: blocks start on whole vectors, the last of which ends in padding, and a row
    // of `width` floats is written only for a position below `owned`.
    unsafe {
        DeriveFeatures::<F> {
            block_length: block as u32,
            len: len as u32,
            owned: fragment.owned as u32,
            stride: input.stride as u32,
            fields: fields.0,
            width: fields.width() as u32,
            sweeps: F::SWEEPS,
            viewpoint,
            area: F::rounded(area),
            ln_area: F::rounded(area.ln()),
            negligible: F::rounded(F::NEGLIGIBLE),
            nan: F::rounded(f64::NAN),
            pairs: order.pairs.arg(),
            steps: input.steps.arg(),
            counts: sums.neighbours.arg(),
            tensors: sums.tensors.arg(),
            neighbours: neighbours.arg(),
            values: values.arg(),
            with_slow_fields: fields.meets(SLOW_TO_COMPILE),
        }
        .launch(engine, len.div_ceil(block));
    }
    Ok((neighbours, values))
}

/// `point` in the fragment's steps. One too far for 62 bits is drawn in along its direction.
fn viewpoint_steps(input: &DeviceCloud, point: [f64; 3]) -> [i64; 3] {
    let (grid, corner) = (input.fragment.grid, input.fragment.corner());
    let steps = [0, 1, 2].map(|axis| {
        grid.steps(point[axis], axis) - corner[axis] * CELL_STEPS + f64::from(MARGIN) * CELL_STEPS
    });
    let shrink = (4e18 / steps.iter().fold(0.0, |most: f64, steps| most.max(steps.abs()))).min(1.0);
    steps.map(|steps| (steps * shrink) as i64)
}

/// Whether the viewpoint lies behind the third eigenvector of the points at `position`.
#[cube]
fn faces_away<F: Float, N: Size>(
    math: &Math,
    eigen: &Eigen<F, N>,
    viewpoint: &Viewpoint,
    steps: &[u32],
    stride: u32,
    position: Words<N>,
) -> Mask<N> {
    let columns = Steps::columns(0u32, stride);
    let mut along = math.splat::<F, N>(F::new(0.0f32));
    #[unroll]
    for axis in 0..3usize {
        let low = columns.low.at(axis as u32).gather::<N>(steps, position);
        let high = columns.high.at(axis as u32).gather::<N>(steps, position);
        // The 64-bit difference, as a high word and a signed low word.
        let low_gap = words::<N>(viewpoint.low[axis]) - low;
        let borrow = lanes::ones::<N>(words::<N>(viewpoint.low[axis]).less_than(&low));
        let high_gap =
            words::<N>(viewpoint.high[axis]) - high - borrow + (low_gap >> words::<N>(31));
        let gap =
            signed::<F, N>(math, high_gap) * 4_294_967_296.0f64 + signed::<F, N>(math, low_gap);
        along += gap * eigen.vector(SMALLEST, axis);
    }
    along.less_than(0.0f32)
}

#[cube]
fn signed<F: Float, N: Size>(math: &Math, word: Words<N>) -> Number<F, N> {
    math.number::<F, N>(Vector::<F, N>::cast_from(Vector::<i32, N>::reinterpret(word)))
}

/// Reads each place's `counts` and `tensors`, and for a viewpoint its `steps`. Writes `neighbours` and
/// a row of `values`, at the point's position in `pairs`.
#[allow(clippy::collapsible_if, reason = "one condition is known when the kernel is built")]
#[kernel]
fn derive_features_kernel<F: Float + LaunchArg, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    owned: u32,
    stride: u32,
    fields: u32,
    width: u32,
    sweeps: u32,
    viewpoint: &Viewpoint,
    area: F,
    ln_area: F,
    negligible: F,
    nan: F,
    pairs: &[u32],
    steps: &[u32],
    counts: &[Words<N>],
    tensors: &[Vector<F, N>],
    neighbours: &mut [u32],
    values: &mut [F],
    #[comptime] with_slow_fields: bool,
) {
    let team = work.team();
    let plane = team.plane();
    let unit = math.splat::<F, N>(area);
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        let plane_start = places.start + team.planes().rank * plane.stride::<N>();
        for turn in range_stepped(plane_start, places.end, team.stride::<N>()) {
            let (first, has_place) = plane.row(turn, places.end);
            let place = lanes::rows::<N>(first, places.end);
            let position = KeyValue::rows(0u32).value.gather::<N>(pairs, place);
            let count = counts[(first / lanes::count::<N>()) as usize];
            let mut row = Row::<F, N>::new(
                team,
                fields,
                count.greater_than(&words::<N>(0)),
                math.splat::<F, N>(nan),
            );
            let mut tensor = Numbers::<F, N>::zeros(math, comptime![COMPONENTS.len()]);
            #[unroll]
            for component in 0..comptime![COMPONENTS.len()] {
                let at = (first + stride * component as u32) / lanes::count::<N>();
                tensor.set(component, math.number::<F, N>(tensors[at as usize]));
            }
            if row.wants(comptime![Field::Tensor]) {
                #[unroll]
                for component in 0..comptime![COMPONENTS.len()] {
                    row.push(tensor.get(component) * unit);
                }
            }
            if fields & comptime![FieldSet::SOLVED.0] != 0 {
                let with_vectors = fields & comptime![FieldSet::DIRECTED.0] != 0;
                let mut eigen = Eigen::<F, N>::of(math, &tensor, sweeps, negligible, with_vectors);
                row.defined = count
                    .greater_equal(&words::<N>(3))
                    .vec_and(eigen.value(LARGEST).greater_than(0.0f32));
                #[unroll]
                for index in 0..3usize {
                    eigen.orient_upwards(index);
                }
                let shape =
                    Shape::<F, N>::new(&eigen, row.defined, unit, math.splat::<F, N>(ln_area));
                #[unroll]
                for index in comptime![Field::Tensor as usize + 1]..comptime![Field::ALL.len()] {
                    let field = comptime![Field::ALL[index]];
                    if comptime![with_slow_fields || !SLOW_TO_COMPILE.meets(FieldSet::of(&[field]))]
                    {
                        if row.wants(field) {
                            if comptime![field == Field::Normal] {
                                if viewpoint.is_given != 0 {
                                    let flips = faces_away::<F, N>(
                                        math, &eigen, viewpoint, steps, stride, position,
                                    );
                                    eigen.flip(SMALLEST, flips);
                                }
                            }
                            row.push_field(&eigen, &shape, field);
                        }
                    }
                }
            }
            let filled = select(has_place, lanes::filled::<N>(first, places.end), 0usize);
            for lane in 0..filled {
                let own = position.extract_dynamic(lane);
                if own < owned {
                    neighbours[own as usize] = count.extract_dynamic(lane);
                }
            }
            row.store(values, width, position, filled, owned);
        }
        block = work.next_unshared(block);
    }
}
