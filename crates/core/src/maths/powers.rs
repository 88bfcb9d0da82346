//! The logarithm and the cube root of a [`Number`] from 0 to 2.
//! Both are good to a few units in the last place, down to 1e-38.

use std::f64::consts::LN_2;

use cubecl::prelude::*;

use super::{Number, NumberExpand, Select, SelectExpand};

#[cube]
impl<F: Float, N: Size> Number<F, N> {
    /// The natural logarithm. Unlike with [`Number::ln`], that of 0 is finite, so that 0 ln 0 is 0.
    pub fn ln_of_fraction(&self) -> Number<F, N> {
        let mut near_one = self.copy();
        let mut doublings = self.constant(0.0f64);
        #[unroll]
        for step in 0..7u32 {
            let count = comptime![64i32 >> step];
            let is_small = near_one.less_than(comptime![1.4 * 0.5f32.powi(count)]);
            near_one = is_small.select(near_one * comptime![2f32.powi(count)], near_one);
            doublings = is_small.select(doublings + comptime![count as f32], doublings);
        }
        // ln v = 2 artanh((v - 1)/(v + 1)), by its series.
        let ratio = (near_one - 1.0f64) / (near_one + 1.0f64);
        let square = ratio.square();
        let bits = F::size_bits();
        let terms = comptime![bits as u32 / 4];
        let mut series = self.constant(0.0f64);
        #[unroll]
        for later in 0..terms {
            series = square * series + comptime![1.0 / f64::from(2 * (terms - later) - 1)];
        }
        (ratio + ratio) * series - doublings * LN_2
    }

    /// The cube root.
    pub fn cbrt_of_fraction(&self) -> Number<F, N> {
        let mut near_one = self.copy();
        let mut scale = self.constant(1.0f64);
        #[unroll]
        for step in 0..6u32 {
            let count = comptime![32i32 >> step];
            let is_small = near_one.less_than(comptime![2.0 * 0.125f32.powi(count)]);
            near_one = is_small.select(near_one * comptime![8f32.powi(count)], near_one);
            scale = is_small.select(scale * comptime![0.5f32.powi(count)], scale);
        }
        // Halley's steps triple the digits, from 1 for a value between a quarter and 2.
        let mut root = self.constant(1.0f64);
        for _ in 0..4u32 {
            let cubed = root * root * root;
            root += root * ((near_one - cubed) / (cubed + cubed + near_one));
        }
        (root * scale).or_zero(self.not_equal(0.0f64))
    }
}
