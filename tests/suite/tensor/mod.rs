//! The tensor stage against brute force and its reference, on clouds that trip other programs.

pub mod data;
mod nearest;
mod orientation;
pub mod pipeline;
mod scales;

use hitcube::tensor::{Centre, Cloud, Config, Features, Field, Precision, Tensor, Values, Weight};
use hitcube::{BackendChoice, Compare, Engine, EngineOptions, Stage};
use hitcube_truth::tensor::survey;
use proptest::collection::vec;
use proptest::prelude::*;

use self::nearest::*;
use self::orientation::*;
use self::scales::*;
use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    every_weight_and_centre_matches_brute_force,
    eigenvectors_rebuild_the_tensor,
    lines_planes_and_volumes_have_their_textbook_shapes,
    any_number_of_points_fills_the_lanes_and_blocks_rightly,
    fragments_change_nothing_even_at_a_round_radius,
    a_tile_with_its_halo_gets_the_whole_clouds_floats,
    lone_points_get_nan_and_stop_nothing,
    distance_from_the_origin_its_sign_and_the_unit_change_nothing,
    flat_grids_along_the_axes_get_their_normals,
    a_diagonal_tensor_gives_falling_values_with_the_right_axes,
    normals_turn_to_the_viewpoint,
    far_outliers_cost_nothing,
    five_thousand_identical_points_finish,
    memory_does_not_grow_with_the_neighbours,
    precisions_agree_or_say_why_not,
    a_bad_radius_is_refused,
    lists_are_those_of_brute_force_with_ties_by_coordinates,
    any_number_of_points_and_any_k_fill_the_tree_rightly,
    more_ties_than_a_queue_logs_change_no_list,
    density_piles_and_strays_change_no_list,
    batches_order_and_tiles_change_no_bit,
    a_least_radius_adds_all_points_within_it,
    the_best_k_has_the_least_entropy,
    the_nearest_are_summed_in_f64_too,
    settings_that_do_not_go_together_are_refused,
    propagated_normals_point_out_of_a_sphere_and_a_torus,
    each_normal_faces_its_own_sensor,
    each_scale_is_what_it_would_be_alone,
    queries_are_no_ones_neighbours,
    a_distant_query_gets_the_shape_of_its_neighbours,
    a_pile_is_summed_once_with_its_size,
    distances_densities_and_roughness_have_their_textbook_values,
];

pub fn config(radius: f64) -> Config {
    let mut config = Config::default();
    // The later fields take the general kernel, which `scales` tests.
    (config.radius, config.fields) =
        (Some(radius), Field::ALL[..=Field::Surface as usize].to_vec());
    config
}

pub fn knn(ks: &[u32]) -> Config {
    let mut config = Config::default();
    (config.knn, config.fields, config.lists) = (ks.to_vec(), Field::ALL.to_vec(), true);
    config
}

pub fn distance(a: &[f64; 3], b: &[f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

/// The rows of the `k` nearest finite points, in `f64`. Ties go by coordinates, and then by row.
pub fn nearest_rows(cloud: &Cloud, own: &[f64; 3], k: usize) -> Vec<usize> {
    let all = cloud.iter().enumerate().map(|(row, point)| (distance(point, own), *point, row));
    let mut all: Vec<_> = all.filter(|it| it.0.is_finite()).collect();
    let order = |a: &(f64, [f64; 3], usize), b: &_| a.partial_cmp(b).unwrap();
    if k < all.len() {
        all.select_nth_unstable_by(k, order);
        all.truncate(k);
    }
    all.sort_by(order);
    all.into_iter().map(|it| it.2).collect()
}

/// Whether all columns of two rows have the same bits.
pub fn same_rows(ours: &Features, row: usize, theirs: &Features, other: usize) -> bool {
    let bits = |it: &Features, row, name| Some(at(it, row, [name])[0]).filter(|it| !it.is_nan());
    ours.neighbours()[row] == theirs.neighbours()[other]
        && ours.column_names().all(|name| bits(ours, row, name) == bits(theirs, other, name))
}

/// The stage's features, which must agree with the reference's.
pub fn checked_run(engine: &Engine, config: &Config, cloud: &Cloud) -> Features {
    checked(&Tensor::new(engine, config).unwrap(), cloud)
}

#[track_caller]
pub fn checked(stage: &Tensor, cloud: &Cloud) -> Features {
    let features = stage.run(cloud).unwrap();
    let comparison = features.compare(&stage.reference(cloud).unwrap());
    assert!(comparison.agrees(), "{comparison:?}");
    features
}

pub fn at<const N: usize>(features: &Features, row: usize, names: [&str; N]) -> [f64; N] {
    let first = row * features.column_names().count();
    let column = |name| features.column_names().position(|other| other == name).unwrap();
    names.map(|name| match features.values() {
        Values::F16(values) => values[first + column(name)].into(),
        Values::F32(values) => values[first + column(name)].into(),
        Values::F64(values) => values[first + column(name)],
        _ => unreachable!("a new precision"),
    })
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N], tolerance: f64) {
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} for {expected:?}"
    );
}

