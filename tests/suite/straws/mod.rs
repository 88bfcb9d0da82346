//! The straws stage against its reference, however the stream is cut and searched.

pub mod data;
pub mod pipeline;

use std::num::NonZeroUsize;

use hitcube::straws::{
    Config, Hits, Selection, SkewletSearch, Straws, Tracks, Tube, TubeSearch, Tubes,
};
use hitcube::{BackendChoice, Compare, Engine, EngineOptions, MathMode, Stage};
use hitcube_truth::pulls::Moments;
use hitcube_truth::straws::{Piece, Score, Scorer, Simulator};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    strategies_bunches_batches_and_threads_change_nothing,
    pieces_late_hits_and_huge_times_change_nothing,
    awkward_hits_and_cuts_give_the_tracks_of_the_reference,
    lists_that_outgrow_their_room_lose_nothing,
    tracks_come_as_they_become_final,
    bad_hits_are_named_and_leave_the_stream_as_it_was,
    the_default_selection_beats_the_plain_one,
    fast_maths_finds_nearly_the_same_tracks,
    a_helix_is_fitted_within_its_errors,
];

/// The stage's tracks, which must be the reference's to the last bit.
pub fn checked_run(stage: &Straws, hits: &Hits) -> Tracks {
    let (tracks, expected) = (stage.run(hits).unwrap(), stage.reference(hits).unwrap());
    assert!(
        tracks == expected,
        "{:?}\n{:?}\n{:?}",
        tracks.compare(&expected),
        tracks.counts(),
        expected.counts()
    );
    tracks
}

pub fn score(tubes: &Tubes, piece: &Piece, tracks: &Tracks) -> Score {
    let mut scorer = Scorer::new(tubes);
    scorer.add_hits(piece);
    scorer.add_tracks(tracks, i64::MIN);
    scorer.finish()
}

fn simulated(events: u64) -> Piece {
    Simulator::default().stream(&Tubes::panda_like(), events)
}

fn hits(piece: &Piece) -> Hits {
    Hits::new(&piece.tubes, &piece.times).unwrap()
}

fn stage(engine: &Engine, change: impl FnOnce(&mut Config)) -> Straws {
    let mut config = Config::default();
    change(&mut config);
    Straws::new(engine, &config, &Tubes::panda_like()).unwrap()
}

fn strategies_bunches_batches_and_threads_change_nothing(backend: BackendChoice) {
    let (engine, hits) = (open(backend), hits(&simulated(150)));
    let expected = stage(&open(BackendChoice::Cpu), |_| ()).run(&hits).unwrap();
    assert!(expected.len() > 150);
    for (tubes, skewlets, length) in [
        (TubeSearch::Raster, SkewletSearch::Bins, 2000),
        (TubeSearch::Raster, SkewletSearch::All, 130),
        (TubeSearch::All, SkewletSearch::Bins, 777),
        (TubeSearch::All, SkewletSearch::All, 1_000_000),
    ] {
        let stage = stage(&engine, |it| {
            (it.tube_search, it.skewlet_search, it.bunch_length, it.min_bunch_hits) =
                (tubes, skewlets, length, 0)
        });
        assert!(checked_run(&stage, &hits) == expected);
    }
    let changes: [fn(&mut EngineOptions); 2] = [
        |options| options.threads = NonZeroUsize::new(1),
        |options| options.batch_size = NonZeroUsize::new(1500),
    ];
    for change in changes {
        assert!(stage(&open_with(backend, change), |_| ()).run(&hits).unwrap() == expected);
    }
    // So many bunches do not fit this buffer at once.
    let cramped = open_with(backend, |options| options.buffer_bytes = NonZeroUsize::new(5 << 20));
    let stage = stage(&cramped, |it| (it.bunch_length, it.min_bunch_hits) = (200, 0));
    let whole = stage.upload(&hits, &(0..hits.len())).and_then(|batch| stage.process(&batch));
    assert!(matches!(whole, Err(hitcube::Error::OutOfMemory { .. })));
    assert!(stage.run(&hits).unwrap() == expected);
}

fn pieces_late_hits_and_huge_times_change_nothing(backend: BackendChoice) {
    let (stage, piece) =
        (stage(&open(backend), |config| config.bunch_length = 500), simulated(120));
    let circles = |tracks: &Tracks| {
        tracks.iter().map(|track| (track.phi, track.k, track.hits.len())).collect::<Vec<_>>()
    };
    let in_order = stage.run(&hits(&piece)).unwrap();
    // The low word of the times wraps in mid-stream.
    let starts = prop::sample::select(vec![0, -3000, (1 << 32) - 3000, 1 << 61]);
    for_all(
        5,
        (vec(0..=500i64, piece.times.len()), vec(0..piece.times.len(), 0..12), starts),
        |(delays, mut cuts, start)| {
            let mut rows: Vec<usize> = (0..delays.len()).collect();
            rows.sort_by_key(|&row| piece.times[row] + delays[row]);
            let (tubes, times): (Vec<u32>, Vec<i64>) =
                rows.iter().map(|&row| (piece.tubes[row], start + piece.times[row])).unzip();
            cuts.extend([0, tubes.len()]);
            cuts.sort_unstable();
            let (mut stream, mut tracks) = (stage.stream(), Tracks::default());
            for cut in cuts.windows(2) {
                tracks.append(stream.push(&tubes[cut[0]..cut[1]], &times[cut[0]..cut[1]]).unwrap());
            }
            tracks.append(stream.finish().unwrap());
            assert!(tracks == checked_run(&stage, &Hits::new(&tubes, &times).unwrap()));
            assert!(circles(&tracks) == circles(&in_order) && tracks.counts() == in_order.counts());
        },
    );
}

