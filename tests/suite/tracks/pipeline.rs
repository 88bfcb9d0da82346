//! The stage as a part of a pipeline: between a caller's kernels, in a caller's chain, and in the
//! checks of every stage.

use hitcube::doublets::Doublets;
use hitcube::fit::{Detector, Fit, StateKind};
use hitcube::interop::DeviceHits;
use hitcube::tracks::{
    Config, Events, Finder, Reconstruction, ToFit, ToVertices, Tracker, Tracks, VertexFinder,
};
use hitcube::{BackendChoice, Chain, Compare, Stage};
use hitcube_truth as truth;
use hitcube_truth::pulls::Moments;

use super::{checked_run, in_trackml, simulated};
use crate::resident::{EventColumns, assert_holds, between_kernels, ends, event_columns};
use crate::{Check, OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![
    tracks_stay_on_the_device,
    mini_doublets_stay_on_the_device,
    a_callers_chain_gives_the_tracks_and_fits_of_the_stage,
    a_callers_chain_may_smooth_its_tracks,
    vertices_of_fits_that_lack_a_state_are_an_error,
];

pub fn check_sample(check: &impl Check) {
    let tracker = Tracker::trackml();
    check.on(
        |engine| Reconstruction::new(engine, &Config::default(), &tracker),
        &simulated(&tracker, &[2.0; 4]).0,
    );
}

/// Runs the whole chain between a caller's kernels, while only counts pass through the host.
fn run_on_the_device(stage: &Reconstruction, events: &Events) -> Tracks {
    let EventColumns(segments, sensor, position) = event_columns(stage.engine(), events);
    let adopt = || stage.adopt(&DeviceHits::new(&segments, &sensor, position.each_ref())?);
    let (results, tracks) = between_kernels(stage, adopt, |it| it.column("pt").unwrap());
    assert_holds::<u32>(
        results.column("hit_ends"),
        ends(tracks.iter().map(|track| track.hits().len())),
    );
    assert_holds::<u32>(
        results.column("hits"),
        tracks.iter().flat_map(|track| track.hits()).copied(),
    );
    assert_holds::<f32>(results.column("d0"), tracks.iter().map(|track| track.fit().perigee().d0));
    assert_holds::<u32>(
        results.column("vertex"),
        tracks.iter().map(|track| track.vertex().map_or(u32::MAX, |it| it as u32)),
    );
    let vertices = (0..events.len()).flat_map(|event| tracks.vertices().of_event(event));
    assert_holds::<f32>(results.column("z"), vertices.map(|vertex| vertex.position[2]));
    tracks
}

fn tracks_stay_on_the_device(backend: BackendChoice) {
    let stage = in_trackml(&open(backend));
    let input = simulated(stage.tracker(), &[8.0; 2]).0;
    assert!(run_on_the_device(&stage, input.events()) == stage.run(&input).unwrap());
}

fn mini_doublets_stay_on_the_device(backend: BackendChoice) {
    let (stacked, simulator) =
        (truth::doublets::Tracker::new(), truth::doublets::Simulator::default());
    let hits = [0, 1].map(|number| simulator.event(&stacked, number).0);
    let events: Events = hits.iter().map(truth::Hits::event).collect();
    let doublets = Doublets::new(&open(backend), &Default::default(), stacked.geometry()).unwrap();
    let stage =
        Reconstruction::after_doublets(doublets.clone(), &Config::default(), &Tracker::cms())
            .unwrap();
    let tracks = run_on_the_device(&stage, &events);
    assert!(tracks.pairs() == Some(&doublets.run(&events).unwrap()));
    assert!(tracks == checked_run(&stage, &events.into()));
}

fn a_callers_chain_gives_the_tracks_and_fits_of_the_stage(backend: BackendChoice) {
    let (engine, config, tracker) = (open(backend), Config::default(), Tracker::trackml());
    let fit =
        Fit::new(&engine, &config.fit_config(&tracker).unwrap(), &Detector::of_tracker(&tracker))
            .unwrap();
    let chain = Chain::new(Finder::new(&engine, &config, &tracker).unwrap(), ToFit, fit).unwrap();
    let input = simulated(&tracker, &[3.0; 2]).0;
    let ((found, fits), tracks) =
        (chain.run(&input).unwrap(), in_trackml(&engine).run(&input).unwrap());
    assert!(found == *tracks.found() && fits == *tracks.fits() && !found.is_empty());
}

fn vertices_of_fits_that_lack_a_state_are_an_error(backend: BackendChoice) {
    let (engine, config, tracker) = (open(backend), Config::default(), Tracker::trackml());
    let mut fewer = config.fit_config(&tracker).unwrap();
    fewer.states = vec![StateKind::Perigee];
    let fit = Fit::new(&engine, &fewer, &Detector::of_tracker(&tracker)).unwrap();
    let fitted = Chain::new(Finder::new(&engine, &config, &tracker).unwrap(), ToFit, fit).unwrap();
    let chain =
        Chain::new(fitted, ToVertices, VertexFinder::new(&engine, &config).unwrap()).unwrap();
    let input = simulated(&tracker, &[1.0]).0;
    for error in [chain.run(&input).unwrap_err(), chain.reference(&input).unwrap_err()] {
        assert!(error.to_string().contains("need both `beam` and `perigee`"), "{error}");
    }
}

fn a_callers_chain_may_smooth_its_tracks(backend: BackendChoice) {
    let (engine, config, tracker) = (open(backend), Config::default(), Tracker::trackml());
    let mut smoothing = config.fit_config(&tracker).unwrap();
    smoothing.outliers = Some(25.0);
    let fit = Fit::new(&engine, &smoothing, &Detector::of_tracker(&tracker)).unwrap();
    let chain = Chain::new(Finder::new(&engine, &config, &tracker).unwrap(), ToFit, fit).unwrap();
    let input = simulated(&tracker, &[3.0; 2]).0;
    let fits = chain.run(&input).unwrap().1;
    assert!(fits.compare(&chain.reference(&input).unwrap().1).agrees());
    let mut pulls = Moments::default();
    fits.iter()
        .flat_map(|fit| fit.residuals())
        .flat_map(|it| it.pulls())
        .for_each(|it| pulls.add(it));
    let [mean, width] = pulls.mean_and_width().unwrap();
    assert!(
        pulls.count > 2000 && mean.abs() < 0.1 && (0.9..1.1).contains(&width),
        "{mean} {width}"
    );
}
