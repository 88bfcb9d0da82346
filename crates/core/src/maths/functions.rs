//! Trigonometry and the logarithm of a [`Number`], to the digits of its precision.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, PI};

use cubecl::prelude::*;

use super::number::{Number, NumberExpand, Select, SelectExpand};
use super::trigonometry;
use crate::lanes::{Floats, bits, from_bits, words};

/// A quarter turn in two parts, the first so short that its multiples are exact.
const QUARTER_TURN: [f64; 2] = [1.570_796_326_734_125_6, 6.077_100_506_506_192e-11];
const BITS_OF_ROOT_HALF: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
const BITS_OF_ONE: u32 = 1f32.to_bits();

#[cube]
impl<F: Float, N: Size> Number<F, N> {
    /// Its lanes in single precision.
    pub fn single(&self) -> Floats<N> {
        Floats::<N>::cast_from(self.lanes)
    }

    /// Lanes in single precision as a number of the same arithmetic.
    pub fn with_single(&self, lanes: Floats<N>) -> Number<F, N> {
        self.with(Vector::<F, N>::cast_from(lanes))
    }

    /// The sum of xᵏ / (2k + 1) over the first `terms`.
    fn odd_series(&self, #[comptime] terms: u32) -> Number<F, N> {
        let mut sum = self.constant(comptime![1.0 / f64::from(2 * terms - 1)]);
        #[unroll]
        for later in 1..terms {
            sum = sum * self.copy()
                + self.constant(comptime![1.0 / f64::from(2 * (terms - later) - 1)]);
        }
        sum
    }

    /// The sine and cosine of an angle of at most 6,000 radians in absolute value.
    pub fn sin_cos(&self) -> (Number<F, N>, Number<F, N>) {
        let bits = F::size_bits();
        let mut sine = self.constant(1.0f64);
        let mut cosine = self.constant(1.0f64);
        if comptime![bits == 32] {
            let (sin, cos) = trigonometry::sin_cos::<N>(&self.math, self.single());
            sine = self.with_single(sin);
            cosine = self.with_single(cos);
        } else {
            let quarters = (self.copy() * FRAC_2_PI + 0.5f64).floor();
            let rest = self.copy()
                - quarters * self.constant(comptime![QUARTER_TURN[0]])
                - quarters * self.constant(comptime![QUARTER_TURN[1]]);
            #[unroll]
            for later in 0..9u32 {
                let power = comptime![f64::from(2 * (9 - later))];
                sine =
                    sine * rest.square() * self.constant(comptime![-1.0 / (power * (power + 1.0))])
                        + 1.0f64;
                cosine = cosine
                    * rest.square()
                    * self.constant(comptime![-1.0 / (power * (power - 1.0))])
                    + 1.0f64;
            }
            let quadrant = quarters - (quarters * 0.25f64).floor() * 4.0f64;
            let is_odd = ((quadrant - 2.0f64).abs() - 1.0f64).abs().less_than(0.5f64);
            let sin = is_odd.select(cosine, sine * rest);
            let cos = is_odd.select(sine * rest, cosine);
            sine = quadrant.greater_than(1.5f64).select(-sin, sin);
            cosine = (quadrant - 1.5f64).abs().less_than(1.0f64).select(-cos, cos);
        }
        (sine, cosine)
    }

    /// The angle of the point (`x`, this number), from -π to π. That of the origin is 0.
    #[allow(unused_assignments, reason = "a kernel's variable must have a first value")]
    pub fn atan2(&self, x: Number<F, N>) -> Number<F, N> {
        let bits = F::size_bits();
        let mut angle = self.constant(0.0f64);
        if comptime![bits == 32] {
            angle =
                self.with_single(trigonometry::atan2::<N>(&self.math, self.single(), x.single()));
        } else {
            // Halving the angle three times leaves a tangent below 0.2.
            let rise = self.abs();
            let mut run = x.abs();
            #[unroll]
            for _ in 0..3u32 {
                run += (run.square() + rise.square()).sqrt();
            }
            let tangent = rise / run.at_least(1e-300f64);
            let in_quadrant =
                (tangent * (-tangent.square()).odd_series(12u32) * 8.0f64).at_most(FRAC_PI_2);
            let in_half = x.less_than(0.0f64).select(-in_quadrant + PI, in_quadrant);
            angle = self.less_than(0.0f64).select(-in_half, in_half);
        }
        angle
    }

    /// The arcsine of a number from -1 to 1, in single precision.
    pub fn asin(&self) -> Number<F, N> {
        self.with_single(trigonometry::asin::<N>(&self.math, self.single()))
    }

    /// The natural logarithm of a positive number within the range of `f32`.
    pub fn ln(&self) -> Number<F, N> {
        // The power of two that brings the number to between √½ and √2.
        let exponent = (bits::<N>(self.single()) + words::<N>(BITS_OF_ONE - BITS_OF_ROOT_HALF))
            >> words::<N>(23);
        let near_one = self.copy()
            * self.with_single(from_bits::<N>((words::<N>(254) - exponent) << words::<N>(23)));
        let doublings = self
            .with_single(Floats::<N>::cast_from(Vector::<i32, N>::reinterpret(exponent)))
            - 127.0f64;
        // ln v = 2 artanh((v - 1)/(v + 1)).
        let ratio = (near_one - 1.0f64) / (near_one + 1.0f64);
        let width = F::size_bits();
        (ratio + ratio)
            * ratio.square().odd_series(comptime![if width == 32 { 4u32 } else { 11u32 }])
            + doublings * LN_2
    }
}
