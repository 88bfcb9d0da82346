//! Leaving no half-written file behind, however the process is told to stop.

/// The exit status of a process that Ctrl-C ended, as shells give it.
const INTERRUPTED: i32 = 130;

pub fn install() -> Result<(), ctrlc::Error> {
    #[cfg(unix)]
    // Past a limit on the size of files, a write then fails, where it would kill the process.
    ignore(libc::SIGXFSZ);
    #[cfg(unix)]
    let is_under_nohup = ignore(libc::SIGHUP);
    ctrlc::set_handler(|| stop_now(INTERRUPTED))?;
    #[cfg(unix)]
    if is_under_nohup {
        ignore(libc::SIGHUP);
    }
    Ok(())
}

/// Ends the process while other threads are at work.
pub fn stop_now(status: i32) -> ! {
    hitcube_io::discard_unfinished();
    #[cfg(unix)]
    // SAFETY: it ends the process and touches no memory, where `exit` would destroy LLVM's
    // globals under a thread that is compiling.
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}

/// It says whether `signal` was ignored before.
#[cfg(unix)]
fn ignore(signal: libc::c_int) -> bool {
    // SAFETY: no handler is installed, so no code of ours runs in a signal's context.
    unsafe { libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN }
}
