//! The command on the CUDA backend, with the PTX interpreter for its driver.

use crate::Sandbox;

fn interpreted(settings: &[(&'static str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("LD_PRELOAD", ptx_machine::library());
    settings.iter().for_each(|(name, value)| sandbox.set(name, value));
    sandbox
}

/// Any finding fails its launch, and is printed. LLVM would print a warning of a driver too new for it.
#[test]
fn every_case_passes_in_three_orders_and_with_three_drivers() {
    for (seed, driver) in [("1", "12000"), ("2", "12090"), ("3", "13030")] {
        let sandbox = interpreted(&[("PTX_MACHINE_SEED", seed), ("PTX_MACHINE_DRIVER", driver)]);
        let output = sandbox.run("verify --backend cuda");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "seed {seed}");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}

#[test]
fn auto_turns_to_the_cpu_when_the_gpu_is_lost() {
    let sandbox = interpreted(&[("PTX_MACHINE_LOSE_AT", "find_tracks")]);
    sandbox.succeeds("simulate triplets --events 4 -o hits.csv");
    sandbox.succeeds("triplets hits.csv -o cpu.csv --backend cpu");
    sandbox.fails("triplets hits.csv -o out.csv --backend cuda", 1, "the device was lost");
    sandbox.fails("verify triplets hits.csv --backend cuda", 1, "1 of 1 device gave other answers");
    for flags in ["", "--batch-size 1"] {
        let summary = sandbox.json(&format!("triplets hits.csv -o auto.csv {flags}"));
        let [gpu, cpu] = [0, 1].map(|device| &summary["devices"][device]);
        assert!(gpu["failed"] == true && cpu["device"]["backend"] == "cpu", "{summary}");
        assert!(summary["warnings"].to_string().contains("the device was lost"), "{summary}");
        assert!(sandbox.read("auto.csv") == sandbox.read("cpu.csv"));
    }
}

#[test]
fn a_gpu_that_runs_out_of_memory_gets_smaller_batches() {
    let log = [("PTX_MACHINE_LOG", "log.jsonl")];
    let mut sandbox = interpreted(&[("PTX_MACHINE_MEMORY_MB", "12"), log[0]]);
    sandbox.succeeds("simulate triplets --events 24 -o hits.csv");
    sandbox.succeeds("triplets hits.csv -o cpu.csv --backend cpu");
    let output = sandbox.run("triplets hits.csv -o out.csv --backend cuda");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(sandbox.read("log.jsonl").contains("refuse"), "no allocation failed");
    assert!(sandbox.read("out.csv") == sandbox.read("cpu.csv"));
    sandbox.set("PTX_MACHINE_MEMORY_MB", "1");
    sandbox.fails("triplets hits.csv -o none.csv --backend cuda", 1, "the device is out of memory");
}

/// Products of such x and y are subnormal, or the values themselves are.
#[test]
fn a_flush_to_zero_changes_no_row() {
    let sandbox = interpreted(&[("PTX_MACHINE_FLUSH", "1")]);
    let scaled = |name: &str, columns: &[&str], factor: f64| {
        let text = sandbox.read(name);
        let header: Vec<&str> = text.lines().next().unwrap().split(',').collect();
        let scale = |(cell, title): (&str, &&str)| match cell.parse::<f64>() {
            Ok(value) if columns.contains(title) => format!("{:e}", value * factor),
            _ => cell.to_owned(),
        };
        let rows = text
            .lines()
            .map(|row| row.split(',').zip(&header).map(scale).collect::<Vec<_>>().join(","));
        sandbox.write("tiny.csv", rows.collect::<Vec<_>>().join("\n"));
    };
    let assert_agrees = |stage: &str, columns: &[&str]| {
        let rows = |backend: &str| {
            sandbox.succeeds(&format!("{stage} tiny.csv -o {backend}.csv --backend {backend}"));
            let table = sandbox.read(&format!("{backend}.csv"));
            columns
                .iter()
                .map(|name| crate::fits::column(&table, name).join(" "))
                .collect::<Vec<_>>()
        };
        assert_eq!(rows("cuda"), rows("cpu"), "{stage}");
    };
    sandbox.succeeds("simulate triplets --events 1 -o hits.csv");
    for (columns, factor) in [(&["x", "y"][..], 1e-21), (&["x", "y"], 1e-18), (&["y"], 1e-40)] {
        scaled("hits.csv", columns, factor);
        assert_agrees("triplets", &["hits"]);
        assert_agrees("triplets --method original", &["hits"]);
    }
    sandbox.succeeds("simulate doublets --events 1 --collisions 20 -o stacks.csv");
    // With a tiny y too, a hit at a small x would be on the beam axis, and be refused.
    let stacks = sandbox.read("stacks.csv");
    let x = crate::fits::column(&stacks, "x");
    let (header, rows) = stacks.split_once('\n').unwrap();
    let off_axis = rows.lines().zip(x).filter(|(_, x)| x.parse::<f64>().unwrap().abs() >= 1.0);
    let kept: Vec<&str> = [header].into_iter().chain(off_axis.map(|(row, _)| row)).collect();
    sandbox.write("stacks.csv", kept.join("\n"));
    scaled("stacks.csv", &["y"], 1e-40);
    assert_agrees("doublets", &["lower", "upper"]);
}
