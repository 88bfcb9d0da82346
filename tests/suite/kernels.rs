//! Every kernel on the GPUs that are not at hand, and proof that these checks bite.

use std::path::Path;

use cubecl::prelude::*;
use hitcube::{Engine, Result};
use hitcube_core::lanes::Floats;
use hitcube_core::maths::Math;
use hitcube_core::{Buffer, EngineExt};
use hitcube_tests::ptx::check_strict;
use hitcube_tests::record::{Kernel, Variant, all_kernels, record};
use hitcube_tests::{cuda, ptx, wgsl};

use crate::{Once, named};

pub const ON_WGPU: &[Once] = named![
    every_kernel_in_the_sources_is_on_the_list,
    every_kernel_suits_vulkan_metal_and_dx12,
    every_kernel_suits_cuda,
    a_sum_outside_strict_maths_fails,
    an_exchange_through_an_unmarked_buffer_fails,
    a_product_outside_strict_maths_fails,
    a_product_that_the_assembler_may_fuse_fails,
    too_many_bindings_fail,
    too_much_shared_memory_fails,
];

/// The name of each function under `folder` that CubeCL makes a launcher for.
fn kernels_in(folder: &Path, names: &mut Vec<String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            kernels_in(&path, names);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = std::fs::read_to_string(&path).unwrap();
            let items = source.split("\n#[").skip(1).filter_map(|item| item.split_once("]\n"));
            let is_kernel =
                |attribute: &str| attribute == "kernel" || attribute.starts_with("cube(launch");
            for (_, item) in items.filter(|(attribute, _)| is_kernel(attribute)) {
                names.extend(
                    item.split_once("fn ").unwrap().1.split(['<', '(']).next().map(str::to_owned),
                );
            }
        }
    }
}

fn every_kernel_in_the_sources_is_on_the_list() {
    let mut in_sources = Vec::new();
    for folder in ["algorithms", "backends", "crates"] {
        kernels_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder), &mut in_sources);
    }
    let mut listed: Vec<_> =
        all_kernels().unwrap().iter().map(|kernel| (kernel.function(), kernel.path())).collect();
    listed.sort_unstable();
    listed.dedup();
    in_sources.sort_unstable();
    let listed: Vec<&str> = listed.into_iter().map(|(function, _)| function).collect();
    assert_eq!(listed, in_sources, "some built-in case must launch each kernel");
}

