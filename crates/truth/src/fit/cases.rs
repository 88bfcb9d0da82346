//! The built-in cases of the fit, and its snapshot text.

use hitcube_stages::fit::{
    Candidates, Config, Detector, FieldPolynomial, Fit, Fits, Hit, Precision, Status,
};

use super::{Roads, Simulator};
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The roads that a snapshot spells out. A digest stands for all.
const SHOWN_ROADS: usize = 10;

/// A case of the fit.
pub fn case(name: &str, input: Candidates, config: Config, detector: Detector) -> Case<Fit> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: config.precision == Precision::F64,
        build: Box::new(move |engine| Fit::new(engine, &config, &detector)),
    }
}

impl Simulator {
    /// A solenoid so short that its field falls by 2.5% over 50 cm of its axis.
    pub fn short_solenoid() -> FieldPolynomial {
        let mut field = FieldPolynomial::default();
        (field.bz[4], field.bz[7], field.bz[9]) = (5e-6, 5e-6, -1e-5);
        (field.bx[6], field.by[8]) = (1e-5, 1e-5);
        (field.bx[0], field.by[0]) = (0.01, -0.02);
        field
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let tracks = |simulator: &Simulator| -> Vec<Vec<Hit>> {
        (0..500).map(|number| simulator.track(number).0).collect()
    };
    let plain = Simulator::default();
    let roads = Roads::of_tracks(7, &tracks(&plain)).candidates().expect("the roads are sound");
    let mut double = plain.config.clone();
    double.precision = Precision::F64;

    let mut varied = Simulator { correlation: 0.6, ragged: true, ..Simulator::default() };
    (varied.config.bz, varied.config.beam, varied.config.field_polynomial) =
        (2.0, [0.1, -0.2], Some(Simulator::short_solenoid()));
    (varied.config.cuts.hit_chi2, varied.config.cuts.qpt) = (Some(10.0), Some(8.0));
    let mut lists = tracks(&varied);
    lists[50].truncate(2);
    lists[100][0].covariance[0] = 0.0;
    lists[150][1] = lists[150][0];
    let (mut vacuum, mut smoothed) =
        (Simulator { ragged: true, ..Simulator::default() }, plain.config.clone());
    (vacuum.config.material, smoothed.outliers) = (false, Some(15.0));
    let mut strays = tracks(&plain)[..150].to_vec();
    strays
        .iter_mut()
        .step_by(3)
        .zip(0..)
        .for_each(|(hits, turn)| hits[turn % 4].position[1 + turn % 2] += 0.1);
    vec![
        Box::new(case(
            "fit_vacuum",
            Candidates::from_lists(tracks(&vacuum)),
            vacuum.config,
            Detector::its2(),
        )),
        Box::new(case("fit_outliers", Candidates::from_lists(strays), smoothed, Detector::its2())),
        Box::new(case("fit_roads", roads.clone(), plain.config, Detector::its2())),
        Box::new(case("fit_roads_f64", roads, double, Detector::its2())),
        Box::new(case("fit_lists", Candidates::from_lists(lists), varied.config, Detector::its2())),
    ]
}

impl Snapshot for Fits {
    fn snapshot(&self) -> String {
        let count = |status: Status| self.iter().filter(|fit| fit.status() == status).count();
        let counts = Status::ALL
            .iter()
            .filter(|&&status| count(status) > 0)
            .map(|&status| format!("{} {}", count(status), status.name()));
        let digest = digest(self.iter().flat_map(|fit| [fit.status() as u32, fit.ndf()]));
        let mut lines =
            vec![format!("{}, digest {digest:08x}", counts.collect::<Vec<_>>().join(", "))];
        let residuals = || self.iter().flat_map(|fit| fit.residuals());
        if let Some(first) = residuals().next() {
            let outliers = residuals().filter(|it| it.is_outlier()).map(|it| it.hit() as u32);
            let digest = crate::case::digest(outliers.clone());
            lines.push(format!(
                "{} outliers, digest {digest:08x} | first pulls {:.3?}",
                outliers.count(),
                first.pulls()
            ));
        }
        for (road, fit) in self.iter().enumerate().step_by(self.len().div_ceil(SHOWN_ROADS).max(1))
        {
            let ([y, z, snp, tgl, qpt], beam) = (fit.inner().parameters, fit.beam().parameters);
            lines.push(format!(
                "  road {road}: {}, ndf {} | chi2 {:.2} y {y:.4} z {z:.4} snp {snp:.5} tgl {tgl:.5} qpt {qpt:.4} +- {:.4} impact {:.4}",
                fit.status().name(), fit.ndf(), fit.chi2(), fit.inner().sigmas()[4], beam[0]
            ));
        }
        lines.join("\n")
    }
}