/// The tubes of a wedge, which lie on each other's roads.
fn wedge(half_width: f64) -> Vec<u32> {
    Tubes::panda_like()
        .all()
        .iter()
        .filter(|tube| tube.centre[0] > 0.0 && tube.centre[1].abs() < half_width)
        .map(|tube| tube.id)
        .collect()
}

/// Few tubes and few times: ties of every kind, repeated hits, spans of exactly one window,
/// and gaps of more than 32 bits.
fn awkward_hits_and_cuts_give_the_tracks_of_the_reference(backend: BackendChoice) {
    let engine = open(backend);
    let time = prop::sample::select(vec![0, 0, 1, 100, 245, 246, 490, 1 << 32, (1 << 32) + 245]);
    let cuts = (
        prop::sample::select(vec![0.05, 0.6, 5.0]),
        prop::sample::select(vec![1, 100, 20_000]),
        0..3u32,
        0.0..0.6f32,
        0.01..1.0f32,
        any::<bool>(),
    );
    for_all(
        12,
        (vec((prop::sample::select(wedge(1.6)), time), 0..260), cuts),
        |(hits, (width, spread, least, coverage, share, tests_all))| {
            let (tubes, times): (Vec<u32>, Vec<i64>) = hits.into_iter().unzip();
            let run = |tests_all: bool| {
                let stage = stage(&engine, |config| {
                    let it = &mut config.selection;
                    (it.road_width, it.time_spread, it.min_hits, it.min_skewlets) =
                        (width, spread, [1, 4, 7], [least, 0, least]);
                    (it.min_coverage, it.clone_share, config.min_bunch_hits, config.bunch_length) =
                        ([0.0, coverage, 0.0], share, 0, 100);
                    if tests_all {
                        (config.tube_search, config.skewlet_search) =
                            (TubeSearch::All, SkewletSearch::All);
                    }
                });
                checked_run(&stage, &Hits::new(&tubes, &times).unwrap())
            };
            assert!(run(tests_all) == run(!tests_all));
        },
    );
    assert!(checked_run(&stage(&engine, |_| ()), &Hits::default()).is_empty());
}

fn lists_that_outgrow_their_room_lose_nothing(backend: BackendChoice) {
    let tubes = wedge(5.0).repeat(4);
    let times: Vec<i64> = (0..tubes.len() as i64).map(|hit| hit * 37 % 60).collect();
    let stage = stage(&open(backend), |config| config.selection.road_width = 4.0);
    let tracks = checked_run(&stage, &Hits::new(&tubes, &times).unwrap());
    let counts = tracks.counts();
    assert!(
        counts.skewlet_pairs > 5000
            && counts.good > 2100
            && tracks.iter().any(|track| track.hits.len() > 96),
        "{counts:?}"
    );
}

fn tracks_come_as_they_become_final(backend: BackendChoice) {
    let (stage, piece) = (stage(&open(backend), |_| ()), simulated(150));
    let (all, mut stream) = (stage.run(&hits(&piece)).unwrap(), stage.stream());
    let early = stream.push(&piece.tubes, &piece.times).unwrap();
    assert_eq!(stream.done_until(), piece.times.last().unwrap() - 2000 - 4 * 245);
    let count = all
        .iter()
        .filter(|track| piece.times[track.pivots[0] as usize] < stream.done_until())
        .count();
    assert!(count > 50 && early[..] == all[..count]);
}

