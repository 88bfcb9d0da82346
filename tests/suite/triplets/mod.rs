//! The triplets stage against its reference, on simulated and awkward events.

pub mod data;
pub mod pipeline;
mod telescopes;

use hitcube::triplets::{Config, Detector, Events, Method, Tracks, Triplets};
use hitcube::{BackendChoice, Compare, Engine, EngineOptions, Error, MathMode, Stage};
use hitcube_truth::Hits;
use hitcube_truth::triplets::{Score, Simulator};
use proptest::collection::vec;
use proptest::prelude::*;
use telescopes::*;

use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    awkward_events_and_cuts_give_the_tracks_of_the_reference,
    any_number_of_tracks_fills_the_lanes_rightly,
    batches_threads_and_splits_change_nothing,
    the_order_of_hits_changes_no_track,
    tracks_that_outgrow_their_room_are_all_kept,
    empty_input_gives_no_tracks,
    a_track_on_the_beam_axis_has_a_finite_state,
    three_planes_are_enough_for_either_method,
    bad_hits_are_named,
    a_batch_belongs_to_its_detector,
    simulated_particles_are_found,
    fast_maths_finds_nearly_the_same_tracks,
    awkward_telescopes_give_the_results_of_the_reference,
    every_hit_is_measured,
    a_state_between_the_planes_is_from_both_sides,
    a_missing_plane_costs_no_other,
    collisions_are_found_as_vertices,
];

pub const METHODS: [Method; 2] = [Method::Azimuth, Method::Original];

pub fn config(method: Method) -> Config {
    let mut config = Config::default();
    config.method = method;
    config
}

fn velo(engine: &Engine, method: Method) -> Triplets {
    Triplets::new(engine, &config(method), &Detector::velo()).unwrap()
}

fn events<'a>(all: impl IntoIterator<Item = &'a Hits>) -> Events {
    all.into_iter().map(Hits::event).collect()
}

fn simulated(count: u64) -> Events {
    let simulator = Simulator { collisions: 2.0, ..Simulator::default() };
    events(&(0..count).map(|number| simulator.event(number).0).collect::<Vec<_>>())
}

/// The stage's tracks, which must be the reference's to the last bit.
pub fn checked_run(stage: &Triplets, events: &Events) -> Tracks {
    let (tracks, expected) = (stage.run(events).unwrap(), stage.reference(events).unwrap());
    assert!(tracks == expected, "{:?}", tracks.compare(&expected));
    tracks
}

/// A line from the origin through every station of the VELO beyond z = 0.
fn line(tx: f32, ty: f32) -> impl Iterator<Item = (u32, [f32; 3])> {
    let module_z = Detector::velo().module_z().to_vec();
    (16..52)
        .step_by(2)
        .map(move |module| (module as u32, [tx, ty, 1.0].map(|slope| slope * module_z[module])))
}

/// Hits on a coarse lattice around the axis, in any order: ties of every kind, repeated
/// hits, both zeros, windows that wrap at ±π, and stations whose modules share a z.
fn awkward_events_and_cuts_give_the_tracks_of_the_reference(backend: BackendChoice) {
    let engine = open(backend);
    let hit = (0..8usize, 0..2usize, -4..=4i32, -4..=4i32, 0..2u8);
    let cuts = (
        prop::sample::select(vec![0.0, 0.045, 0.9, 3.0]),
        1..10u32,
        0..4u32,
        prop::option::of(0..3u32),
    );
    let geometry = (3..=8usize, 1..=2usize, prop::sample::select(vec![0.0, 4.0, -4.0]));
    let found = std::cell::Cell::new(0);
    for_all(
        60,
        (vec(vec(hit, 0..200), 1..4), cuts, geometry),
        |(lattices, cuts, (stations, sides, stagger))| {
            let module_z =
                |module: usize| 20.0 * (module / sides) as f32 + stagger * (module % sides) as f32;
            let detector =
                Detector::new((0..stations * sides).map(module_z).collect(), sides).unwrap();
            let place = |&(station, side, x, y, plane): &(usize, usize, i32, i32, u8)| {
                let module = station % stations * sides + side % sides;
                let step = [0.5, -0.5][usize::from(plane)];
                (
                    module as u32,
                    [x as f32 * step, y as f32 * step, module_z(module) + f32::from(plane)],
                )
            };
            let input = events(
                &lattices.iter().map(|hits| hits.iter().map(place).collect()).collect::<Vec<_>>(),
            );
            for mut config in METHODS.map(config) {
                let (azimuth, original) = (&mut config.azimuth, &mut config.original);
                (
                    azimuth.window,
                    azimuth.candidates,
                    azimuth.max_misses,
                    original.unseeded_modules,
                ) = cuts;
                (azimuth.max_scatter, original.max_scatter, original.max_slope) = (0.3, 1e-3, 0.1);
                original.max_misses = azimuth.max_misses;
                found.set(
                    found.get()
                        + checked_run(&Triplets::new(&engine, &config, &detector).unwrap(), &input)
                            .len(),
                );
            }
        },
    );
    assert!(found.get() > 2000, "{} tracks are too few to show much", found.get());
}

