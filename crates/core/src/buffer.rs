//! Typed memory on a device.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;

use crate::error::catch_panic;
use crate::lanes::MAX_LANES;
use crate::views::{Element, View};
use crate::{Column, Engine, EngineExt, Error, Result, host};

/// How far apart columns of `rows` values stand in one buffer: each starts on a whole vector,
/// and at an offset that every device can write to.
pub fn column_stride(rows: usize) -> usize {
    rows.next_multiple_of(64)
}

/// `len` values of `T` on an engine's device. Clones share the memory.
///
/// The memory is padded to a whole number of the widest vectors, and is never
/// empty, so a kernel may round a range outwards to its lanes.
#[derive(Debug, Clone)]
pub struct Buffer<T> {
    engine: Engine,
    handle: Handle,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Buffer<T> {
    fn padded(len: usize) -> usize {
        len.max(1).next_multiple_of(MAX_LANES)
    }

    /// A buffer for a kernel to fill.
    pub fn uninit(engine: &Engine, len: usize) -> Result<Self> {
        let handle = engine.client().empty(Self::bytes_within_limit(engine, len)?);
        Ok(Self { engine: engine.clone(), handle, len, element: PhantomData })
    }

    /// Moves `values` to the device.
    pub fn from_vec(engine: &Engine, mut values: Vec<T>) -> Result<Self> {
        let len = values.len();
        Self::bytes_within_limit(engine, len)?;
        values.resize(Self::padded(len), T::zeroed());
        engine.count_upload(len * size_of::<T>());
        let handle = engine.client().create(Bytes::from_elems(values));
        Ok(Self { engine: engine.clone(), handle, len, element: PhantomData })
    }

    /// Copies `values` to the device.
    pub fn from_slice(engine: &Engine, values: &[T]) -> Result<Self> {
        Self::bytes_within_limit(engine, values.len())?;
        let mut copy = Vec::with_capacity(Self::padded(values.len()));
        copy.extend_from_slice(values);
        Self::from_vec(engine, copy)
    }

    /// A buffer whose values `fill` writes, and what that returns. They start as anything.
    #[doc(hidden)]
    pub fn filled<R>(
        engine: &Engine,
        len: usize,
        fill: impl FnOnce(&mut [T]) -> R,
    ) -> Result<(Self, R)> {
        let Some(in_place) = engine.in_place() else {
            Self::check_fits(engine, len)?;
            let mut values = host::zeros(Self::padded(len));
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

    /// Copies `columns` of `rows` values each to the device, [`column_stride`] apart. A
    /// vector may be read from any of their rows.
    #[doc(hidden)]
    pub fn from_columns(
        engine: &Engine,
        rows: usize,
        columns: impl ExactSizeIterator<Item = Bytes>,
    ) -> Result<Self> {
        let stride = column_stride(rows);
        let len = stride * columns.len().saturating_sub(1) + rows;
        let buffer = Self { len, ..Self::uninit(engine, len + MAX_LANES)? };
        let (column_bytes, all_bytes) =
            (rows * size_of::<T>(), Self::padded(len + MAX_LANES) * size_of::<T>());
        for (number, column) in columns.enumerate().filter(|_| rows > 0) {
            assert_eq!(column.len(), column_bytes, "each column has `rows` values");
            engine.count_upload(column_bytes);
            let start = number * stride * size_of::<T>();
            let part = buffer.handle.clone().offset_start(start as u64);
            engine
                .client()
                .write(&part.offset_end((all_bytes - start - column_bytes) as u64), column);
        }
        Ok(buffer)
    }

    /// Copies some `rows` of `column` to the device, as [`Buffer::from_columns`] does.
    #[doc(hidden)]
    pub fn from_rows(engine: &Engine, column: &Column<T>, rows: Range<usize>) -> Result<Self> {
        Self::from_columns(engine, rows.len(), [column.lend(rows)].into_iter())
    }

    /// The same memory as values of another type, whose size divides that of these.
    #[doc(hidden)]
    pub fn cast<U>(&self) -> Buffer<U> {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<U>())) };
        let len = self.len * (size_of::<T>() / size_of::<U>());
        Buffer {
            engine: self.engine.clone(),
            handle: self.handle.clone(),
            len,
            element: PhantomData,
        }
    }

