//! Lets the library stand in for the CUDA driver, whatever its file is called.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // The loader answers a request for this name with a loaded library that has it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so");
        // The device's state must survive a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