pub const TENSOR: [&str; 6] = ["xx", "xy", "yy", "xz", "yz", "zz"];
const AXES: [(usize, usize); 6] = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)];
pub const NORMAL: [&str; 3] = ["nx", "ny", "nz"];
const EIGENVALUES: [&str; 3] = ["eigenvalue1", "eigenvalue2", "eigenvalue3"];

/// The points from `-half` to `half` times `step` on each axis. The middle row is the origin.
fn lattice(half: [i32; 3], step: [f64; 3]) -> Cloud {
    let along =
        |axis: usize| (-half[axis]..=half[axis]).map(move |index| f64::from(index) * step[axis]);
    along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z]))).collect()
}

fn surveyed(points: usize) -> Cloud {
    survey(points, 2).iter().map(|sample| sample.position).collect()
}

fn textbook_weight(weight: Weight, u: f64) -> f64 {
    let term = |knot: f64, reach: f64, power| (knot - reach * u).max(0.0).powi(power);
    match weight {
        Weight::Constant => 1.0,
        Weight::Linear => 1.0 - u,
        Weight::Quadratic => 1.0 - u * u,
        Weight::InverseSquare => {
            if u == 0.0 {
                0.0
            } else {
                u.powi(-2)
            }
        }
        Weight::Cubic => term(2.0, 2.0, 3) - 4.0 * term(1.0, 2.0, 3),
        Weight::Quartic => term(2.5, 2.5, 4) - 5.0 * term(1.5, 2.5, 4) + 10.0 * term(0.5, 2.5, 4),
        _ => term(3.0, 3.0, 5) - 6.0 * term(2.0, 3.0, 5) + 15.0 * term(1.0, 3.0, 5),
    }
}

fn brute_force(cloud: &Cloud, row: usize, config: &Config) -> (u32, [f64; 6]) {
    let radius = config.radius.unwrap();
    let offsets = cloud.iter().map(|point| [0, 1, 2].map(|axis| point[axis] - cloud[row][axis]));
    let reach = |d: &[f64; 3]| d.iter().map(|part| part * part).sum::<f64>().sqrt() / radius;
    let near: Vec<_> = offsets
        .filter(|d| reach(d) <= 1.0)
        .map(|d| (textbook_weight(config.weight, reach(&d)), d))
        .collect();
    let total = near.iter().map(|(weight, _)| weight).sum::<f64>().max(f64::MIN_POSITIVE);
    let mean = |value: &dyn Fn(&[f64; 3]) -> f64| {
        near.iter().map(|(weight, d)| weight * value(d)).sum::<f64>() / total
    };
    let centre = [0, 1, 2]
        .map(|axis| if config.centre == Centre::Centroid { mean(&|d| d[axis]) } else { 0.0 });
    (near.len() as u32, AXES.map(|(i, j)| mean(&|d| (d[i] - centre[i]) * (d[j] - centre[j]))))
}

