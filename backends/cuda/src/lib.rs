//! The CUDA backend of hitcube: LLVM compiles each kernel to PTX for NVIDIA's driver.
//!
//! It needs the driver alone. The kernels call no maths library, so no toolkit is used.

pub mod exchange;
mod hints;
#[cfg(target_os = "linux")]
mod older_llvm;
mod shuffles;

use cubecl_cuda::{CudaDevice, CudaRuntime};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};
use hitcube_core::{Backend, DeviceInfo, DeviceKind, Error, Result, Warps};

/// CUDA 12.0, as the driver counts.
const OLDEST_DRIVER: i32 = 12_000;
/// The compute capability of Volta.
const OLDEST_GENERATION: i32 = 7;

/// Every NVIDIA GPU that the driver shows.
#[derive(Debug, Clone, Copy)]
pub struct Cuda;

fn unavailable(reason: impl Into<String>) -> Error {
    Error::unavailable(Cuda::NAME, reason)
}

fn driver_failed(DriverError(code): DriverError) -> Error {
    unavailable(match code {
        CUresult::CUDA_ERROR_NO_DEVICE => {
            "the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES".into()
        }
        _ => format!(
            "the NVIDIA driver answered {code:?}; check it with nvidia-smi, or reinstall it"
        ),
    })
}

/// CubeCL panics on a missing or old driver, so both are ruled out first.
fn start_driver() -> Result<()> {
    // SAFETY: this only tries to load the driver's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable(
            "no NVIDIA driver (libcuda) was found; install version 525 or later, or use another backend",
        ));
    }
    let mut version = 0;
    // SAFETY: the library is there, and the call writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(driver_failed)?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return Err(unavailable(format!(
            "the NVIDIA driver is too old: it has CUDA {major}.{minor}, and 12.0 is needed; \
             install version 525 or later, or use the wgpu backend"
        )));
    }
    result::init().map_err(driver_failed)
}

impl Backend for Cuda {
    type Runtime = CudaRuntime;
    const NAME: &'static str = "cuda";
    // The PTX says `div.rn` and `sqrt.rn`, which the kernel checks hold it to.
    const ROUNDS_CORRECTLY: bool = true;
    const WARPS: Option<Warps> = Some(Warps {
        cube_fence: hints::cube_fence,
        allow_registers: hints::allow_registers,
        shuffle: shuffles::shuffle,
        ballot: shuffles::ballot,
    });

    fn devices() -> Result<Vec<DeviceInfo>> {
        start_driver()?;
        let describe = |index| {
            let name = result::device::get(index).and_then(result::device::get_name)?;
            Ok(DeviceInfo::new(Self::NAME, index as usize, name, "CUDA", DeviceKind::Gpu))
        };
        let devices = result::device::get_count().and_then(|count| match count {
            0 => Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)),
            _ => (0..count).map(describe).collect(),
        });
        devices.map_err(driver_failed)
    }

    fn device(index: usize) -> Result<CudaDevice> {
        start_driver()?;
        let device = result::device::get(index as i32).map_err(driver_failed)?;
        let attribute = Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
        // SAFETY: the driver has just handed out `device`.
        let generation =
            unsafe { result::device::get_attribute(device, attribute) }.map_err(driver_failed)?;
        if generation < OLDEST_GENERATION {
            return Err(unavailable(format!(
                "device {index} has compute capability {generation}, and {OLDEST_GENERATION} is \
                 needed; use the wgpu backend"
            )));
        }
        // A full or reserved GPU fails here with a code, but in CubeCL with a panic.
        // SAFETY: as above. CubeCL retains the same context, for the life of the process.
        unsafe { result::primary_ctx::retain(device) }.map_err(|DriverError(code)| {
            unavailable(format!(
                "device {index} did not start ({code:?}); see with nvidia-smi whether another \
                 program holds it or its memory"
            ))
        })?;
        Ok(CudaDevice::new(index))
    }
}
