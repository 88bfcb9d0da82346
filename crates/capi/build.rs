//! The linker's options for the library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Its threads outlive every call, so it must never be unloaded.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhitcube.so.1,-z,nodelete");
        // The bounds of CubeCL's registries would be exported, and could be another library's.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,start-stop-visibility=hidden");
        // See `older_llvm` in `hitcube-cuda`.
        if std::env::var_os("CARGO_FEATURE_CUDA").is_some() {
            println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=LLVMCreateTargetMachine");
        }
    }
}
