//! A buffer's bytes, as the host sees them without a copy.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use cubecl_common::bytes::{
    AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes,
};
use cubecl_server::server::IoError;
use cubecl_server::storage::{ComputeStorage, StorageHandle, StorageId};

use super::{ALIGNMENT, Block};

/// A part of a block, which it keeps alive.
#[derive(Debug, Clone)]
pub struct View {
    block: Arc<Block>,
    range: Range<usize>,
}

impl View {
    /// `range` must be within the block.
    pub(super) fn new(block: Arc<Block>, range: Range<usize>) -> Self {
        Self { block, range }
    }

    pub fn bytes(&self) -> *mut [u8] {
        let start = self.block.start().wrapping_add(self.range.start);
        std::ptr::slice_from_raw_parts_mut(start, self.range.len())
    }

    /// As with CubeCL's own CPU runtime, a later launch that writes the buffer changes them.
    pub fn into_bytes(self) -> Bytes {
        let len = self.range.len();
        // SAFETY: a block's bytes are all initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
    }
}

impl AllocationController for View {
    fn alloc_align(&self) -> usize {
        1 << (self.range.start | ALIGNMENT).trailing_zeros()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: the block lives as long as the view.
        Ok(unsafe { &mut *(self.bytes() as *mut [MaybeUninit<u8>]) })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the block lives as long as the view.
        Ok(unsafe { &*(self.bytes() as *const [MaybeUninit<u8>]) })
    }
}

/// CubeCL takes the type of a server's resources from a storage. This one only names the type.
pub enum Storage {}

impl ComputeStorage for Storage {
    type Resource = View;

    fn alignment(&self) -> usize {
        match *self {}
    }

    fn get(&mut self, _: &StorageHandle) -> Result<View, IoError> {
        match *self {}
    }

    fn alloc(&mut self, _: u64) -> Result<StorageHandle, IoError> {
        match *self {}
    }

    fn dealloc(&mut self, _: StorageId) {}

    fn flush(&mut self) {}

    fn bytes_allocated(&self) -> u64 {
        match *self {}
    }
}
