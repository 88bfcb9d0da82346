//! Which particle each road is. A particle's roads may come anywhere in the input.

use std::collections::HashMap;

use hitcube_stages::fit::{Fitted, Status};

use super::Truth;
use crate::matching::{Kinematics, Match, ParticleRow, majority};

/// The particles so far, each with its event.
#[derive(Debug, Default)]
pub struct Matcher {
    particles: Vec<(i64, ParticleRow)>,
    /// The position of each event's particle, and the number of its roads.
    known: HashMap<(i64, i64), (usize, u32)>,
}

impl Truth {
    /// The momentum at the first hit, whose frame is that of `fit`.
    fn kinematics(&self, fit: &Fitted) -> Kinematics {
        let [_, _, snp, tgl, qpt, ..] = self.0;
        let (sin, cos) = libm::sincos(fit.inner().alpha + libm::asin(snp));
        Kinematics::of([1.0 / qpt.abs(), libm::asinh(tgl), libm::atan2(sin, cos), qpt.signum()])
    }
}

impl Matcher {
    fn entry(&mut self, event: i64, particle: ParticleRow) -> (&mut ParticleRow, &mut u32) {
        let (position, roads) =
            self.known.entry((event, particle.id)).or_insert((self.particles.len(), 0));
        if *position == self.particles.len() {
            self.particles.push((event, particle));
        }
        (&mut self.particles[*position].1, roads)
    }

    /// Takes a particle, which may have no road.
    pub fn add_particle(&mut self, event: i64, particle: ParticleRow) {
        self.entry(event, particle);
    }

    /// Takes a road whose fitted hits have these `owners`. It matches the particle that has more than
    /// half of them, which is found if the fit's status is ok.
    pub fn add_road(&mut self, event: i64, owners: &[i64], truth: &Truth, fit: &Fitted) -> Match {
        let best = majority(owners.iter().copied());
        let ghost = Match::ghost(best.map_or(0, |(_, shared)| shared), owners.len());
        let Some((id, shared)) = best.filter(|(_, shared)| 2 * shared > owners.len()) else {
            return ghost;
        };
        let first_sight = ParticleRow {
            id,
            kinematics: truth.kinematics(fit),
            is_selected: true,
            ..ParticleRow::default()
        };
        let (particle, roads) = self.entry(event, first_sight);
        particle.hits = particle.hits.max(shared as u32);
        particle.tracks += u32::from(fit.status() == Status::Ok);
        ghost.with(id, roads)
    }

    /// The particles, each with its event, in the order in which they came.
    pub fn into_particles(self) -> Vec<(i64, ParticleRow)> {
        self.particles
    }
}
