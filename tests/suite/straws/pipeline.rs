//! The stage as a part of a pipeline: between a caller's kernels, and in the checks of every stage.

use hitcube::{BackendChoice, Stage, straws};
use hitcube_truth as truth;

use crate::resident::{assert_holds, between_kernels, ends, upload};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![straws_stay_on_the_device];

pub fn check_sample(check: &impl Check) {
    let tubes = straws::Tubes::panda_like();
    let piece = truth::straws::Simulator::default().stream(&tubes, 100);
    let hits = straws::Hits::new(&piece.tubes, &piece.times).unwrap();
    check.on(|engine| straws::Straws::new(engine, &Default::default(), &tubes), &hits);
}

fn straws_stay_on_the_device(backend: BackendChoice) {
    let (engine, detector) = (open(backend), straws::Tubes::panda_like());
    let piece = truth::straws::Simulator::default().stream(&detector, 160);
    let mut hits: Vec<(i64, u32)> = piece.times.into_iter().zip(piece.tubes).collect();
    hits.sort_unstable();
    let (times, tubes): (Vec<i64>, Vec<u32>) = hits.into_iter().unzip();
    let stage = straws::Straws::new(&engine, &Default::default(), &detector).unwrap();
    let columns =
        [upload(&engine, tubes.clone()), upload(&engine, times.iter().map(|&time| time as u32))];
    let (results, tracks) = between_kernels(
        &stage,
        || stage.adopt(&columns[0], &columns[1]),
        |it| it.column("phi").unwrap(),
    );
    assert!(tracks == stage.run(&straws::Hits::new(&tubes, &times).unwrap()).unwrap());
    assert_holds::<u32>(
        results.column("hit_ends"),
        ends(tracks.iter().map(|track| track.hits.len())),
    );
    assert_holds::<u32>(
        results.column("hits"),
        tracks.iter().flat_map(|track| &track.hits).map(|&hit| hit as u32),
    );
    assert_holds::<u32>(results.column("t0"), tracks.iter().map(|track| track.span[0] as u32));
    assert_holds::<u32>(results.column("t1"), tracks.iter().map(|track| track.span[1] as u32));
    assert_holds::<u32>(
        results.column("outer_pivot"),
        tracks.iter().map(|track| track.pivots[1] as u32),
    );
    assert_holds::<f32>(results.column("k"), tracks.iter().map(|track| track.k));
    let z = |track: &straws::Track| {
        track.skewlets.iter().find(|it| it.range == 1).map_or(f32::NAN, |it| it.position[2])
    };
    assert_holds::<f32>(results.column("skewlet1_z"), tracks.iter().map(z));
}
