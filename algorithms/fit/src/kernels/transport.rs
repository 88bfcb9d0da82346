//! Moving a track along its helix. Nothing here divides by the curvature.

use std::f64::consts::PI;

use hitcube_core::prelude::*;

use super::field::FieldAlong;
use super::nodes::Node;
use super::params::Model;
use super::track::{Track, TrackExpand, cosine};
use crate::Status;
use crate::constants::{MAX_HOLE_TURN, MAX_SINE, MIN_COSINE, OBLIQUE_REACH};

/// Half a turn as an `f32`, and what that leaves of a whole one.
const ROUGH_PI: f64 = std::f32::consts::PI as f64;
const REST_OF_TURN: f64 = 2.0 * (PI - ROUGH_PI);

/// `to` minus `from`. Across the seam at ±π, a plain difference would lose the digits that
/// place a hit at 40 cm.
#[cube]
pub fn turn_between<F: Float, N: Size>(from: Number<F, N>, to: Number<F, N>) -> Number<F, N> {
    let plain = to - from;
    let turns = to.constant(1.0f64).or_zero(plain.greater_than(PI))
        - to.constant(1.0f64).or_zero(plain.less_than(comptime![-PI]));
    (to - turns * ROUGH_PI) - (from + turns * ROUGH_PI) - turns * REST_OF_TURN
}

/// The length of an arc over that of its chord, for this sine of half its angle.
#[cube]
pub fn arc_over_chord<F: Float, N: Size>(sine: Number<F, N>) -> Number<F, N> {
    let square = sine.square();
    let mut ratio = ((square * comptime![15.0f64 / 336.0] + comptime![3.0f64 / 40.0]) * square
        + comptime![1.0f64 / 6.0])
        * square
        + 1.0f64;
    let is_wide = square.greater_than(0.01f64);
    if lanes::any::<N>(is_wide) {
        ratio = is_wide.select(sine.atan2(cosine::<F, N>(sine)) / sine, ratio);
    }
    ratio
}

/// The elements of a step's Jacobian that are not those of the identity: `y_s` is dy/ds.
#[derive(CubeType)]
pub struct Jacobian<F: Float, N: Size> {
    y_y: Number<F, N>,
    y_s: Number<F, N>,
    y_q: Number<F, N>,
    z_y: Number<F, N>,
    z_s: Number<F, N>,
    z_t: Number<F, N>,
    z_q: Number<F, N>,
    s_y: Number<F, N>,
    s_s: Number<F, N>,
    s_q: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Jacobian<F, N> {
    pub fn new_y(&self, y: Number<F, N>, s: Number<F, N>, q: Number<F, N>) -> Number<F, N> {
        self.y_y * y + self.y_s * s + self.y_q * q
    }

    pub fn new_z(
        &self,
        y: Number<F, N>,
        z: Number<F, N>,
        s: Number<F, N>,
        t: Number<F, N>,
        q: Number<F, N>,
    ) -> Number<F, N> {
        (z + self.z_t * t) + (self.z_y * y + self.z_s * s + self.z_q * q)
    }

    pub fn new_s(&self, y: Number<F, N>, s: Number<F, N>, q: Number<F, N>) -> Number<F, N> {
        self.s_y * y + self.s_s * s + self.s_q * q
    }
}

/// A track's point and direction across the beam, in the frame that it goes to.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Start<F: Float, N: Size> {
    /// Of the angle by which that frame is turned from the track's.
    pub sin: Number<F, N>,
    pub cos: Number<F, N>,
    pub x: Number<F, N>,
    pub y: Number<F, N>,
    pub s: Number<F, N>,
    pub c: Number<F, N>,
}

/// The arc from a [`Start`] to a plane of constant x, which it meets going outwards.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Leg<F: Float, N: Size> {
    pub dx: Number<F, N>,
    pub dy: Number<F, N>,
    /// The direction at its end.
    pub s: Number<F, N>,
    pub c: Number<F, N>,
    /// The tangent of half its turn, over the curvature.
    pub half_tangent: Number<F, N>,
    /// Twice the cosine of half its turn.
    pub span: Number<F, N>,
    /// Both are negative for a step backwards.
    pub chord: Number<F, N>,
    pub arc: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Start<F, N> {
    /// The leg of curvature `k` to the plane of `x`.
    pub fn leg(&self, k: Number<F, N>, x: Number<F, N>) -> Leg<F, N> {
        let dx = x - self.x;
        let s = self.s + k * dx;
        let c = cosine::<F, N>(s);
        let (sines, cosines) = (self.s + s, self.c + c);
        // The two forms are equal. The first would be 0 / 0 for a chord along the plane.
        let heads_away = self.c.less_than(0.0f64);
        let half_tangent = heads_away.select(self.c - c, dx)
            / heads_away.select(at_least_tiny::<F, N>(k * sines), cosines);
        let span = (sines.square() + cosines.square()).sqrt();
        let chord = half_tangent * span;
        let arc = chord * arc_over_chord::<F, N>(k * chord * 0.5f64);
        Leg::<F, N> { dx, dy: sines * half_tangent, s, c, half_tangent, span, chord, arc }
    }
}

