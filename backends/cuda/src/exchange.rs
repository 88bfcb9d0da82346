//! Copying between an engine's buffers and memory that other CUDA libraries use.
//!
//! CubeCL's stream is private, and its pool reuses and moves memory. So both directions copy on the
//! device, once the engine has ended its work, and wait for the copy.

use cubecl_cuda::CudaRuntime;
use cudarc::driver::sys::{self, CUpointer_attribute, CUresult};
use cudarc::driver::{DriverError, result};
use hitcube_core::{Backend, Buffer, Engine, EngineExt, Error, Result, Runtime};

use crate::Cuda;

type Server = <CudaRuntime as Runtime>::Server;

/// CUDA's name for the legacy default stream.
pub const DEFAULT_STREAM: usize = 1;
/// DLPack asks for this alignment.
const ALIGNMENT: usize = 256;

fn failed(DriverError(code): DriverError) -> Error {
    match code {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::out_of_memory("the results do not fit"),
        CUresult::CUDA_ERROR_INVALID_VALUE | CUresult::CUDA_ERROR_INVALID_HANDLE => {
            Error::input("an array", "NVIDIA's driver does not know its memory or its stream")
        }
        _ => Error::device_lost(format!("{code:?}")),
    }
}

/// Does `work` in the context of the device `index`, and leaves this thread's own as it was.
fn in_context<T>(index: usize, work: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
    let switched = || {
        let (device, before) = (result::device::get(index as i32)?, result::ctx::get_current()?);
        // SAFETY: the driver has handed out the device and both contexts. The backend holds the
        // primary context for the life of the process.
        unsafe {
            result::ctx::set_current(result::primary_ctx::retain(device)?)?;
            let outcome = work();
            result::primary_ctx::release(device)?;
            result::ctx::set_current(before.unwrap_or(std::ptr::null_mut()))?;
            outcome
        }
    };
    switched().map_err(failed)
}

/// Does `work` with the addresses of `buffers`, which no kernel of `engine` is using by then.
fn with_addresses<T>(
    engine: &Engine,
    buffers: &[Buffer<u32>],
    work: impl FnOnce(Vec<u64>) -> Result<T, DriverError>,
) -> Result<T> {
    let hold = |buffer: &Buffer<u32>| {
        let held = engine.client().get_resource::<Server>(buffer.handle().clone());
        held.map_err(|error| hitcube_core::from_server(&error))
    };
    let held = buffers.iter().map(hold).collect::<Result<Vec<_>>>()?;
    engine.wait()?;
    in_context(engine.device().index, || work(held.iter().map(|it| it.resource().ptr).collect()))
}

/// Copies so many `words` from `address`, after the work that is queued on `stream`.
///
/// # Safety
/// `stream` must be [`DEFAULT_STREAM`] or another handle that the driver has made.
pub unsafe fn import(
    engine: &Engine,
    address: u64,
    words: usize,
    stream: usize,
) -> Result<Buffer<u32>> {
    let elsewhere = |there: &str| {
        let reason = format!(
            "it is on {there}, and the engine on {}; move it, or choose that device as the engine",
            engine.device()
        );
        Error::input("an array", reason)
    };
    if engine.device().backend != Cuda::NAME {
        return Err(elsewhere("a CUDA device"));
    }
    let buffer = Buffer::uninit(engine, words)?;
    if words == 0 {
        return Ok(buffer);
    }
    let mut owner = 0i32;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    let ask = || {
        // SAFETY: the call writes one integer, and checks the address.
        unsafe { sys::cuPointerGetAttribute((&raw mut owner).cast(), attribute, address) }.result()
    };
    in_context(engine.device().index, ask)?;
    if owner as usize != engine.device().index {
        return Err(elsewhere(&format!("cuda:{owner}")));
    }
    // SAFETY: the buffer has so many words, and the driver checks the source's range.
    with_addresses(engine, std::slice::from_ref(&buffer), |to| unsafe {
        result::memcpy_dtod_async(
            to[0],
            address,
            words * size_of::<u32>(),
            stream as sys::CUstream,
        )?;
        result::stream::synchronize(stream as sys::CUstream)
    })?;
    Ok(buffer)
}

/// Complete copies of some buffers, in one allocation that no engine uses.
#[derive(Debug)]
pub struct Exported {
    /// The device's position among those of the backend.
    pub device: usize,
    /// Where each copy starts. Equally long ones are equally far apart.
    pub addresses: Vec<u64>,
    allocation: u64,
}

impl Exported {
    /// Copies `buffers`, which are on `engine`.
    pub fn new(engine: &Engine, buffers: &[Buffer<u32>]) -> Result<Self> {
        let bytes = |buffer: &Buffer<u32>| buffer.len() * size_of::<u32>();
        let room = |buffer| bytes(buffer).max(1).next_multiple_of(ALIGNMENT);
        let stream = DEFAULT_STREAM as sys::CUstream;
        // SAFETY: each copy goes to its own part of the new allocation.
        with_addresses(engine, buffers, |sources| unsafe {
            let allocation = result::malloc_sync(buffers.iter().map(room).sum::<usize>().max(1))?;
            let mut all = Self { device: engine.device().index, addresses: Vec::new(), allocation };
            let mut next = allocation;
            for (buffer, source) in buffers.iter().zip(sources) {
                result::memcpy_dtod_async(next, source, bytes(buffer), stream)?;
                all.addresses.push(next);
                next += room(buffer) as u64;
            }
            result::stream::synchronize(stream).map(|()| all)
        })
    }
}

impl Drop for Exported {
    /// A consumer lets go while its kernels may still be queued, so this waits for the device.
    fn drop(&mut self) {
        // SAFETY: the allocation is freed once. If that fails, the driver has already ended.
        let free = || unsafe { result::free_sync(self.allocation) };
        let _ = in_context(self.device, || result::ctx::synchronize().and_then(|()| free()));
    }
}
