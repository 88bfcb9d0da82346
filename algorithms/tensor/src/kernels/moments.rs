//! The running sums over the neighbours of one point in each lane.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use hitcube_core::prelude::*;

use super::array::Numbers;
use super::grid::layouts::{X, Y, Z};
use super::summary::positive_or_one;
use crate::Weight;

/// Nearer than this fraction of the radius, squared, a neighbour has no direction.
pub const COINCIDENT: f32 = 1e-12;

/// The neighbours that are summed before their sums move to the partial sums. The rounding errors of
/// thousands of equal terms, as in a pile of points, would otherwise add up.
pub const BATCH: u32 = 256;

/// The axes of the tensor's components.
pub const COMPONENTS: [(usize, usize); 6] = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)];

/// The position in [`COMPONENTS`] of the entry of two axes.
pub fn component(a: usize, b: usize) -> usize {
    COMPONENTS.iter().position(|&axes| axes == (a.min(b), a.max(b))).expect("axes are below 3")
}

/// The sums are the six second moments, the three first, and the weight.
pub const SUMS: usize = 10;
pub const FIRST: usize = 6;
pub const WEIGHT: usize = 9;

#[derive(CubeType, CubeLaunch)]
pub struct Weighting {
    /// 0 for none, or the spline's power.
    pub power: u32,
    pub reach: f32,
    pub first: f32,
    pub second: f32,
    pub third: f32,
    pub is_inverse: u32,
}

impl WeightingLaunch {
    pub fn of(weight: Weight) -> Self {
        let (power, reach, [first, second, third]) =
            weight.spline().map_or((0, 0.0, [0.0; 3]), |it| (it.power, it.reach, it.factors));
        let is_inverse = u32::from(weight == Weight::InverseSquare);
        Self { power, reach, first, second, third, is_inverse }
    }
}

#[cube]
pub fn squared_length<F: Float, N: Size>(vector: &Sequence<Number<F, N>>) -> Number<F, N> {
    vector.index(X as usize).square()
        + vector.index(Y as usize).square()
        + vector.index(Z as usize).square()
}

/// A neighbour's weight, from its squared distance in squared radii.
#[cube]
pub fn weight_of<F: Float, N: Size>(
    math: &Math,
    weighting: &Weighting,
    squared: Number<F, N>,
) -> Number<F, N> {
    let mut weight = (squared.constant(1.0f64) - squared).max(0.0f32);
    if weighting.is_inverse != 0 {
        weight = squared
            .less_than(COINCIDENT)
            .select(squared.constant(0.0f64), squared.max(COINCIDENT).recip());
    } else if weighting.power != 0 {
        let reach = math.splat::<F, N>(F::cast_from(weighting.reach));
        let left = reach - reach * squared.sqrt();
        let (a, b, c) =
            (left.max(0.0f32), (left - 1.0f32).max(0.0f32), (left - 1.0f32 - 1.0f32).max(0.0f32));
        let mut first = math.splat::<F, N>(F::cast_from(weighting.first));
        let mut second = math.splat::<F, N>(F::cast_from(weighting.second));
        let mut third = math.splat::<F, N>(F::cast_from(weighting.third));
        for _ in 0..weighting.power {
            first *= a;
            second *= b;
            third *= c;
        }
        weight = first + second + third;
    }
    weight
}

#[derive(CubeType)]
pub struct Moments<F: Float, N: Size> {
    pub count: Words<N>,
    /// The sums of the current batch.
    recent: Numbers<F, N>,
    /// The sums of all earlier batches.
    partial: Numbers<F, N>,
}

#[cube]
impl<F: Float, N: Size> Moments<F, N> {
    pub fn new(math: &Math) -> Moments<F, N> {
        Moments::<F, N> {
            count: words::<N>(0),
            recent: Numbers::<F, N>::zeros(math, SUMS),
            partial: Numbers::<F, N>::zeros(math, SUMS),
        }
    }

    /// The candidates that can be tried before one of the `active` lanes may fill its batch.
    pub fn free_slots(&self, active: Mask<N>) -> u32 {
        BATCH
            - lanes::greatest::<N>(select_many(
                active,
                self.count & words::<N>(BATCH - 1),
                words::<N>(0),
            ))
    }

