//! The tensor stage on real scans, against brute force and jakteristics, and real files.

use std::path::{Path, PathBuf};

use hitcube::tensor::{Centre, Cloud, Config, Tensor, Weight};
use hitcube::{BackendChoice, Compare, Stage};
use hitcube_io::cloud::{CloudFile, CloudWriter};

use super::{NORMAL, TENSOR, at, checked_run, config, distance, knn, nearest_rows};
use crate::expected::{Row, expected_rows};
use crate::{OnBackend, Once, data_folder, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    an_airborne_scan_matches,
    a_sweep_matches,
    fragments_change_no_count_at_a_round_radius,
    the_nearest_are_those_of_brute_force
];
pub const ONCE: &[Once] = named![every_sample_round_trips_in_its_own_format];

fn cloud_path(name: &str) -> PathBuf {
    data_folder().expect("HITCUBE_DATA is set").join("cloud").join(name)
}

fn points(name: &str) -> Cloud {
    CloudFile::read(&cloud_path(name), &Default::default()).unwrap().points(&[]).unwrap()
}

fn expected(name: &str) -> Vec<Row> {
    expected_rows(&format!("cloud/expected/{name}.csv"))
}

fn assert_matches(backend: BackendChoice, file: &str, radius: f64) {
    let (engine, cloud, name) = (open(backend), points(file), file.split('.').next().unwrap());
    let exact = expected(&format!("{name}.tensor"));
    let mut worst_tensor: f64 = 0.0;
    for (prefix, centre, weight) in [
        ("s", Centre::Point, Weight::Constant),
        ("w", Centre::Point, Weight::Quadratic),
        ("c", Centre::Centroid, Weight::Constant),
    ] {
        let mut config = config(radius);
        (config.centre, config.weight, config.fields) =
            (centre, weight, vec!["tensor".parse().unwrap()]);
        let features = Tensor::new(&engine, &config).unwrap().run(&cloud).unwrap();
        for row in &exact {
            let index = row["index"] as usize;
            assert_eq!(f64::from(features.neighbours()[index]), row["count"], "point {index}");
            for (found, component) in at(&features, index, TENSOR).into_iter().zip(TENSOR) {
                let error = (found - row[&format!("{prefix}_{component}")]).abs() / radius.powi(2);
                assert!(error <= 1e-5, "point {index}: {prefix}_{component} is off by {error}");
                worst_tensor = worst_tensor.max(error);
            }
        }
    }

    let features = checked_run(&engine, &config(radius), &cloud);
    let (mut worst_shape, mut worst_angle, mut normals): (f64, f64, usize) = (0.0, 0.0, 0);
    let has_shape = |row: &&Row| row["number_of_neighbors"] >= 3.0 && row["eigenvalue1"] > 0.0;
    for row in expected(&format!("{name}.jakteristics")).iter().filter(has_shape) {
        let index = row["index"] as usize;
        for shape in [
            "linearity",
            "planarity",
            "sphericity",
            "anisotropy",
            "surface_variation",
            "pca1",
            "pca2",
        ] {
            let error = (at(&features, index, [shape])[0] - row[shape]).abs();
            assert!(error <= 1e-3, "point {index}: {shape} is off by {error}");
            worst_shape = worst_shape.max(error);
        }
        if row["eigenvalue2"] - row["eigenvalue3"] >= 0.05 * row["eigenvalue1"] {
            let (ours, theirs) = (at(&features, index, NORMAL), NORMAL.map(|name| row[name]));
            let cross =
                [(1, 2), (2, 0), (0, 1)].map(|(i, j)| ours[i] * theirs[j] - ours[j] * theirs[i]);
            let angle =
                cross.iter().map(|part| part * part).sum::<f64>().sqrt().asin().to_degrees();
            assert!(angle <= 0.1, "point {index}: the normal is off by {angle} degrees");
            (worst_angle, normals) = (worst_angle.max(angle), normals + 1);
        }
    }
    assert!(exact.len() == 2000 && normals > 1000);
    println!(
        "{backend}, {file}: tensors within {worst_tensor:.1e} r², shapes {worst_shape:.1e}, normals {worst_angle:.1e} degrees"
    );
}

fn an_airborne_scan_matches(backend: BackendChoice) {
    assert_matches(backend, "ign_fields.laz", 1.125);
}

fn a_sweep_matches(backend: BackendChoice) {
    assert_matches(backend, "lidar_sweep.ply", 0.25);
}

