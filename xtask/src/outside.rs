//! Using hitcube as others do: from outside the checkout, with no lock file, and with one backend.
//!
//! Each set of features compiles CubeCL again. So there are three builds, each with another
//! backend and by another route.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, run};
use crate::{llvm, tools};

const PROGRAM: &str = "examples/src/bin/slices.rs";
const BACKENDS: [&str; 3] = ["wgpu", "cpu", "cuda"];
/// The workspace's crates that are not published.
const PRIVATE: [&str; 7] = [
    "hitcube-capi",
    "hitcube-examples",
    "hitcube-fuzz",
    "hitcube-ptx-machine",
    "hitcube-python",
    "hitcube-tests",
    "xtask",
];
/// The endings of the files that decide how hitcube is resolved, built and packaged.
const PACKAGING: [&str; 6] =
    ["Cargo.toml", "Cargo.lock", "build.rs", "LICENSE-MIT", "xtask/src/outside.rs", PROGRAM];

/// [`check`], unless it has passed on this machine with the same packaging and compiler.
pub fn check_if_changed() -> Result<()> {
    let git = |arguments| {
        shell::output(Command::new("git").args(arguments).current_dir(shell::workspace()))
    };
    let files = git(["ls-tree", "-r", "HEAD"]).context("git could not list the last commit")?;
    let is_packaging = |line: &&str| PACKAGING.iter().any(|ending| line.ends_with(ending));
    let version = shell::output(&mut cargo("--version")).context("cargo gave no version")?;
    let state = version + &files.lines().filter(is_packaging).collect::<Vec<_>>().join("\n");
    let record = tools::folder()?.join("outside-passed.txt");
    if std::fs::read_to_string(&record).is_ok_and(|passed| passed == state) {
        println!(
            "The installs from outside have passed here with this packaging, and are skipped."
        );
        return Ok(());
    }
    check()?;
    std::fs::create_dir_all(tools::folder()?)?;
    Ok(std::fs::write(record, state)?)
}

/// By git URL it takes the last commit, and not the working files.
pub fn check() -> Result<()> {
    llvm::ensure()?;
    let scratch = std::env::temp_dir().join(format!("hitcube-outside-{}", std::process::id()));
    std::fs::create_dir_all(&scratch)?;
    let outcome = BACKENDS
        .into_iter()
        .try_for_each(|backend| depend_on_library(&scratch.join(backend), backend))
        .and_then(|()| run(&mut cargo_in(&scratch.join("cuda"), "build --release")?))
        .and_then(|()| install_from_git(&scratch, "wgpu"))
        .and_then(|()| install_from_packages(&scratch, "cpu"));
    std::fs::remove_dir_all(scratch)?;
    outcome
}

fn git_url() -> String {
    format!("file://{}", shell::workspace().to_string_lossy().replace('\\', "/"))
}

/// Cargo in `folder`, without optimisation. It takes the workspace's profile name and build
/// folder, so that macros and build scripts are not compiled again.
fn cargo_in(folder: &Path, arguments: &str) -> Result<Command> {
    let mut command = cargo(arguments);
    command.current_dir(folder).env("CARGO_TARGET_DIR", shell::target()?.join("outside"));
    command.env("CARGO_BUILD_BUILD_DIR", shell::build_folder()?);
    for (key, value) in [("OPT_LEVEL", "0"), ("CODEGEN_UNITS", "16"), ("STRIP", "debuginfo")] {
        command.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
    }
    command.envs(tools::test_environment()?);
    Ok(command)
}

/// Makes a program that uses the library by git URL, and checks that no other backend comes along.
fn depend_on_library(folder: &Path, backend: &str) -> Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    std::fs::copy(shell::workspace().join(PROGRAM), folder.join("src/main.rs"))?;
    let manifest = format!(
        "[package]\nname = 'outside'\nedition = '2024'\n\n[dependencies]\n\
         hitcube = {{ git = '{}', default-features = false, features = ['{backend}'] }}\n",
        git_url()
    );
    std::fs::write(folder.join("Cargo.toml"), manifest)?;
    run(&mut cargo_in(folder, "generate-lockfile --quiet")?)?;
    let lock = std::fs::read_to_string(folder.join("Cargo.lock"))?;
    for other in BACKENDS.into_iter().filter(|&other| other != backend) {
        let is_there = lock.contains(&format!("name = \"hitcube-{other}\""));
        ensure!(!is_there, "`{backend}` brings `{other}` along");
    }
    Ok(())
}

/// Installs the command as `source` tells Cargo to, and runs its demo.
fn install(scratch: &Path, backend: &str, source: &[String]) -> Result<()> {
    let mut install = cargo_in(scratch, "install --force --root . --no-default-features")?;
    run(install.args(["--features", backend]).args(source))?;
    let mut demo = Command::new(scratch.join("bin/hitcube"));
    demo.args(["demo", "--backend", backend]).current_dir(scratch);
    run(demo.envs(tools::test_environment()?))
}

fn install_from_git(scratch: &Path, backend: &str) -> Result<()> {
    // Cargo takes its git checkouts to be unchanging, and would reuse an earlier commit's crates.
    // All of ours depend on the macros, so a setting of those that follows the commit prevents that.
    let mut git = Command::new("git");
    let commit = shell::output(git.args(["rev-parse", "HEAD"]).current_dir(shell::workspace()));
    let units = 1 + u32::from_str_radix(&commit.context("git has no last commit")?[..4], 16)?;
    let setting = format!("profile.release.package.hitcube-macros.codegen-units={units}");
    let source = ["--config", &setting, "--git", &git_url(), "hitcube-cli"];
    install(scratch, backend, &source.map(String::from))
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
