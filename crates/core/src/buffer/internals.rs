//! What stages do with their private buffers, without copies.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::Bytes;

use super::Buffer;
use crate::error::catch_panic;
use crate::lanes::MAX_LANES;
use crate::{Column, Engine, EngineExt, Error, Result, host};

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

    /// [`Buffer::read`] without a copy on the CPU. No kernel may write the buffer meanwhile.
    fn read_in_place<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R>;

    /// The values, to keep. On the CPU they stay where they are, so no kernel may write the
    /// buffer afterwards.
    fn to_host(&self) -> Result<HostValues<T>>;
}

impl<T: Pod + Send + Sync> BufferInternals<T> for Buffer<T> {
    #[track_caller]
    fn filled<R>(
        engine: &Engine,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> R,
    ) -> Result<(Self, R)> {
        let Some(in_place) = engine.in_place() else {
            let mut values = host::zeros(Self::padded(engine, len)?);
            values.truncate(len);
            let outcome = fill(&mut values);
            return Ok((Self::from_vec(engine, values)?, outcome));
        };
        let buffer = Self::uninit(engine, len)?;
        engine.count_upload(len * size_of::<T>());
        let (mut fill, mut outcome) = (Some(fill), None);
        let mut visit = |bytes: &mut [u8]| {
            let values = bytemuck::cast_slice_mut(&mut bytes[..len * size_of::<T>()]);
            outcome = fill.take().map(|fill| fill(values));
        };
        // SAFETY: the buffer is new, so nothing else has it.
        catch_panic(|| unsafe { in_place(engine.client(), buffer.handle.clone(), &mut visit) })
            .map_err(|detail| Error::DeviceLost { detail })?
            .map_err(|error| Error::from_server(&error))?;
        Ok((buffer, outcome.expect("the bytes were lent")))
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
        for (number, column) in columns.enumerate().filter(|_| rows > 0) {
            assert_eq!(column.len(), column_bytes, "each column has `rows` values");
            engine.count_upload(column_bytes);
            let rest =
                buffer.handle.clone().offset_start((number * stride * size_of::<T>()) as u64);
            let after = rest.size_in_used() - column_bytes as u64;
            engine.client().write(&rest.offset_end(after), column);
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

    fn read_in_place<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        let bytes = &self.bytes()?[..self.len * size_of::<T>()];
        Ok(match bytemuck::try_cast_slice(bytes) {
            Ok(values) => visit(values),
            Err(_) => visit(&bytemuck::pod_collect_to_vec(bytes)),
        })
    }

    fn to_host(&self) -> Result<HostValues<T>> {
        // A GPU's read-back lands in pinned memory, which is too scarce to keep.
        let in_place = self.engine.threads().map(|_| self.bytes()).transpose()?;
        let bytes = match in_place.filter(|bytes| bytes.as_ptr().cast::<T>().is_aligned()) {
            Some(bytes) => bytes,
            None => Bytes::from_elems(self.to_vec()?),
        };
        Ok(HostValues { bytes: Arc::new(bytes), len: self.len, element: PhantomData })
    }
}

/// Values in host memory, from [`BufferInternals::to_host`] or a vector. Clones share them.
#[derive(Debug, Clone)]
pub struct HostValues<T> {
    bytes: Arc<Bytes>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> From<Vec<T>> for HostValues<T> {
    fn from(values: Vec<T>) -> Self {
        Self { len: values.len(), bytes: Arc::new(Bytes::from_elems(values)), element: PhantomData }
    }
}

impl<T: Pod> std::ops::Deref for HostValues<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self.len {
            0 => &[],
            len => bytemuck::cast_slice(&self.bytes[..len * size_of::<T>()]),
        }
    }
}
