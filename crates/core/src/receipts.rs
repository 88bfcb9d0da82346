//! Noticing work that a driver has dropped without a word.
//!
//! When Metal's watchdog kills a command buffer, wgpu reports it as completed. So each launch is
//! followed by a tiny one that counts it, and the host checks the count when it reads results.

use std::sync::{Mutex, PoisonError};

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};

use crate::{DeviceInfo, Error, Result};

/// The launches that were made, and on the device those that ended.
pub(crate) struct Receipts {
    issued: Mutex<u32>,
    ended: Handle,
}

/// Counts on only from the number before, so that one dropped launch stops the count for good.
#[cube(launch)]
fn sign_receipt_kernel(number: u32, ended: &mut [u32]) {
    if ended[0] + 1 == number {
        ended[0] = number;
    }
}

impl Receipts {
    /// None for a device whose driver is known to report a killed launch.
    pub fn new(client: &Client, device: &DeviceInfo) -> Option<Self> {
        let reports = ["CUDA", "Vulkan", "DX12"].contains(&&*device.api);
        (!reports).then(|| Self {
            issued: Mutex::new(0),
            ended: client.create_from_slice(&[0; size_of::<u32>()]),
        })
    }

    pub fn issue(&self, client: &Client) {
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        *issued = issued.wrapping_add(1);
        // SAFETY: the handle holds one `u32`.
        let ended = unsafe { BufferArg::from_raw_parts(self.ended.clone(), 1) };
        let (cubes, units) = (CubeCount::new_single(), CubeDim::new_single());
        sign_receipt_kernel::launch(client, cubes, units, *issued, ended);
    }

    /// Reads `handle`, which is good only if every launch so far has ended.
    pub fn read(&self, client: &Client, handle: Handle) -> Result<Result<Bytes>, ServerError> {
        let issued = *self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        let mut read =
            cubecl::future::block_on(client.read_async(vec![handle, self.ended.clone()]))?;
        let ended: u32 = bytemuck::pod_read_unaligned(&read[1][..size_of::<u32>()]);
        // Other threads may have launched more meanwhile.
        Ok(match ended.wrapping_sub(issued).cast_signed() {
            0.. => Ok(read.swap_remove(0)),
            _ => Err(Error::device_lost("a kernel did not end, as when a watchdog stops it")),
        })
    }
}