    /// Whether a buffer of `len` is within the device's limit, before its values are made.
    #[doc(hidden)]
    pub fn check_fits(engine: &Engine, len: usize) -> Result<()> {
        Self::bytes_within_limit(engine, len).map(drop)
    }

    fn bytes_within_limit(engine: &Engine, len: usize) -> Result<usize> {
        let limit = engine.limits().buffer_bytes;
        let bytes = Self::padded(len).saturating_mul(size_of::<T>());
        if bytes > limit {
            let detail = format!("a buffer of {bytes} bytes is needed, and the limit is {limit}");
            return Err(Error::OutOfMemory { detail });
        }
        Ok(bytes)
    }

    /// The number of values, without the padding.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The engine whose device holds the values.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The buffer as a kernel's slice argument.
    pub fn arg(&self) -> BufferArg {
        // SAFETY: every constructor allocates at least `len` values.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.len) }
    }

    /// CubeCL's handle of the memory, padding included.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    fn bytes(&self) -> Result<Bytes> {
        self.engine.count_download(self.len * size_of::<T>());
        catch_panic(|| self.engine.client().read_one(self.handle.clone()))
            .map_err(|detail| Error::DeviceLost { detail })?
            .map_err(|error| Error::from_server(&error))
    }

    /// Waits for the kernels that write the buffer, and lends its values to `visit`.
    /// A failure of any of those kernels comes back here.
    pub fn read<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        let bytes = &self.bytes()?[..self.len * size_of::<T>()];
        Ok(match bytemuck::try_cast_slice(bytes) {
            Ok(values) => visit(values),
            Err(_) => visit(&bytemuck::pod_collect_to_vec(bytes)),
        })
    }

    /// The values, to keep, as [`Buffer::read`] gives them. On the CPU they stay where they
    /// are, so no kernel may write the buffer afterwards.
    #[doc(hidden)]
    pub fn to_host(&self) -> Result<HostValues<T>> {
        // A GPU's read-back lands in pinned memory, which is too scarce to keep.
        let in_place = self.engine.threads().map(|_| self.bytes()).transpose()?;
        let bytes = match in_place.filter(|bytes| bytes.as_ptr().cast::<T>().is_aligned()) {
            Some(bytes) => bytes,
            None => Bytes::from_elems(self.to_vec()?),
        };
        Ok(HostValues { bytes: Arc::new(bytes), len: self.len, element: PhantomData })
    }

    /// Copies the values to the host, as [`Buffer::read`] does.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(<[T]>::to_vec)
    }
}

impl<T: Element> Buffer<T> {
    /// The first `len` values of memory that the caller has made on the engine's device. It is
    /// shared if it has a buffer's padding, and otherwise copied on the device.
    pub fn from_handle(engine: &Engine, handle: Handle, len: usize) -> Result<Self> {
        let (padded_bytes, bytes) = (Self::bytes_within_limit(engine, len)?, handle.size_in_used());
        let offset = handle.offset_start.unwrap_or(0);
        let alignment = engine.client().properties().memory.alignment;
        let fault = if handle.service != engine.client().service_id() {
            format!("it is not on {}", engine.device())
        } else if bytes < (len * size_of::<T>()) as u64 {
            format!("it has {bytes} bytes, too few for {len} values")
        } else if !offset.is_multiple_of(alignment) {
            format!("its offset is {offset} bytes, and must be a multiple of {alignment}")
        } else {
            let buffer = Self { engine: engine.clone(), handle, len, element: PhantomData };
            let is_padded = offset == 0 && bytes >= padded_bytes as u64;
            return if is_padded { Ok(buffer) } else { View::of(&buffer).to_buffer() };
        };
        Err(Error::input("the handle", fault))
    }
}

/// Values in host memory, from [`Buffer::to_host`] or a vector. Clones share them.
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
