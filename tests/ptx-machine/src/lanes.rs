//! The lanes of a warp, and sets of them.

pub const LANES: usize = 32;

/// A set of lanes, with a bit for each.
pub type Mask = u32;

/// One register in all lanes. Whoever reads it ignores the bits above those of its type.
pub type Row = [u64; LANES];

/// The lanes of `mask`, in rising order.
#[inline(always)]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lanes of `mask` for which the condition holds.
#[inline(always)]
pub fn filter(mask: Mask, holds: impl Fn(usize) -> bool) -> Mask {
    each(mask).fold(0, |kept, lane| kept | Mask::from(holds(lane)) << lane)
}
