//! Each built-in case on each backend, as insta snapshots named `case@backend`. Those that
//! come from the PTX interpreter are named `case@cuda-interpreted`.

use std::path::PathBuf;

use hitcube::BackendChoice;
use hitcube_truth::{built_in_cases, decisions};

use crate::{OnBackend, Once, named, open};

const INTERPRETED: &str = "cuda-interpreted";

pub const ON_BACKEND: &[OnBackend] = named![every_case_matches_its_snapshot];
pub const ONCE: &[Once] = named![decisions_are_the_same_on_every_backend];

fn stored(case: &str, backend: &str) -> Option<String> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join(format!("suite/snapshots/{case}@{backend}.snap"));
    let text = std::fs::read_to_string(path).ok()?.replace('\r', "");
    Some(text.rsplit_once("---\n")?.1.to_owned())
}

fn every_case_matches_its_snapshot(backend: BackendChoice) {
    let engine = open(backend);
    let is_interpreted = backend == BackendChoice::Cuda && crate::interpreter::stands_in();
    let suffix = if is_interpreted { INTERPRETED } else { backend.name() };
    let updating = std::env::var_os("INSTA_UPDATE").is_some_and(|wish| wish != "no");
    for case in built_in_cases().iter().filter(|case| case.suits(&engine)) {
        let (name, snapshot) = (case.name(), case.snapshot(&engine).unwrap());
        // Snapshots of `cuda`, and of f64 on wgpu, come only from real devices. Until there
        // is one, the CPU's stands in.
        if !["cpu", INTERPRETED].contains(&suffix) && !updating && stored(name, suffix).is_none() {
            assert_eq!(decisions(&snapshot), decisions(&stored(name, "cpu").unwrap()));
            continue;
        }
        insta::with_settings!({ snapshot_suffix => suffix, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, snapshot);
        });
    }
}

fn decisions_are_the_same_on_every_backend() {
    for case in built_in_cases() {
        let [cpu, wgpu, cuda, interpreted] =
            ["cpu", "wgpu", "cuda", INTERPRETED].map(|backend| stored(case.name(), backend));
        let cpu = cpu.expect("a cpu snapshot");
        assert!(wgpu.is_some() || case.needs_f64(), "{} has no wgpu snapshot", case.name());
        for other in
            wgpu.into_iter().chain(cuda).chain([interpreted.expect("an interpreted snapshot")])
        {
            assert_eq!(decisions(&other), decisions(&cpu), "{}", case.name());
        }
    }
}
