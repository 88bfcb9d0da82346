//! The triplets stage on LHCb's simulated events, against the original programs' output.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::PathBuf;

use hitcube::triplets::{Config, Detector, Events, Method, Tracks, Triplets};
use hitcube::{BackendChoice, Stage};
use hitcube_io::triplets::{EventReader, EventRecord, Reading};
use hitcube_truth::triplets::{Category, Score};

use super::{METHODS, checked_run, config};
use crate::{OnBackend, Once, data_folder, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    the_original_method_reproduces_the_original_kernel,
    the_azimuth_method_reproduces_a_port_of_allen,
    the_azimuth_method_reaches_its_efficiency,
    the_largest_events_give_the_tracks_of_the_reference_in_any_batches,
    times_remove_most_ghosts_of_the_largest_events,
];

pub const ONCE: &[Once] = named![the_scorer_reproduces_the_validator];

const TIME_WINDOW: f32 = 0.05;

/// The number in an event's file name, and the ids of a track's hits.
type Line = (i64, Vec<i64>);

/// Events of one detector.
struct Sample {
    records: Vec<EventRecord>,
    events: Events,
    detector: Detector,
}

fn velo_path(name: &str) -> PathBuf {
    data_folder().expect("HITCUBE_DATA is set").join("velo").join(name)
}

fn number(record: &EventRecord) -> i64 {
    let name = record.path.file_name().unwrap().to_string_lossy();
    name.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap()
}

fn records(name: &str) -> Vec<EventRecord> {
    EventReader::new(
        &[velo_path(name)],
        Reading { time_window: Some(TIME_WINDOW), ..Reading::default() },
    )
    .unwrap()
    .map(Result::unwrap)
    .collect()
}

impl Sample {
    /// The formats that store the modules' z do not store quite the same in every file.
    fn read_all(name: &str) -> Vec<Self> {
        let detector = |record: &EventRecord| record.detector().unwrap().unwrap_or_default();
        let sample = |records: &[EventRecord]| Self {
            events: records.iter().map(|record| record.hits.event()).collect(),
            detector: detector(&records[0]),
            records: records.to_vec(),
        };
        records(name).chunk_by(|a, b| detector(a) == detector(b)).map(sample).collect()
    }

    fn read(name: &str) -> Self {
        Self::read_all(name).remove(0)
    }

    fn tracks(&self, backend: BackendChoice, config: &Config) -> Tracks {
        checked_run(&Triplets::new(&open(backend), config, &self.detector).unwrap(), &self.events)
    }

    fn score(&self, backend: BackendChoice, config: &Config) -> Score {
        let (tracks, mut score) = (self.tracks(backend, config), Score::default());
        for (event, record) in self.records.iter().enumerate() {
            score.add(
                tracks.of_event(event).map(|track| track.hits()),
                record.extra.particles.as_ref().unwrap(),
            );
        }
        score
    }

    fn lines(&self, tracks: &Tracks) -> HashSet<Line> {
        let line = |track: hitcube::triplets::Track| {
            let record = &self.records[track.event()];
            (number(record), track.hits().iter().map(|&hit| record.hit_id(hit)).collect())
        };
        tracks.iter().map(line).collect()
    }
}

fn expected(name: &str) -> Vec<Line> {
    let file = std::fs::File::open(velo_path(&format!("expected/{name}.txt.gz"))).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    let line = |line: &str| {
        let mut numbers = line.split_whitespace().map(|word| word.parse().unwrap());
        (numbers.next().unwrap(), numbers.collect())
    };
    text.lines().map(line).collect()
}

fn the_original_method_reproduces_the_original_kernel(backend: BackendChoice) {
    let (mut total, mut missed, mut added) = (0, 0, 0);
    for name in ["binary", "bsphiphi", "json2016", "minbias"] {
        let lines =
            |sample: &Sample| sample.lines(&sample.tracks(backend, &config(Method::Original)));
        let ours: HashSet<Line> = Sample::read_all(name).iter().flat_map(lines).collect();
        let theirs: HashSet<Line> = expected(&format!("original_{name}")).into_iter().collect();
        total += theirs.len();
        missed += theirs.difference(&ours).count();
        added += ours.difference(&theirs).count();
    }
    println!("{backend}: of the original's {total} tracks {missed} are missed, and {added} added");
    assert!(total > 40_000 && missed.max(added) * 10_000 <= 5 * total);
}

/// That port tries eight partners in every step, and lists no tracks of three hits.
fn the_azimuth_method_reproduces_a_port_of_allen(backend: BackendChoice) {
    let (sample, mut config) = (Sample::read("bsphiphi"), Config::default());
    config.azimuth.candidates = 8;
    let mut ours = sample.lines(&sample.tracks(backend, &config));
    ours.retain(|(_, hits)| hits.len() > 3);
    let theirs: HashSet<Line> = expected("sbt_bsphiphi").into_iter().collect();
    assert_eq!((theirs.len(), ours.symmetric_difference(&theirs).count()), (25_990, 0));
}

