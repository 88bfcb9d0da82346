//! The pairs of hits on a link that a track from the beam spot could have made.

use hitcube_core::prelude::*;

use super::helix::{Real, arc_over, inverse};
use super::layers::Layers;
use super::memory::{GridLanes, HitLanes, Shape};
use super::search::WindowLanes;
use super::tables::{Cuts, Setup};
use crate::constants::{MIN_FACING, Z_SIGMAS};

/// What a first hit asks of a second.
#[record(lanes)]
pub struct Reach {
    pub x: f32,
    pub y: f32,
    pub r: f32,
    /// Its range along its layer.
    pub low: f32,
    pub high: f32,
    /// The pair's greatest curvature from the origin, times the first hit's radius.
    pub bend: f32,
}

/// The lesser and the greater of two numbers.
#[cube]
fn ordered<N: Size>(one: Real<N>, other: Real<N>) -> (Real<N>, Real<N>) {
    (one.at_most(other), one.at_least(other))
}

/// Where the second hits of each lane's `hit` may be, and the lanes in which that is on the layer `to`.
#[cube]
pub fn reach_of<N: Size>(
    setup: &Setup,
    cuts: &Cuts,
    hit: HitLanes<N>,
    from: Layers<N>,
    to: Layers<N>,
    grid: GridLanes<N>,
) -> (ReachLanes<N>, WindowLanes<N>, Mask<N>) {
    let (inverse_r, far, half) = (hit.r.recip(), to.extent.position, to.extent.half);
    let (bend, t) = (hit.bend * cuts.curvature, hit.z * inverse_r);
    let (e, w) = (bend.at_most(inverse_r * 1.8f32), t.square() + 1.0f32);
    let arc = arc_over::<N>(hit.r, e);
    // How much the errors of both hits move the point where their line meets the beam.
    let lever =
        (far * to.either(inverse_r, inverse::<N>(hit.z)) - 1.0f32).at_least(0.05f32).recip();
    let facing = from.either(t.constant(1.0f64), t.abs().at_least(MIN_FACING));
    let k = t.with(floats::<N>(cuts.curvature));
    let scattering = setup.scattering::<N>(k.square(), w) * from.sensor.scattering / facing;
    let variance = from.radial_variance(t) * (lever + 1.0f32).square()
        + to.radial_variance(t) * lever.square()
        + scattering * (w * hit.r).square()
        + cuts.z_variance;
    let spread = variance.sqrt() * Z_SIGMAS;

    // On a barrel, from both ends of the beam spot, straight to the near side or curved to the far one.
    let (straight, curved) = ((far - half) * inverse_r, arc_over::<N>(far + half, e) / arc);
    let (low, _) =
        ordered::<N>(spread + (hit.z - spread) * straight, spread + (hit.z - spread) * curved);
    let (_, high) =
        ordered::<N>((hit.z + spread) * straight - spread, (hit.z + spread) * curved - spread);
    // On a disk, curved from the far end of the beam spot, or straight from the near one.
    let z = far.less_than(0.0f32).select(-hit.z, hit.z);
    let half_turn = (e * arc * (far.abs() - half + spread) / (z + spread).at_least(1e-6f32)
        * 0.5f32)
        .at_most(1.5f32);
    let inner = half_turn * (-half_turn.square() * comptime![1.0f32 / 6.0] + 1.0f32) * 2.0f32 / e;
    let outer = (hit.r * (far.abs() + half - spread) / (z - spread).at_least(1e-6f32))
        .at_most(to.extent.high + 1.0f32);
    let outer = z.greater_than(spread).select(outer, to.extent.high + 1.0f32);

    let (low, high) = (to.either(low, inner), to.either(high, outer));
    let widest = to.either(far + half, outer.at_most(to.extent.high)).at_least(hit.r);
    let angle = e * (arc_over::<N>(widest, e) - arc) * 0.5f32
        + (inverse_r - widest.recip()) * cuts.d0 * 2.0f32;
    let reaches = high
        .greater_than(to.extent.low)
        .vec_and(low.less_than(to.extent.high))
        .vec_and(to.is_barrel().or((z + spread).greater_than(0.0f32)));
    let reach = ReachLanes::<N> { x: hit.x, y: hit.y, r: hit.r, low, high, bend: bend * hit.r };
    (reach, grid.window(hit.x, hit.y, angle, low, high), reaches)
}

#[cube]
impl<N: Size> ReachLanes<N> {
    /// Which of the hits from the place `first` on make a pair with this one, which is in every lane.
    pub fn pairs_with(
        &self,
        shape: &Shape,
        cuts: &Cuts,
        index: &[u32],
        first: u32,
        to: Layers<N>,
    ) -> Mask<N> {
        let column = shape.columns();
        let x = self.x.with(column.x.load_unaligned::<N>(index, first));
        let y = self.x.with(column.y.load_unaligned::<N>(index, first));
        let r = self.x.with(column.r.load_unaligned::<N>(index, first));
        let along = to.either(self.x.with(column.z.load_unaligned::<N>(index, first)), r);
        // The limit on the curvature, squared and without its divisions.
        let (cross, chord2) =
            (self.x * y - self.y * x, (x - self.x).square() + (y - self.y).square());
        let limit = self.bend * r * 0.5f32 + r.with(floats::<N>(cuts.d0)) * 2.0f32;
        cross
            .square()
            .less_than(limit.square() * chord2)
            .vec_and(r.greater_than(self.r))
            .vec_and(along.greater_than(self.low))
            .vec_and(along.less_than(self.high))
    }
}
