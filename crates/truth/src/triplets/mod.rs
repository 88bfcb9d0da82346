//! Truth for the triplets stage.

mod beam;
mod cases;
mod figures;
pub mod scenario;
mod score;
mod simulate;

use std::borrow::Cow;

use hitcube_stages::triplets::{Detector, Event};

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{Category, Score, Tally};
pub use simulate::Simulator;

use crate::matching::Kinematics;

/// A simulated particle.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Particle {
    /// Its number in the input.
    pub id: i64,
    /// As far as the input has them.
    pub kinematics: Kinematics,
    /// The signed PDG code.
    pub pid: i32,
    /// The momentum, in MeV.
    pub p: f64,
    /// Whether it left enough hits in the telescope to be found.
    pub has_velo: bool,
    /// Whether it also crossed the trackers downstream.
    pub is_long: bool,
    /// Whether it comes from the decay of a strange hadron.
    pub from_strange: bool,
    /// Whether it comes from the decay of a beauty hadron.
    pub from_beauty: bool,
    /// The positions of its hits in the event.
    pub hits: Vec<u32>,
}

/// `particles` as the search can see them: without their hits in any modules under test.
pub fn searched<'a>(
    particles: &'a [Particle],
    event: Event<'_>,
    detector: &Detector,
) -> Cow<'a, [Particle]> {
    let planes = detector.planes();
    if !planes.iter().any(|plane| plane.under_test) {
        return particles.into();
    }
    let seen = |particle: &Particle| {
        let is_searched = |&hit: &u32| !planes[event.sensor()[hit as usize] as usize].under_test;
        let hits: Vec<u32> = particle.hits.iter().copied().filter(is_searched).collect();
        Particle { has_velo: particle.has_velo && hits.len() >= 3, hits, ..particle.clone() }
    };
    particles.iter().map(seen).collect()
}

/// The hits of `event` in the global frame.
pub fn aligned(event: Event<'_>, detector: &Detector) -> crate::Hits {
    let place = |(hit, &module): (usize, &u32)| {
        let (plane, [u, v]) =
            (&detector.planes()[module as usize], [event.x()[hit], event.y()[hit]]);
        let (sin, cos) = libm::sincosf(plane.rotation);
        (
            module,
            [
                u * cos - v * sin + plane.shift[0],
                u * sin + v * cos + plane.shift[1],
                event.z()[hit],
            ],
        )
    };
    event.sensor().iter().enumerate().map(place).collect()
}

impl Particle {
    /// Its kinematics in `event`. A direction that the input lacks is that of the line through its
    /// end hits, away from the z axis or in a `parallel` beam towards higher z.
    pub fn kinematics_in(&self, event: Event<'_>, parallel: bool) -> Kinematics {
        let points = || {
            self.hits
                .iter()
                .map(|&hit| [event.x(), event.y(), event.z()].map(|axis| axis[hit as usize]))
        };
        let by_z = |a: &[f32; 3], b: &[f32; 3]| a[2].total_cmp(&b[2]);
        let ends =
            points().min_by(by_z).zip(points().max_by(by_z)).filter(|(low, high)| low[2] < high[2]);
        ends.map_or(self.kinematics, |(low, high)| {
            let sign =
                if !parallel && low[0].hypot(low[1]) > high[0].hypot(high[1]) { -1.0 } else { 1.0 };
            self.kinematics.or_along([0, 1, 2].map(|axis| sign * (high[axis] - low[axis])))
        })
    }
}
