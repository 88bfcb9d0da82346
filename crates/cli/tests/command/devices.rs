//! Devices that are absent, broken or failing.
#![cfg(target_os = "linux")]

use crate::{ONE_TRACK, Sandbox};

#[test]
fn several_devices_share_the_work_and_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate triplets --events 8 -o hits.csv");
    sandbox.succeeds("triplets hits.csv -o one.csv --device cpu");
    let summary =
        sandbox.json("triplets hits.csv -o both.csv --device CPU,wgpu:0 --schedule round-robin");
    assert!((0..2).all(|device| summary["devices"][device]["batches"] == 4), "{summary}");
    assert!(sandbox.read("one.csv") == sandbox.read("both.csv"));
    sandbox.fails("triplets hits.csv --device cpu,cpu:0", 1, "twice");
    sandbox.fails("triplets hits.csv --device gpu:1", 2, "such as cpu, cuda:1");
}

#[test]
fn an_absent_backend_says_why() {
    let mut sandbox = Sandbox::new();
    sandbox.set("VK_ICD_FILENAMES", "none.json");
    sandbox.set("CUDA_VISIBLE_DEVICES", "");
    sandbox.write("hits.csv", ONE_TRACK);
    sandbox.fails("triplets hits.csv -o out.csv --backend wgpu", 1, "install your GPU's driver");
    sandbox.fails("triplets hits.csv -o out.csv --backend cuda", 1, "NVIDIA driver");
    sandbox.fails("triplets hits.csv -o out.csv --device 3", 1, "there is no device 3");
    let listing = sandbox.json("devices");
    assert_eq!(listing["absent"].as_array().unwrap().len(), 2);
    let cpu = &listing["devices"][0];
    assert!(
        cpu["backend"] == "cpu" && cpu["auto"] == true && cpu["limits"]["f64"] == true,
        "{cpu}"
    );
}

#[test]
#[ignore = "needs Mesa's lavapipe; CI runs it"]
fn lavapipe_is_refused() {
    let drivers =
        std::fs::read_dir("/usr/share/vulkan/icd.d").unwrap().map(|entry| entry.unwrap().path());
    let lavapipe =
        drivers.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("lvp"));
    let mut sandbox = Sandbox::new();
    sandbox.set("VK_ICD_FILENAMES", std::env::join_paths(lavapipe).unwrap());
    sandbox.write("hits.csv", ONE_TRACK);
    sandbox.fails("triplets hits.csv -o out.csv --backend wgpu", 1, "cuts long loops short");
    assert_ne!(sandbox.json("triplets hits.csv")["device"]["backend"], "wgpu");
}

fn compile(sandbox: &Sandbox, source: &str, library: &str) {
    sandbox.write("driver.c", source);
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", "driver.c", "-o", library]).current_dir(&sandbox.folder);
    assert!(compile.status().unwrap().success());
}

#[test]
fn wgpu_runs_smaller_batches_without_a_word_when_memory_is_refused() {
    let drivers = std::env::var_os("VK_ICD_FILENAMES").expect("`cargo xtask test` sets it");
    let real = std::env::split_paths(&drivers).last().unwrap();
    let mut manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&real).unwrap()).unwrap();
    let library = manifest["ICD"]["library_path"].as_str().unwrap();
    let mut sandbox = Sandbox::new();
    sandbox.set("REAL_DRIVER", real.with_file_name(library));
    compile(&sandbox, include_str!("small_gpu.c"), "small_gpu.so");
    manifest["ICD"]["library_path"] = "./small_gpu.so".into();
    sandbox.write("small_gpu.json", manifest.to_string());
    sandbox.set("VK_ICD_FILENAMES", sandbox.path("small_gpu.json"));
    sandbox.set("MOST_BYTES", (8 << 20).to_string());

    sandbox.succeeds("simulate triplets --events 120 -o hits.csv");
    sandbox.succeeds("triplets hits.csv -o cpu.csv --backend cpu");
    let output = sandbox.run("triplets hits.csv -o out.csv --backend wgpu");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.stdout.starts_with(b"refused"), "no allocation failed");
    assert!(sandbox.read("out.csv") == sandbox.read("cpu.csv"));
}

/// The mock has no toolkit beside it, so reaching a launch also shows that none is needed.
#[test]
fn each_fault_of_the_cuda_driver_is_an_error_that_says_what_to_do() {
    let mut sandbox = Sandbox::new();
    compile(&sandbox, include_str!("mock_driver.c"), "libcuda.so");
    sandbox.set("LD_LIBRARY_PATH", sandbox.path(""));
    sandbox.set("CUDA_PATH", sandbox.path("no-toolkit"));
    sandbox.succeeds("simulate triplets --events 20 -o hits.csv");
    for (fault, message) in [
        ("old_driver", "too old: it has CUDA 11.4, and 12.0 is needed; install version 525"),
        ("no_device", "shows no GPU; check nvidia-smi"),
        ("old_gpu", "compute capability 6, and 7 is needed; use the wgpu backend"),
        ("full", "whether another program holds it"),
        ("refuses_ptx", "update its driver"),
        ("runs_nothing", "it ran 0 of 90000 turns"),
        ("out_of_memory", "the device is out of memory"),
    ] {
        sandbox.set("MOCK_FAULT", fault);
        sandbox.fails("triplets hits.csv -o out.csv --backend cuda", 1, message);
    }
    sandbox.fails("verify --backend cuda", 1, "there is no device to verify");
    sandbox.set("MOCK_FAULT", "full");
    assert_ne!(sandbox.json("triplets hits.csv")["device"]["backend"], "cuda");
}
