//! Working on a wgpu device that the caller has opened.

use cubecl_wgpu::{
    AutoCompiler, RuntimeOptions, WgpuRuntime, WgpuServer, WgpuSetup, try_init_device,
};
use hitcube_core::views::Element;
use hitcube_core::{Backend, Buffer, Engine, EngineExt, EngineOptions, Error, Result, Runtime};

use crate::{CoherentWgsl, Wgpu, coherent};

/// Makes an engine of the caller's device, which must have the adapter's limits, and of its
/// features at least `TIMESTAMP_QUERY` if it has that. On Vulkan and DX12 it should also have
/// `MEMORY_DECORATION_COHERENT`, on which barriers rely. CubeCL keeps the device from then on.
pub fn engine_on(
    instance: wgpu::Instance,
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    options: &EngineOptions,
) -> Result<Engine> {
    let refuse = |cause: String| {
        Error::unavailable(Wgpu::NAME, format!("the caller's device cannot be used ({cause})"))
    };
    let lacking = (adapter.features() & wgpu::Features::TIMESTAMP_QUERY) - device.features();
    if !lacking.is_empty() {
        return Err(refuse(format!("it was opened without {lacking}")));
    }
    let setup = WgpuSetup { backend: adapter.get_info().backend, instance, adapter, device, queue };
    let open = || -> Result<_, Box<dyn std::error::Error>> {
        Ok(match coherent::suits(&setup) {
            true => WgpuRuntime::<CoherentWgsl>::client(&coherent::register(setup)?),
            false => {
                <WgpuRuntime>::client(&try_init_device(setup, RuntimeOptions::try_default()?)?)
            }
        })
    };
    Engine::from_client(open().map_err(|cause| refuse(cause.to_string()))?, options)
}

/// Where a [`Buffer`] is on its wgpu device. The memory stays its own while this lives.
pub struct Binding {
    buffer: wgpu::Buffer,
    offset: u64,
    size: u64,
    _held: Box<dyn std::any::Any + Send>,
}

impl Binding {
    /// The bytes of the values, to bind as storage or to copy from and to. An empty buffer has
    /// those of one value.
    pub fn slice(&self) -> wgpu::BufferSlice<'_> {
        self.buffer.slice(self.offset..self.offset + self.size)
    }
}

/// Lends `buffer` to the caller's own shaders and copies. All that has been launched is submitted
/// first, so commands that the caller submits afterwards come after it.
pub fn binding<T: Element>(buffer: &Buffer<T>) -> Result<Binding> {
    let (client, failed) = (buffer.engine().client(), |cause| {
        Error::input("the buffer", format!("wgpu cannot bind it ({cause})"))
    });
    let handle = || buffer.handle().clone();
    // An engine that was made of the caller's client has CubeCL's own compiler.
    let held = client
        .get_resource::<WgpuServer<CoherentWgsl>>(handle())
        .or_else(|_| client.get_resource::<WgpuServer<AutoCompiler>>(handle()))
        .map_err(failed)?;
    client.flush().map_err(failed)?;
    let (resource, size) = (held.resource(), (buffer.len().max(1) * size_of::<T>()) as u64);
    Ok(Binding {
        buffer: resource.buffer.clone(),
        offset: resource.offset,
        size,
        _held: Box::new(held),
    })
}
