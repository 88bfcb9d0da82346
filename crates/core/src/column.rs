//! Columns in host memory that an upload reads in place.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

use crate::{Engine, Result, host};

/// Values that clones share. An upload happens after its call has returned, so it must own what
/// it reads; sharing the column spares it a copy.
#[derive(Debug, Clone)]
pub struct Column<T>(Memory<T>);

#[derive(Debug, Clone)]
enum Memory<T> {
    Own(Arc<Vec<T>>),
    /// A caller's, such as an Arrow buffer.
    Foreign(bytes::Bytes),
}

struct AsBytes<C, T>(C, PhantomData<T>);

impl<C: AsRef<[T]>, T: Pod> AsRef<[u8]> for AsBytes<C, T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self.0.as_ref())
    }
}

impl<T: Pod + Send + Sync> Column<T> {
    /// The values of `owner`, without a copy.
    pub fn over(owner: impl AsRef<[T]> + Send + 'static) -> Self {
        Self(Memory::Foreign(bytes::Bytes::from_owner(AsBytes(owner, PhantomData))))
    }

    /// The values, which are copied first if others share them.
    pub fn to_mut(&mut self) -> &mut Vec<T> {
        match self {
            Self(Memory::Own(values)) => Arc::make_mut(values),
            foreign => {
                *foreign = foreign.to_vec().into();
                foreign.to_mut()
            }
        }
    }

    /// The values, with room for `more`. It fails if there is no memory for that.
    pub fn with_room(&mut self, engine: &Engine, more: usize) -> Result<&mut Vec<T>> {
        if !matches!(&self.0, Memory::Own(values) if Arc::strong_count(values) == 1) {
            let mut copy = Vec::new();
            host::reserve(&mut copy, self.len() + more)?;
            host::append_columns(engine, [(&mut copy, &self[..])]);
            *self = copy.into();
        }
        host::reserve(self.to_mut(), more).map(|()| self.to_mut())
    }

    /// Whether both have the same memory.
    pub fn shares(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other)
    }

    /// The bytes of `rows`, which it must have, for [`from_columns`](crate::BufferInternals::from_columns).
    pub fn lend(&self, rows: Range<usize>) -> Bytes {
        let len = size_of_val(&self[rows.clone()]);
        // SAFETY: the controller's memory is exactly these bytes, all initialised.
        unsafe { Bytes::from_controller(Box::new(Lent { column: self.clone(), rows }), len) }
    }
}

impl<T> From<Vec<T>> for Column<T> {
    fn from(values: Vec<T>) -> Self {
        Self(Memory::Own(Arc::new(values)))
    }
}

impl<T> FromIterator<T> for Column<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Pod> std::ops::Deref for Column<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Memory::Own(values) => values,
            Memory::Foreign(bytes) if bytes.is_empty() => &[],
            Memory::Foreign(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod + PartialEq> PartialEq for Column<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

struct Lent<T> {
    column: Column<T>,
    rows: Range<usize>,
}

impl<T: Pod + Send + Sync> AllocationController for Lent<T> {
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
        let values = &mut self.column.to_mut()[self.rows.clone()];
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
