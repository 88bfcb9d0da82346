//! Numbers as summaries print them.

use std::ops::Range;

/// Fewer values than this give no width and no resolution.
pub const LEAST_SAMPLE: usize = 20;

/// "1 event", "2 events".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "1 vertex", "2 vertices".
pub fn counted_vertices(count: usize) -> String {
    format!("{count} {}", if count == 1 { "vertex" } else { "vertices" })
}

/// A rate in per cent, or a dash if it has no value.
pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.2}%", 100.0 * rate))
}

/// A bin, which may have no upper end.
pub(crate) fn range(bin: &Range<f64>) -> String {
    if bin.end.is_finite() {
        format!("{} to {}", bin.start, bin.end)
    } else {
        format!("from {}", bin.start)
    }
}
