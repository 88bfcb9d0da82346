//! What the host can do, in CubeCL's terms.

use std::num::NonZeroUsize;

use cubecl_common::profile::TimingMethod;
use cubecl_core::ir::features::{AtomicUsage, Features, TypeUsage};
use cubecl_core::ir::{
    AddressType, DeviceIdentity, DeviceProperties, ElemType, FloatKind, HardwareProperties,
    IntKind, MemoryDeviceProperties, Type, UIntKind, VectorSize,
};
use cubecl_server::config::compilation::F16Evaluation;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use sysinfo::{CpuRefreshKind, System};

use crate::memory::ALIGNMENT;

/// Kernels size their tiles by this, so it is what stays in a first-level cache. More is allowed.
const SHARED_BYTES: usize = 32 << 10;

/// The bits of a vector register, and the number of registers.
fn vector_registers() -> (u32, u32) {
    #[cfg(target_arch = "x86_64")]
    return match (is_x86_feature_detected!("avx512f"), is_x86_feature_detected!("avx")) {
        (true, _) => (512, 32),
        (_, true) => (256, 16),
        _ => (128, 16),
    };
    #[cfg(not(target_arch = "x86_64"))]
    return (128, 32);
}

/// How users' kernels compute in `f16`. CubeCL's config file may say.
pub fn f16_evaluation() -> F16Evaluation {
    #[cfg(target_arch = "x86_64")]
    let is_native = is_x86_feature_detected!("avx512fp16");
    #[cfg(target_arch = "aarch64")]
    let is_native = std::arch::is_aarch64_feature_detected!("fp16");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let is_native = false;
    let stated = CubeClRuntimeConfig::get().compilation.f16_evaluation;
    stated.unwrap_or(F16Evaluation::for_native_f16(is_native))
}

fn shared_bytes() -> usize {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only returns a number.
    if let bytes @ 1.. = unsafe { libc::sysconf(libc::_SC_LEVEL1_DCACHE_SIZE) } {
        return bytes as usize;
    }
    SHARED_BYTES
}

fn register_types(properties: &mut DeviceProperties) {
    use {FloatKind::*, IntKind::*, UIntKind::*};
    properties.register_address_type(AddressType::U32);
    properties.register_address_type(AddressType::U64);
    let integers = [I8, I16, I32, I64].map(ElemType::Int).into_iter();
    let with_atomics = integers
        .chain([U8, U16, U32, U64].map(ElemType::UInt))
        .chain([F16, F32, F64].map(ElemType::Float))
        .chain([ElemType::Bool]);
    for kind in with_atomics {
        properties.register_type_usage(kind, TypeUsage::all());
        properties.register_atomic_type_usage(Type::atomic(kind), AtomicUsage::all());
    }
    for kind in [ElemType::Index, ElemType::Float(BF16)] {
        properties.register_type_usage(kind, TypeUsage::all());
    }
    for kind in [E4M3, E5M2, UE8M0].map(ElemType::Float) {
        properties.register_type_usage(kind, TypeUsage::Conversion | TypeUsage::Buffer);
    }
}

/// The cores are those that the affinity mask and the cgroup's quota leave, and the memory is the
/// cgroup's.
pub fn of_host() -> DeviceProperties {
    let mut system = System::new();
    system.refresh_memory();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    let memory = system.cgroup_limits().map_or(system.total_memory(), |group| group.total_memory);
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|it| !it.is_empty());
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get) as u32;
    let (load_width, registers) = vector_registers();
    let architecture = std::env::consts::ARCH;

    let mut properties = DeviceProperties::new(
        Features { unaligned_io: true, ..Features::default() },
        MemoryDeviceProperties::new(memory, ALIGNMENT as u64).with_max_memory(memory),
        HardwareProperties {
            num_cpu_cores: Some(cores),
            max_units_per_cube: cores,
            max_cube_dim: (cores, cores, cores),
            max_cube_count: (u32::MAX, u32::MAX, u32::MAX),
            max_bindings: u32::MAX,
            max_shared_memory_size: shared_bytes(),
            last_level_cache_size: None,
            load_width,
            vector_register_count: Some(registers),
            max_vector_size: VectorSize::MAX,
            plane_size_min: 1,
            plane_size_max: 1,
            num_streaming_multiprocessors: None,
            num_tensor_cores: None,
            min_tensor_cores_dim: None,
            cube_mma_reserved_shared_memory: 0,
        },
        TimingMethod::Device,
        DeviceIdentity {
            name: brand.map_or_else(|| format!("CPU {architecture}"), String::from),
            fingerprint: format!("hitcube-cpu-{architecture}-{load_width}-{}", f16_evaluation()),
            physical: None,
        },
    );
    properties.io_width_override = Some(512);
    register_types(&mut properties);
    properties
}
