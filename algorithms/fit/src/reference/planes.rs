//! Hits on any plane.

use std::f64::consts::FRAC_PI_2;

use super::track::{Outcome, Track, cosine};
use super::transport::{Setting, not_zero};
use crate::constants::{MAX_PATH, MAX_SINE, TURN_COSINE};
use crate::{Hit, Status};

/// Past this path through a sensor, in thicknesses, rounding is magnified so much that `f32` may end elsewhere.
const GRAZING_PATH: f64 = 10.0;

type Vector = [f64; 3];

/// A hit's position and its sensor's axes, in the frame of its state.
pub(super) struct Sensor {
    centre: Vector,
    axes: [Vector; 2],
}

/// The axes of a hit that has none of its own.
pub(super) fn implied_axes(hit: &Hit, is_disk: bool) -> [Vector; 2] {
    let [x, y, _] = hit.position.map(f64::from);
    let r = x.hypot(y).max(1e-6);
    if is_disk {
        [[-y / r, x / r, 0.0], [x / r, y / r, 0.0]]
    } else {
        [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    }
}

impl Track {
    /// Moves to where the track crosses the sensor of `hit`, in a frame in which it is not steep.
    pub fn step_to_sensor(
        &mut self,
        hit: &Hit,
        axes: [Vector; 2],
        setting: Setting,
    ) -> Outcome<Sensor> {
        let (centre, k) = (hit.position.map(f64::from), self.bending * self.reference_q);
        let from = self.start_in(hit.alpha.into());
        let (s, c) = (from.s + k * (centre[0] - from.x), from.c - k * (centre[1] - from.y));
        self.is_marginal |= (c - TURN_COSINE).abs() < 1e-3 || (c + s.abs()).abs() < 1e-3;
        let quarters = match c < TURN_COSINE {
            true if -c > s.abs() => {
                if hit.alpha < 0.0 {
                    2.0
                } else {
                    -2.0
                }
            }
            true => {
                if s < 0.0 {
                    -1.0
                } else {
                    1.0
                }
            }
            false => 0.0,
        };
        let (sin, cos) = (quarters * FRAC_PI_2).sin_cos();
        let [centre, u, v] =
            [centre, axes[0], axes[1]].map(|[x, y, z]| [x * cos + y * sin, y * cos - x * sin, z]);
        let alpha = f64::from(hit.alpha) + quarters * FRAC_PI_2;

        let (start, t) = (self.start_in(alpha), self.p[3]);
        let leg = start.leg(k, centre[0]);
        let normal =
            [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
        let height = normal[1] * (centre[1] - start.y - leg.dy)
            + normal[2] * (centre[2] - self.p[1] - t * leg.arc);
        let shift =
            height * leg.c / not_zero(normal[0] * leg.c + normal[1] * leg.s + normal[2] * t);
        let most =
            2.0 * f64::from(hit.covariance[2].min(*Hit::VARIANCES.end())).sqrt() * v[0].abs();
        let held = if leg.s.abs() < MAX_SINE { shift.min(most).max(-most) } else { 0.0 };
        self.step_to_plane(alpha, centre[0] + held, setting)?;
        Ok(Sensor { centre, axes: [u, v] })
    }

    /// Takes in `hit`. It gives the χ², and the path through a plane of constant x over that through the sensor.
    pub fn update_on_plane(
        &mut self,
        hit: &Hit,
        Sensor { centre, axes }: &Sensor,
    ) -> Outcome<(f64, f64)> {
        let [y, z, s, t, _] = self.p;
        let slopes = [s / cosine(s), t / cosine(s)];
        let flat = |[x, y, z]: Vector| [y - x * slopes[0], z - x * slopes[1]];
        let [u, v] = axes.map(flat);
        let facing = u[0] * v[1] - v[0] * u[1];
        let path = (1.0 + slopes[0] * slopes[0] + slopes[1] * slopes[1]).sqrt() / facing.abs();
        self.is_marginal |= path > GRAZING_PATH;
        if path > MAX_PATH {
            return Err(Status::TooSteep);
        }
        // Each row gives one of the sensor's coordinates from y and z.
        let rows = [[v[1] / facing, -v[0] / facing], [-u[1] / facing, u[0] / facing]];
        let [dy, dz] = flat([centre[0] - self.x, centre[1] - y, centre[2] - z]);
        Ok((self.update_along(rows, [y + dy, z + dz], hit.covariance)?, facing.abs()))
    }
}
