//! A kernel on wgpu: its WGSL against WebGPU's floor, and its way to Metal and Vulkan.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Module};

use crate::record::{Kernel, Variant};

// What WebGPU promises of every device.
const MAX_BINDINGS: usize = 8;
const MAX_CUBE_UNITS: usize = 256;
const MAX_SHARED_BYTES: usize = 16_384;

/// What a kernel asks of a wgpu device.
#[derive(Debug)]
pub struct Footprint {
    /// Its buffers, with the one that holds its scalars.
    pub bindings: usize,
    /// The units of its cube.
    pub cube_units: usize,
    /// The shared memory of its cube.
    pub shared_bytes: usize,
}

pub(crate) fn check(kernel: &Kernel) -> Result<Footprint, String> {
    let source = &kernel.wgsl;
    if kernel.variant != Variant::Fast && source.contains("fma(") {
        return Err("a strict product is fused in the WGSL".into());
    }
    let module =
        naga::front::wgsl::parse_str(source).map_err(|cause| cause.emit_to_string(source))?;
    let wide = if kernel.is_f64() {
        Capabilities::FLOAT64 | Capabilities::SHADER_INT64
    } else {
        Capabilities::empty()
    };
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::default() | wide);
    let info = validator.validate(&module).map_err(|cause| cause.emit_to_string(source))?;

    let footprint = footprint(&module);
    for (what, taken, floor) in [
        ("bindings", footprint.bindings, MAX_BINDINGS),
        ("units in a cube", footprint.cube_units, MAX_CUBE_UNITS),
        ("bytes of shared memory", footprint.shared_bytes, MAX_SHARED_BYTES),
    ] {
        if taken > floor {
            return Err(format!("it takes {taken} {what}, and WebGPU promises {floor}"));
        }
    }

    naga::back::spv::write_vec(&module, &info, &Default::default(), None)
        .map_err(|cause| format!("no SPIR-V: {cause}"))?;
    // Metal has no f64.
    if kernel.is_f64() {
        return Ok(footprint);
    }
    let metal = naga::back::msl::Options { lang_version: (2, 3), ..Default::default() };
    let (_, translation) =
        naga::back::msl::write_string(&module, &info, &metal, &Default::default())
            .map_err(|cause| format!("no MSL: {cause}"))?;
    if let Some(Err(cause)) = translation.entry_point_names.iter().find(|name| name.is_err()) {
        return Err(format!("no MSL: {cause}"));
    }
    Ok(footprint)
}

fn footprint(module: &Module) -> Footprint {
    let globals = || module.global_variables.iter().map(|(_, global)| global);
    let shared = globals().filter(|global| global.space == AddressSpace::WorkGroup);
    let cube = module.entry_points.iter().flat_map(|entry| entry.workgroup_size);
    Footprint {
        bindings: globals().filter(|global| global.binding.is_some()).count(),
        cube_units: cube.product::<u32>() as usize,
        // WebGPU counts each variable in whole steps of 16 bytes.
        shared_bytes: shared
            .map(|global| {
                module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16) as usize
            })
            .sum(),
    }
}
