//! A field that varies, from polynomials or from a tracker's grid.

use hitcube_core::prelude::*;

use super::params::{BX, BY, BZ, FieldNode, Model, POLYNOMIALS, Params, Polynomial, param};
use super::transport::{Leg, Start};
use crate::constants::GAUSS_OFFSET;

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

/// The node below `place` among `count`, and the share of the way to the next.
#[cube]
fn node_below<F: Float, N: Size>(place: Number<F, N>, count: F) -> (Words<N>, Number<F, N>) {
    let last = place.with(Vector::<F, N>::new(count)) - 1.0f64;
    let inside = place.at_least(0.0f64).at_most(last);
    let below = inside.floor().at_most(last - 1.0f64);
    // The second limit is for a device that lets a NaN through the first.
    let node = Words::<N>::reinterpret(Vector::<i32, N>::cast_from(below.lanes));
    (min(node, words::<N>(u32::cast_from(count) - 2)), inside - below)
}

/// One field of the nodes around `node`, interpolated. A row has `columns` nodes.
#[cube]
fn interpolate<F: Float, N: Size>(
    params: &[F],
    field: Field<F, F>,
    node: Words<N>,
    columns: u32,
    along_r: Number<F, N>,
    along_z: Number<F, N>,
) -> Number<F, N> {
    let (one, next_row) = (words::<N>(1), node + words::<N>(columns));
    let near = along_r.with(field.gather::<N>(params, node));
    let near_outer = along_r.with(field.gather::<N>(params, node + one));
    let far = along_r.with(field.gather::<N>(params, next_row));
    let far_outer = along_r.with(field.gather::<N>(params, next_row + one));
    let (low, high) = (near + (near_outer - near) * along_r, far + (far_outer - far) * along_r);
    low + (high - low) * along_z
}

/// The varying field at a point, both in the frame `alpha`, as curvatures for each unit of q.
#[cube]
pub fn bending_at<F: Float, N: Size>(
    math: &Math,
    params: &[F],
    alpha: Number<F, N>,
    x: Number<F, N>,
    y: Number<F, N>,
    z: Number<F, N>,
    #[comptime] model: Model,
) -> (Number<F, N>, Number<F, N>, Number<F, N>) {
    let config = Params::<F>::rows(0u32);
    if comptime![model.is_tracker] {
        let per_cm = param::<F, N>(math, params, config.field_nodes_per_cm);
        let (rows, columns) =
            (config.field_rows.get(params, 0u32), config.field_columns.get(params, 0u32));
        let first_z = param::<F, N>(math, params, config.field_first_z);
        let (row, along_z) = node_below::<F, N>((z - first_z) * per_cm, rows);
        let (column, along_r) =
            node_below::<F, N>((x.square() + y.square()).sqrt() * per_cm, columns);
        let nodes = FieldNode::<F>::rows(u32::cast_from(config.field_start.get(params, 0u32)));
        let width = u32::cast_from(columns);
        let (node, bending) =
            (row * words::<N>(width) + column, param::<F, N>(math, params, config.bending));
        let outward =
            interpolate::<F, N>(params, nodes.outward, node, width, along_r, along_z) * bending;
        let along =
            interpolate::<F, N>(params, nodes.along, node, width, along_r, along_z) * bending;
        (outward * x, outward * y, along)
    } else {
        let (sin, cos) = alpha.sin_cos();
        let (global_x, global_y) = (x * cos - y * sin, x * sin + y * cos);
        let bx = polynomial::<F, N>(math, params, BX, global_x, global_y, z);
        let by = polynomial::<F, N>(math, params, BY, global_x, global_y, z);
        (
            bx * cos + by * sin,
            by * cos - bx * sin,
            polynomial::<F, N>(math, params, BZ, global_x, global_y, z),
        )
    }
}

/// A varying field over one step: its mean, and its change from end to end.
#[derive(CubeType)]
pub struct FieldAlong<F: Float, N: Size> {
    pub mean_x: Number<F, N>,
    pub mean_y: Number<F, N>,
    pub mean_z: Number<F, N>,
    pub change_x: Number<F, N>,
    pub change_y: Number<F, N>,
    pub change_z: Number<F, N>,
}

/// What a step adds to the helix in its mean Bz, for each unit of q.
#[derive(CubeType)]
pub struct Kicks<F: Float, N: Size> {
    pub y: Number<F, N>,
    pub z: Number<F, N>,
    pub s: Number<F, N>,
    pub t: Number<F, N>,
    /// What q gains, as a share of itself.
    pub growth: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> FieldAlong<F, N> {
    /// Those of `leg` at the slope `t`, to first order. `inv_c` is the inverse of the leg's last cosine.
    pub fn kicks(
        &self,
        start: Start<F, N>,
        leg: Leg<F, N>,
        t: Number<F, N>,
        inv_c: Number<F, N>,
    ) -> Kicks<F, N> {
        let (kick, w, inv_span) = (-leg.arc, t.square() + 1.0f64, leg.span.recip());
        let (sin, cos) = ((start.s + leg.s) * inv_span, (start.c + leg.c) * inv_span);
        let across = kick * (self.mean_y * cos - self.mean_x * sin);
        let (swing, rise) = (t * kick * (self.mean_x * cos + self.mean_y * sin), w * across);
        // A kick that comes late in the step has less time to move the track.
        let late_swing = kick * (t * (self.change_x * cos + self.change_y * sin) - self.change_z);
        let late_rise = kick * w * (self.change_y * cos - self.change_x * sin);
        let aside = leg.arc * (swing * 0.5f64 - late_swing * comptime![1.0f64 / 12.0]) * inv_c;
        Kicks::<F, N> {
            y: aside,
            z: leg.arc * (rise * 0.5f64 - late_rise * comptime![1.0f64 / 12.0]) + t * leg.s * aside,
            s: leg.c * swing,
            t: rise,
            growth: t * across,
        }
    }

    pub fn none(zero: Number<F, N>) -> FieldAlong<F, N> {
        FieldAlong::<F, N> {
            mean_x: zero,
            mean_y: zero,
            mean_z: zero,
            change_x: zero,
            change_y: zero,
            change_z: zero,
        }
    }

    /// Adds the field at Gauss's two points on the chord of `leg`, which starts at `z` with the slope `t`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn sample(
        &mut self,
        math: &Math,
        params: &[F],
        alpha: Number<F, N>,
        start: Start<F, N>,
        z: Number<F, N>,
        t: Number<F, N>,
        leg: Leg<F, N>,
        #[comptime] model: Model,
    ) {
        #[unroll]
        for point in 0..2u32 {
            let offset = comptime![GAUSS_OFFSET * (2.0 * f64::from(point) - 1.0)];
            let share = t.constant(comptime![0.5 + offset]);
            let (at_x, at_y) = (start.x + leg.dx * share, start.y + leg.dy * share);
            let (bx, by, bz) =
                bending_at::<F, N>(math, params, alpha, at_x, at_y, z + t * leg.arc * share, model);
            let per_step = t.constant(comptime![0.5 / offset]);
            self.mean_x += bx * 0.5f64;
            self.mean_y += by * 0.5f64;
            self.mean_z += bz * 0.5f64;
            self.change_x += bx * per_step;
            self.change_y += by * per_step;
            self.change_z += bz * per_step;
        }
    }
}
