//! Sharing out work on rows, unless that would cost more than the work.

/// Fewer rows than this take less time than waking a thread.
pub(crate) const LEAST_ROWS: usize = 1 << 13;

/// Does `first` and `second`, side by side if they have enough `rows`.
pub(crate) fn both<A: Send, B: Send>(
    rows: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if rows < LEAST_ROWS { (first(), second()) } else { rayon::join(first, second) }
}

/// The fewest columns of `rows` each that are worth a thread, for rayon's `with_min_len`.
pub(crate) fn least_columns(rows: usize) -> usize {
    if rows < LEAST_ROWS { usize::MAX } else { 1 }
}
