//! LLVM for the cpu and cuda backends.
//!
//! CubeCL's build downloads its own LLVM, and panics where it cannot. There, a small
//! stand-in for that bundle points it at the system's LLVM instead.

use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::shell;

/// The version of `tracel-llvm-bundler` that the workspace pins.
const BUNDLE: &str = "23.1.0-4";
const PACKAGES: [&str; 5] =
    ["llvm-22-dev", "libpolly-22-dev", "libzstd-dev", "libxml2-dev", "zlib1g-dev"];
/// The bundler takes a folder with this file to be complete.
const INSTALLED: &str = ".tracel-llvm-installed";
/// Marks a folder as our stand-in, which alone may be removed.
const OURS: &str = ".made-by-hitcube";

fn bundle_in(user_data: &Path) -> PathBuf {
    user_data.join("tracel").join(format!("tracel-llvm-{BUNDLE}"))
}

fn bundle_folder() -> Result<PathBuf> {
    Ok(bundle_in(&shell::user_data()?))
}

/// Makes the LLVM of `llvm_config` the bundle in a folder of `user_data`.
pub fn stand_in(user_data: &Path, llvm_config: &Path) -> Result<()> {
    let folder = bundle_in(user_data);
    std::fs::create_dir_all(folder.join("bin"))?;
    std::fs::write(folder.join(OURS), "")?;
    // The bundler would misread the path of libz3. Nothing that we call needs it or libxml2.
    let lines = format!(
        "answer=$({llvm_config:?} \"$@\") || exit\n\
         printf '%s\\n' \"$answer\" | sed 's#/[^ ]*libz3\\.so##; s#-lxml2##'\n"
    );
    shell::write_script(&folder.join("bin/llvm-config"), &lines)?;
    Ok(std::fs::write(folder.join(INSTALLED), "")?)
}

fn can_download() -> bool {
    if shell::output(Command::new("curl").arg("--version")).is_some() {
        let release = format!(
            "https://github.com/tracel-ai/tracel-llvm/releases/download/v{BUNDLE}/linux-x64.checksums.json"
        );
        return shell::output(Command::new("curl").args(["-fsL", "--max-time", "15", &release]))
            .is_some();
    }
    let address =
        "github.com:443".to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.is_some_and(|address| {
        TcpStream::connect_timeout(&address, Duration::from_secs(15)).is_ok()
    })
}

pub fn ensure() -> Result<()> {
    let folder = bundle_folder()?;
    let llvm_config = folder.join("bin").join("llvm-config");
    let works = |program: &Path| shell::output(Command::new(program).arg("--version")).is_some();
    let is_ours = folder.join(OURS).exists();
    if folder.join(INSTALLED).exists() && (!is_ours || works(&llvm_config)) {
        return Ok(());
    }
    if !is_ours && can_download() {
        eprintln!("setup: CubeCL's build will download LLVM into {}", folder.display());
        return Ok(());
    }
    eprintln!("setup: CubeCL's LLVM cannot be downloaded, so the system's LLVM 22 will stand in");
    shell::install(&PACKAGES)
        .or_else(|error| if works(Path::new("llvm-config-22")) { Ok(()) } else { Err(error) })
        .context(
            "LLVM 22 is needed, with its static libraries and `llvm-config-22` on the PATH; \
         or build without LLVM, by `--no-default-features --features wgpu`",
        )?;
    eprintln!("setup: writing {}; `cargo xtask setup --undo` removes it", folder.display());
    stand_in(&shell::user_data()?, Path::new("llvm-config-22"))
}

pub fn undo() -> Result<()> {
    let folder = bundle_folder()?;
    if folder.join(OURS).exists() {
        std::fs::remove_dir_all(&folder)?;
        eprintln!("setup: removed {}", folder.display());
        eprintln!(
            "setup: packages stay; `apt-get remove llvm-22-dev libpolly-22-dev` removes the large ones"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bundle_is_the_one_that_the_workspace_pins() {
        let pin = format!("tracel-llvm-bundler = \"={}\"", super::BUNDLE);
        assert!(include_str!("../../Cargo.toml").contains(&pin));
    }
}
