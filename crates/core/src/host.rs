//! Moving large arrays in host memory, before an upload or after a download.

use std::num::NonZeroUsize;
use std::ops::Range;

use bytemuck::Pod;

use crate::Engine;

/// Fewer rows than this are not worth a thread.
const LEAST_PART: usize = 1 << 15;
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

/// `len` zeros, in huge pages where Linux offers them on request. The first touch of
/// small pages can take longer than all that is then done with them.
pub fn zeros<T: Pod>(len: usize) -> Vec<T> {
    let zeros = bytemuck::zeroed_vec::<T>(len);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes: &[u8] = bytemuck::cast_slice(&zeros);
        if let Some(aligned) = bytes
            .get(bytes.as_ptr().align_offset(HUGE_PAGE)..)
            .filter(|rest| rest.len() >= HUGE_PAGE)
        {
            // SAFETY: the range is the vector's own, and this advice changes no contents.
            unsafe {
                libc::madvise(
                    aligned.as_ptr().cast_mut().cast(),
                    aligned.len() / HUGE_PAGE * HUGE_PAGE,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
    zeros
}
