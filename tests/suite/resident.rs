//! Stages between a caller's kernels: the same results as from the host, and nothing but counts moved.

use cubecl::prelude::*;
use hitcube::interop::{Buffer, Element, EngineExt, Segments};
use hitcube::{
    BackendChoice, Compare, Engine, MathMode, Stage, doublets, straws, tensor, triplets,
};
use hitcube_core::BufferInternals;
use hitcube_truth as truth;

use crate::{Check, OnBackend, check_every_stage, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    a_stage_uses_its_own_maths_on_a_batch_of_another_engine,
    bad_columns_are_named,
    a_bad_hit_is_located_by_value,
    a_callers_handle_is_shared_or_copied,
];

/// More than the counts and small tables of any of these batches, and a fifth of the least input.
const COUNTS_BYTES: u64 = 4096;

#[cube(launch)]
fn invert(words: usize, from: &[u32], to: &mut [u32]) {
    for row in range_stepped(ABSOLUTE_POS, words, CUBE_COUNT * CUBE_DIM as usize) {
        to[row] = !from[row];
    }
}

/// The caller's kernel, which flips every bit.
fn inverted<T: Element>(from: &Buffer<T>) -> Buffer<T> {
    let (engine, to) = (from.engine(), Buffer::<T>::uninit(from.engine(), from.len()).unwrap());
    let units = CubeDim::new_1d(engine.threads().unwrap_or(64) as u32);
    invert::launch(
        engine.client(),
        CubeCount::new_1d(8),
        units,
        from.cast::<u32>().len(),
        from.cast::<u32>().arg(),
        to.cast::<u32>().arg(),
    );
    to
}

pub fn upload<T: Element>(engine: &Engine, values: impl IntoIterator<Item = T>) -> Buffer<T> {
    let buffer = Buffer::from_vec(engine, values.into_iter().collect()).unwrap();
    inverted(&inverted(&buffer))
}

/// Takes the batch of `adopt` through the stage, and the column of `last` through the caller's kernel.
pub fn between_kernels<S: Stage>(
    stage: &S,
    adopt: impl FnOnce() -> hitcube::Result<S::DeviceInput>,
    last: impl FnOnce(&S::DeviceOutput) -> Buffer<f32>,
) -> (S::DeviceOutput, S::Output) {
    let (engine, before) = (stage.engine(), stage.engine().transfers());
    assert!(before.uploaded > 5 * COUNTS_BYTES);
    let results = stage.process(&adopt().unwrap()).unwrap();
    assert!(inverted(&last(&results)).len() > 100);
    engine.wait().unwrap();
    let after = engine.transfers();
    let moved = (after.uploaded - before.uploaded) + (after.downloaded - before.downloaded);
    assert!(moved < COUNTS_BYTES, "{moved} bytes were moved");
    let mut output = S::Output::default();
    stage.download(&results, &mut output).unwrap();
    assert!(engine.transfers().downloaded - after.downloaded > COUNTS_BYTES);
    (results, output)
}

pub fn assert_holds<T: Element + Into<f64>>(
    column: hitcube::Result<Buffer<T>>,
    expected: impl IntoIterator<Item = impl Into<f64>>,
) {
    let bits = |value: f64| if value.is_nan() { 0 } else { value.to_bits() ^ 1 };
    let found = column.unwrap().to_vec().unwrap().into_iter().map(|it| bits(it.into()));
    assert!(found.eq(expected.into_iter().map(|it| bits(it.into()))));
}

