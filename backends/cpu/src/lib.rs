//! The CPU backend of hitcube: LLVM compiles each kernel for the host's cores.

use cubecl_cpu::{CpuDevice, CpuRuntime};
use hitcube_core::{Backend, DeviceInfo, DeviceKind, Result, Runtime};

/// The host's cores, as one device.
#[derive(Debug, Clone, Copy)]
pub struct Cpu;

impl Backend for Cpu {
    type Runtime = CpuRuntime;
    const NAME: &'static str = "cpu";
    const ROUNDS_CORRECTLY: bool = true;

    fn devices() -> Result<Vec<DeviceInfo>> {
        let name = CpuRuntime::client(&CpuDevice).properties().identity.name.clone();
        Ok(vec![DeviceInfo::new(Self::NAME, 0, name, "LLVM", DeviceKind::Cpu)])
    }

    fn device(_index: usize) -> Result<CpuDevice> {
        Ok(CpuDevice)
    }
}
