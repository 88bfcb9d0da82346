//! A layer in each lane, and the layer that a track meets next.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::helix::{Errors, Point, Real, Turn, inverse, polynomial};
use super::tables::{
    EXTENTS, ExtentLanes, RouteLanes, SENSORS, SensorLanes, Setup, SetupExpand, SuccessorLanes,
};
use crate::constants::{ARCTANGENT, EDGE, MIN_FACING, NONE};
use crate::layout::LAYER_BITS;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Layers<N: Size> {
    pub extent: ExtentLanes<N>,
    pub sensor: SensorLanes<N>,
}

/// How a track meets a layer.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Incidence<N: Size> {
    pub r: Real<N>,
    pub inverse_r: Real<N>,
    /// Of the angle from the radius to the track, across the beam.
    pub cos: Real<N>,
    pub sin: Real<N>,
    /// The depth that the track gains in the layer for each unit of its arc.
    pub facing: Real<N>,
    pub inverse_facing: Real<N>,
}

#[cube]
impl<N: Size> Layers<N> {
    pub fn gather(math: &Math, tables: &[Quad], layer: Words<N>) -> Layers<N> {
        Layers::<N> {
            extent: ExtentLanes::<N>::gather(math, tables, layer + words::<N>(EXTENTS)),
            sensor: SensorLanes::<N>::gather(math, tables, layer + words::<N>(SENSORS)),
        }
    }

    pub fn broadcast(math: &Math, tables: &[Quad], layer: u32) -> Layers<N> {
        Layers::<N> {
            extent: ExtentLanes::<N>::broadcast(math, tables, layer + EXTENTS),
            sensor: SensorLanes::<N>::broadcast(math, tables, layer + SENSORS),
        }
    }

    pub fn is_barrel(&self) -> Mask<N> {
        self.sensor.is_barrel.not_equal(&words::<N>(0))
    }

    /// `of_barrel` in the lanes of barrels, and `of_disk` in the rest.
    pub fn either(&self, of_barrel: Real<N>, of_disk: Real<N>) -> Real<N> {
        self.is_barrel().select(of_barrel, of_disk)
    }

    pub fn incidence(&self, point: Point<N>) -> Incidence<N> {
        let r = point.r2().at_least(1e-6f32).sqrt();
        let (forward, slope) = (point.forward(), point.t.abs());
        // One division serves for both inverses.
        let depth = self.either(forward.abs(), slope * r).at_least(r * MIN_FACING);
        let inverse_both = (r * depth).recip();
        let inverse_r = inverse_both * depth;
        Incidence::<N> {
            r,
            inverse_r,
            cos: forward * inverse_r,
            sin: -point.leftward() * inverse_r,
            facing: depth * inverse_r,
            inverse_facing: inverse_both * r.square(),
        }
    }

    /// The covariance of a hit's residuals, for a track at the angle of `cos` and `sin` to the radius.
    pub fn errors(&self, cos: Real<N>, sin: Real<N>, t: Real<N>) -> Errors<N> {
        let (uu, vv) = (self.sensor.uu, self.sensor.vv);
        let radial = vv.or_zero(lanes::not::<N>(self.is_barrel()));
        Errors::<N> {
            aa: uu * cos.square() + radial * sin.square(),
            ab: (radial - uu) * t * cos * sin,
            bb: uu * (t * sin).square() + self.either(vv, vv * (t * cos).square()),
        }
    }

    /// The variance of b alone, for a track along the radius.
    pub fn radial_variance(&self, t: Real<N>) -> Real<N> {
        self.either(self.sensor.vv, self.sensor.vv * t.square())
    }
}

#[cube]
impl Setup {
    /// The variance of the scattering angle for each unit of [`Sensor::scattering`](super::tables::Sensor),
    /// at a facing of 1. `k2` is the squared curvature, and `w` is 1 + t².
    pub fn scattering<N: Size>(&self, k2: Real<N>, w: Real<N>) -> Real<N> {
        let root_w = w.sqrt();
        let inverse_p2 = k2 * self.inverse_pt2 / w;
        inverse_p2 * (inverse_p2 * self.mass2 + 1.0f32) * root_w
    }
}

/// The layer that a track meets next, or [`NONE`], and the arc to it.
#[derive(CubeType)]
pub struct Next<N: Size> {
    pub layer: Words<N>,
    pub arc: Real<N>,
}

