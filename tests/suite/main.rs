//! The one suite, instantiated for each backend.
//!
//! `HITCUBE_BACKENDS` names the backends that must be there, by default `cpu,wgpu` and
//! `cuda` if it has a device. The tests of any other are reported as ignored, as are
//! those on real data unless `HITCUBE_DATA` names their folder.
//!
//! Every buffer has guard words around it, and starts as poison. See `hitcube_core::guard`.

mod cloud_data;
mod doublets;
mod doublets_data;
mod engines;
mod expected;
mod files;
mod fit;
mod fit_data;
mod kernels;
mod memory;
mod pool;
mod primitives;
mod resident;
mod snapshots;
mod straws;
mod straws_data;
mod tensor;
mod triplets;
mod velo_data;

use std::path::PathBuf;

use hitcube::{BackendChoice, Engine, EngineOptions};
use libtest_mimic::{Arguments, Trial};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A test that runs on each backend.
type OnBackend = (&'static str, fn(BackendChoice));
/// A test that runs once.
type Once = (&'static str, fn());

/// Lists test functions with their names.
macro_rules! named {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}
use named;

fn open(backend: BackendChoice) -> Engine {
    open_with(backend, |_| ())
}

fn open_with(backend: BackendChoice, change: impl FnOnce(&mut EngineOptions)) -> Engine {
    let mut options = EngineOptions::default();
    change(&mut options);
    hitcube::open(backend, &options).unwrap_or_else(|error| panic!("{error}"))
}

fn data_folder() -> Option<PathBuf> {
    std::env::var_os("HITCUBE_DATA").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Runs a property test on the same `cases` every time.
fn for_all<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn asked_backends() -> Vec<BackendChoice> {
    match std::env::var("HITCUBE_BACKENDS") {
        Ok(names) => {
            names.split(',').map(|name| name.trim().parse().expect("a backend's name")).collect()
        }
        Err(_) => {
            let is_asked = |&backend: &BackendChoice| {
                backend != BackendChoice::Cuda || hitcube::devices(backend).is_ok()
            };
            BackendChoice::ALL.iter().copied().filter(is_asked).collect()
        }
    }
}

fn trial(name: String, runs: bool, test: impl FnOnce() + Send + 'static) -> Trial {
    let test = move || {
        test();
        Ok(())
    };
    Trial::test(name, test).with_ignored_flag(!runs)
}

fn main() {
    hitcube_core::guard::enable();
    let (asked, has_data) = (asked_backends(), data_folder().is_some());
    let mut trials = Vec::new();
    for &backend in BackendChoice::ALL {
        let is_asked = asked.contains(&backend);
        for (group, tests, runs) in [
            ("engines", engines::ON_BACKEND, is_asked),
            ("memory", memory::ON_BACKEND, is_asked),
            ("primitives", primitives::ON_BACKEND, is_asked),
            ("resident", resident::ON_BACKEND, is_asked),
            ("snapshots", snapshots::ON_BACKEND, is_asked),
            ("doublets", doublets::ON_BACKEND, is_asked),
            ("doublets_data", doublets_data::ON_BACKEND, is_asked && has_data),
            ("fit", fit::ON_BACKEND, is_asked),
            ("fit_data", fit_data::ON_BACKEND, is_asked && has_data),
            ("straws", straws::ON_BACKEND, is_asked),
            ("straws_data", straws_data::ON_BACKEND, is_asked && has_data),
            ("tensor", tensor::ON_BACKEND, is_asked),
            ("cloud_data", cloud_data::ON_BACKEND, is_asked && has_data),
            ("triplets", triplets::ON_BACKEND, is_asked),
            ("velo_data", velo_data::ON_BACKEND, is_asked && has_data),
        ] {
            trials.extend(tests.iter().map(|&(name, test)| {
                trial(format!("{backend}::{group}::{name}"), runs, move || test(backend))
            }));
        }
    }
    let has_wgpu = asked.contains(&BackendChoice::Wgpu);
    for (group, tests, runs) in [
        ("engines", engines::ON_WGPU, has_wgpu),
        ("kernels", kernels::ON_WGPU, has_wgpu),
        ("pool", pool::ON_CPU_AND_WGPU, has_wgpu),
        ("files", files::ONCE, true),
        ("snapshots", snapshots::ONCE, true),
        ("cloud_data", cloud_data::ONCE, has_data),
        ("doublets_data", doublets_data::ONCE, has_data),
        ("velo_data", velo_data::ONCE, has_data),
    ] {
        trials.extend(
            tests.iter().map(|&(name, test)| trial(format!("{group}::{name}"), runs, test)),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
