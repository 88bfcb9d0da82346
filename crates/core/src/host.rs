//! Moving large arrays in host memory, before an upload or after a download.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::{Engine, Error, Result, workers};

/// Fewer rows than this are not worth a thread.
const LEAST_PART: usize = 1 << 14;
/// A piece of a copy, which takes some ten microseconds.
const COPY_BYTES: usize = 256 << 10;
/// Allocators move blocks of this size by remapping their pages, without a copy.
const MOST_SPARE_BYTES: usize = 32 << 20;

fn threads(engine: &Engine) -> usize {
    let wanted = engine.threads().or(engine.options().threads.map(NonZeroUsize::get));
    wanted.unwrap_or_else(workers::cores)
}

/// The rows up to `len` in rising parts, at most one for each host thread that `engine` may use.
pub fn parts(engine: &Engine, len: usize) -> Vec<Range<usize>> {
    let count = (len / LEAST_PART).clamp(1, threads(engine));
    (0..count).map(|part| len * part / count..len * (part + 1) / count).collect()
}

/// The threads that a copy of `bytes` is worth.
pub(crate) fn parts_of_copy(engine: &Engine, bytes: usize) -> usize {
    (bytes / COPY_BYTES).clamp(1, threads(engine))
}

fn on_threads<J: Send, R: Send>(
    threads: usize,
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    let slots: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
    workers::run(slots.len(), threads, &|position| {
        let (job, result) = &mut *slots[position].lock().unwrap_or_else(PoisonError::into_inner);
        *result = job.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Does `work` on each of `jobs` side by side, and gives the results in order.
pub fn side_by_side<J: Send, R: Send>(
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    on_threads(usize::MAX, jobs, work)
}

/// Does `copy` on pieces of each pair of a target and an equally long source, side by side.
fn in_pieces<'a, U: Send + 'a, T: Sync + 'a>(
    engine: &Engine,
    pairs: impl IntoIterator<Item = (&'a mut [U], &'a [T])>,
    copy: impl Fn(&mut [U], &[T]) + Sync,
) {
    let (mut pieces, mut bytes, length) = (Vec::new(), 0, COPY_BYTES / size_of::<T>());
    for (target, source) in pairs {
        assert_eq!(target.len(), source.len());
        bytes += size_of_val(source);
        pieces.extend(target.chunks_mut(length).zip(source.chunks(length)));
    }
    // Neighbouring pieces stay on one thread, since they may share a huge page.
    let threads = parts_of_copy(engine, bytes);
    let share = pieces.len().div_ceil(threads).max(1);
    on_threads(threads, pieces.chunks_mut(share), |own| {
        own.iter_mut().for_each(|(target, source)| copy(target, source));
    });
}

/// Copies each source to its target, side by side.
pub(crate) fn copy<'a, T: Pod + Send + Sync>(
    engine: &Engine,
    pairs: impl IntoIterator<Item = (&'a mut [T], &'a [T])>,
) {
    in_pieces(engine, pairs, <[T]>::copy_from_slice);
}

/// Writes `source` to fresh memory. Linux is asked for all its pages at once, which is quicker than
/// a fault for each.
fn write_fresh<T: Pod>(target: &mut [MaybeUninit<T>], source: &[T]) {
    #[cfg(target_os = "linux")]
    advise(target, 4 << 10, libc::MADV_POPULATE_WRITE);
    target.write_copy_of_slice(source);
}

/// Adds `more` to `column`.
pub fn append<T: Pod>(column: &mut Vec<T>, more: &[T]) {
    column.reserve(more.len());
    write_fresh(&mut column.spare_capacity_mut()[..more.len()], more);
    // SAFETY: those values have just been written.
    unsafe { column.set_len(column.len() + more.len()) };
}

/// Adds values to the end of each of some columns, side by side.
pub fn append_columns<'a, T: Pod + Send + Sync>(
    engine: &Engine,
    columns: impl IntoIterator<Item = (&'a mut Vec<T>, &'a [T])>,
) {
    let mut columns: Vec<_> = columns.into_iter().collect();
    let pairs = columns.iter_mut().map(|(column, more)| {
        if column.capacity() - column.len() < more.len() {
            // Growing may copy the column on one thread, so it should be rare. Spare capacity is
            // never touched.
            let ample = (3 * column.len()).min(MOST_SPARE_BYTES / size_of::<T>());
            column.reserve(more.len().max(ample));
        }
        (&mut column.spare_capacity_mut()[..more.len()], *more)
    });
    in_pieces(engine, pairs, write_fresh);
    for (column, more) in columns {
        // SAFETY: those values have just been written.
        unsafe { column.set_len(column.len() + more.len()) };
    }
}

/// Adds the `offsets` of a batch to those of the batches before, which end at `before`.
pub fn append_offsets(engine: &Engine, column: &mut Vec<usize>, offsets: &[u32], before: usize) {
    column.reserve(offsets.len());
    let fresh = &mut column.spare_capacity_mut()[..offsets.len()];
    in_pieces(engine, [(fresh, offsets)], |target, source| {
        target
            .iter_mut()
            .zip(source)
            .for_each(|(to, &offset)| _ = to.write(before + offset as usize));
    });
    // SAFETY: those values have just been written.
    unsafe { column.set_len(column.len() + offsets.len()) };
}

thread_local! {
    static IS_FALLIBLE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is asking for memory that it can do without. An allocator that ends the
/// program when memory runs out must then return instead.
pub fn is_fallible() -> bool {
    IS_FALLIBLE.get()
}

/// Makes `column` able to take `more` values, for an output that can be far larger than its input.
pub fn reserve<T>(column: &mut Vec<T>, more: usize) -> Result<()> {
    IS_FALLIBLE.set(true);
    let reserved = column.try_reserve(more).or_else(|_| column.try_reserve_exact(more));
    IS_FALLIBLE.set(false);
    reserved.map_err(|_| Error::out_of_host_memory(more.saturating_mul(size_of::<T>())))
}

/// Whether `bytes` could be had now.
pub fn has_room(bytes: usize) -> bool {
    // Without `black_box`, the compiler may drop the unused allocation and say yes.
    reserve(std::hint::black_box(&mut Vec::<u8>::new()), bytes).is_ok()
}

/// Whether too little memory is left to count on starting a thread or compiling a kernel, which
/// cannot fail gracefully.
pub fn is_short_of_memory() -> bool {
    !has_room(64 << 20)
}

/// Asks for `memory` in huge pages, where Linux offers them on request. The first touch of small
/// pages can take longer than all that is then done with them.
#[allow(unused_variables, reason = "only Linux takes advice")]
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    advise(memory, 2 << 20, libc::MADV_HUGEPAGE);
}

/// `len` zeros, in huge pages.
pub fn zeros<T: Pod>(len: usize) -> Vec<T> {
    let mut zeros = bytemuck::zeroed_vec::<T>(len);
    prefer_huge_pages(&mut zeros);
    zeros
}

/// An empty vector with capacity for `len` values, in huge pages.
pub fn with_capacity<T>(len: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(len);
    prefer_huge_pages(values.spare_capacity_mut());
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
