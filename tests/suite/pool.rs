//! A pool of devices gives what one device gives, whatever happens to its members.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use cubecl::MemoryScope;
use hitcube::interop::EngineExt;
use hitcube::{BackendChoice, Compare, Engine, Error, Pool, Result, Schedule, Stage, batches};
use hitcube::{straws, triplets};
use hitcube_truth as truth;
use proptest::collection::vec;

use crate::engines::callers_wgpu_device;
use crate::{Check, Once, check_every_stage, for_all, named, open, open_with};

pub const ON_CPU_AND_WGPU: &[Once] = named![
    every_stage_gives_one_devices_results_on_every_schedule,
    a_stream_of_straws_runs_on_a_pool,
    a_device_that_is_destroyed_midway_loses_nothing,
    failures_and_small_devices_lose_nothing,
    the_last_failure_and_the_first_bad_batch_are_errors,
    buffers_are_reused_from_run_to_run,
];

fn cpu_and_wgpu() -> [Engine; 2] {
    [BackendChoice::Cpu, BackendChoice::Wgpu].map(open)
}

struct AgreesOnEverySchedule;

impl Check for AgreesOnEverySchedule {
    fn on<S: Stage>(&self, build: impl Fn(&Engine) -> Result<S>, input: &S::Input) {
        let expected = build(&open(BackendChoice::Cpu)).unwrap().run(input).unwrap();
        for &schedule in Schedule::ALL {
            let pool = Pool::new(cpu_and_wgpu(), schedule).unwrap();
            let comparison = pool.build(&build).unwrap().run(input).unwrap().compare(&expected);
            assert!(
                comparison.agrees() && comparison.float_error == 0.0 && comparison.rows > 100,
                "{}: {comparison:?}",
                S::NAME
            );
            let works: Vec<bool> = pool.usage().iter().map(|it| it.batches > 0).collect();
            assert_eq!(works, [true, schedule != Schedule::One], "{} on {schedule:?}", S::NAME);
        }
    }
}

pub fn velo_events(count: u64) -> triplets::Events {
    let simulator = truth::triplets::Simulator { collisions: 2.0, ..Default::default() };
    let hits: Vec<_> = (0..count).map(|number| simulator.event(number).0).collect();
    hits.iter().map(truth::Hits::event).collect()
}

pub fn finder(engine: &Engine) -> Result<triplets::Triplets> {
    triplets::Triplets::new(engine, &Default::default(), &triplets::Detector::velo())
}

fn every_stage_gives_one_devices_results_on_every_schedule() {
    check_every_stage(&AgreesOnEverySchedule);
}

fn a_stream_of_straws_runs_on_a_pool() {
    let tubes = straws::Tubes::panda_like();
    let piece = truth::straws::Simulator::default().stream(&tubes, 100);
    let pool = Pool::new(cpu_and_wgpu(), Schedule::RoundRobin).unwrap();
    let pooled = pool.build(|it| straws::Straws::new(it, &Default::default(), &tubes)).unwrap();
    let mut stream = straws::Stream::new(pooled.clone());
    let mut tracks = stream.push(&piece.tubes, &piece.times).unwrap();
    tracks.append(stream.finish().unwrap());
    let hits = straws::Hits::new(&piece.tubes, &piece.times).unwrap();
    assert!(tracks == pooled.first().run(&hits).unwrap());
}

fn a_device_that_is_destroyed_midway_loses_nothing() {
    let (events, (device, _, wgpu)) = (velo_events(40), callers_wgpu_device());
    let cpu = open_with(BackendChoice::Cpu, |options| options.batch_size = NonZeroUsize::new(1));
    let expected = finder(&cpu).unwrap().run(&events).unwrap();
    let pool = Pool::new([wgpu, cpu], Schedule::RoundRobin).unwrap();
    let destroy = |done, _| {
        if done == 4 {
            device.destroy()
        }
    };
    assert!(pool.build(finder).unwrap().run_with_progress(&events, destroy).unwrap() == expected);
    let lost = &pool.usage()[0];
    assert!(
        lost.batches >= 2 && matches!(lost.failure, Some(Error::DeviceLost { .. })),
        "{lost:?}"
    );
    assert!(pool.build(finder).unwrap().run(&events).unwrap() == expected);
}

/// Gives its input back. It fails for good at its `life`th call, has capacity for a sum of `capacity`, and
/// refuses a 0.
struct Echo {
    engine: Engine,
    life: usize,
    capacity: u32,
    calls: AtomicUsize,
}

