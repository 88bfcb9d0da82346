//! The doublets stage against its reference, on simulated and awkward events.

pub mod data;
pub mod pipeline;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use hitcube::doublets::{
    Config, Doublets, Events, Field, Geometry, Module, Pairs, Placement, Side,
};
use hitcube::{BackendChoice, Compare, Engine, EngineOptions, MathMode, Stage};
use hitcube_doublets::Baseline;
use hitcube_truth::Hits;
use hitcube_truth::doublets::{Score, Simulator, Tracker};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    awkward_hits_and_cuts_give_the_pairs_of_the_reference,
    a_module_of_any_size_keeps_every_pair,
    batches_threads_and_splits_change_nothing,
    the_order_of_hits_changes_no_pair,
    memory_follows_selected_pairs,
    ranges_hold_each_modules_pairs,
    small_events_take_memory_by_their_hits,
    bad_hits_are_named,
    particles_above_the_cut_are_found,
    fast_maths_and_the_baseline_find_nearly_the_same_pairs,
];

/// The stage's pairs, which must be the reference's but for those at the edge of a cut.
pub fn checked_run(stage: &Doublets, events: &Events) -> Pairs {
    let pairs = stage.run(events).unwrap();
    let comparison = pairs.compare(&stage.reference(events).unwrap());
    assert!(comparison.agrees(), "{comparison:?}");
    pairs
}

fn simulated(tracker: &Tracker, count: u64) -> Events {
    let simulator = Simulator { collisions: 20.0, ..Simulator::default() };
    let all: Vec<Hits> = (0..count).map(|number| simulator.event(tracker, number).0).collect();
    all.iter().map(Hits::event).collect()
}

fn on_tracker(engine: &Engine, tracker: &Tracker) -> Doublets {
    Doublets::new(engine, &Config::default(), tracker.geometry()).unwrap()
}

/// Every kind of module, all at azimuth 0. Module m has the sensors 2m and 2m + 1.
fn every_kind() -> Geometry {
    let placements = [
        (Placement::Flat, false),
        (Placement::Tilted, false),
        (Placement::Tilted, true),
        (Placement::Endcap, false),
    ];
    let kinds = placements.into_iter().flat_map(|placement| {
        [None, Some(Side::Lower), Some(Side::Upper)].map(|pixel| (placement, pixel))
    });
    let module = |(index, ((placement, flipped), pixel)): (u32, _)| {
        let mut module = Module::new(2 * index, 2 * index + 1, 0.25, 30.0);
        (module.placement, module.flipped, module.pixel) = (placement, flipped, pixel);
        (module.tilt, module.scattering) = (0.8, 0.005);
        module
    };
    Geometry::new((0..).zip(kinds).map(module).collect()).unwrap()
}

/// Hits on a lattice: y of exactly 0 and on both sides, repeated hits, equal z, pairs that
/// point inwards, thresholds past a right angle, and empty sensors, modules and events.
fn awkward_hits_and_cuts_give_the_pairs_of_the_reference(backend: BackendChoice) {
    let (engine, geometry) = (open(backend), every_kind());
    let hit = (0..24u32, 0..3u8, -3..=3i8, -3..=3i8, any::<bool>());
    let cuts = (prop::sample::select(vec![0.005, 0.03, 0.2, 0.8, 1000.0]), any::<bool>());
    for_all(60, (vec(vec(hit, 0..300), 0..3), cuts), |(events, (pt_cut, original_tilt))| {
        let place = |&(sensor, x, y, z, is_backward): &(u32, u8, i8, i8, bool)| {
            let z = (120.0 + 0.375 * f32::from(z)) * if is_backward { -1.0 } else { 1.0 };
            (sensor, [30.0 + 0.25 * f32::from(x), 0.0031 * f32::from(y * y * (4 * y + 1)), z])
        };
        let events: Vec<Hits> =
            events.iter().map(|hits| hits.iter().map(place).collect()).collect();
        let mut config = Config::default();
        (config.pt_cut, config.original_tilt, config.fields) =
            (pt_cut, original_tilt, Field::ALL.to_vec());
        let pairs = checked_run(
            &Doublets::new(&engine, &config, &geometry).unwrap(),
            &events.iter().map(Hits::event).collect(),
        );
        assert!(pairs.columns().all(|(_, values)| values.iter().all(|value| value.is_finite())));
    });
}

