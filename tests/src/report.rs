//! Prints what each kernel takes of a GPU, and what it does there. `cargo xtask kernels` runs it.

use hitcube_tests::record::{Variant, all_kernels};
use hitcube_tests::{cuda, ptx, wgsl};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    cuda::serve_as_child();
    println!("{:<64}{:>9}{:>7}{:>8}", "On wgpu", "bindings", "units", "shared");
    for kernel in all_kernels()?.iter().filter(|kernel| kernel.variant == Variant::Strict) {
        let wgsl::Footprint { bindings, cube_units, shared_bytes } = wgsl::check(kernel)?;
        println!("{:<64}{bindings:>9}{cube_units:>7}{shared_bytes:>8}", kernel.label());
    }

    let target = cuda::TARGETS[0];
    println!(
        "\nOn CUDA for {}. Registers and spills are from ptxas. The counts are INTERPRETED, over all \
         built-in cases:\ninstructions for each warp, active lanes, cache lines for each access to a \
         buffer, fences, and barriers.",
        target.name
    );
    println!(
        "{:<48}{:>6}{:>7}{:>10}{:>7}{:>13}{:>6}{:>6}{:>14}{:>12}{:>9}",
        "kernel",
        "units",
        "shared",
        "registers",
        "spills",
        "instructions",
        "lanes",
        "lines",
        "device fences",
        "cube fences",
        "barriers"
    );
    for kernel in cuda::kernels(target)? {
        let (assembled, counts) = (ptx::check(&kernel, target)?, &kernel.counters);
        let ratio = |a: u64, b: u64| a as f64 / b.max(1) as f64;
        println!(
            "{:<48}{:>6}{:>7}{:>10}{:>7}{:>13}{:>5.0}%{:>6.1}{:>14}{:>12}{:>9}",
            kernel.name.replace("_kernel", ""),
            kernel.units,
            kernel.shared_bytes,
            assembled.registers,
            assembled.spill_bytes,
            counts.warp_instructions,
            100.0 * ratio(counts.lane_instructions, 32 * counts.warp_instructions),
            ratio(counts.lines, counts.global_loads + counts.global_stores),
            counts.device_fences,
            counts.block_fences,
            counts.barriers,
        );
    }
    Ok(())
}
