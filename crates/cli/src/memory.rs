//! Ending with one line when host memory runs out, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use hitcube_core::host;

use crate::signals;

const MESSAGE: &str = "error: out of memory; allow more memory, or make the input smaller\n";

/// The Python package has this allocator too, and must not end its interpreter.
static IS_COMMAND: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Checked = Checked;

struct Checked;

#[inline]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_COMMAND.load(Ordering::Relaxed) && !host::is_fallible() {
        give_up();
    }
    memory
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Checked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: likewise.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: likewise.
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// From now on, a lack of memory ends the process.
pub fn install() {
    IS_COMMAND.store(true, Ordering::Relaxed);
    let report = std::panic::take_hook();
    // Libraries panic when they cannot start a thread, for want of room for its stack.
    std::panic::set_hook(Box::new(move |cause| match host::is_short_of_memory() {
        true => give_up(),
        false => report(cause),
    }));
}

#[cold]
fn give_up() -> ! {
    static FIRST: Mutex<()> = Mutex::new(());
    thread_local! {
        static IS_CLEARING_UP: Cell<bool> = const { Cell::new(false) };
    }
    if IS_CLEARING_UP.replace(true) {
        signals::exit(1);
    }
    let _others_wait = FIRST.lock();
    // The thread that has locked the standard error may be waiting above.
    #[cfg(unix)]
    // SAFETY: the bytes are static.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len())
    };
    #[cfg(not(unix))]
    eprint!("{MESSAGE}");
    signals::stop_now(1)
}
