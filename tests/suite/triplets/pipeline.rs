//! The stage as a part of a pipeline: between a caller's kernels, and in the checks of every stage.

use hitcube::{BackendChoice, Stage, triplets};
use hitcube_truth as truth;

use crate::pool::{finder, velo_events};
use crate::resident::{EventColumns, assert_holds, between_kernels, ends, event_columns};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![triplets_stay_on_the_device];

pub fn check_sample(check: &impl Check) {
    check.on(finder, &velo_events(9));
}

fn triplets_stay_on_the_device(backend: BackendChoice) {
    let (engine, simulator) = (open(backend), truth::triplets::Simulator::default());
    let hits: Vec<_> =
        (0..4).map(|number| simulator.event(number).0).chain([truth::Hits::default()]).collect();
    let events: triplets::Events = hits.iter().map(truth::Hits::event).collect();
    let stage = triplets::Triplets::new(&engine, &Default::default(), &simulator.detector).unwrap();
    let EventColumns(segments, module, position) = event_columns(&engine, &events);
    let (results, tracks) = between_kernels(
        &stage,
        || stage.adopt(&segments, &module, position.each_ref()),
        |it| it.column("chi2").unwrap(),
    );
    assert!(tracks == stage.run(&events).unwrap());
    assert_holds::<u32>(
        results.column("event_ends"),
        ends((0..5).map(|event| tracks.of_event(event).len())),
    );
    assert_holds::<u32>(
        results.column("hit_ends"),
        ends(tracks.iter().map(|track| track.hits().len())),
    );
    assert_holds::<u32>(
        results.column("hits"),
        tracks.iter().flat_map(|track| track.hits()).copied(),
    );
    assert_holds::<f32>(results.column("tx"), tracks.iter().map(|track| track.beam().tx));
    assert_holds::<f32>(
        results.column("end_var_tx"),
        tracks.iter().map(|track| track.end().var_tx),
    );
    assert_holds::<f32>(results.column("chi2"), tracks.iter().map(|track| track.chi2()));
    assert!(results.column::<u32>("chi2").unwrap_err().to_string().contains("it holds f32"));
    assert!(
        results.column::<f32>("pt").unwrap_err().to_string().contains("there are event_ends, ")
    );
}
