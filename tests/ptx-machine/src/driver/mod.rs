//! The part of the CUDA driver's interface that CubeCL uses.
//!
//! One lock guards the device, and every call has finished when it returns. Handles are numbers.
//! Callers must keep to the contracts that CUDA documents for pointers.

mod kernels;
mod memory;
mod queries;
mod streams;

use std::alloc::Layout;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use crate::device::Device;
use crate::error::Error;
use crate::log;
use crate::ptx::Kernel;
use crate::settings::Settings;

/// A context, stream, event, module or function. It has the size of a pointer, and is never 0.
type Handle = usize;

/// A pointer through which a call answers.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// The values of `CUresult` that the driver gives.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Status {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidDevice = 101,
    InvalidPtx = 218,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchTimeout = 702,
    /// For a faulty kernel. CUDA's own codes for that tell the caller that the device is lost.
    Unknown = 999,
}

type Outcome = Result<(), Status>;

/// Prints what a status alone would not tell.
impl From<Error> for Status {
    fn from(error: Error) -> Status {
        let status = match error {
            Error::OutOfMemory => return Status::OutOfMemory,
            Error::Lost => return Status::LaunchTimeout,
            Error::Invalid(_) | Error::Setting { .. } => Status::InvalidValue,
            Error::Ptx(_) => Status::InvalidPtx,
            Error::Stopped(_) | Error::Write(..) => Status::Unknown,
        };
        log::print(error);
        status
    }
}

struct Driver {
    device: Device,
    /// A function's handle is its index here, plus 1.
    kernels: Vec<Kernel>,
    /// The kernels of each module. A module's handle is its index here, plus 1.
    modules: Vec<Range<usize>>,
    /// When each event was last recorded.
    events: HashMap<Handle, Instant>,
    /// Of the last stream or event.
    last_handle: Handle,
    /// By address.
    host_allocations: HashMap<usize, Layout>,
}

/// None if the settings are wrong.
static DRIVER: LazyLock<Option<Mutex<Driver>>> = LazyLock::new(|| {
    let device = Settings::from_environment().and_then(Device::new).map_err(log::print).ok()?;
    Some(Mutex::new(Driver {
        device,
        kernels: Vec::new(),
        modules: Vec::new(),
        events: HashMap::new(),
        // Lower handles name CUDA's default streams.
        last_handle: 2,
        host_allocations: HashMap::new(),
    }))
});

/// Makes a call that works even on a lost device. No panic leaves it.
fn query(body: impl FnOnce(&mut Driver) -> Outcome) -> Status {
    let locked = || {
        let driver = DRIVER.as_ref().ok_or(Status::NotInitialized)?;
        body(&mut driver.lock().unwrap_or_else(PoisonError::into_inner))
    };
    match catch_unwind(AssertUnwindSafe(locked)) {
        Ok(Ok(())) => Status::Success,
        Ok(Err(status)) => status,
        Err(_) => Status::Unknown,
    }
}

/// Makes a call that uses the context, and so fails on a lost device.
fn call(body: impl FnOnce(&mut Driver) -> Outcome) -> Status {
    query(|driver| {
        driver.device.check_not_lost()?;
        body(driver)
    })
}

fn answer<T>(place: Out<T>, value: T) -> Outcome {
    place.ok_or(Status::InvalidValue)?.write(value);
    Ok(())
}
