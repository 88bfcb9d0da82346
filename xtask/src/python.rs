//! The Python package: its wheel, its tests and its lints.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, Toolchain, run};
use crate::{library, tools};

const MATURIN: &[&str] =
    if cfg!(target_os = "linux") { &["maturin==1.17.0", "patchelf"] } else { &["maturin==1.17.0"] };
const NUMPY: &str = "numpy==2.4.6";
const DASK: &str = "distributed==2026.11.0";
/// What the tests need beyond the wheel's own dependencies.
const TESTS: [&str; 8] = [
    "pytest",
    "dask-jobqueue",
    "pandas",
    "polars",
    "awkward",
    "uproot",
    "laspy[lazrs,laszip]",
    "plyfile",
];
const SOURCES: [&str; 4] = ["crates/python/python", "xtask/api", "xtask/bench", "xtask/peers"];

fn module(python: &Path, arguments: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-m").args(arguments.split(' ')).current_dir(shell::workspace());
    command
}

pub fn pip_install(python: &Path) -> Command {
    module(python, "pip install --quiet --disable-pip-version-check")
}

/// Builds the wheel into an empty `folder`, and gives its path.
pub fn wheel(toolchain: &Toolchain, folder: &Path) -> Result<PathBuf> {
    let python = tools::python_with("maturin", MATURIN)?;
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let programs =
        python.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&search_path));
    let mut maturin = module(
        &python,
        "maturin build --release --locked --features as-in-workspace -m crates/python/Cargo.toml --out",
    );
    shell::forget_package(&mut maturin);
    maturin.arg(folder).args(toolchain.policy.iter().flat_map(|it| ["--compatibility", it]));
    run(maturin.envs(toolchain.variables.clone()).env("PATH", std::env::join_paths(programs)?))?;
    Ok(std::fs::read_dir(folder)?.next().context("no wheel was made")??.path())
}

/// The same for this system.
pub fn native_wheel() -> Result<PathBuf> {
    wheel(&Toolchain::native()?, &shell::fresh_folder("wheels")?)
}

/// The Python of a new virtual environment, with the wheel and what its tests need.
pub fn with_wheel() -> Result<PathBuf> {
    let wheel = format!("{}[dask]", native_wheel()?.display());
    let python = tools::new_python(&shell::fresh_folder("venv")?)?;
    run(pip_install(&python).args([&wheel, NUMPY, DASK]).args(TESTS))?;
    Ok(python)
}

/// Runs tests, of which those of the C `library` need its archive.
pub fn pytest(python: &Path, library: Option<&Path>, arguments: &[&str]) -> Result<()> {
    let mut pytest = module(python, "pytest -q -p no:cacheprovider");
    pytest.args(arguments).envs(tools::test_environment()?).env("PYTHONDONTWRITEBYTECODE", "1");
    match tools::pdal() {
        Ok(program) => _ = pytest.env("HITCUBE_PDAL", program),
        Err(error) => {
            eprintln!("setup: no PDAL ({error:#}), so the tests that read with it are skipped")
        }
    }
    if let Some(archive) = library {
        if Path::new("/etc/debian_version").exists() {
            shell::install(&["cmake", "make", "pkg-config"])?;
        }
        // That program depends on the interpreter, so this builds it as the Rust tests do.
        shell::build("kernel-report")?;
        let driver = shell::build_folder()?.join("release/deps/libptx_machine.so");
        pytest.env("HITCUBE_LIBRARY", archive).env("HITCUBE_INTERPRETER", driver);
    }
    run(&mut pytest)
}

pub fn test(arguments: &[String]) -> Result<()> {
    let python = with_wheel()?;
    let library = cfg!(target_os = "linux").then(library::pack_native).transpose()?;
    let folders = ["crates/python/tests", "crates/capi/tests", "xtask/api"];
    let arguments: Vec<&str> =
        folders.into_iter().chain(arguments.iter().map(String::as_str)).collect();
    pytest(&python, library.as_deref(), &arguments)
}

pub fn lint() -> Result<()> {
    let python = tools::python_with("linters", &["mypy==2.5.0", "ruff==0.17.8", NUMPY, DASK])?;
    run(&mut module(&python, "ruff format --check --no-cache"))?;
    run(&mut module(&python, "ruff check --no-cache"))?;
    run(module(&python, "mypy").args(SOURCES))
}
