//! Stable key-value sorting by radix, least significant digit first.

mod pass;
mod segments;
mod whole;

pub use segments::{Segments, sort_segments};
pub use whole::sort;

/// A key and its value. Kernels see the two as neighbouring words.
pub type Pair = [u32; 2];

/// The widest digit for a team of `width`. Each member counts every digit apart:
/// a lone thread's counts fit its first-level cache, and a cube's its shared memory.
const fn widest_digit(width: u32) -> u32 {
    if width == 1 { 11 } else { 4 }
}
