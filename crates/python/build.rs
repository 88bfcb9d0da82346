//! The linker's options for the module.

fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Python's symbols come at load time.
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup"),
        // See `older_llvm` in `hitcube-cuda`.
        Ok("linux") if std::env::var_os("CARGO_FEATURE_CUDA").is_some() => {
            println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=LLVMCreateTargetMachine");
        }
        _ => {}
    }
}