/// `value`, unless that is too near 0 to divide by.
#[cube]
pub fn at_least_tiny<F: Float, N: Size>(value: Number<F, N>) -> Number<F, N> {
    value.abs().greater_than(1e-12f64).select(value, value.constant(1e-12f64))
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    pub fn start_in(&self, alpha: Number<F, N>) -> Start<F, N> {
        let (sin, cos) = turn_between::<F, N>(self.alpha, alpha).sin_cos();
        let c = cosine::<F, N>(self.s);
        Start::<F, N> {
            sin,
            cos,
            x: self.x * cos + self.y * sin,
            y: self.y * cos - self.x * sin,
            s: self.s * cos - c * sin,
            c: c * cos + self.s * sin,
        }
    }

    /// The frame along the track where it crosses `z`, its x there, and the lanes in which it
    /// gets that far.
    pub fn disk_crossing(&self, z: Number<F, N>) -> (Number<F, N>, Number<F, N>, Mask<N>) {
        let (k, c) = (self.bending * self.reference_q, cosine::<F, N>(self.s));
        let arc = (z - self.z) / at_least_tiny::<F, N>(self.t);
        let reaches = (k * arc).abs().less_than(MAX_HOLE_TURN).vec_and(arc.abs().less_than(1e4f64));
        let turn = (k * arc).or_zero(reaches);
        let (sin, cos) = turn.sin_cos();
        let ahead = turn.abs().greater_than(1e-6f64).select(sin / at_least_tiny::<F, N>(k), arc);
        let x = (self.x * c + self.y * self.s) * cos + (self.y * c - self.x * self.s) * sin + ahead;
        (self.alpha + self.s.atan2(c) + turn, x, reaches)
    }

    /// The azimuth at which the track crosses `radius`, and the lanes in which it does. For a
    /// radius of 0, it is that of the momentum nearest the origin.
    pub fn crossing(&self, radius: Number<F, N>) -> (Number<F, N>, Mask<N>) {
        let (k, c) = (self.bending * self.reference_q, cosine::<F, N>(self.s));
        let moment = self.x * self.s - self.y * c
            + k * (radius.square() - self.x.square() - self.y.square()) * 0.5f64;
        let sine = (moment / radius.at_least(1e-6f64)).or_zero(radius.greater_than(0.0f64));
        let reaches = sine.abs().less_than(MAX_SINE);
        let (u, v) = (k * self.x - self.s, k * self.y + c);
        let (to_u, to_v) = (k * radius - sine, cosine::<F, N>(sine.or_zero(reaches)));
        (self.alpha + (to_u * v - to_v * u).atan2(to_u * u + to_v * v), reaches)
    }

    /// C becomes J C Jᵀ.
    fn transport_covariance(&mut self, j: &Jacobian<F, N>) {
        // The covariances of each new parameter with the old ones.
        let (y_y, y_s) = (j.new_y(self.yy, self.sy, self.qy), j.new_y(self.sy, self.ss, self.qs));
        let (y_t, y_q) = (j.new_y(self.ty, self.ts, self.qt), j.new_y(self.qy, self.qs, self.qq));
        let (s_y, s_s) = (j.new_s(self.yy, self.sy, self.qy), j.new_s(self.sy, self.ss, self.qs));
        let (s_t, s_q) = (j.new_s(self.ty, self.ts, self.qt), j.new_s(self.qy, self.qs, self.qq));
        let z_y = j.new_z(self.yy, self.zy, self.sy, self.ty, self.qy);
        let z_z = j.new_z(self.zy, self.zz, self.sz, self.tz, self.qz);
        let z_s = j.new_z(self.sy, self.sz, self.ss, self.ts, self.qs);
        let z_t = j.new_z(self.ty, self.tz, self.ts, self.tt, self.qt);
        let z_q = j.new_z(self.qy, self.qz, self.qs, self.qt, self.qq);
        self.yy = j.new_y(y_y, y_s, y_q);
        self.zy = j.new_y(z_y, z_s, z_q);
        self.zz = j.new_z(z_y, z_z, z_s, z_t, z_q);
        self.sy = j.new_y(s_y, s_s, s_q);
        self.sz = j.new_s(z_y, z_s, z_q);
        self.ss = j.new_s(s_y, s_s, s_q);
        self.ty = y_t;
        self.tz = z_t;
        self.ts = s_t;
        self.qy = y_q;
        self.qz = z_q;
        self.qs = s_q;
    }

    fn note_jacobian(&mut self, j: &Jacobian<F, N>) {
        let node = Node::<F>::rows(0u32);
        self.node.set(node.y_y, j.y_y);
        self.node.set(node.y_s, j.y_s);
        self.node.set(node.y_q, j.y_q);
        self.node.set(node.z_y, j.z_y);
        self.node.set(node.z_s, j.z_s);
        self.node.set(node.z_t, j.z_t);
        self.node.set(node.z_q, j.z_q);
        self.node.set(node.s_y, j.s_y);
        self.node.set(node.s_s, j.s_s);
        self.node.set(node.s_q, j.s_q);
    }

    /// Moves the lanes of `moves` to the plane of `to_x` in the frame `to_alpha`.
    pub fn step_to_plane(
        &mut self,
        math: &Math,
        params: &[F],
        to_alpha: Number<F, N>,
        to_x: Number<F, N>,
        moves: Mask<N>,
        #[comptime] model: Model,
    ) {
        let (alpha, x) = (moves.select(to_alpha, self.alpha), moves.select(to_x, self.x));
        let (start, t, c) = (self.start_in(alpha), self.t.copy(), cosine::<F, N>(self.s));
        let mut field = FieldAlong::<F, N>::none(t.constant(0.0f64));
        if comptime![model.field_varies] {
            // In the last field the track may miss the plane, so the guess is held to it.
            let gap = x - start.x;
            let end = start.s + self.bending * self.reference_q * gap;
            let held = end.at_most(MAX_SINE).at_least(comptime![-MAX_SINE]);
            let k = self.bending * self.reference_q + (held - end) / at_least_tiny::<F, N>(gap);
            field.sample(math, params, alpha, start, self.z, t, start.leg(k, x), model);
            self.bending = moves.select(field.mean_z, self.bending);
        }
        let k = self.bending * self.reference_q;
        let leg = start.leg(k, x);
        let reach = (self.x.abs() + self.y.abs() + x.abs()) * OBLIQUE_REACH;
        let misses = leg
            .s
            .abs()
            .greater_than(MAX_SINE)
            .or(start.c.less_than(MIN_COSINE).vec_and(leg.chord.abs().greater_than(reach)));
        self.fail(misses.vec_and(start.c.less_equal(0.0f64)), Status::TurnedBack);
        self.fail(misses, Status::TooSteep);

        let (inv_c2, lever, turn) =
            (leg.c.recip(), leg.dx * start.c + start.s * leg.dy, k * leg.arc);
        let inv_c_c2 = inv_c2 / c;
        let sag = (turn.square() * comptime![1.0f64 / 5040.0] - comptime![1.0f64 / 120.0])
            * turn.square()
            + comptime![1.0f64 / 6.0];
        let mut jacobian = Jacobian::<F, N> {
            y_y: start.cos - start.sin * leg.s * inv_c2,
            y_s: lever * inv_c_c2,
            y_q: self.bending * leg.half_tangent * lever * inv_c2,
            z_y: -t * start.sin * inv_c2,
            z_s: t * leg.dy * inv_c_c2,
            z_t: leg.arc,
            z_q: self.bending
                * t
                * (leg.s * leg.chord.square() * inv_c2 * 0.5f64 - turn * leg.arc.square() * sag),
            s_y: -k * start.sin,
            s_s: start.c / c,
            s_q: self.bending * leg.dx,
        };
        let kicks = field.kicks(start, leg, t, inv_c2);
        if comptime![model.is_tracker] {
            // Near a coil's end, the field across the beam undoes much of a forward track's bend.
            jacobian.y_q += kicks.y;
            jacobian.z_q += kicks.z;
            jacobian.s_q += kicks.s;
        }
        let excess_q = self.q - self.reference_q;
        self.alpha = alpha;
        self.x = x;
        self.y = start.y + (leg.dy + jacobian.y_q * excess_q);
        self.z += t * leg.arc + jacobian.z_q * excess_q;
        self.s = leg.s + jacobian.s_q * excess_q;
        if comptime![model.is_vacuum] {
            self.root.transport(&jacobian);
        } else {
            self.transport_covariance(&jacobian);
        }
        self.note_jacobian(&jacobian);

        if comptime![model.field_varies] {
            let q = self.reference_q.copy();
            self.y += kicks.y * q;
            self.z += kicks.z * q;
            self.s += kicks.s * q;
            self.t += kicks.t * q;
            self.q += self.q * kicks.growth * q;
            self.reference_q += q * kicks.growth * q;
        }
        let s = self.s.copy();
        self.check_sine(s);
    }
}
