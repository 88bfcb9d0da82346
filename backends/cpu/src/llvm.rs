//! Settings of the LLVM that CubeCL links. They hold for the whole process.

use std::sync::Once;

use llvm_sys::support::LLVMParseCommandLineOptions;

/// Our hot loops are short, and unrolling them takes a fifth of the start-up of `straws`.
pub fn compile_sooner() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let words = [c"hitcube".as_ptr(), c"-unroll-runtime=false".as_ptr()];
        // SAFETY: there are two words, and they and the overview are static C strings.
        unsafe { LLVMParseCommandLineOptions(2, words.as_ptr(), c"".as_ptr()) };
    });
}