fn any_number_of_tracks_fills_the_lanes_rightly(backend: BackendChoice) {
    let counts = [0, 1, 7, 8, 9, 15, 16, 17, 63, 64, 65, 129];
    let fan = |count: usize| -> Hits {
        let turn = |track: usize| (std::f32::consts::TAU * track as f32 / count as f32).sin_cos();
        (0..count).map(turn).flat_map(|(sine, cosine)| line(0.2 * cosine, 0.2 * sine)).collect()
    };
    for method in METHODS {
        let tracks = checked_run(&velo(&open(backend), method), &events(&counts.map(fan)));
        let found: Vec<usize> =
            (0..counts.len()).map(|event| tracks.of_event(event).len()).collect();
        assert_eq!(found, counts);
        assert!(tracks.iter().all(|track| track.hits().len() == 18 && track.beam().z.abs() < 0.01));
    }
}

fn batches_threads_and_splits_change_nothing(backend: BackendChoice) {
    let input = simulated(13);
    let changes: [fn(&mut EngineOptions); 5] = [
        |options| options.batch_size = 1.try_into().ok(),
        |options| options.batch_size = 12.try_into().ok(),
        |options| options.threads = 1.try_into().ok(),
        |options| options.threads = 2.try_into().ok(),
        |options| options.buffer_bytes = 500_000.try_into().ok(),
    ];
    for method in METHODS {
        let whole = checked_run(&velo(&open(backend), method), &input);
        for change in changes {
            assert!(velo(&open_with(backend, change), method).run(&input).unwrap() == whole);
        }
    }
    let cramped = open_with(backend, |options| options.buffer_bytes = 20_000.try_into().ok());
    assert!(matches!(velo(&cramped, Method::Azimuth).run(&input), Err(Error::OutOfMemory { .. })));
}

fn the_order_of_hits_changes_no_track(backend: BackendChoice) {
    let forwards: Vec<_> = (1..30).flat_map(|track| line(0.01 * track as f32, 0.2)).collect();
    let input =
        events(&[forwards.iter().copied().collect(), forwards.iter().rev().copied().collect()]);
    for method in METHODS {
        let tracks = checked_run(&velo(&open(backend), method), &input);
        assert_eq!((tracks.of_event(0).len(), tracks.of_event(1).len()), (29, 29));
        for (track, reversed) in tracks.of_event(0).zip(tracks.of_event(1)) {
            assert!(
                track
                    .hits()
                    .iter()
                    .zip(reversed.hits())
                    .all(|(a, b)| (a + b) as usize == forwards.len() - 1)
            );
            assert_eq!(track.beam(), reversed.beam());
        }
    }
}

/// Each copy of a seed hit starts a track, and all of those run down the same 16 hits.
fn tracks_that_outgrow_their_room_are_all_kept(backend: BackendChoice) {
    for (method, seed_module) in METHODS.into_iter().zip([48, 50]) {
        let copies = line(0.03, 0.02).filter(|hit| hit.0 == seed_module).flat_map(|hit| [hit; 299]);
        let mut input = simulated(2);
        input.push(line(0.03, 0.02).chain(copies).collect::<Hits>().event());
        let tracks = checked_run(&velo(&open(backend), method), &input);
        assert_eq!(tracks.of_event(2).filter(|track| track.hits().len() == 18).count(), 300);
    }
}

