//! The Python package: its wheel, its tests and its lints.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, run};
use crate::{llvm, tools};

const MATURIN: &[&str] =
    if cfg!(target_os = "linux") { &["maturin==1.17.0", "patchelf"] } else { &["maturin==1.17.0"] };
const NUMPY: &str = "numpy==2.4.6";
const DASK: &str = "distributed==2026.11.0";
/// What the tests need beyond the wheel's own dependencies.
const TESTS: [&str; 7] =
    ["pytest", "dask-jobqueue", "pandas", "polars", "awkward", "uproot", "laspy[lazrs]"];
const SOURCES: [&str; 4] = ["crates/python/python", "xtask/api", "xtask/bench", "xtask/peers"];

fn module(python: &Path, arguments: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-m").args(arguments.split(' ')).current_dir(shell::workspace());
    command
}

/// Builds the wheel, and gives its path.
pub fn wheel() -> Result<PathBuf> {
    llvm::ensure()?;
    let (python, folder) =
        (tools::python_with("maturin", MATURIN)?, shell::fresh_folder("wheels")?);
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let programs =
        python.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&search_path));
    let mut maturin = module(
        &python,
        "maturin build --release --locked --features as-in-workspace -m crates/python/Cargo.toml --out",
    );
    shell::forget_package(&mut maturin);
    run(maturin.arg(&folder).env("PATH", std::env::join_paths(programs)?))?;
    Ok(std::fs::read_dir(folder)?.next().context("no wheel was made")??.path())
}

/// The Python of a new virtual environment, with the wheel and what its tests need.
pub fn with_wheel() -> Result<PathBuf> {
    let wheel = format!("{}[dask]", wheel()?.display());
    let python = tools::new_python(&shell::fresh_folder("venv")?)?;
    run(module(&python, "pip install --quiet --disable-pip-version-check")
        .args([&wheel, NUMPY, DASK])
        .args(TESTS))?;
    Ok(python)
}

pub fn test(arguments: &[String]) -> Result<()> {
    let mut pytest =
        module(&with_wheel()?, "pytest -q -p no:cacheprovider crates/python/tests xtask/api");
    run(pytest.args(arguments).envs(tools::test_environment()?).env("PYTHONDONTWRITEBYTECODE", "1"))
}

pub fn lint() -> Result<()> {
    let python = tools::python_with("linters", &["mypy==2.5.0", "ruff==0.17.8", NUMPY, DASK])?;
    run(&mut module(&python, "ruff format --check --no-cache"))?;
    run(&mut module(&python, "ruff check --no-cache"))?;
    run(module(&python, "mypy").args(SOURCES))
}
