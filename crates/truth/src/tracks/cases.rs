//! The built-in cases of the tracks stage, and its snapshot text.

use hitcube_stages::doublets::{self, Doublets, Geometry};
use hitcube_stages::tracks::{
    Config, Event, Events, Measurements, Plane, Reconstruction, Shape, Tracker, Tracks,
};

use super::Simulator;
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The tracks and the vertices of each event that a snapshot spells out. A digest stands for all.
const SHOWN_TRACKS: usize = 6;
const SHOWN_VERTICES: usize = 2;

/// A case of the tracks stage. With the geometry of `stacked` sensors, it starts with mini-doublets.
pub fn case(
    name: &str,
    input: Measurements,
    config: Config,
    tracker: Tracker,
    stacked: Option<Geometry>,
) -> Case<Reconstruction> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: false,
        build: Box::new(move |engine| match &stacked {
            Some(geometry) => Reconstruction::after_doublets(
                Doublets::new(engine, &doublets::Config::default(), geometry)?,
                &config,
                &tracker,
            ),
            None => Reconstruction::new(engine, &config, &tracker),
        }),
    }
}

/// The plane that the simulator measures `hit` in.
fn plane_of(event: Event<'_>, hit: usize, tracker: &Tracker) -> Plane {
    let (layer, x, y) =
        (tracker.layers()[event.sensor()[hit] as usize], event.x()[hit], event.y()[hit]);
    let r = (x * x + y * y).sqrt();
    let along =
        if layer.surface.shape == Shape::Disk { [x / r, y / r, 0.0] } else { [0.0, 0.0, 1.0] };
    Plane::new([[-y / r, x / r, 0.0], along], layer.sigmas().map(|it| it as f32))
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let (tracker, mut events) = (Tracker::trackml(), Events::new());
    for (number, collisions) in (0..).zip([3.0, 0.0, 12.0]) {
        events.push(
            Simulator { collisions, ..Simulator::default() }.event(&tracker, number).0.event(),
        );
    }
    let hits = events.iter().flat_map(|event| (0..event.len()).map(move |hit| (event, hit)));
    let planes = hits.map(|(event, hit)| plane_of(event, hit, &tracker)).collect();
    let input = Measurements::from(events).with_planes(planes).expect("each hit has a plane");

    let (stacked, mut events) = (crate::doublets::Tracker::new(), Events::new());
    let simulator = crate::doublets::Simulator { collisions: 20.0, ..Default::default() };
    events.push(simulator.event(&stacked, 0).0.event());
    vec![
        Box::new(case("tracks", input, Config::default(), tracker, None)),
        Box::new(case(
            "tracks_after_doublets",
            events.into(),
            Config::default(),
            Tracker::cms(),
            Some(stacked.geometry().clone()),
        )),
    ]
}

impl Snapshot for Tracks {
    fn snapshot(&self) -> String {
        let mut lines = Vec::new();
        for event in 0..self.event_count() {
            let (tracks, vertices) = (self.of_event(event), self.vertices().of_event(event));
            let digest = digest(tracks.clone().flat_map(|track| {
                let vertex = track.vertex().map_or(u32::MAX, |it| it as u32);
                track.hits().iter().copied().chain([
                    track.candidate().pass(),
                    track.fit().status() as u32,
                    vertex,
                ])
            }));
            lines.push(format!(
                "event {event}: {} tracks, {} vertices, digest {digest:08x}",
                tracks.len(),
                vertices.len()
            ));
            let every = tracks.len().div_ceil(SHOWN_TRACKS).max(1);
            for track in tracks.step_by(every) {
                let (candidate, fit, perigee) =
                    (track.candidate(), track.fit(), track.fit().perigee());
                lines.push(format!(
                    "  {} hits from hit {}: pass {}, {} | quality {:.1} chi2 {:.2} pt {:.4} eta {:.4} phi {:.4} d0 {:.4} z0 {:.4}",
                    track.hits().len(), track.hits()[0], candidate.pass(), fit.status().name(),
                    candidate.quality(), fit.chi2(), perigee.pt, perigee.eta, perigee.phi, perigee.d0, perigee.z0
                ));
            }
            for vertex in vertices.iter().step_by(vertices.len().div_ceil(SHOWN_VERTICES).max(1)) {
                let ([x, y, z], sigma) = (vertex.position, vertex.covariance[5].sqrt());
                lines.push(format!(
                    "  vertex of {} tracks | x {x:.4} y {y:.4} z {z:.4} +- {sigma:.4}",
                    vertex.tracks
                ));
            }
        }
        lines.join("\n")
    }
}
