//! The `hitcube` command.

fn main() -> std::process::ExitCode {
    // Without this variable, as over SSH, Mesa's Vulkan layer prints errors that mean nothing here.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("XDG_RUNTIME_DIR", "/nonexistent") };
    }
    hitcube_cli::main(std::env::args_os()).into()
}
