//! A module's terms, in every lane or lane by lane.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, Record, Words, from_bits, words};
use hitcube_core::maths::Math;

use crate::data::terms::RECORDS_PER_MODULE;

/// The fields are those of `Terms`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Modules<N: Size> {
    pub flags: Words<N>,
    pub across_x: Floats<N>,
    pub across_y: Floats<N>,
    pub window: Floats<N>,
    pub allowance_squared: Floats<N>,
    /// The signed gap over the cosine of the tilt.
    pub step: Floats<N>,
    pub slope: Floats<N>,
    pub tilt_spread: Floats<N>,
}

/// A record's word as a float in every lane.
#[cube]
fn spread<N: Size>(record: Record, #[comptime] word: usize) -> Floats<N> {
    from_bits::<N>(words::<N>(record.extract(word)))
}

#[cube]
impl<N: Size> Modules<N> {
    /// The module at `index`, in every lane.
    pub fn one(table: &[Record], index: u32) -> Modules<N> {
        let first = table[(RECORDS_PER_MODULE * index) as usize];
        let second = table[(RECORDS_PER_MODULE * index) as usize + 1];
        Modules::<N> {
            flags: words::<N>(first.extract(0usize)),
            across_x: spread::<N>(first, 1usize),
            across_y: spread::<N>(first, 2usize),
            window: spread::<N>(first, 3usize),
            allowance_squared: spread::<N>(second, 0usize),
            step: spread::<N>(second, 1usize),
            slope: spread::<N>(second, 2usize),
            tilt_spread: spread::<N>(second, 3usize),
        }
    }

    /// Each lane's own module.
    pub fn gather(math: &Math, table: &[Record], index: Words<N>) -> Modules<N> {
        let first = index * words::<N>(RECORDS_PER_MODULE);
        let (flags, across_x, across_y, window) = lanes::gather_records::<N>(math, table, first);
        let (allowance_squared, step, slope, tilt_spread) =
            lanes::gather_records::<N>(math, table, first + words::<N>(1));
        Modules::<N> {
            flags,
            across_x: from_bits::<N>(across_x),
            across_y: from_bits::<N>(across_y),
            window: from_bits::<N>(window),
            allowance_squared: from_bits::<N>(allowance_squared),
            step: from_bits::<N>(step),
            slope: from_bits::<N>(slope),
            tilt_spread: from_bits::<N>(tilt_spread),
        }
    }

    /// The lanes whose module has any of `flags`.
    pub fn have(&self, flags: u32) -> Mask<N> {
        (self.flags & words::<N>(flags)).not_equal(&words::<N>(0))
    }

    /// Whether the module of [`Modules::one`] has any of `flags`.
    pub fn has(&self, flags: u32) -> bool {
        self.flags.extract(0usize) & flags != 0
    }
}
