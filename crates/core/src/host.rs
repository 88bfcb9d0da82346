//! Moving large arrays in host memory, before an upload or after a download.

use std::num::NonZeroUsize;
use std::ops::Range;

use bytemuck::Pod;

use crate::Engine;

/// Fewer rows than this are not worth a thread.
const LEAST_PART: usize = 1 << 15;
/// The bytes that take as long to copy as a row takes to convert.
const COPIED_PER_ROW: usize = 16;
/// More threads than this only wait for memory.
const MOST_THREADS: usize = 8;

/// The rows up to `len` in rising parts, one for each host thread that `engine` may use.
pub fn parts(engine: &Engine, len: usize) -> Vec<Range<usize>> {
    let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads =
        engine.threads().or(engine.options().threads.map(NonZeroUsize::get)).unwrap_or_else(cores);
    let count = (len / LEAST_PART).clamp(1, threads.min(MOST_THREADS));
    (0..count).map(|part| len * part / count..len * (part + 1) / count).collect()
}

/// Does `work` on each of `jobs` side by side, and gives the results in order.
pub fn side_by_side<J: Send, R: Send>(
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    let mut jobs = jobs.into_iter();
    let (first, work) = (jobs.next(), &work);
    std::thread::scope(|scope| {
        let others: Vec<_> = jobs.map(|job| scope.spawn(move || work(job))).collect();
        let others = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        first.map(work).into_iter().chain(others).collect()
    })
}

/// Adds values to the end of each of some columns, side by side.
pub fn append_columns<'a, T: Pod + Send + Sync>(
    engine: &Engine,
    columns: impl IntoIterator<Item = (&'a mut Vec<T>, &'a [T])>,
) {
    let mut columns: Vec<_> = columns.into_iter().collect();
    let bytes: usize = columns.iter().map(|(_, more)| size_of_val(*more)).sum();
    let count = parts(engine, bytes / COPIED_PER_ROW).len();
    let share = columns.len().div_ceil(count).max(1);
    side_by_side(columns.chunks_mut(share), |own| {
        own.iter_mut().for_each(|(column, more)| append(column, more));
    });
}

/// Adds `more` to `column`. Linux is asked for all the new pages at once, which is quicker than
/// a fault for each.
pub fn append<T: Pod>(column: &mut Vec<T>, more: &[T]) {
    column.reserve(more.len());
    #[cfg(target_os = "linux")]
    advise(&mut column.spare_capacity_mut()[..more.len()], 4 << 10, libc::MADV_POPULATE_WRITE);
    column.extend_from_slice(more);
}

/// `len` zeros, in huge pages where Linux offers them on request. The first touch of
/// small pages can take longer than all that is then done with them.
pub fn zeros<T: Pod>(len: usize) -> Vec<T> {
    #[allow(unused_mut, reason = "only Linux takes advice")]
    let mut zeros = bytemuck::zeroed_vec::<T>(len);
    #[cfg(target_os = "linux")]
    advise(&mut zeros, 2 << 20, libc::MADV_HUGEPAGE);
    zeros
}

/// An empty vector with capacity for `len` values, likewise.
pub fn with_capacity<T>(len: usize) -> Vec<T> {
    #[allow(unused_mut, reason = "only Linux takes advice")]
    let mut values = Vec::with_capacity(len);
    #[cfg(target_os = "linux")]
    advise(values.spare_capacity_mut(), 2 << 20, libc::MADV_HUGEPAGE);
    values
}

/// Gives `advice`, which must change no contents, on the whole pages in `memory`. Linux may
/// refuse it, which costs only speed.
#[cfg(target_os = "linux")]
fn advise<T>(memory: &mut [T], page: usize, advice: libc::c_int) {
    let start = memory.as_mut_ptr().cast::<u8>();
    let before = start.align_offset(page);
    let pages = size_of_val(memory).saturating_sub(before) / page;
    if pages > 0 {
        // SAFETY: the range is within `memory`, which is ours alone, and keeps its contents.
        unsafe { libc::madvise(start.add(before).cast(), pages * page, advice) };
    }
}
