//! The logarithm and the cube root from strict products and sums, for values from 0 to 2.
//! Both are good to a few units in the last place, down to 1e-38.

use cubecl::prelude::*;

use super::Math;
use crate::lanes::splat;

/// The natural logarithm. That of 0 is finite, so that 0 ln 0 comes out as 0.
#[cube]
pub fn ln<F: Float, N: Size>(math: &Math, value: Vector<F, N>) -> Vector<F, N> {
    let one = splat::<F, N>(1.0f32);
    let mut near_one = value;
    let mut doublings = splat::<F, N>(0.0f32);
    #[unroll]
    for step in 0..7u32 {
        let count = comptime![64i32 >> step];
        let is_small = near_one.less_than(&splat::<F, N>(comptime![1.4 * 0.5f32.powi(count)]));
        near_one = select_many(
            is_small,
            math.mul::<F, N>(near_one, splat::<F, N>(comptime![2f32.powi(count)])),
            near_one,
        );
        doublings =
            select_many(is_small, doublings + splat::<F, N>(comptime![count as f32]), doublings);
    }
    // ln v = 2 artanh((v - 1)/(v + 1)), by its series.
    let ratio = math.div::<F, N>(near_one - one, near_one + one);
    let square = math.mul::<F, N>(ratio, ratio);
    let bits = F::size_bits();
    let terms = comptime![bits as u32 / 4];
    let mut series = splat::<F, N>(0.0f32);
    #[unroll]
    for later in 0..terms {
        let share = Vector::<F, N>::cast_from(comptime![1.0 / f64::from(2 * (terms - later) - 1)]);
        series = share + math.mul::<F, N>(square, series);
    }
    math.mul::<F, N>(ratio + ratio, series)
        - math.mul::<F, N>(doublings, Vector::<F, N>::cast_from(comptime![std::f64::consts::LN_2]))
}

/// The cube root.
#[cube]
pub fn cube_root<F: Float, N: Size>(math: &Math, value: Vector<F, N>) -> Vector<F, N> {
    let mut near_one = value;
    let mut scale = splat::<F, N>(1.0f32);
    #[unroll]
    for step in 0..6u32 {
        let count = comptime![32i32 >> step];
        let is_small = near_one.less_than(&splat::<F, N>(comptime![2.0 * 0.125f32.powi(count)]));
        near_one = select_many(
            is_small,
            math.mul::<F, N>(near_one, splat::<F, N>(comptime![8f32.powi(count)])),
            near_one,
        );
        scale = select_many(
            is_small,
            math.mul::<F, N>(scale, splat::<F, N>(comptime![0.5f32.powi(count)])),
            scale,
        );
    }
    // Halley's steps triple the digits, from 1 for a value between a quarter and 2.
    let mut root = splat::<F, N>(1.0f32);
    for _ in 0..4u32 {
        let cubed = math.mul::<F, N>(math.mul::<F, N>(root, root), root);
        root +=
            math.mul::<F, N>(root, math.div::<F, N>(near_one - cubed, cubed + cubed + near_one));
    }
    let zero = splat::<F, N>(0.0f32);
    select_many(value.equal(&zero), zero, math.mul::<F, N>(root, scale))
}
