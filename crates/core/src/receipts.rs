//! Noticing work that a driver has dropped without a word.
//!
//! When Metal's watchdog kills a command buffer, wgpu reports it as completed. So each launch is
//! followed by a tiny one that counts it, and the host checks the count when it reads results.
//! The two must share a command buffer, so no other thread may submit one between them.

use std::cell::Cell;

use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use crate::{DeviceInfo, Error, Result};

/// The launches that were made, and on the device those that ended.
pub(crate) struct Receipts {
    /// Reentrant, since the arguments of a launch may upload or launch too.
    issued: ReentrantMutex<Cell<u32>>,
    ended: Handle,
}

/// A launch that is being made. Dropping this adds its receipt.
pub struct Launching<'a> {
    client: &'a Client,
    issued: ReentrantMutexGuard<'a, Cell<u32>>,
    ended: &'a Handle,
}

impl Drop for Launching<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.issued.update(|issued| issued.wrapping_add(1));
        // SAFETY: the handle holds one `u32`.
        let ended = unsafe { BufferArg::from_raw_parts(self.ended.clone(), 1) };
        let (cubes, units) = (CubeCount::new_single(), CubeDim::new_single());
        sign_receipt_kernel::launch(self.client, cubes, units, self.issued.get(), ended);
    }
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
            issued: ReentrantMutex::default(),
            ended: client.create_from_slice(&[0; size_of::<u32>()]),
        })
    }

    pub fn start_launch<'a>(&'a self, client: &'a Client) -> Launching<'a> {
        Launching { client, issued: self.issued.lock(), ended: &self.ended }
    }

    /// Keeps other threads from launching while it lives.
    pub fn pause(&self) -> ReentrantMutexGuard<'_, Cell<u32>> {
        self.issued.lock()
    }

    /// Reads `handle`, which is good only if every launch so far has ended.
    pub fn read(&self, client: &Client, handle: Handle) -> Result<Result<Bytes>, ServerError> {
        let (issued, pending) = {
            let issued = self.pause();
            (issued.get(), client.read_async(vec![handle, self.ended.clone()]))
        };
        let mut read = cubecl::future::block_on(pending)?;
        let ended: u32 = bytemuck::pod_read_unaligned(&read[1][..size_of::<u32>()]);
        Ok(match ended == issued {
            true => Ok(read.swap_remove(0)),
            false => Err(Error::device_lost("a kernel did not end, as when a watchdog stops it")),
        })
    }
}
