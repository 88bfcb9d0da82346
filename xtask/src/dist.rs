//! The wheel and the C library for any Linux with glibc 2.28, such as AlmaLinux 8.
//!
//! conda-forge has that glibc, compilers for it, and an LLVM that is built for older systems.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Toolchain, run};
use crate::{library, llvm, python, tools};

const GLIBC: &str = "2.28";
const POLICY: &str = "manylinux_2_28";
const COMPILERS: &str =
    "llvmdev=22 sysroot_linux-64=2.28 gcc_impl_linux-64=14 gxx_impl_linux-64=14 zstd-static zlib";
const TRIPLE: &str = "x86_64-conda-linux-gnu";

/// The folder of the conda environment called `name`, with `packages` in it.
fn conda_with(name: &str, packages: &str) -> Result<PathBuf> {
    tools::installed(name, packages, |folder| {
        let mut create = Command::new("micromamba");
        create.args("create --quiet --yes --override-channels -c conda-forge -p".split(' '));
        run(create.arg(folder).args(packages.split(' '))).context("`dist` needs micromamba")
    })
}

fn toolchain(conda: &Path) -> Result<Toolchain> {
    let program = |name: &str| conda.join(format!("bin/{TRIPLE}-{name}"));
    let own = conda.join("hitcube");
    // rustc tells the kind of a linker by the end of its name.
    let linker = own.join("static-gcc");
    if !linker.exists() {
        // The linker takes what it finds first. Old systems lack these, or have them too old.
        let archives = own.join("archives");
        fs::create_dir_all(&archives)?;
        let stdlib =
            shell::output(Command::new(program("g++")).arg("-print-file-name=libstdc++.a"));
        let stdlib = PathBuf::from(stdlib.context("conda-forge's g++ does not run")?.trim());
        run(Command::new("cp")
            .args([stdlib, conda.join("lib/libz.a"), conda.join("lib/libzstd.a")])
            .arg(&archives))?;
        let (gcc, archives) = (program("gcc"), archives.display());
        llvm::stand_in(&own, &conda.join("bin/llvm-config"))?;
        // GNU's linker misses symbols in CubeCL's archives, so Rust's lld links, as it does by default.
        // The cache of kernels needs the id of the build.
        let lld = "$(rustc --print target-libdir)/../bin/gcc-ld";
        let line =
            format!("exec {gcc:?} -B\"{lld}\" -fuse-ld=lld -Wl,--build-id -L'{archives}' \"$@\"\n");
        shell::write_script(&linker, &line)?;
    }
    let target = shell::target()?.join("portable");
    let variables = vec![
        ("CC", program("gcc")),
        ("CXX", program("g++")),
        ("AR", program("ar")),
        ("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", linker),
        ("CARGO_BUILD_BUILD_DIR", shell::build_folder()?.with_extension("portable")),
        ("CARGO_TARGET_DIR", target.clone()),
        // CubeCL looks for LLVM there.
        ("XDG_DATA_HOME", own),
    ];
    Ok(Toolchain { target, variables, policy: Some(POLICY) })
}

/// A command that starts `program` with glibc 2.28 in place of this system's.
fn on_old_glibc(conda: &Path, program: &Path) -> Command {
    let libraries = conda.join(TRIPLE).join("sysroot/lib64");
    let mut command = Command::new(libraries.join(format!("ld-{GLIBC}.so")));
    let mut search_path = libraries.into_os_string();
    search_path.extend([":".as_ref(), conda.join("lib").as_os_str()]);
    command.args(["--inhibit-cache", "--library-path"]).arg(search_path).arg(program);
    command
}

fn check_wheel(conda: &Path, torch: &Path, wheel: &Path) -> Result<()> {
    let auditor = tools::python_with("auditwheel", &["auditwheel"])?;
    let verdict =
        shell::output(Command::new(auditor).args(["-m", "auditwheel", "show"]).arg(wheel));
    let verdict = verdict.context("auditwheel failed")?;
    let tag = verdict.split('"').nth(1).unwrap_or_default();
    let is_old_enough =
        tag.len() == format!("{POLICY}_{ARCH}").len() && tag[..POLICY.len()] <= *POLICY;
    ensure!(tag.starts_with("manylinux") && is_old_enough, "auditwheel says: {verdict}");
    println!("auditwheel: {tag}");

    let folder = shell::fresh_folder("clean")?;
    run(Command::new(torch.join("bin/python")).args(["-m", "venv"]).arg(&folder))?;
    let python = folder.join("bin/python");
    run(python::pip_install(&python).arg(wheel))?;
    let demo = format!(
        "import platform, sys, hitcube.__main__\n\
         assert platform.libc_ver() == ('glibc', '{GLIBC}'), platform.libc_ver()\n\
         sys.argv[1:] = ['demo']\nsys.exit(hitcube.__main__.main())"
    );
    run(on_old_glibc(conda, &python).args(["-c", &demo]).current_dir(&folder))
}

fn check_library(conda: &Path, prefix: &Path) -> Result<()> {
    let program = shell::fresh_folder("clean")?.join("event_loop");
    run(Command::new(conda.join(format!("bin/{TRIPLE}-g++")))
        .args(["-Iinclude", "share/hitcube/example/event_loop.cpp", "lib/libhitcube.so", "-o"])
        .arg(&program)
        .arg(format!("-Wl,-rpath,{}", prefix.join("lib").display()))
        .current_dir(prefix))?;
    run(&mut on_old_glibc(conda, &program))
}

pub fn make() -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "`dist` needs Linux on x86-64");
    let conda = conda_with("glibc-2.28", COMPILERS)?;
    let (toolchain, folder) = (toolchain(&conda)?, shell::fresh_folder("dist")?);
    let wheel = python::wheel(&toolchain, &folder)?;
    let archive = library::pack(&toolchain, &folder)?;

    // PyPI's pyarrow would load the system's C++ library, which may be too old for this PyTorch.
    let torch = conda_with("pytorch", "python=3.12 pytorch-cpu pyarrow pandas pytest")?;
    check_wheel(&conda, &torch, &wheel)?;
    check_library(&conda, &folder.join("hitcube"))?;
    // These are the only tests that have PyTorch, which is too large for every run.
    let tested = shell::fresh_folder("clean")?;
    let mut venv = Command::new(torch.join("bin/python"));
    run(venv.args(["-m", "venv", "--system-site-packages"]).arg(&tested))?;
    let python = tested.join("bin/python");
    run(python::pip_install(&python).arg(&wheel))?;
    python::pytest(
        &python,
        Some(&archive),
        &["crates/capi/tests", "crates/python/tests/test_arrays.py"],
    )?;
    println!("{}\n{}", wheel.display(), archive.display());
    Ok(())
}
