//! Loading hits, and checking them.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Record, Words, from_bits, words};
use hitcube_core::maths::{Math, Number};

use super::plan::{HOLE, OUTLINE_COLUMNS, Outline, Tiled, first_failure};
use crate::{Hit, Status};

/// Sizes are compared by their bits, since a device need not compare NaNs rightly.
const MAX_ALPHA_BITS: u32 = Hit::MAX_ALPHA.to_bits();
const MAX_COORDINATE_BITS: u32 = Hit::MAX_COORDINATE.to_bits();
const MIN_VARIANCE_BITS: u32 = Hit::VARIANCES.start().to_bits();
const MAX_VARIANCE_BITS: u32 = Hit::VARIANCES.end().to_bits();
const MAX_CORRELATION_SQUARED: f32 = Hit::MAX_CORRELATION_SQUARED;

/// Where hits are.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Places<F: Float, N: Size> {
    pub alpha: Number<F, N>,
    pub x: Number<F, N>,
    pub y: Number<F, N>,
    pub z: Number<F, N>,
}

/// Their covariances, and their layers.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Errors<F: Float, N: Size> {
    pub yy: Number<F, N>,
    pub yz: Number<F, N>,
    pub zz: Number<F, N>,
    pub layer: Words<N>,
}

#[cube]
fn widened<F: Float, N: Size>(math: &Math, bits: Words<N>) -> Number<F, N> {
    Number::<F, N>::new(math, Vector::<F, N>::cast_from(from_bits::<N>(bits)))
}

#[cube]
pub fn places<F: Float, N: Size>(math: &Math, hits: &[Record], rows: Words<N>) -> Places<F, N> {
    let (alpha, x, y, z) = lanes::gather_records::<N>(math, hits, rows + rows);
    Places::<F, N> {
        alpha: widened::<F, N>(math, alpha),
        x: widened::<F, N>(math, x),
        y: widened::<F, N>(math, y),
        z: widened::<F, N>(math, z),
    }
}

#[cube]
pub fn errors<F: Float, N: Size>(math: &Math, hits: &[Record], rows: Words<N>) -> Errors<F, N> {
    let (yy, yz, zz, layer) = lanes::gather_records::<N>(math, hits, rows + rows + words::<N>(1));
    Errors::<F, N> {
        yy: widened::<F, N>(math, yy),
        yz: widened::<F, N>(math, yz),
        zz: widened::<F, N>(math, zz),
        layer,
    }
}

/// The lanes of a sound plan whose road spans `slot`.
#[cube]
pub fn spans<N: Size>(outline: &Outline<N>, slot: u32) -> Mask<N> {
    outline
        .status
        .equal(&words::<N>(0))
        .vec_and(outline.first.less_equal(&words::<N>(slot)))
        .vec_and(outline.last.greater_equal(&words::<N>(slot)))
}

/// The outline's statuses, and those of roads with a bad hit.
#[cube]
pub fn check_hits<N: Size>(
    math: &Math,
    hits: &[Record],
    plans: &[u32],
    at: Tiled,
    outline: &Outline<N>,
    slots: u32,
) -> Words<N> {
    let zero = words::<N>(0);
    let size = words::<N>(0x7fff_ffff);
    let mut misplaced = words::<N>(0);
    // This loop is so short that the processor waits for all hits' memory at once.
    for slot in 0..slots {
        let entry = at.load::<N>(plans, OUTLINE_COLUMNS + slot);
        let is_hit = spans::<N>(outline, slot).vec_and(entry.less_than(&words::<N>(HOLE)));
        let rows = select_many(is_hit, entry + entry, zero);
        let mut alpha = words::<N>(0);
        #[unroll]
        for lane in 0..N::value() {
            alpha.insert(lane, hits[rows.extract(lane) as usize].extract(0usize));
        }
        misplaced |= lanes::ones::<N>(
            is_hit.vec_and((alpha & size).greater_than(&words::<N>(MAX_ALPHA_BITS))),
        );
    }
    let mut unsound = words::<N>(0);
    let mut repeated = words::<N>(0);
    let mut last_alpha = lanes::floats::<N>(1e9);
    let mut last_x = lanes::floats::<N>(0.0);
    let mut last_y = lanes::floats::<N>(0.0);
    let mut last_z = lanes::floats::<N>(0.0);
    for slot in 0..slots {
        let entry = at.load::<N>(plans, OUTLINE_COLUMNS + slot);
        let is_hit = spans::<N>(outline, slot).vec_and(entry.less_than(&words::<N>(HOLE)));
        let first = select_many(is_hit, entry + entry, zero);
        let (alpha, x, y, z) = lanes::gather_records::<N>(math, hits, first);
        let (yy, yz, zz, _) = lanes::gather_records::<N>(math, hits, first + words::<N>(1));
        let is_far =
            max(max(x & size, y & size), z & size).greater_than(&words::<N>(MAX_COORDINATE_BITS));
        misplaced |= lanes::ones::<N>(is_hit.vec_and(is_far));

        let product = math.mul::<f32, N>(from_bits::<N>(yy), from_bits::<N>(zz));
        let is_singular = math
            .mul::<f32, N>(from_bits::<N>(yz), from_bits::<N>(yz))
            .greater_than(&math.scale::<f32, N>(product, MAX_CORRELATION_SQUARED));
        let is_outside =
            min(yy, zz)
                .less_than(&words::<N>(MIN_VARIANCE_BITS))
                .or(max(max(yy, zz), yz & size).greater_than(&words::<N>(MAX_VARIANCE_BITS)));
        unsound |= lanes::ones::<N>(is_hit.vec_and(is_outside.or(is_singular)));

        let is_same = from_bits::<N>(alpha)
            .equal(&last_alpha)
            .vec_and(from_bits::<N>(x).equal(&last_x))
            .vec_and(from_bits::<N>(y).equal(&last_y))
            .vec_and(from_bits::<N>(z).equal(&last_z));
        repeated |= lanes::ones::<N>(is_hit.vec_and(is_same));
        last_alpha = select_many(is_hit, from_bits::<N>(alpha), last_alpha);
        last_x = select_many(is_hit, from_bits::<N>(x), last_x);
        last_y = select_many(is_hit, from_bits::<N>(y), last_y);
        last_z = select_many(is_hit, from_bits::<N>(z), last_z);
    }
    let placed = first_failure::<N>(outline.status, misplaced.greater_than(&zero), Status::BadHit);
    let sound = first_failure::<N>(placed, unsound.greater_than(&zero), Status::BadVariance);
    first_failure::<N>(sound, repeated.greater_than(&zero), Status::CoincidentHits)
}
