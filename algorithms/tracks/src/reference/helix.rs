//! Points on helices, and the short polynomials that stand for the functions that they need.

use std::f32::consts::{LN_2, TAU};

use super::index::Hit;
use crate::constants::{ARCSINE, ARCTANGENT, LOGARITHM, SINE, TAIL_DEGREES, TAIL_POWER, VERSINE};

pub fn square(value: f32) -> f32 {
    value * value
}

/// `terms` has the lowest power first.
pub fn polynomial(x: f32, terms: &[f32]) -> f32 {
    terms.iter().copied().rev().reduce(|sum, term| sum * x + term).unwrap_or(0.0)
}

/// The natural logarithm of a positive number.
pub fn ln(value: f32) -> f32 {
    let bits = value.abs().to_bits();
    let (exponent, mantissa) =
        ((bits >> 23) as f32, f32::from_bits(bits & 0x7f_ffff | 1f32.to_bits()));
    (exponent - 127.0) * LN_2 + polynomial(mantissa - 1.0, LOGARITHM)
}

/// What a χ² takes from a hit's gain.
pub fn penalty(chi2: f32) -> f32 {
    ln(chi2 * (1.0 / TAIL_DEGREES) + 1.0) * TAIL_POWER
}

/// The azimuth of a point in turns, from 0 to 1. The x axis is at one half.
pub fn turns(x: f32, y: f32) -> f32 {
    let tangent = x.abs().min(y.abs()) / x.abs().max(y.abs()).max(1e-12);
    let octant = tangent * polynomial(square(tangent), ARCTANGENT) * (1.0 / TAU);
    let quadrant = if y.abs() > x.abs() { 0.25 - octant } else { octant };
    let half = if x < 0.0 { 0.5 - quadrant } else { quadrant };
    if y < 0.0 { 0.5 - half } else { 0.5 + half }
}

/// The arc of curvature `e` over a `chord`.
pub fn arc_over(chord: f32, e: f32) -> f32 {
    chord * polynomial(square(chord * e * 0.5).min(0.9), ARCSINE)
}

/// The cosine of the angle to the radius at `r`, of a track of curvature `e` from the beam line.
pub fn radial_cosine(e: f32, r: f32) -> f32 {
    (1.0 - square(e * r * 0.5)).max(0.01).sqrt()
}

/// 1 / `value`, where that may be 0.
pub fn inverse(value: f32) -> f32 {
    1.0 / if value.abs() > 1e-6 { value } else { 1e-6 }
}

/// The distance between two hits across the beam.
pub fn chord(from: &Hit, to: &Hit) -> f32 {
    (square(to.x - from.x) + square(to.y - from.y)).max(1e-8).sqrt()
}

/// What an arc of curvature `e`, of up to two radians, does to a track.
#[derive(Debug, Clone, Copy)]
pub struct Turn {
    pub e: f32,
    pub arc: f32,
    /// How far it goes along its first direction, and how far to the left for each unit of `e`.
    pub ahead: f32,
    pub aside: f32,
    pub sin: f32,
    pub cos: f32,
}

impl Turn {
    pub fn new(e: f32, arc: f32) -> Self {
        let angle2 = square(e * arc);
        let (ahead, aside) =
            (arc * polynomial(angle2, SINE), square(arc) * polynomial(angle2, VERSINE));
        Self { e, arc, ahead, aside, sin: e * ahead, cos: 1.0 - square(e) * aside }
    }
}

/// A point of a track, its direction (`c`, `s`) across the beam, and its slope `t` along it.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub c: f32,
    pub s: f32,
    pub t: f32,
}

/// How far a hit lies to the left of a track, above it, and ahead of its point.
#[derive(Debug, Clone, Copy)]
pub struct Residual {
    pub a: f32,
    pub b: f32,
    pub ahead: f32,
}

impl Point {
    /// The point at `to` of the arc of curvature `e` and slope `t` that starts at `from`.
    pub fn end_of_arc(from: &Hit, to: &Hit, e: f32, inverse_chord: f32, t: f32) -> Self {
        let sin = (e * chord(from, to) * 0.5).clamp(-0.95, 0.95);
        let (cos, dx, dy) = ((1.0 - square(sin)).sqrt(), to.x - from.x, to.y - from.y);
        let (c, s) = ((dx * cos - dy * sin) * inverse_chord, (dy * cos + dx * sin) * inverse_chord);
        Self { x: to.x, y: to.y, z: to.z, c, s, t }
    }

    pub fn after(self, turn: Turn) -> Self {
        let (Self { x, y, z, c, s, t }, left) = (self, turn.e * turn.aside);
        let (x, y, z) =
            (x + (c * turn.ahead - s * left), y + (s * turn.ahead + c * left), z + t * turn.arc);
        Self { x, y, z, ..self }.turned(turn.cos, turn.sin)
    }

    /// The point a short way `ahead`, on a track of curvature `e`.
    pub fn nudged(self, e: f32, ahead: f32) -> Self {
        let (Self { x, y, z, c, s, t }, angle) = (self, e * ahead);
        let (x, y) = (x + ahead * (c - s * (angle * 0.5)), y + ahead * (s + c * (angle * 0.5)));
        Self { x, y, z: z + ahead * t, ..self }.turned(1.0, angle)
    }

    /// The point that is so far to the `left`.
    pub fn shifted(self, left: f32) -> Self {
        Self { x: self.x - self.s * left, y: self.y + self.c * left, ..self }
    }

    pub fn turned(self, cos: f32, sin: f32) -> Self {
        Self { c: self.c * cos - self.s * sin, s: self.s * cos + self.c * sin, ..self }
    }

    pub fn r2(self) -> f32 {
        square(self.x) + square(self.y)
    }

    /// The position along the direction.
    pub fn forward(self) -> f32 {
        self.x * self.c + self.y * self.s
    }

    /// The position to the left of it.
    pub fn leftward(self) -> f32 {
        self.y * self.c - self.x * self.s
    }

    /// That of a `hit` near the point, where the curvature is `e`.
    pub fn residual(self, e: f32, hit: &Hit) -> Residual {
        let (dx, dy) = (hit.x - self.x, hit.y - self.y);
        let ahead = dx * self.c + dy * self.s;
        let a = dy * self.c - dx * self.s - e * 0.5 * square(ahead);
        Residual { a, b: hit.z - self.z - self.t * ahead, ahead }
    }
}

/// A covariance of the residuals a and b.
#[derive(Debug, Clone, Copy)]
pub struct Errors {
    pub aa: f32,
    pub ab: f32,
    pub bb: f32,
}

impl Errors {
    pub fn plus(self, aa: f32, ab: f32, bb: f32) -> Self {
        Self { aa: self.aa + aa, ab: self.ab + ab, bb: self.bb + bb }
    }

    pub fn determinant(self) -> f32 {
        self.aa * self.bb - square(self.ab)
    }

    pub fn inverse_determinant(self) -> f32 {
        1.0 / self.determinant().max(1e-30)
    }

    pub fn inverse(self) -> Self {
        let factor = self.inverse_determinant();
        Self { aa: self.bb * factor, ab: -self.ab * factor, bb: self.aa * factor }
    }
}