fn bad_hits_are_named_and_leave_the_stream_as_it_was(backend: BackendChoice) {
    let (stage, piece) = (stage(&open(backend), |_| ()), simulated(20));
    let (mut stream, rows, last) =
        (stage.stream(), piece.tubes.len(), piece.times[piece.times.len() - 1]);
    let mut tracks = stream.push(&piece.tubes, &piece.times).unwrap();
    for (tubes, times, message) in [
        (
            [1, 9999],
            [last, last],
            format!("row {}: the tube 9999 is not in the detector", rows + 1),
        ),
        (
            [1, 2],
            [last + 5000, last + 2999],
            format!("row {}: its time, {}, is more than one bunch length", rows + 1, last + 2999),
        ),
        ([1, 2], [i64::MAX, 0], format!("row {rows}: the time is {}", i64::MAX)),
    ] {
        assert!(
            stream.push(&tubes, &times).unwrap_err().to_string().starts_with(&message),
            "{message}"
        );
    }
    tracks.append(stream.finish().unwrap());
    assert!(tracks == stage.run(&hits(&piece)).unwrap());

    let message = |tubes: Vec<u32>| {
        stage.run(&Hits::new(&tubes, &vec![7; tubes.len()]).unwrap()).unwrap_err().to_string()
    };
    assert_eq!(message(vec![1, 0]), "row 1: the tube 0 is not in the detector");
    assert!(
        message((1..=2100).chain(1..=2100).collect())
            .contains("more than 4096 hits lie within the 245 ns up to the time 7")
    );
    assert!(message(vec![5; 2000]).contains("more than 256 hits on tube 5"));
    assert!(
        message((0..1500).map(|hit| 90 + hit % 6).collect())
            .contains("on each of the tubes 90, 91, 92, 93, 94, 95")
    );
}

fn the_default_selection_beats_the_plain_one(backend: BackendChoice) {
    let (engine, piece) = (open(backend), simulated(1000));
    let [tuned, plain] = [Selection::default(), Selection::plain()].map(|selection| {
        score(
            &Tubes::panda_like(),
            &piece,
            &checked_run(&stage(&engine, |config| config.selection = selection), &hits(&piece)),
        )
    });
    assert!(
        tuned.found > plain.found
            && tuned.ghost_rate().unwrap() < 0.75 * plain.ghost_rate().unwrap(),
        "{tuned:?} {plain:?}"
    );
}

fn fast_maths_finds_nearly_the_same_tracks(backend: BackendChoice) {
    let (stage, hits) = (
        stage(&open_with(backend, |options| options.math = MathMode::Fast), |_| ()),
        hits(&simulated(150)),
    );
    let comparison = stage.run(&hits).unwrap().compare(&stage.reference(&hits).unwrap());
    assert!(20 * comparison.differing_rows < comparison.rows, "{comparison:?}");
}

/// Positive and negative particles of 0.4 GeV in 20 kG, which hit each tube that they pass within 0.5 cm of.
fn a_helix_is_fitted_within_its_errors(backend: BackendChoice) {
    const PT: f64 = 0.4;
    const DIP: f64 = 0.6;
    let (tubes, radius) = (Tubes::panda_like(), PT / (0.299_792_458e-3 * 20.0));
    let truth = |number: i64| (0.1 * number as f64 - 3.0, if number % 2 == 0 { 1.0 } else { -1.0 });
    let (mut ids, mut times) = (Vec::new(), Vec::new());
    for number in 0..60 {
        let (phi, charge) = truth(number);
        let k = -charge / radius;
        let is_hit = |tube: &&Tube| {
            let chord = tube.centre[0].hypot(tube.centre[1]);
            (-40..=40).map(|step| chord + 0.1 * f64::from(step)).any(|arc| {
                let at = [
                    ((phi + k * arc).sin() - phi.sin()) / k,
                    (phi.cos() - (phi + k * arc).cos()) / k,
                ];
                let rise = arc * DIP.tan() - tube.centre[2];
                let wire = [0, 1]
                    .map(|axis| tube.centre[axis] + tube.along_row()[axis] * tube.slope * rise);
                rise.abs() < tube.half_length && (at[0] - wire[0]).hypot(at[1] - wire[1]) < 0.5
            })
        };
        ids.extend(tubes.all().iter().filter(is_hit).map(|tube| tube.id));
        times.resize(ids.len(), 10_000 * number);
    }
    let tracks = checked_run(&stage(&open(backend), |_| ()), &Hits::new(&ids, &times).unwrap());
    let mut pulls = [(); 4].map(|()| Moments::default());
    for track in tracks.iter() {
        let ((phi, charge), fit) = (truth(track.span[0] / 10_000), track.fit);
        assert_eq!(f64::from(fit.charge), charge);
        pulls[0].add((f64::from(track.phi) - phi).sin() / f64::from(fit.sigma_phi));
        pulls[1].add((f64::from(fit.pt) - PT) / f64::from(fit.sigma_pt));
        pulls[2].add((f64::from(fit.dip) - DIP) / f64::from(fit.sigma_dip));
        pulls[3].add(f64::from(fit.chi2) / f64::from(fit.ndf));
    }
    let [phi, pt, dip, chi2] = pulls.map(|it| it.mean_and_width().unwrap());
    println!("{} tracks: {phi:?} {pt:?} {dip:?} {chi2:?}", tracks.len());
    assert!(
        [phi, pt, dip].iter().all(|[mean, width]| mean.abs() < 0.5 && (0.5..1.5).contains(width))
    );
    assert!(tracks.len() > 50 && (0.6..1.3).contains(&chi2[0]));
}