fn every_weight_and_centre_matches_brute_force(backend: BackendChoice) {
    use Weight::*;
    let engine = open(backend);
    let weights = prop::sample::select(vec![
        Constant,
        Linear,
        Quadratic,
        InverseSquare,
        Cubic,
        Quartic,
        Quintic,
    ]);
    let points = vec(prop::array::uniform3(-20..20i32), 1..150);
    for_all(
        60,
        (points, weights, any::<bool>(), 0.3..3.0f64),
        |(points, weight, about_point, radius)| {
            let cloud: Cloud = points
                .iter()
                .map(|point| point.map(|steps| f64::from(steps) / 8.0 + 5e6))
                .collect();
            let mut config = config(radius);
            config.weight = weight;
            config.centre = if about_point || weight == InverseSquare {
                Centre::Point
            } else {
                Centre::Centroid
            };
            let features = checked_run(&engine, &config, &cloud);
            for row in 0..cloud.len() {
                let (count, tensor) = brute_force(&cloud, row, &config);
                assert_eq!(features.neighbours()[row], count);
                assert_near(at(&features, row, TENSOR), tensor, 1e-6 * radius * radius);
            }
        },
    );
}

fn eigenvectors_rebuild_the_tensor(backend: BackendChoice) {
    let features = checked_run(&open(backend), &config(1.0), &surveyed(3000));
    let vector_names = [["e1x", "e1y", "e1z"], ["e2x", "e2y", "e2z"], ["e3x", "e3y", "e3z"]];
    for row in (0..features.len()).filter(|&row| features.neighbours()[row] >= 3) {
        let (values, vectors) =
            (at(&features, row, EIGENVALUES), vector_names.map(|names| at(&features, row, names)));
        let sum = |scales: [f64; 3]| {
            AXES.map(|(i, j)| (0..3).map(|k| scales[k] * vectors[k][i] * vectors[k][j]).sum())
        };
        assert_near(sum(values), at(&features, row, TENSOR), 2e-6 * values[0]);
        assert_near(sum([1.0; 3]), [1.0, 0.0, 1.0, 0.0, 0.0, 1.0], 2e-6);
        assert!(values[0] >= values[1] && values[1] >= values[2] && vectors[2][2] >= 0.0);
    }
}

fn lines_planes_and_volumes_have_their_textbook_shapes(backend: BackendChoice) {
    for (half, values, westin) in [
        ([400, 0, 0], [1.0 / 3.0, 0.0, 0.0], [1.0, 0.0, 0.0]),
        ([20, 20, 0], [0.25, 0.25, 0.0], [0.0, 1.0, 0.0]),
        ([7, 7, 7], [0.2; 3], [0.0, 0.0, 1.0]),
    ] {
        let cloud = lattice(half, [1.0 / (f64::from(half[0]) + 0.3); 3]);
        let features = checked_run(&open(backend), &config(1.0), &cloud);
        assert_near(at(&features, cloud.len() / 2, EIGENVALUES), values, 0.005);
        assert_near(
            at(&features, cloud.len() / 2, ["westin_linear", "westin_planar", "westin_spherical"]),
            westin,
            1e-4,
        );
    }
}

fn any_number_of_points_fills_the_lanes_and_blocks_rightly(backend: BackendChoice) {
    let engine = open(backend);
    for edge in [1, 8, 16, 64, 256, 2048, 4096, 32_768] {
        for len in edge - 1..=edge + 1 {
            assert_eq!(
                checked_run(&engine, &config(if len < 300 { 4.0 } else { 0.5 }), &surveyed(len))
                    .len(),
                len
            );
        }
    }
    let mut counts_alone = config(1.0);
    counts_alone.fields.clear();
    assert_eq!(checked_run(&engine, &counts_alone, &surveyed(100)).column_names().count(), 0);
}

fn fragments_change_nothing_even_at_a_round_radius(backend: BackendChoice) {
    let georeferenced =
        |point: [f64; 3]| [point[0] + 484_817.51, point[1] + 6_632_770.37, point[2] + 106.17];
    let cloud: Cloud = lattice([25, 25, 1], [0.01; 3]).into_iter().map(georeferenced).collect();
    let whole = checked_run(&open(backend), &config(0.05), &cloud);
    // 81 points in the own layer, 12 of them at exactly the radius, and 69 in each other.
    assert_eq!(whole.neighbours()[cloud.len() / 2], 81 + 2 * 69);
    let changes: [fn(&mut EngineOptions); 4] = [
        |options| options.batch_size = 1.try_into().ok(),
        |options| options.batch_size = 3000.try_into().ok(),
        |options| options.threads = 1.try_into().ok(),
        |options| options.buffer_bytes = 200_000.try_into().ok(),
    ];
    for change in changes {
        let cut =
            Tensor::new(&open_with(backend, change), &config(0.05)).unwrap().run(&cloud).unwrap();
        let comparison = cut.compare(&whole);
        assert_eq!((comparison.differing_rows, comparison.float_error), (0, 0.0));
    }
}

