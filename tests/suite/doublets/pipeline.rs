//! The stage as a part of a pipeline: between a caller's kernels, and in the checks of every stage.

use hitcube::{BackendChoice, Stage, doublets};
use hitcube_truth as truth;

use crate::resident::{EventColumns, assert_holds, between_kernels, event_columns};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![doublets_stay_on_the_device];

pub fn check_sample(check: &impl Check) {
    let tracker = truth::doublets::Tracker::new();
    let simulator = truth::doublets::Simulator { collisions: 3.0, ..Default::default() };
    let hits: Vec<_> = (0..7).map(|number| simulator.event(&tracker, number).0).collect();
    check.on(
        |engine| doublets::Doublets::new(engine, &Default::default(), tracker.geometry()),
        &hits.iter().map(truth::Hits::event).collect(),
    );
}

fn doublets_stay_on_the_device(backend: BackendChoice) {
    let (engine, tracker) = (open(backend), truth::doublets::Tracker::new());
    let hits = [0, 1].map(|number| {
        truth::doublets::Simulator { collisions: 20.0, ..Default::default() }
            .event(&tracker, number)
            .0
    });
    let events: doublets::Events = hits.iter().map(truth::Hits::event).collect();
    let mut config = doublets::Config::default();
    config.fields = vec![doublets::Field::Outer];
    let stage = doublets::Doublets::new(&engine, &config, tracker.geometry()).unwrap();
    let EventColumns(segments, detid, position) = event_columns(&engine, &events);
    let (results, pairs) = between_kernels(
        &stage,
        || stage.adopt(&segments, &detid, position.each_ref()),
        |it| it.column("dz").unwrap(),
    );
    assert!(pairs == stage.run(&events).unwrap());
    assert_holds::<u32>(results.column("module"), pairs.iter().map(|pair| pair.module() as u32));
    assert_holds::<u32>(results.column("upper"), pairs.iter().map(|pair| pair.upper()));
    assert_holds::<f32>(
        results.column("outer_eta"),
        pairs.column("outer_eta").unwrap().iter().copied(),
    );
}
