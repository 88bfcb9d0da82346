//! The fit, the smoother and the vertices, and the searches that telescopes need.

use hitcube::triplets::{Config, Detector, Method, Plane, Tracks, Triplets};
use hitcube::{BackendChoice, Compare, Stage};
use hitcube_truth::Hits;
use hitcube_truth::triplets::Simulator;
use proptest::collection::vec;
use proptest::prelude::*;

use super::{checked_run, config, events};
use crate::{for_all, open, open_with};

/// The tracks of events with these x in six planes, 150 mm apart. A NaN is no hit.
fn in_planes(backend: BackendChoice, config: &Config, all: &[[f32; 6]]) -> Tracks {
    let planes = Detector::new((0..6).map(|plane| 150.0 * plane as f32).collect(), 1).unwrap();
    let hits = |xs: &[f32; 6]| -> Hits {
        let hit = |(plane, &x): (u32, &f32)| (plane, [x, 1.0, 150.0 * plane as f32]);
        (0..).zip(xs).filter(|(_, x)| !x.is_nan()).map(hit).collect()
    };
    checked_run(
        &Triplets::new(&open(backend), config, &planes).unwrap(),
        &events(&all.iter().map(hits).collect::<Vec<_>>()),
    )
}

pub fn every_hit_is_measured(backend: BackendChoice) {
    let (mut config, none) = (Config::default(), f32::NAN);
    (config.fit.noise, config.fit.slope_noise) = (0.0, 0.0);
    let tracks = in_planes(
        backend,
        &config,
        &[[5.0, 5.05, 5.0, none, none, none], [5.0, 5.0, 5.0, 5.0, 5.0, 5.2]],
    );
    assert_eq!(tracks.len(), 2);
    for (track, (chi2, ndf, tx)) in tracks.iter().zip([(10.667, 2, 0.0), (121.905, 8, 1.9048e-4)]) {
        assert!(
            (track.chi2() - chi2).abs() < 2e-3 && (track.beam().tx - tx).abs() < 1e-8,
            "{track:?}"
        );
        assert_eq!(track.ndf(), ndf);
    }
}

/// The particle has a kink of 100 µrad in the third plane. The values are those of global least squares.
pub fn a_state_between_the_planes_is_from_both_sides(backend: BackendChoice) {
    let mut config = Config::default();
    (config.hit_weight, config.fit.noise, config.fit.slope_noise, config.fit.end_z) =
        (81_632.65, 3.6e-9, 0.0, 375.0);
    let starts = [5.0, -5.0];
    let tracks = in_planes(
        backend,
        &config,
        &starts.map(|x| [0.0, 0.0, 0.0, 0.015, 0.03, 0.045].map(|it| x + it)),
    );
    assert_eq!(tracks.iter().map(|track| track.is_backward()).collect::<Vec<_>>(), [false, true]);
    for (end, x) in tracks.iter().map(|track| track.end()).zip(starts) {
        assert!(
            (end.x - x - 8.2237e-3).abs() < 2e-6 && (end.tx - 8.2204e-5).abs() < 1e-8,
            "{end:?}"
        );
    }
}

pub fn a_missing_plane_costs_no_other(backend: BackendChoice) {
    let all: [_; 6] = std::array::from_fn(|dead| {
        std::array::from_fn(|plane| if plane == dead { f32::NAN } else { 5.0 })
    });
    for config in [Method::Azimuth, Method::Parallel].map(config) {
        let tracks = in_planes(backend, &config, &all);
        assert_eq!(
            tracks.iter().map(|track| (track.event(), track.hits().len())).collect::<Vec<_>>(),
            Vec::from_iter((0..6).zip([5; 6]))
        );
    }
}

