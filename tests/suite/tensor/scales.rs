//! Several scales, queries and piles, and the fields that need more than the tensor.

use hitcube::tensor::{Centre, Cloud, Config, Field, Precision, Tensor, Weight};
use hitcube::{BackendChoice, Compare, Stage};

use super::{
    TENSOR, assert_near, at, brute_force, checked, checked_run, config, distance, knn, lattice,
    same_rows, surveyed,
};
use crate::{open, open_with};

fn all_fields(radii: &[f64]) -> Config {
    let mut config = Config::default();
    (config.radii, config.fields) = (radii.to_vec(), Field::ALL.to_vec());
    config
}

pub fn each_scale_is_what_it_would_be_alone(backend: BackendChoice) {
    let (engine, cloud) = (open(backend), surveyed(1200));
    let together = checked_run(&engine, &knn(&[20, 5, 20]), &cloud);
    assert!(together.scales().map(|it| it.suffix()).eq(["_k5", "_k20"]));
    for scale in together.scales() {
        let alone = checked_run(&engine, &knn(&[scale.k().unwrap()]), &cloud);
        assert!((0..cloud.len()).all(|row| same_rows(scale, row, &alone, row)));
        assert!(
            together
                .column(&format!("xx{}", scale.suffix()))
                .unwrap()
                .eq(alone.column("xx").unwrap())
        );
    }

    // The largest has more neighbours than one list and one batch hold.
    let (mut several, mut one) = (all_fields(&[6.5, 0.5, 2.0]), config(6.5));
    (several.weight, one.weight) = (Weight::Cubic, Weight::Cubic);
    let together = checked_run(&engine, &several, &cloud);
    let (largest, alone) = (together.scales().last().unwrap(), checked_run(&engine, &one, &cloud));
    assert!((0..cloud.len()).all(|row| same_rows(&alone, row, largest, row)));
    assert!(largest.suffix() == "_r6.5" && largest.neighbours().iter().any(|&count| count > 300));
    for scale in together.scales() {
        one.radius = Some(scale.radius());
        for row in (0..cloud.len()).step_by(10) {
            let (count, tensor) = brute_force(&cloud, row, &one);
            assert_eq!(scale.neighbours()[row], count);
            assert_near(at(scale, row, TENSOR), tensor, 1e-6 * scale.radius().powi(2));
        }
    }

    // A hundred times smaller, a round radius still takes the pairs that lie exactly on it.
    let grid: Cloud =
        lattice([6, 6, 0], [0.01; 3]).into_iter().map(|it| it.map(|it| it + 484_817.51)).collect();
    assert_eq!(
        checked_run(&engine, &all_fields(&[0.05, 5.0]), &grid).neighbours()[grid.len() / 2],
        81
    );
}

pub fn queries_are_no_ones_neighbours(backend: BackendChoice) {
    let cloud = surveyed(1500);
    let mut queries: Cloud = cloud.iter().step_by(15).copied().collect();
    queries.extend([[f64::NAN; 3], [0.0; 3]].into_iter().chain([cloud[0]; 40]));
    let mut nearest = knn(&[8]);
    nearest.radius = Some(50.0);
    for config in [config(1.0), nearest] {
        let all = checked_run(&open(backend), &config, &cloud);
        let at_queries = |engine| {
            checked(&Tensor::new(&engine, &config).unwrap().at(queries.clone()).unwrap(), &cloud)
        };
        let found = at_queries(open(backend));
        for row in 0..100 {
            assert_eq!(found.neighbours()[row], all.neighbours()[15 * row]);
            assert_eq!(at(&found, row, TENSOR), at(&all, 15 * row, TENSOR));
        }
        assert!(found.neighbours()[100..102] == [0, 0] && at(&found, 101, ["xx"])[0].is_nan());
        let in_batches =
            at_queries(open_with(backend, |options| options.batch_size = 60.try_into().ok()));
        assert!(in_batches.compare(&found).agrees());
    }
}

pub fn a_distant_query_gets_the_shape_of_its_neighbours(backend: BackendChoice) {
    let (cloud, queries) = (lattice([2, 1, 0], [0.25; 3]), vec![[3e4, -1e4, 2e4]]);
    let stage = Tensor::new(&open(backend), &knn(&[15])).unwrap().at(queries).unwrap();
    let features = checked(&stage, &cloud);
    let names = ["eigenvalue1", "eigenvalue2", "eigenvalue3", "nz"];
    assert_near(at(&features, 0, names), [0.125, 0.125 / 3.0, 0.0, 1.0], 1e-6);
    assert_near(at(&features, 0, ["roughness"]), [2e4], 0.1);
}

pub fn a_pile_is_summed_once_with_its_size(backend: BackendChoice) {
    let (engine, mut cloud) = (open(backend), surveyed(400));
    let piles = [cloud[0], [cloud[0][0] + 0.01, cloud[0][1], cloud[0][2]]];
    cloud.extend((0..2400).map(|row| piles[row % 2]));
    let mut precise = all_fields(&[2.0]);
    precise.precision = if engine.limits().f64 { Precision::F64 } else { Precision::F32 };
    for settings in [config(2.0), precise] {
        let features = checked_run(&engine, &settings, &cloud);
        for row in 0..402 {
            let (count, tensor) = brute_force(&cloud, row, &config(2.0));
            assert_eq!(features.neighbours()[row], count);
            assert_near(at(&features, row, TENSOR), tensor, 4e-6);
        }
    }
    // Pair by pair, these would be 4e10.
    if engine.threads().is_some() {
        cloud.resize(200_000, piles[0]);
        for (config, least) in [(config(2.0), 199_000), (knn(&[10]), 10)] {
            assert!(
                Tensor::new(&engine, &config).unwrap().run(&cloud).unwrap().neighbours()[0]
                    >= least
            );
        }
    }
}

pub fn distances_densities_and_roughness_have_their_textbook_values(backend: BackendChoice) {
    use std::f64::consts::PI;
    let (mut cloud, own) = (lattice([1, 1, 0], [1.0; 3]), [0.0, 0.0, 0.25]);
    cloud[4] = own;
    let (farthest, sum) =
        (distance(&own, &cloud[0]), cloud.iter().map(|it| distance(it, &own)).sum::<f64>());
    let mut about_point = all_fields(&[2.0]);
    (about_point.centre, about_point.weight) = (Centre::Point, Weight::Quadratic);
    for (config, radius) in [(all_fields(&[2.0]), 2.0), (about_point, 2.0), (knn(&[9]), farthest)] {
        let stage = Tensor::new(&open(backend), &config).unwrap();
        let names = [
            "roughness",
            "height_range",
            "mean_distance",
            "kth_distance",
            "surface_density",
            "volume_density",
        ];
        let densities =
            |count: f64| [count / (PI * radius.powi(2)), count / (4.0 / 3.0 * PI * radius.powi(3))];
        let [surface, volume] = densities(9.0);
        assert_near(
            at(&checked(&stage, &cloud), 4, names),
            [0.25, 0.25, sum / 8.0, farthest, surface, volume],
            2e-6,
        );
        // As a query, the point is not among its neighbours.
        let others = [&cloud[..4], &cloud[5..]].concat();
        let [surface, volume] = densities(8.0);
        let found = checked(&stage.at(vec![own]).unwrap(), &others);
        assert_near(at(&found, 0, names), [0.25, 0.0, sum / 8.0, farthest, surface, volume], 2e-6);
    }
}
