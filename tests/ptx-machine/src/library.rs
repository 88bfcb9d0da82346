//! Finding and loading the shared library that Cargo builds beside this crate's Rust one.

use std::path::{Path, PathBuf};

/// The stand-in driver's file, for `LD_PRELOAD`.
pub fn library() -> PathBuf {
    Path::new(env!("OUT_DIR")).join("../../../deps/libptx_machine.so")
}

/// Makes the interpreter this process's CUDA driver, unless it has one. False if that failed.
pub fn load() -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(path) = std::ffi::CString::new(library().into_os_string().into_encoded_bytes()) {
        // SAFETY: the library runs nothing when it is loaded.
        return !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }.is_null();
    }
    false
}