#[cube]
fn successor<N: Size>(
    math: &Math,
    tables: &[Quad],
    place: Words<N>,
    #[comptime] is_seed: bool,
) -> SuccessorLanes<N> {
    if comptime![is_seed] {
        SuccessorLanes::<N>::broadcast(math, tables, place.extract(0usize))
    } else {
        SuccessorLanes::<N>::gather(math, tables, place)
    }
}

/// How far past its range `to` is tried, by a track that gains `lean` along it for each unit of depth.
#[cube]
fn margin<N: Size>(to: SuccessorLanes<N>, lean: Real<N>, #[comptime] is_seed: bool) -> Real<N> {
    if comptime![is_seed] {
        lean.constant(0.0f64)
    } else {
        lean.with(lanes::from_bits::<N>(to.half_and_layer & words::<N>(!LAYER_BITS))) * lean.abs()
            + EDGE
    }
}

#[cube]
impl<N: Size> Next<N> {
    /// The nearest on each lane's `route`, for the lanes of `is_live`. The track has the curvature
    /// `e`, and `outward` is 1 or -1. Seeds all have one route, and try no layer past its range.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn find(
        math: &Math,
        tables: &[Quad],
        route: RouteLanes<N>,
        from: Point<N>,
        e: Real<N>,
        outward: Real<N>,
        is_live: Mask<N>,
        #[comptime] is_seed: bool,
    ) -> Next<N> {
        let mut next = Next::<N> { layer: words::<N>(NONE), arc: e.constant(1e9f64) };
        let (zero, r2, forward) = (words::<N>(0), from.r2(), from.forward());
        let swing = e * from.leftward() + 1.0f32;
        let barrels = select_many(is_live, route.barrels, zero);
        for number in 0..lanes::greatest::<N>(barrels) {
            let to = successor::<N>(
                math,
                tables,
                route.first + min(words::<N>(number), route.barrels),
                is_seed,
            );
            let gap = to.position.square() - r2;
            let square = forward.square() + gap * (swing - gap * e.square() * 0.25f32);
            // Twice the tangent of half the turn, over the curvature.
            let tangent = gap * outward
                / (forward * outward + square.at_least(0.0f32).sqrt()).at_least(1e-6f32);
            let half_turn2 = (tangent * e * 0.5f32).square();
            let arc = tangent * polynomial::<N>(half_turn2.at_most(1.0f32), ARCTANGENT);
            let (z, slack) = (from.z + from.t * arc, margin::<N>(to, from.t, is_seed));
            let reaches = words::<N>(number)
                .less_than(&barrels)
                .vec_and(square.greater_than(0.0f32))
                .vec_and(half_turn2.less_equal(1.0f32));
            next.offer(
                to,
                arc,
                reaches
                    .vec_and(z.greater_than(to.low - slack))
                    .vec_and(z.less_than(to.high + slack)),
            );
        }
        let (disks, inverse_t) = (select_many(is_live, route.disks, zero), inverse::<N>(from.t));
        for number in 0..lanes::greatest::<N>(disks) {
            let place = route.first + route.barrels + min(words::<N>(number), route.disks);
            let to = successor::<N>(math, tables, place, is_seed);
            let arc = (to.position - from.z) * inverse_t;
            let reaches = words::<N>(number)
                .less_than(&disks)
                .vec_and(arc.greater_than(0.0f32))
                .vec_and(arc.less_than(next.arc))
                .vec_and((arc * e).abs().less_equal(2.0f32));
            if lanes::any::<N>(reaches) {
                let (turn, slack) =
                    (Turn::<N>::new(e, arc.or_zero(reaches)), margin::<N>(to, inverse_t, is_seed));
                let there = r2 + (turn.ahead * forward + turn.aside * swing) * 2.0f32;
                let is_inside = there
                    .greater_than((to.low - slack).at_least(0.0f32).square())
                    .vec_and(there.less_than((to.high + slack).square()));
                next.offer(to, arc, reaches.vec_and(is_inside));
            }
        }
        next
    }

    fn offer(&mut self, to: SuccessorLanes<N>, arc: Real<N>, crosses: Mask<N>) {
        let is_nearer = crosses.vec_and(arc.greater_than(0.0f32)).vec_and(arc.less_than(self.arc));
        self.layer = select_many(is_nearer, to.half_and_layer & words::<N>(LAYER_BITS), self.layer);
        self.arc = is_nearer.select(arc, self.arc);
    }

    pub fn exists(&self) -> Mask<N> {
        self.layer.not_equal(&words::<N>(NONE))
    }
}
