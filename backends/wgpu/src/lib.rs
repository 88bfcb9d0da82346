//! The wgpu backend of hitcube: kernels become WGSL, and run on Vulkan, Metal or DX12.

mod shared;

use std::sync::{LazyLock, Mutex, PoisonError};

use cubecl_wgpu::{RuntimeOptions, WgpuDevice, WgpuRuntime, WgpuSetup, try_init_device};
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
    let backends = wgpu::Backends::PRIMARY;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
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
        let setup = WgpuSetup { instance: self.instance.clone(), adapter, device, queue, backend };
        Ok(try_init_device(setup, RuntimeOptions::try_default()?)?)
    }
}

impl Backend for Wgpu {
    type Runtime = WgpuRuntime;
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