/// `counts` hits on the two sensors of the first module, `pitch` apart and in turn.
fn stacked(counts: [usize; 2], pitch: f32) -> Hits {
    let on = move |sensor: usize, index: usize| {
        (index < counts[sensor])
            .then_some((sensor as u32, [30.0 + 0.25 * sensor as f32, pitch * index as f32, 1.0]))
    };
    (0..counts[0].max(counts[1])).flat_map(|index| [on(1, index), on(0, index)]).flatten().collect()
}

fn a_module_of_any_size_keeps_every_pair(backend: BackendChoice) {
    let stage = Doublets::new(&open(backend), &Config::default(), &every_kind()).unwrap();
    for lower in [0, 1, 7, 8, 9, 16, 17, 65, 600] {
        for upper in [0, 1, 31, 32, 33, 40, 41, 49, 600] {
            let pairs =
                checked_run(&stage, &Events::from_iter([stacked([lower, upper], 1e-5).event()]));
            assert_eq!(pairs.len(), lower * upper);
        }
    }
    assert_eq!(stage.run(&Events::new()).unwrap().event_count(), 0);
}

fn batches_threads_and_splits_change_nothing(backend: BackendChoice) {
    let tracker = Tracker::new();
    let events = simulated(&tracker, 5);
    let expected = on_tracker(&open(BackendChoice::Cpu), &tracker).run(&events).unwrap();
    let changes: [fn(&mut EngineOptions); 4] = [
        |_| (),
        |options| options.threads = NonZeroUsize::new(1),
        |options| options.batch_size = NonZeroUsize::new(2),
        |options| options.buffer_bytes = NonZeroUsize::new(4 << 20),
    ];
    for change in changes {
        assert!(
            checked_run(&on_tracker(&open_with(backend, change), &tracker), &events) == expected
        );
    }
}

fn the_order_of_hits_changes_no_pair(backend: BackendChoice) {
    let tracker = Tracker::new();
    let (stage, events) = (on_tracker(&open(backend), &tracker), simulated(&tracker, 1));
    let event = events.get(0).unwrap();
    let found = |order: &[usize]| -> BTreeSet<_> {
        let hits: Hits = order
            .iter()
            .map(|&hit| (event.sensor()[hit], [event.x()[hit], event.y()[hit], event.z()[hit]]))
            .collect();
        let pairs = checked_run(&stage, &Events::from_iter([hits.event()]));
        pairs
            .iter()
            .map(|pair| {
                (
                    order[pair.lower() as usize],
                    order[pair.upper() as usize],
                    pair.dphichange().to_bits(),
                )
            })
            .collect()
    };
    let in_order: Vec<usize> = (0..event.len()).collect();
    let expected = found(&in_order);
    for_all(3, Just(in_order).prop_shuffle(), |order| assert!(found(&order) == expected));
}

/// Nine million pairs are tested, and no buffer has a bit for each.
fn memory_follows_selected_pairs(backend: BackendChoice) {
    let engine = open_with(backend, |options| options.buffer_bytes = NonZeroUsize::new(1 << 20));
    let stage = Doublets::new(&engine, &Config::default(), &every_kind()).unwrap();
    let along = |hit: u16| {
        (u32::from(hit % 2), [30.0 + 0.25 * f32::from(hit % 2), 0.0, 3.0 * f32::from(hit) - 9000.0])
    };
    let spread_out: Hits = (0..6000).map(along).collect();
    let pairs = checked_run(&stage, &Events::from_iter([spread_out.event()]));
    assert!(pairs.len() > 3000, "{}", pairs.len());
    let too_many = stage.run(&Events::from_iter([stacked([3000, 3000], 0.0).event()]));
    assert!(matches!(too_many, Err(hitcube::Error::OutOfMemory { .. })));
}

fn ranges_hold_each_modules_pairs(backend: BackendChoice) {
    let tracker = Tracker::new();
    let (stage, events) = (on_tracker(&open(backend), &tracker), simulated(&tracker, 2));
    let on_device = stage.process(&stage.upload(&events, &(0..2)).unwrap()).unwrap();
    let (pairs, modules) = (stage.run(&events).unwrap(), tracker.geometry().modules().len());
    let starts =
        [vec![0], on_device.column::<u32>("module_ends").unwrap().to_vec().unwrap()].concat();
    assert_eq!((starts.len(), starts[2 * modules] as usize), (2 * modules + 1, pairs.len()));
    for (list, range) in starts.windows(2).enumerate() {
        let own = pairs.of_module(list / modules, list % modules);
        assert!(own.clone().map(|pair| pair.row() as u32).eq(range[0]..range[1]));
        assert!(
            own.into_iter()
                .all(|pair| pair.detid() == tracker.geometry().modules()[list % modules].lower)
        );
    }
}