pub fn ends(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = u32> {
    lengths.scan(0, |end, length| {
        *end += length as u32;
        Some(*end)
    })
}

pub struct EventColumns(pub Segments, pub Buffer<u32>, pub [Buffer<f32>; 3]);

pub fn event_columns(engine: &Engine, events: &triplets::Events) -> EventColumns {
    let counts = upload(engine, events.iter().map(|event| event.len() as u32));
    let axes = [triplets::Event::x, triplets::Event::y, triplets::Event::z];
    EventColumns(
        Segments::from_counts(&counts).unwrap(),
        upload(engine, events.iter().flat_map(|event| event.sensor()).copied()),
        axes.map(|axis| upload(engine, events.iter().flat_map(|event| axis(&event)).copied())),
    )
}

/// A strict stage gives the strict output for a batch that a fast one has uploaded.
struct UsesOwnMaths(BackendChoice);

impl Check for UsesOwnMaths {
    fn on<S: Stage>(&self, build: impl Fn(&Engine) -> hitcube::Result<S>, input: &S::Input) {
        let [strict, fast] = [MathMode::Strict, MathMode::Fast]
            .map(|math| build(&open_with(self.0, |options| options.math = math)).unwrap());
        let mut output = S::Output::default();
        for batch in fast.batches(input).unwrap() {
            let results = strict.process(&fast.upload(input, &batch).unwrap()).unwrap();
            strict.download(&results, &mut output).unwrap();
        }
        let is_exactly_that_of = |stage: &S| {
            let comparison = output.compare(&stage.run(input).unwrap());
            comparison.differing_rows == 0 && comparison.float_error == 0.0
        };
        assert!(is_exactly_that_of(&strict), "{}", S::NAME);
        // The CPU fuses products in fast maths, so there a mix-up would have shown.
        assert!(self.0 != BackendChoice::Cpu || !is_exactly_that_of(&fast), "{}", S::NAME);
    }
}

fn a_stage_uses_its_own_maths_on_a_batch_of_another_engine(backend: BackendChoice) {
    check_every_stage(&UsesOwnMaths(backend));
}

fn a_bad_hit_is_located_by_value(backend: BackendChoice) {
    fn location<T>(outcome: hitcube::Result<T>) -> (Option<usize>, Option<usize>) {
        outcome.err().map(|error| (error.event(), error.row())).expect("an error")
    }
    let (engine, tracker) = (open(backend), truth::doublets::Tracker::new());
    let events = |sensor: u32, x: f32, z: f32| {
        let (sensors, good, bad, z) = ([sensor; 3], [x; 3], [x, x, f32::NAN], [z; 3]);
        triplets::Events::from_iter(
            [&good, &bad].map(|x| triplets::Event::new(&sensors, x, &good, &z).unwrap()),
        )
    };
    let telescope = triplets::Detector::new(vec![100.0, 120.0, 140.0], 1).unwrap();
    let finder = triplets::Triplets::new(&engine, &Default::default(), &telescope).unwrap();
    assert_eq!(location(finder.run(&events(0, 1.0, 100.0))), (Some(1), Some(2)));
    let finder = doublets::Doublets::new(&engine, &Default::default(), tracker.geometry()).unwrap();
    let sensor = tracker.geometry().modules()[0].lower;
    assert_eq!(location(finder.run(&events(sensor, 20.0, 5.0))), (Some(1), Some(2)));
    let finder = straws::Straws::new(&engine, &Default::default(), &Default::default()).unwrap();
    assert_eq!(
        location(finder.run(&straws::Hits::new(&[1, 70_000], &[9, 5]).unwrap())),
        (None, Some(1))
    );
    let mut stream = finder.stream();
    stream.push(&[1, 2], &[5, 6]).unwrap();
    assert_eq!(location(stream.push(&[1, 70_000], &[7, 8])), (None, Some(3)));
}

fn bad_columns_are_named(backend: BackendChoice) {
    fn assert_refused<T>(outcome: hitcube::Result<T>, message: &str) {
        let error = outcome.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(error.contains(message), "{error:?} lacks {message:?}");
    }
    let engine = open(backend);
    let floats = |values: &[f32]| upload(&engine, values.iter().copied());
    let words = |values: &[u32]| upload(&engine, values.iter().copied());

    let mut config = triplets::Config::default();
    config.method = triplets::Method::Original;
    let telescope = triplets::Detector::new(vec![100.0, 120.0, 140.0, 160.0], 1).unwrap();
    let stage = triplets::Triplets::new(&engine, &config, &telescope).unwrap();
    let events = Segments::new(&engine, vec![0, 1, 2]).unwrap();
    for (module, x, z, message) in [
        (4, 1.0, 160.0, "event 1, hit 0: module 4 is not in the detector"),
        (0, f32::NAN, 100.0, "x is NaN"),
        (0, 2e5, 100.0, "past the limit"),
        (0, 1.0, f32::INFINITY, "z is inf"),
        (0, 1.0, 10.0, "check the units"),
    ] {
        let (x, z) = (floats(&[1.0, x]), floats(&[100.0, z]));
        assert_refused(stage.adopt(&events, &words(&[0, module]), [&x, &x, &z]), message);
    }
    let crowd = |hits: usize| {
        let (events, z) = (
            Segments::new(&engine, vec![0, hits as u32 + 1]).unwrap(),
            floats(&[vec![100.0; hits], vec![120.0]].concat()),
        );
        stage.adopt(&events, &words(&[vec![0; hits], vec![1]].concat()), [&z, &z, &z])
    };
    assert!(crowd(2048).is_ok());
    assert_refused(crowd(2049), "module 0 has more than 2048 hits");
    let one = floats(&[100.0]);
    assert_refused(
        stage.adopt(&events, &words(&[0, 0]), [&one, &one, &one]),
        "each must have 2 rows",
    );
    assert_refused(Segments::from_counts(&words(&[u32::MAX, 2])), "add up to 2³¹ or more");

    let stage = straws::Straws::new(&engine, &Default::default(), &Default::default()).unwrap();
    let crowd: Vec<u32> = (0..5000).map(|hit| 1 + hit / 2).collect();
    let hot: Vec<u32> = (1..=1000).chain([1000; 256]).collect();
    for (tubes, times, message) in [
        (&[1, 70_000][..], &[5, 6][..], "row 1: the tube 70000 is not in the detector"),
        (&[1, 2], &[6, 5], "row 1: hits on a device must be in order"),
        (&[2, 1], &[5, 5], "row 1: hits on a device must be in order"),
        (&[1, 2], &[5, 1 << 29], "row 1: hits on a device must be in order"),
        (&crowd, &[7; 5000], "more than 4096 hits"),
        (&hot, &[7; 1256], "more than 256 hits on tube 1000"),
    ] {
        assert_refused(stage.adopt(&words(tubes), &words(times)), message);
    }
    let nothing = stage.process(&stage.adopt(&words(&[]), &words(&[])).unwrap()).unwrap();
    assert!(nothing.column::<f32>("phi").unwrap().is_empty());

    let mut config = tensor::Config::default();
    assert_refused(
        tensor::Tensor::new(&engine, &config).unwrap().adopt([&one; 3]),
        "`radius` or `knn` must be given",
    );
    config.radius = Some(1.0);
    let stage = tensor::Tensor::new(&engine, &config).unwrap();
    assert_refused(stage.adopt([&floats(&[0.0, -f32::NAN]); 3]), "point 1: the coordinates");
    assert_refused(stage.adopt([&floats(&[0.0, 1e9]); 3]), "too far apart");
    let nothing = stage.process(&stage.adopt([&floats(&[]); 3]).unwrap()).unwrap();
    assert!(nothing.column::<f32>("nx").unwrap().is_empty());
    if backend != BackendChoice::Cpu {
        assert_refused(
            stage.adopt([&upload(&open(BackendChoice::Cpu), [1.0]); 3]),
            "on another device",
        );
    }
}

fn a_callers_handle_is_shared_or_copied(backend: BackendChoice) {
    let (engine, values) = (open(backend), Vec::from_iter(0..1024u32));
    let whole = engine.client().create_from_slice(u32::as_bytes(&values));
    for skipped in [0, 256] {
        let handle = if skipped == 0 {
            whole.clone()
        } else {
            whole.clone().offset_start(4 * skipped as u64)
        };
        let buffer = Buffer::<u32>::from_handle(&engine, handle.clone(), 17).unwrap();
        assert_eq!(buffer.handle().size() == whole.size(), skipped == 0);
        assert_eq!(buffer.to_vec().unwrap(), values[skipped..][..17]);
        assert!(
            Buffer::<u32>::from_handle(&engine, handle, 1025)
                .unwrap_err()
                .to_string()
                .contains("too few")
        );
    }
    assert!(
        Buffer::<u32>::from_handle(&engine, whole.offset_start(4), 1)
            .unwrap_err()
            .to_string()
            .contains("its offset is 4")
    );
}
