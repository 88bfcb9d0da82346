//! Moving a track along its helix. Nothing here divides by the curvature.

use std::f64::consts::PI;

use hitcube_core::prelude::*;

use super::params::{BX, BY, BZ, POLYNOMIALS, Params, Polynomial, param};
use super::track::{Track, TrackExpand, cosine};
use crate::Status;
use crate::constants::{GAUSS_OFFSET, MAX_SINE};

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

#[cube]
fn polynomial<F: Float, N: Size>(
    math: &Math,
    params: &[F],
    #[comptime] component: u32,
    x: Number<F, N>,
    y: Number<F, N>,
    z: Number<F, N>,
) -> Number<F, N> {
    let c = Polynomial::<F>::rows(comptime![POLYNOMIALS + component * Polynomial::<f64>::WORDS]);
    let with_x = param::<F, N>(math, params, c.x)
        + param::<F, N>(math, params, c.xx) * x
        + param::<F, N>(math, params, c.xy) * y
        + param::<F, N>(math, params, c.xz) * z;
    let with_y = param::<F, N>(math, params, c.y)
        + param::<F, N>(math, params, c.yy) * y
        + param::<F, N>(math, params, c.yz) * z;
    let with_z = param::<F, N>(math, params, c.z) + param::<F, N>(math, params, c.zz) * z;
    (param::<F, N>(math, params, c.constant) + with_x * x + with_y * y + with_z * z)
        * param::<F, N>(math, params, Params::<F>::rows(0u32).bending)
}

/// The varying field at a point, both in the frame of this sine and cosine, as curvatures for each unit of q.
#[cube]
pub fn bending_at<F: Float, N: Size>(
    math: &Math,
    params: &[F],
    sin: Number<F, N>,
    cos: Number<F, N>,
    x: Number<F, N>,
    y: Number<F, N>,
    z: Number<F, N>,
) -> (Number<F, N>, Number<F, N>, Number<F, N>) {
    let (global_x, global_y) = (x * cos - y * sin, x * sin + y * cos);
    let bx = polynomial::<F, N>(math, params, BX, global_x, global_y, z);
    let by = polynomial::<F, N>(math, params, BY, global_x, global_y, z);
    (
        bx * cos + by * sin,
        by * cos - bx * sin,
        polynomial::<F, N>(math, params, BZ, global_x, global_y, z),
    )
}

