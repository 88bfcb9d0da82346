//! The tools that the tasks fetch, such as SwiftShader to run WGSL, and `ptxas` to assemble PTX.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{python, shell};

const SWIFTSHADER_FILES: [&str; 2] = ["libvk_swiftshader.so", "vk_swiftshader_icd.json"];
/// Browsers bring SwiftShader along.
const BROWSERS: [&str; 4] = [
    "/usr/lib/chromium",
    "/usr/lib64/chromium-browser",
    "/opt/google/chrome",
    "/snap/chromium/current/usr/lib/chromium-browser",
];
/// The last CUDA whose `ptxas` knows Volta.
const PTXAS_PACKAGE: &str = "nvidia-cuda-nvcc-cu12==12.9.86";

/// NVIDIA makes no `ptxas` for macOS.
pub const HAS_PTXAS: bool = !cfg!(target_os = "macos");

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// Where the tools are kept, for all of the user's checkouts.
pub fn folder() -> Result<PathBuf> {
    Ok(shell::user_data()?.join("hitcube-tools"))
}

/// The variables that lead the tests to the tools, which are fetched if need be.
pub fn test_environment() -> Result<Vec<(&'static str, OsString)>> {
    let mut environment = Vec::new();
    // Each build has kernels of its own, which would only crowd the user's cache.
    if env::var_os("HITCUBE_CACHE").is_none() {
        environment.push(("HITCUBE_CACHE", shell::target()?.join("kernels").into()));
    }
    if cfg!(target_os = "linux") && env::var_os("VK_ICD_FILENAMES").is_none() {
        match swiftshader() {
            Ok(driver) => environment
                .push(("VK_ICD_FILENAMES", env::join_paths(real_drivers().chain([driver]))?)),
            Err(error) => {
                eprintln!("setup: no SwiftShader ({error:#}), so the wgpu tests need a real GPU")
            }
        }
    }
    if cfg!(target_os = "linux") && env::var_os("XDG_RUNTIME_DIR").is_none() {
        environment.push(("XDG_RUNTIME_DIR", env::temp_dir().into()));
    }
    if HAS_PTXAS && env::var_os("HITCUBE_PTXAS").is_none() {
        environment.push((
            "HITCUBE_PTXAS",
            ptxas().context("could not fetch ptxas; HITCUBE_PTXAS may name one")?.into(),
        ));
    }
    Ok(environment)
}

/// The system's Vulkan drivers, so that a real GPU still comes first, but not lavapipe.
fn real_drivers() -> impl Iterator<Item = PathBuf> {
    let folders =
        ["/usr/share/vulkan/icd.d", "/etc/vulkan/icd.d"].into_iter().flat_map(std::fs::read_dir);
    let drivers = folders
        .flatten()
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with("lvp"));
    drivers.map(|entry| entry.path())
}

fn swiftshader() -> Result<PathBuf> {
    if Path::new("/etc/debian_version").exists() {
        shell::install(&["libvulkan1"])?;
    }
    let folder = self::folder()?.join("swiftshader");
    let mut places = BROWSERS.iter().map(PathBuf::from).chain([folder.clone()]);
    if let Some(found) =
        places.find(|place| SWIFTSHADER_FILES.iter().all(|file| place.join(file).exists()))
    {
        return Ok(found.join(SWIFTSHADER_FILES[1]));
    }
    eprintln!(
        "setup: unpacking SwiftShader from the package chromium-common into {}",
        folder.display()
    );
    let download = shell::fresh_folder("download")?;
    let fetch = || {
        shell::run(
            Command::new("apt-get")
                .args(["-qq", "-oAPT::Sandbox::User=root", "download", "chromium-common"])
                .current_dir(&download),
        )
    };
    fetch().or_else(|_| shell::apt_as_root(&[]).and_then(|()| fetch()))?;
    let package =
        std::fs::read_dir(&download)?.next().context("no package was downloaded")??.path();
    shell::run(Command::new("dpkg-deb").arg("-x").arg(package).arg(&download))?;
    std::fs::create_dir_all(&folder)?;
    for file in SWIFTSHADER_FILES {
        std::fs::copy(download.join("usr/lib/chromium").join(file), folder.join(file))?;
    }
    std::fs::remove_dir_all(download)?;
    Ok(folder.join(SWIFTSHADER_FILES[1]))
}

