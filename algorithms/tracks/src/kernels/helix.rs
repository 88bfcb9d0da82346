//! Points on helices, and the few functions that they need. No decision needs those to more than a
//! part in a thousand, so they are short polynomials.

use std::f32::consts::{LN_2, TAU};

use hitcube_core::prelude::*;

use crate::constants::{ARCSINE, ARCTANGENT, LOGARITHM, SINE, TAIL_DEGREES, TAIL_POWER, VERSINE};

pub type Real<N> = Number<f32, N>;

#[cube]
pub fn polynomial<N: Size>(x: Real<N>, #[comptime] terms: &'static [f32]) -> Real<N> {
    let last = comptime![terms.len() - 1];
    let mut sum = x * comptime![terms[last]];
    #[unroll]
    for later in 1..last {
        sum = (sum + comptime![terms[last - later]]) * x;
    }
    sum + comptime![terms[0]]
}

/// The natural logarithm of a positive number.
#[cube]
pub fn ln<N: Size>(value: Real<N>) -> Real<N> {
    let bits = value.abs_bits();
    let exponent =
        value.with(Floats::<N>::cast_from(Vector::<i32, N>::reinterpret(bits >> words::<N>(23))));
    let mantissa =
        value.with(lanes::from_bits::<N>((bits & words::<N>(0x7f_ffff)) | words::<N>(0x3f80_0000)));
    (exponent - 127.0f32) * LN_2 + polynomial::<N>(mantissa - 1.0f32, LOGARITHM)
}

/// What a χ² takes from a hit's gain.
#[cube]
pub fn penalty<N: Size>(chi2: Real<N>) -> Real<N> {
    ln::<N>(chi2 * comptime![1.0 / TAIL_DEGREES] + 1.0f32) * TAIL_POWER
}

/// The azimuth of a point in turns, from 0 to 1. The x axis is at one half.
#[cube]
pub fn turns<N: Size>(x: Real<N>, y: Real<N>) -> Real<N> {
    let is_steep = y.abs().greater_than(x.abs());
    let tangent =
        is_steep.select(x.abs(), y.abs()) / is_steep.select(y.abs(), x.abs()).at_least(1e-12f32);
    let octant = tangent * polynomial::<N>(tangent.square(), ARCTANGENT) * comptime![1.0 / TAU];
    let quadrant = is_steep.select(-octant + 0.25f32, octant);
    let half = x.less_than(0.0f32).select(-quadrant + 0.5f32, quadrant);
    y.less_than(0.0f32).select(-half, half) + 0.5f32
}

/// The arc of curvature `e` over a `chord`.
#[cube]
pub fn arc_over<N: Size>(chord: Real<N>, e: Real<N>) -> Real<N> {
    chord * polynomial::<N>((chord * e * 0.5f32).square().at_most(0.9f32), ARCSINE)
}

/// 1 / `value`, with its sign, where that may be 0.
#[cube]
pub fn inverse<N: Size>(value: Real<N>) -> Real<N> {
    value.abs().greater_than(1e-6f32).select(value, value.constant(1e-6f64)).recip()
}

/// What an arc of up to two radians does to a track.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Turn<N: Size> {
    pub e: Real<N>,
    pub arc: Real<N>,
    /// How far it goes along its first direction, and how far to the left for each unit of `e`.
    pub ahead: Real<N>,
    pub aside: Real<N>,
    pub sin: Real<N>,
    pub cos: Real<N>,
}

#[cube]
impl<N: Size> Turn<N> {
    pub fn new(e: Real<N>, arc: Real<N>) -> Turn<N> {
        let angle2 = (e * arc).square();
        let (ahead, aside) =
            (arc * polynomial::<N>(angle2, SINE), arc.square() * polynomial::<N>(angle2, VERSINE));
        Turn::<N> {
            e: e.copy(),
            arc: arc.copy(),
            ahead,
            aside,
            sin: e * ahead,
            cos: -e.square() * aside + 1.0f32,
        }
    }
}

/// A point of a track, its direction (`c`, `s`) across the beam, and its slope `t` along it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Point<N: Size> {
    pub x: Real<N>,
    pub y: Real<N>,
    pub z: Real<N>,
    pub c: Real<N>,
    pub s: Real<N>,
    pub t: Real<N>,
}

/// How far a hit lies to the left of a track, above it, and ahead of its point.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Residual<N: Size> {
    pub a: Real<N>,
    pub b: Real<N>,
    pub ahead: Real<N>,
}

#[cube]
impl<N: Size> Point<N> {
    pub fn after(&self, turn: Turn<N>) -> Point<N> {
        let left = turn.e * turn.aside;
        Point::<N> {
            x: self.x + (self.c * turn.ahead - self.s * left),
            y: self.y + (self.s * turn.ahead + self.c * left),
            z: self.z + self.t * turn.arc,
            c: self.c * turn.cos - self.s * turn.sin,
            s: self.s * turn.cos + self.c * turn.sin,
            t: self.t.copy(),
        }
    }

    pub fn r2(&self) -> Real<N> {
        self.x.square() + self.y.square()
    }

    /// The position along the direction.
    pub fn forward(&self) -> Real<N> {
        self.x * self.c + self.y * self.s
    }

    /// The position to the left of it.
    pub fn leftward(&self) -> Real<N> {
        self.y * self.c - self.x * self.s
    }

    /// That of a hit near the point, where the curvature is twice `half_e`.
    pub fn residual(&self, half_e: Real<N>, x: Real<N>, y: Real<N>, z: Real<N>) -> Residual<N> {
        let (dx, dy) = (x - self.x, y - self.y);
        let ahead = dx * self.c + dy * self.s;
        Residual::<N> {
            a: dy * self.c - dx * self.s - half_e * ahead.square(),
            b: z - self.z - self.t * ahead,
            ahead,
        }
    }
}

/// A covariance of the residuals a and b.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Errors<N: Size> {
    pub aa: Real<N>,
    pub ab: Real<N>,
    pub bb: Real<N>,
}

#[cube]
impl<N: Size> Errors<N> {
    pub fn plus(&self, aa: Real<N>, ab: Real<N>, bb: Real<N>) -> Errors<N> {
        Errors::<N> { aa: self.aa + aa, ab: self.ab + ab, bb: self.bb + bb }
    }

    pub fn determinant(&self) -> Real<N> {
        self.aa * self.bb - self.ab.square()
    }

    pub fn inverse_determinant(&self) -> Real<N> {
        self.determinant().at_least(1e-30f32).recip()
    }
}
