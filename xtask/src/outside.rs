//! Using hitcube as others do: from outside the checkout, with no lock file, and with one backend.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{self, cargo, run};
use crate::{llvm, tools};

const PROGRAM: &str = "examples/src/bin/slices.rs";
const BACKENDS: [&str; 3] = ["wgpu", "cpu", "cuda"];
/// The workspace's crates that are not published.
const PRIVATE: [&str; 5] =
    ["hitcube-examples", "hitcube-fuzz", "hitcube-python", "hitcube-tests", "xtask"];

/// By git URL it takes the last commit, and not the working files.
pub fn check() -> Result<()> {
    llvm::ensure()?;
    let scratch = std::env::temp_dir().join(format!("hitcube-outside-{}", std::process::id()));
    std::fs::create_dir_all(&scratch)?;
    let outcome = BACKENDS
        .into_iter()
        .try_for_each(|backend| use_library(&scratch.join(backend), backend))
        .and_then(|()| install_from_git(&scratch, "wgpu"))
        .and_then(|()| install_from_packages(&scratch, "cpu"));
    std::fs::remove_dir_all(scratch)?;
    outcome
}

fn git_url() -> String {
    format!("file://{}", shell::workspace().to_string_lossy().replace('\\', "/"))
}

/// Cargo in `folder`. All its builds are quick ones, and share their dependencies.
fn cargo_in(folder: &Path, arguments: &str) -> Result<Command> {
    let mut command = cargo(arguments);
    command.current_dir(folder).env("CARGO_TARGET_DIR", shell::target()?.join("outside"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    command.envs(tools::test_environment()?);
    Ok(command)
}

fn use_library(folder: &Path, backend: &str) -> Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    std::fs::copy(shell::workspace().join(PROGRAM), folder.join("src/main.rs"))?;
    let manifest = format!(
        "[package]\nname = 'outside'\nedition = '2024'\n\n[dependencies]\n\
         hitcube = {{ git = '{}', default-features = false, features = ['{backend}'] }}\n",
        git_url()
    );
    std::fs::write(folder.join("Cargo.toml"), manifest)?;
    match backend {
        "cuda" => run(&mut cargo_in(folder, "build")?)?,
        _ => run(cargo_in(folder, "run")?.arg(backend))?,
    }
    let lock = std::fs::read_to_string(folder.join("Cargo.lock"))?;
    for other in BACKENDS.into_iter().filter(|&other| other != backend) {
        let is_there = lock.contains(&format!("name = \"hitcube-{other}\""));
        ensure!(!is_there, "`{backend}` brings `{other}` along");
    }
    Ok(())
}

/// Installs the command as `source` tells Cargo to, and runs its demo.
fn install(scratch: &Path, backend: &str, source: &[String]) -> Result<()> {
    let mut install = cargo_in(scratch, "install --debug --force --root . --no-default-features")?;
    run(install.args(["--features", backend]).args(source))?;
    let mut demo = Command::new(scratch.join("bin/hitcube"));
    demo.args(["demo", "--backend", backend]).current_dir(scratch);
    run(demo.envs(tools::test_environment()?))
}

fn install_from_git(scratch: &Path, backend: &str) -> Result<()> {
    install(scratch, backend, &["--git".into(), git_url(), "hitcube-cli".into()])
}

/// The packages stand in for a registry, by patches.
fn install_from_packages(scratch: &Path, backend: &str) -> Result<()> {
    let mut package = cargo("package --workspace --no-verify --allow-dirty --target-dir");
    run(package.arg(scratch).args(PRIVATE.into_iter().flat_map(|name| ["--exclude", name])))?;
    let (ending, mut source) = (concat!("-", env!("CARGO_PKG_VERSION")), Vec::new());
    for entry in std::fs::read_dir(scratch.join("package"))? {
        let archive = entry?.path();
        let stem = archive.file_stem().unwrap_or_default().to_string_lossy();
        let Some(name) = stem.strip_suffix(ending).filter(|_| archive.is_file()) else { continue };
        run(Command::new("tar").arg("xf").arg(&archive).current_dir(scratch))?;
        let folder = scratch.join(&*stem);
        ensure!(folder.join("LICENSE-MIT").is_file(), "{name} is packaged without its licence");
        source.extend(match name {
            "hitcube-cli" => ["--path".into(), folder.display().to_string()],
            _ => ["--config".into(), format!("patch.crates-io.{name}.path='{}'", folder.display())],
        });
    }
    install(scratch, backend, &source)
}
