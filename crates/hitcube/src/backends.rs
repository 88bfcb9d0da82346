//! Choosing among the backends that are built in.

use std::str::FromStr;

use crate::{DeviceInfo, DeviceKind, Engine, EngineOptions, Error, Pool, Result, Schedule};

/// A backend, or the wish for the best one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum BackendChoice {
    /// CUDA, then a real GPU through wgpu, then the CPU. Never a software GPU.
    #[default]
    Auto,
    /// The host's cores.
    Cpu,
    /// Vulkan, Metal or DX12.
    Wgpu,
    /// NVIDIA's driver.
    Cuda,
}

struct BuiltIn {
    devices: fn() -> Result<Vec<DeviceInfo>>,
    open: fn(&EngineOptions) -> Result<Engine>,
}

#[cfg(any(feature = "cpu", feature = "wgpu", feature = "cuda"))]
fn entry<B: hitcube_core::Backend>() -> Option<BuiltIn> {
    Some(BuiltIn { devices: B::devices, open: Engine::open::<B> })
}

impl BackendChoice {
    /// Every backend, built in or not, in the order in which [`BackendChoice::Auto`] tries them.
    pub const ALL: &[Self] = &[Self::Cuda, Self::Wgpu, Self::Cpu];

    /// The name of the backend, which is also that of its feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Wgpu => "wgpu",
            Self::Cuda => "cuda",
        }
    }

    fn built_in(self) -> Result<BuiltIn> {
        let found = match self {
            #[cfg(feature = "cpu")]
            Self::Cpu => entry::<hitcube_cpu::Cpu>(),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => entry::<hitcube_wgpu::Wgpu>(),
            #[cfg(feature = "cuda")]
            Self::Cuda => entry::<hitcube_cuda::Cuda>(),
            _ => None,
        };
        let reason = || format!("it is not built in; build again with `--features {self}`");
        found.ok_or_else(|| Error::unavailable(self.name(), reason()))
    }
}

impl std::fmt::Display for BackendChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendChoice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut choices = Self::ALL.iter().copied().chain([Self::Auto]);
        let found = choices.find(|choice| choice.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::config("backend", format!("is {name}, and must be auto, cpu, wgpu or cuda"))
        })
    }
}

/// The devices of `backend`, best first, or why it has none. For
/// [`BackendChoice::Auto`] they are those of the backend that it would take.
pub fn devices(backend: BackendChoice) -> Result<Vec<DeviceInfo>> {
    match backend {
        BackendChoice::Auto => first_that_works(real_devices),
        _ => (backend.built_in()?.devices)(),
    }
}

/// Opens a device of `backend`.
pub fn open(backend: BackendChoice, options: &EngineOptions) -> Result<Engine> {
    match (backend, options.device) {
        (BackendChoice::Auto, Some(_)) => {
            open(first_that_works(|backend| real_devices(backend).and(Ok(backend)))?, options)
        }
        (BackendChoice::Auto, None) => first_that_works(|backend| {
            let mut attempts = real_devices(backend)?.into_iter().map(|device| {
                let mut options = options.clone();
                options.device = Some(device.index);
                open(backend, &options)
            });
            let first = attempts.next().unwrap_or_else(|| open(backend, options));
            first.or_else(|refusal| attempts.find_map(Result::ok).ok_or(refusal))
        }),
        _ => (backend.built_in()?.open)(options),
    }
}

/// Opens the devices of a [`Pool`](crate::Pool) by their names: a backend for its best device,
/// such as `cpu`; with a number for that device, such as `cuda:1`; or such as `cuda:all` for
/// each of its real devices. No device may be named twice.
pub fn open_all(
    names: impl IntoIterator<Item = impl AsRef<str>>,
    options: &EngineOptions,
) -> Result<Vec<Engine>> {
    let mut engines: Vec<Engine> = Vec::new();
    for name in names {
        let name = name.as_ref().trim();
        let (backend, which) =
            name.split_once(':').map_or((name, None), |(backend, which)| (backend, Some(which)));
        let backend: BackendChoice = backend.parse()?;
        let indices = match which {
            None => vec![options.device],
            Some(which) if which.eq_ignore_ascii_case("all") => {
                real_devices(backend)?.iter().map(|device| Some(device.index)).collect()
            }
            Some(which) => vec![Some(which.parse().map_err(|_| {
                Error::config(
                    "device",
                    format!("is {name}, and must be such as cpu, cuda:1 or cuda:all"),
                )
            })?)],
        };
        for index in indices {
            let mut options = options.clone();
            options.device = index;
            let engine = open(backend, &options)?;
            if engines.iter().any(|other| other.device() == engine.device()) {
                return Err(Error::config("device", format!("names {} twice", engine.device())));
            }
            engines.push(engine);
        }
    }
    Ok(engines)
}

/// Opens a [`Pool`] of the devices that [`open_all`] finds by `names`. If the one name is `auto`
/// and that finds a GPU, the CPU takes over should the GPU be lost.
pub fn open_pool(
    names: impl IntoIterator<Item = impl AsRef<str>>,
    options: &EngineOptions,
    schedule: Schedule,
) -> Result<Pool> {
    let names: Vec<_> = names.into_iter().collect();
    let pool = Pool::new(open_all(&names, options)?, schedule)?;
    let is_auto = matches!(&names[..], [name] if name.as_ref().trim().eq_ignore_ascii_case("auto"));
    let mut any_device = options.clone();
    any_device.device = None;
    let needs_spare = is_auto && pool.engines()[0].threads().is_none();
    // The cpu backend may not be built in.
    let spare = needs_spare.then(|| open(BackendChoice::Cpu, &any_device).ok()).flatten();
    Ok(spare.map_or_else(|| pool.clone(), |spare| pool.with_spare(spare)))
}

fn real_devices(backend: BackendChoice) -> Result<Vec<DeviceInfo>> {
    #[cfg(feature = "wgpu")]
    if backend == BackendChoice::Wgpu && !hitcube_wgpu::may_have_gpu() {
        let reason = "this machine has no GPU; choose the backend by name to use a software device";
        return Err(Error::unavailable(backend.name(), reason));
    }
    let mut devices = devices(backend)?;
    devices.retain(|device| device.kind != DeviceKind::Software);
    if devices.is_empty() {
        let reason =
            "it has only a software device, which is slow; choose the backend by name to use it";
        return Err(Error::unavailable(backend.name(), reason));
    }
    Ok(devices)
}

fn first_that_works<T>(attempt: impl Fn(BackendChoice) -> Result<T>) -> Result<T> {
    let mut reasons = String::from("no backend has a device");
    for &backend in BackendChoice::ALL {
        match attempt(backend) {
            Ok(found) => return Ok(found),
            Err(error) => reasons += &format!("\n  {error}"),
        }
    }
    Err(Error::unavailable("auto", reasons))
}
