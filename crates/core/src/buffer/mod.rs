//! Typed memory on a device.

pub mod guard;
mod internals;
mod staging;

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;
use guard::Guarded;
pub use internals::{BufferInternals, HostValues, column_stride};

use crate::lanes::MAX_LANES;
use crate::views::{Element, View};
use crate::{Engine, EngineExt, Error, Result, host};

/// `len` values of `T` on an engine's device. Clones share the memory.
///
/// The memory is padded to a whole number of the widest vectors, and is never
/// empty, so a kernel may round a range outwards to its lanes.
#[derive(Debug, Clone)]
pub struct Buffer<T> {
    engine: Engine,
    handle: Handle,
    len: usize,
    guard: Option<Arc<Guarded>>,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Buffer<T> {
    /// The length with its padding, unless that is more than the device allows.
    fn padded(engine: &Engine, len: usize) -> Result<usize> {
        let limit = engine.limits().buffer_bytes;
        let padded = (len.max(1) as u128).next_multiple_of(MAX_LANES as u128);
        let bytes = padded * size_of::<T>().max(1) as u128;
        if bytes > limit as u128 {
            let detail = format!("a buffer of {bytes} bytes is needed, and the limit is {limit}");
            return Err(Error::out_of_memory(detail).on(engine));
        }
        Ok(padded as usize)
    }

    fn over(engine: &Engine, handle: Handle, len: usize) -> Self {
        Self { engine: engine.clone(), handle, len, guard: None, element: PhantomData }
    }

    #[track_caller]
    fn guarded(engine: &Engine, len: usize, padded: usize, contents: &[T]) -> Self {
        let contents = bytemuck::cast_slice(contents);
        let guard = Guarded::new(engine.client(), padded * size_of::<T>(), contents);
        let buffer = Self::over(engine, guard.handle(), len);
        Self { guard: Some(Arc::new(guard)), ..buffer }
    }

    /// A buffer for a kernel to fill. Until then its values are arbitrary.
    #[track_caller]
    pub fn uninit(engine: &Engine, len: usize) -> Result<Self> {
        let padded = Self::padded(engine, len)?;
        if guard::is_enabled() {
            return Ok(Self::guarded(engine, len, padded, &[]));
        }
        let handle = engine.between_launches(|client| client.empty(padded * size_of::<T>()));
        Ok(Self::over(engine, handle, len))
    }

    /// Moves `values` to the device.
    #[track_caller]
    pub fn from_vec(engine: &Engine, mut values: Vec<T>) -> Result<Self> {
        let len = values.len();
        values.resize(Self::padded(engine, len)?, T::zeroed());
        engine.count_upload(len * size_of::<T>());
        if guard::is_enabled() {
            return Ok(Self::guarded(engine, len, values.len(), &values));
        }
        let handle = engine.between_launches(|client| client.create(Bytes::from_elems(values)));
        Ok(Self::over(engine, handle, len))
    }

    /// Copies `values` to the device.
    #[track_caller]
    pub fn from_slice(engine: &Engine, values: &[T]) -> Result<Self> {
        let mut copy = Vec::with_capacity(Self::padded(engine, values.len())?);
        copy.extend_from_slice(values);
        Self::from_vec(engine, copy)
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

    /// The buffer as a kernel's slice argument. In the kernel, the slice's `len()` includes the
    /// padding, so pass [`Buffer::len`] as an argument of its own.
    pub fn arg(&self) -> BufferArg {
        // SAFETY: every constructor allocates at least `len` values.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.len) }
    }

    /// CubeCL's handle of the memory, padding included.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// On the CPU these are the buffer's own memory, and no copy.
    fn bytes(&self) -> Result<Bytes> {
        self.engine.count_download(self.len * size_of::<T>());
        // A buffer may be the start of a far longer one.
        let used =
            (self.len.max(1) * size_of::<T>()).next_multiple_of(MAX_LANES * size_of::<u32>());
        let unused = self.handle.size_in_used().saturating_sub(used as u64);
        self.engine.read(self.handle.clone().offset_end(unused))
    }

    /// Waits for the kernels that write the buffer, and lends a copy of its values to `visit`.
    /// A failure of any of those kernels comes back here.
    pub fn read<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        match self.engine.threads() {
            // `visit` may launch a kernel that writes this buffer.
            Some(_) => self.to_vec().map(|values| visit(&values)),
            None => self.read_in_place(visit),
        }
    }

    /// Copies the values to the host, as [`Buffer::read`] does.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read_in_place(|values| {
            let mut copy = host::with_capacity(values.len());
            host::append_columns(&self.engine, [(&mut copy, values)]);
            copy
        })
    }
}

impl<T: Element> Buffer<T> {
    /// The first `len` values of memory that the caller has made on the engine's device. It is
    /// shared if it has a buffer's padding, and otherwise copied on the device.
    pub fn from_handle(engine: &Engine, handle: Handle, len: usize) -> Result<Self> {
        let padded_bytes = Self::padded(engine, len)? * size_of::<T>();
        let (bytes, offset) = (handle.size_in_used(), handle.offset_start.unwrap_or(0));
        let alignment = engine.client().properties().memory.alignment;
        let fault = if handle.service != engine.client().service_id() {
            format!("it is not on {}", engine.device())
        } else if bytes < (len * size_of::<T>()) as u64 {
            format!("it has {bytes} bytes, too few for {len} values")
        } else if !offset.is_multiple_of(alignment) {
            format!("its offset is {offset} bytes, and must be a multiple of {alignment}")
        } else {
            let buffer = Self::over(engine, handle, len);
            let is_padded = offset == 0 && bytes >= padded_bytes as u64;
            return if is_padded { Ok(buffer) } else { View::of(&buffer).to_buffer(engine) };
        };
        Err(Error::input("the handle", fault))
    }
}
