//! Hits on any plane. States stay on planes of constant x, and the update is made in the sensor's
//! own coordinates, since a strip's covariance in y and z would be nearly singular.

use std::f64::consts::FRAC_PI_2;

use hitcube_core::prelude::*;

use super::hits::{Hits, widened};
use super::nodes::Node;
use super::resolved::{HOLE, HeaderLanes, ROW, Tiled};
use super::track::{Track, TrackExpand, cosine};
use super::transport::{Start, at_least_tiny};
use crate::Status;
use crate::constants::{AXIS_TOLERANCE, MAX_PATH, MAX_SINE, TURN_COSINE};
use crate::data::hit::{Axes, AxesLanes};

const AXIS_TOLERANCE_BITS: u32 = AXIS_TOLERANCE.to_bits();

/// A hit's position and the axes u and v of its sensor, in the frame of its state.
#[derive(CubeType)]
pub struct Sensors<F: Float, N: Size> {
    x: Number<F, N>,
    y: Number<F, N>,
    ux: Number<F, N>,
    uy: Number<F, N>,
    uz: Number<F, N>,
    vx: Number<F, N>,
    vy: Number<F, N>,
    vz: Number<F, N>,
}

/// The lanes whose axes are all zero.
#[cube]
fn is_implied<N: Size>(axes: AxesLanes<N>) -> Mask<N> {
    let u = axes.ux.abs_bits() | axes.uy.abs_bits() | axes.uz.abs_bits();
    (u | axes.vx.abs_bits() | axes.vy.abs_bits() | axes.vz.abs_bits()).equal(&words::<N>(0))
}

/// The lanes whose road has a hit with axes that are not perpendicular unit vectors.
#[cube]
pub fn check_axes<N: Size>(
    math: &Math,
    axes: &[Packed<Axes>],
    resolved: &[u32],
    at: Tiled,
    header: &HeaderLanes<N>,
    slots: u32,
) -> Mask<N> {
    let mut worst = words::<N>(0);
    for slot in 0..slots {
        let entry = at.load_slot::<N>(resolved, slot);
        let is_hit = header.spans(slot).vec_and(entry.less_than(&words::<N>(HOLE)));
        let rows = select_many(is_hit, entry & words::<N>(ROW), words::<N>(0));
        let it = AxesLanes::<N>::gather(math, axes, rows);
        let of_u = it.ux.square() + it.uy.square() + it.uz.square() - 1.0f64;
        let of_v = it.vx.square() + it.vy.square() + it.vz.square() - 1.0f64;
        let between = it.ux * it.vx + it.uy * it.vy + it.uz * it.vz;
        let error = max(max(of_u.abs_bits(), of_v.abs_bits()), between.abs_bits());
        worst = select_many(
            is_hit.vec_and(lanes::not::<N>(is_implied::<N>(it))),
            max(worst, error),
            worst,
        );
    }
    worst.greater_than(&words::<N>(AXIS_TOLERANCE_BITS))
}

#[cube]
impl<F: Float, N: Size> Sensors<F, N> {
    /// Planes of constant x.
    pub fn of_barrel(hit: Hits<F, N>) -> Sensors<F, N> {
        let (zero, one) = (hit.x.constant(0.0f64), hit.x.constant(1.0f64));
        Sensors::<F, N> {
            x: hit.x,
            y: hit.y,
            ux: zero,
            uy: one,
            uz: zero,
            vx: zero,
            vy: zero,
            vz: one,
        }
    }

    /// Takes the `axes` at `rows`. A disk without any has those of the azimuth and the radius.
    pub fn gather(&mut self, math: &Math, axes: &[Packed<Axes>], rows: Words<N>, is_disk: Mask<N>) {
        let own = AxesLanes::<N>::gather(math, axes, rows);
        let implied = is_implied::<N>(own);
        let inv_r = (self.x.square() + self.y.square()).at_least(1e-12f64).sqrt().recip();
        let (cos, sin) = ((self.x * inv_r).or_zero(is_disk), (self.y * inv_r).or_zero(is_disk));
        let upright = cos.constant(1.0f64).or_zero(lanes::not::<N>(is_disk));
        self.ux = implied.select(-sin, widened::<F, N>(math, own.ux));
        self.uy = implied.select(cos + upright, widened::<F, N>(math, own.uy));
        self.uz = widened::<F, N>(math, own.uz);
        self.vx = implied.select(cos, widened::<F, N>(math, own.vx));
        self.vy = implied.select(sin, widened::<F, N>(math, own.vy));
        self.vz = implied.select(upright, widened::<F, N>(math, own.vz));
    }

