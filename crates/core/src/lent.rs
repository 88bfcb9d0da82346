//! Host memory that an upload reads in place.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

/// Some rows of a shared column. An upload happens after its call has returned, so it must
/// own what it reads; sharing the column spares it a copy.
#[derive(Debug, Clone)]
pub struct Lent<T> {
    column: Arc<Vec<T>>,
    rows: Range<usize>,
}

impl<T: Pod + Send + Sync> Lent<T> {
    /// `rows` of `column`, which must have them.
    pub fn new(column: &Arc<Vec<T>>, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= column.len());
        Self { column: Arc::clone(column), rows }
    }

    /// The rows' bytes, for [`Buffer::from_columns`](crate::Buffer::from_columns).
    pub fn into_bytes(self) -> Bytes {
        let len = size_of::<T>() * self.rows.len();
        // SAFETY: the controller's memory is exactly these bytes, all initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
    }
}

impl<T: Pod> AllocationController for Lent<T> {
    fn alloc_align(&self) -> usize {
        align_of::<T>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let values = &mut Arc::make_mut(&mut self.column)[self.rows.clone()];
        // SAFETY: the bytes are those of `values`, and the caller leaves them initialised.
        Ok(unsafe {
            std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values))
        })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        let values = &self.column[self.rows.clone()];
        // SAFETY: the bytes are those of `values`.
        Ok(unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) })
    }
}
