//! Files of each released format version open, whole. Those in `stored/` never change.

use crate::Sandbox;

fn with_files_of(version: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = format!("{}/tests/stored/{version}", env!("CARGO_MANIFEST_DIR"));
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), sandbox.folder.path().join(file.file_name())).unwrap();
    }
    sandbox
}

#[test]
fn configs_and_simulated_inputs_of_version_1_open() {
    let sandbox = with_files_of(1);
    for (stage, input, counted, count) in [
        ("triplets", "triplets.parquet", "hits", 712),
        ("straws", "straws.parquet", "hits", 138),
        ("doublets", "doublets.parquet", "hits", 1006),
        ("fit", "fit.parquet", "roads", 5),
        ("tensor", "tensor.parquet", "points", 40),
        ("tensor", "features.parquet", "points", 40),
        ("tensor", "features.laz", "points", 40),
    ] {
        let printed = sandbox.succeeds(&format!("{stage} --config {stage}.toml --print-config"));
        for line in sandbox.read(&format!("{stage}.toml")).lines().skip(1) {
            assert!(printed.lines().any(|other| other == line), "{stage} lost `{line}`");
        }
        let summary = sandbox.json(&format!("{stage} {input} --config {stage}.toml"));
        let has_truth =
            summary["score"].is_object() || summary["median_normal_error_degrees"].is_f64();
        assert!(summary[counted] == count && has_truth, "{summary}");
    }
}

#[test]
fn detectors_and_folders_of_version_1_open() {
    let sandbox = with_files_of(1);
    for (run, counted, count) in [
        ("triplets planes.json.gz --detector planes.toml", "hits", 124),
        ("straws straws.parquet --tubes tubes.csv.gz", "hits", 138),
        ("doublets doublets.parquet --geometry modules.csv.gz", "hits", 1006),
        ("fit barrel.csv --detector barrel.toml", "roads", 4),
        ("fit .", "roads", 4),
    ] {
        let summary = sandbox.json(run);
        assert!(summary[counted] == count && summary["score"].is_object(), "{summary}");
        assert_eq!(summary["warnings"], serde_json::json!([]), "{run}");
    }
}

#[test]
fn a_tracker_its_config_and_its_events_of_version_1_open() {
    let sandbox = with_files_of(1);
    let printed = sandbox.succeeds("tracks --config tracks.toml --print-config");
    assert!(
        sandbox.read("tracks.toml").lines().all(|line| printed.lines().any(|other| other == line)),
        "{printed}"
    );
    let summary =
        sandbox.json("tracks tracks.parquet --config tracks.toml --detector tracker.toml");
    assert!(summary["hits"] == 275 && summary["score"]["efficiency"] == 1.0, "{summary}");
    assert_eq!(summary["warnings"], serde_json::json!([]));
}

#[test]
fn a_later_version_is_refused() {
    let sandbox = with_files_of(1);
    sandbox.write("later.toml", "format_version = 9\nnew_key = 1\n");
    sandbox.fails("fit fit.parquet --config later.toml", 1, "install a later one");
    sandbox.fails("fit fit.parquet --detector later.toml", 1, "install a later one");
    let (mut bytes, key) =
        (std::fs::read(sandbox.path("fit.parquet")).unwrap(), b"hitcube.format_version");
    // The value follows its key, a field's mark and its length.
    let value = bytes.windows(key.len()).position(|it| it == key).unwrap() + key.len() + 2;
    bytes[value] = b'9';
    sandbox.write("later.parquet", bytes);
    sandbox.fails("fit later.parquet", 1, "the format version is 9");
}
