//! The kernels on CUDA, as the PTX interpreter receives and runs them.

use std::collections::BTreeMap;
use std::process::Command;

use ptx_machine::{Counters, Record};

/// Set for a child process that is to launch every kernel, to `strict` or `fast`.
const LAUNCH: &str = "HITCUBE_LAUNCH_EVERYTHING";

/// A GPU and a kind of maths that kernels are compiled for.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    /// The architecture, as `ptxas` names it.
    pub name: &'static str,
    capability: u32,
    /// `strict` or `fast`.
    pub math: &'static str,
}

/// Hopper in both kinds of maths, and Volta, the oldest that the CUDA backend takes.
pub const TARGETS: [Target; 3] = [
    Target { name: "sm_90a", capability: 90, math: "strict" },
    Target { name: "sm_90a", capability: 90, math: "fast" },
    Target { name: "sm_70", capability: 70, math: "strict" },
];

/// One compile-time variant of a kernel, and what it did in all built-in cases.
#[derive(Debug, Default)]
pub struct CudaKernel {
    /// Its name in the PTX: the function's, with its types and a hash.
    pub name: String,
    /// Its text.
    pub ptx: String,
    /// The units of its cube.
    pub units: u64,
    /// The shared memory of its cube.
    pub shared_bytes: u64,
    /// The interpreter's counts.
    pub counters: Counters,
}

/// Makes `command` run on the interpreter, with these of its `settings`.
pub fn interpret<'a>(command: &'a mut Command, settings: &[(&str, &str)]) -> &'a mut Command {
    let variables = settings.iter().map(|(name, value)| (format!("PTX_MACHINE_{name}"), value));
    command.env("LD_PRELOAD", ptx_machine::library()).envs(variables)
}

/// A program that calls [`kernels`] must call this first: its child then does its work, and exits.
pub fn serve_as_child() {
    let Ok(math) = std::env::var(LAUNCH) else { return };
    let mut options = hitcube::EngineOptions::default();
    if math == "fast" {
        options.math = hitcube::MathMode::Fast;
    }
    let engine = hitcube::open(hitcube::BackendChoice::Cuda, &options);
    if let Err(error) = engine.and_then(|engine| crate::record::launch_everything(&engine)) {
        eprintln!("{error}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

/// Runs every kernel for `target`. A process has one driver, so a child does that.
pub fn kernels(target: Target) -> Result<Vec<CudaKernel>, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("log.jsonl");
    let mut child = Command::new(std::env::current_exe()?);
    let settings = [
        ("SM", &*target.capability.to_string()),
        // CUDA 12.0, the oldest driver that the backend takes.
        ("DRIVER", "12000"),
        ("LOG", &*log.to_string_lossy()),
        ("DUMP", &*folder.path().to_string_lossy()),
    ];
    // Without the toolkit, a kernel that calls its maths library fails to compile.
    child.env(LAUNCH, target.math).env("CUDA_PATH", folder.path());
    let output = interpret(&mut child, &settings).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let mut kernels = BTreeMap::<String, CudaKernel>::new();
    for record in Record::parse_log(&std::fs::read_to_string(log)?)? {
        if let Record::Launch(launch) = record {
            let kernel = kernels.entry(launch.kernel).or_default();
            (kernel.units, kernel.shared_bytes) = (launch.units, launch.shared_bytes);
            kernel.counters += launch.counters;
        }
    }
    let with_text = |(name, kernel)| {
        let ptx = std::fs::read_to_string(folder.path().join(format!("{name}.ptx")))?;
        Ok(CudaKernel { name, ptx, ..kernel })
    };
    kernels.into_iter().map(with_text).collect()
}
