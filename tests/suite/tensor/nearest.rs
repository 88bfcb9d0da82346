//! The k nearest neighbours against brute force, on clouds that are hard for a tree.

use hitcube::tensor::{Cloud, Config, Field, MAX_K, NO_NEIGHBOUR, Precision, Tensor, Weight};
use hitcube::{BackendChoice, Compare, EngineOptions, Stage};
use proptest::collection::vec;
use proptest::prelude::*;

use super::{
    AXES, TENSOR, assert_near, at, checked, checked_run, distance, knn, lattice, nearest_rows,
    same_rows, surveyed,
};
use crate::{for_all, open, open_with};

/// Holds every `step`-th of the lists of `targets` to brute force. Distances must be exact in `f32`.
fn assert_lists(
    features: &hitcube::tensor::Features,
    cloud: &Cloud,
    targets: &Cloud,
    config: &Config,
    step: usize,
) {
    let k = *config.knn.last().unwrap() as usize;
    for (row, own) in targets.iter().enumerate().step_by(step) {
        let mut expected: Vec<u32> =
            nearest_rows(cloud, own, k).into_iter().map(|it| it as u32).collect();
        expected.retain(|&other| {
            config.radius.is_none_or(|it| distance(own, &cloud[other as usize]) <= it)
        });
        assert_eq!(features.scales().last().unwrap().neighbours()[row] as usize, expected.len());
        expected.resize(k, NO_NEIGHBOUR);
        assert_eq!(features.indices()[row * k..][..k], expected, "row {row}");
    }
}

pub fn lists_are_those_of_brute_force_with_ties_by_coordinates(backend: BackendChoice) {
    let engine = open(backend);
    let points = |most| vec(prop::array::uniform3(-4..4i32), 0..most);
    let radius = prop::option::of(1..6u32);
    for_all(
        40,
        (points(200), prop::option::of(points(40)), 1..30u32, radius),
        |(points, queries, k, radius)| {
            let placed = |all: &[[i32; 3]]| -> Cloud {
                all.iter().map(|it| it.map(|steps| f64::from(steps) / 8.0 + 5e6)).collect()
            };
            let (cloud, queries, mut config) =
                (placed(&points), queries.as_deref().map(placed), knn(&[k]));
            config.radius = radius.map(|steps| f64::from(steps) / 8.0);
            let stage = Tensor::new(&engine, &config).unwrap();
            let stage = queries.clone().map_or(stage.clone(), |queries| stage.at(queries).unwrap());
            assert_lists(
                &checked(&stage, &cloud),
                &cloud,
                queries.as_ref().unwrap_or(&cloud),
                &config,
                1,
            );
        },
    );
}

pub fn any_number_of_points_and_any_k_fill_the_tree_rightly(backend: BackendChoice) {
    let engine = open(backend);
    for len in [1, 8, 16, 32, 64, 128, 512, 2048].into_iter().flat_map(|edge| edge - 1..=edge + 1) {
        let features = checked_run(&engine, &knn(&[10]), &surveyed(len));
        assert_eq!(features.neighbours(), vec![len.min(10) as u32; len]);
    }
    let cloud = lattice([4, 4, 3], [0.25; 3]);
    for k in [33, MAX_K] {
        let features = checked(
            &Tensor::new(&engine, &knn(&[k])).unwrap().at(cloud[..40].to_vec()).unwrap(),
            &cloud,
        );
        assert_lists(&features, &cloud, &cloud[..40].to_vec(), &knn(&[k]), 1);
    }
}

pub fn more_ties_than_a_queue_logs_change_no_list(backend: BackendChoice) {
    let mut shell = lattice([25; 3], [1.0; 3]);
    shell.retain(|point| point.iter().map(|it| it * it).sum::<f64>() == 594.0);
    assert!(shell.len() > 300);
    let queries = vec![[0.0; 3], [1.0, 0.0, 0.0], [64.0, 0.0, 0.0], [0.0, -2.0, 2.0]];
    let cloud: Cloud = shell.iter().flat_map(|&[x, y, z]| [[x, y, z], [x + 64.0, y, z]]).collect();
    let stage = Tensor::new(&open(backend), &knn(&[20])).unwrap().at(queries.clone()).unwrap();
    assert_lists(&checked(&stage, &cloud), &cloud, &queries, &knn(&[20]), 1);
}

pub fn density_piles_and_strays_change_no_list(backend: BackendChoice) {
    let mut cloud = vec![[f64::NAN, 0.0, 0.0], [1e15, 0.0, 0.0]];
    for (step, shift) in [(1024.0, 0.0), (1.0, 7e4), (1.0 / 1024.0, -7e4), (2f64.powi(-20), 9e4)] {
        cloud.extend(lattice([6, 6, 0], [step; 3]).into_iter().map(|[x, y, z]| [x + shift, y, z]));
    }
    cloud.extend([[7e4, -0.0, 0.0]; 300].into_iter().chain([[f64::INFINITY; 3]; 70]));
    let features = checked_run(&open(backend), &knn(&[12]), &cloud);
    // In `f32`, all points are equally far from the stray.
    let mut targets = cloud.clone();
    targets[1] = targets[0];
    assert_eq!(features.neighbours()[1], 12);
    assert_lists(&features, &cloud, &targets, &knn(&[12]), 2);

    cloud[1][0] = 2e15;
    let error = Tensor::new(&open(backend), &knn(&[12])).unwrap().run(&cloud).unwrap_err();
    assert!(error.row() == Some(1) && error.to_string().contains("beyond 1e15"), "{error}");
}

