//! Devices.

use std::ffi::c_char;
use std::num::NonZeroUsize;
use std::sync::Arc;

use hitcube::{EngineOptions, MathMode, Pool, Schedule};
use hitcube_jobs::{Runner, Silent};
use serde::Deserialize;

use crate::error::{Result, Status, bad_input, create, destroy, optional_text};

/// One opened device, or a pool of several that share the work.
pub struct Engine(pub(crate) Arc<Devices>);

pub(crate) struct Devices {
    pub pool: Pool,
    helpers: Option<rayon::ThreadPool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Math {
    #[default]
    Strict,
    Fast,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    schedule: Option<String>,
    threads: Option<NonZeroUsize>,
    math: Math,
    batch_size: Option<NonZeroUsize>,
}

impl Devices {
    fn open(names: &str, settings: &str) -> Result<Self> {
        let Settings { schedule, threads, math, batch_size } = toml::from_str(settings)
            .map_err(|cause| bad_input(format!("the engine's settings: {cause}")))?;
        let mut options = EngineOptions::default();
        (options.threads, options.batch_size) = (threads, batch_size);
        options.math = if let Math::Fast = math { MathMode::Fast } else { MathMode::Strict };
        let schedule = schedule.map_or(Ok(Schedule::default()), |name| name.parse())?;
        Ok(Self {
            pool: hitcube::open_pool(names.split(','), &options, schedule)?,
            helpers: threads.map(hitcube_jobs::helpers).transpose()?,
        })
    }

    pub fn runner(&self) -> Runner<'_> {
        Runner { pool: &self.pool, helpers: self.helpers.as_ref(), observer: &Silent }
    }
}

/// Opens an engine, which the caller frees with `hitcube_engine_free`.
///
/// `devices` is "cpu", "wgpu" or "cuda" for that backend's best device, or a list such as "cuda:1,cpu"
/// or "cuda:all". Null or "auto" takes the best of all. `settings` is null, or TOML with any of
/// `threads`, `math`, `batch_size` and `schedule`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_engine_open(
    devices: *const c_char,
    settings: *const c_char,
    engine: *mut *mut Engine,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    unsafe {
        create(engine, "engine", || {
            let names = optional_text(devices, "devices")?.unwrap_or("auto");
            let settings = optional_text(settings, "settings")?.unwrap_or_default();
            Ok(Engine(Arc::new(Devices::open(names, settings)?)))
        })
    }
}

/// Frees an engine. Its stages go on working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_engine_free(engine: *mut Engine) {
    // SAFETY: the caller keeps the header's rules.
    unsafe { destroy(engine) }
}