fn empty_input_gives_no_tracks(backend: BackendChoice) {
    for method in METHODS {
        for count in [0, 1, 3] {
            let tracks =
                checked_run(&velo(&open(backend), method), &events(&vec![Hits::default(); count]));
            assert_eq!((tracks.event_count(), tracks.len()), (count, 0));
        }
    }
}

fn a_track_on_the_beam_axis_has_a_finite_state(backend: BackendChoice) {
    for method in METHODS {
        let tracks =
            checked_run(&velo(&open(backend), method), &events(&[line(0.0, -0.0).collect()]));
        let [track] = tracks.iter().collect::<Vec<_>>()[..] else {
            panic!("{} tracks", tracks.len())
        };
        let beam = track.beam();
        assert_eq!(
            (track.hits().len(), [beam.x, beam.y, beam.tx, beam.ty, track.chi2()]),
            (18, [0.0; 5])
        );
        assert!(beam.z.is_finite() && beam.var_x > 0.0);
    }
}

fn three_planes_are_enough_for_either_method(backend: BackendChoice) {
    let planes = Detector::new(vec![0.0, 10.0, 20.0], 1).unwrap();
    let hits: Hits = (0..3).map(|plane| (plane, [4.0, 3.0, 10.0 * plane as f32])).collect();
    for config in METHODS.map(config) {
        let stage = Triplets::new(&open(backend), &config, &planes).unwrap();
        assert_eq!(checked_run(&stage, &events([&hits])).len(), 1);
    }
}

fn bad_hits_are_named(backend: BackendChoice) {
    let stage = velo(&open(backend), Method::Azimuth);
    for (hit, cause) in [
        ((3, [f32::NAN, 0.0, -250.0]), "x is NaN"),
        ((3, [0.0, f32::NEG_INFINITY, -250.0]), "y is -inf"),
        ((3, [0.0, 0.0, 250.0]), "z is 250 mm"),
        ((u32::MAX, [0.0; 3]), "module 4294967295 is not in the detector"),
    ] {
        let input = events(&[Hits::default(), line(0.1, 0.1).chain([hit]).collect()]);
        for error in [stage.run(&input).unwrap_err(), stage.reference(&input).unwrap_err()] {
            assert!(error.to_string().starts_with(&format!("event 1, hit 18: {cause}")), "{error}");
        }
    }
}

fn a_batch_belongs_to_its_detector(backend: BackendChoice) {
    let engine = open(backend);
    let uploaded = velo(&engine, Method::Azimuth).upload(&simulated(1), &(0..1)).unwrap();
    let smaller = Detector::new(vec![0.0, 10.0, 20.0], 1).unwrap();
    assert!(
        Triplets::new(&engine, &Config::default(), &smaller).unwrap().process(&uploaded).is_err()
    );
    assert!(velo(&engine, Method::Azimuth).upload(&simulated(1), &(0..2)).is_err());
}

fn simulated_particles_are_found(backend: BackendChoice) {
    let planes =
        Detector::new((0..8).map(|plane| 100.0 + 30.0 * plane as f32).collect(), 1).unwrap();
    for detector in [Detector::velo(), planes] {
        let stage = Triplets::new(&open(backend), &Config::default(), &detector).unwrap();
        let simulator = Simulator { detector, ..Simulator::default() };
        let mut score = Score::default();
        for (hits, particles) in (0..10).map(|number| simulator.event(number)) {
            let tracks = stage.run(&events([&hits])).unwrap();
            score.add(tracks.of_event(0).map(|track| track.hits()), &particles);
        }
        assert!(
            score.tallies[0].efficiency().unwrap() > 0.95 && score.ghost_rate().unwrap() < 0.02,
            "{score:?}"
        );
    }
}

fn fast_maths_finds_nearly_the_same_tracks(backend: BackendChoice) {
    let (engine, input) =
        (open_with(backend, |options| options.math = MathMode::Fast), simulated(20));
    for stage in METHODS.map(|method| velo(&engine, method)) {
        let comparison = stage.run(&input).unwrap().compare(&stage.reference(&input).unwrap());
        assert!(
            comparison.rows > 1000 && comparison.differing_rows <= comparison.rows / 500,
            "{comparison:?}"
        );
    }
}
