//! Calling other crates' codecs, which panic on some damaged data.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Not for each thread, since a codec may have threads of its own.
static CODECS_AT_WORK: AtomicUsize = AtomicUsize::new(0);

/// Stops the message of a panic from being printed while a codec runs, since the panic becomes an
/// error. It replaces the panic hook, so it is for programs that own theirs, and never for a library.
pub fn hide_codec_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |cause| {
            if CODECS_AT_WORK.load(Ordering::SeqCst) == 0 {
                report(cause);
            }
        }));
    });
}

/// The result of `call`, or `None` if it panicked.
pub(crate) fn without_panic<T>(call: impl FnOnce() -> T) -> Option<T> {
    CODECS_AT_WORK.fetch_add(1, Ordering::SeqCst);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    CODECS_AT_WORK.fetch_sub(1, Ordering::SeqCst);
    result.ok()
}
