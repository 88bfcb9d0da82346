//! The built-in cases of the triplets stage, and its snapshot text.

use hitcube_stages::triplets::{Config, Detector, Events, Method, Plane, Tracks, Triplets};

use super::Simulator;
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The tracks of each event that a snapshot spells out. A digest stands for all.
const SHOWN_TRACKS: usize = 8;

/// A case of the triplets stage.
pub fn case(name: &str, input: Events, config: Config, detector: Detector) -> Case<Triplets> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: false,
        build: Box::new(move |engine| Triplets::new(engine, &config, &detector)),
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let planes = (0..8).map(|plane| 100.0 + 30.0 * plane as f32).collect();
    let telescope = Detector::new(planes, 1).expect("the planes are in order");
    let simulated = |name,
                     change: fn(&mut Config),
                     detector: Detector,
                     collisions: &[f64]|
     -> Box<dyn AnyCase> {
        let mut events = Events::new();
        for (number, &collisions) in (0..).zip(collisions) {
            let simulator =
                Simulator { detector: detector.clone(), collisions, ..Simulator::default() };
            events.push(simulator.event(number).0.event());
        }
        let mut config = Config::default();
        change(&mut config);
        Box::new(case(name, events, config, detector))
    };
    vec![
        simulated("triplets_azimuth", |_| (), Detector::velo(), &[6.0, 0.0, 2.0, 50.0]),
        simulated(
            "triplets_original",
            |it| it.method = Method::Original,
            Detector::velo(),
            &[6.0, 0.0, 2.0, 12.0],
        ),
        simulated("triplets_telescope", |it| it.vertices.find = true, telescope, &[3.0, 20.0]),
        Box::new(beam()),
    ]
}

/// A test beam with all that one may have: a module under test, alignment, material, times, errors
/// of the hits' own, and outliers.
fn beam() -> Case<Triplets> {
    let plane = |module: usize| {
        let mut plane = Plane::default();
        (plane.resolution, plane.thickness) = (Some([0.004, 0.006]), Some(1e-3));
        (plane.shift, plane.rotation) = ([0.1 * module as f32, -0.2], 0.01 * module as f32);
        plane.under_test = module == 3;
        plane
    };
    let detector = Detector::new(vec![0.0, 150.0, 300.0, 375.0, 450.0, 600.0, 750.0], 1)
        .and_then(|it| it.with_planes((0..7).map(plane).collect()))
        .expect("the planes are in order");
    let mut events = Events::new();
    for (number, collisions) in (0..).zip([70.0, 0.0, 5.0]) {
        let simulator =
            Simulator { detector: detector.clone(), collisions, beam: Some(5.0), seed: 1 };
        let hits = simulator.event(number).0;
        let column = |value: fn(usize) -> f32| (0..hits.event().len()).map(value).collect();
        let time = column(|hit| [0.0, 1.0, f32::NAN, 0.0, 2.0, 0.0, 500.0][hit % 7]);
        let errors = [column(|hit| if hit % 5 == 0 { 0.002 } else { f32::NAN }), column(|_| 0.006)];
        events.push(hits.with_details(Some(time), Some(errors)).event());
    }
    let mut config = Config::default();
    (config.method, config.time_window, config.outliers) =
        (Method::Parallel, Some(10.0), Some(6.0));
    (config.fit.momentum, config.fit.end_z) = (Some(5.0), 400.0);
    case("triplets_beam", events, config, detector)
}

impl Snapshot for Tracks {
    fn snapshot(&self) -> String {
        let mut lines = Vec::new();
        for event in 0..self.event_count() {
            let tracks = self.of_event(event);
            let hits: usize = tracks.clone().map(|track| track.hits().len()).sum();
            let words =
                tracks.clone().flat_map(|track| track.hits().iter().copied().chain([u32::MAX]));
            let digest = digest(words);
            lines.push(format!(
                "event {event}: {} tracks with {hits} hits, digest {digest:08x}",
                tracks.len()
            ));
            let residuals = || tracks.clone().flat_map(|track| track.residuals());
            if residuals().next().is_some() {
                let outliers = residuals().filter(|it| it.is_outlier()).count();
                let tested =
                    residuals().filter(|it| it.is_under_test()).filter_map(|it| it.hit()).count();
                let marks = residuals()
                    .flat_map(|it| [it.hit().unwrap_or(u32::MAX), it.is_outlier().into()]);
                lines.push(format!(
                    "  {outliers} outliers, {tested} hits under test, digest {:08x}",
                    crate::case::digest(marks)
                ));
            }
            for vertex in self.vertices().of_event(event).iter().take(SHOWN_TRACKS) {
                lines.push(format!(
                    "  vertex of {} tracks | at {:.3?}",
                    vertex.tracks, vertex.position
                ));
            }
            let every = tracks.len().div_ceil(SHOWN_TRACKS).max(1);
            for (index, track) in tracks.enumerate().step_by(every) {
                let (hits, beam, chi2) = (track.hits(), track.beam(), track.chi2());
                lines.push(format!(
                    "  track {index}: {hits:?} | at ({:.3}, {:.3}, {:.2}) slopes ({:.5}, {:.5}) chi2 {chi2:.2}",
                    beam.x, beam.y, beam.z, beam.tx, beam.ty
                ));
            }
        }
        lines.join("\n")
    }
}