/// Rounding on a lattice that moved with the cloud would show in the last bits.
fn a_tile_with_its_halo_gets_the_whole_clouds_floats(backend: BackendChoice) {
    let (engine, cloud) = (open(backend), surveyed(3000));
    let middle = cloud.iter().map(|point| point[0]).sum::<f64>() / 3000.0;
    let rows: Vec<usize> = (0..cloud.len()).filter(|&row| cloud[row][0] < middle + 1.01).collect();
    let [whole, tile] = [cloud.clone(), rows.iter().map(|&row| cloud[row]).collect()]
        .map(|it| checked_run(&engine, &config(1.0), &it));
    for (position, &row) in rows.iter().enumerate().filter(|&(_, &row)| cloud[row][0] < middle) {
        assert_eq!(at(&tile, position, TENSOR), at(&whole, row, TENSOR));
    }
}

fn lone_points_get_nan_and_stop_nothing(backend: BackendChoice) {
    let lone = [
        [50.0, 0.0, 0.0],
        [f64::NAN, 0.0, 0.0],
        [60.0, 0.0, 0.0],
        [60.5, 0.0, 0.0],
        [0.0, f64::INFINITY, 0.0],
    ];
    let features = checked_run(
        &open(backend),
        &config(1.0),
        &[&lone[..], &lattice([1, 1, 0], [0.3; 3])].concat(),
    );
    assert_eq!(features.neighbours()[..6], [1, 0, 2, 2, 0, 9]);
    assert!((0..5).all(|row| {
        at(&features, row, ["nz", "linearity", "eigenvalue1"]).iter().all(|value| value.is_nan())
    }));
    assert_near(at(&features, 2, ["xx"]), [0.0625], 1e-7);
    assert!((5..14).all(|row| at(&features, row, NORMAL) == [0.0, 0.0, 1.0]));
}

fn distance_from_the_origin_its_sign_and_the_unit_change_nothing(backend: BackendChoice) {
    let slope: Cloud =
        lattice([12, 12, 0], [0.25; 3]).into_iter().map(|[x, y, _]| [x, y, 0.75 * x]).collect();
    let counts = checked_run(&open(backend), &config(0.9), &slope).neighbours().to_vec();
    for (shift, unit) in [(6.6e6, 1.0), (-6.6e6, 1.0), (-0.1, 1.0), (0.0, 1e-3), (4e8, 100.0)] {
        let cloud = slope.iter().map(|point| point.map(|value| value * unit + shift)).collect();
        let features = checked_run(&open(backend), &config(0.9 * unit), &cloud);
        assert_eq!(features.neighbours(), counts);
        (0..slope.len())
            .for_each(|row| assert_near(at(&features, row, NORMAL), [-0.6, 0.0, 0.8], 1e-5));
    }
}

/// Every point of such a grid shares a coordinate, which has broken trees too.
fn flat_grids_along_the_axes_get_their_normals(backend: BackendChoice) {
    for flat in 0..3 {
        let cloud = lattice([0, 1, 2].map(|axis| if axis == flat { 0 } else { 10 }), [0.1; 3]);
        let features = checked_run(&open(backend), &config(0.25), &cloud);
        let normal = [0, 1, 2].map(|axis| f64::from(axis == flat));
        assert!((0..cloud.len()).all(|row| at(&features, row, NORMAL) == normal));
        assert!(features.column("eigenentropy").unwrap().all(f64::is_finite));
    }
}

