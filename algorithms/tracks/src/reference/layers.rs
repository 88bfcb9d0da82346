//! How a track meets a layer, which layer it meets next, and the field and material on its way.

use super::helix::{Errors, Point, Turn, inverse, polynomial, square};
use crate::constants::{ARCTANGENT, EDGE, MIN_FACING};
use crate::layout::{Layer, Layout};

/// How a track meets a layer.
#[derive(Debug, Clone, Copy)]
pub struct Incidence {
    pub r: f32,
    pub inverse_r: f32,
    /// Of the angle from the radius to the track, across the beam.
    pub cos: f32,
    pub sin: f32,
    /// The depth that the track gains in the layer for each unit of its arc.
    pub facing: f32,
    pub inverse_facing: f32,
}

impl Layer {
    pub(super) fn either(&self, of_barrel: f32, of_disk: f32) -> f32 {
        if self.is_barrel { of_barrel } else { of_disk }
    }

    pub(super) fn incidence(&self, point: Point) -> Incidence {
        let r = point.r2().max(1e-6).sqrt();
        let depth = self.either(point.forward().abs(), point.t.abs() * r).max(r * MIN_FACING);
        let inverse_both = 1.0 / (r * depth);
        let inverse_r = inverse_both * depth;
        Incidence {
            r,
            inverse_r,
            cos: point.forward() * inverse_r,
            sin: -point.leftward() * inverse_r,
            facing: depth * inverse_r,
            inverse_facing: inverse_both * square(r),
        }
    }

    /// The covariance of a hit's residuals, for a track at the angle of `cos` and `sin` to the radius.
    pub(super) fn errors(&self, cos: f32, sin: f32, t: f32) -> Errors {
        let (uu, vv, radial) = (self.uu, self.vv, self.either(0.0, self.vv));
        Errors {
            aa: uu * square(cos) + radial * square(sin),
            ab: (radial - uu) * t * cos * sin,
            bb: uu * square(t * sin) + self.either(vv, vv * square(t * cos)),
        }
    }

    /// The variance of b alone, for a track along the radius.
    pub(super) fn radial_variance(&self, t: f32) -> f32 {
        self.either(self.vv, self.vv * square(t))
    }

    /// The arc from a point to this layer, if a track of curvature `e` crosses it.
    fn crossing(&self, from: Point, e: f32, way: Way) -> Option<f32> {
        let (r2, forward, swing) = (from.r2(), from.forward(), e * from.leftward() + 1.0);
        // The track gains `lean` along the layer for each unit of depth.
        let margin =
            |lean: f32| if way == Way::OfSeed { 0.0 } else { self.half * lean.abs() + EDGE };
        if self.is_barrel {
            let (gap, sign) =
                (square(self.position) - r2, if way == Way::Inward { -1.0 } else { 1.0 });
            let discriminant = square(forward) + gap * (swing - gap * square(e) * 0.25);
            // Twice the tangent of half the turn, over the curvature.
            let tangent = gap * sign / (forward * sign + discriminant.max(0.0).sqrt()).max(1e-6);
            let half_turn2 = square(tangent * e * 0.5);
            let arc = tangent * polynomial(half_turn2, ARCTANGENT);
            let (z, margin) = (from.z + from.t * arc, margin(from.t));
            let reaches = discriminant > 0.0 && half_turn2 <= 1.0 && arc > 0.0;
            (reaches && z > self.low - margin && z < self.high + margin).then_some(arc)
        } else {
            let arc = (self.position - from.z) * inverse(from.t);
            let arc = Some(arc).filter(|&arc| is_short_step(arc, e))?;
            let (turn, margin) = (Turn::new(e, arc), margin(inverse(from.t)));
            let there = r2 + (turn.ahead * forward + turn.aside * swing) * 2.0;
            (there > square((self.low - margin).max(0.0)) && there < square(self.high + margin))
                .then_some(arc)
        }
    }
}

/// Whether `arc` leads forwards, and is one that a [`Turn`] can make.
pub fn is_short_step(arc: f32, e: f32) -> bool {
    arc > 0.0 && (arc * e).abs() <= 2.0
}

/// Where a track is going.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Outwards to a seed's third hit. No layer is tried past its range.
    OfSeed,
    Outward,
    Inward,
}

impl Layout {
    /// The layer after `layer` that a track of curvature `e` meets first, and the arc to it.
    pub(super) fn next_layer(
        &self,
        layer: usize,
        from: Point,
        e: f32,
        way: Way,
    ) -> Option<(usize, f32)> {
        let crossing = |to: usize| Some((to, self.layers[to].crossing(from, e, way)?));
        let by_arc = |one: &(usize, f32), other: &(usize, f32)| one.1.total_cmp(&other.1);
        match way {
            Way::OfSeed => {
                self.layers[layer].successors[0].iter().copied().filter_map(crossing).min_by(by_arc)
            }
            _ => self
                .ahead_of(layer, way == Way::Inward, from.t < 0.0)
                .filter_map(crossing)
                .min_by(by_arc),
        }
    }

    /// Bz, and Br over r, as shares of the central field, at the node that is nearest to a point.
    pub(super) fn field(&self, r: f32, z: f32) -> [f32; 2] {
        let grid = self.tracker.field_grid();
        let nearest = |length: f32, nodes: usize| {
            ((length * grid.nodes_per_cm + 0.5) as usize).min(nodes - 1)
        };
        grid.nodes[nearest(z - grid.first_z, grid.rows) * grid.columns + nearest(r, grid.columns)]
    }

    /// The variance of the scattering angle for each unit of [`Layer::scattering`], at a facing of 1.
    /// `k2` is the squared curvature, and `w` is 1 + t².
    pub(super) fn scattering(&self, k2: f32, w: f32) -> f32 {
        let inverse_p2 = k2 * self.inverse_pt2 / w;
        inverse_p2 * (inverse_p2 * self.mass2 + 1.0) * w.sqrt()
    }
}