fn the_azimuth_method_reaches_its_efficiency(backend: BackendChoice) {
    let sample = Sample::read("bsphiphi");
    let score = sample.score(backend, &Config::default());
    let [velo, long, ..] = score.tallies;
    assert!(
        velo.efficiency().unwrap() >= 0.950 && long.efficiency().unwrap() >= 0.991,
        "{score:?}"
    );
    assert!(score.ghost_rate().unwrap() <= 0.013, "{score:?}");
    assert!(
        velo.clone_rate().unwrap() <= 0.020 && long.clone_rate().unwrap() <= 0.020,
        "{score:?}"
    );
}

fn the_largest_events_give_the_tracks_of_the_reference_in_any_batches(backend: BackendChoice) {
    let sample = Sample::read("highlumi");
    assert_eq!(sample.events.get(1).unwrap().len(), 20_751);
    let singly = open_with(backend, |options| {
        (options.threads, options.batch_size) = (1.try_into().ok(), 1.try_into().ok())
    });
    for (config, in_largest) in METHODS.map(config).into_iter().zip([2825, 2817]) {
        let tracks = sample.tracks(backend, &config);
        assert_eq!(tracks.of_event(1).len(), in_largest);
        assert!(
            Triplets::new(&singly, &config, &sample.detector).unwrap().run(&sample.events).unwrap()
                == tracks
        );
    }
}

/// That sample's truth has no particle of three hits, so it counts every track of one as a ghost.
fn times_remove_most_ghosts_of_the_largest_events(backend: BackendChoice) {
    let mut config = Config::default();
    (config.time_window, config.min_hits) = (Some(TIME_WINDOW), 4);
    let score = Sample::read("highlumi").score(backend, &config);
    assert!(
        score.ghost_rate().unwrap() < 0.02 && score.tallies[0].efficiency().unwrap() > 0.94,
        "{score:?}"
    );
}

/// Scores the tracks in a file of expected output.
fn score_file(name: &str, records: &[EventRecord]) -> Score {
    let lines = expected(name);
    let mut score = Score::default();
    for record in records.iter().filter(|record| !name.ends_with("event0") || number(record) == 0) {
        let positions: HashMap<i64, u32> =
            (0..record.hits.event().len() as u32).map(|hit| (record.hit_id(hit), hit)).collect();
        let of_event = lines.iter().filter(|(event, _)| *event == number(record));
        let mut tracks: Vec<Vec<u32>> =
            of_event.map(|(_, ids)| ids.iter().map(|id| positions[id]).collect()).collect();
        // Two quirks of the validator: identical tracks count once except in the total,
        // and positrons pass as hadrons in the files that store their code unsigned.
        let listed = tracks.len();
        tracks.dedup();
        score.tracks += listed - tracks.len();
        let mut particles = record.extra.particles.clone().unwrap();
        if name.contains("json2016") {
            particles
                .iter_mut()
                .filter(|particle| particle.pid == -11)
                .for_each(|positron| positron.pid = 0);
        }
        score.add(tracks.iter().map(Vec::as_slice), &particles);
    }
    score
}

fn the_scorer_reproduces_the_validator() {
    for (name, sample) in [
        ("original_bsphiphi", "bsphiphi"),
        ("original_json2016", "json2016"),
        ("original_minbias", "minbias"),
        ("python_following_json2016", "json2016"),
        ("python_following_minbias", "minbias"),
        ("python_graph_json2016_event0", "json2016"),
    ] {
        let score = score_file(name, &records(sample));
        let report =
            std::fs::read_to_string(velo_path(&format!("expected/{name}.validation.txt"))).unwrap();
        let numbers = |text: &str| -> Vec<f64> {
            text.split([' ', '(', '%']).filter_map(|word| word.parse().ok()).collect()
        };
        let mut lines = report.lines();
        assert_eq!(
            numbers(lines.next().unwrap())[..2],
            [score.tracks as f64, score.ghosts as f64],
            "{name}"
        );
        for (category, tally) in Category::ALL.iter().zip(&score.tallies) {
            let Some((label, figures)) = lines.next().unwrap().split_once(':') else {
                assert_eq!(tally.particles, 0, "{name}");
                continue;
            };
            let theirs = numbers(figures);
            let ours = [tally.found, tally.particles, tally.clones].map(|count| count as f64);
            assert_eq!(
                (label.trim(), [theirs[0], theirs[1], theirs[4]]),
                (category.name, ours),
                "{name}"
            );
            // Both are printed with two decimals.
            for (printed, ours) in
                [(theirs[6], tally.purity()), (theirs[9], tally.hit_efficiency())]
            {
                assert!(
                    (printed - 100.0 * ours.unwrap()).abs() < 0.0051,
                    "{name}, {label}: {printed}, {ours:?}"
                );
            }
        }
    }
}