fn small_events_take_memory_by_their_hits(backend: BackendChoice) {
    let tracker = Tracker::new();
    let whole = simulated(&tracker, 1);
    let whole = whole.get(0).unwrap();
    let hit =
        |row: usize| (whole.sensor()[row], [whole.x(), whole.y(), whole.z()].map(|it| it[row]));
    let mut rows: Vec<usize> = (0..whole.len()).collect();
    rows.sort_by_key(|&row| tracker.geometry().find(whole.sensor()[row]).unwrap().0);
    // Neighbouring modules' hits, in an order that splits a sensor's into several runs.
    let part = |event: usize| {
        let own = &rows[event * 37 % (rows.len() - 20)..][..event % 20];
        own.iter()
            .rev()
            .step_by(2)
            .chain(own.iter().rev().skip(1).step_by(2))
            .map(|&row| hit(row))
            .collect()
    };
    let mut parts: Vec<Hits> = (0..300).map(part).collect();
    // A list for each sensor of each event would not fit, and so would not stay in one batch.
    let engine = open_with(backend, |options| options.buffer_bytes = NonZeroUsize::new(2 << 20));
    let (stage, events) =
        (on_tracker(&engine, &tracker), Events::from_iter(parts.iter().map(Hits::event)));
    assert_eq!(stage.batches(&events).unwrap().len(), 1);
    let on_device = stage.process(&stage.upload(&events, &(0..300)).unwrap()).unwrap();
    assert!(on_device.len() > 100 && on_device.len() == checked_run(&stage, &events).len());

    parts[250].push(u32::MAX - 1, [30.0; 3]);
    let error = stage.run(&parts.iter().map(Hits::event).collect()).unwrap_err();
    assert_eq!((error.event(), error.row()), (Some(250), Some(10)), "{error}");
}

fn bad_hits_are_named(backend: BackendChoice) {
    let stage = Doublets::new(&open(backend), &Config::default(), &every_kind()).unwrap();
    let good = stacked([3, 3], 0.01);
    let message = |bad: Hits| {
        let events = Events::from_iter([good.event(), bad.event()]);
        let [device, reference] = [stage.run(&events), stage.reference(&events)]
            .map(|outcome| outcome.unwrap_err().to_string());
        assert_eq!(device, reference);
        device
    };
    for (sensor, point, reason) in [
        (99, [30.0, 0.0, 1.0], "the detid 99 is not in the geometry"),
        (0, [f32::NAN, 0.0, 1.0], "x is NaN, and must be finite"),
        (1, [30.0, 0.0, f32::NEG_INFINITY], "z is -inf, and must be finite"),
        (4, [30.0, 2e4, 1.0], "y is 20000 cm, and the limit is 10000"),
        (0, [0.0, 0.0, 1.0], "on the beam axis"),
        (23, [30.0, 1.0, 0.0], "z is 0, but the hit's sensor is in an endcap"),
    ] {
        let message = message([(0, [30.0, 0.0, 0.0]), (sensor, point)].into_iter().collect());
        assert!(message.starts_with("event 1, hit 1: ") && message.contains(reason), "{message}");
    }
    assert!(
        message(stacked([Geometry::MAX_SENSOR_HITS + 1, 0], 0.0)).contains("more than 16384 hits")
    );
}

fn particles_above_the_cut_are_found(backend: BackendChoice) {
    let tracker = Tracker::new();
    let (hits, truth) = Simulator::default().event(&tracker, 0);
    let pairs =
        checked_run(&on_tracker(&open(backend), &tracker), &Events::from_iter([hits.event()]));
    let mut score = Score::default();
    score.add(tracker.geometry(), hits.event(), &truth, pairs.iter(), (0.8, false));
    let softest = score.bins().next().unwrap().1;
    assert!(
        score.above_cut.efficiency().unwrap() > 0.97 && softest.efficiency().unwrap() < 0.05,
        "{score:?}"
    );
}

fn fast_maths_and_the_baseline_find_nearly_the_same_pairs(backend: BackendChoice) {
    let tracker = Tracker::new();
    let events = simulated(&tracker, 2);
    let pairs = checked_run(
        &on_tracker(&open_with(backend, |options| options.math = MathMode::Fast), &tracker),
        &events,
    );
    let found: BTreeSet<[u32; 2]> = pairs.iter().map(|pair| [pair.lower(), pair.upper()]).collect();
    let baseline = Baseline::new(&events, &Config::default(), tracker.geometry()).unwrap().run();
    assert!(
        found.symmetric_difference(&baseline.into_iter().collect()).count() <= 2
            && found.len() > 1000
    );
}
