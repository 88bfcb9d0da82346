//! The tracks stage on events of TrackML and ACTS, and on toys of ALICE and CMS.

use std::collections::HashMap;

use hitcube::doublets::{self, Doublets};
use hitcube::io::Files;
use hitcube::tracks::{Config, Events, Options, Reconstruction, Tracker, read_events, run_files};
use hitcube::{BackendChoice, Figures, Pool, Schedule};
use hitcube_io::doublets::EventReader;
use hitcube_truth::Hits;
use hitcube_truth::tracks::{Particle, Truth};

use super::{assert_within, checked_run, in_trackml, score};
use crate::expected::{Row, expected_rows};
use crate::{OnBackend, Once, data_folder, named, open};

pub const ON_BACKEND: &[OnBackend] =
    named![a_small_trackml_event_gives_the_tracks_of_the_reference];
/// Whole events are slow on a software device, and every backend gives the same tracks.
pub const ONCE: &[Once] = named![
    throughput_events_have_their_scores_and_vertices,
    the_other_trackml_events_have_their_scores,
    the_files_of_acts_give_its_resolutions,
    the_toy_its2_event_is_reconstructed,
    the_toy_cms_event_is_reconstructed_through_doublets,
];

const SMALL: &str = "tracks/small/event000000001-hits.csv.gz";

fn summary(name: &str, config: &Config) -> Figures {
    let pool = Pool::new([open(BackendChoice::Cpu)], Schedule::One).unwrap();
    let report = run_files(
        &pool,
        config,
        &Options::default(),
        &Files::new([data_folder().unwrap().join(name)]),
    )
    .unwrap();
    assert_eq!(report.warnings(), [], "{name}");
    assert!(report.summary().get("fitted_share") >= Some(0.99), "{}", report.summary());
    report.summary().clone()
}

fn a_small_trackml_event_gives_the_tracks_of_the_reference(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let input = read_events(data_folder().unwrap().join(SMALL), stage.tracker()).unwrap();
    assert!(checked_run(&stage, &input).len() > 350);
}

fn throughput_events_have_their_scores_and_vertices() {
    let summaries = ["21000", "21069"].map(|event| {
        summary(&format!("tracks/throughput/event0000{event}-hits.csv.gz"), &Config::default())
    });
    for summary in &summaries {
        assert_within(
            summary,
            &[
                ("score.trackml_score", 0.968, 1.0),
                ("score.efficiency", 0.993, 1.0),
                ("score.fake_rate", 0.0, 0.012),
            ],
        );
    }
    assert_within(
        &summaries[0],
        &[
            ("score.vertices.matched", 105.0, 200.0),
            ("score.vertices.unmatched", 0.0, 6.0),
            ("score.vertices.resolution", 0.0, 0.0035),
        ],
    );
}

fn the_other_trackml_events_have_their_scores() {
    assert_within(
        &summary("tracks/accuracy", &Config::default()),
        &[("score.trackml_score", 0.88, 1.0)],
    );
    assert_within(&summary(SMALL, &Config::default()), &[("score.trackml_score", 0.975, 1.0)]);
}

/// The resolutions are those of ACTS 48.1.0 on the same event, and 5% more.
fn the_files_of_acts_give_its_resolutions() {
    assert_within(
        &summary("tracks/acts", &Config::default()),
        &[
            ("score.efficiency", 0.99, 1.0),
            ("score.fake_rate", 0.0, 0.005),
            ("score.d0.resolution", 0.0, 1.05 * 0.005_490),
            ("score.z0.resolution", 0.0, 1.05 * 0.013_179),
            ("score.qop.resolution", 0.0, 1.05 * 0.019_406),
            ("score.d0.pull", 0.85, 1.2),
            ("score.z0.pull", 0.85, 1.2),
            ("score.qop.pull", 0.85, 1.2),
        ],
    );
}

/// The 3,000 tracks of the fit's toy, as one event.
fn the_toy_its2_event_is_reconstructed() {
    let (clusters, roads) = (
        expected_rows("fit/its_material/clusters.csv.gz"),
        expected_rows("fit/its_material/truth.csv.gz"),
    );
    let (mut truth, mut owners) = (Truth::default(), HashMap::new());
    for (owner, road) in (0..).zip(&roads) {
        owners
            .extend((0..7).map(|layer| ((layer, road[&format!("cluster{layer}")] as i64), owner)));
        truth
            .particles
            .insert(owner, Particle { pt: road["px"].hypot(road["py"]), ..Particle::UNKNOWN });
    }
    truth.owners = clusters
        .iter()
        .map(|row| owners[&(row["layer"] as u32, row["cluster_id"] as i64)])
        .collect();
    let hits: Hits = clusters
        .iter()
        .map(|row| (row["layer"] as u32, ["gx", "gy", "z"].map(|axis| row[axis] as f32)))
        .collect();
    let stage =
        Reconstruction::new(&open(BackendChoice::Cpu), &Config::default(), &Tracker::its2())
            .unwrap();
    let tracks = checked_run(&stage, &Events::from_iter([hits.event()]).into());
    assert_within(
        &score(&tracks, &[truth]).figures(),
        &[("efficiency", 0.99, 1.0), ("fake_rate", 0.0, 0.01)],
    );
}

fn the_toy_cms_event_is_reconstructed_through_doublets() {
    let folder = data_folder().unwrap().join("doublets");
    let record = EventReader::new(&[folder.join("events/pu200")], None, &Default::default())
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let particle =
        |row: &Row| Particle { pt: row["pt"], is_primary: row["kind"] == 0.0, ..Particle::UNKNOWN };
    let particles = (0..)
        .zip(expected_rows("doublets/events/pu200/particles.csv.gz").iter().map(particle))
        .collect();
    let truth = Truth { owners: record.extra.unwrap().particles, weights: Vec::new(), particles };
    let geometry = doublets::read_geometry(folder.join("geometry")).unwrap();
    let doublets =
        Doublets::new(&open(BackendChoice::Cpu), &Default::default(), &geometry).unwrap();
    let stage =
        Reconstruction::after_doublets(doublets, &Config::default(), &Tracker::cms()).unwrap();
    let tracks = checked_run(&stage, &Events::from_iter([record.hits.event()]).into());
    assert_within(
        &score(&tracks, &[truth]).figures(),
        &[("efficiency", 0.96, 1.0), ("fake_rate", 0.0, 0.01)],
    );
}
