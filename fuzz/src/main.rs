//! The program that cargo-fuzz drives. `HITCUBE_FUZZ` names the reader.
#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;

use hitcube_fuzz::{READERS, Reader};

/// No input of a few KiB has a use for more at once.
const MOST_BYTES: usize = 512 << 20;

struct Capped;

// SAFETY: it hands every request to the system's allocator, or fails it, which is always allowed.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system's allocator needs.
        if layout.size() > MOST_BYTES {
            std::ptr::null_mut()
        } else {
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        if layout.size() > MOST_BYTES {
            std::ptr::null_mut()
        } else {
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: every block came from the system's allocator.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

static CHOSEN: LazyLock<Reader> = LazyLock::new(|| {
    let name = std::env::var("HITCUBE_FUZZ").unwrap_or_default();
    READERS.iter().find(|(known, _)| *known == name).expect("HITCUBE_FUZZ names a reader").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = hitcube_fuzz::feed(*CHOSEN, bytes);
});
