//! The everyday tasks.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, run};
use crate::{llvm, peers, python, tools};

/// Runs `hitcube` in `folder`, showing the command as a user would type it.
fn show(hitcube: &Path, folder: &Path, arguments: &[&str]) -> Result<()> {
    println!("\n$ hitcube {}", arguments.join(" "));
    run(Command::new(hitcube).args(arguments).current_dir(folder))
}

pub fn demo() -> Result<()> {
    let (hitcube, folder) = (shell::build("hitcube")?, shell::fresh_folder("demo")?);
    for line in [
        "simulate triplets --events 200 -o events",
        "triplets events -o tracks.csv --plot event.png",
        "bench triplets events --repeat 5 --passes 3",
    ] {
        show(&hitcube, &folder, &line.split(' ').collect::<Vec<_>>())?;
    }
    println!("\nThe events, tracks.csv and event.png are in {}", folder.display());
    println!("The command is {}", hitcube.display());
    Ok(())
}

/// `HITCUBE_DATA`, in a form that holds in any working folder.
fn data_folder() -> Result<Option<PathBuf>> {
    let folder = std::env::var_os("HITCUBE_DATA").filter(|folder| !folder.is_empty());
    let resolve = |folder| {
        std::fs::canonicalize(&folder).with_context(|| format!("HITCUBE_DATA is {folder:?}"))
    };
    folder.map(resolve).transpose()
}

pub fn test(arguments: &[String]) -> Result<()> {
    let data = data_folder()?.map(|folder| ("HITCUBE_DATA", folder));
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
    ["slices", "own_kernels", "new_stage"]
        .into_iter()
        .try_for_each(|name| run(&mut Command::new(shell::build(name)?)))
}

pub fn lint() -> Result<()> {
    llvm::ensure()?;
    run(&mut cargo("fmt --all --check"))?;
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

/// The arguments of the stages that have no peers: real input if there is any, or else simulated.
fn bench_inputs(hitcube: &Path, folder: &Path) -> Result<Vec<Vec<String>>> {
    let data = data_folder()?;
    let stages = [
        (
            "doublets DATA/doublets/events/pu200 --geometry DATA/doublets/geometry --passes 15",
            "doublets --events 1 --collisions 400",
            "hits.parquet",
        ),
        (
            "straws DATA/straws/HitCoordinates.csv --tubes DATA/straws/stt.csv --event-gap 50 --repeat 100",
            "straws --events 15000",
            "stream.parquet",
        ),
        ("fit DATA/fit/its_material --repeat 100", "fit --tracks 300000", "roads"),
    ];
    let arguments = |(real, simulated, name): (&str, &str, &str)| match &data {
        Some(data) => {
            Ok(real.split(' ').map(|word| word.replace("DATA", &data.to_string_lossy())).collect())
        }
        None => {
            let words: Vec<&str> =
                ["simulate"].into_iter().chain(simulated.split(' ')).chain(["-o", name]).collect();
            show(hitcube, folder, &words).map(|()| vec![words[1].into(), name.into()])
        }
    };
    stages.into_iter().map(arguments).collect()
}

pub fn bench(flags: &[String]) -> Result<()> {
    let (hitcube, folder) = (shell::build("hitcube")?, shell::fresh_folder("bench")?);
    let (events, cloud) = match data_folder()? {
        Some(data) => (data.join("velo/bsphiphi"), data.join("cloud/ign_fields.laz")),
        None => {
            show(&hitcube, &folder, &["simulate", "triplets", "-o", "events"])?;
            show(
                &hitcube,
                &folder,
                &["simulate", "tensor", "--points", "700000", "-o", "cloud.laz"],
            )?;
            (folder.join("events"), folder.join("cloud.laz"))
        }
    };
    let with_flags = |arguments: &[&str]| {
        let flags = flags.iter().map(String::as_str);
        show(&hitcube, &folder, &arguments.iter().copied().chain(flags).collect::<Vec<_>>())
    };
    with_flags(&["bench", "triplets", &events.to_string_lossy(), "--repeat", "20"])?;
    for stage in bench_inputs(&hitcube, &folder)? {
        with_flags(
            &["bench"].into_iter().chain(stage.iter().map(String::as_str)).collect::<Vec<_>>(),
        )?;
    }
    with_flags(&["bench", "tensor", &cloud.to_string_lossy(), "--radius", "1.125"])?;
    with_flags(&["tensor", &cloud.to_string_lossy(), "--radius", "1.125", "-o", "features.laz"])?;
    peers::compare(&hitcube, &cloud, flags)
}

pub fn kernels() -> Result<()> {
    run(Command::new(shell::build("kernel-report")?).envs(tools::test_environment()?))
}
