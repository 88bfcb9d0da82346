//! The tracks stage against its reference and against truth, on simulated and awkward events.

pub mod data;
pub mod pipeline;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use hitcube::fit::Status;
use hitcube::tracks::{
    Config, Event, Events, Field, Measurements, Reconstruction, Tracker, Tracks,
};
use hitcube::{BackendChoice, Compare, DeviceKind, Engine, EngineOptions, Figures, Stage};
use hitcube_truth::Hits;
use hitcube_truth::tracks::{Score, Simulator, Truth};
use proptest::prelude::*;

use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    particles_are_found_and_fitted_with_unit_pulls,
    batches_threads_and_splits_change_nothing,
    the_order_of_hits_changes_no_track,
    events_without_tracks_keep_their_places,
    bad_hits_are_named,
    coincident_hits_lose_no_particle,
    a_field_of_zero_is_refused,
    a_field_of_the_wrong_sign_only_reverses_the_charges,
    a_noisy_module_loses_no_particle,
    five_times_the_occupancy_is_reconstructed,
    a_hopeless_crowd_is_refused,
];

type Point = (u32, [f32; 3]);

/// The stage's tracks, which must be the reference's.
pub fn checked_run(stage: &Reconstruction, input: &Measurements) -> Tracks {
    let tracks = stage.run(input).unwrap();
    let comparison = tracks.compare(&stage.reference(input).unwrap());
    assert!(comparison.agrees(), "{comparison:?}");
    tracks
}

/// Each figure must lie between its two bounds.
pub fn assert_within(figures: &Figures, bounds: &[(&str, f64, f64)]) {
    println!("{figures}");
    for &(key, least, most) in bounds {
        let value = figures.get(key);
        assert!(
            value.is_some_and(|it| (least..=most).contains(&it)),
            "{key} is {value:?}, not {least} to {most}"
        );
    }
}

pub fn score(tracks: &Tracks, truths: &[Truth]) -> Score {
    let mut score = Score::default();
    truths.iter().enumerate().for_each(|(position, truth)| _ = score.add(tracks, position, truth));
    score
}

fn in_trackml(engine: &Engine) -> Reconstruction {
    Reconstruction::new(engine, &Config::default(), &Tracker::trackml()).unwrap()
}

/// An event for each mean number of `collisions`.
fn simulated(tracker: &Tracker, collisions: &[f64]) -> (Measurements, Vec<Truth>) {
    let event = |(number, &collisions)| {
        Simulator { collisions, ..Simulator::default() }.event(tracker, number)
    };
    let (hits, truths): (Vec<Hits>, Vec<Truth>) = (0..).zip(collisions).map(event).unzip();
    (hits.iter().map(Hits::event).collect::<Events>().into(), truths)
}

fn points(event: Event<'_>) -> Vec<Point> {
    (0..event.len())
        .map(|hit| (event.sensor()[hit], [event.x()[hit], event.y()[hit], event.z()[hit]]))
        .collect()
}

fn one_event(tracker: &Tracker, collisions: f64) -> (Vec<Point>, Truth) {
    let (hits, truth) = Simulator { collisions, ..Simulator::default() }.event(tracker, 0);
    (points(hits.event()), truth)
}

fn input_of(events: &[&[Point]]) -> Measurements {
    let hits: Vec<Hits> = events.iter().map(|points| points.iter().copied().collect()).collect();
    hits.iter().map(Hits::event).collect::<Events>().into()
}

fn particles_are_found_and_fitted_with_unit_pulls(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let (input, truths) = simulated(stage.tracker(), &[30.0; 4]);
    let tracks = checked_run(&stage, &input);
    let score = score(&tracks, &truths);
    let collisions: BTreeSet<_> = truths
        .iter()
        .enumerate()
        .flat_map(|(event, truth)| truth.particles.values().map(move |it| (event, it.collision)))
        .collect();
    let collisions = collisions.len() as f64;
    // The width of 600 pulls is known to 4%, and that of 100 to 10%.
    assert_within(
        &score.figures(),
        &[
            ("trackml_score", 0.98, 1.0),
            ("efficiency", 0.99, 1.0),
            ("fake_rate", 0.0, 0.005),
            ("duplicate_rate", 0.0, 0.001),
            ("d0.pull", 0.88, 1.12),
            ("z0.pull", 0.88, 1.12),
            ("qop.pull", 0.88, 1.12),
            ("qop.resolution", 0.0, 0.025),
            ("vertices.matched", 0.9 * collisions, collisions),
            // The tails of a large collision's tracks may make a second vertex beside it.
            ("vertices.unmatched", 0.0, 0.08 * collisions),
            ("vertices.resolution", 0.0, 0.005),
            ("vertices.pull", 0.7, 1.3),
        ],
    );
    assert!(!score.charges_are_reversed());
    let long = tracks.iter().filter(|track| track.hits().len() >= 5);
    let failed = long.clone().filter(|track| track.fit().status() != Status::Ok).count();
    assert!(100 * failed <= long.count(), "{failed} fits fail");
    let mut taken = BTreeSet::new();
    assert!(tracks.iter().all(|track| {
        track.hits().iter().all(|&hit| taken.insert((track.candidate().event(), hit)))
    }));
}

