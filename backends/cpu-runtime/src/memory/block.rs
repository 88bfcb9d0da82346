//! Blocks of host memory. A freed one is kept for the next batch, since the first touch of fresh
//! pages can take longer than a kernel.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::ALIGNMENT;

/// A free block serves a request of down to this fraction of its size.
const MOST_OVERSIZE: usize = 2;
/// The sizes of blocks between two powers of two. Batches that differ a little then share blocks.
const SIZES_PER_OCTAVE: usize = 8;

/// Memory from the system's allocator, which says when it has none where a program's may exit.
#[derive(Debug)]
struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is plain bytes, and the server orders their use.
unsafe impl Send for Allocation {}
// SAFETY: likewise.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// It is aligned by hand, since zeroed memory of a small alignment comes as untouched pages.
    fn new(capacity: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(capacity.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { System.alloc_zeroed(layout) })?;
        // SAFETY: these are the new bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), layout.size()) };
        hitcube_core::host::prefer_huge_pages(bytes);
        Some(Self { start, layout })
    }

    fn capacity(&self) -> usize {
        self.layout.size() - ALIGNMENT
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `System` made it with this layout.
        unsafe { System.dealloc(self.start.as_ptr(), self.layout) };
    }
}

struct Heap {
    /// By capacity, and then by the time at which each was freed.
    free: BTreeMap<(usize, u64), Allocation>,
    clock: u64,
    free_bytes: usize,
    used_bytes: usize,
    peak_used_bytes: usize,
}

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    free: BTreeMap::new(),
    clock: 0,
    free_bytes: 0,
    used_bytes: 0,
    peak_used_bytes: 0,
});

fn heap() -> MutexGuard<'static, Heap> {
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Heap {
    fn reuse(&mut self, capacity: usize) -> Option<Allocation> {
        let largest = capacity.saturating_mul(MOST_OVERSIZE);
        let &(found, _) = self.free.range((capacity, 0)..=(largest, u64::MAX)).next()?.0;
        // The latest is the likeliest to be in a cache.
        let latest = *self.free.range(..=(found, u64::MAX)).next_back()?.0;
        self.free_bytes -= found;
        self.free.remove(&latest)
    }

    /// Gives the oldest free blocks back to the system, until at most `bytes` are left.
    fn shrink_to(&mut self, bytes: usize) {
        if self.free_bytes <= bytes {
            return;
        }
        let mut newest_first: Vec<(usize, u64)> = self.free.keys().copied().collect();
        newest_first.sort_unstable_by_key(|&(_, freed)| std::cmp::Reverse(freed));
        while self.free_bytes > bytes
            && let Some(oldest) = newest_first.pop()
        {
            self.free.remove(&oldest);
            self.free_bytes -= oldest.0;
        }
    }

    fn allocate(&mut self, capacity: usize, limit: usize) -> Option<Allocation> {
        let used = self.used_bytes.checked_add(capacity)?;
        // All blocks together stay within one and a half times the most that was ever in use.
        let peak = self.peak_used_bytes.max(used);
        self.shrink_to(peak.saturating_add(peak / 2).min(limit).checked_sub(used)?);
        Allocation::new(capacity).or_else(|| {
            self.shrink_to(0);
            Allocation::new(capacity)
        })
    }
}

/// Aligned bytes, all initialised.
#[derive(Debug)]
pub struct Block(Option<Allocation>);

impl Block {
    /// At least `bytes`, unless the system refuses or all blocks would exceed `limit`.
    pub fn new(bytes: usize, limit: usize) -> Option<Self> {
        let step = (bytes.checked_next_power_of_two()? / (2 * SIZES_PER_OCTAVE)).max(ALIGNMENT);
        let capacity = bytes.next_multiple_of(step);
        let mut heap = heap();
        let allocation = heap.reuse(capacity).or_else(|| heap.allocate(capacity, limit))?;
        heap.used_bytes += allocation.capacity();
        heap.peak_used_bytes = heap.peak_used_bytes.max(heap.used_bytes);
        Some(Self(Some(allocation)))
    }

    pub fn start(&self) -> *mut u8 {
        let start = self.0.as_ref().expect("it is taken only on drop").start.as_ptr();
        start.wrapping_add(start.align_offset(ALIGNMENT))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(allocation) = self.0.take() else { return };
        let mut heap = heap();
        heap.used_bytes -= allocation.capacity();
        heap.free_bytes += allocation.capacity();
        heap.clock += 1;
        let key = (allocation.capacity(), heap.clock);
        heap.free.insert(key, allocation);
    }
}

/// The bytes of all blocks, free ones included.
pub fn reserved_bytes() -> usize {
    let heap = heap();
    heap.used_bytes + heap.free_bytes
}

/// Gives all free blocks back to the system.
pub fn release_free() {
    heap().shrink_to(0);
}
