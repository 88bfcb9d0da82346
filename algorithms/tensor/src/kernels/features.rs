//! The fields of each point from its tensor, written to the point's own row.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::maths::powers::{cube_root, ln};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};
use hitcube_primitives::block_length;

use super::eigen::Eigen;
use super::sort::Order;
use super::sums::Sums;
use super::{Real, splat};
use crate::field::FieldSet;
use crate::fragments::MARGIN;
use crate::grid::CELL_STEPS;
use crate::{Config, DeviceCloud, Field};

#[derive(CubeType, CubeLaunch)]
struct Plan {
    block_length: u32,
    len: u32,
    owned: u32,
    column: u32,
    fields: u32,
    width: u32,
    sweeps: u32,
    has_viewpoint: u32,
}

/// Gives the neighbours and the row of floats of each of the fragment's own points.
pub fn derive_features<F: Real>(
    input: &DeviceCloud,
    order: &Order,
    sums: &Sums<F>,
    config: &Config,
) -> Result<(Buffer<u32>, Buffer<F>)> {
    let (engine, fragment) = (input.steps.engine(), &input.fragment);
    let fields: FieldSet = config.fields.iter().copied().collect();
    let (len, block) = (fragment.len(), block_length(engine) / 8);
    let neighbours = Buffer::uninit(engine, fragment.owned)?;
    let values = Buffer::uninit(engine, fragment.owned * fields.width())?;
    let plan = PlanLaunch::new(
        block as u32,
        len as u32,
        fragment.owned as u32,
        input.column as u32,
        fields.0,
        fields.width() as u32,
        F::SWEEPS,
        u32::from(config.viewpoint.is_some()),
    );
    let viewpoint = config.viewpoint.map_or([0; 3], |point| viewpoint_steps(input, point));
    let viewpoint = viewpoint
        .map(|steps| steps as u32)
        .into_iter()
        .chain(viewpoint.map(|steps| (steps >> 32) as u32))
        .collect();
    let area = fragment.grid.radius.powi(2);
    // SAFETY: blocks start on whole vectors, the last of which ends in padding, and a row
    // of `width` floats is written only for a position below `owned`.
    unsafe {
        launch_with_lanes!(
            engine,
            len.div_ceil(block),
            derive_features_kernel::<F>(
                engine.math(),
                plan,
                viewpoint,
                F::rounded(area),
                F::rounded(area.ln()),
                F::rounded(F::NEGLIGIBLE),
                F::rounded(f64::NAN),
                order.pairs.arg(),
                input.steps.arg(),
                sums.neighbours.arg(),
                sums.tensors.arg(),
                neighbours.arg(),
                values.arg(),
                config
                    .fields
                    .iter()
                    .any(|field| [Field::Omnivariance, Field::Eigenentropy].contains(field)),
            )
        );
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

/// The most floats in a row.
const MAX_WIDTH: usize = 35;

/// The floats of one row in each lane.
#[derive(CubeType)]
struct Row<F: Float, N: Size> {
    values: Box<[Vector<F, N>]>,
    filled: usize,
    fields: u32,
    /// The lanes whose values mean something. The others get `nan`.
    defined: Mask<N>,
    nan: Vector<F, N>,
}

#[cube]
impl<F: Float, N: Size> Row<F, N> {
    fn wants(&self, #[comptime] field: Field) -> bool {
        self.fields & comptime![FieldSet::of(&[field]).0] != 0
    }

    fn push(&mut self, value: Vector<F, N>) {
        self.values[self.filled] = select_many(self.defined, value, self.nan);
        self.filled += 1;
    }

    fn push_if_wanted(
        &mut self,
        math: &Math,
        #[comptime] field: Field,
        value: Vector<F, N>,
        factor: Vector<F, N>,
    ) {
        if self.wants(field) {
            self.push(math.mul::<F, N>(value, factor));
        }
    }
}

/// Whether the viewpoint lies behind the third eigenvector of the points at `position`.
#[cube]
fn faces_away<F: Float, N: Size>(
    math: &Math,
    eigen: &Eigen<F, N>,
    viewpoint: &Sequence<u32>,
    steps: &[u32],
    column: u32,
    position: Words<N>,
) -> Mask<N> {
    let mut along = splat::<F, N>(0.0f32);
    #[unroll]
    for axis in 0..3usize {
        let low = lanes::gather::<u32, N>(steps, position + words::<N>(column * axis as u32));
        let high = lanes::gather::<u32, N>(
            steps,
            position + words::<N>(column * comptime![3 + axis as u32]),
        );
        // The 64-bit difference, as a high word and a signed low word.
        let low_gap = words::<N>(viewpoint[axis]) - low;
        let borrow = lanes::ones::<N>(words::<N>(viewpoint[axis]).less_than(&low));
        let high_gap = words::<N>(viewpoint[comptime![3 + axis]]) - high - borrow
            + (low_gap >> words::<N>(31));
        let gap = math.mul::<F, N>(
            Vector::<F, N>::cast_from(Vector::<i32, N>::reinterpret(high_gap)),
            splat::<F, N>(4_294_967_296.0f32),
        ) + Vector::<F, N>::cast_from(Vector::<i32, N>::reinterpret(low_gap));
        along += math.mul::<F, N>(gap, eigen.vectors[comptime![6 + axis]]);
    }
    along.less_than(&splat::<F, N>(0.0f32))
}

/// Adds the fields that come from the eigenvalues alone, which are in squared radii.
#[cube]
fn push_shapes<F: Float, N: Size>(
    math: &Math,
    row: &mut Row<F, N>,
    eigen: &Eigen<F, N>,
    area: F,
    ln_area: F,
    #[comptime] with_powers: bool,
) {
    let (first, second, third) = (eigen.values[0], eigen.values[1], eigen.values[2]);
    let (one, unit) = (splat::<F, N>(1.0f32), Vector::<F, N>::new(area));
    let sum = first + second + third;
    let per_first = math.recip::<F, N>(select_many(row.defined, first, one));
    let per_sum = math.recip::<F, N>(select_many(row.defined, sum, one));
    row.push_if_wanted(math, comptime![Field::Westin], first - second, per_sum);
    row.push_if_wanted(math, comptime![Field::Westin], second - third, per_sum + per_sum);
    row.push_if_wanted(math, comptime![Field::Westin], third + third + third, per_sum);
    row.push_if_wanted(math, comptime![Field::Linearity], first - second, per_first);
    row.push_if_wanted(math, comptime![Field::Planarity], second - third, per_first);
    row.push_if_wanted(math, comptime![Field::Sphericity], third, per_first);
    row.push_if_wanted(math, comptime![Field::Anisotropy], first - third, per_first);
    if comptime![with_powers] {
        if row.wants(comptime![Field::Omnivariance]) {
            let ratios = math.mul::<F, N>(
                math.mul::<F, N>(second, per_first),
                math.mul::<F, N>(third, per_first),
            );
            row.push(
                math.mul::<F, N>(math.mul::<F, N>(cube_root::<F, N>(math, ratios), first), unit),
            );
        }
        if row.wants(comptime![Field::Eigenentropy]) {
            let mut entropy = splat::<F, N>(0.0f32);
            #[unroll]
            for index in 0..3usize {
                let value = eigen.values[index];
                entropy -=
                    math.mul::<F, N>(value, ln::<F, N>(math, value) + Vector::<F, N>::new(ln_area));
            }
            row.push(math.mul::<F, N>(entropy, unit));
        }
    }
    row.push_if_wanted(math, comptime![Field::SurfaceVariation], third, per_sum);
    row.push_if_wanted(math, comptime![Field::EigenvalueSum], sum, unit);
    row.push_if_wanted(math, comptime![Field::Pca1], first, per_sum);
    row.push_if_wanted(math, comptime![Field::Pca2], second, per_sum);
}

#[cube(launch_unchecked)]
fn derive_features_kernel<F: Float + LaunchArg, N: Size>(
    work: &Work,
    math: &Math,
    plan: &Plan,
    viewpoint: Sequence<u32>,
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
    #[comptime] with_powers: bool,
) {
    let team = work.team();
    let unit = Vector::<F, N>::new(area);
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, plan.block_length, plan.len);
        for first in
            range_stepped(places.start + team.first_row::<N>(), places.end, team.stride::<N>())
        {
            let place = lanes::rows::<N>(first, places.end);
            let position = lanes::gather::<u32, N>(pairs, place + place + words::<N>(1));
            let count = counts[(first / lanes::count::<N>()) as usize];
            let mut row = Row::<F, N> {
                values: lanes::local::<Vector<F, N>>(MAX_WIDTH),
                filled: 0,
                fields: plan.fields,
                defined: count.greater_than(&words::<N>(0)),
                nan: Vector::<F, N>::new(nan),
            };
            let mut tensor = Array::<Vector<F, N>>::new(6usize);
            #[unroll]
            for component in 0..6usize {
                tensor[component] = tensors
                    [((first + plan.column * component as u32) / lanes::count::<N>()) as usize];
                row.push_if_wanted(math, comptime![Field::Tensor], tensor[component], unit);
            }
            if plan.fields & comptime![FieldSet::SOLVED.0] != 0 {
                let mut eigen = Eigen::<F, N>::of(
                    math,
                    &tensor,
                    plan.sweeps,
                    negligible,
                    plan.fields & comptime![FieldSet::DIRECTED.0] != 0,
                );
                row.defined = count
                    .greater_equal(&words::<N>(3))
                    .vec_and(eigen.values[0].greater_than(&splat::<F, N>(0.0f32)));
                #[unroll]
                for index in 0..3usize {
                    row.push_if_wanted(
                        math,
                        comptime![Field::Eigenvalues],
                        eigen.values[index],
                        unit,
                    );
                    eigen.turn_up(index);
                }
                if row.wants(comptime![Field::Eigenvectors]) {
                    #[unroll]
                    for component in 0..9usize {
                        row.push(eigen.vectors[component]);
                    }
                }
                if row.wants(comptime![Field::Normal]) {
                    if plan.has_viewpoint != 0 {
                        let flips = faces_away::<F, N>(
                            math,
                            &eigen,
                            &viewpoint,
                            steps,
                            plan.column,
                            position,
                        );
                        eigen.flip(2usize, flips);
                    }
                    #[unroll]
                    for component in 6..9usize {
                        row.push(eigen.vectors[component]);
                    }
                }
                push_shapes::<F, N>(math, &mut row, &eigen, area, ln_area, with_powers);
                if row.wants(comptime![Field::Verticality]) {
                    row.push(max(
                        splat::<F, N>(1.0f32) - eigen.vectors[8].abs(),
                        splat::<F, N>(0.0f32),
                    ));
                }
            }
            for lane in 0..lanes::filled::<N>(first, places.end) {
                let own = position.extract_dynamic(lane);
                if own < plan.owned {
                    neighbours[own as usize] = count.extract_dynamic(lane);
                    for column in 0..plan.width {
                        values[(own * plan.width + column) as usize] =
                            row.values[column as usize].extract_dynamic(lane);
                    }
                }
            }
        }
        block = work.next(block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_room_for_every_field() {
        assert_eq!(FieldSet::of(Field::ALL).width(), MAX_WIDTH);
    }
}
