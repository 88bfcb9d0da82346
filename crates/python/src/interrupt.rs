//! Letting Ctrl-C end a call that runs without the GIL.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use hitcube_jobs::Observer;
use pyo3::prelude::*;

use crate::error::Result;

/// Taking the GIL from a busy thread can take 5 ms.
const INTERVAL: Duration = Duration::from_millis(100);

/// Runs Python's signal handlers now and then. Only the main thread can, and only if it is the caller.
struct Signals {
    caller: ThreadId,
    checked: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Observer for Signals {
    fn is_interrupted(&self) -> bool {
        if self.raised.get().is_none() && std::thread::current().id() == self.caller {
            let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
            if checked.elapsed() >= INTERVAL {
                if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                    self.raised.get_or_init(|| raised);
                }
                *checked = Instant::now();
            }
        }
        self.raised.get().is_some()
    }
}

/// Does `work` with an observer that interrupts it when a signal handler raises an exception.
pub fn until_interrupted<T>(work: impl FnOnce(&dyn Observer) -> Result<T>) -> Result<T> {
    let (caller, checked) = (std::thread::current().id(), Instant::now().into());
    let signals = Signals { caller, checked, raised: OnceLock::new() };
    let outcome = work(&signals);
    signals.raised.into_inner().map_or(outcome, |raised| Err(raised.into()))
}
