//! A kernel on CUDA: its PTX, and what NVIDIA's assembler makes of it.

use std::collections::HashSet;
use std::process::Command;

use cubecl::Compiler;
use cubecl::ir::nvidia::SmArch;
use cubecl_llvm::nvptx::ptx_version::PtxVersion;
use cubecl_llvm::{LlvmTarget, PlironArtifact, PlironCompiler, PlironOptions};

use crate::record::{Kernel, Variant};

/// Hopper, and Volta, the oldest that the CUDA backend takes.
pub const ARCHITECTURES: [(&str, u32); 2] = [("sm_90a", 90), ("sm_70", 70)];
/// CUDA 12.0, the oldest driver that the CUDA backend takes.
const DRIVER: i32 = 12_000;

/// What `ptxas` reports of a kernel.
#[derive(Debug)]
pub struct Assembled {
    /// The registers of each thread.
    pub registers: usize,
    /// The shared memory of each cube.
    pub shared_bytes: usize,
    /// The bytes of registers that are stored to memory and loaded back.
    pub spill_bytes: usize,
}

pub(crate) fn check(kernel: &Kernel, &(name, version): &(&str, u32)) -> Result<Assembled, String> {
    let options = PlironOptions {
        sm_arch: Some(SmArch::new(version, true)),
        ptx_version: PtxVersion::for_driver(DRIVER),
        grid_constants: true,
        ..PlironOptions::default()
    };
    let compiled =
        PlironCompiler { target: LlvmTarget::Nvptx }.compile(kernel.code.define(), &options);
    let PlironArtifact::NvptxCode(module) =
        compiled.map_err(|cause| format!("no PTX for {name}: {cause}"))?
    else {
        return Err("the compiler gave something other than PTX".into());
    };
    if module.ir.contains("@__nv_") {
        return Err("it calls libdevice, so it would need the CUDA toolkit to run".into());
    }
    let ptx: String =
        module.ptx.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect();
    if kernel.variant != Variant::Fast {
        check_strict(&ptx)?;
    }
    if ["bar.sync", "barrier.sync"].iter().any(|barrier| ptx.contains(barrier))
        && !["membar", "fence"].iter().any(|fence| ptx.contains(fence))
    {
        return Err("it has a barrier without a fence; use `Team::sync`".into());
    }
    let report = assemble(&ptx, name)?;
    let registers = number_before(&report, " registers")
        .ok_or_else(|| format!("ptxas reported no registers: {report}"))?;
    let bytes = |words| number_before(&report, words).unwrap_or(0);
    Ok(Assembled {
        registers,
        shared_bytes: module.shared_memory_size + bytes(" bytes smem"),
        spill_bytes: bytes(" bytes spill stores") + bytes(" bytes spill loads"),
    })
}

/// Refuses fused and approximate float instructions, and products that `ptxas` is free
/// to fuse: those without `.rn` that a sum takes in.
pub fn check_strict(ptx: &str) -> Result<(), String> {
    let mut loose_products = HashSet::new();
    for line in ptx.lines().map(str::trim) {
        let mut words = line
            .split([' ', '\t', ',', ';'])
            .filter(|word| !word.is_empty())
            .skip_while(|word| word.starts_with('@'));
        let (Some(instruction), Some(result)) = (words.next(), words.next()) else { continue };
        let has = |part| instruction.split('.').any(|it| it == part);
        let on_floats = ["f16", "f32", "f64", "f32x2"].into_iter().any(has);
        let takes_product = words.any(|operand| loose_products.contains(operand));
        if on_floats && (has("fma") || has("mad") || takes_product && (has("add") || has("sub"))) {
            return Err(format!("a strict product is fused in the PTX: `{line}`"));
        }
        if on_floats && ["approx", "full", "ftz"].into_iter().any(has) {
            return Err(format!("a strict result is approximate in the PTX: `{line}`"));
        }
        if on_floats && has("mul") && !has("rn") || takes_product && (has("mov") || has("neg")) {
            loose_products.insert(result);
        }
    }
    Ok(())
}

fn assemble(ptx: &str, architecture: &str) -> Result<String, String> {
    let run = || {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("kernel.ptx"), ptx)?;
        Command::new(std::env::var_os("HITCUBE_PTXAS").unwrap_or("ptxas".into()))
            .args(["-arch", architecture, "-v", "kernel.ptx", "-o", "kernel.cubin"])
            .current_dir(&folder)
            .output()
    };
    let output = run()
        .map_err(|cause| format!("ptxas did not run ({cause}); `cargo xtask test` sets it up"))?;
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        Ok(report)
    } else {
        Err(format!("ptxas refused it for {architecture}: {report}"))
    }
}

fn number_before(report: &str, words: &str) -> Option<usize> {
    report.split_once(words)?.0.rsplit(' ').next()?.parse().ok()
}
