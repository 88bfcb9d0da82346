//! A particle in the global frame, moved by Runge and Kutta's steps. It shares no code with
//! the fit, so that it can test it.

use hitcube_stages::fit::{Config, Layer};

use crate::random::Random;

pub(crate) type Vector = [f64; 3];

/// The momentum that a unit charge gains across 1 kG in 1 cm, in GeV.
pub(crate) const KICK: f64 = 0.299_792_458e-3;
/// The longest step, in cm, and the most that it may turn, in radians.
const LONGEST_STEP: f64 = 5.0;
const WIDEST_TURN: f64 = 0.05;

pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn moved(from: Vector, along: Vector, by: f64) -> Vector {
    [0, 1, 2].map(|axis| from[axis] + by * along[axis])
}

fn unit(vector: Vector) -> Vector {
    moved([0.0; 3], vector, 1.0 / dot(vector, vector).sqrt())
}

fn field(config: &Config, [x, y, z]: Vector) -> Vector {
    let Some(polynomial) = &config.field_polynomial else { return [0.0, 0.0, config.bz] };
    [polynomial.bx, polynomial.by, polynomial.bz].map(|c| {
        config.bz
            * (c[0]
                + x * (c[1] + c[4] * x + c[5] * y + c[6] * z)
                + y * (c[2] + c[7] * y + c[8] * z)
                + z * (c[3] + c[9] * z))
    })
}

/// The mean loss in silicon after Bethe and Bloch, with Sternheimer's density effect, in GeV cm²/g.
fn mean_loss(beta_gamma: f64) -> f64 {
    let (log, beta_squared) =
        (libm::log(beta_gamma), 1.0 / (1.0 + 1.0 / (beta_gamma * beta_gamma)));
    let density_effect = match log {
        ..=0.4606 => 0.0,
        _ => log - 2.217_522_6 + 1.756_922_6 * ((6.909 - log).max(0.0) / 6.4484).powi(3),
    };
    0.307_075e-3 * 0.49848 / beta_squared
        * (8.683_980_5 + 2.0 * log - beta_squared - density_effect)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Particle {
    pub position: Vector,
    pub direction: Vector,
    /// The charge over the momentum.
    pub qp: f64,
}

impl Particle {
    pub fn new(position: Vector, azimuth: f64, tgl: f64, qpt: f64) -> Self {
        let direction = unit([libm::cos(azimuth), libm::sin(azimuth), tgl]);
        Self { position, direction, qp: qpt / libm::hypot(1.0, tgl) }
    }

    /// Moves by `length` in the `field` that each position has, in kilogauss.
    pub fn step(&mut self, field: impl Fn(Vector) -> Vector, length: f64) {
        let Self { position, direction, qp } = *self;
        let bend =
            |position, direction| cross(direction, field(position)).map(|force| KICK * qp * force);
        let k1 = bend(position, direction);
        let middle = moved(moved(position, direction, length / 2.0), k1, length * length / 8.0);
        let k2 = bend(middle, moved(direction, k1, length / 2.0));
        let k3 = bend(middle, moved(direction, k2, length / 2.0));
        let k4 = bend(
            moved(moved(position, direction, length), k3, length * length / 2.0),
            moved(direction, k3, length),
        );
        self.position = [0, 1, 2].map(|axis| {
            position[axis]
                + length * direction[axis]
                + length * length / 6.0 * (k1[axis] + k2[axis] + k3[axis])
        });
        self.direction = unit([0, 1, 2].map(|axis| {
            direction[axis] + length / 6.0 * (k1[axis] + 2.0 * (k2[axis] + k3[axis]) + k4[axis])
        }));
    }

    /// Moves, forwards or a little back, until it is `distance` along the normal that `normal`
    /// gives for each position. It gives that normal, or nothing if it turns away first.
    pub fn fly_to(
        &mut self,
        config: &Config,
        distance: f64,
        normal: impl Fn(Vector) -> Vector,
    ) -> Option<Vector> {
        let longest = LONGEST_STEP.min(WIDEST_TURN / (KICK * self.qp * config.bz).abs());
        for _ in 0..10_000 {
            let normal = normal(self.position);
            let (left, slope) =
                (distance - dot(self.position, normal), dot(self.direction, normal));
            if slope < 0.2 * libm::hypot(self.direction[0], self.direction[1]) {
                return None;
            } else if left.abs() < 1e-8 {
                return Some(normal);
            }
            self.step(|position| field(config, position), (left / slope).clamp(-longest, longest));
        }
        None
    }

    /// Scatters in `layer` and loses energy there, or gives nothing if it stops.
    pub fn cross_layer(
        &mut self,
        config: &Config,
        layer: &Layer,
        normal: Vector,
        random: &mut Random,
    ) -> Option<()> {
        if !config.material {
            return Some(());
        }
        let (path, mass, momentum) =
            (1.0 / dot(self.direction, normal), config.mass, 1.0 / self.qp.abs());
        let mut energy = libm::hypot(momentum, mass);
        let angle = 0.0136 * energy / (momentum * momentum) * (layer.thickness * path).sqrt();
        let aside = unit(cross([0.0, 0.0, 1.0], self.direction));
        let upward = cross(self.direction, aside);
        self.direction = unit(moved(
            moved(self.direction, aside, random.normal(angle)),
            upward,
            random.normal(angle),
        ));
        const SLICES: u32 = 4;
        for _ in 0..SLICES {
            energy -= layer.areal_density() * path / f64::from(SLICES)
                * mean_loss((energy * energy - mass * mass).sqrt() / mass);
            if energy < libm::hypot(0.03, mass) {
                return None;
            }
        }
        self.qp = self.qp.signum() / (energy * energy - mass * mass).sqrt();
        Some(())
    }

    /// Its y, z, snp, tgl and qpt in the frame `alpha`.
    pub fn parameters(&self, alpha: f64) -> [f64; 5] {
        let ((sin, cos), [x, y, z], [dx, dy, dz]) =
            (libm::sincos(alpha), self.position, self.direction);
        let across = libm::hypot(dx, dy);
        [y * cos - x * sin, z, (dy * cos - dx * sin) / across, dz / across, self.qp / across]
    }
}
