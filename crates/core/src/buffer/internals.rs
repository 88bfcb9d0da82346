//! What stages do with their private buffers, without copies.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::Bytes;

use super::{Buffer, staging};
use crate::lanes::MAX_LANES;
use crate::{Column, Engine, EngineExt, Result, host};

/// How far apart columns of `rows` values stand in one buffer: each starts on a whole vector,
/// and at an offset that every device can write to.
pub fn column_stride(rows: usize) -> usize {
    rows.next_multiple_of(64)
}

/// The methods of a [`Buffer`] that are sound only if no caller of a stage can reach the buffer.
/// `hitcube` does not export this trait.
pub trait BufferInternals<T>: Sized {
    /// A buffer whose values `fill` writes, and what that returns. They start as anything.
    fn filled<R>(
        engine: &Engine,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> R,
    ) -> Result<(Self, R)>;

    /// Copies `columns` of `rows` values each to the device, [`column_stride`] apart. A
    /// vector may be read from any of their rows.
    fn from_columns(
        engine: &Engine,
        rows: usize,
        columns: impl ExactSizeIterator<Item = Bytes>,
    ) -> Result<Self>;

    /// Copies some `rows` of `column` to the device, as one column.
    fn from_rows(engine: &Engine, column: &Column<T>, rows: Range<usize>) -> Result<Self>;

    /// The same memory as values of another type, whose size divides that of these.
    fn cast<U>(&self) -> Buffer<U>;

    /// The same memory as values of a type whose size is a multiple of theirs. A vector of those may
    /// reach past the padding, so kernels must clamp their rows.
    fn joined<U>(&self) -> Buffer<U>;

    /// The same memory, with only the first `len` values.
    fn first(&self, len: usize) -> Self;

    /// [`Buffer::read`] without a copy on the CPU. No kernel may write the buffer meanwhile.
    fn read_in_place<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R>;

    /// The values, to keep. On the CPU they stay where they are, so no kernel may write the
    /// buffer afterwards.
    fn to_host(&self) -> Result<HostValues<T>>;

    /// The same without a copy on any device, to be dropped soon. A GPU's read-back lands in
    /// page-locked memory, which is too scarce to keep.
    fn lend_to_host(&self) -> Result<HostValues<T>>;
}

impl<T: Pod + Send + Sync> BufferInternals<T> for Buffer<T> {
    #[track_caller]
    fn filled<R>(
        engine: &Engine,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> R,
    ) -> Result<(Self, R)> {
        if engine.host_access().is_none() {
            if let Some(mut staged) =
                staging::locked(engine, Self::padded(engine, len)? * size_of::<T>())
            {
                let outcome = fill(&mut bytemuck::cast_slice_mut(&mut staged)[..len]);
                let buffer = Self::uninit(engine, len)?;
                engine.count_upload(len * size_of::<T>());
                engine.between_launches(|client| client.write(&buffer.handle, staged));
                return Ok((buffer, outcome));
            }
            let mut values = host::zeros(Self::padded(engine, len)?);
            values.truncate(len);
            let outcome = fill(&mut values);
            return Ok((Self::from_vec(engine, values)?, outcome));
        }
        let buffer = Self::uninit(engine, len)?;
        engine.count_upload(len * size_of::<T>());
        // SAFETY: the buffer is new, so nothing else has it.
        let outcome = unsafe { buffer.write_in_place(fill)? };
        Ok((buffer, outcome))
    }

    #[track_caller]
    fn from_columns(
        engine: &Engine,
        rows: usize,
        columns: impl ExactSizeIterator<Item = Bytes>,
    ) -> Result<Self> {
        let stride = column_stride(rows);
        let len = stride * columns.len().saturating_sub(1) + rows;
        let buffer = Self { len, ..Self::uninit(engine, len + MAX_LANES)? };
        let column_bytes = rows * size_of::<T>();
        if engine.host_access().is_some() && host::parts_of_copy(engine, size_of::<T>() * len) > 1 {
            let columns: Vec<Bytes> = columns.collect();
            engine.count_upload(column_bytes * columns.len());
            let copy = |values: &mut [T]| {
                let places =
                    values.chunks_mut(stride).map(|it| bytemuck::cast_slice_mut(&mut it[..rows]));
                host::copy::<u8>(engine, places.zip(columns.iter().map(|column| &column[..])));
            };
            // SAFETY: the buffer is new, so nothing else has it.
            unsafe { buffer.write_in_place(copy)? };
            return Ok(buffer);
        }
        for (number, column) in columns.enumerate().filter(|_| rows > 0) {
            assert_eq!(column.len(), column_bytes, "each column has `rows` values");
            engine.count_upload(column_bytes);
            staging::write(engine, &buffer.handle, number * stride * size_of::<T>(), column);
        }
        Ok(buffer)
    }

