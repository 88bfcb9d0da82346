//! Checks every kernel for the GPUs that are not at hand.
//!
//! [`record::all_kernels`] finds the kernels by running everything on a wgpu device
//! and noting what gets compiled. [`check`] then takes each one to CUDA, Metal and
//! Vulkan, as far as can be done without their hardware.

mod adoptions;
mod ptx;
pub mod record;
mod wgsl;

use record::Kernel;

pub use ptx::{ARCHITECTURES, Assembled, check_strict};
pub use wgsl::Footprint;

/// What a kernel takes of each kind of device.
#[derive(Debug)]
pub struct Resources {
    /// On wgpu.
    pub wgsl: Footprint,
    /// On each of [`ARCHITECTURES`].
    pub cuda: Vec<Assembled>,
}

/// Compiles `kernel` for every GPU target, and holds it to the rules of each.
pub fn check(kernel: &Kernel) -> Result<Resources, String> {
    let check = || {
        let cuda = ARCHITECTURES.iter().map(|architecture| ptx::check(kernel, architecture));
        Ok(Resources { cuda: cuda.collect::<Result<_, String>>()?, wgsl: wgsl::check(kernel)? })
    };
    check().map_err(|fault: String| format!("{}: {fault}", kernel.label()))
}
