//! The one suite, instantiated for each backend.
//!
//! `HITCUBE_BACKENDS` names the backends that must be there, by default `cpu,wgpu` and
//! `cuda` if it has a device. On Linux it always has: without a GPU, the PTX interpreter stands in.
//! The tests of any other backend are reported as ignored. So are those on real data, unless
//! `HITCUBE_DATA` names their folder, and the few that take the interpreter minutes.
//!
//! Every buffer has guard words around it, and starts as poison. See `hitcube_core::guard`.

mod engines;
mod expected;
mod files;
mod interpreter;
mod kernels;
mod memory;
mod pool;
mod primitives;
mod resident;
mod runtime;
mod snapshots;

use std::path::PathBuf;

use hitcube::{BackendChoice, Engine, EngineOptions, Stage};
use libtest_mimic::{Arguments, Trial};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A test that runs on each backend.
type OnBackend = (&'static str, fn(BackendChoice));
/// A test that runs once.
type Once = (&'static str, fn());

/// A test that every stage must pass, on a sample of its input.
trait Check {
    fn on<S: Stage>(&self, build: impl Fn(&Engine) -> hitcube::Result<S>, input: &S::Input);
}

/// The tests in one stage's folder.
struct StageTests {
    name: &'static str,
    simulated: [&'static [OnBackend]; 2],
    on_data: &'static [OnBackend],
    once_on_data: &'static [Once],
}

macro_rules! stage_tests {
    ($($stage:ident),*) => {
        $(mod $stage;)*

        const STAGES: &[StageTests] = &[$(StageTests {
            name: stringify!($stage),
            simulated: [$stage::ON_BACKEND, $stage::pipeline::ON_BACKEND],
            on_data: $stage::data::ON_BACKEND,
            once_on_data: $stage::data::ONCE,
        }),*];

        fn check_every_stage(check: &impl Check) {
            $($stage::pipeline::check_sample(check);)*
        }
    };
}
hitcube_stages::with_stages!(stage_tests);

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
    hitcube_tests::cuda::serve_as_child();
    hitcube_core::guard::enable();
    let is_interpreted = interpreter::stands_in();
    let (asked, has_data) = (asked_backends(), data_folder().is_some());
    let mut trials = Vec::new();
    for &backend in BackendChoice::ALL {
        let mut add = |group: &str, tests: &[OnBackend], has_input: bool| {
            trials.extend(tests.iter().map(|&(name, test)| {
                let is_too_slow = is_interpreted
                    && backend == BackendChoice::Cuda
                    && interpreter::is_too_slow(group, name);
                let runs = has_input && asked.contains(&backend) && !is_too_slow;
                trial(format!("{backend}::{group}::{name}"), runs, move || test(backend))
            }));
        };
        add("engines", engines::ON_BACKEND, true);
        add("memory", memory::ON_BACKEND, true);
        add("primitives", primitives::ON_BACKEND, true);
        add("resident", resident::ON_BACKEND, true);
        add("snapshots", snapshots::ON_BACKEND, true);
        for stage in STAGES {
            add(stage.name, &stage.simulated.concat(), true);
            add(&format!("{}::data", stage.name), stage.on_data, has_data);
        }
    }
    let mut add = |group: &str, tests: &[Once], runs: bool| {
        trials.extend(
            tests.iter().map(|&(name, test)| trial(format!("{group}::{name}"), runs, test)),
        );
    };
    let has_wgpu = asked.contains(&BackendChoice::Wgpu);
    add("engines", engines::ON_WGPU, has_wgpu);
    add("kernels", kernels::ON_WGPU, has_wgpu);
    add("interpreter", interpreter::ONCE, cfg!(target_os = "linux"));
    add("pool", pool::ON_CPU_AND_WGPU, has_wgpu);
    add("runtime", runtime::ON_CPU, asked.contains(&BackendChoice::Cpu));
    add("files", files::ONCE, true);
    add("snapshots", snapshots::ONCE, true);
    for stage in STAGES {
        add(&format!("{}::data", stage.name), stage.once_on_data, has_data);
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
