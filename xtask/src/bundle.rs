//! One archive that tests and measures hitcube on a Linux machine without Rust.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{self, run};

const NAME: &str = "hitcube-bundle";
const MAX_BYTES: u64 = 45_000_000;

pub fn make() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the bundle can be made only on Linux");
    let hitcube = shell::build("hitcube")?;
    let staging = shell::fresh_folder("bundle")?;
    let folder = staging.join(NAME);
    std::fs::create_dir_all(&folder)?;

    // The command alone has all that the script runs, so LLVM is packed once.
    run(Command::new("strip").arg(&hitcube).arg("-o").arg(folder.join("hitcube")))?;
    let sources = [
        "xtask/bundle/run.sh",
        "xtask/peers",
        "tests/stages",
        "tests/suite/snapshots",
        "LICENSE-MIT",
        "LICENSE-APACHE",
    ];
    run(Command::new("cp").arg("-R").args(sources).arg(&folder).current_dir(shell::workspace()))?;
    let commit = shell::output(
        Command::new("git")
            .args(["describe", "--always", "--dirty"])
            .current_dir(shell::workspace()),
    );
    std::fs::write(folder.join("commit.txt"), commit.unwrap_or("unknown\n".into()))?;

    let archive = staging.join(format!("{NAME}.tar.xz"));
    eprintln!("Compressing, which takes about a minute");
    run(Command::new("tar")
        .args(["--owner=0", "--group=0", "-cJf"])
        .arg(&archive)
        .arg(NAME)
        .env("XZ_OPT", "-T0")
        .current_dir(&staging))?;
    std::fs::remove_dir_all(folder)?;
    let bytes = std::fs::metadata(&archive)?.len();
    ensure!(bytes <= MAX_BYTES, "the bundle has {bytes} bytes, and may have {MAX_BYTES}");
    println!("{} ({:.1} MB)", archive.display(), bytes as f64 / 1e6);
    println!("On the other machine: tar xf {NAME}.tar.xz && {NAME}/run.sh");
    Ok(())
}
