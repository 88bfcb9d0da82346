//! Modules and launches.

use std::ffi::{CStr, c_char};

use super::{Handle, Out, Status, answer, call};
use crate::machine::Shape;
use crate::settings::Check;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, text: *const c_char) -> Status {
    call(|driver| {
        // SAFETY: the caller gives PTX, which ends with a zero.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let first = driver.kernels.len();
        driver.kernels.extend(driver.device.load(&text)?);
        driver.modules.push(first..driver.kernels.len());
        answer(module, driver.modules.len())
    })
}

/// The module is kept, so that the handles of later ones stay as they are.
#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(_module: Handle) -> Status {
    call(|_| Ok(()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    call(|driver| {
        // SAFETY: the caller gives a name that ends with a zero.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let kernels = driver.modules.get(module.wrapping_sub(1)).ok_or(Status::InvalidHandle)?;
        let index = kernels.clone().find(|&index| driver.kernels[index].name == name);
        answer(function, index.ok_or(Status::NotFound)? + 1)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(_function: Handle, _attribute: u32, _value: i32) -> Status {
    call(|_| Ok(()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    cubes_x: u32,
    cubes_y: u32,
    cubes_z: u32,
    units_x: u32,
    units_y: u32,
    units_z: u32,
    shared_bytes: u32,
    _stream: Handle,
    arguments: *const *const u8,
    _extra: *const *const u8,
) -> Status {
    call(|driver| {
        let kernel = driver.kernels.get(function.wrapping_sub(1)).ok_or(Status::InvalidHandle)?;
        if arguments.is_null() && !kernel.parameters.is_empty() {
            return Err(Status::InvalidValue);
        }
        let values = kernel.parameters.iter().enumerate().map(|(index, place)| {
            // SAFETY: the caller gives a pointer to the value of each of the kernel's parameters.
            unsafe { std::slice::from_raw_parts(arguments.add(index).read(), place.len()) }
        });
        let shape = Shape {
            cubes: [cubes_x, cubes_y, cubes_z],
            units: [units_x, units_y, units_z],
            dynamic_shared_bytes: shared_bytes as usize,
        };
        let launch = driver.device.launch(kernel, shape, &values.collect::<Vec<_>>())?;
        let fails = driver.device.settings.check == Check::Fail && launch.faults().next().is_some();
        if fails { Err(Status::Unknown) } else { Ok(()) }
    })
}
