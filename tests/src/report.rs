//! Prints what each kernel takes of a GPU. `cargo xtask kernels` runs it.

use hitcube_tests::record::all_kernels;
use hitcube_tests::{ARCHITECTURES, check};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let on_each = ARCHITECTURES.map(|(name, _)| format!("  {name}: registers shared spills"));
    println!("{:<56}{:>28}{}", "kernel", "wgpu: bindings units shared", on_each.concat());
    for kernel in all_kernels()? {
        let taken = check(kernel)?;
        let wgsl = &taken.wgsl;
        print!(
            "{:<56}{:>15}{:>6}{:>7}",
            kernel.label(),
            wgsl.bindings,
            wgsl.cube_units,
            wgsl.shared_bytes
        );
        for ((name, _), cuda) in ARCHITECTURES.iter().zip(&taken.cuda) {
            let width = name.len() + "  : registers".len();
            print!("{:>width$}{:>7}{:>7}", cuda.registers, cuda.shared_bytes, cuda.spill_bytes);
        }
        println!();
    }
    Ok(())
}
