//! Building blocks on device data: scan, compaction, stable sorting and surveys.
//!
//! Each is one call that launches its kernels and, unless it is a survey, reads nothing back.

mod compact;
mod scan;
mod sort;
mod survey;
mod zeros;

pub use compact::{Compacted, compact};
pub use scan::{exclusive_scan, padded_starts};
pub use sort::{Pair, Segments, sort, sort_segments};
pub use survey::{Survey, extent, survey};
pub use zeros::zeros;

use hitcube_core::{Engine, EngineExt};

/// The rows that one team takes at a time when an array is cut into blocks: enough
/// to make claiming a block cheap on the CPU, and few enough to fill a GPU.
pub fn block_length(engine: &Engine) -> usize {
    match engine.team_width() {
        1 => 1 << 15,
        width => 32 * width,
    }
}
