//! A toy of a test beam: particles along z, with each module's own errors, material and alignment.

use hitcube_stages::triplets::Plane;

use super::simulate::{Crossing, HIT_EFFICIENCY};
use super::{Particle, Simulator};
use crate::matching::Kinematics;
use crate::random::Random;

/// Half the beam's size in x and y, in mm, and its divergence.
const HALF_SIZES: [f64; 2] = [10.0, 5.0];
const DIVERGENCE: f64 = 5e-4;
/// The resolution of a module that states none, in mm. It is that of the stage's default.
const RESOLUTION: f32 = 0.0125;
/// The hits of no particle in a module.
const NOISE_HITS: f64 = 0.1;

/// A global position in the module's own frame.
fn local(plane: &Plane, position: [f64; 2]) -> [f64; 2] {
    let (sin, cos) = libm::sincos(plane.rotation.into());
    let [x, y] = [0, 1].map(|axis| position[axis] - f64::from(plane.shift[axis]));
    [x * cos + y * sin, y * cos - x * sin]
}

impl Simulator {
    /// One event of a beam whose β p is `momentum`, in GeV.
    pub(super) fn beam_event(
        &self,
        random: &mut Random,
        momentum: f32,
    ) -> (Vec<Crossing>, Vec<Particle>) {
        let (planes, sides) = (self.detector.planes(), self.detector.modules_per_station());
        let z = |module: usize| f64::from(self.detector.module_z()[module]);
        let (mut crossings, mut particles) = (Vec::new(), Vec::new());
        for number in 0..random.poisson(self.collisions) {
            let mut at = HALF_SIZES.map(|size| random.uniform(-size, size));
            let (mut slope, mut last_z, mut hits) =
                ([(); 2].map(|()| random.normal(DIVERGENCE)), z(0), 0);
            let pt = momentum * libm::hypot(slope[0], slope[1]) as f32;
            let kinematics = Kinematics { pt, charge: 1.0, ..Kinematics::default() }.or_along([
                slope[0] as f32,
                slope[1] as f32,
                1.0,
            ]);
            for first in (0..planes.len()).step_by(sides) {
                let module = first + usize::from(sides == 2 && at[0] < 0.0);
                let (plane, dz) =
                    (&planes[module], z(module) - std::mem::replace(&mut last_z, z(module)));
                at = [0, 1].map(|axis| at[axis] + slope[axis] * dz);
                slope = slope
                    .map(|it| it + random.normal(plane.scattering(momentum).unwrap_or(0.0).into()));
                let ([u, v], sigmas) =
                    (local(plane, at), plane.resolution.unwrap_or([RESOLUTION; 2]));
                let position = [
                    u + random.normal(sigmas[0].into()),
                    v + random.normal(sigmas[1].into()),
                    last_z,
                ];
                if random.chance(HIT_EFFICIENCY) {
                    crossings.push(Crossing { module, position, particle: Some(number) });
                    hits += usize::from(!plane.under_test);
                }
            }
            let p = 1e3 * f64::from(momentum);
            particles.push(Particle {
                pid: 211,
                p,
                kinematics,
                has_velo: hits >= 3,
                ..Particle::default()
            });
        }
        for module in 0..planes.len() {
            for _ in 0..random.poisson(NOISE_HITS) {
                let [x, y] = HALF_SIZES.map(|size| random.uniform(-size, size));
                crossings.push(Crossing { module, position: [x, y, z(module)], particle: None });
            }
        }
        (crossings, particles)
    }
}
