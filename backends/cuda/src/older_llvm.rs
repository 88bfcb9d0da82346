//! Keeps an LLVM that is older than CubeCL's own from warning about a new driver.
//!
//! CubeCL asks for the newest PTX that the driver loads. LLVM 22 knows none past 9.0, and says so
//! for each kernel. The command and the Python package are linked with
//! `--wrap=LLVMCreateTargetMachine`, which sends that call here.

use std::ffi::{CStr, c_char};

use llvm_sys::core::LLVMGetVersion;
use llvm_sys::target_machine::*;

/// # Safety
/// The arguments must suit `LLVMCreateTargetMachine`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_LLVMCreateTargetMachine(
    target: LLVMTargetRef,
    triple: *const c_char,
    cpu: *const c_char,
    features: *const c_char,
    level: LLVMCodeGenOptLevel,
    relocation: LLVMRelocMode,
    model: LLVMCodeModel,
) -> LLVMTargetMachineRef {
    // SAFETY: these calls are what LLVM's own function amounts to, and the options are freed once.
    unsafe {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        LLVMGetVersion(&mut major, &mut minor, &mut patch);
        let is_unknown = major == 22 && CStr::from_ptr(features).to_bytes().starts_with(b"+ptx9");
        let options = LLVMCreateTargetMachineOptions();
        LLVMTargetMachineOptionsSetCPU(options, cpu);
        LLVMTargetMachineOptionsSetFeatures(
            options,
            if is_unknown { c"+ptx90".as_ptr() } else { features },
        );
        LLVMTargetMachineOptionsSetCodeGenOptLevel(options, level);
        LLVMTargetMachineOptionsSetRelocMode(options, relocation);
        LLVMTargetMachineOptionsSetCodeModel(options, model);
        let machine = LLVMCreateTargetMachineWithOptions(target, triple, options);
        LLVMDisposeTargetMachineOptions(options);
        machine
    }
}
