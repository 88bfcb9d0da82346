//! The stage as a part of a pipeline: between a caller's kernels, and in the checks of every stage.

use hitcube::interop::Segments;
use hitcube::{BackendChoice, Stage, fit};
use hitcube_core::BufferInternals;
use hitcube_truth as truth;

use crate::resident::{assert_holds, between_kernels, upload};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![fits_stay_on_the_device];

pub fn check_sample(check: &impl Check) {
    let simulator = truth::fit::Simulator::default();
    let roads = fit::Candidates::from_lists((0..500).map(|number| simulator.track(number).0));
    check.on(|engine| fit::Fit::new(engine, &simulator.config, &fit::Detector::its2()), &roads);
}

fn fits_stay_on_the_device(backend: BackendChoice) {
    let simulator = truth::fit::Simulator { ragged: true, ..Default::default() };
    let mut lists: Vec<Vec<fit::Hit>> = (0..333).map(|number| simulator.track(number).0).collect();
    (lists[7], lists[9][0].layer) = (lists[7].repeat(30), 99);
    for precision in [fit::Precision::F32, fit::Precision::F64] {
        let (engine, mut config) = (open(backend), simulator.config.clone());
        config.precision = precision;
        if precision == fit::Precision::F64 && !engine.limits().f64 {
            continue;
        }
        let stage = fit::Fit::new(&engine, &config, &fit::Detector::its2()).unwrap();
        let hits = || lists.iter().flatten();
        let roads =
            Segments::from_counts(&upload(&engine, lists.iter().map(|list| list.len() as u32)))
                .unwrap();
        let (layer, alpha) = (
            upload(&engine, hits().map(|hit| hit.layer)),
            upload(&engine, hits().map(|hit| hit.alpha)),
        );
        let position = [0, 1, 2].map(|axis| upload(&engine, hits().map(|hit| hit.position[axis])));
        let covariance =
            [0, 1, 2].map(|axis| upload(&engine, hits().map(|hit| hit.covariance[axis])));
        let adopt =
            || stage.adopt(&roads, &layer, &alpha, position.each_ref(), covariance.each_ref());
        let (results, fits) =
            between_kernels(&stage, adopt, |it| it.column::<u32>("ndf").unwrap().cast());
        assert!(fits == stage.run(&fit::Candidates::from_lists(lists.clone())).unwrap());
        assert_holds::<u32>(results.column("status"), fits.iter().map(|fit| fit.status() as u32));
        assert_holds::<u32>(results.column("ndf"), fits.iter().map(|fit| fit.ndf()));
        let expected = fits.iter().map(|fit| fit.outer().qpt());
        match precision {
            fit::Precision::F32 => assert_holds::<f32>(results.column("out_qpt"), expected),
            _ => assert_holds::<f64>(results.column("out_qpt"), expected),
        }
    }
}
