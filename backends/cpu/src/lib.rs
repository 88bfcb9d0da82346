//! The CPU backend of hitcube: LLVM compiles each kernel for the host's cores.

use hitcube_core::{Backend, DeviceInfo, DeviceKind, HostAccess, Result, Runtime};
pub use hitcube_cpu_runtime::cache_folder;
use hitcube_cpu_runtime::{CpuDevice, CpuRuntime, in_place, tickets};

/// The host's cores, as one device.
#[derive(Debug, Clone, Copy)]
pub struct Cpu;

impl Backend for Cpu {
    type Runtime = CpuRuntime;
    const NAME: &'static str = "cpu";
    const ROUNDS_CORRECTLY: bool = true;
    const HOST_ACCESS: Option<HostAccess> = Some(HostAccess { in_place, tickets });

    fn devices() -> Result<Vec<DeviceInfo>> {
        let name = CpuRuntime::client(&CpuDevice).properties().identity.name.clone();
        Ok(vec![DeviceInfo::new(Self::NAME, 0, name, "LLVM", DeviceKind::Cpu)])
    }

    fn device(_index: usize) -> Result<CpuDevice> {
        Ok(CpuDevice)
    }
}
