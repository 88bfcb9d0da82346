//! A toy of collisions in a pixel telescope: straight tracks with multiple scattering.

use std::f64::consts::PI;

use hitcube_stages::triplets::Detector;

use super::Particle;
use crate::Hits;
use crate::matching::Kinematics;
use crate::random::Random;

// Lengths are in mm and momenta in MeV. The values give events like those of the VELO.
const VERTEX_SPREAD_Z: f64 = 45.0;
const VERTEX_SPREAD_XY: f64 = 0.03;
const PARTICLES_PER_COLLISION: f64 = 60.0;
const MAX_ETA: f64 = 5.2;
/// A station covers a square with a square hole.
const HALF_WIDTHS: std::ops::Range<f64> = 5.1..36.0;
/// A module's hits lie on two planes, this far before and behind its nominal z.
const PLANE_OFFSET: f64 = 0.56;
const RESOLUTION: f64 = 0.012;
pub(super) const HIT_EFFICIENCY: f64 = 0.99;
/// The scattering angle in one module, times the momentum.
const KICK: f64 = 1.2;
/// The hits of no particle, in a module, for each collision.
const NOISE_HITS: f64 = 0.3;

/// Makes events. The same seed and number always give the same event.
#[derive(Debug, Clone)]
pub struct Simulator {
    /// The telescope. Collisions happen around z = 0.
    pub detector: Detector,
    /// The mean number of collisions in an event.
    pub collisions: f64,
    /// The β p of a parallel beam, in GeV. Each of its particles then counts as a collision.
    pub beam: Option<f32>,
    /// Chooses the run.
    pub seed: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self { detector: Detector::velo(), collisions: 6.0, beam: None, seed: 1 }
    }
}

pub(super) struct Crossing {
    pub module: usize,
    pub position: [f64; 3],
    pub particle: Option<usize>,
}

/// The sensor planes of a detector.
struct Planes<'a> {
    module_z: &'a [f32],
    offset: f64,
}

impl<'a> Planes<'a> {
    /// Only modules of two-sided stations have two planes. Both stay well within their
    /// station's share of the z axis.
    fn of(detector: &'a Detector) -> Self {
        let module_z = detector.module_z();
        let gaps =
            module_z.windows(4).step_by(2).map(|two| two[2].min(two[3]) - two[0].max(two[1]));
        let offset = gaps.fold(PLANE_OFFSET, |offset, gap| offset.min(f64::from(gap) / 4.0));
        Self { module_z, offset: if detector.modules_per_station() == 1 { 0.0 } else { offset } }
    }

    /// The z of the plane of `module` that covers `y`.
    fn z(&self, module: usize, y: f64) -> f64 {
        f64::from(self.module_z[module]) + if y > 0.0 { self.offset } else { -self.offset }
    }
}

impl Simulator {
    /// The hits of event `number`, grouped by module, and its particles.
    pub fn event(&self, number: u64) -> (Hits, Vec<Particle>) {
        let random = &mut Random::new(self.seed, number);
        let (mut crossings, mut particles) = match self.beam {
            Some(momentum) => self.beam_event(random, momentum),
            None => {
                let (crossings, particles, _) = self.collide(random);
                (crossings, particles)
            }
        };

        // Ordered by y, a module's hits say nothing of their particles.
        crossings
            .sort_by(|a, b| a.module.cmp(&b.module).then(a.position[1].total_cmp(&b.position[1])));
        let mut hits = Hits::default();
        for (position, crossing) in (0..).zip(crossings) {
            hits.push(crossing.module as u32, crossing.position.map(|value| value as f32));
            if let Some(particle) = crossing.particle {
                particles[particle].hits.push(position);
            }
        }
        particles.retain(|particle| !particle.hits.is_empty());
        (0..).zip(&mut particles).for_each(|(id, particle)| particle.id = id);
        (hits, particles)
    }

    /// The x, y and z of each collision of the event `number`, which must not be of a beam.
    pub fn vertices(&self, number: u64) -> Vec<[f64; 3]> {
        self.collide(&mut Random::new(self.seed, number)).2
    }

