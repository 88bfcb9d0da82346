//! The C interface. Nothing here names a stage.
//!
//! `cargo xtask api` checks, or with `INSTA_UPDATE=always` writes, `include/hitcube.h` from these items and their comments. The rules
//! for pointers, which every function's safety rests on, are in `cbindgen.toml`.
#![expect(clippy::missing_safety_doc, reason = "the header states the rules once")]

mod arrow;
mod columns;
mod engine;
mod error;
mod features;
mod results;
mod settings;
mod stage;
mod table;

use std::ffi::c_char;

pub use arrow::*;
pub use columns::*;
pub use engine::*;
pub use error::*;
pub use results::*;
pub use stage::*;
pub use table::*;

// Rust would export this function of `hitcube-cuda`, as it does all with a fixed name.
#[cfg(all(target_os = "linux", feature = "cuda"))]
std::arch::global_asm!(".hidden __wrap_LLVMCreateTargetMachine");

/// The library's version, such as "0.1.0". The text is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn hitcube_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
