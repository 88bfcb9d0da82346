//! The driver, the device and its context. These calls work even on a lost device.

use std::ffi::{CStr, c_char};

use super::{Handle, Out, Status, answer, query};
use crate::lanes::LANES;
use crate::machine::{MAX_CUBES, MAX_SHARED_BYTES, MAX_UNITS};

const NAME: &CStr = c"PTX interpreter";
const CONTEXT: Handle = 1;
const MULTIPROCESSORS: i32 = 132;

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> Status {
    query(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    query(|driver| answer(version, driver.device.settings.driver))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    query(|_| answer(count, 1))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, index: i32) -> Status {
    query(|_| if index == 0 { answer(device, 0) } else { Err(Status::InvalidDevice) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, capacity: i32, _device: i32) -> Status {
    if name.is_null() || capacity < 1 {
        return Status::InvalidValue;
    }
    let length = NAME.count_bytes().min(capacity as usize - 1);
    // SAFETY: the caller gives `capacity` bytes, which is more than `length`.
    unsafe {
        name.copy_from(NAME.as_ptr().cast(), length);
        name.add(length).write(0);
    }
    Status::Success
}

/// The numbers are those of `CUdevice_attribute`.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, _device: i32) -> Status {
    query(|driver| {
        let architecture = driver.device.settings.architecture;
        let found = match attribute as usize {
            1 => MAX_UNITS[0] as i32,
            axis @ 2..=4 => MAX_UNITS[axis - 2] as i32,
            axis @ 5..=7 => MAX_CUBES[axis - 5] as i32,
            10 => LANES as i32,
            16 => MULTIPROCESSORS,
            75 => architecture / 10,
            76 => architecture % 10,
            97 => MAX_SHARED_BYTES as i32,
            _ => 0,
        };
        answer(value, found)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetPCIBusId(_id: *mut c_char, _capacity: i32, _device: i32) -> Status {
    Status::InvalidValue
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, _device: i32) -> Status {
    query(|driver| answer(bytes, driver.device.settings.memory_bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, _device: i32) -> Status {
    query(|_| answer(context, CONTEXT))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(_device: i32) -> Status {
    Status::Success
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    query(|_| answer(context, CONTEXT))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(_context: Handle) -> Status {
    Status::Success
}

fn describe(status: u32) -> (&'static CStr, &'static CStr) {
    const OUT_OF_MEMORY: u32 = Status::OutOfMemory as u32;
    const LAUNCH_TIMEOUT: u32 = Status::LaunchTimeout as u32;
    match status {
        0 => (c"CUDA_SUCCESS", c"no error"),
        OUT_OF_MEMORY => (c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
        LAUNCH_TIMEOUT => (c"CUDA_ERROR_LAUNCH_TIMEOUT", c"the launch timed out"),
        _ => (c"PTX_MACHINE_ERROR", c"refused by the PTX interpreter: see the standard error"),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: u32, name: Out<*const c_char>) -> Status {
    answer(name, describe(status).0.as_ptr()).err().unwrap_or(Status::Success)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: u32, text: Out<*const c_char>) -> Status {
    answer(text, describe(status).1.as_ptr()).err().unwrap_or(Status::Success)
}