fn batches_threads_and_splits_change_nothing(backend: BackendChoice) {
    let input = simulated(&Tracker::trackml(), &[4.0, 0.0, 8.0, 2.0, 4.0]).0;
    let expected = in_trackml(&open(BackendChoice::Cpu)).run(&input).unwrap();
    let changes: [fn(&mut EngineOptions); 4] = [
        |_| (),
        |options| options.threads = NonZeroUsize::new(1),
        |options| options.batch_size = NonZeroUsize::new(2),
        |options| options.buffer_bytes = NonZeroUsize::new(1 << 20),
    ];
    for change in changes {
        assert!(in_trackml(&open_with(backend, change)).run(&input).unwrap() == expected);
    }
}

fn the_order_of_hits_changes_no_track(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let points = one_event(stage.tracker(), 10.0).0;
    let found = |order: &[usize]| {
        let tracks = stage
            .run(&input_of(&[&order.iter().map(|&hit| points[hit]).collect::<Vec<_>>()]))
            .unwrap();
        let described = tracks.iter().map(|track| {
            let hits: Vec<usize> = track.hits().iter().map(|&hit| order[hit as usize]).collect();
            (
                hits,
                track.fit().status(),
                track.fit().perigee().parameters().map(f64::to_bits),
                track.vertex(),
            )
        });
        (described.collect::<BTreeSet<_>>(), tracks.vertices().of_event(0).to_vec())
    };
    let in_order: Vec<usize> = (0..points.len()).collect();
    let expected = found(&in_order);
    assert!(expected.0.len() > 100 && !expected.1.is_empty());
    for_all(2, Just(in_order).prop_shuffle(), |order| assert!(found(&order) == expected));
}

fn events_without_tracks_keep_their_places(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let points = one_event(stage.tracker(), 3.0).0;
    let tracks = checked_run(&stage, &input_of(&[&[], &points[..1], &points, &[]]));
    let has_any = |event: usize| {
        (tracks.of_event(event).len() > 0, !tracks.vertices().of_event(event).is_empty())
    };
    assert!(
        (0..tracks.event_count()).map(has_any).eq([false, false, true, false].map(|it| (it, it)))
    );
    for events in [&[][..], &[&[][..]], &[&points[..2]]] {
        let tracks = checked_run(&stage, &input_of(events));
        assert!(tracks.is_empty() && tracks.vertices().is_empty());
        assert_eq!([tracks.event_count(), tracks.vertices().event_count()], [events.len(); 2]);
    }
}

fn bad_hits_are_named(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let good = (7, [3.3, 0.0, 1.0]);
    for (bad, reason) in [
        ((48, good.1), "its layer is 48, and the tracker has 48"),
        ((u32::MAX, good.1), "its layer is 4294967295"),
        ((7, [f32::NAN, 0.0, 1.0]), "x is NaN, and must be finite"),
        ((7, [3.3, 0.0, -2e4]), "z is -20000"),
        ((7, [0.0, 0.0, 1.0]), "on the beam axis"),
    ] {
        let input = input_of(&[&[good], &[good, good, bad]]);
        let [error, expected] =
            [stage.run(&input), stage.reference(&input)].map(Result::unwrap_err);
        let message = error.to_string();
        assert_eq!(
            (&message, error.event(), error.row()),
            (&expected.to_string(), Some(1), Some(2))
        );
        assert!(message.starts_with("event 1, hit 2: ") && message.contains(reason), "{message}");
    }
}

/// Every tenth hit is there twice, and one a hundred times.
fn coincident_hits_lose_no_particle(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let (mut points, mut truth) = one_event(stage.tracker(), 10.0);
    for hit in (0..points.len()).step_by(10).chain([1; 100]) {
        points.push(points[hit]);
        truth.owners.push(if hit == 1 { -1 } else { truth.owners[hit] });
    }
    let tracks = checked_run(&stage, &input_of(&[&points]));
    assert_within(&score(&tracks, &[truth]).figures(), &[("efficiency", 0.98, 1.0)]);
    assert!(tracks.iter().all(|track| track.fit().status() != Status::CoincidentHits));
}