    /// Turns the frame by the angle of this sine and cosine.
    fn turn(&mut self, sin: Number<F, N>, cos: Number<F, N>) {
        let (x, ux, vx) = (self.x.copy(), self.ux.copy(), self.vx.copy());
        self.x = x * cos + self.y * sin;
        self.y = self.y * cos - x * sin;
        self.ux = ux * cos + self.uy * sin;
        self.uy = self.uy * cos - ux * sin;
        self.vx = vx * cos + self.vy * sin;
        self.vy = self.vy * cos - vx * sin;
    }
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// The frame and the x of the state at `hit`. It turns `sensor` into that frame.
    pub fn aim_at(
        &self,
        sensor: &mut Sensors<F, N>,
        hit: Hits<F, N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let (from, k) = (self.start_in(hit.alpha), self.bending * self.reference_q);
        // The direction at the hit. Where it is steep, the frame turns by the nearest quarter turns.
        let (s, c) = (from.s + k * (hit.x - from.x), from.c - k * (hit.y - from.y));
        let (one, is_steep) = (s.constant(1.0f64), c.less_than(TURN_COSINE));
        let is_reversed = is_steep.vec_and((-c).greater_than(s.abs()));
        let is_sideways = is_steep.vec_and(lanes::not::<N>(is_reversed));
        let sin = s.less_than(0.0f64).select(-one, one).or_zero(is_sideways);
        let cos = one.or_zero(lanes::not::<N>(is_steep)) - one.or_zero(is_reversed);
        let half_turn = hit.alpha.less_than(0.0f64).select(one + one, -one - one);
        let alpha = hit.alpha + (sin + half_turn.or_zero(is_reversed)) * FRAC_PI_2;
        sensor.turn(sin, cos);
        let start = Start::<F, N> {
            sin,
            cos,
            x: from.x * cos + from.y * sin,
            y: from.y * cos - from.x * sin,
            s: from.s * cos - from.c * sin,
            c: from.c * cos + from.s * sin,
        };

        // The track may cross a long strip far from its centre, and the state goes there.
        let leg = start.leg(k, sensor.x);
        let nx = sensor.uy * sensor.vz - sensor.uz * sensor.vy;
        let ny = sensor.uz * sensor.vx - sensor.ux * sensor.vz;
        let nz = sensor.ux * sensor.vy - sensor.uy * sensor.vx;
        let height = ny * (sensor.y - start.y - leg.dy) + nz * (hit.z - self.z - self.t * leg.arc);
        let shift = height * leg.c / at_least_tiny::<F, N>(nx * leg.c + ny * leg.s + nz * self.t);
        let most = hit.zz.sqrt() * sensor.vx.abs() * 2.0f64;
        let held = shift.at_most(most).at_least(-most).or_zero(leg.s.abs().less_than(MAX_SINE));
        (alpha, sensor.x + held)
    }

    /// The covariance once (y, z) is replaced by (a y + b z, c y + d z).
    fn mix_positions(
        &mut self,
        a: Number<F, N>,
        b: Number<F, N>,
        c: Number<F, N>,
        d: Number<F, N>,
    ) {
        if comptime![self.is_vacuum] {
            self.root.mix(a, b, c, d);
        }
        let (y_y, y_z) = (a * self.yy + b * self.zy, a * self.zy + b * self.zz);
        let (z_y, z_z) = (c * self.yy + d * self.zy, c * self.zy + d * self.zz);
        let (sy, ty, qy) = (self.sy.copy(), self.ty.copy(), self.qy.copy());
        self.yy = a * y_y + b * y_z;
        self.zy = c * y_y + d * y_z;
        self.zz = c * z_y + d * z_z;
        self.sy = a * sy + b * self.sz;
        self.sz = c * sy + d * self.sz;
        self.ty = a * ty + b * self.tz;
        self.tz = c * ty + d * self.tz;
        self.qy = a * qy + b * self.qz;
        self.qz = c * qy + d * self.qz;
    }

    /// [`Track::update`] for a hit on any plane. It also gives the path through a plane of
    /// constant x over that through the sensor.
    pub fn update_on_plane(
        &mut self,
        sensor: &Sensors<F, N>,
        hit: Hits<F, N>,
        has_hit: Mask<N>,
        is_used: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let (inv_c, one) = (cosine::<F, N>(self.s).recip(), self.s.constant(1.0f64));
        let (y_slope, z_slope) = (self.s * inv_c, self.t * inv_c);
        // The axes, projected along the track onto the plane of the state.
        let (uy, uz) = (
            has_hit.select(sensor.uy - sensor.ux * y_slope, one),
            (sensor.uz - sensor.ux * z_slope).or_zero(has_hit),
        );
        let (vy, vz) = (
            (sensor.vy - sensor.vx * y_slope).or_zero(has_hit),
            has_hit.select(sensor.vz - sensor.vx * z_slope, one),
        );
        let facing = uy * vz - vy * uz;
        let path_squared = y_slope.square() + z_slope.square() + 1.0f64;
        let is_grazing =
            path_squared.greater_than(facing.square() * comptime![MAX_PATH * MAX_PATH]);
        self.fail(has_hit.vec_and(is_grazing), Status::TooSteep);

        let (inverse, dx, y, z) = (facing.recip(), sensor.x - self.x, self.y.copy(), self.z.copy());
        let (dy, dz) = (sensor.y - y - dx * y_slope, hit.z - z - dx * z_slope);
        let local = Hits::<F, N> {
            alpha: hit.alpha,
            x: hit.x,
            y: (vz * dy - vy * dz) * inverse,
            z: (uy * dz - uz * dy) * inverse,
            yy: hit.yy,
            yz: hit.yz,
            zz: hit.zz,
            layer: hit.layer,
            is_strip: hit.is_strip,
        };
        self.mix_positions(vz * inverse, -vy * inverse, -uz * inverse, uy * inverse);
        self.y = one.constant(0.0f64);
        self.z = one.constant(0.0f64);
        let chi2 = self.update(local, is_used);
        let node = Node::<F>::rows(0u32);
        self.node.set(node.u_y, vz * inverse);
        self.node.set(node.u_z, -vy * inverse);
        self.node.set(node.v_y, -uz * inverse);
        self.node.set(node.v_z, uy * inverse);
        let (along_u, along_v) = (self.y.copy(), self.z.copy());
        self.y = y + (uy * along_u + vy * along_v);
        self.z = z + (uz * along_u + vz * along_v);
        self.mix_positions(uy, vy, uz, vz);
        (chi2, facing.abs())
    }
}
