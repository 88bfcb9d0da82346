//! The fields of each target from its sums, written to the target's own row.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use std::f64::consts::PI;

use hitcube_core::prelude::*;

use super::array::Numbers;
use super::eigen::{Eigen, LARGEST, SMALLEST};
use super::grid::layouts::Steps;
use super::moments::COMPONENTS;
use super::real::Real;
use super::row::Row;
use super::shape::Shape;
use super::summary::{
    AREA, DISTANCE_SUM, FARTHEST, HEIGHT_RANGE, MEAN, Summary, Sums, WEIGHT_RATIO, positive_or_one,
};
use crate::data::device::{DeviceScale, Targets};
use crate::data::gridded::GridCloud;
use crate::field::FieldSet;
use crate::grid::CELL_STEPS;
use crate::regions::MARGIN;
use crate::{Config, Convention, Field};

/// The fields whose formulas take long to compile, so that a run without them leaves them out.
const SLOW_TO_COMPILE: FieldSet = FieldSet::of(&[Field::Omnivariance, Field::Eigenentropy])
    .with(FieldSet::from_to(Field::NormalisedEigenentropy, Field::KthDistance));

/// A point in [`Steps`], whose columns are `stride` apart, if `is_given` is 1.
#[derive(CubeType, CubeLaunch)]
struct Viewpoint {
    is_given: u32,
    stride: u32,
    low: Sequence<u32>,
    high: Sequence<u32>,
}

/// What is the same for all sums of a batch.
pub struct Derivation<'a> {
    pub config: &'a Config,
    pub targets: &'a Targets,
    /// The points, if the sums are from a grid. Normals are then turned to the config's viewpoint.
    pub grid: Option<&'a GridCloud>,
}

impl Derivation<'_> {
    /// Writes the rows of `output` that `sums` has. Without a `radius`, each target has its own.
    pub fn derive<F: Real>(
        &self,
        sums: &Sums<F>,
        scale: usize,
        radius: Option<f64>,
        output: &DeviceScale,
    ) {
        let (engine, fields) = (sums.counts.engine(), self.config.field_set());
        let block = engine.tuning().feature_block;
        let seen = self.grid.zip(self.config.viewpoint);
        let steps = seen.map_or([0; 3], |(input, point)| viewpoint_steps(input, point));
        let viewpoint = ViewpointLaunch {
            is_given: u32::from(seen.is_some()),
            stride: self.grid.map_or(0, |input| input.stride as u32),
            low: steps.into_iter().map(|steps| steps as u32).collect(),
            high: steps.into_iter().map(|steps| (steps >> 32) as u32).collect(),
        };
        let area = radius.map_or(1.0, |radius| radius.powi(2));
        // SAFETY: blocks start on whole vectors, the last of which ends in padding, and a row of
        // `width` floats is written only for a target. Only a grid's positions index its steps.
        unsafe {
            DeriveFeatures::<F> {
                block_length: block as u32,
                len: sums.len as u32,
                summary: sums.layout(self.config, self.targets.are_queries),
                scale: scale as u32,
                first_position: sums.positions.first as u32,
                position_step: sums.positions.step as u32,
                first_target: self.targets.positions.start as u32,
                targets: self.targets.positions.len() as u32,
                fields: fields.0,
                width: fields.width() as u32,
                sweeps: F::SWEEPS,
                has_areas: u32::from(radius.is_none()),
                viewpoint,
                area: F::rounded(area),
                ln_area: F::rounded(area.ln()),
                negligible: F::rounded(F::NEGLIGIBLE),
                nan: F::rounded(f64::NAN),
                positions: sums.positions.words.arg(),
                steps: self.grid.map_or(&sums.counts, |input| &input.steps).arg(),
                counts: sums.counts.arg(),
                sums: sums.values.arg(),
                neighbours: output.neighbours.arg(),
                values: output.values.arg(),
                with_slow_fields: fields.meets(SLOW_TO_COMPILE),
                convention: self.config.convention,
            }
            .launch(engine, sums.len.div_ceil(block));
        }
    }
}

