//! The everyday tasks.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, run};
use crate::{llvm, python, tools};

pub fn demo() -> Result<()> {
    let hitcube = shell::build("hitcube")?;
    run(Command::new(&hitcube).arg("demo").current_dir(shell::target()?))?;
    println!("The command is {}", hitcube.display());
    Ok(())
}

pub fn test(arguments: &[String]) -> Result<()> {
    let data = shell::data_folder()?.map(|folder| ("HITCUBE_DATA", folder));
    llvm::ensure()?;
    let mut command = cargo("test --release --workspace --locked --no-fail-fast");
    command.args(arguments).envs(tools::test_environment()?).envs(data);
    if !tools::HAS_PTXAS && !arguments.iter().any(|argument| argument == "--") {
        command.args(["--", "--skip", "kernels::"]);
    }
    run(&mut command)?;
    if arguments.is_empty() {
        examples()?;
        python::test(&[])?;
    }
    Ok(())
}

fn examples() -> Result<()> {
    for name in ["slices", "own_kernels", "new_stage"] {
        run(&mut Command::new(shell::build(name)?))?;
    }
    let (folder, hitcube) = (shell::fresh_folder("examples")?, shell::build("hitcube")?);
    let simulate = ["simulate", "tensor", "--points", "5000", "-o", "in.laz"];
    run(Command::new(hitcube).args(simulate).current_dir(&folder))?;
    run(Command::new(shell::build("cloud_file")?)
        .args(["in.laz", "out.laz"])
        .current_dir(&folder))?;
    ensure!(folder.join("out.laz").is_file(), "the example `cloud_file` wrote nothing");
    Ok(())
}

/// `cargo fmt` would miss the modules that a macro declares, such as those of each stage.
pub fn format(flags: &[&str]) -> Result<()> {
    let mut list = Command::new("git");
    list.args(["ls-files", "--cached", "--others", "--exclude-standard", "*.rs"]);
    let files =
        shell::output(list.current_dir(shell::workspace())).context("git listed no files")?;
    let files = files.lines().map(|file| shell::workspace().join(file)).filter(|it| it.exists());
    run(Command::new("rustfmt").arg("--edition=2024").args(flags).args(files))
}

pub fn lint() -> Result<()> {
    llvm::ensure()?;
    format(&["--check"])?;
    run(&mut cargo("clippy --release --workspace --all-targets --locked -- -D warnings"))?;
    run(cargo("doc --release --workspace --no-deps --locked").env("RUSTDOCFLAGS", "-D warnings"))?;
    python::lint()?;
    let wgpu_alone =
        "tree --locked --package hitcube-cli --no-default-features --features wgpu --prefix none";
    let crates = shell::output(&mut cargo(wgpu_alone)).context("cargo tree failed")?;
    let is_llvm = |line: &str| line.split(' ').next().is_some_and(|name| name.contains("llvm"));
    ensure!(!crates.lines().any(is_llvm), "a build with only wgpu must not depend on LLVM");
    Ok(())
}

pub fn kernels() -> Result<()> {
    run(Command::new(shell::build("kernel-report")?).envs(tools::test_environment()?))
}
