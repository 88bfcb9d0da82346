//! A candidate's road: the band around the outgoing half of its circle.

use hitcube_core::prelude::*;

use super::tables::MEMBERS;
use crate::config::PATCH_SLACK;
use crate::layout::{PatchBlockFields, TubeBlockFields};

/// One road, in every lane.
#[derive(CubeType)]
pub struct Road<N: Size> {
    /// The unit tangent of the circle at the origin.
    pub direction: Vec2<N>,
    pub curvature: Number<f32, N>,
    pub width: Number<f32, N>,
    /// The time span of its triplets.
    pub first_time: u32,
    pub last_time: u32,
}

#[cube]
impl<N: Size> Road<N> {
    /// How far points are from the circle, to first order.
    pub fn distance(&self, point: Vec2<N>) -> Number<f32, N> {
        (self.direction.cross(point) - self.curvature * 0.5f32 * point.norm_squared()).abs()
    }

    /// How far they are ahead of the origin.
    pub fn ahead(&self, point: Vec2<N>) -> Number<f32, N> {
        self.direction.dot(point)
    }

    pub fn contains(&self, point: Vec2<N>) -> Mask<N> {
        self.distance(point).less_than(self.width).vec_and(self.ahead(point).greater_than(0.0f32))
    }

    /// A bit for each tube of `block` that is on the road.
    pub fn tubes_in(
        &self,
        math: &Math,
        blocks: TubeBlockFields,
        tables: &[u32],
        block: u32,
    ) -> u32 {
        let mut found = 0u32;
        for part in 0..MEMBERS / lanes::count::<N>() {
            let first = part * lanes::count::<N>();
            let centre = Vec2::<N>::of(
                math,
                blocks.x.load::<N>(tables, block, first),
                blocks.y.load::<N>(tables, block, first),
            );
            found |= lanes::as_bits::<N>(self.contains(centre)) << first;
        }
        found
    }

    /// A bit for each patch of `block` that may have a point on the road.
    pub fn patches_in(
        &self,
        math: &Math,
        blocks: PatchBlockFields,
        tables: &[u32],
        block: u32,
    ) -> u32 {
        let mut found = 0u32;
        for part in 0..MEMBERS / lanes::count::<N>() {
            let first = part * lanes::count::<N>();
            let centre = Vec2::<N>::of(
                math,
                blocks.x.load::<N>(tables, block, first),
                blocks.y.load::<N>(tables, block, first),
            );
            let radius = math.number::<f32, N>(blocks.radius.load::<N>(tables, block, first));
            // Within the road the distance grows by at most 1 + |k| × width for each cm,
            // and the circle bends away by |k| r² / 2.
            let growth = self.curvature.abs() * (self.width + radius * 0.5f32) + 1.0f32;
            let is_met = self
                .distance(centre)
                .less_than(self.width + PATCH_SLACK + radius * growth)
                .vec_and((self.ahead(centre) + radius).greater_than(-PATCH_SLACK));
            found |= lanes::as_bits::<N>(is_met) << first;
        }
        found
    }
}
