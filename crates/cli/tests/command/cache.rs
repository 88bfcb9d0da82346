//! The cache of compiled kernels.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Stdio;

use crate::{ONE_TRACK, Sandbox};

const RUN: &str = "triplets hits.csv --backend cpu -o";

fn sandbox(cache: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    sandbox.set("HITCUBE_CACHE", cache);
    sandbox
}

/// Each entry's inode, which changes when it is compiled again.
fn entries(sandbox: &Sandbox) -> BTreeMap<PathBuf, u64> {
    let entries = sandbox.path("kernels").read_dir().unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.path(), entry.metadata().unwrap().ino())).collect()
}

#[test]
fn kernels_are_compiled_once_and_again_only_if_damaged() {
    let sandbox = sandbox("kernels");
    let start =
        |name| sandbox.command(&format!("{RUN} {name}")).stdout(Stdio::null()).spawn().unwrap();
    for mut process in ["a.csv", "b.csv", "c.csv"].map(start) {
        assert!(process.wait().unwrap().success());
    }
    let first = entries(&sandbox);
    sandbox.succeeds(&format!("{RUN} warm.csv"));
    assert!(first.len() > 3 && entries(&sandbox) == first);

    let damaged = first.keys().next().unwrap();
    let mut bytes = std::fs::read(damaged).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(damaged, bytes).unwrap();
    sandbox.succeeds(&format!("{RUN} mended.csv"));
    let changed: Vec<_> =
        entries(&sandbox).into_iter().filter(|(path, inode)| first[path] != *inode).collect();
    assert!(matches!(&changed[..], [(path, _)] if path == damaged), "{changed:?}");
    for name in ["b.csv", "c.csv", "warm.csv", "mended.csv"] {
        assert_eq!(sandbox.read(name), sandbox.read("a.csv"));
    }
}

#[test]
fn a_run_needs_no_cache_and_devices_says_why_there_is_none() {
    for (cache, reason) in [
        ("off", "is off"),
        ("hits.csv/kernels", "hits.csv/kernels: "),
        ("kernels", "other users can write it"),
    ] {
        let sandbox = sandbox(cache);
        std::fs::create_dir(sandbox.path("kernels")).unwrap();
        std::fs::set_permissions(sandbox.path("kernels"), Permissions::from_mode(0o777)).unwrap();
        let output = sandbox.run(&format!("{RUN} out.csv"));
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        assert!(entries(&sandbox).is_empty() && !sandbox.path("off").exists());
        assert!(sandbox.succeeds("devices --backend cpu").contains(reason));
    }
}
