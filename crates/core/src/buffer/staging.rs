//! Uploads through page-locked memory, which a GPU reads six times as fast as any other.
//!
//! CubeCL would fill that memory on its one thread, which launches nothing meanwhile.

use std::mem::MaybeUninit;

use cubecl::bytes::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};
use cubecl::server::Handle;

use crate::{Engine, EngineExt, catch_panic, host};

/// Less than this is copied in the time that it takes to ask for the memory.
const LEAST_BYTES: usize = 1 << 20;
/// Locking pages is slow, so a long column goes through the same ones in pieces.
const PIECE_BYTES: usize = 32 << 20;

/// Stands for contents that need no copy.
struct Blank;

impl AllocationController for Blank {
    fn alloc_align(&self) -> usize {
        1
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        Ok(&mut [])
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        Ok(&[])
    }

    unsafe fn copy_into(&self, _: &mut [u8]) {}
}

/// So many page-locked `bytes` with any contents, if the device has such and they are worth it.
pub(super) fn locked(engine: &Engine, bytes: usize) -> Option<Bytes> {
    if bytes < LEAST_BYTES || !engine.has_locked_memory() {
        return None;
    }
    // SAFETY: CubeCL only asks it for its length and for a copy. It is dropped unless it was replaced.
    let mut staged = unsafe { Bytes::from_controller(Box::new(Blank), bytes) };
    catch_panic(|| engine.client().staging(std::iter::once(&mut staged), false)).ok()?;
    (staged.property() == AllocationProperty::Pinned).then_some(staged)
}

/// Copies `source` to `handle`, from its byte `start` on.
pub(super) fn write(engine: &Engine, handle: &Handle, start: usize, source: Bytes) {
    let write_at = |start: usize, bytes: Bytes| {
        let rest = handle.clone().offset_start(start as u64);
        let after = rest.size_in_used() - bytes.len() as u64;
        engine.between_launches(|client| client.write(&rest.offset_end(after), bytes));
    };
    if source.len() < LEAST_BYTES || !engine.has_locked_memory() {
        return write_at(start, source);
    }
    for (offset, piece) in (start..).step_by(PIECE_BYTES).zip(source.chunks(PIECE_BYTES)) {
        let staged = locked(engine, piece.len()).map(|mut staged| {
            host::copy(engine, [(&mut staged[..], piece)]);
            staged
        });
        write_at(offset, staged.unwrap_or_else(|| Bytes::from_bytes_vec(piece.to_vec())));
    }
}