/// Hits on a lattice, with times and errors, in planes that are turned, moved or under test.
pub fn awkward_telescopes_give_the_results_of_the_reference(backend: BackendChoice) {
    let (engine, small) =
        (open(backend), open_with(backend, |options| options.batch_size = 1.try_into().ok()));
    let hit = (0..16usize, -3..=3i32, -2..=2i32, 0..4u8, 0..3u8);
    let search = (
        any::<bool>(),
        0..=4u32,
        any::<bool>(),
        3..6u32,
        prop::option::of(Just(0.5f32)),
        prop::option::of(Just(4.0f32)),
    );
    let geometry = (4..=8usize, 1..=2usize, prop::option::of(0..4usize), any::<bool>());
    let (found, dropped) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    for_all(
        30,
        (vec(vec(hit, 0..150), 1..4), search, geometry),
        |(lattices, search, (stations, sides, tested, has_errors))| {
            let module_z =
                |module: usize| 20.0 * (module / sides) as f32 + 3.0 * (module % sides) as f32;
            let plane = |module: usize| {
                let mut plane = Plane::default();
                (plane.under_test, plane.resolution) =
                    (Some(module / sides) == tested, Some([0.05, 0.1]));
                (plane.shift[0], plane.rotation) =
                    if module % 3 == 1 { (0.1, 0.05) } else { (0.0, 0.0) };
                plane
            };
            let modules = 0..stations * sides;
            let detector = Detector::new(modules.clone().map(module_z).collect(), sides).unwrap();
            let detector = detector.with_planes(modules.clone().map(plane).collect()).unwrap();
            let event = |hits: &Vec<(usize, i32, i32, u8, u8)>| {
                let place = |&(module, x, y, ..): &(usize, i32, i32, u8, u8)| {
                    (
                        (module % modules.end) as u32,
                        [0.5 * x as f32, 0.5 * y as f32, module_z(module % modules.end)],
                    )
                };
                let times =
                    hits.iter().map(|it| [0.0, 0.1, 0.7, f32::NAN][usize::from(it.3)]).collect();
                let errors: Vec<f32> =
                    hits.iter().map(|it| [0.02, 0.2, f32::NAN][usize::from(it.4)]).collect();
                hits.iter()
                    .map(place)
                    .collect::<Hits>()
                    .with_details(Some(times), has_errors.then(|| [errors.clone(), errors]))
            };
            let input = events(&lattices.iter().map(event).collect::<Vec<_>>());
            let (is_parallel, gaps, both_ways, min_hits, time_window, outliers) = search;
            let mut config = config(if is_parallel { Method::Parallel } else { Method::Azimuth });
            (config.seed_gaps, config.both_ways, config.min_hits) =
                (Some(gaps), Some(both_ways), min_hits);
            (config.time_window, config.outliers, config.match_distance) =
                (time_window, outliers, 0.6);
            (config.azimuth.window, config.azimuth.max_scatter, config.vertices.find) =
                (0.9, 0.3, !is_parallel);
            (config.parallel.tolerance, config.parallel.max_slope, config.fit.end_z) =
                (0.6, 0.03, 50.0);
            let tracks = checked_run(&Triplets::new(&engine, &config, &detector).unwrap(), &input);
            assert!(
                Triplets::new(&small, &config, &detector).unwrap().run(&input).unwrap() == tracks
            );
            found.set(found.get() + tracks.len());
            dropped.set(
                dropped.get()
                    + tracks
                        .iter()
                        .flat_map(|it| it.residuals())
                        .filter(|it| it.is_outlier())
                        .count(),
            );
        },
    );
    assert!(
        found.get() > 300 && dropped.get() > 50,
        "{found:?} tracks and {dropped:?} outliers show too little"
    );
}

pub fn collisions_are_found_as_vertices(backend: BackendChoice) {
    let (simulator, mut config) = (Simulator::default(), Config::default());
    config.vertices.find = true;
    let stage = Triplets::new(&open(backend), &config, &simulator.detector).unwrap();
    let input = events(&(0..20).map(|number| simulator.event(number).0).collect::<Vec<_>>());
    let tracks = stage.run(&input).unwrap();
    assert!(tracks.compare(&stage.reference(&input).unwrap()).agrees());
    let (mut collisions, mut errors) = (0, Vec::new());
    for event in 0..input.len() {
        let truth = simulator.vertices(event as u64);
        collisions += truth.len();
        for vertex in tracks.vertices().of_event(event) {
            let error = truth
                .iter()
                .map(|it| (f64::from(vertex.position[2]) - it[2]).abs())
                .fold(f64::MAX, f64::min);
            errors.extend((error < 0.5).then_some(error));
        }
    }
    errors.sort_by(f64::total_cmp);
    let (found, resolution) = (tracks.vertices().len(), errors[errors.len() * 68 / 100]);
    println!(
        "{} of {found} vertices match one of {collisions} collisions, to {resolution:.3} mm",
        errors.len()
    );
    assert!(
        10 * errors.len() > 9 * collisions && 100 * errors.len() > 97 * found && resolution < 0.06
    );
}
