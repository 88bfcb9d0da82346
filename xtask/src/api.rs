//! The guard of the released Rust API. It is written in Python, in `xtask/api`, since a JSON
//! parser here would delay every first build.

use std::process::Command;

use anyhow::Result;

use crate::shell;

pub fn check(arguments: &[String]) -> Result<()> {
    // The guard asks cargo for the same build, but shows no progress.
    shell::build("hitcube")?;
    let mut python = Command::new(if cfg!(windows) { "python" } else { "python3" });
    shell::forget_package(&mut python);
    python.args(["-B", "xtask/api/guard.py"]).args(arguments).current_dir(shell::workspace());
    shell::run(&mut python)
}
