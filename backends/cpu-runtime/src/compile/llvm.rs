//! Optimising LLVM's IR for the host, and emitting an object file.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::OnceLock;

use llvm_sys::LLVMLinkage;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::prelude::{LLVMBool, LLVMModuleRef, LLVMValueRef};
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

const PIPELINE: &CStr = c"default<O3>";

/// One of LLVM's objects, with the function that disposes of it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and the function is the one for its type.
        unsafe { self.1(self.0) };
    }
}

/// # Safety
/// `message` is null, or a message of LLVM's that is ours to dispose of.
unsafe fn take(message: *mut c_char) -> CString {
    let message = Owned(message, LLVMDisposeMessage);
    if message.0.is_null() {
        return CString::default();
    }
    // SAFETY: it is a C string.
    unsafe { CStr::from_ptr(message.0) }.into()
}

/// Makes a call that fails by returning true, with a message in its last argument.
fn with_message(call: impl FnOnce(*mut *mut c_char) -> LLVMBool) -> Result<(), String> {
    let mut message = null_mut();
    let failed = call(&mut message) != 0;
    // SAFETY: only LLVM has written it.
    let message = unsafe { take(message) };
    if failed { Err(message.to_string_lossy().into()) } else { Ok(()) }
}

/// # Safety
/// `error` is what a call of LLVM has just returned.
pub(super) unsafe fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the error is not null, and its message is a C string.
    unsafe {
        let message = Owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
        Err(CStr::from_ptr(message.0).to_string_lossy().into())
    }
}

/// The processor that code is made for, and the LLVM that makes it.
#[derive(Debug, Hash)]
pub struct Host {
    triple: CString,
    cpu: CString,
    features: CString,
    version: [u32; 3],
}

impl Host {
    /// The first call sets LLVM up, for the whole process.
    pub fn get() -> Result<&'static Self, String> {
        static HOST: OnceLock<Result<Host, String>> = OnceLock::new();
        let detect = || {
            pliron_llvm::llvm_sys::target::initialize_native()?;
            // Our hot loops are short, and unrolling them takes a fifth of the compile of `straws`.
            let words = [c"hitcube".as_ptr(), c"-unroll-runtime=false".as_ptr()];
            let [mut major, mut minor, mut patch] = [0; 3];
            // SAFETY: there are two static words, and each query gives a message to dispose of.
            unsafe {
                LLVMParseCommandLineOptions(2, words.as_ptr(), c"".as_ptr());
                LLVMGetVersion(&mut major, &mut minor, &mut patch);
                Ok(Self {
                    triple: take(LLVMGetDefaultTargetTriple()),
                    cpu: take(LLVMGetHostCPUName()),
                    features: take(LLVMGetHostCPUFeatures()),
                    version: [major, minor, patch],
                })
            }
        };
        HOST.get_or_init(detect).as_ref().map_err(String::clone)
    }

    fn machine(&self) -> Result<Owned<LLVMOpaqueTargetMachine>, String> {
        // Windows' loader in LLVM may place a kernel's code and its constants far apart.
        let model = match cfg!(windows) {
            true => LLVMCodeModel::LLVMCodeModelLarge,
            false => LLVMCodeModel::LLVMCodeModelSmall,
        };
        let (triple, mut target) = (self.triple.as_ptr(), null_mut());
        // SAFETY: the strings outlive the calls, and the target is set unless the first fails.
        unsafe {
            with_message(|message| LLVMGetTargetFromTriple(triple, &mut target, message))?;
            let machine = LLVMCreateTargetMachine(
                target,
                triple,
                self.cpu.as_ptr(),
                self.features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                model,
            );
            Ok(Owned(machine, LLVMDisposeTargetMachine))
        }
    }

    /// The object file of the module in `text`. Its function `name` becomes its one symbol, `symbol`.
    pub(super) fn emit(&self, text: &str, name: &str, symbol: &str) -> Result<Vec<u8>, String> {
        let machine = self.machine()?;
        // SAFETY: each object is used while its owner lives, and the module is dropped before its context.
        unsafe {
            let context = Owned(LLVMContextCreate(), LLVMContextDispose);
            let source = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                text.as_ptr().cast(),
                text.len(),
                c"".as_ptr(),
            );
            let (source, mut module) = (Owned(source, LLVMDisposeMemoryBuffer), null_mut());
            with_message(|message| {
                LLVMParseIRInContext2(context.0, source.0, &mut module, message)
            })?;
            let module = Owned(module, LLVMDisposeModule);
            let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
            with_message(|message| LLVMVerifyModule(module.0, action, message))?;

            export_only(module.0, name, symbol)?;
            LLVMSetTarget(module.0, self.triple.as_ptr());
            let layout = Owned(LLVMCreateTargetDataLayout(machine.0), LLVMDisposeTargetData);
            LLVMSetModuleDataLayout(module.0, layout.0);
            let options = Owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
            check(LLVMRunPasses(module.0, PIPELINE.as_ptr(), machine.0, options.0))?;

            let (kind, mut code) = (LLVMCodeGenFileType::LLVMObjectFile, null_mut());
            with_message(|message| {
                LLVMTargetMachineEmitToMemoryBuffer(machine.0, module.0, kind, message, &mut code)
            })?;
            let code = Owned(code, LLVMDisposeMemoryBuffer);
            let start = LLVMGetBufferStart(code.0).cast::<u8>();
            Ok(std::slice::from_raw_parts(start, LLVMGetBufferSize(code.0)).to_vec())
        }
    }
}

/// All kernels are linked into one library, so no two may export the same name.
///
/// # Safety
/// `module` must be live.
unsafe fn export_only(module: LLVMModuleRef, name: &str, symbol: &str) -> Result<(), String> {
    let list = |first: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef| {
        let some = |value: LLVMValueRef| (!value.is_null()).then_some(value);
        // SAFETY: each value is the module's, and of the kind that `next` takes.
        std::iter::successors(some(first), move |&value| some(unsafe { next(value) }))
    };
    let c_name = CString::new(name).map_err(|cause| cause.to_string())?;
    // SAFETY: all values are the module's.
    unsafe {
        let entry = LLVMGetNamedFunction(module, c_name.as_ptr());
        if entry.is_null() {
            return Err(format!("the kernel has no function called {name}"));
        }
        LLVMSetValueName2(entry, symbol.as_ptr().cast(), symbol.len());
        list(LLVMGetFirstFunction(module), LLVMGetNextFunction)
            .chain(list(LLVMGetFirstGlobal(module), LLVMGetNextGlobal))
            .filter(|&value| value != entry && LLVMIsDeclaration(value) == 0)
            .for_each(|value| LLVMSetLinkage(value, LLVMLinkage::LLVMInternalLinkage));
    }
    Ok(())
}
