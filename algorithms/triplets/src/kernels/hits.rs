//! Hits and straight lines in lanes.

use std::f32::consts::FRAC_PI_4;

use hitcube_core::prelude::*;

use crate::config::{LEAST_NEGATIVE, MOST_UNITS, ON_AXIS, UNITS_PER_RADIAN};

/// A sorted hit, which takes one load.
#[record(packed, lanes)]
pub struct Hit {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    /// The hit's [`AZIMUTH`], and the flags that follow it.
    pub tag: u32,
}

/// The bits of a tag that hold the azimuth.
pub const AZIMUTH: u32 = 0xffff;
/// The bit of a tag that holds the side of the hit's module.
pub const SIDE_SHIFT: u32 = 16;
/// Always set in a tag, so that subtracting an azimuth never borrows from [`USED`].
pub const GUARD: u32 = 1 << 17;
/// Set in a tag once the hit is on a track of four or more. A cube does so only where seeding looks.
pub const USED: u32 = 1 << 31;
/// Stands for no row.
pub const NONE: u32 = u32::MAX;

/// A straight line in each lane, through a point with slopes dx/dz and dy/dz.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Lines<N: Size> {
    pub from: HitLanes<N>,
    pub tx: Number<f32, N>,
    pub ty: Number<f32, N>,
}

#[cube]
impl<N: Size> Lines<N> {
    pub fn through(a: HitLanes<N>, b: HitLanes<N>) -> Lines<N> {
        let inv_dz = (b.z - a.z).recip();
        Lines::<N> { from: a, tx: (b.x - a.x) * inv_dz, ty: (b.y - a.y) * inv_dz }
    }

    /// x and y after `dz`.
    pub fn after(&self, dz: Number<f32, N>) -> Vec2<N> {
        Vec2::<N> { x: self.from.x + self.tx * dz, y: self.from.y + self.ty * dz }
    }

    /// By how much the lines miss `hits` in x and y, at the hits' own z.
    pub fn residuals(&self, hits: HitLanes<N>) -> Vec2<N> {
        self.after(hits.z - self.from.z).minus(Vec2::new(hits.x, hits.y))
    }
}

/// A cheap approximation of the angle of `point`, from 0 at -π to 65,535.
#[cube]
pub fn azimuth<N: Size>(point: Vec2<N>) -> Words<N> {
    let (x, abs_y) = (point.x, point.y.abs());
    let l1_norm = x.abs() + abs_y;
    let on_axis = l1_norm.less_than(ON_AXIS);
    let is_right = x.greater_than(0.0f32);
    let ratio = is_right.select(x - abs_y, x + abs_y) / on_axis.select(x.constant(1.0f64), l1_norm);
    let diagonal = is_right
        .select(x.with(floats::<N>(FRAC_PI_4)), x.with(floats::<N>(comptime![3.0 * FRAC_PI_4])));
    let angle = on_axis.select(x.constant(0.0f64), diagonal - ratio * FRAC_PI_4);
    let units = point.y.less_than(LEAST_NEGATIVE).select(-angle, angle) * UNITS_PER_RADIAN;
    wrapped::<N>(units)
}

/// What takes the place of the azimuth in a parallel beam: x, which wraps around as well.
#[cube]
pub fn wrapped_x<N: Size>(x: Number<f32, N>, units_per_mm: f32) -> Words<N> {
    wrapped::<N>((x * units_per_mm).at_most(MOST_UNITS).at_least(comptime![-MOST_UNITS]))
}

#[cube]
fn wrapped<N: Size>(units: Number<f32, N>) -> Words<N> {
    (Words::<N>::reinterpret(Vector::<i32, N>::cast_from(units.lanes)) + words::<N>(0x8000))
        & words::<N>(AZIMUTH)
}
