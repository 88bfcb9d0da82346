//! A kernel on CUDA: its PTX, and what NVIDIA's assembler makes of it.

use std::collections::HashSet;
use std::process::Command;

use cubecl::Compiler;
use cubecl::ir::nvidia::SmArch;
use cubecl_llvm::{LlvmTarget, PlironArtifact, PlironCompiler, PlironOptions};

use crate::cuda::{CudaKernel, Target};
use crate::record::Kernel;

/// What `ptxas` reports of a kernel.
#[derive(Debug)]
pub struct Assembled {
    /// The registers of each thread.
    pub registers: usize,
    /// The bytes of registers that are stored to memory and loaded back.
    pub spill_bytes: usize,
}

/// Holds `kernel` to the rules for CUDA, and assembles it.
pub fn check(kernel: &CudaKernel, target: Target) -> Result<Assembled, String> {
    let check = || {
        if target.math == "strict" {
            check_strict(&kernel.ptx)?;
        }
        if kernel.ptx.contains("activemask") {
            return Err("it relies on a warp running together; use `collective`".into());
        }
        if kernel.counters.device_fences > 0 {
            return Err("it has a fence across the device; use `Team::sync`".into());
        }
        let report = assemble(&kernel.ptx, target.name)?;
        let registers = number_before(&report, " registers")
            .ok_or_else(|| format!("ptxas reported no registers: {report}"))?;
        let bytes = |words| number_before(&report, words).unwrap_or(0);
        Ok(Assembled {
            registers,
            spill_bytes: bytes(" bytes spill stores") + bytes(" bytes spill loads"),
        })
    };
    check().map_err(|fault: String| format!("{}: {fault}", kernel.name))
}

/// The PTX of a kernel that was recorded on wgpu, as an engine on a caller's CUDA client has it.
pub fn compile(kernel: &Kernel) -> Result<String, String> {
    let options = PlironOptions {
        sm_arch: Some(SmArch::new(90, true)),
        grid_constants: true,
        ..PlironOptions::default()
    };
    let compiled =
        PlironCompiler { target: LlvmTarget::Nvptx }.compile(kernel.code.define(), &options);
    let PlironArtifact::NvptxCode(module) = compiled.map_err(|cause| format!("no PTX: {cause}"))?
    else {
        return Err("the compiler gave something other than PTX".into());
    };
    Ok(module.ptx.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect())
}

/// Refuses fused and approximate float instructions, and products that `ptxas` is free
/// to fuse: those without `.rn` that a sum takes in. A multiply-add passes if it adds the -0 of
/// `Math::mul`, which is a word with its sign bit set by an `or`.
pub fn check_strict(ptx: &str) -> Result<(), String> {
    let sign_bits = [", -2147483648;", ", -9223372036854775808;"];
    let negative_zeros: HashSet<&str> = (ptx.lines().map(str::trim))
        .filter(|line| line.starts_with("or.b") && sign_bits.iter().any(|bit| line.ends_with(bit)))
        .filter_map(|line| line.split([' ', '\t', ',']).find(|word| word.starts_with('%')))
        .collect();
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
        let addend = line.trim_end_matches(';').rsplit(' ').next().unwrap_or_default();
        let is_fused = has("fma") && !negative_zeros.contains(addend);
        if on_floats && (is_fused || has("mad") || takes_product && (has("add") || has("sub"))) {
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
