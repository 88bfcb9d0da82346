//! Fuzzing the readers with cargo-fuzz, on the stable compiler.

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, run};

const SECONDS: u32 = 600;
const OPTIONS: &str = "-max_len=8192 -timeout=10 -rss_limit_mb=2048 -print_final_stats=1";

/// Fuzzes each of `readers`, or all, in turn. The corpus grows from run to run.
pub fn run_readers(readers: &[String]) -> Result<()> {
    let seeds = shell::workspace().join("fuzz/seeds");
    let mut all = Vec::new();
    for entry in std::fs::read_dir(&seeds)? {
        all.push(entry?.file_name().to_string_lossy().into_owned());
    }
    all.sort();
    ensure!(readers.iter().all(|name| all.contains(name)), "the readers are {}", all.join(", "));
    shell::output(&mut cargo("fuzz --version"))
        .context("run `cargo install --locked cargo-fuzz` first")?;
    let folder = shell::target()?.join("fuzz");
    for name in if readers.is_empty() { &all } else { readers } {
        let corpus = folder.join("corpus").join(name);
        std::fs::create_dir_all(&corpus)?;
        let mut fuzz =
            cargo("fuzz run readers --sanitizer none --codegen-units 16 --features libfuzzer");
        fuzz.arg("--target-dir").arg(&folder).arg(corpus).arg(seeds.join(name)).arg("--");
        fuzz.args(OPTIONS.split(' ')).arg(format!("-max_total_time={SECONDS}"));
        fuzz.arg(format!("-artifact_prefix={}/{name}-", folder.display()));
        run(fuzz.env("HITCUBE_FUZZ", name).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1"))?;
    }
    Ok(())
}
