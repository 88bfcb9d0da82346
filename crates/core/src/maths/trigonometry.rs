//! Sine, cosine, arcsine and arctangent from strict products and sums, since a device's own
//! may be off by 5e-4. Each is a polynomial on a reduced range, and is within
//! 3e-7 of the true value. [`host`] has twins that give the same bits.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use std::f32::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI};

use cubecl::prelude::*;

use super::Math;
use crate::lanes::{Floats, Words, floats, words};

/// A quarter turn in three parts. The first two are so short that their products
/// with a number of quarters below 4096 are exact.
const QUARTER_TURN: [f32; 3] = [1.570_312_5, 4.837_513e-4, 7.549_79e-8];
const TAN_EIGHTH_PI: f32 = 0.414_213_57;

/// The series after their first term, as polynomials in x², highest power first.
const SINE: &[f32] = &[1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
const COSINE: &[f32] = &[1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5];
/// A least-squares fit up to x = 1/2, since the series itself would take ten terms.
const ARCSINE: &[f32] = &[4.350_193e-2, 2.331_268e-2, 4.566_857e-2, 7.493_447e-2, 1.666_681e-1];
const ARCTANGENT: &[f32] =
    &[-1.0 / 15.0, 1.0 / 13.0, -1.0 / 11.0, 1.0 / 9.0, -1.0 / 7.0, 1.0 / 5.0, -1.0 / 3.0];

#[cube]
fn series_tail<N: Size>(
    math: &Math,
    square: Floats<N>,
    #[comptime] terms: &'static [f32],
) -> Floats<N> {
    let mut sum = math.scale::<f32, N>(square, comptime![terms[0]]);
    #[unroll]
    for term in 1..comptime![terms.len()] {
        sum = math
            .mul::<f32, N>(square, math.add::<f32, N>(sum, floats::<N>(comptime![terms[term]])));
    }
    sum
}

/// A series in odd powers, whose first term is `x`.
#[cube]
fn odd_series<N: Size>(
    math: &Math,
    x: Floats<N>,
    square: Floats<N>,
    #[comptime] terms: &'static [f32],
) -> Floats<N> {
    math.add::<f32, N>(x, math.mul::<f32, N>(x, series_tail::<N>(math, square, terms)))
}

#[cube]
fn subtract_from<N: Size>(math: &Math, #[comptime] whole: f32, angle: Floats<N>) -> Floats<N> {
    math.sub::<f32, N>(floats::<N>(whole), angle)
}

/// The sine and cosine of an angle of at most 6,000 radians in absolute value.
#[cube]
pub fn sin_cos<N: Size>(math: &Math, angle: Floats<N>) -> (Floats<N>, Floats<N>) {
    let quarters = (math.scale::<f32, N>(angle, FRAC_2_PI) + floats::<N>(0.5)).floor();
    let mut rest = angle;
    #[unroll]
    for part in 0..3usize {
        rest =
            math.sub::<f32, N>(rest, math.scale::<f32, N>(quarters, comptime![QUARTER_TURN[part]]));
    }
    let square = math.mul::<f32, N>(rest, rest);
    let sine = odd_series::<N>(math, rest, square, SINE);
    let cosine = math.add::<f32, N>(floats::<N>(1.0), series_tail::<N>(math, square, COSINE));

    let quadrant = Words::<N>::reinterpret(Vector::<i32, N>::cast_from(quarters));
    let even = (quadrant & words::<N>(1)).equal(&words::<N>(0));
    (
        negate_in_lower_half::<N>(select_many(even, sine, cosine), quadrant),
        negate_in_lower_half::<N>(select_many(even, cosine, sine), quadrant + words::<N>(1)),
    )
}

#[cube]
fn negate_in_lower_half<N: Size>(value: Floats<N>, quadrant: Words<N>) -> Floats<N> {
    let sign = (quadrant & words::<N>(2)) << words::<N>(30);
    Floats::<N>::reinterpret(Words::<N>::reinterpret(value) ^ sign)
}

/// The angle whose sine is `sine`, which must be from -1 to 1.
#[cube]
pub fn asin<N: Size>(math: &Math, sine: Floats<N>) -> Floats<N> {
    let magnitude = sine.abs();
    let is_steep = magnitude.greater_than(&floats::<N>(0.5));
    // asin s = π/2 - 2 asin √((1 - s)/2).
    let square = select_many(
        is_steep,
        math.scale::<f32, N>(floats::<N>(1.0) - magnitude, 0.5f32),
        math.mul::<f32, N>(magnitude, magnitude),
    );
    let small = select_many(is_steep, math.sqrt::<f32, N>(square), magnitude);
    let near = odd_series::<N>(math, small, square, ARCSINE);
    let angle = select_many(
        is_steep,
        subtract_from::<N>(math, FRAC_PI_2, math.add::<f32, N>(near, near)),
        near,
    );
    select_many(sine.less_than(&floats::<N>(0.0)), -angle, angle)
}

/// The angle of the point (`x`, `y`), from -π to π. That of the origin is 0.
#[cube]
pub fn atan2<N: Size>(math: &Math, y: Floats<N>, x: Floats<N>) -> Floats<N> {
    let zero = floats::<N>(0.0);
    let steep = y.abs().greater_than(&x.abs());
    let short = select_many(steep, x.abs(), y.abs());
    let long = select_many(steep, y.abs(), x.abs());
    let wide = short.greater_than(&math.scale::<f32, N>(long, TAN_EIGHTH_PI));
    let divisor = select_many(wide, short + long, long);
    let tangent = math.div::<f32, N>(
        select_many(wide, short - long, short),
        select_many(divisor.equal(&zero), floats::<N>(1.0), divisor),
    );
    let near = odd_series::<N>(math, tangent, math.mul::<f32, N>(tangent, tangent), ARCTANGENT);
    let in_octant = select_many(wide, math.add::<f32, N>(floats::<N>(FRAC_PI_4), near), near);
    let in_quadrant = select_many(steep, subtract_from::<N>(math, FRAC_PI_2, in_octant), in_octant);
    let in_half =
        select_many(x.less_than(&zero), subtract_from::<N>(math, PI, in_quadrant), in_quadrant);
    select_many(y.less_than(&zero), -in_half, in_half)
}

/// The same functions in plain Rust, operation for operation.
pub mod host {
    use super::*;

    fn series_tail(square: f32, terms: &[f32]) -> f32 {
        terms[1..].iter().fold(square * terms[0], |sum, term| square * (sum + term))
    }

    /// The twin of [`super::sin_cos()`].
    pub fn sin_cos(angle: f32) -> (f32, f32) {
        let quarters = (angle * FRAC_2_PI + 0.5).floor();
        let rest = QUARTER_TURN.iter().fold(angle, |rest, part| rest - quarters * part);
        let sine = rest + rest * series_tail(rest * rest, SINE);
        let cosine = 1.0 + series_tail(rest * rest, COSINE);
        match quarters as i32 & 3 {
            0 => (sine, cosine),
            1 => (cosine, -sine),
            2 => (-sine, -cosine),
            _ => (-cosine, sine),
        }
    }

    /// The twin of [`Number::ln`](crate::maths::Number::ln).
    pub fn ln(value: f32) -> f32 {
        let exponent =
            (value.to_bits() + (1f32.to_bits() - std::f32::consts::FRAC_1_SQRT_2.to_bits())) >> 23;
        let near_one = value * f32::from_bits((254 - exponent) << 23);
        let ratio = (near_one - 1.0) / (near_one + 1.0);
        let series =
            [0.2, 1.0 / 3.0, 1.0].iter().fold(1.0 / 7.0, |sum, term| sum * (ratio * ratio) + term);
        (ratio + ratio) * series + (exponent as f32 - 127.0) * std::f32::consts::LN_2
    }

    /// The twin of [`super::asin()`].
    pub fn asin(sine: f32) -> f32 {
        let (magnitude, is_steep) = (sine.abs(), sine.abs() > 0.5);
        let square = if is_steep { (1.0 - magnitude) * 0.5 } else { magnitude * magnitude };
        let small = if is_steep { square.sqrt() } else { magnitude };
        let near = small + small * series_tail(square, ARCSINE);
        let angle = if is_steep { FRAC_PI_2 - (near + near) } else { near };
        if sine < 0.0 { -angle } else { angle }
    }

    /// The twin of [`super::atan2()`].
    pub fn atan2(y: f32, x: f32) -> f32 {
        let steep = y.abs() > x.abs();
        let (short, long) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
        let wide = short > long * TAN_EIGHTH_PI;
        let tangent = match (wide, long == 0.0) {
            (true, _) => (short - long) / (short + long),
            (false, true) => 0.0,
            (false, false) => short / long,
        };
        let near = tangent + tangent * series_tail(tangent * tangent, ARCTANGENT);
        let in_octant = if wide { FRAC_PI_4 + near } else { near };
        let in_quadrant = if steep { FRAC_PI_2 - in_octant } else { in_octant };
        let in_half = if x < 0.0 { PI - in_quadrant } else { in_quadrant };
        if y < 0.0 { -in_half } else { in_half }
    }
}

#[cfg(test)]
mod tests {
    use super::host;

    const ACCURACY: f64 = 3e-7;

    #[test]
    fn sine_and_cosine_are_accurate_over_their_range() {
        for scale in [1e-4, 0.06] {
            for step in -100_000..=100_000 {
                let angle = step as f32 * scale;
                let (sine, cosine) = host::sin_cos(angle);
                assert!((f64::from(sine) - f64::from(angle).sin()).abs() < ACCURACY, "{angle}");
                assert!((f64::from(cosine) - f64::from(angle).cos()).abs() < ACCURACY, "{angle}");
            }
        }
    }

    #[test]
    fn arcsine_is_accurate_from_end_to_end() {
        for sine in (-100_000..=100_000).map(|step| step as f32 / 1e5) {
            assert!(
                (f64::from(host::asin(sine)) - f64::from(sine).asin()).abs() < ACCURACY,
                "{sine}"
            );
        }
    }

    #[test]
    fn arctangent_is_accurate_all_around() {
        for step in -31_415..=31_415 {
            let (y, x) = (f64::from(step) * 1e-4).sin_cos();
            let (y, x) = (y as f32 * 37.0, x as f32 * 37.0);
            let exact = f64::from(y).atan2(f64::from(x));
            assert!((f64::from(host::atan2(y, x)) - exact).abs() < ACCURACY, "{y} {x}");
        }
        assert_eq!(host::atan2(0.0, 0.0), 0.0);
    }
}