/// `point` in the region's steps. One too far for 62 bits is drawn in along its direction.
fn viewpoint_steps(input: &GridCloud, point: [f64; 3]) -> [i64; 3] {
    let (grid, corner) = (input.region.grid, input.region.corner());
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
    position: Words<N>,
) -> Mask<N> {
    let columns = Steps::columns(0u32, viewpoint.stride);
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

/// The sums of the targets from `first`, at one scale.
#[derive(CubeType)]
struct Columns<F: Float, N: Size> {
    /// The vector of the first column, and the vectors from one column to the next.
    start: usize,
    step: usize,
    zero: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Columns<F, N> {
    fn get(&self, sums: &[Vector<F, N>], column: u32) -> Number<F, N> {
        self.zero.with(sums[self.start + self.step * column as usize])
    }

    /// The covariance of the neighbours other than the point, and the offset to their centroid.
    /// Both are in units of `radius`.
    fn without_own_point(
        &self,
        math: &Math,
        sums: &[Vector<F, N>],
        about_centroid: bool,
        radius: Number<F, N>,
    ) -> (Numbers<F, N>, Numbers<F, N>) {
        // The point adds to no moment about itself, and so only to the weight.
        let ratio = self.get(sums, WEIGHT_RATIO);
        let shift = ratio - select(about_centroid, 1.0f32, 0.0f32);
        let inv_radius = positive_or_one::<F, N>(radius).recip();
        let mut mean = Numbers::<F, N>::zeros(math, 3usize);
        #[unroll]
        for axis in 0..3usize {
            mean.set(axis, self.get(sums, MEAN + axis as u32) * inv_radius);
        }
        let mut covariance = Numbers::<F, N>::zeros(math, comptime![COMPONENTS.len()]);
        #[unroll]
        for index in 0..comptime![COMPONENTS.len()] {
            let product =
                mean.get(comptime![COMPONENTS[index].0]) * mean.get(comptime![COMPONENTS[index].1]);
            covariance.set(index, (self.get(sums, index as u32) - shift * product) * ratio);
        }
        #[unroll]
        for axis in 0..3usize {
            let offset = mean.get(axis) * ratio;
            mean.set(axis, offset);
        }
        (covariance, mean)
    }
}

/// Reads each target's `counts` and `sums`, and for a viewpoint its `steps`. Writes `neighbours` and
/// a row of `values`, at the target's place in `positions` less `first_target`.
#[allow(clippy::collapsible_if, reason = "one condition is known when the kernel is built")]
#[kernel]
fn derive_features_kernel<F: Float + LaunchArg, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    summary: &Summary,
    scale: u32,
    first_position: u32,
    position_step: u32,
    first_target: u32,
    targets: u32,
    fields: u32,
    width: u32,
    sweeps: u32,
    has_areas: u32,
    viewpoint: &Viewpoint,
    area: F,
    ln_area: F,
    negligible: F,
    nan: F,
    positions: &[u32],
    steps: &[u32],
    counts: &[Words<N>],
    sums: &[Vector<F, N>],
    neighbours: &mut [u32],
    values: &mut [F],
    #[comptime] with_slow_fields: bool,
    #[comptime] convention: Convention,
) {
    work.allow_registers(hitcube_core::Tuning::FEATURE_REGISTERS);
    let team = work.team();
    let plane = team.plane();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        let plane_start = places.start + team.planes().rank * plane.stride::<N>();
        for turn in range_stepped(plane_start, places.end, team.stride::<N>()) {
            let (first, has_place) = plane.row(turn, places.end);
            let place = lanes::rows::<N>(first, places.end);
            let position = lanes::gather::<u32, N>(
                positions,
                words::<N>(first_position) + place * words::<N>(position_step),
            );
            let count = counts[summary.count_at::<N>(scale, first)];
            let columns = Columns::<F, N> {
                start: summary.value_at::<N>(scale, 0u32, first),
                step: summary.count_at::<N>(1u32, 0u32),
                zero: math.splat::<F, N>(F::new(0.0f32)),
            };
            let is_found = count.greater_than(&words::<N>(0));
            let points = math.number::<F, N>(Vector::<F, N>::cast_from(count));
            let mut own_area = math.splat::<F, N>(area);
            if has_areas != 0 {
                own_area = columns.get(sums, AREA);
            }
            let unit = if comptime![convention == Convention::Pdal] {
                own_area * points / (points - 1.0f32).max(1.0f32)
            } else {
                own_area.copy()
            };
            let mut row = Row::<F, N>::new(team, fields, is_found, math.splat::<F, N>(nan));
            let mut tensor = Numbers::<F, N>::zeros(math, comptime![COMPONENTS.len()]);
            #[unroll]
            for component in 0..comptime![COMPONENTS.len()] {
                tensor.set(component, columns.get(sums, component as u32));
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
                let mut ln_unit = math.splat::<F, N>(ln_area);
                if comptime![with_slow_fields] {
                    if (has_areas != 0) | comptime![convention == Convention::Pdal].runtime() {
                        ln_unit = positive_or_one::<F, N>(unit).ln();
                    }
                }
                let shape = Shape::<F, N>::new(&eigen, unit, ln_unit, convention);
                #[unroll]
                for index in
                    comptime![Field::Eigenvalues as usize]..comptime![Field::Roughness as usize]
                {
                    let field = comptime![Field::ALL[index]];
                    if comptime![with_slow_fields || !SLOW_TO_COMPILE.meets(FieldSet::of(&[field]))]
                    {
                        if row.wants(field) {
                            if comptime![field == Field::Normal] {
                                if viewpoint.is_given != 0 {
                                    let flips = faces_away::<F, N>(
                                        math, &eigen, viewpoint, steps, position,
                                    );
                                    eigen.flip(SMALLEST, flips);
                                }
                            }
                            row.push_field(&eigen, &shape, field);
                        }
                    }
                }
            }
            if comptime![with_slow_fields] {
                let (radius, others) =
                    (own_area.sqrt(), points - f32::cast_from(summary.has_own_point));
                if row.wants(comptime![Field::Roughness]) {
                    let (covariance, mean) =
                        columns.without_own_point(math, sums, summary.about_centroid != 0, radius);
                    let eigen = Eigen::<F, N>::of(math, &covariance, sweeps, negligible, true);
                    let mut along = columns.zero.copy();
                    #[unroll]
                    for axis in 0..3usize {
                        along += mean.get(axis) * eigen.vector(SMALLEST, axis);
                    }
                    row.defined = others
                        .greater_equal(3.0f32)
                        .vec_and(eigen.value(LARGEST).greater_than(0.0f32));
                    row.push(along.abs() * radius);
                }
                row.defined = is_found.vec_and(own_area.greater_than(0.0f32));
                let density = points / (positive_or_one::<F, N>(own_area) * PI);
                if row.wants(comptime![Field::SurfaceDensity]) {
                    row.push(density);
                }
                if row.wants(comptime![Field::VolumeDensity]) {
                    row.push(density * 0.75f32 / positive_or_one::<F, N>(radius));
                }
                row.defined = is_found;
                if row.wants(comptime![Field::HeightRange]) {
                    row.push(columns.get(sums, HEIGHT_RANGE));
                }
                if row.wants(comptime![Field::MeanDistance]) {
                    row.defined = others.greater_than(0.0f32);
                    row.push(columns.get(sums, DISTANCE_SUM) / positive_or_one::<F, N>(others));
                    row.defined = is_found;
                }
                if row.wants(comptime![Field::KthDistance]) {
                    row.push(columns.get(sums, FARTHEST));
                }
            }
            // A position before the first target wraps to one past the last.
            let own_rows = position - words::<N>(first_target);
            let filled = select(has_place, lanes::filled::<N>(first, places.end), 0usize);
            for lane in 0..filled {
                let own = own_rows.extract_dynamic(lane);
                if own < targets {
                    neighbours[own as usize] = count.extract_dynamic(lane);
                }
            }
            row.store(values, width, own_rows, filled, targets);
        }
        block = work.next_unshared(block);
    }
}