fn fragments_change_no_count_at_a_round_radius(backend: BackendChoice) {
    let (cloud, mut config) = (points("ign_reunion_utm.laz"), Config::default());
    config.radius = Some(1.0);
    let whole = checked_run(&open(backend), &config, &cloud);
    let in_pieces = checked_run(
        &open_with(backend, |options| options.batch_size = 4000.try_into().ok()),
        &config,
        &cloud,
    );
    assert_eq!(in_pieces.compare(&whole).float_error, 0.0);
    let centimetres: Vec<[i64; 3]> =
        cloud.iter().map(|point| point.map(|value| (value * 100.0).round() as i64)).collect();
    for (own, &count) in centimetres.iter().zip(whole.neighbours()).step_by(20) {
        let is_near = |other: &&[i64; 3]| {
            (0..3).map(|axis| (other[axis] - own[axis]).pow(2)).sum::<i64>() <= 100 * 100
        };
        assert_eq!(centimetres.iter().filter(is_near).count(), count as usize);
    }
}

/// All indices equal the reference's, and so each other backend's.
fn the_nearest_are_those_of_brute_force(backend: BackendChoice) {
    for file in ["ign_fields.laz", "lidar_sweep.ply"] {
        let (cloud, mut worst) = (points(file), 0.0f64);
        let rows = (0..cloud.len()).step_by(cloud.len() / 200);
        let exact: Vec<_> = rows.map(|row| (row, nearest_rows(&cloud, &cloud[row], 50))).collect();
        let mut config = knn(&[50]);
        config.fields.clear();
        let expected = Tensor::new(&open(backend), &config).unwrap().reference(&cloud).unwrap();
        for k in [10, 20, 50] {
            config.knn = vec![k as u32];
            let found = Tensor::new(&open(backend), &config).unwrap().run(&cloud).unwrap();
            assert!(
                found.indices().chunks(k).eq(expected.indices().chunks(50).map(|list| &list[..k]))
            );
            for (row, nearest) in &exact {
                for (&ours, &other) in found.distances()[row * k..][..k].iter().zip(nearest) {
                    worst = worst.max(
                        (f64::from(ours) - distance(&cloud[*row], &cloud[other])).abs()
                            / f64::from(ours).max(0.1),
                    );
                }
            }
        }
        assert!(worst < 3e-7, "{worst}");
        println!("{backend}, {file}: distances within {worst:.1e}");
    }
}

/// Every attribute of a file, as the lines of a CSV.
fn as_text(path: &Path, folder: &Path) -> Vec<String> {
    let csv = folder.join("view.csv");
    CloudWriter::create(&csv)
        .unwrap()
        .write(&CloudFile::read(path, &Default::default()).unwrap(), None, &|_| ())
        .unwrap();
    std::fs::read_to_string(csv).unwrap().lines().map(str::to_owned).collect()
}

fn every_sample_round_trips_in_its_own_format() {
    let (folder, mut config) = (tempfile::tempdir().unwrap(), Config::default());
    config.fields = vec!["planarity".parse().unwrap()];
    let stage = Tensor::new(&open(BackendChoice::Auto), &config).unwrap();
    let samples: Vec<PathBuf> = std::fs::read_dir(cloud_path("formats"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(samples.len(), 14);
    for sample in samples {
        let copy =
            folder.path().join(sample.file_name().unwrap().to_string_lossy().replace(".copc", ""));
        let extend = |from: &Path| {
            let file = CloudFile::read(from, &Default::default()).unwrap();
            let features = stage.run(&file.points(&[]).unwrap()).unwrap();
            CloudWriter::create(&copy).unwrap().write(&file, Some(&features), &|_| ()).unwrap()
        };
        let is_hint = |warning: &hitcube_io::Message| warning.to_string().contains("PDAL");
        assert!(extend(&sample).iter().all(is_hint), "{sample:?}");
        let (before, after, bytes) = (
            as_text(&sample, folder.path()),
            as_text(&copy, folder.path()),
            std::fs::read(&copy).unwrap(),
        );
        assert_eq!(after[0], before[0].clone() + ",neighbours,planarity");
        assert!(
            before.len() == after.len()
                && before.iter().zip(&after).all(|(old, new)| new.starts_with(&format!("{old},"))),
            "{sample:?}"
        );
        // A second run replaces its own fields.
        let replaced = extend(&copy).iter().filter(|it| !is_hint(it)).count();
        assert!(replaced == 2 && std::fs::read(&copy).unwrap() == bytes, "{sample:?}");
    }
}
