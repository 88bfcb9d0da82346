//! Devices, and running on them without the GIL.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use hitcube::{BackendChoice, EngineOptions, MathMode};
use hitcube_jobs::Runner;
use pyo3::prelude::*;
use serde_json::json;

use crate::error::{DeviceError, Result};
use crate::interrupt::until_interrupted;

/// Does `work` without the GIL. A forked child has none of its parent's threads, and would wait
/// for them for ever, so it is refused.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    if *FIRST_PROCESS.get_or_init(std::process::id) != std::process::id() {
        let reason = "this process was forked from one that had used hitcube; start processes with `spawn` or `forkserver`";
        return Err(DeviceError::new_err(reason).into());
    }
    py.detach(work)
}

/// Every device of every backend, as JSON.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<String> {
    let describe = |device: hitcube::DeviceInfo| {
        let opened = hitcube::open_all(
            [format!("{}:{}", device.backend, device.index)],
            &EngineOptions::default(),
        );
        let mut entry = json!(device);
        entry["f64"] = json!(opened.as_ref().is_ok_and(|engines| engines[0].limits().f64));
        entry["unusable"] = json!(opened.err().map(|error| error.to_string()));
        entry
    };
    let all = || BackendChoice::ALL.iter().flat_map(|&backend| hitcube::devices(backend)).flatten();
    detached(py, || Ok(json!(all().map(describe).collect::<Vec<_>>()).to_string()))
}

#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct Pool {
    pool: hitcube::Pool,
    /// The threads that read and convert, where their number is limited.
    helpers: Option<rayon::ThreadPool>,
}

impl Pool {
    /// Does `work` without the GIL.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Runner) -> Result<T> + Send,
    ) -> Result<T> {
        detached(py, || {
            until_interrupted(|observer| {
                work(Runner { pool: &self.pool, helpers: self.helpers.as_ref(), observer })
            })
        })
    }
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        py: Python<'_>,
        names: Vec<String>,
        schedule: &str,
        threads: Option<NonZeroUsize>,
        is_fast: bool,
        batch_size: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let mut options = EngineOptions::default();
        (options.threads, options.batch_size) = (threads, batch_size);
        options.math = if is_fast { MathMode::Fast } else { MathMode::Strict };
        let schedule = schedule.parse()?;
        detached(py, || {
            let pool = hitcube::open_pool(names, &options, schedule)?;
            Ok(Self { pool, helpers: threads.map(hitcube_jobs::helpers).transpose()? })
        })
    }

    /// Each device's name, the batches that it has done, and why it failed.
    fn usage(&self) -> Vec<(String, usize, Option<String>)> {
        let name = |device: &hitcube::DeviceInfo| format!("{}:{}", device.backend, device.index);
        let usage = self.pool.usage().into_iter();
        usage
            .map(|it| (name(&it.device), it.batches, it.failure.map(|error| error.to_string())))
            .collect()
    }

    fn threads(&self) -> Option<usize> {
        self.pool.engines().iter().find_map(hitcube::Engine::threads)
    }
}
