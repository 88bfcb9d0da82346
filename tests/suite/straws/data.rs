//! The straws stage on simulated hits of PANDA, against an independent prototype's counts.

use hitcube::straws::{Config, Hits, Selection, Straws, Tracks, Tubes};
use hitcube::{BackendChoice, Engine};
use hitcube_io::straws::{HitReader, read_tubes};
use hitcube_truth::straws::{Piece, Score};

use super::{checked_run, score};
use crate::{OnBackend, Once, data_folder, named, open};

pub const ON_BACKEND: &[OnBackend] = named![
    the_plain_selection_gives_the_known_counts,
    the_first_event_has_its_known_tracks,
    the_default_selection_has_fewer_ghosts
];
pub const ONCE: &[Once] = &[];

fn tubes(name: &str) -> Tubes {
    read_tubes(data_folder().unwrap().join("straws").join(name), &Default::default()).unwrap()
}

fn sample(event_gap: i64) -> Piece {
    let mut reader = HitReader::open(
        data_folder().unwrap().join("straws/HitCoordinates.csv"),
        Some(event_gap),
        None,
        &Default::default(),
    )
    .unwrap();
    reader.next_piece().unwrap().unwrap().0
}

fn search(engine: &Engine, tubes: &Tubes, selection: Selection, piece: &Piece) -> (Tracks, Score) {
    let mut config = Config::default();
    config.selection = selection;
    let tracks = checked_run(
        &Straws::new(engine, &config, tubes).unwrap(),
        &Hits::new(&piece.tubes, &piece.times).unwrap(),
    );
    let score = score(tubes, piece, &tracks);
    (tracks, score)
}

fn the_plain_selection_gives_the_known_counts(backend: BackendChoice) {
    let engine = open(backend);
    // Triplets, half-skewlets, their pairs, skewlets, candidates and good tracks; then tracks, their
    // hits, and the particles found, the long ones, those by kinematics, ghosts and clones.
    for (event_gap, time_sum, steps, results) in [
        (
            2000,
            1_456_470_291,
            [404, 486, 358, 474, 403, 373, 334, 13_903, 8059, 5322, 519, 940, 730, 588, 1341],
            [295, 4251, 185, 164, 197, 45, 13],
        ),
        (
            200,
            146_374_491,
            [406, 487, 358, 483, 406, 376, 339, 14_053, 8107, 5362, 581, 913, 690, 588, 1319],
            [293, 4206, 175, 154, 187, 53, 14],
        ),
        (
            50,
            37_199_841,
            [409, 487, 360, 531, 455, 401, 364, 17_305, 9766, 6473, 1061, 1076, 1429, 1033, 1839],
            [330, 4680, 143, 133, 169, 136, 9],
        ),
    ] {
        let piece = sample(event_gap);
        assert_eq!(piece.times.iter().sum::<i64>(), time_sum);
        for table in ["stt.csv", "TubeCoordinates.csv"] {
            let (tracks, score) = search(&engine, &tubes(table), Selection::plain(), &piece);
            let (it, hits) = (tracks.counts(), tracks.iter().map(|track| track.hits.len()).sum());
            assert_eq!(
                [
                    &it.triplets[..],
                    &it.half_skewlets,
                    &[it.skewlet_pairs],
                    &it.skewlets,
                    &it.candidates,
                    &[it.good]
                ]
                .concat(),
                steps
            );
            assert_eq!(
                [
                    tracks.len(),
                    hits,
                    score.found,
                    score.long_found,
                    score.found_kinematically,
                    score.ghosts,
                    score.clones
                ],
                results
            );
            assert_eq!((score.particles, score.long_particles), (209, 174));
        }
    }
}

fn the_first_event_has_its_known_tracks(backend: BackendChoice) {
    let piece = sample(2000);
    let (tracks, _) = search(&open(backend), &tubes("stt.csv"), Selection::plain(), &piece);
    let described = tracks.iter().take_while(|track| track.span[0] < 2000).map(|track| {
        let z: Vec<f32> = track.skewlets.iter().map(|skewlet| skewlet.position[2]).collect();
        format!(
            "{} {:?} {:.4} {:.5} {} {z:.1?}",
            track.pair,
            track.pivots.map(|row| piece.tubes[row as usize]),
            track.phi,
            track.k,
            track.hits.len()
        )
    });
    assert_eq!(
        described.collect::<Vec<_>>(),
        [
            "2 [839, 3154] 0.6042 0.01862 17 [-2.8, -0.2, -1.2]",
            "2 [736, 2980] -3.1077 -0.04506 10 [39.3, 42.8, 39.4]",
            "0 [153, 778] -2.4126 0.04184 8 [13.3, 73.6]",
            "1 [203, 3149] 0.8309 -0.00307 16 [0.1, -2.1, -5.0]",
            "1 [156, 3057] -1.8313 -0.00065 14 [-3.3, 1.2, 20.7]",
        ]
    );
}

fn the_default_selection_has_fewer_ghosts(backend: BackendChoice) {
    let [dense, sparse] = [50, 2000].map(|event_gap| {
        search(&open(backend), &tubes("stt.csv"), Selection::default(), &sample(event_gap)).1
    });
    assert!(
        dense.ghost_rate().unwrap() <= 0.30 && dense.efficiency().unwrap() >= 0.68,
        "{dense:?}"
    );
    assert!(sparse.efficiency().unwrap() >= 0.87, "{sparse:?}");
}