/// A varying field over one step: its mean across the beam, and its change from end to end.
#[derive(CubeType)]
struct FieldAlong<F: Float, N: Size> {
    mean_x: Number<F, N>,
    mean_y: Number<F, N>,
    change_x: Number<F, N>,
    change_y: Number<F, N>,
    change_z: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> FieldAlong<F, N> {
    fn none(zero: Number<F, N>) -> FieldAlong<F, N> {
        FieldAlong::<F, N> {
            mean_x: zero,
            mean_y: zero,
            change_x: zero,
            change_y: zero,
            change_z: zero,
        }
    }
}

/// The length of an arc over that of its chord, for this sine of half its angle.
#[cube]
fn arc_over_chord<F: Float, N: Size>(sine: Number<F, N>) -> Number<F, N> {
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
struct Jacobian<F: Float, N: Size> {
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
    fn new_y(&self, y: Number<F, N>, s: Number<F, N>, q: Number<F, N>) -> Number<F, N> {
        self.y_y * y + self.y_s * s + self.y_q * q
    }

    fn new_z(
        &self,
        y: Number<F, N>,
        z: Number<F, N>,
        s: Number<F, N>,
        t: Number<F, N>,
        q: Number<F, N>,
    ) -> Number<F, N> {
        (z + self.z_t * t) + (self.z_y * y + self.z_s * s + self.z_q * q)
    }

    fn new_s(&self, y: Number<F, N>, s: Number<F, N>, q: Number<F, N>) -> Number<F, N> {
        self.s_y * y + self.s_s * s + self.s_q * q
    }
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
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

    /// Moves the lanes of `moves` to the plane of `to_x` in the frame `to_alpha`.
    pub fn step_to_plane(
        &mut self,
        math: &Math,
        params: &[F],
        to_alpha: Number<F, N>,
        to_x: Number<F, N>,
        moves: Mask<N>,
        #[comptime] field_varies: bool,
    ) {
        let (alpha, x) = (moves.select(to_alpha, self.alpha), moves.select(to_x, self.x));
        let (sin, cos) = turn_between::<F, N>(self.alpha, alpha).sin_cos();
        let (t, c) = (self.t.copy(), cosine::<F, N>(self.s));
        let (x1, y1) = (self.x * cos + self.y * sin, self.y * cos - self.x * sin);
        let (s1, c1) = (self.s * cos - c * sin, c * cos + self.s * sin);
        self.fail(lanes::not::<N>(c1.greater_than(0.0f64)), Status::TurnedBack);
        self.check_sine(s1);
        let (dx, inv_c1) = (x - x1, c1.recip());

        let mut field = FieldAlong::<F, N>::none(t.constant(0.0f64));
        if field_varies {
            let path = dx * inv_c1;
            let (frame_sin, frame_cos) = alpha.sin_cos();
            let (early, late) = (comptime![0.5 - GAUSS_OFFSET], comptime![0.5 + GAUSS_OFFSET]);
            let (x_a, y_a, z_a) = bending_at::<F, N>(
                math,
                params,
                frame_sin,
                frame_cos,
                x1 + dx * early,
                y1 + s1 * path * early,
                self.z + t * path * early,
            );
            let (x_b, y_b, z_b) = bending_at::<F, N>(
                math,
                params,
                frame_sin,
                frame_cos,
                x1 + dx * late,
                y1 + s1 * path * late,
                self.z + t * path * late,
            );
            let per_step = comptime![0.5 / GAUSS_OFFSET];
            field.mean_x = (x_a + x_b) * 0.5f64;
            field.mean_y = (y_a + y_b) * 0.5f64;
            field.change_x = (x_b - x_a) * per_step;
            field.change_y = (y_b - y_a) * per_step;
            field.change_z = (z_b - z_a) * per_step;
            self.bending = moves.select((z_a + z_b) * 0.5f64, self.bending);
        }
        let k = self.bending * self.reference_q;
        let s2 = s1 + k * dx;
        self.check_sine(s2);
        let c2 = cosine::<F, N>(s2);
        let (inv_c2, inv_sum) = (c2.recip(), (c1 + c2).recip());
        let slope = (s1 + s2) * inv_sum;
        let secant = (slope.square() + 1.0f64).sqrt();
        let (dy, chord) = (slope * dx, dx * secant);
        let arc = chord * arc_over_chord::<F, N>(k * chord * 0.5f64);

        let (lever, inv_c1_c2, turn) = (dx * c1 + s1 * dy, inv_c1 * inv_c2, k * arc);
        let (y_by_s, z_by_s) = (lever * inv_c1_c2, t * dy * inv_c1_c2);
        let (s_y, s_s, s_q) = (-k * sin, c1 / c, self.bending * dx);
        let sag = (turn.square() * comptime![1.0f64 / 5040.0] - comptime![1.0f64 / 120.0])
            * turn.square()
            + comptime![1.0f64 / 6.0];
        let jacobian = Jacobian::<F, N> {
            y_y: c / c1 + y_by_s * s_y,
            y_s: y_by_s * s_s,
            y_q: s_q * lever * (inv_c2 * inv_sum),
            z_y: z_by_s * s_y - t * sin * inv_c1,
            z_s: z_by_s * s_s,
            z_t: arc,
            z_q: self.bending
                * t
                * (s2 * chord.square() * inv_c2 * 0.5f64 - turn * arc.square() * sag),
            s_y,
            s_s,
            s_q,
        };
        let excess_q = self.q - self.reference_q;
        self.alpha = alpha;
        self.x = x;
        self.y = y1 + (dy + jacobian.y_q * excess_q);
        self.z += t * arc + jacobian.z_q * excess_q;
        self.s = s2 + s_q * excess_q;
        self.transport_covariance(&jacobian);

        if field_varies {
            // The field across the beam, to first order. A kick that comes late in the step has
            // less time to move the track.
            let kick = -self.reference_q * arc / secant;
            let across = kick * (field.mean_y - field.mean_x * slope);
            let (swing, rise) =
                (t * kick * (field.mean_x + field.mean_y * slope), (t.square() + 1.0f64) * across);
            let late_swing =
                kick * (t * (field.change_x + field.change_y * slope) - field.change_z * secant);
            let late_rise =
                kick * (t.square() + 1.0f64) * (field.change_y - field.change_x * slope);
            let aside = arc * (swing * 0.5f64 - late_swing * comptime![1.0f64 / 12.0]) * inv_c2;
            self.y += aside;
            self.z += arc * (rise * 0.5f64 - late_rise * comptime![1.0f64 / 12.0]) + t * s2 * aside;
            self.s += c2 * swing;
            self.t += rise;
            self.q += self.q * t * across;
            self.reference_q += self.reference_q * t * across;
        }
        let s = self.s.copy();
        self.check_sine(s);
    }
}
