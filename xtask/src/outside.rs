//! Building against hitcube as others do: by git URL, with no lock file, and with one backend.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{self, cargo, run};
use crate::{llvm, tools};

const PROGRAM: &str = "examples/src/bin/slices.rs";

/// It takes the last commit, and not the working files.
pub fn check() -> Result<()> {
    llvm::ensure()?;
    let scratch = std::env::temp_dir().join(format!("hitcube-outside-{}", std::process::id()));
    let outcome = ["wgpu", "cpu"].into_iter().try_for_each(|backend| {
        let (folder, repository) = (scratch.join(backend), shell::workspace().to_string_lossy().replace('\\', "/"));
        std::fs::create_dir_all(folder.join("src"))?;
        std::fs::copy(shell::workspace().join(PROGRAM), folder.join("src/main.rs"))?;
        let dependency = format!("git = \"file://{repository}\", default-features = false, features = [\"{backend}\"]");
        let manifest = format!("[package]\nname = \"outside\"\nedition = \"2024\"\n\n[dependencies]\nhitcube = {{ {dependency} }}\n");
        std::fs::write(folder.join("Cargo.toml"), manifest)?;
        let in_crate = |arguments: &str| -> Result<Command> {
            let mut command = cargo(arguments);
            command.current_dir(&folder).env("CARGO_TARGET_DIR", shell::target()?.join("outside"));
            command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0").envs(tools::test_environment()?);
            Ok(command)
        };
        run(in_crate("run")?.arg(backend))?;
        let lock = std::fs::read_to_string(folder.join("Cargo.lock"))?;
        let other = if backend == "cpu" { "wgpu" } else { "cpu" };
        ensure!(!lock.contains(&format!("name = \"hitcube-{other}\"")), "`{backend}` brings `{other}` along");
        Ok(())
    });
    std::fs::remove_dir_all(scratch)?;
    outcome
}
