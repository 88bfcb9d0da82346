//! The fit against an independent program in double precision, and on TrackML.

use hitcube::fit::{Config, Detector, Fit, Fits, Precision, State, Status};
use hitcube::{BackendChoice, Stage};
use hitcube_io::fit::{Input, Selection, Source, TrackMlEvent};
use hitcube_truth::fit::Score;

use super::{checked_run, is_positive_definite};
use crate::expected::{Row, expected_rows};
use crate::{OnBackend, Once, data_folder, named, open};

pub const ON_BACKEND: &[OnBackend] =
    named![every_road_matches_the_expected_fit, trackml_tracks_fit_with_their_known_resolution];
pub const ONCE: &[Once] = &[];

fn read(name: &str, detector: &Detector, selection: &Selection) -> Input {
    Source::of(&data_folder().unwrap().join("fit").join(name), &Default::default())
        .unwrap()
        .read(detector, selection, None, &Default::default())
        .unwrap()
}

/// The worst difference of a parameter in sigmas, of a sigma as a share, and of chi2.
///
/// The other program has a seed that misleads short roads. So the outer states of those are left out,
/// and roads of four hits whose curvature is near 0. With `only_settled`, so is all that depends on the
/// seed at all: every outer state, and every road of four hits.
fn worst_differences(fits: &Fits, expected: &[Row], only_settled: bool) -> [f64; 3] {
    assert_eq!(fits.len(), expected.len());
    let mut worst = [0.0f64; 3];
    for (fit, row) in fits.iter().zip(expected) {
        assert_eq!((fit.status(), f64::from(fit.ndf())), (Status::Ok, row["ndf"]));
        if fit.ndf() == 3 && (only_settled || row["in_qpt"].abs() < 8.0 * row["in_c14"].sqrt()) {
            continue;
        }
        let mut note = |kind: usize, error: f64| {
            worst[kind] = worst[kind].max(if error.is_nan() { f64::MAX } else { error.abs() })
        };
        note(2, fit.chi2() - row["chi2"]);
        note(0, (fit.beam().alpha - row["beam_alpha"]).sin() / fit.beam().sigmas()[2]);
        let states: [(&str, State); 3] =
            [("in", fit.inner()), ("out", fit.outer()), ("beam", fit.beam())];
        for (prefix, state) in states {
            assert!(is_positive_definite(&state));
            if prefix == "out" && (only_settled || fit.ndf() <= 5) {
                continue;
            }
            for (index, (name, element)) in
                [("y", 0), ("z", 2), ("snp", 5), ("tgl", 9), ("qpt", 14)].into_iter().enumerate()
            {
                let Some(value) = row.get(&format!("{prefix}_{name}")) else { continue };
                let sigma = row[&format!("{prefix}_c{element}")].sqrt();
                note(0, (state.parameters[index] - value) / sigma);
                note(1, state.sigmas()[index] / sigma - 1.0);
            }
            let pairs = (0..5).flat_map(|row| (0..=row).map(move |column| (row, column)));
            for (element, (i, j)) in pairs.enumerate().filter(|_| prefix != "beam") {
                note(
                    1,
                    (state.covariance[element] - row[&format!("{prefix}_c{element}")])
                        / (2.0 * state.sigmas()[i] * state.sigmas()[j]),
                );
            }
        }
    }
    worst
}

fn every_road_matches_the_expected_fit(backend: BackendChoice) {
    let engine = open(backend);
    for (name, material) in [("its_material", true), ("its_vacuum", false)] {
        let input = read(name, &Detector::its2(), &Selection::default());
        let (candidates, expected) = (
            input.tracks.into_candidates(1).unwrap(),
            expected_rows(&format!("fit/{name}/reference_f64.csv.gz")),
        );
        let mut config = Config::default();
        config.material = material;
        let stage = Fit::new(&engine, &config, &Detector::its2()).unwrap();
        let fits = checked_run(&stage, &candidates);
        let worst = worst_differences(&fits, &expected, false);
        println!("{name}: {worst:?}");
        assert!(worst[0] < 0.05 && worst[1] < 0.02 && worst[2] < 0.1, "{name}: {worst:?}");
        for (pull, spread) in
            Score::new(&fits, input.truths.as_ref().unwrap()).spreads().filter(|_| material)
        {
            assert!((0.95..1.06).contains(&spread.width), "{pull}: {spread:?}");
        }

        // In double precision little is left. In vacuum, errors are so small that it shows how
        // the two programs step over a hole.
        let allowed = if material { 1e-3 } else { 0.05 };
        config.precision = Precision::F64;
        let in_double = Fit::new(&engine, &config, &Detector::its2())
            .map(|stage| stage.run(&candidates).unwrap());
        assert_eq!(in_double.is_ok(), engine.limits().f64);
        for fits in in_double.into_iter().chain([stage.reference(&candidates).unwrap()]) {
            let worst = worst_differences(&fits, &expected, material);
            assert!(worst.iter().all(|&difference| difference < allowed), "{name}: {worst:?}");
        }
    }
}

fn trackml_tracks_fit_with_their_known_resolution(backend: BackendChoice) {
    let selection = Selection {
        layers: Some(7),
        min_hits: 7,
        min_pt: Some(0.5),
        max_tgl: Some(1.175),
        ..Selection::default()
    };
    let (input, mut config) =
        (read("trackml", &TrackMlEvent::detector(), &selection), Config::default());
    config.bz = TrackMlEvent::FIELD;
    let stage = Fit::new(&open(backend), &config, &TrackMlEvent::detector()).unwrap();
    let fits = checked_run(&stage, &input.tracks.into_candidates(1).unwrap());
    let resolution = Score::new(&fits, &input.truths.unwrap()).resolution().unwrap();
    assert!(
        fits.len() == 455 && resolution.count == 455 && resolution.central_width <= 0.019,
        "{resolution:?}"
    );

    let everything = read("trackml", &TrackMlEvent::detector(), &Selection::default());
    checked_run(&stage, &everything.tracks.into_candidates(1).unwrap());
}
