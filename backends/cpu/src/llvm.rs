//! Settings of the LLVM that CubeCL links. They hold for the whole process.

use std::ffi::{CStr, c_char};
use std::sync::Once;

/// Our hot loops are short, and unrolling them takes a fifth of the start-up of `straws`.
const UNROLLING: &CStr = c"unroll-runtime";

unsafe extern "C" {
    /// From `cubecl-llvm`, whose version is pinned. It is false for an unknown option.
    fn cubecl_set_llvm_option(name: *const c_char, value: *const c_char) -> bool;
}

/// Whether LLVM knows the option.
fn switch_off(name: &CStr) -> bool {
    // SAFETY: both strings end in NUL, and are only read during the call.
    unsafe { cubecl_set_llvm_option(name.as_ptr(), c"false".as_ptr()) }
}

/// No result depends on this, so an option that LLVM refuses is passed over.
pub fn compile_sooner() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = switch_off(UNROLLING));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llvm_knows_the_option() {
        assert!(switch_off(UNROLLING));
        assert!(!switch_off(c"no-such-option"));
    }
}
