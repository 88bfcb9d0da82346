//! The CPU backend of hitcube: LLVM compiles each kernel for the host's cores.

mod llvm;

use cubecl_cpu::compute::server::CpuServer;
use cubecl_cpu::{CpuDevice, CpuRuntime};
use hitcube_core::{Backend, DeviceInfo, DeviceKind, InPlace, Result, Runtime};

/// The host's cores, as one device.
#[derive(Debug, Clone, Copy)]
pub struct Cpu;

impl Backend for Cpu {
    type Runtime = CpuRuntime;
    const NAME: &'static str = "cpu";
    const ROUNDS_CORRECTLY: bool = true;
    const IN_PLACE: Option<InPlace> = Some(|client, handle, visit| {
        // The resource keeps its memory from being moved or reused while it lives.
        let mut resource = client.get_resource::<CpuServer>(handle)?;
        visit(resource.resource_mut().write());
        Ok(())
    });

    fn devices() -> Result<Vec<DeviceInfo>> {
        let name = CpuRuntime::client(&CpuDevice).properties().identity.name.clone();
        Ok(vec![DeviceInfo::new(Self::NAME, 0, name, "LLVM", DeviceKind::Cpu)])
    }

    fn device(_index: usize) -> Result<CpuDevice> {
        llvm::compile_sooner();
        Ok(CpuDevice)
    }
}