    /// Moves the recent sums of the lanes whose batch is full to the partial sums. Doing so twice changes nothing.
    pub fn flush_full_lanes(&mut self) {
        let is_full = (self.count & words::<N>(BATCH - 1))
            .equal(&words::<N>(0))
            .vec_and(self.count.not_equal(&words::<N>(0)));
        if lanes::any::<N>(is_full) {
            #[unroll]
            for sum in 0..SUMS {
                let recent = self.recent.get(sum);
                self.partial.increase(sum, recent.or_zero(is_full));
                self.recent.set(sum, is_full.select(recent.constant(0.0f64), recent));
            }
        }
    }

    /// Adds a candidate at `offset`, in the lanes that are `near`.
    pub fn add_unweighted(&mut self, offset: &Sequence<Number<F, N>>, near: Mask<N>) {
        let mut masked = Sequence::<Number<F, N>>::new();
        #[unroll]
        for axis in 0..3usize {
            masked.push(offset.index(axis).or_zero(near));
        }
        self.add_products(&masked, offset, near);
    }

    /// The same with a `weight`.
    pub fn add_weighted(
        &mut self,
        offset: &Sequence<Number<F, N>>,
        near: Mask<N>,
        weight: Number<F, N>,
    ) {
        let weight = weight.or_zero(near);
        self.recent.increase(WEIGHT, weight);
        let mut weighted = Sequence::<Number<F, N>>::new();
        #[unroll]
        for axis in 0..3usize {
            weighted.push(weight * offset.index(axis).copy());
        }
        self.add_products(&weighted, offset, near);
    }

    fn add_products(
        &mut self,
        weighted_offset: &Sequence<Number<F, N>>,
        offset: &Sequence<Number<F, N>>,
        near: Mask<N>,
    ) {
        self.count += lanes::ones::<N>(near);
        #[unroll]
        for index in 0..comptime![COMPONENTS.len()] {
            let left = weighted_offset.index(comptime![COMPONENTS[index].0]).copy();
            self.recent.increase(index, left * offset.index(comptime![COMPONENTS[index].1]).copy());
        }
        #[unroll]
        for axis in 0..3usize {
            self.recent.increase(comptime![FIRST + axis], weighted_offset.index(axis).copy());
        }
    }

    fn sum(&self, #[comptime] sum: usize) -> Number<F, N> {
        self.partial.get(sum) + self.recent.get(sum)
    }

    pub fn first_moment(&self, #[comptime] axis: usize) -> Number<F, N> {
        self.sum(comptime![FIRST + axis])
    }

    /// The neighbours' weight.
    pub fn total(&self, math: &Math, #[comptime] weighted: bool) -> Number<F, N> {
        if comptime![weighted] {
            self.sum(WEIGHT)
        } else {
            math.number::<F, N>(Vector::<F, N>::cast_from(self.count))
        }
    }

    /// Copies all but the count to `memory`, from `first` on.
    pub fn save(&self, memory: &mut [Vector<F, N>], first: usize) {
        self.recent.save(memory, first, SUMS);
        self.partial.save(memory, first + SUMS, SUMS);
    }

    /// Takes back what [`Moments::save`] has copied.
    pub fn restore(&mut self, memory: &[Vector<F, N>], first: usize, count: Words<N>) {
        self.count = count;
        self.recent.restore(memory, first, SUMS);
        self.partial.restore(memory, first + SUMS, SUMS);
    }

    /// The six components, in the square of the coordinates' unit.
    pub fn tensor(
        &self,
        math: &Math,
        about_centroid: bool,
        #[comptime] weighted: bool,
    ) -> Numbers<F, N> {
        let total = self.total(math, weighted);
        // Only weights by direction can all be zero, and then so are the sums.
        let inv_total = positive_or_one::<F, N>(total).recip();
        let to_mean =
            total.with(select(about_centroid, inv_total.lanes, total.constant(0.0f64).lanes));
        let mut tensor = Numbers::<F, N>::zeros(math, comptime![COMPONENTS.len()]);
        #[unroll]
        for index in 0..comptime![COMPONENTS.len()] {
            let first = self.sum(comptime![FIRST + COMPONENTS[index].0]) * to_mean;
            let second = self.sum(comptime![FIRST + COMPONENTS[index].1]) * to_mean;
            tensor.set(index, self.sum(index) * inv_total - first * second);
        }
        tensor
    }
}
