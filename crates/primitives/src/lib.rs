//! Building blocks on device data: scan, compaction, gathering, stable sorting and reductions.
//! The types in which stages hand hits to each other are here too.
//!
//! Each is one call that launches its kernels and, unless it is a reduction, reads nothing back.

pub mod columns;
mod compact;
mod gather;
mod hits;
mod reduce;
mod running;
mod scan;
mod sort;
mod zeros;

pub use compact::{Compacted, compact};
pub use gather::gather;
pub use hits::{DeviceHits, HitLists, Plane};
pub use reduce::{Reduction, extent, reduce};
pub use scan::{exclusive_scan, padded_starts};
pub use sort::{KeyValue, Pair, Segments, SegmentsInternals, sort, sort_segments};
pub use zeros::zeros;
