//! The running sums over the neighbours of one point in each lane.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Words, words};
use hitcube_core::maths::Math;

use super::splat;

/// Nearer than this share of the radius, squared, a neighbour has no direction.
pub const COINCIDENT: f32 = 1e-12;

/// The neighbours that are summed before their sums are set aside. The rounding errors of
/// thousands of equal terms, as in a pile of points, would otherwise add up.
pub const BATCH: u32 = 256;

/// The axes of the tensor's components.
pub const COMPONENTS: [(usize, usize); 6] = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)];
/// The sums are the six second moments, the three first, and the weight.
pub const SUMS: usize = 10;
pub const FIRST: usize = 6;
pub const WEIGHT: usize = 9;

#[derive(CubeType, CubeLaunch)]
pub struct Weighing {
    /// 0 for none, or the spline's power.
    power: u32,
    reach: f32,
    first: f32,
    second: f32,
    third: f32,
    is_inverse: u32,
}

/// A neighbour's weight, from its squared distance in squared radii.
#[cube]
fn weight_of<F: Float, N: Size>(
    math: &Math,
    weighing: &Weighing,
    squared: Vector<F, N>,
) -> Vector<F, N> {
    let zero = splat::<F, N>(0.0f32);
    let one = splat::<F, N>(1.0f32);
    let mut weight = max(one - squared, zero);
    if weighing.is_inverse != 0 {
        let least = splat::<F, N>(COINCIDENT);
        weight =
            select_many(squared.less_than(&least), zero, math.recip::<F, N>(max(squared, least)));
    } else if weighing.power != 0 {
        let reach = Vector::<F, N>::cast_from(weighing.reach);
        let left = reach - math.mul::<F, N>(reach, math.sqrt::<F, N>(squared));
        let (a, b, c) = (max(left, zero), max(left - one, zero), max(left - one - one, zero));
        let mut first = Vector::<F, N>::cast_from(weighing.first);
        let mut second = Vector::<F, N>::cast_from(weighing.second);
        let mut third = Vector::<F, N>::cast_from(weighing.third);
        for _ in 0..weighing.power {
            first = math.mul::<F, N>(first, a);
            second = math.mul::<F, N>(second, b);
            third = math.mul::<F, N>(third, c);
        }
        weight = first + second + third;
    }
    weight
}

#[derive(CubeType)]
pub struct Moments<F: Float, N: Size> {
    pub count: Words<N>,
    recent: Array<Vector<F, N>>,
    banked: Array<Vector<F, N>>,
}

#[cube]
impl<F: Float, N: Size> Moments<F, N> {
    pub fn new() -> Moments<F, N> {
        let mut moments = Moments::<F, N> {
            count: words::<N>(0),
            recent: Array::new(SUMS),
            banked: Array::new(SUMS),
        };
        #[unroll]
        for sum in 0..SUMS {
            moments.recent[sum] = splat::<F, N>(0.0f32);
            moments.banked[sum] = splat::<F, N>(0.0f32);
        }
        moments
    }

    /// The candidates that can be tried before one of the `active` lanes may fill its batch.
    pub fn room(&self, active: Mask<N>) -> u32 {
        BATCH
            - lanes::greatest::<N>(select_many(
                active,
                self.count & words::<N>(BATCH - 1),
                words::<N>(0),
            ))
    }

    /// Sets aside the sums of the lanes whose batch is full. Doing so twice changes nothing.
    pub fn bank_full_lanes(&mut self) {
        let is_full = (self.count & words::<N>(BATCH - 1))
            .equal(&words::<N>(0))
            .vec_and(self.count.not_equal(&words::<N>(0)));
        if lanes::any::<N>(is_full) {
            let zero = splat::<F, N>(0.0f32);
            #[unroll]
            for sum in 0..SUMS {
                self.banked[sum] += select_many(is_full, self.recent[sum], zero);
                self.recent[sum] = select_many(is_full, zero, self.recent[sum]);
            }
        }
    }

    /// Adds a candidate in the lanes where its squared distance is within `reach`.
    pub fn add(
        &mut self,
        math: &Math,
        weighing: &Weighing,
        offset: (Vector<F, N>, Vector<F, N>, Vector<F, N>),
        reach: Vector<F, N>,
        per_area: F,
        #[comptime] weighted: bool,
    ) {
        let zero = splat::<F, N>(0.0f32);
        let (dx, dy, dz) = offset;
        let squared = math.norm_squared::<F, N>(dx, dy) + math.mul::<F, N>(dz, dz);
        let near = squared.less_equal(&reach);
        self.count += lanes::ones::<N>(near);
        let mut wx = select_many(near, dx, zero);
        let mut wy = select_many(near, dy, zero);
        let mut wz = select_many(near, dz, zero);
        if comptime![weighted] {
            let within = math.scale::<F, N>(select_many(near, squared, zero), per_area);
            let weight = select_many(near, weight_of::<F, N>(math, weighing, within), zero);
            self.recent[WEIGHT] += weight;
            wx = math.mul::<F, N>(weight, dx);
            wy = math.mul::<F, N>(weight, dy);
            wz = math.mul::<F, N>(weight, dz);
        }
        self.recent[0] += math.mul::<F, N>(wx, dx);
        self.recent[1] += math.mul::<F, N>(wx, dy);
        self.recent[2] += math.mul::<F, N>(wy, dy);
        self.recent[3] += math.mul::<F, N>(wx, dz);
        self.recent[4] += math.mul::<F, N>(wy, dz);
        self.recent[5] += math.mul::<F, N>(wz, dz);
        self.recent[FIRST] += wx;
        self.recent[comptime![FIRST + 1]] += wy;
        self.recent[comptime![FIRST + 2]] += wz;
    }

    fn sum(&self, #[comptime] sum: usize) -> Vector<F, N> {
        self.banked[sum] + self.recent[sum]
    }

    /// The six components, in the square of the coordinates' unit.
    pub fn tensor(
        &self,
        math: &Math,
        about_centroid: bool,
        #[comptime] weighted: bool,
    ) -> Array<Vector<F, N>> {
        let zero = splat::<F, N>(0.0f32);
        let total = if comptime![weighted] {
            self.sum(WEIGHT)
        } else {
            Vector::<F, N>::cast_from(self.count)
        };
        // Only weights by direction can all be zero, and then so are the sums.
        let share = math.recip::<F, N>(select_many(
            total.greater_than(&zero),
            total,
            splat::<F, N>(1.0f32),
        ));
        let shift = select(about_centroid, share, zero);
        let mut tensor = Array::<Vector<F, N>>::new(6usize);
        #[unroll]
        for component in 0..6usize {
            let first =
                math.mul::<F, N>(self.sum(comptime![FIRST + COMPONENTS[component].0]), shift);
            let second =
                math.mul::<F, N>(self.sum(comptime![FIRST + COMPONENTS[component].1]), shift);
            tensor[component] =
                math.mul::<F, N>(self.sum(component), share) - math.mul::<F, N>(first, second);
        }
        tensor
    }
}
