//! The wgpu backend of hitcube: kernels become WGSL, and run on Vulkan, Metal or DX12.

mod coherent;
mod shared;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use coherent::{CoherentWgsl, mark_coherent};
use cubecl_wgpu::{WgpuDevice, WgpuRuntime, WgpuSetup};
use hitcube_core::{Backend, DeviceInfo, DeviceKind, Error, Result};
pub use shared::{Binding, binding, engine_on};
pub use wgpu;
use wgpu::DeviceType;

/// Every Vulkan, Metal and DX12 device, real ones first.
#[derive(Debug, Clone, Copy)]
pub struct Wgpu;

struct Adapter {
    instance: wgpu::Instance,
    adapter: wgpu::Adapter,
    /// CubeCL keeps a device for the life of the process, so each is opened once.
    opened: Mutex<Option<WgpuDevice>>,
}

// CubeCL's own list cannot tell two software devices apart, and one of those is often broken.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let mut wishes = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    wishes.backends &= wgpu::Backends::PRIMARY;
    let (backends, instance) = (wishes.backends, wgpu::Instance::new(wishes));
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
    let all: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
    adapters.retain(|adapter| !is_repeat(&adapter.get_info(), &all));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    let unopened =
        |adapter| Adapter { instance: instance.clone(), adapter, opened: Mutex::new(None) };
    adapters.into_iter().map(unopened).collect()
});

/// Windows shows each GPU through both Vulkan and DX12, and macOS may through Vulkan and Metal.
/// DX12's usual shader compiler is the weakest, and Vulkan on macOS is a translation.
pub fn is_repeat(adapter: &wgpu::AdapterInfo, all: &[wgpu::AdapterInfo]) -> bool {
    let preferred = [wgpu::Backend::Metal, wgpu::Backend::Vulkan, wgpu::Backend::Dx12];
    let rank = |it: &wgpu::AdapterInfo| preferred.iter().position(|&api| api == it.backend);
    all.iter().any(|other| {
        let has_same_ids = (other.vendor, other.device) == (adapter.vendor, adapter.device);
        (has_same_ids || other.name == adapter.name) && rank(other) < rank(adapter)
    })
}

/// False if no driver could reach a GPU. Asking the drivers takes longer than a small job, since
/// Mesa's software driver loads an LLVM of its own.
pub fn may_have_gpu() -> bool {
    // How the device files of Linux's GPU drivers start, besides the usual render nodes.
    const OTHERS: [&str; 8] =
        ["nvidia", "nvgpu", "nvhost", "dxg", "mali", "kgsl", "galcore", "pvr"];
    let has = |folder: &str, starts: &[&str]| {
        let names = std::fs::read_dir(folder).into_iter().flatten().flatten();
        names
            .map(|it| it.file_name())
            .any(|name| starts.iter().any(|start| name.to_string_lossy().starts_with(start)))
    };
    let names_driver = ["VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_ICD_FILENAMES"]
        .iter()
        .any(|it| std::env::var_os(it).is_some());
    !cfg!(target_os = "linux")
        || names_driver
        || has("/dev/dri", &["renderD"])
        || has("/dev", &OTHERS)
}

impl Adapter {
    fn describe(&self, index: usize) -> DeviceInfo {
        let info = self.adapter.get_info();
        let api = match info.backend {
            wgpu::Backend::Vulkan => "Vulkan",
            wgpu::Backend::Metal => "Metal",
            wgpu::Backend::Dx12 => "DX12",
            other => other.to_str(),
        };
        let software = info.device_type == DeviceType::Cpu;
        let kind = if software { DeviceKind::Software } else { DeviceKind::Gpu };
        DeviceInfo::new(Wgpu::NAME, index, info.name, api, kind)
    }

    fn open(&self) -> Result<WgpuDevice, Box<dyn std::error::Error>> {
        let adapter = self.adapter.clone();
        // CubeCL takes the adapter's features to be the device's, so all are asked for.
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: adapter.features()
                    - wgpu::Features::MAPPABLE_PRIMARY_BUFFERS
                    - wgpu::Features::all_experimental_mask(),
                required_limits: adapter.limits(),
                memory_hints: wgpu::MemoryHints::MemoryUsage,
                ..Default::default()
            }))?;
        let backend = adapter.get_info().backend;
        let instance = self.instance.clone();
        let opened = coherent::register(WgpuSetup {
            instance,
            adapter,
            device: device.clone(),
            queue,
            backend,
        })?;
        // CubeCL's handler panics, and its device thread turns that into an error of the buffer.
        // Unwinding without the panic hook does the same, but prints nothing.
        device.on_uncaptured_error(Arc::new(|error| {
            std::panic::resume_unwind(Box::new(format!("wgpu error: {error}")))
        }));
        Ok(opened)
    }
}

impl Backend for Wgpu {
    type Runtime = WgpuRuntime<CoherentWgsl>;
    const NAME: &'static str = "wgpu";

    fn devices() -> Result<Vec<DeviceInfo>> {
        if ADAPTERS.is_empty() {
            let reason = "no Vulkan, Metal or DX12 device was found; install your GPU's driver \
                          (on Linux also the Vulkan loader, libvulkan1), or use the cpu backend";
            return Err(Error::unavailable(Self::NAME, reason));
        }
        Ok(ADAPTERS.iter().enumerate().map(|(index, adapter)| adapter.describe(index)).collect())
    }

    fn device(index: usize) -> Result<WgpuDevice> {
        let refuse = |reason| Error::unavailable(Self::NAME, reason);
        let adapter =
            ADAPTERS.get(index).ok_or_else(|| refuse(format!("there is no device {index}")))?;
        let mut opened = adapter.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(device) = &*opened {
            return Ok(device.clone());
        }
        let device = adapter.open().map_err(|cause| {
            refuse(format!(
                "{} did not start ({cause}); update its driver",
                adapter.describe(index)
            ))
        })?;
        Ok(opened.insert(device).clone())
    }
}
