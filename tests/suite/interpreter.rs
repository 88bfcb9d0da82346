//! The PTX interpreter as the suite's CUDA device, and the faults that only it can inject.

use std::process::Command;
use std::sync::LazyLock;

use hitcube::interop::{Buffer, EngineExt, Work, launch};
use hitcube::triplets::{Config, Detector, Triplets};
use hitcube::{BackendChoice, Engine, EngineOptions, Error, MathMode, Stage};
use hitcube_core::prelude::*;

use crate::{Once, named, open, open_with};

pub const ONCE: &[Once] = named![
    a_planted_race_fails,
    a_dropped_launch_is_a_lost_device,
    a_device_that_rounds_otherwise_is_refused,
    batches_start_small_on_a_gpu,
];

/// Whether the suite's CUDA device is the interpreter, which is loaded where there is no driver.
pub fn stands_in() -> bool {
    static STANDS_IN: LazyLock<bool> =
        LazyLock::new(|| hitcube::devices(BackendChoice::Cuda).is_err() && ptx_machine::load());
    *STANDS_IN
}

/// Whether a test takes the interpreter too long for every run. `--ignored` runs such tests.
pub fn is_too_slow(group: &str, name: &str) -> bool {
    const SLOW: [&str; 9] = [
        "strategies_bunches_batches_and_threads_change_nothing",
        "pieces_late_hits_and_huge_times_change_nothing",
        "lists_that_outgrow_their_room_lose_nothing",
        "the_default_selection_beats_the_plain_one",
        "five_times_the_occupancy_is_reconstructed",
        "a_hopeless_crowd_is_refused",
        "many_tracks_keep_positive_covariances",
        "fragments_change_nothing_even_at_a_round_radius",
        "five_thousand_identical_points_finish",
    ];
    group.ends_with("::data") || SLOW.contains(&name)
}

/// The interpreter takes its settings once for a process. So this runs the test called `name` again
/// in a child that has `settings`, where it does `test`.
fn with_settings(name: &str, settings: &[(&str, &str)], test: impl FnOnce()) {
    const IS_CHILD: &str = "HITCUBE_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", &format!("interpreter::{name}")]).env(IS_CHILD, "1");
    let output = hitcube_tests::cuda::interpret(&mut child, settings).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}

/// Each member reads what its mirror image wrote.
#[cube(launch_unchecked)]
fn mirror_kernel(work: &Work, values: &mut [u32], #[comptime] has_barrier: bool) {
    let team = work.team();
    values[team.rank as usize] = team.rank + 1;
    if comptime![has_barrier] {
        team.sync();
    }
    values[(team.width + team.rank) as usize] = values[(team.width - 1 - team.rank) as usize];
}

fn a_planted_race_fails() {
    with_settings("a_planted_race_fails", &[], || {
        let engine = open(BackendChoice::Cuda);
        let width = engine.team_width();
        let mirror = |has_barrier| {
            let values = Buffer::from_vec(&engine, vec![0u32; 2 * width]).unwrap();
            // SAFETY: the buffer has two words for each member.
            unsafe { launch!(&engine, 1, mirror_kernel(values.arg(), has_barrier)) };
            values.to_vec()
        };
        assert_eq!(mirror(true).unwrap()[width], width as u32);
        assert!(matches!(mirror(false), Err(Error::Device { .. })));
    });
}

fn triplets(engine: &Engine) -> Triplets {
    Triplets::new(engine, &Config::default(), &Detector::velo()).unwrap()
}

fn empty_events(count: usize, hits: usize) -> hitcube::triplets::Events {
    let (mut events, z) = (hitcube::triplets::Events::new(), Detector::velo().module_z()[0]);
    let x: Vec<f32> = (0..hits).map(|hit| hit as f32 / 100.0).collect();
    let (module, y, z) = (vec![0; hits], vec![1.0; hits], vec![z; hits]);
    (0..count)
        .for_each(|_| events.push(hitcube::triplets::Event::new(&module, &x, &y, &z).unwrap()));
    events
}

/// hitcube does not know which driver is behind a caller's client, as for Metal it cannot trust it.
fn a_dropped_launch_is_a_lost_device() {
    with_settings("a_dropped_launch_is_a_lost_device", &[("DROP_AT", "fit_tracks")], || {
        let client = open(BackendChoice::Cuda).client().clone();
        let engine = Engine::from_client(client, &EngineOptions::default()).unwrap();
        let error = triplets(&engine).run(&empty_events(1, 10)).unwrap_err();
        assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
        assert!(error.to_string().contains("watchdog"), "{error}");
    });
}

fn a_device_that_rounds_otherwise_is_refused() {
    with_settings("a_device_that_rounds_otherwise_is_refused", &[("TRUNCATE", "1")], || {
        let error = hitcube::open(BackendChoice::Cuda, &EngineOptions::default()).unwrap_err();
        assert!(error.to_string().contains("its arithmetic differs"), "{error}");
        assert_ne!(open(BackendChoice::Auto).device().backend, "cuda");
        open_with(BackendChoice::Cuda, |options| options.math = MathMode::Fast);
    });
}

/// With 64 MB, a batch may have a 120th of the usual 8 million hits.
fn batches_start_small_on_a_gpu() {
    with_settings("batches_start_small_on_a_gpu", &[("MEMORY_MB", "64")], || {
        let (stage, events) = (triplets(&open(BackendChoice::Cuda)), empty_events(100, 1000));
        assert_eq!(stage.batches(&events).unwrap().len(), 1);
        let mut batches = 0;
        let tracks = stage.run_with_progress(&events, |done, _| batches = done).unwrap();
        assert_eq!((tracks.event_count(), batches), (100, 2));
    });
}
