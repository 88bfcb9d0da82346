//! The C library: its generated header, and the archive that users unpack.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Toolchain, cargo, run};
use crate::tools;

const CBINDGEN: &str = "0.29.2";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The header is the interface's snapshot, so it is rewritten only as the other snapshots are.
pub fn check_header() -> Result<()> {
    let folder = shell::workspace().join("crates/capi");
    let mut cbindgen = Command::new(tools::cargo_program("cbindgen", CBINDGEN)?);
    cbindgen.args(["--config", "cbindgen.toml", "src/lib.rs"]).current_dir(&folder);
    let text = shell::output(&mut cbindgen).context("cbindgen failed")?;
    let header = folder.join("include/hitcube.h");
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(&header, &text)?;
    }
    ensure!(fs::read_to_string(header)? == text, "hitcube.h is stale; set INSTA_UPDATE=always");
    Ok(())
}

fn fill(prefix: &Path, built: &Path) -> Result<()> {
    for folder in ["lib/cmake/hitcube", "lib/pkgconfig", "share/hitcube"] {
        fs::create_dir_all(prefix.join(folder))?;
    }
    let source = shell::workspace().join("crates/capi");
    let copy = |names: &[&str], to: &str| {
        run(Command::new("cp").arg("-R").args(names).arg(prefix.join(to)).current_dir(&source))
    };
    copy(&["include"], ".")?;
    copy(&["example", "../../LICENSE-MIT", "../../LICENSE-APACHE"], "share/hitcube")?;
    for (name, folder) in [
        ("hitcube-config.cmake", "lib/cmake/hitcube"),
        ("hitcube-config-version.cmake", "lib/cmake/hitcube"),
        ("hitcube.pc", "lib/pkgconfig"),
    ] {
        let text = fs::read_to_string(source.join("package").join(name))?;
        fs::write(prefix.join(folder).join(name), text.replace("@VERSION@", VERSION))?;
    }
    let in_lib = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(prefix.join("lib"));
        command
    };
    run(in_lib("strip").arg(built).args(["-o", "libhitcube.so.1"]))?;
    run(in_lib("ln").args(["-s", "libhitcube.so.1", "libhitcube.so"]))
}

/// Builds the library into `folder`, as a prefix and as an archive of that. It gives the archive.
pub fn pack(toolchain: &Toolchain, folder: &Path) -> Result<PathBuf> {
    ensure!(cfg!(target_os = "linux"), "the C library can be packed only on Linux");
    let build = "build --release --locked --package hitcube-capi --features as-in-workspace";
    run(cargo(build).envs(toolchain.variables.clone()))?;
    fill(&folder.join("hitcube"), &toolchain.target.join("release/libhitcube_capi.so"))?;
    let archive = folder.join(format!("hitcube-{VERSION}-linux-{}.tar.gz", std::env::consts::ARCH));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "-cf"]).arg(&archive);
    run(tar.args(["-I", "gzip -3", "hitcube"]).current_dir(folder))?;
    Ok(archive)
}

/// The same for this system.
pub fn pack_native() -> Result<PathBuf> {
    pack(&Toolchain::native()?, &shell::fresh_folder("library")?)
}
