//! Marks as `@coherent` the buffers through which the units of a cube exchange values.
//!
//! Vulkan and DX12 promise that a barrier shows one unit's writes to another only for such buffers.
//! CubeCL never marks any, and has no hook for it, so the device gets a server with this compiler.

use std::sync::Arc;

use cubecl::ir::{DeviceProperties, ElemType, UIntKind};
use cubecl::prelude::{Client, CubeKernel, KernelDefinition, LaunchError};
use cubecl::server::ServerUtilities;
use cubecl::{CompilationError, Compiler, WgpuCompilationOptions};
use cubecl_common::device::{Device, ServiceId};
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::kernel::{BufferIOAttr, CompiledKernel};
use cubecl_wgpu::{
    AutoRepresentation, CompilerInfo, RuntimeOptions, WgpuCompiler, WgpuDevice, WgpuRuntime,
    WgpuServer, WgpuSetup, WgslCompiler, try_init_device,
};
use hitcube_core::Runtime;

/// CubeCL's WGSL compiler, followed by [`mark_coherent`].
#[derive(Debug, Clone)]
pub struct CoherentWgsl {
    options: WgpuCompilationOptions,
    /// Metal needs no mark within a cube, and has none before version 3.2.
    marks: bool,
}

/// `source`, with the buffers that it writes marked if it has a barrier for buffers. `io` says what
/// it does with each binding.
pub fn mark_coherent(source: &str, io: &[BufferIOAttr]) -> String {
    let exchanges = source.contains("storageBarrier()");
    let written = io.iter().enumerate().filter(|(_, io)| exchanges && io.is_writable());
    written.fold(source.to_owned(), |source, (binding, _)| {
        let head = format!("@binding({binding}) ");
        source.replacen(&format!("{head}var<storage"), &format!("{head}@coherent var<storage"), 1)
    })
}

impl Compiler for CoherentWgsl {
    type Representation = <WgslCompiler as Compiler>::Representation;
    type CompilationOptions = WgpuCompilationOptions;

    fn compile(
        &mut self,
        kernel: KernelDefinition,
        options: &WgpuCompilationOptions,
    ) -> Result<Self::Representation, CompilationError> {
        WgslCompiler.compile(kernel, options)
    }

    fn buffer_io(compiled: &Self::Representation) -> Option<Vec<BufferIOAttr>> {
        WgslCompiler::buffer_io(compiled)
    }

    fn extension(&self) -> &'static str {
        WgslCompiler.extension()
    }

    fn lang_tag(&self) -> &'static str {
        WgslCompiler.lang_tag()
    }
}

impl WgpuCompiler for CoherentWgsl {
    fn init(backend: wgpu::Backend, options: &WgpuCompilationOptions) -> Self {
        Self { options: *options, marks: needs_marks(backend) }
    }

    fn validate_ir(
        &self,
        compiled: &Option<Self::Representation>,
        device: &DeviceProperties,
    ) -> Result<(), LaunchError> {
        WgslCompiler.validate_ir(compiled, device)
    }

    fn compile_kernel(
        &mut self,
        _: &mut WgpuServer<Self>,
        kernel: Box<dyn CubeKernel>,
        definition: KernelDefinition,
    ) -> Result<CompiledKernel<Self>, CompilationError> {
        let options = self.options;
        let mut compiled = CompiledKernel::compile(&*kernel, definition, self, &options)?;
        if let Some(shader) = compiled.repr.as_ref().filter(|_| self.marks) {
            compiled.source = mark_coherent(&compiled.source, &shader.io);
        }
        Ok(compiled)
    }

    fn normalize_repr(
        &self,
        compiled: Option<Self::Representation>,
    ) -> (CompilerInfo, Option<AutoRepresentation>) {
        WgslCompiler.normalize_repr(compiled)
    }
}

fn needs_marks(backend: wgpu::Backend) -> bool {
    matches!(backend, wgpu::Backend::Vulkan | wgpu::Backend::Dx12)
}

/// Whether the device of `setup` takes the marks, or needs none.
pub(crate) fn suits(setup: &WgpuSetup) -> bool {
    !needs_marks(setup.backend)
        || setup.device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT)
}

/// Registers the device of `setup` for `WgpuRuntime<CoherentWgsl>`.
pub(crate) fn register(setup: WgpuSetup) -> Result<WgpuDevice, Box<dyn std::error::Error>> {
    // CubeCL's own server for the device finds its properties, and then stays idle.
    let device = try_init_device(setup.clone(), RuntimeOptions::try_default()?)?;
    let usual = <WgpuRuntime>::client(&device);
    let (properties, options) = (usual.properties().clone(), RuntimeOptions::try_default()?);
    let compiling = WgpuCompilationOptions {
        supports_u64: properties.supports_type(ElemType::UInt(UIntKind::U64)),
        ..Default::default()
    };
    let (memory, timing) = (properties.memory.clone(), properties.timing_method);
    let (utilities, captures) = ServerUtilities::init(
        ServiceId::of::<WgpuServer<CoherentWgsl>>(device.to_id()),
        "wgpu<wgsl>",
        properties,
        <WgpuRuntime>::target_properties(),
        Arc::default(),
        ContiguousMemoryLayoutPolicy::new(memory.alignment as usize),
    );
    let server = WgpuServer::<CoherentWgsl>::new(
        memory,
        options.memory_config,
        compiling,
        setup.device,
        setup.queue,
        options.tasks_max,
        setup.backend,
        timing,
        utilities,
        captures,
    );
    Client::try_init(device.to_id(), server).map_err(|cause| format!("{cause:?}"))?;
    Ok(device)
}
