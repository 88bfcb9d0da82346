//! Collisions in the tracker: exact helices, and hits at the centres of the cells they cross.

use std::f64::consts::{PI, TAU};

use hitcube_stages::doublets::{Module, Side};

use super::tracker::{Ring, sensor};
use super::{Tracker, Truth};
use crate::Hits;
use crate::random::Random;

/// The curvature of a track of 1 GeV in 38 kG, in cm⁻¹.
const CURVATURE: f64 = 0.299_792_458e-3 * 38.0;
const PARTICLES_PER_COLLISION: f64 = 35.0;
const NOISE_PER_COLLISION: f64 = 150.0;

/// Seeded events.
#[derive(Debug, Clone)]
pub struct Simulator {
    /// The mean number of collisions in an event.
    pub collisions: f64,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self { collisions: 50.0, seed: 1 }
    }
}

struct Helix {
    z: f64,
    phi: f64,
    curvature: f64,
    /// The change of z for each cm across the beam.
    dip: f64,
}

impl Helix {
    /// The point after `path` cm across the beam.
    fn at(&self, path: f64) -> [f64; 3] {
        let half_turn = self.curvature * path / 2.0;
        let (chord, (sin, cos)) =
            (2.0 * libm::sin(half_turn) / self.curvature, libm::sincos(self.phi + half_turn));
        [chord * cos, chord * sin, self.z + self.dip * path]
    }
}

/// A sensor's centre, and its axes: across the strips, along them, and away from the collisions.
struct Plane {
    centre: [f64; 3],
    axes: [[f64; 3]; 3],
}

impl Plane {
    fn new(ring: &Ring, module: &Module, side: Side) -> Self {
        let ((sin, cos), (sin_lean, cos_lean)) =
            (libm::sincos(module.phi), libm::sincos(ring.lean));
        let normal = [cos_lean * cos, cos_lean * sin, sin_lean];
        let offset =
            if (side == Side::Upper) != module.flipped { module.gap } else { -module.gap } / 2.0;
        let middle = [ring.r * cos, ring.r * sin, ring.z];
        Self {
            centre: [0, 1, 2].map(|axis| middle[axis] + offset * normal[axis]),
            axes: [[-sin, cos, 0.0], [-sin_lean * cos, -sin_lean * sin, cos_lean], normal],
        }
    }

    fn local(&self, point: [f64; 3]) -> [f64; 3] {
        self.axes
            .map(|unit| (0..3).map(|axis| unit[axis] * (point[axis] - self.centre[axis])).sum())
    }

    /// Where `helix` crosses the plane near `path`, by Newton's steps.
    fn crossing(&self, helix: &Helix, mut path: f64) -> Option<[f64; 2]> {
        for _ in 0..8 {
            let [across, along, height] = self.local(helix.at(path));
            if height.abs() < 1e-6 {
                return Some([across, along]);
            }
            path -= height * 1e-3 / (self.local(helix.at(path + 1e-3))[2] - height);
        }
        None
    }

    /// The sensor's id and the centre of the cell at `local`, if that is on the sensor.
    fn hit(&self, module: &Module, side: Side, local: [f64; 2]) -> Option<(u32, [f32; 3])> {
        let sensor = sensor(module, side);
        let [across, along] = [0, 1]
            .map(|axis| ((local[axis] / sensor.cell[axis]).floor() + 0.5) * sensor.cell[axis]);
        let point = [0, 1, 2].map(|axis| {
            (self.centre[axis] + across * self.axes[0][axis] + along * self.axes[1][axis]) as f32
        });
        let id = if side == Side::Lower { module.lower } else { module.upper };
        (across.abs() < sensor.size[0] / 2.0 && along.abs() < sensor.size[1] / 2.0)
            .then_some((id, point))
    }
}

/// The hits of `helix` in `ring`, on its way out.
fn hits_in(ring: &Ring, modules: &[Module], helix: &Helix, mut add: impl FnMut((u32, [f32; 3]))) {
    let path = match ring.lean.abs() > 1.0 {
        true => (ring.z - helix.z) / helix.dip,
        false => 2.0 * libm::asin(ring.r * helix.curvature / 2.0) / helix.curvature,
    };
    if !(path > 0.0
        && path * helix.curvature.abs() < PI
        && (helix.z + helix.dip * path - ring.z).abs() < 15.0)
    {
        return;
    }
    let turns = (helix.phi + helix.curvature * path / 2.0) / TAU;
    let module = &modules[ring.first_module
        + (turns * ring.count as f64).round().rem_euclid(ring.count as f64) as usize];
    for side in [Side::Lower, Side::Upper] {
        let plane = Plane::new(ring, module, side);
        plane
            .crossing(helix, path)
            .and_then(|local| plane.hit(module, side, local))
            .into_iter()
            .for_each(&mut add);
    }
}

impl Simulator {
    /// The event `number`. Its hits are in the order in which they were made.
    pub fn event(&self, tracker: &Tracker, number: u64) -> (Hits, Truth) {
        let (mut random, modules) = (Random::new(self.seed, number), tracker.geometry().modules());
        let (mut hits, mut truth, mut particle) = (Hits::default(), Truth::default(), 0);
        let mut add = |(id, point), particle, pt| {
            hits.push(id, point);
            truth.particles.push(particle);
            truth.pt.push(pt);
        };
        for _ in 0..random.poisson(self.collisions) {
            let z = random.normal(4.3);
            for _ in 0..random.poisson(PARTICLES_PER_COLLISION) {
                let mean = if random.chance(0.08) { 2.0 } else { 0.22 };
                let pt = 0.1 + random.exponential(mean) + random.exponential(mean);
                let curvature = if random.chance(0.5) { CURVATURE } else { -CURVATURE } / pt;
                let helix = Helix {
                    z,
                    phi: random.uniform(-PI, PI),
                    curvature,
                    dip: libm::sinh(random.uniform(-2.5, 2.5)),
                };
                tracker
                    .rings
                    .iter()
                    .for_each(|ring| hits_in(ring, modules, &helix, |hit| add(hit, particle, pt)));
                particle += 1;
            }
            for _ in 0..random.poisson(NOISE_PER_COLLISION) {
                let ring = &tracker.rings[random.uniform(0.0, tracker.rings.len() as f64) as usize];
                let module =
                    &modules[ring.first_module + random.uniform(0.0, ring.count as f64) as usize];
                let side = if random.chance(0.5) { Side::Lower } else { Side::Upper };
                let local =
                    sensor(module, side).size.map(|size| random.uniform(-size / 2.0, size / 2.0));
                Plane::new(ring, module, side)
                    .hit(module, side, local)
                    .into_iter()
                    .for_each(|hit| add(hit, -1, 0.0));
            }
        }
        (hits, truth)
    }
}
