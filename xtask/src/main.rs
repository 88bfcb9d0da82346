//! Set-up, tests, benchmarks and packaging. It does not depend on CubeCL, since it
//! must run before CubeCL can be built.

mod api;
mod bench;
mod bundle;
mod dist;
mod fuzz;
mod library;
mod llvm;
mod outside;
mod python;
mod shell;
mod tasks;
mod tools;

use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo            Simulate events, find their tracks, and draw one event
  test [ARGS]     Run all tests and examples; or with ARGS, such as part of a name, some Rust tests
  pytest [ARGS]   Run only the tests of the wheel and of the C library
  outside         Use the library and install the command as others do, with one backend at a time.
                  With --if-changed, only if the packaging has changed since it passed here
  wheel           Build the Python package
  library         Build the C library, with its headers and its files for CMake and pkg-config
  dist            Build and check both for any Linux with glibc 2.28. It needs micromamba
  fmt             Format all Rust files
  lint            Check formatting, clippy, rustdoc, the features and the Python
  api [--release] Check the C header, and that the released Rust API still holds; or also record
                  that as released
  bench [STAGES]  Measure each stage and its peers on each backend, and write docs/performance.md
  fuzz [READERS]  Fuzz each reader of files for ten minutes
  kernels         Print each kernel's registers and spills on GPUs, and its interpreted counts
  bundle          Pack the command and a test script for a machine with a GPU but no Rust
  setup [--undo]  Do, or undo, the set-up that the other commands do as they need it

HITCUBE_DATA names the folder of real events, for `test` and `bench`.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => tasks::demo(),
        ["test", ..] => tasks::test(&arguments[1..]),
        ["pytest", ..] => python::test(&arguments[1..]),
        ["outside"] => outside::check(),
        ["outside", "--if-changed"] => outside::check_if_changed(),
        ["wheel"] => {
            python::native_wheel().map(|wheel| println!("pip install {}", wheel.display()))
        }
        ["library"] => library::pack_native().map(|archive| println!("{}", archive.display())),
        ["dist"] => dist::make(),
        ["fmt"] => tasks::format(&[]),
        ["lint"] => tasks::lint(),
        ["api", ..] => library::check_header().and_then(|()| api::check(&arguments[1..])),
        ["bench", ..] => bench::measure(&arguments[1..]),
        ["fuzz", ..] => fuzz::run_readers(&arguments[1..]),
        ["kernels"] => tasks::kernels(),
        ["bundle"] => bundle::make(),
        ["setup"] => llvm::ensure().and_then(|()| tools::test_environment()).map(|environment| {
            println!("To run the tests without xtask, set:");
            environment.iter().for_each(|(name, value)| println!("  {name}={}", value.display()));
        }),
        ["setup", "--undo"] => llvm::undo().and_then(|()| tools::undo()),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
