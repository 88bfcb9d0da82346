//! Checks every kernel for the GPUs that are not at hand.
//!
//! [`record::all_kernels`] finds the kernels by running everything on a wgpu device and noting what
//! gets compiled. [`wgsl::check`] takes each on to Vulkan, Metal and DX12. [`cuda::kernels`] runs
//! everything on the PTX interpreter, and [`ptx::check`] assembles what that received.

mod adoptions;
pub mod cuda;
pub mod ptx;
pub mod record;
pub mod wgsl;
