//! The guarded mode, in which the test suite checks what the `SAFETY` comments claim.
//!
//! Each buffer gets guard words on both sides, which are checked when it is dropped. Memory that
//! nobody has written holds the same poison, so a kernel that uses it gives a wrong result.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};

use cubecl::bytes::Bytes;
use cubecl::prelude::Client;
use cubecl::server::Handle;

use crate::error::catch_panic;

/// A NaN as an `f32` or as half of an `f64`, and far out of range as an index or a count.
pub const POISON: u32 = 0x7ff5_a5a5;
/// A multiple of every device's alignment.
const GUARD_BYTES: usize = 1024;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// Guards all buffers that this process makes from now on.
pub fn enable() {
    ENABLED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_enabled() -> bool {
    ENABLED.load(Ordering::Relaxed)
}

/// The memory of one buffer, with its guard words. Dropping it panics if one has changed.
pub(crate) struct Guarded {
    client: Client,
    whole: Handle,
    bytes: usize,
    made_at: &'static Location<'static>,
}

impl Guarded {
    /// Allocates `bytes`, which start with `contents` and are poison after those.
    #[track_caller]
    pub fn new(client: &Client, bytes: usize, contents: &[u8]) -> Self {
        let mut words = vec![POISON; (bytes + 2 * GUARD_BYTES).div_ceil(size_of::<u32>())];
        bytemuck::cast_slice_mut(&mut words)[GUARD_BYTES..][..contents.len()]
            .copy_from_slice(contents);
        let whole = client.create(Bytes::from_elems(words));
        Self { client: client.clone(), whole, bytes, made_at: Location::caller() }
    }

    /// It includes the guard at the end, since a GPU hides a write past the end of a binding.
    pub fn handle(&self) -> Handle {
        self.whole.clone().offset_start(GUARD_BYTES as u64)
    }

    /// A lost device has nothing to check.
    fn damaged_side(&self) -> Option<&'static str> {
        let end = (GUARD_BYTES + self.bytes).next_multiple_of(size_of::<u32>());
        let guards = vec![
            self.whole.clone().offset_end(end as u64),
            self.whole.clone().offset_start(end as u64),
        ];
        let read = || cubecl::future::block_on(self.client.read_async(guards));
        let is_intact = |guard: &Bytes| guard.chunks(4).all(|word| word == POISON.to_ne_bytes());
        let damaged = catch_panic(read).ok()?.ok()?.iter().position(|guard| !is_intact(guard))?;
        Some(["before the start", "past the end"][damaged])
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        if let Some(side) = (!std::thread::panicking()).then(|| self.damaged_side()).flatten() {
            panic!("a kernel wrote {side} of the buffer that was made at {}", self.made_at);
        }
    }
}

impl std::fmt::Debug for Guarded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Guarded({})", self.made_at)
    }
}
