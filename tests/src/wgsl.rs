//! A kernel on wgpu: its WGSL against WebGPU's floor, and its way to Vulkan, Metal and DX12.

use naga::back::hlsl::ShaderModel;
use naga::valid::{Capabilities, GlobalUse, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, BinaryOperator, Expression, MemoryDecorations, Module, ScalarKind};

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

/// Holds `kernel` to the rules for wgpu, and translates it for each interface.
pub fn check(kernel: &Kernel) -> Result<Footprint, String> {
    translate(kernel).map_err(|fault| format!("{}: {fault}", kernel.label()))
}

/// Whether a float sum goes straight into another, which a driver may then reorder.
fn has_bare_sums(module: &Module, info: &ModuleInfo) -> bool {
    let (function, info) = (&module.entry_points[0].function, info.get_entry_point(0));
    let terms = |sum: naga::Handle<Expression>| match function.expressions[sum] {
        Expression::Binary { op: BinaryOperator::Add | BinaryOperator::Subtract, left, right } => {
            let kind = info[sum].ty.inner_with(&module.types).scalar_kind();
            (kind == Some(ScalarKind::Float)).then_some([left, right])
        }
        _ => None,
    };
    function
        .expressions
        .iter()
        .filter_map(|(sum, _)| terms(sum))
        .flatten()
        .any(|term| terms(term).is_some())
}

/// Whether it writes a buffer whose words a barrier need not show to other units.
fn has_incoherent_buffers(module: &Module, info: &ModuleInfo) -> bool {
    module.global_variables.iter().any(|(handle, global)| {
        matches!(global.space, AddressSpace::Storage { .. })
            && info.get_entry_point(0)[handle].contains(GlobalUse::WRITE)
            && !global.memory_decorations.contains(MemoryDecorations::COHERENT)
    })
}

fn translate(kernel: &Kernel) -> Result<Footprint, String> {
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
    let mut validator = Validator::new(
        ValidationFlags::all(),
        Capabilities::default() | Capabilities::MEMORY_DECORATION_COHERENT | wide,
    );
    let info = validator.validate(&module).map_err(|cause| cause.emit_to_string(source))?;
    if kernel.variant != Variant::Fast && has_bare_sums(&module, &info) {
        return Err("a strict sum may be reordered in the WGSL; use `Number` or `Math::add`".into());
    }
    if source.contains("storageBarrier") && has_incoherent_buffers(&module, &info) {
        return Err("it has a barrier for buffers that are not marked coherent".into());
    }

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
    let dx12 = naga::back::hlsl::Options {
        shader_model: if kernel.is_f64() { ShaderModel::V6_0 } else { ShaderModel::V5_1 },
        ..Default::default()
    };
    let translation = naga::back::hlsl::Writer::new(String::new(), &dx12, &Default::default())
        .write(&module, &info, None)
        .map_err(|cause| format!("no HLSL: {cause}"))?;
    if let Some(Err(cause)) = translation.entry_point_names.iter().find(|name| name.is_err()) {
        return Err(format!("no HLSL: {cause}"));
    }
    // Metal has no f64.
    if kernel.is_f64() {
        return Ok(footprint);
    }
    // It gets no marks, and so needs no newer version for them.
    let mut module = module;
    module
        .global_variables
        .iter_mut()
        .for_each(|(_, it)| it.memory_decorations = MemoryDecorations::empty());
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
