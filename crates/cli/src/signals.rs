//! Leaving no half-written file behind, however the process is told to stop.

/// Shells give a process that a signal ended this exit status, plus the signal's number.
const SIGNALLED: i32 = 128;

#[cfg(unix)]
pub fn install() -> std::io::Result<()> {
    use libc::*;
    // Past a limit on the size of files, a write then fails, where it would kill the process.
    ignore(SIGXFSZ);
    let is_under_nohup = ignore(SIGHUP);
    // Batch systems warn of a time limit with the last four.
    let stopping = [SIGINT, SIGTERM, SIGQUIT, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2];
    let mut signals = signal_hook::iterator::Signals::new(stopping)?;
    if !is_under_nohup {
        signals.add_signal(SIGHUP)?;
    }
    let wait = move || signals.forever().next().map(|signal| stop_now(SIGNALLED + signal));
    std::thread::Builder::new().name("hitcube-signals".into()).spawn(wait).map(drop)
}

#[cfg(not(unix))]
pub fn install() -> Result<(), ctrlc::Error> {
    const INTERRUPT: i32 = 2;
    ctrlc::set_handler(|| stop_now(SIGNALLED + INTERRUPT))
}

/// Ends the process while other threads are at work.
pub fn stop_now(status: i32) -> ! {
    hitcube_io::discard_unfinished();
    exit(status)
}

/// Ends the process, and does nothing else.
pub fn exit(status: i32) -> ! {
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
