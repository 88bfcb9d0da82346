//! Loading hits, and checking them.

use hitcube_core::prelude::*;

use super::resolved::{HOLE, HeaderLanes, ROW, Tiled, first_failure};
use crate::data::hit::{PackedHit, PackedHitLanes};
use crate::{Hit, Status};

/// Absolute values are compared by their bits, since a device may assume that no float is NaN.
const MAX_ALPHA_BITS: u32 = Hit::MAX_ALPHA.to_bits();
const MAX_COORDINATE_BITS: u32 = Hit::MAX_COORDINATE.to_bits();
const MIN_VARIANCE_BITS: u32 = Hit::VARIANCES.start().to_bits();
const MAX_VARIANCE_BITS: u32 = Hit::VARIANCES.end().to_bits();
const MAX_CORRELATION_SQUARED: f32 = Hit::MAX_CORRELATION_SQUARED;

/// The slots whose hits a lone lane keeps.
const KEPT_SLOTS: u32 = 16;

/// The hits of the roads in the lanes. Neighbouring roads have hits all over the table, and each
/// pass reads them again. So a GPU's unit keeps a copy in its local memory, which the hardware
/// interleaves with that of its neighbours.
#[derive(CubeType)]
pub struct RoadHits {
    kept: Box<[Packed<PackedHit>]>,
}

/// Room for one hit, which stays in registers.
#[cube]
fn one_hit() -> Box<[Packed<PackedHit>]> {
    lanes::local::<Packed<PackedHit>>(comptime![PackedHit::WORDS as usize / 4])
}

#[cube]
impl RoadHits {
    pub fn new<N: Size>() -> RoadHits {
        let lanes = N::value();
        let slots = comptime![if lanes == 1 { KEPT_SLOTS as usize } else { 1 }];
        RoadHits {
            kept: lanes::local::<Packed<PackedHit>>(comptime![
                slots * PackedHit::WORDS as usize / 4
            ]),
        }
    }

    /// The hits at `rows`, which it keeps for `slot`.
    fn fetch<N: Size>(
        &mut self,
        math: &Math,
        hits: &[Packed<PackedHit>],
        rows: Words<N>,
        slot: u32,
    ) -> PackedHitLanes<N> {
        let lanes = N::value();
        if comptime![lanes == 1] {
            let hit = PackedHit::load(hits, rows.extract(0usize));
            if slot < KEPT_SLOTS {
                hit.store(&mut self.kept, slot);
            }
            let mut one = one_hit();
            hit.store(&mut one, 0u32);
            PackedHitLanes::<N>::broadcast(math, &one, 0u32)
        } else {
            PackedHitLanes::<N>::gather(math, hits, rows)
        }
    }

    /// The hits at `rows`, which were fetched for `slots`. A lane that has no hit gives a slot past all.
    pub fn get<F: Float, N: Size>(
        &self,
        math: &Math,
        hits: &[Packed<PackedHit>],
        rows: Words<N>,
        slots: Words<N>,
    ) -> Hits<F, N> {
        let lanes = N::value();
        if comptime![lanes == 1] {
            let mut one = one_hit();
            if slots.extract(0usize) < KEPT_SLOTS {
                PackedHit::load(&self.kept, slots.extract(0usize)).store(&mut one, 0u32);
            } else {
                PackedHit::load(hits, rows.extract(0usize)).store(&mut one, 0u32);
            }
            Hits::<F, N>::gather(math, &one, words::<N>(0))
        } else {
            Hits::<F, N>::gather(math, hits, rows)
        }
    }
}

/// A hit in each lane, in the precision of the fit. `yy`, `yz` and `zz` are its covariance V.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Hits<F: Float, N: Size> {
    pub alpha: Number<F, N>,
    pub x: Number<F, N>,
    pub y: Number<F, N>,
    pub z: Number<F, N>,
    pub yy: Number<F, N>,
    pub yz: Number<F, N>,
    pub zz: Number<F, N>,
    pub layer: Words<N>,
    /// Where the hit measures only its first coordinate. `zz` is then the greatest allowed.
    pub is_strip: Mask<N>,
}

#[cube]
pub fn widened<F: Float, N: Size>(math: &Math, value: Number<f32, N>) -> Number<F, N> {
    math.number::<F, N>(Vector::<F, N>::cast_from(value.lanes))
}

/// A finite variance for `zz`, and the lanes in which that is infinite.
#[cube]
pub fn second_variance<N: Size>(zz: Number<f32, N>) -> (Number<f32, N>, Mask<N>) {
    let is_strip = lanes::bits::<N>(zz.lanes).equal(&words::<N>(lanes::INFINITY_BITS));
    (is_strip.select(zz.with(lanes::from_bits::<N>(words::<N>(MAX_VARIANCE_BITS))), zz), is_strip)
}