impl Echo {
    fn call(&self) -> Result<()> {
        let is_alive = self.calls.fetch_add(1, Ordering::Relaxed) < self.life;
        is_alive.then_some(()).ok_or_else(|| Error::device_lost("its time was up"))
    }
}

impl Stage for Echo {
    const NAME: &'static str = "echo";
    type Input = [u32];
    type Output = Vec<u32>;
    type Batch = Range<usize>;
    type DeviceInput = Vec<u32>;
    type DeviceOutput = Vec<u32>;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &[u32]) -> Result<Vec<Range<usize>>> {
        Ok(batches::even(&self.engine, 0..input.len(), 4))
    }

    fn split(&self, _: &[u32], batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        batches::halves(batch)
    }

    fn upload(&self, input: &[u32], batch: &Range<usize>) -> Result<Vec<u32>> {
        match batch.clone().find(|&row| input[row] == 0) {
            Some(row) => Err(Error::input(format!("row {row}"), "it is 0")),
            None => self.call().map(|()| input[batch.clone()].to_vec()),
        }
    }

    fn process(&self, values: &Vec<u32>) -> Result<Vec<u32>> {
        self.call()?;
        // Later batches must sometimes overtake earlier ones.
        std::thread::sleep(std::time::Duration::from_micros(u64::from(values[0] % 4) * 100));
        let fits = values.iter().sum::<u32>() <= self.capacity;
        fits.then(|| values.clone()).ok_or_else(|| Error::out_of_memory("the sum is too great"))
    }

    fn download(&self, values: &Vec<u32>, output: &mut Vec<u32>) -> Result<()> {
        self.call().map(|()| output.extend(values))
    }

    fn reference(&self, input: &[u32]) -> Result<Vec<u32>> {
        Ok(input.to_vec())
    }
}

/// Runs `input` on a device for each life and capacity.
fn echo(schedule: Schedule, devices: &[(usize, u32)], input: &[u32]) -> Result<Vec<u32>> {
    let (engine, built) = (open(BackendChoice::Cpu), AtomicUsize::new(0));
    let build = |engine: &Engine| {
        let (life, capacity) = devices[built.fetch_add(1, Ordering::Relaxed)];
        Ok(Echo { engine: engine.clone(), life, capacity, calls: 0.into() })
    };
    Pool::new(vec![engine; devices.len()], schedule)?.build(build)?.run(input)
}

fn failures_and_small_devices_lose_nothing() {
    let cases = (vec(1..10u32, 0..120), vec((0..60usize, 0..40u32), 0..4), 0..4usize, 9..40u32);
    for_all(150, cases, |(input, mut devices, position, capacity)| {
        devices.insert(position.min(devices.len()), (usize::MAX, capacity));
        for &schedule in Schedule::ALL {
            assert_eq!(echo(schedule, &devices, &input).unwrap(), input);
        }
    });
}

fn the_last_failure_and_the_first_bad_batch_are_errors() {
    let mut input = vec![5; 100];
    for &schedule in Schedule::ALL {
        let outcome = echo(schedule, &[(7, 99), (20, 99)], &input);
        assert!(matches!(outcome, Err(Error::DeviceLost { .. })), "{outcome:?}");
        let outcome = echo(schedule, &[(usize::MAX, 4), (usize::MAX, 3)], &input);
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
    }
    input[43..].fill(0);
    for &schedule in Schedule::ALL {
        let error = echo(schedule, &[(usize::MAX, 9), (usize::MAX, 99)], &input).unwrap_err();
        assert_eq!(error.to_string(), "row 43: it is 0");
    }
    assert!(Pool::new([], Schedule::Free).is_err());
}

fn buffers_are_reused_from_run_to_run() {
    // A device of its own, so that no other test's buffers count.
    let (events, (_, _, engine)) = (velo_events(6), callers_wgpu_device());
    let stage = Pool::new([engine.clone(), open(BackendChoice::Cpu)], Schedule::RoundRobin)
        .unwrap()
        .build(finder)
        .unwrap();
    let reserved_after = |runs: usize| {
        (0..runs).for_each(|_| drop(stage.run(&events).unwrap()));
        engine.client().memory_report(MemoryScope::Device).usage().bytes_reserved
    };
    let (early, late) = (reserved_after(3), reserved_after(12));
    assert!(early > 0 && late < 2 * early, "{early} bytes, and then {late}");
}
