//! Building blocks on device data: scan, compaction, stable sorting and reductions.
//!
//! Each is one call that launches its kernels and, unless it is a reduction, reads nothing back.

mod compact;
mod reduce;
mod scan;
mod sort;
mod zeros;

pub use compact::{Compacted, compact};
pub use reduce::{Reduction, extent, reduce};
pub use scan::{exclusive_scan, padded_starts};
pub use sort::{KeyValue, Pair, Segments, SegmentsInternals, sort, sort_segments};
pub use zeros::zeros;