#[cube]
impl<F: Float, N: Size> Hits<F, N> {
    fn gather(math: &Math, hits: &[Packed<PackedHit>], rows: Words<N>) -> Hits<F, N> {
        let hit = PackedHitLanes::<N>::gather(math, hits, rows);
        let (zz, is_strip) = second_variance::<N>(hit.zz);
        Hits::<F, N> {
            is_strip,
            alpha: widened::<F, N>(math, hit.alpha),
            x: widened::<F, N>(math, hit.x),
            y: widened::<F, N>(math, hit.y),
            z: widened::<F, N>(math, hit.z),
            yy: widened::<F, N>(math, hit.yy),
            yz: widened::<F, N>(math, hit.yz),
            zz: widened::<F, N>(math, zz),
            layer: hit.layer,
        }
    }
}

/// The header's statuses, and those of roads with a bad hit. It fills `road_hits`.
#[cube]
pub fn check_hits<N: Size>(
    math: &Math,
    hits: &[Packed<PackedHit>],
    road_hits: &mut RoadHits,
    resolved: &[u32],
    at: Tiled,
    header: &HeaderLanes<N>,
    slots: u32,
    #[comptime] is_tracker: bool,
) -> Words<N> {
    let (zero, row_bits) = (words::<N>(0), words::<N>(ROW));
    let mut misplaced = words::<N>(0);
    // This loop is so short that the processor waits for all hits' memory at once. A GPU
    // has other warps to run meanwhile, and checks `alpha` in the next loop.
    let lanes = N::value();
    for slot in 0..select(comptime![lanes > 1].runtime(), slots, 0u32) {
        let entry = at.load_slot::<N>(resolved, slot);
        let is_hit = header.spans(slot).vec_and(entry.less_than(&words::<N>(HOLE)));
        let rows = select_many(is_hit, entry & row_bits, zero);
        let mut alpha = floats::<N>(0.0);
        #[unroll]
        for lane in 0..N::value() {
            alpha.insert(lane, PackedHit::load(hits, rows.extract(lane)).alpha);
        }
        misplaced |= lanes::ones::<N>(
            is_hit.vec_and(lanes::abs_bits::<N>(alpha).greater_than(&words::<N>(MAX_ALPHA_BITS))),
        );
    }
    let mut bad_variance = words::<N>(0);
    let mut repeated = words::<N>(0);
    let mut last_alpha = math.splat::<f32, N>(1e9f32);
    let mut last_x = math.splat::<f32, N>(0.0f32);
    let mut last_y = math.splat::<f32, N>(0.0f32);
    let mut last_z = math.splat::<f32, N>(0.0f32);
    for slot in 0..slots {
        let entry = at.load_slot::<N>(resolved, slot);
        let is_hit = header.spans(slot).vec_and(entry.less_than(&words::<N>(HOLE)));
        let hit =
            road_hits.fetch::<N>(math, hits, select_many(is_hit, entry & row_bits, zero), slot);
        if comptime![lanes == 1] {
            misplaced |= lanes::ones::<N>(
                is_hit.vec_and(hit.alpha.abs_bits().greater_than(&words::<N>(MAX_ALPHA_BITS))),
            );
        }
        let is_far = max(max(hit.x.abs_bits(), hit.y.abs_bits()), hit.z.abs_bits())
            .greater_than(&words::<N>(MAX_COORDINATE_BITS));
        misplaced |= lanes::ones::<N>(is_hit.vec_and(is_far));

        let second = if comptime![is_tracker] { second_variance::<N>(hit.zz).0 } else { hit.zz };
        let is_singular = hit.yz.square().greater_than(hit.yy * second * MAX_CORRELATION_SQUARED);
        // With its sign bit, a negative variance is greater than any positive one.
        let (yy, zz) = (lanes::bits::<N>(hit.yy.lanes), lanes::bits::<N>(second.lanes));
        let is_outside = min(yy, zz).less_than(&words::<N>(MIN_VARIANCE_BITS)).or(max(
            max(yy, zz),
            hit.yz.abs_bits(),
        )
        .greater_than(&words::<N>(MAX_VARIANCE_BITS)));
        bad_variance |= lanes::ones::<N>(is_hit.vec_and(is_outside.or(is_singular)));

        let is_same = hit
            .alpha
            .equal(last_alpha)
            .vec_and(hit.x.equal(last_x))
            .vec_and(hit.y.equal(last_y))
            .vec_and(hit.z.equal(last_z));
        repeated |= lanes::ones::<N>(is_hit.vec_and(is_same));
        last_alpha = is_hit.select(hit.alpha, last_alpha);
        last_x = is_hit.select(hit.x, last_x);
        last_y = is_hit.select(hit.y, last_y);
        last_z = is_hit.select(hit.z, last_z);
    }
    let placed = first_failure::<N>(header.status, misplaced.greater_than(&zero), Status::BadHit);
    let valid = first_failure::<N>(placed, bad_variance.greater_than(&zero), Status::BadVariance);
    first_failure::<N>(valid, repeated.greater_than(&zero), Status::CoincidentHits)
}