    fn collide(&self, random: &mut Random) -> (Vec<Crossing>, Vec<Particle>, Vec<[f64; 3]>) {
        let collisions = random.poisson(self.collisions);
        let (mut crossings, mut particles, mut vertices) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..collisions {
            let vertex = [VERTEX_SPREAD_XY, VERTEX_SPREAD_XY, VERTEX_SPREAD_Z]
                .map(|spread| random.normal(spread));
            vertices.push(vertex);
            let count =
                random.exponential(PARTICLES_PER_COLLISION / 2.0) + PARTICLES_PER_COLLISION / 2.0;
            for _ in 0..count as usize {
                let particle = self.fly(random, vertex, particles.len(), &mut crossings);
                particles.push(particle);
            }
        }
        self.add_noise(random, collisions, &mut crossings);
        (crossings, particles, vertices)
    }

    fn fly(
        &self,
        random: &mut Random,
        vertex: [f64; 3],
        particle: usize,
        crossings: &mut Vec<Crossing>,
    ) -> Particle {
        let eta = random.uniform(1.0, MAX_ETA) * if random.chance(0.5) { 1.0 } else { -1.0 };
        let phi = random.uniform(-PI, PI);
        let p = (80.0 + random.exponential(200.0) + random.exponential(200.0)) * libm::cosh(eta);
        let mut slope = [libm::cos(phi), libm::sin(phi)].map(|part| part / libm::sinh(eta));
        let mut at = vertex;
        let first_crossing = crossings.len();

        let sides = self.detector.modules_per_station();
        let planes = Planes::of(&self.detector);
        let stations = self.detector.module_z().len() / sides;
        for step in 0..stations {
            let station = if eta > 0.0 { step } else { stations - 1 - step };
            let along =
                |z: f64| [at[0] + slope[0] * (z - at[2]), at[1] + slope[1] * (z - at[2]), z];
            let is_left = along(planes.z(station * sides, 0.0))[0] < 0.0;
            let module = station * sides + usize::from(sides == 2 && is_left);
            let [x, y, z] = along(planes.z(module, along(planes.z(module, 0.0))[1]));
            if (z - vertex[2]) * eta <= 0.0 || !HALF_WIDTHS.contains(&x.abs().max(y.abs())) {
                continue;
            }
            at = [x, y, z];
            slope = slope.map(|slope| slope + random.normal(KICK / p));
            if random.chance(HIT_EFFICIENCY) {
                let position = [x + random.normal(RESOLUTION), y + random.normal(RESOLUTION), z];
                crossings.push(Crossing { module, position, particle: Some(particle) });
            }
        }
        let has_velo = crossings.len() - first_crossing >= 3;
        let is_long = has_velo && (2.0..5.0).contains(&eta) && p > 2000.0;
        let pid = if random.chance(0.5) { 211 } else { -211 };
        let kinematics =
            Kinematics::of([1e-3 * p / libm::cosh(eta), eta, phi, f64::from(pid).signum()]);
        Particle { pid, p, kinematics, has_velo, is_long, ..Particle::default() }
    }

    fn add_noise(&self, random: &mut Random, collisions: usize, crossings: &mut Vec<Crossing>) {
        let sides = self.detector.modules_per_station();
        let planes = Planes::of(&self.detector);
        for module in 0..self.detector.module_z().len() {
            for _ in 0..random.poisson(NOISE_HITS * collisions as f64) {
                let [x, y] = [(); 2].map(|()| random.uniform(-HALF_WIDTHS.end, HALF_WIDTHS.end));
                let x = if sides == 1 { x } else { x.abs() * [1.0, -1.0][module % 2] };
                if HALF_WIDTHS.contains(&x.abs().max(y.abs())) {
                    crossings.push(Crossing {
                        module,
                        position: [x, y, planes.z(module, y)],
                        particle: None,
                    });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hitcube_stages::triplets::Method;

    use super::*;

    #[test]
    fn an_event_depends_on_its_seed_and_number_alone() {
        let simulator = Simulator::default();
        assert_eq!(simulator.event(3), simulator.event(3));
        assert_ne!(simulator.event(3), simulator.event(4));
        assert_ne!(simulator.event(3), Simulator { seed: 2, ..simulator }.event(3));
    }

    #[test]
    fn hits_fit_even_a_tightly_packed_detector() {
        let detector =
            Detector::new((0..12).map(|module| 100.0 + module as f32 * 0.2).collect(), 2).unwrap();
        let (hits, _) = Simulator { detector: detector.clone(), ..Simulator::default() }.event(0);
        assert!(!hits.event().is_empty());
        detector.check(hits.event(), Method::Azimuth, |hit| hit.to_string()).unwrap();
    }
}
