//! Configs, pictures, traces, `verify` and `bench`.

use crate::{ONE_TRACK, Sandbox};

#[test]
fn a_config_is_printed_read_and_overridden() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    let printed = sandbox.succeeds("triplets --print-config --method original");
    sandbox.write(
        "cuts.toml",
        format!("\u{feff}{}", printed.replace("max_slope = 0.7", "max_slope = 0.05")),
    );
    assert_eq!(sandbox.json("triplets hits.csv --config cuts.toml")["tracks"], 0);
    assert_eq!(sandbox.json("triplets hits.csv --config cuts.toml --method azimuth")["tracks"], 1);
    sandbox.write("cuts.toml", "[azimuth]\ncandidates = 0\n");
    sandbox.fails(
        "triplets hits.csv --config cuts.toml",
        1,
        "cuts.toml: `azimuth.candidates` is 0",
    );
}

#[test]
fn a_run_leaves_its_picture_and_a_trace_of_every_step() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    sandbox.succeeds("triplets hits.csv -o out.parquet --plot out.svg --trace trace.json");
    assert!(sandbox.read("out.svg").contains("Event 7: 4 hits, 1 track"));
    let trace: Vec<serde_json::Value> = serde_json::from_str(&sandbox.read("trace.json")).unwrap();
    for step in ["read", "upload", "sort_hits", "find_tracks", "fit_tracks", "download", "write"] {
        assert!(trace.iter().any(|event| event["name"] == step && event["ph"] == "E"), "{step}");
    }
    sandbox.succeeds("triplets hits.csv --plot out.png");
    assert!(std::fs::read(sandbox.path("out.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn verify_passes_and_writes_the_snapshots_of_the_suite() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("verify --backend cpu --snapshots snapshots");
    assert!(
        report["agree"] == true && report["devices"][0]["self_test"][0]["name"] == "multiply-add"
    );
    let name = "snapshots/triplets_azimuth@cpu.snap";
    let stored =
        std::fs::read_to_string(format!("{}/../../tests/suite/{name}", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(sandbox.read(name), stored.unwrap().replace('\r', ""));

    sandbox.write("hits.csv", ONE_TRACK);
    assert!(
        sandbox
            .succeeds("verify triplets hits.csv")
            .contains("triplets: 1 row as in the reference")
    );
}

/// The CPU fuses products in fast mode, which the self-test must notice.
#[test]
fn verify_fails_a_device_that_rounds_otherwise() {
    let output = Sandbox::new().run("verify --backend cpu --math fast");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        report.contains("FAILED  self-test: multiply-add")
            && report.contains("does NOT give the same"),
        "{report}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn bench_gives_its_figures_as_one_object() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    let figures =
        sandbox.json("bench triplets hits.csv --repeat 30 --passes 1 --backend cpu --threads 1");
    assert!(figures["items"] == 30 && figures["threads"] == 1, "{figures}");
    for key in ["wall_s", "cpu_s", "resident_s", "compile_s", "reference_s"] {
        assert!(figures[key].as_f64().unwrap() > 0.0, "{key}");
    }
    assert!(figures["steps_s"]["find_tracks"].is_f64());
    sandbox.fails("bench triplets hits.csv --repeat 999999999999", 1, "take at most");
}
