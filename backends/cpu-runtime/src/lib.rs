//! A CubeCL runtime for the host's cores. Any CubeCL 0.11 kernel runs on it.
//!
//! It differs from `cubecl-cpu` in three ways: compiled kernels are kept on disk, missing ones
//! are compiled side by side, and launches run on threads that are not pinned and sleep when idle.
//!
//! This crate is internal.

mod cache;
mod compile;
mod kernels;
mod launch;
mod memory;
mod properties;
mod server;

use cubecl_common::device::{Device, DeviceId};
use cubecl_core::ir::TargetProperties;
use cubecl_core::zspace::striding::has_contiguous_row_major_strides;
use cubecl_core::zspace::{Shape, Strides};
use cubecl_server::client::Client;
use cubecl_server::runtime::Runtime;
use cubecl_server::server::{Handle, ServerError};

pub use cache::folder as cache_folder;
pub use launch::tickets;
pub use server::CpuServer;

/// The runtime.
#[derive(Debug, Clone)]
pub struct CpuRuntime;

/// Its one device.
#[derive(Debug, Clone, Default)]
pub struct CpuDevice;

impl Device for CpuDevice {
    fn from_id(_: DeviceId) -> Self {
        Self
    }

    /// Devices of equal ids share a thread, even across runtimes. So this is an id of no other.
    fn to_id(&self) -> DeviceId {
        DeviceId { type_id: u16::from_be_bytes(*b"hc"), index_id: 0 }
    }
}

impl Runtime for CpuRuntime {
    type Server = CpuServer;
    type Device = CpuDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        shape.is_empty() || has_contiguous_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        TargetProperties { mma: Default::default() }
    }

    fn enumerate_devices(_: u16) -> Vec<DeviceId> {
        vec![CpuDevice.to_id()]
    }
}

/// Lends the bytes of `handle` to `visit`.
///
/// # Safety
/// Nothing else may use them meanwhile.
pub unsafe fn in_place(
    client: &Client,
    handle: Handle,
    visit: &mut dyn FnMut(&mut [u8]),
) -> Result<(), ServerError> {
    let resource = client.get_resource::<CpuServer>(handle)?;
    // SAFETY: the caller has the bytes alone.
    visit(unsafe { &mut *resource.resource().bytes() });
    Ok(())
}