fn every_kernel_suits_vulkan_metal_and_dx12() {
    let faults: Vec<String> =
        all_kernels().unwrap().iter().filter_map(|kernel| wgsl::check(kernel).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn every_kernel_suits_cuda() {
    let mut faults = Vec::new();
    for target in cuda::TARGETS {
        for kernel in cuda::kernels(target).unwrap() {
            // The registers are budgeted for the default maths and precision on one GPU.
            let may_spill =
                (target.name, target.math) != ("sm_90a", "strict") || kernel.name.contains("f64");
            match ptx::check(&kernel, target) {
                Ok(assembled) if assembled.spill_bytes == 0 || may_spill => {}
                Ok(assembled) => faults.push(format!("{} spills: {assembled:?}", kernel.name)),
                Err(fault) => faults.push(fault),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// What the checks say of the one kernel that `launch` brings.
fn verdict(
    launch: impl FnOnce(&Engine, &dyn Fn() -> BufferArg),
) -> std::result::Result<(), String> {
    let kernel = recorded(launch);
    check_strict(&ptx::compile(&kernel)?)?;
    wgsl::check(&kernel).map(drop)
}

fn recorded(launch: impl FnOnce(&Engine, &dyn Fn() -> BufferArg)) -> Kernel {
    // The list goes first, since a kernel is recorded only when it is first compiled.
    all_kernels().unwrap();
    let launch = |engine: &Engine| -> Result<()> {
        launch(engine, &|| Buffer::from_vec(engine, vec![1.0f32; 4]).unwrap().arg());
        Ok(())
    };
    let mut kernels = record(Variant::Strict, launch).unwrap();
    assert_eq!(kernels.len(), 1, "one new kernel is expected");
    kernels.remove(0)
}

#[cube(launch)]
fn add_and_subtract_kernel(math: &Math, values: &mut [Floats<Const<1>>], #[comptime] strict: bool) {
    let (a, b, c) = (values[0], values[1], values[2]);
    values[3] = if comptime![strict] { math.add::<f32, Const<1>>(a, b) - c } else { a + b - c };
}

fn a_sum_outside_strict_maths_fails() {
    let add_and_subtract = |strict| {
        verdict(|engine, buffer| {
            let (cubes, units) = (CubeCount::new_single(), CubeDim::new_single());
            add_and_subtract_kernel::launch(
                engine.client(),
                cubes,
                units,
                engine.math(),
                buffer(),
                strict,
            );
        })
    };
    assert_eq!(add_and_subtract(true), Ok(()));
    assert!(add_and_subtract(false).unwrap_err().contains("a strict sum may be reordered"));
}

#[cube(launch)]
fn exchange_kernel(values: &mut [f32]) {
    values[UNIT_POS as usize] = 2.0f32;
    sync_storage();
    values[UNIT_POS as usize + 2] = values[UNIT_POS as usize ^ 1];
}

fn an_exchange_through_an_unmarked_buffer_fails() {
    let mut kernel = recorded(|engine, buffer| {
        exchange_kernel::launch(
            engine.client(),
            CubeCount::new_single(),
            CubeDim::new_1d(2),
            buffer(),
        );
    });
    wgsl::check(&kernel).unwrap();
    kernel.wgsl = kernel.wgsl.replace("@coherent", "");
    assert!(wgsl::check(&kernel).unwrap_err().contains("not marked coherent"));
}

#[cube(launch)]
fn multiply_add_kernel(math: &Math, values: &mut [Floats<Const<1>>], #[comptime] strict: bool) {
    let (a, b, c) = (values[0], values[1], values[2]);
    values[3] = if comptime![strict] { math.mul::<f32, Const<1>>(a, b) + c } else { a * b + c };
}

fn a_product_outside_strict_maths_fails() {
    let multiply_add = |strict| {
        verdict(|engine, buffer| {
            multiply_add_kernel::launch(
                engine.client(),
                CubeCount::new_single(),
                CubeDim::new_single(),
                engine.math(),
                buffer(),
                strict,
            );
        })
    };
    assert_eq!(multiply_add(true), Ok(()));
    assert!(multiply_add(false).unwrap_err().contains("a strict product is fused in the PTX"));
}

fn a_product_that_the_assembler_may_fuse_fails() {
    let ptx = "mul.f32 %f3, %f1, %f2;\n\tneg.f32 %f4, %f3;\n\t@%p1 add.f32 %f5, %f1, %f4;";
    assert!(check_strict(ptx).unwrap_err().contains("fused"));
    assert_eq!(check_strict(&ptx.replace("mul.", "mul.rn.")), Ok(()));
    let product = "or.b32 \t%r2, %r1, -2147483648;\n\tfma.rn.f32 \t%r5, %r3, %r4, %r2;";
    assert_eq!(check_strict(product), Ok(()));
    assert!(check_strict(&product.replace("%r4, %r2", "%r2, %r4")).unwrap_err().contains("fused"));
    assert!(check_strict("div.approx.f32 %f3, %f1, %f2;").unwrap_err().contains("approximate"));
}

#[cube(launch)]
fn eight_buffers_kernel(inputs: Sequence<Box<[f32]>>, scale: f32, sum: &mut [f32]) {
    #[unroll]
    for input in 0..inputs.len() {
        sum[0] *= inputs[input][0] * scale;
    }
}

fn too_many_bindings_fail() {
    let fault = verdict(|engine, buffer| {
        let inputs = (0..7).map(|_| buffer()).collect();
        eight_buffers_kernel::launch(
            engine.client(),
            CubeCount::new_single(),
            CubeDim::new_single(),
            inputs,
            1.0,
            buffer(),
        );
    });
    assert!(fault.unwrap_err().contains("9 bindings, and WebGPU promises 8"));
}

#[cube(launch)]
fn large_shared_kernel(values: &mut [f32]) {
    let mut shared = Shared::<[f32]>::new_slice(5000usize);
    shared[UNIT_POS as usize] = values[0];
    sync_storage();
    sync_cube();
    values[1] = shared[values[2] as usize];
}

fn too_much_shared_memory_fails() {
    let fault = verdict(|engine, buffer| {
        large_shared_kernel::launch(
            engine.client(),
            CubeCount::new_single(),
            CubeDim::new_single(),
            buffer(),
        );
    });
    assert!(fault.unwrap_err().contains("20000 bytes of shared memory"));
}
