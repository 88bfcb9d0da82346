//! A candidate's road: the band around the outgoing half of its circle.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, floats, from_bits};
use hitcube_core::maths::Math;

use super::tables::MEMBERS;
use crate::config::PATCH_SLACK;

/// One road, in every lane.
#[derive(CubeType)]
pub struct Road<N: Size> {
    pub direction_x: Floats<N>,
    pub direction_y: Floats<N>,
    pub curvature: Floats<N>,
    pub width: Floats<N>,
    /// The span of its triplets.
    pub first_time: u32,
    pub last_time: u32,
}

#[cube]
impl<N: Size> Road<N> {
    /// How far points are from the circle, to first order.
    pub fn distance(&self, math: &Math, x: Floats<N>, y: Floats<N>) -> Floats<N> {
        let sag = math.mul::<f32, N>(
            math.scale::<f32, N>(self.curvature, 0.5f32),
            math.norm_squared::<f32, N>(x, y),
        );
        (math.cross::<f32, N>(self.direction_x, self.direction_y, x, y) - sag).abs()
    }

    /// How far they are ahead of the origin.
    pub fn ahead(&self, math: &Math, x: Floats<N>, y: Floats<N>) -> Floats<N> {
        math.dot::<f32, N>(self.direction_x, self.direction_y, x, y)
    }

    pub fn holds(&self, math: &Math, x: Floats<N>, y: Floats<N>) -> Mask<N> {
        self.distance(math, x, y)
            .less_than(&self.width)
            .vec_and(self.ahead(math, x, y).greater_than(&floats::<N>(0.0)))
    }

    /// A bit for each member of the block at `start` that is on the road, or for patches, that
    /// may have a point on it.
    pub fn members(
        &self,
        math: &Math,
        tables: &[u32],
        start: u32,
        #[comptime] are_patches: bool,
    ) -> u32 {
        let per_column = MEMBERS / lanes::count::<N>();
        let mut found = 0u32;
        for part in 0..per_column {
            let vector = start / lanes::count::<N>() + part;
            let x = from_bits::<N>(lanes::load::<u32, N>(tables, vector));
            let y = from_bits::<N>(lanes::load::<u32, N>(tables, vector + per_column));
            let is_met = if are_patches {
                // Within the road the distance grows by at most 1 + |k| × width for each cm,
                // and the circle bends away by |k| r² / 2.
                let radius = from_bits::<N>(lanes::load::<u32, N>(tables, vector + 2 * per_column));
                let growth = floats::<N>(1.0)
                    + math.mul::<f32, N>(
                        self.curvature.abs(),
                        self.width + math.scale::<f32, N>(radius, 0.5f32),
                    );
                let limit =
                    self.width + floats::<N>(PATCH_SLACK) + math.mul::<f32, N>(radius, growth);
                self.distance(math, x, y).less_than(&limit).vec_and(
                    (self.ahead(math, x, y) + radius).greater_than(&floats::<N>(-PATCH_SLACK)),
                )
            } else {
                self.holds(math, x, y)
            };
            found |= lanes::as_bits::<N>(is_met) << (part * lanes::count::<N>());
        }
        found
    }
}
