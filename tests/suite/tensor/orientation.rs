//! Which way normals point: towards sensors, or as their neighbours' do.

use std::f64::consts::{PI, TAU};

use hitcube::tensor::{Cloud, Config, Features, Tensor};
use hitcube::{BackendChoice, Stage};

use super::{NORMAL, at, checked, checked_run, config, knn, lattice};
use crate::{open, open_with};

/// Points with noise on a torus whose ring has the radius `ring`, and their outward normals. A ring
/// of 0 gives a sphere.
fn torus(count: usize, ring: f64, shift: f64) -> (Cloud, Cloud) {
    let mut state = 1u64;
    let mut uniform = move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let point = |_| {
        let (sin, cos) = (TAU * uniform()).sin_cos();
        let latitude =
            if ring > 0.0 { TAU * uniform() } else { (2.0 * uniform() - 1.0).acos() - PI / 2.0 };
        let normal = [latitude.cos() * cos, latitude.cos() * sin, latitude.sin()];
        let tube = 1.0 + 0.01 * uniform();
        (
            [
                ring * cos + tube * normal[0] + shift,
                ring * sin + tube * normal[1],
                tube * normal[2],
            ],
            normal,
        )
    };
    (0..count).map(point).unzip()
}

fn outward(features: &Features, normals: &Cloud) -> usize {
    let along = |row: usize| {
        (0..3).map(|axis| at(features, row, NORMAL)[axis] * normals[row][axis]).sum::<f64>()
    };
    (0..normals.len()).filter(|&row| along(row) > 0.0).count()
}

pub fn propagated_normals_point_out_of_a_sphere_and_a_torus(backend: BackendChoice) {
    let (sphere, ring) = (torus(1500, 0.0, 20.0), torus(4000, 2.5, 0.0));
    let (mut cloud, normals) = ([sphere.0, ring.0].concat(), [sphere.1, ring.1].concat());
    cloud.extend([[f64::NAN; 3]].into_iter().chain([[50.0; 3]; 20]));
    let mut config = Config::default();
    config.knn = vec![10, 16];
    assert!(outward(&checked_run(&open(backend), &config, &cloud), &normals) < 3000);
    config.propagate = true;
    let engine = open_with(backend, |options| options.batch_size = 1000.try_into().ok());
    for scale in checked_run(&engine, &config, &cloud).scales() {
        assert_eq!(outward(scale, &normals), normals.len());
    }
}

pub fn each_normal_faces_its_own_sensor(backend: BackendChoice) {
    let cloud = lattice([8, 8, 0], [0.1; 3]);
    let height = |row: usize| [-1e-3, 1e200, f64::NAN, -1e200][row % 4];
    let sensors: Cloud = (0..cloud.len()).map(|row| [3.0, -7.0, height(row)]).collect();
    let engine = open_with(backend, |options| options.batch_size = 100.try_into().ok());
    for config in [config(0.25), knn(&[9])] {
        let stage = Tensor::new(&engine, &config).unwrap().facing(sensors.clone()).unwrap();
        let expected = (0..cloud.len()).map(|row| if height(row) < 0.0 { -1.0 } else { 1.0 });
        assert!(checked(&stage, &cloud).column("nz").unwrap().eq(expected));
        assert!(stage.run(&cloud[1..]).unwrap_err().to_string().contains("289 for 288 points"));
    }
}
