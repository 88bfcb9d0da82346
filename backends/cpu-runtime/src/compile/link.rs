//! Loading object files into this process.

use std::ffi::CString;
use std::ptr::null_mut;

use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::orc2::lljit::*;

use super::llvm::{Host, check};

/// Runs one unit of every cube. It takes the table of buffers, the number of cubes along each
/// axis, the unit's position along each, the barrier's counters, and the scalars and lengths.
pub type EntryPoint =
    unsafe extern "C" fn(*const *mut u8, u32, u32, u32, u32, u32, u32, *mut u32, *const u64);

/// LLVM's linker. What it loads stays until the process ends.
pub struct Linker(LLVMOrcLLJITRef);

// SAFETY: ORC may be called from any thread.
unsafe impl Send for Linker {}

impl Linker {
    /// The host shows that LLVM is set up.
    pub fn new(_: &Host) -> Result<Self, String> {
        let mut jit = null_mut();
        // SAFETY: a null builder asks for the defaults.
        unsafe { check(LLVMOrcCreateLLJIT(&mut jit, null_mut()))? };
        Ok(Self(jit))
    }

    /// # Safety
    /// `code` must be an object file that [`compile`](super::compile) made for this host, with `symbol`.
    pub unsafe fn load(&mut self, code: &[u8], symbol: &str) -> Result<EntryPoint, String> {
        let symbol = CString::new(symbol).map_err(|cause| cause.to_string())?;
        let mut address = 0;
        // SAFETY: the linker takes over the copy, and the symbol is a kernel.
        unsafe {
            let start = code.as_ptr().cast();
            let copy =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(start, code.len(), symbol.as_ptr());
            check(LLVMOrcLLJITAddObjectFile(self.0, LLVMOrcLLJITGetMainJITDylib(self.0), copy))?;
            check(LLVMOrcLLJITLookup(self.0, &mut address, symbol.as_ptr()))?;
            Ok(std::mem::transmute::<usize, EntryPoint>(address as usize))
        }
    }
}