    #[track_caller]
    fn from_rows(engine: &Engine, column: &Column<T>, rows: Range<usize>) -> Result<Self> {
        Self::from_columns(engine, rows.len(), [column.lend(rows)].into_iter())
    }

    fn cast<U>(&self) -> Buffer<U> {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<U>())) };
        let Self { engine, handle, len, guard, .. } = self.clone();
        let len = len * (size_of::<T>() / size_of::<U>());
        Buffer { engine, handle, len, guard, element: PhantomData }
    }

    fn joined<U>(&self) -> Buffer<U> {
        const { assert!(size_of::<U>().is_multiple_of(size_of::<T>())) };
        let Self { engine, handle, len, guard, .. } = self.clone();
        let len = len / (size_of::<U>() / size_of::<T>());
        Buffer { engine, handle, len, guard, element: PhantomData }
    }

    fn first(&self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self.clone() }
    }

    fn read_in_place<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        let bytes = &self.bytes()?[..self.len * size_of::<T>()];
        Ok(match bytemuck::try_cast_slice(bytes) {
            Ok(values) => visit(values),
            Err(_) => visit(&bytemuck::pod_collect_to_vec(bytes)),
        })
    }

    fn to_host(&self) -> Result<HostValues<T>> {
        match self.engine.threads() {
            Some(_) => self.lend_to_host(),
            None => self.to_vec().map(HostValues::from),
        }
    }

    fn lend_to_host(&self) -> Result<HostValues<T>> {
        let bytes = self.bytes()?;
        Ok(match bytes.as_ptr().cast::<T>().is_aligned() {
            true => HostValues::new(bytes, self.len),
            false => bytemuck::pod_collect_to_vec(&bytes[..self.len * size_of::<T>()]).into(),
        })
    }
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// # Safety
    /// Nothing else may use the buffer meanwhile.
    unsafe fn write_in_place<R>(&self, write: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        let Self { engine, handle, len, .. } = self;
        let access = engine.host_access().expect("the device is the host");
        let (mut write, mut outcome) = (Some(write), None);
        let mut visit = |bytes: &mut [u8]| {
            let values = bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()]);
            outcome = write.take().map(|write| write(values));
        };
        // SAFETY: the caller has the buffer alone.
        let lend = || unsafe { (access.in_place)(engine.client(), handle.clone(), &mut visit) };
        engine.call(lend)?;
        Ok(outcome.expect("the bytes were lent"))
    }
}

/// Values in host memory, from [`BufferInternals::to_host`] or a vector. Clones share them.
#[derive(Debug, Clone)]
pub struct HostValues<T> {
    _owner: Arc<Bytes>,
    /// Asking the owner for them is a call through a trait object, which is too slow for each value.
    values: *const [T],
}

// SAFETY: it is a shared slice, which its owner keeps alive.
unsafe impl<T: Sync> Send for HostValues<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for HostValues<T> {}

impl<T: Pod> HostValues<T> {
    /// The first `len` values in `bytes`.
    fn new(bytes: Bytes, len: usize) -> Self {
        let owner = Arc::new(bytes);
        let values: *const [T] = match len {
            0 => &[],
            len => bytemuck::cast_slice(&owner[..len * size_of::<T>()]),
        };
        Self { _owner: owner, values }
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for HostValues<T> {
    fn from(values: Vec<T>) -> Self {
        let len = values.len();
        Self::new(Bytes::from_elems(values), len)
    }
}

impl<T: Pod + Send + Sync> HostValues<T> {
    /// Some `rows` as values of a type of the same size, without a copy.
    pub fn column<U: Pod + Send + Sync>(&self, rows: Range<usize>) -> Column<U> {
        struct Part<T>(HostValues<T>, Range<usize>);
        impl<T: Pod, U: Pod> AsRef<[U]> for Part<T> {
            fn as_ref(&self) -> &[U] {
                bytemuck::cast_slice(&self.0[self.1.clone()])
            }
        }
        Column::over(Part(self.clone(), rows))
    }
}

impl<T: Pod> std::ops::Deref for HostValues<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner neither moves nor lends out its bytes.
        unsafe { &*self.values }
    }
}
