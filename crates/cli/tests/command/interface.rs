//! What programs may rely on, as snapshots. A line that changes or goes is a break.

use std::fmt::Write;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::Sandbox;

fn stages() -> impl Iterator<Item = &'static str> {
    hitcube_jobs::by_name::STAGES.iter().map(|stage| stage.name())
}

/// The flags that simulate the least input of `stage`, and those that ask for all its columns.
fn sample_flags(stage: &str) -> [String; 2] {
    let path = format!("{}/../../tests/stages/{stage}/samples.toml", env!("CARGO_MANIFEST_DIR"));
    let samples: Value = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    [&samples["simulated"]["least"], &samples["all_columns"]].map(|it| it.as_str().unwrap().into())
}

#[test]
fn help_texts() {
    let mut sandbox = Sandbox::new();
    sandbox.set("COLUMNS", "100");
    let others = ["demo", "devices", "verify", "bench", "completions"].map(String::from);
    let stages = stages().flat_map(|stage| [stage.to_string(), format!("simulate {stage}")]);
    let mut text = sandbox.succeeds("-h");
    for command in stages.chain(others) {
        let help = sandbox.succeeds(&format!("{command} -h"));
        // The shared flags stand once.
        let is_own = |part: &&str| !part.starts_with("Device and reporting:");
        let own: Vec<&str> = help.trim_end().split("\n\n").filter(is_own).collect();
        writeln!(text, "\n== {command}\n{}", own.join("\n\n")).unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn default_configs() {
    let sandbox = Sandbox::new();
    let config =
        |stage| format!("== {stage}\n{}", sandbox.succeeds(&format!("{stage} --print-config")));
    insta::assert_snapshot!(stages().map(config).collect::<Vec<_>>().join("\n"));
}

/// A Parquet file's format version, and its columns in runs of one type.
fn schema(sandbox: &Sandbox, name: &str) -> String {
    let file = std::fs::File::open(sandbox.path(name)).unwrap();
    let schema = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().schema().clone();
    let mut text =
        format!("format version {}\n", schema.metadata().get("hitcube.format_version").unwrap());
    for run in schema.fields().chunk_by(|a, b| a.data_type() == b.data_type()) {
        let names: Vec<&str> = run.iter().map(|field| &**field.name()).collect();
        writeln!(text, "{}: {}", run[0].data_type(), names.join(" ")).unwrap();
    }
    text
}

/// The keys of a summary, with those of its parts in brackets.
fn keys(value: &Value) -> String {
    let describe = |(key, part)| format!("{key}{}", keys(part));
    match value {
        Value::Object(parts) => {
            format!("({})", parts.iter().map(describe).collect::<Vec<_>>().join(" "))
        }
        Value::Array(items) => items.first().map(keys).unwrap_or_default(),
        _ => String::new(),
    }
}

#[test]
fn output_schemas() {
    let (sandbox, mut text) = (Sandbox::new(), String::new());
    for stage in stages() {
        let [size, fields] = sample_flags(stage);
        for (command, output) in [
            (format!("simulate {stage} {size}"), "in.parquet"),
            (format!("{stage} in.parquet {fields}"), "out.parquet"),
        ] {
            let summary = sandbox.json(&format!("{command} --backend cpu -o {output}"));
            let (columns, keys) = (schema(&sandbox, output), keys(&summary));
            writeln!(text, "== {}\n{columns}summary: {keys}\n", command.trim()).unwrap();
        }
    }
    for command in ["devices", "verify tensor in.parquet", "bench tensor in.parquet --passes 1"] {
        let mut summary = sandbox.json(&format!("{command} --backend cpu"));
        // The steps are those of today's kernels.
        summary.get_mut("steps_s").map(Value::take);
        writeln!(text, "== {command}\nsummary: {}\n", keys(&summary)).unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn each_shell_gets_completions() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = sandbox.succeeds(&format!("completions {shell}"));
        assert!(script.contains("doublets") && script.contains("skip-bad-events"), "{shell}");
    }
}