fn a_diagonal_tensor_gives_falling_values_with_the_right_axes(backend: BackendChoice) {
    for step in [
        [1.0, 2.0, 3.0],
        [1.0, 3.0, 2.0],
        [2.0, 1.0, 3.0],
        [2.0, 3.0, 1.0],
        [3.0, 1.0, 2.0],
        [3.0, 2.0, 1.0],
    ] {
        let features = checked_run(&open(backend), &config(4.0), &lattice([1; 3], step));
        assert_near(at(&features, 13, EIGENVALUES), [6.0, 8.0 / 3.0, 2.0 / 3.0], 1e-5);
        assert_near(
            at(&features, 13, NORMAL).map(f64::abs),
            step.map(|step| f64::from(step == 1.0)),
            1e-6,
        );
        assert_near(
            at(&features, 13, ["linearity", "planarity", "sphericity"]),
            [5.0 / 9.0, 3.0 / 9.0, 1.0 / 9.0],
            1e-6,
        );
    }
}

fn normals_turn_to_the_viewpoint(backend: BackendChoice) {
    for (height, up) in [(-0.001, -1.0), (0.001, 1.0), (-1e200, -1.0)] {
        let mut config = config(0.25);
        config.viewpoint = Some([3.0, -7.0, height]);
        let features = checked_run(&open(backend), &config, &lattice([5, 5, 0], [0.1; 3]));
        assert!(features.column("nz").unwrap().all(|nz| nz == up));
    }
}

fn far_outliers_cost_nothing(backend: BackendChoice) {
    let (engine, cloud) = (
        open_with(backend, |options| options.buffer_bytes = 1_000_000.try_into().ok()),
        surveyed(2000),
    );
    let alone = checked_run(&engine, &config(1.0), &cloud);
    for outlier in [[0.0; 3], [5e5, 6.64e6, 9e3], [1e12; 3], [-3e38, 3e38, 0.0], [f64::MAX; 3]] {
        let features = checked_run(&engine, &config(1.0), &[&cloud[..], &[outlier; 2]].concat());
        assert_eq!(features.neighbours(), [alone.neighbours(), &[2, 2]].concat());
    }
}

fn five_thousand_identical_points_finish(backend: BackendChoice) {
    let mut cloud = vec![[0.0, -0.0, 0.0]; 5000];
    cloud.push([0.3, 0.0, 0.0]);
    let apart = checked_run(&open(backend), &config(0.25), &cloud);
    assert!(apart.neighbours()[..5000].iter().all(|&count| count == 5000));
    assert!(at(&apart, 0, TENSOR) == [0.0; 6] && at(&apart, 0, ["planarity"])[0].is_nan());
    // From outside, the pile is 5,000 equal terms, whose rounding errors do not cancel.
    let together = checked_run(&open(backend), &config(0.4), &cloud);
    assert_near(
        at(&together, 5000, TENSOR),
        brute_force(&cloud, 5000, &config(0.4)).1,
        1e-5 * 0.16,
    );
}

fn memory_does_not_grow_with_the_neighbours(backend: BackendChoice) {
    let engine = open_with(backend, |options| options.buffer_bytes = 500_000.try_into().ok());
    let features = checked_run(&engine, &config(100.0), &surveyed(3000));
    assert!(features.neighbours().iter().all(|&count| count == 3000));
}

fn precisions_agree_or_say_why_not(backend: BackendChoice) {
    let (engine, cloud, mut config) = (open(backend), surveyed(2000), config(1.0));
    let single = checked_run(&engine, &config, &cloud);
    config.precision = Precision::F16;
    let half = checked_run(&engine, &config, &cloud);
    assert!(matches!(half.values(), Values::F16(_)) && half.compare(&single).agrees());

    config.precision = Precision::F64;
    if !engine.limits().f64 {
        return assert!(
            Tensor::new(&engine, &config)
                .unwrap_err()
                .to_string()
                .contains("choose f32, or the cpu backend")
        );
    }
    let double = checked_run(&engine, &config, &cloud);
    for row in 0..100 {
        assert_near(at(&double, row, TENSOR), brute_force(&cloud, row, &config).1, 1e-14);
    }
}

fn a_bad_radius_is_refused(backend: BackendChoice) {
    let engine = open(backend);
    for radius in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(
            Tensor::new(&engine, &config(radius))
                .unwrap_err()
                .to_string()
                .contains("must be positive")
        );
    }
    let error = Tensor::new(&engine, &config(1e-9)).unwrap().run(&surveyed(20_000)).unwrap_err();
    assert!(error.to_string().contains("choose a larger radius"), "{error}");
}
