//! A candidate's road: the band around the outgoing half of its circle.
//!
//! Tubes and patches are tested in blocks of eight, which fill a CPU's lanes. A warp is four
//! *groups* of eight members, and tests a block in each.

use hitcube_core::prelude::*;

use super::tables::MEMBERS;
use crate::config::PATCH_SLACK;
use crate::layout::{PatchBlockFields, TubeBlockFields};

/// The groups of `plane`.
#[cube]
pub fn groups(plane: Team) -> u32 {
    comptime![plane.width.div_ceil(MEMBERS)].runtime()
}

/// The turns in which `plane` covers the members of a block.
#[cube]
fn turns<N: Size>(plane: Team) -> u32 {
    MEMBERS / min(plane.stride::<N>(), MEMBERS)
}

/// A word with the lowest `count` bits set, for a count from 1.
#[cube]
pub fn lowest_bits(count: u32) -> u32 {
    0xffff_ffffu32 >> (32 - min(count, 32))
}

/// Each group takes one of the lowest of `bits`, which must not be 0. Gives the position of this
/// member's, the members of the groups that got one, and the bits that are left. The other groups
/// repeat the last.
#[cube]
pub fn take_bits(plane: Team, bits: u32) -> (u32, u32, u32) {
    let taken = if comptime![plane.width == 1] { 1u32.runtime() } else { bits.count_ones() };
    let mut own = bits;
    let mut left = bits & (bits - 1);
    #[unroll]
    for group in 1..comptime![plane.width.div_ceil(MEMBERS)] {
        own = select((plane.rank / MEMBERS >= group) & (left != 0), left, own);
        left &= left - 1;
    }
    (own.trailing_zeros(), lowest_bits(MEMBERS * taken), left)
}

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

    /// A bit for each tube of each group's `block` that is on the road.
    pub fn tubes_in(
        &self,
        plane: Team,
        math: &Math,
        blocks: TubeBlockFields,
        tables: &[u32],
        block: u32,
    ) -> u32 {
        let mut found = 0u32;
        for turn in 0..turns::<N>(plane) {
            let shift = turn * lanes::count::<N>();
            let first = shift + plane.rank % MEMBERS;
            let centre = Vec2::<N>::of(
                math,
                blocks.x.load::<N>(tables, block, first),
                blocks.y.load::<N>(tables, block, first),
            );
            found |= collective::as_bits::<N>(plane, self.contains(centre)) << shift;
        }
        found
    }

    /// A bit for each patch of each group's `block` that may have a point on the road.
    pub fn patches_in(
        &self,
        plane: Team,
        math: &Math,
        blocks: PatchBlockFields,
        tables: &[u32],
        block: u32,
    ) -> u32 {
        let mut found = 0u32;
        for turn in 0..turns::<N>(plane) {
            let shift = turn * lanes::count::<N>();
            let first = shift + plane.rank % MEMBERS;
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
            found |= collective::as_bits::<N>(plane, is_met) << shift;
        }
        found
    }
}