fn a_field_of_zero_is_refused(backend: BackendChoice) {
    let (engine, its, mut config) = (open(backend), Tracker::its2(), Config::default());
    let without_field =
        Tracker::new(its.layers().to_vec(), Vec::new(), Field::constant(0.0)).unwrap();
    let message = Reconstruction::new(&engine, &config, &without_field).unwrap_err().to_string();
    assert!(
        message.contains("field.bz") && message.contains("is 0, and must be at least"),
        "{message}"
    );
    config.bz = Some(0.0);
    let message = Reconstruction::new(&engine, &config, &its).unwrap_err().to_string();
    assert!(message.contains("is 0, and must be at least"), "{message}");
}

fn a_field_of_the_wrong_sign_only_reverses_the_charges(backend: BackendChoice) {
    let (engine, tracker, mut config) = (open(backend), Tracker::trackml(), Config::default());
    let (input, truths) = simulated(&tracker, &[5.0]);
    config.bz = Some(-tracker.field().bz);
    let right = in_trackml(&engine).run(&input).unwrap();
    let wrong = checked_run(&Reconstruction::new(&engine, &config, &tracker).unwrap(), &input);
    assert!(right.found() == wrong.found() && right.vertices() == wrong.vertices());
    for (right, wrong) in right.iter().zip(wrong.iter()).map(|(a, b)| (a.fit(), b.fit())) {
        assert_eq!(right.status(), wrong.status());
        if right.status().is_fitted() {
            assert_eq!(
                (right.perigee().pt, right.perigee().charge),
                (wrong.perigee().pt, -wrong.perigee().charge)
            );
        }
    }
    assert!(score(&wrong, &truths).charges_are_reversed());
}

/// 3,000 hits on 1.6 by 6 cm of the second pixel layer, which most seeds use.
fn a_noisy_module_loses_no_particle(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let (mut points, mut truth) = one_event(stage.tracker(), 10.0);
    let layer = stage.tracker().find(804).unwrap() as u32;
    let pixel =
        |it: u16| (layer, [7.2, 0.04 * f32::from(it % 40) - 0.8, 0.08 * f32::from(it / 40) - 3.0]);
    points.extend((0..3000).map(pixel));
    truth.owners.resize(points.len(), -1);
    let tracks = checked_run(&stage, &input_of(&[&points]));
    assert_within(
        &score(&tracks, &[truth]).figures(),
        &[("efficiency", 0.98, 1.0), ("fake_rate", 0.0, 0.05)],
    );
}

/// A narrow slice of 1,000 collisions, where TrackML has 200.
fn five_times_the_occupancy_is_reconstructed(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let (all, whole) = one_event(stage.tracker(), 1000.0);
    let is_kept = |&hit: &usize| {
        whole.particles.get(&whole.owners[hit]).is_some_and(|it| it.phi.abs() < 0.15)
    };
    let kept: Vec<usize> = (0..all.len()).filter(is_kept).collect();
    let points: Vec<Point> = kept.iter().map(|&hit| all[hit]).collect();
    let truth = Truth {
        owners: kept.iter().map(|&hit| whole.owners[hit]).collect(),
        weights: Vec::new(),
        particles: whole.particles,
    };
    let tracks = checked_run(&stage, &input_of(&[&points]));
    assert_within(
        &score(&tracks, &[truth]).figures(),
        &[("efficiency", 0.98, 1.0), ("fake_rate", 0.0, 0.02)],
    );
}

/// 40,000 hits on each pixel layer, in one narrow cone.
fn a_hopeless_crowd_is_refused(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    // The limit on the work is too much of it for a software device.
    if stage.engine().device().kind == DeviceKind::Software {
        return;
    }
    let crowd = [802, 804, 806, 808].into_iter().flat_map(|id| {
        let layer = stage.tracker().find(id).unwrap();
        let r = stage.tracker().layers()[layer].surface.position as f32;
        (0..40_000u16).map(move |it| {
            (layer as u32, [r, 1e-4 * r * f32::from(it % 200), 1e-3 * r * f32::from(it / 200)])
        })
    });
    let error = stage.run(&input_of(&[&[], &crowd.collect::<Vec<_>>()])).unwrap_err();
    assert!(error.event() == Some(1) && error.to_string().contains("too crowded"), "{error}");
}
