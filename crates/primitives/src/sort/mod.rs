//! Stable key-value sorting by radix, least significant digit first.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

mod buckets;
mod pass;
mod segments;
mod whole;

use hitcube_core::prelude::*;
pub use segments::{Segments, SegmentsInternals, sort_segments};
pub use whole::sort;

/// A key and its value. Kernels see the two as neighbouring words.
pub type Pair = [u32; 2];

/// The layout of a [`Pair`].
#[record(packed)]
pub struct KeyValue {
    pub key: u32,
    pub value: u32,
}
