//! Running other programs, and the folders that they work in.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("{program} did not start"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// What `command` prints, or nothing if it fails.
pub fn output(command: &mut Command) -> Option<String> {
    let output =
        command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn workspace() -> &'static Path {
    Path::new(env!("HITCUBE_CHECKOUT"))
}

/// Cargo's target folder, wherever it has been put: xtask itself runs from there.
pub fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?
        .ancestors()
        .nth(2)
        .context("xtask is not in a target folder")?
        .to_owned())
}

/// Where Cargo keeps the compiled dependencies.
pub fn build_folder() -> Result<PathBuf> {
    let cargo_home = env::var_os("CARGO_HOME").context("Cargo has not set CARGO_HOME")?;
    let usual = || Path::new(&cargo_home).join("hitcube-build");
    Ok(env::var_os("CARGO_BUILD_BUILD_DIR").map_or_else(usual, PathBuf::from))
}

/// What a package is built with.
pub struct Toolchain {
    /// Where the programs land.
    pub target: PathBuf,
    pub variables: Vec<(&'static str, PathBuf)>,
    /// The manylinux policy that it keeps.
    pub policy: Option<&'static str>,
}

impl Toolchain {
    /// That of every other task.
    pub fn native() -> Result<Self> {
        crate::llvm::ensure()?;
        Ok(Self { target: target()?, variables: Vec::new(), policy: None })
    }
}

pub fn write_script(path: &Path, lines: &str) -> Result<()> {
    std::fs::write(path, format!("#!/bin/sh\n# Made by hitcube's `cargo xtask`.\n{lines}"))?;
    run(Command::new("chmod").arg("+x").arg(path))
}

/// An empty folder of that name in the target folder.
pub fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = target()?.join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// `HITCUBE_DATA`, in a form that holds in any working folder.
pub fn data_folder() -> Result<Option<PathBuf>> {
    let folder = env::var_os("HITCUBE_DATA").filter(|folder| !folder.is_empty());
    let resolve = |folder| {
        std::fs::canonicalize(&folder).with_context(|| format!("HITCUBE_DATA is {folder:?}"))
    };
    folder.map(resolve).transpose()
}

/// The user's folder for local data, where CubeCL also looks for LLVM.
pub fn user_data() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    match env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => env::home_dir().map(|home| home.join("Library/Application Support")),
        _ => variable("XDG_DATA_HOME")
            .or_else(|| env::home_dir().map(|home| home.join(".local/share"))),
    }
    .context("the user has no home folder")
}

pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments.split_whitespace()).current_dir(workspace());
    forget_package(&mut command);
    // Huge pages make rustc a few per cent faster. Other systems' allocators would complain.
    if cfg!(target_os = "linux") && env::var_os("MALLOC_CONF").is_none() {
        command.env("MALLOC_CONF", "thp:always,metadata_thp:always");
    }
    command
}

/// Takes away the variables that describe xtask. Build scripts that watch them would run again
/// for each caller.
pub fn forget_package(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
}

/// Builds a program of the workspace. Every task takes the whole workspace in the
/// release profile, so that all share one build of the dependencies.
pub fn build(program: &str) -> Result<PathBuf> {
    crate::llvm::ensure()?;
    run(cargo("build --release --workspace --locked --bin").arg(program))?;
    Ok(target()?.join("release").join(program).with_extension(env::consts::EXE_EXTENSION))
}

/// `apt-get` as root, after bringing its lists up to date.
pub fn apt_as_root(arguments: &[&str]) -> Result<()> {
    ensure!(
        output(Command::new("apt-get").arg("--version")).is_some(),
        "this system has no apt-get"
    );
    let is_root = output(Command::new("id").arg("-u")).is_some_and(|id| id.trim() == "0");
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    // One source that cannot be reached should not stop packages that come from another.
    if let Err(error) = run(apt().arg("update")) {
        eprintln!("setup: going on with the package lists as they are: {error}");
    }
    if arguments.is_empty() { Ok(()) } else { run(apt().args(arguments)) }
}

/// Installs those of the Debian `packages` that are missing.
pub fn install(packages: &[&str]) -> Result<()> {
    let is_missing = |package: &&str| {
        let status = output(Command::new("dpkg-query").args(["-W", "-f=${Status}", package]));
        !status.is_some_and(|status| status.contains("ok installed"))
    };
    let missing: Vec<&str> = packages.iter().copied().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("setup: installing the packages {}", missing.join(", "));
    apt_as_root(&[&["install", "-y", "--no-install-recommends"], &missing[..]].concat())
        .with_context(|| format!("could not install {}", missing.join(", ")))
}