fn ptxas() -> Result<PathBuf> {
    let folder = self::folder()?.join("ptxas");
    let program =
        folder.join("nvidia/cuda_nvcc/bin/ptxas").with_extension(env::consts::EXE_EXTENSION);
    if shell::output(Command::new(&program).arg("--version")).is_none() {
        let pip = || {
            let mut command = Command::new(PYTHON);
            command.args(["-m", "pip"]);
            command
        };
        if shell::output(pip().arg("--version")).is_none() {
            shell::install(&["python3-pip"])?;
        }
        eprintln!("setup: unpacking {PTXAS_PACKAGE} into {}", folder.display());
        shell::run(
            pip()
                .args(["install", "--quiet", "--no-deps", "--upgrade", PTXAS_PACKAGE, "--target"])
                .arg(&folder),
        )?;
    }
    Ok(program)
}

fn python_in(folder: &Path) -> PathBuf {
    folder.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" })
}

/// Makes a virtual environment in `folder`, and gives its Python.
pub fn new_python(folder: &Path) -> Result<PathBuf> {
    if shell::output(Command::new(PYTHON).args(["-c", "import ensurepip"])).is_none() {
        shell::install(&["python3-venv"])?;
    }
    shell::run(Command::new(PYTHON).args(["-m", "venv"]).arg(folder))?;
    Ok(python_in(folder))
}

/// The folder of the tool called `name`, which `install` fills unless it holds what is `wanted`.
pub fn installed(
    name: &str,
    wanted: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = self::folder()?.join(name);
    let record = folder.join("installed.txt");
    if std::fs::read_to_string(&record).ok().as_deref() != Some(wanted) {
        eprintln!("setup: installing {wanted} into {}", folder.display());
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        install(&folder)?;
        std::fs::write(record, wanted)?;
    }
    Ok(folder)
}

/// The Python of the virtual environment called `name`, with `packages` in it.
pub fn python_with(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let install =
        |folder: &Path| shell::run(python::pip_install(&new_python(folder)?).args(packages));
    Ok(python_in(&installed(name, &packages.join(" "), install)?))
}

/// The `pdal` that `HITCUBE_PDAL` names, or else that of conda-forge, which needs `micromamba`.
pub fn pdal() -> Result<PathBuf> {
    const PACKAGE: &str = "libpdal-core";
    if let Some(program) = env::var_os("HITCUBE_PDAL") {
        return Ok(program.into());
    }
    let install = |folder: &Path| {
        let mut create = Command::new("micromamba");
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--channel",
            "conda-forge",
            PACKAGE,
            "--prefix",
        ]);
        shell::run(create.arg(folder))
    };
    Ok(installed("pdal", PACKAGE, install)?.join("bin/pdal"))
}

/// The program of a crate. It runs seldom, so it is built without optimisation.
pub fn cargo_program(name: &str, version: &str) -> Result<PathBuf> {
    let package = format!("{name}@{version}");
    let folder = installed(name, &package, |folder| {
        let mut install = shell::cargo("install --quiet --locked --debug --root");
        install.arg(folder).arg(&package).env("CARGO_PROFILE_DEV_DEBUG", "false");
        shell::run(install.env("CARGO_BUILD_BUILD_DIR", shell::fresh_folder("download")?))
    })?;
    Ok(folder.join("bin").join(name))
}

pub fn undo() -> Result<()> {
    let folder = self::folder()?;
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
        eprintln!("setup: removed {}", folder.display());
    }
    Ok(())
}