pub fn batches_order_and_tiles_change_no_bit(backend: BackendChoice) {
    let georeferenced = |it: [f64; 3]| [it[0] + 484_817.51, it[1] + 6_632_770.37, it[2] + 106.17];
    let cloud: Cloud = lattice([12, 12, 1], [0.01; 3]).into_iter().map(georeferenced).collect();
    let whole = checked_run(&open(backend), &knn(&[10]), &cloud);
    let changes: [fn(&mut EngineOptions); 2] = [
        |options| options.batch_size = 1.try_into().ok(),
        |options| options.buffer_bytes = 200_000.try_into().ok(),
    ];
    for change in changes {
        let stage = Tensor::new(&open_with(backend, change), &knn(&[10])).unwrap();
        let comparison = stage.run(&cloud).unwrap().compare(&whole);
        assert!(stage.batches(&cloud).unwrap().len() > 1);
        assert_eq!((comparison.differing_rows, comparison.float_error), (0, 0.0));
    }
    let rows: Vec<usize> =
        (0..cloud.len()).rev().filter(|&row| cloud[row][0] < 484_817.55).collect();
    let tile =
        checked_run(&open(backend), &knn(&[10]), &rows.iter().map(|&row| cloud[row]).collect());
    let inner = rows.iter().enumerate().filter(|&(_, &row)| cloud[row][0] < 484_817.51);
    assert!(inner.into_iter().all(|(position, &row)| same_rows(&tile, position, &whole, row)));

    let small = open_with(backend, |options| options.buffer_bytes = 50_000.try_into().ok());
    let error = Tensor::new(&small, &knn(&[10])).unwrap().run(&cloud).unwrap_err().to_string();
    assert!(error.contains("cut it into tiles"), "{error}");
}

pub fn a_least_radius_adds_all_points_within_it(backend: BackendChoice) {
    let (engine, cloud, mut config) = (open(backend), surveyed(1500), knn(&[6, 14]));
    config.lists = false;
    let nearest = checked_run(&engine, &config, &cloud);
    let mut ball = super::config(0.9);
    ball.fields = config.fields.clone();
    let ball = checked_run(&engine, &ball, &cloud);
    config.min_radius = Some(0.9);
    for (both, nearest) in checked_run(&engine, &config, &cloud).scales().zip(nearest.scales()) {
        let is_wider = |row: usize| ball.neighbours()[row] > nearest.neighbours()[row];
        assert!((50..1450).contains(&(0..1500).filter(|&row| is_wider(row)).count()));
        assert!((0..1500).all(|row| same_rows(
            both,
            row,
            if is_wider(row) { &ball } else { nearest },
            row
        )));
    }
}

pub fn the_best_k_has_the_least_entropy(backend: BackendChoice) {
    let (engine, cloud, mut config) = (open(backend), surveyed(1000), knn(&[5, 10, 15, 20]));
    let each = checked_run(&engine, &config, &cloud);
    config.best_k = true;
    let best = checked_run(&engine, &config, &cloud);
    assert!(config.knn.iter().all(|k| best.neighbours().contains(k)) && best.suffix().is_empty());
    for row in 0..cloud.len() {
        let entropy = |it| at(it, row, ["normalised_eigenentropy"])[0];
        assert!(each.scales().all(|scale| entropy(&best) <= entropy(scale) + 1e-5));
        assert!(each.scales().any(|scale| same_rows(&best, row, scale, row)));
    }
}

pub fn the_nearest_are_summed_in_f64_too(backend: BackendChoice) {
    let (engine, cloud, mut config) = (open(backend), surveyed(500), knn(&[10]));
    let is_double = engine.limits().f64;
    config.precision = if is_double { Precision::F64 } else { Precision::F32 };
    let features = checked_run(&engine, &config, &cloud);
    for row in 0..100 {
        let offset = |other: usize| [0, 1, 2].map(|axis| cloud[other][axis] - cloud[row][axis]);
        let offsets: Vec<_> =
            nearest_rows(&cloud, &cloud[row], 10).into_iter().map(offset).collect();
        let mean = |of: &dyn Fn(&[f64; 3]) -> f64| offsets.iter().map(of).sum::<f64>() / 10.0;
        let expected =
            AXES.map(|(i, j)| mean(&|it| it[i] * it[j]) - mean(&|it| it[i]) * mean(&|it| it[j]));
        assert_near(at(&features, row, TENSOR), expected, if is_double { 1e-13 } else { 1e-5 });
    }
}

pub fn settings_that_do_not_go_together_are_refused(backend: BackendChoice) {
    type Change = fn(&mut Config);
    let changes: [(Change, &str); 8] = [
        (|it| it.knn = vec![0], "knn"),
        (|it| it.knn = vec![MAX_K + 1], "512"),
        (|it| it.knn = (1..100).collect(), "more than 64"),
        (|it| it.radii = vec![1.0, 2.0], "not several"),
        (|it| it.weight = Weight::Cubic, "must be constant"),
        (|it| it.best_k = true, "several values"),
        (|it| it.min_radius = Some(1.0), "no `min_radius`"),
        (|it| (it.propagate, it.fields) = (true, vec![Field::Tensor]), "the field `normal`"),
    ];
    for (change, message) in changes {
        let mut config = knn(&[10]);
        change(&mut config);
        let error = Tensor::new(&open(backend), &config).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
