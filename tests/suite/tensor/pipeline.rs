//! The stage as a part of a pipeline: between a caller's kernels, and in the checks of every stage.

use hitcube::{BackendChoice, Stage, tensor};
use hitcube_truth as truth;

use crate::resident::{assert_holds, between_kernels, upload};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] =
    named![a_cloud_stays_on_the_device_at_any_scale, lists_and_scales_stay_on_the_device];

pub fn check_sample(check: &impl Check) {
    let cloud: tensor::Cloud =
        truth::tensor::survey(5000, 1).iter().map(|it| it.position).collect();
    let mut config = tensor::Config::default();
    config.fields.push(tensor::Field::Tensor);
    check.on(|engine| tensor::Tensor::new(engine, &config), &cloud[..]);
}

fn a_cloud_stays_on_the_device_at_any_scale(backend: BackendChoice) {
    let surveyed = truth::tensor::survey(3000, 1);
    for (unit, shift) in [(1.0, -9.0), (1.0, 40_000.0), (1e-9, -1e-8), (1e9, -7e12), (0.3, 0.0)] {
        let place = |at: [f64; 3]| {
            [0, 1, 2].map(|axis| {
                f64::from(((at[axis] - surveyed[0].position[axis]) * unit + shift) as f32)
            })
        };
        let cloud: tensor::Cloud = surveyed.iter().map(|sample| place(sample.position)).collect();
        let (engine, mut config) = (open(backend), tensor::Config::default());
        (config.radius, config.viewpoint) = (Some(1.1 * unit), Some([shift; 3]));
        let stage = tensor::Tensor::new(&engine, &config).unwrap();
        let position =
            [0, 1, 2].map(|axis| upload(&engine, cloud.iter().map(|point| point[axis] as f32)));
        let (results, features) = between_kernels(
            &stage,
            || stage.adopt(position.each_ref()),
            |it| it.column("nz").unwrap(),
        );
        let expected = stage.run(&cloud).unwrap();
        assert!(
            features.neighbours() == expected.neighbours()
                && features.neighbours().iter().sum::<u32>() > 30_000
        );
        assert_holds::<u32>(results.column("neighbours"), expected.neighbours().iter().copied());
        for name in ["nx", "planarity"] {
            assert_holds::<f32>(results.column(name), expected.column(name).unwrap());
        }
    }
}

fn lists_and_scales_stay_on_the_device(backend: BackendChoice) {
    let near_origin = |at: [f64; 3]| {
        [at[0] - 484_000.0, at[1] - 6_632_000.0, at[2]].map(|it| f64::from(it as f32))
    };
    let cloud: tensor::Cloud = super::surveyed(3000).into_iter().map(near_origin).collect();
    let (engine, mut config) = (open(backend), super::knn(&[5, 9]));
    config.viewpoint = Some([8.0, 8.0, 104.0]);
    let stage = tensor::Tensor::new(&engine, &config).unwrap();
    let position =
        [0, 1, 2].map(|axis| upload(&engine, cloud.iter().map(|point| point[axis] as f32)));
    let (results, _) = between_kernels(
        &stage,
        || stage.adopt(position.each_ref()),
        |it| it.column("distances").unwrap(),
    );
    let expected = stage.run(&cloud).unwrap();
    assert_holds::<u32>(results.column("indices"), expected.indices().iter().copied());
    assert_holds::<f32>(results.column("distances"), expected.distances().iter().copied());
    assert_holds::<f32>(results.column("nz_k9"), expected.column("nz_k9").unwrap());
}
