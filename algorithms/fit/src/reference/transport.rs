//! Moving a track along its helix.

use super::track::{Outcome, Track, cosine};
use crate::constants::{CURVATURE, GAUSS_OFFSET, MAX_SINE};
use crate::{Config, Status};

/// The field at a point, both in the frame `alpha`.
pub(super) fn field_at(config: &Config, alpha: f64, [local_x, local_y, z]: [f64; 3]) -> [f64; 3] {
    let Some(polynomial) = &config.field_polynomial else { return [0.0, 0.0, config.bz] };
    let (sin, cos) = alpha.sin_cos();
    let (x, y) = (local_x * cos - local_y * sin, local_x * sin + local_y * cos);
    let powers = [1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z];
    let [bx, by, bz] = [&polynomial.bx, &polynomial.by, &polynomial.bz].map(|terms| {
        config.bz * terms.iter().zip(powers).map(|(term, power)| term * power).sum::<f64>()
    });
    [bx * cos + by * sin, by * cos - bx * sin, bz]
}

/// The mean field over the straight `step` from `start`, and its change from end to end.
fn field_along(
    config: &Config,
    alpha: f64,
    start: [f64; 3],
    step: [f64; 3],
) -> ([f64; 3], [f64; 3]) {
    if config.field_polynomial.is_none() {
        return ([0.0, 0.0, config.bz], [0.0; 3]);
    }
    let at = |share: f64| {
        field_at(config, alpha, [0, 1, 2].map(|axis| start[axis] + share * step[axis]))
    };
    let (early, late) = (at(0.5 - GAUSS_OFFSET), at(0.5 + GAUSS_OFFSET));
    (
        [0, 1, 2].map(|axis| early[axis].midpoint(late[axis])),
        [0, 1, 2].map(|axis| (late[axis] - early[axis]) / (2.0 * GAUSS_OFFSET)),
    )
}

impl Track {
    /// The azimuth at which the track crosses `radius`, if it does. For a radius of 0, it is
    /// that of the momentum nearest the origin.
    pub fn crossing(&mut self, radius: f64) -> Option<f64> {
        let (x, [y, _, s, _, _]) = (self.x, self.p);
        let (k, c) = (self.bending * self.reference_q, cosine(s));
        let sine = if radius == 0.0 {
            0.0
        } else {
            (x * s - y * c + k * (radius * radius - x * x - y * y) / 2.0) / radius
        };
        _ = self.check_sine(sine);
        let ((u, v), (to_u, to_v)) = ((k * x - s, k * y + c), (k * radius - sine, cosine(sine)));
        (sine.abs() < MAX_SINE)
            .then(|| self.alpha + (to_u * v - to_v * u).atan2(to_u * u + to_v * v))
    }

    /// Moves to the plane of `to_x` in the frame `alpha`.
    pub fn step_to_plane(&mut self, alpha: f64, to_x: f64, config: &Config) -> Outcome {
        // A pass starts on the plane where the last one ended.
        if (alpha, to_x) == (self.alpha, self.x) {
            return Ok(());
        }
        let ([y, z, s, t, q], q0) = (self.p, self.reference_q);
        let ((sin, cos), c) = ((alpha - self.alpha).sin_cos(), cosine(s));
        let (x1, y1) = (self.x * cos + y * sin, y * cos - self.x * sin);
        let (s1, c1) = (s * cos - c * sin, c * cos + s * sin);
        if c1 <= 0.0 {
            self.is_marginal |= c1 > -0.01;
            return Err(Status::TurnedBack);
        }
        self.check_sine(s1)?;
        let dx = to_x - x1;
        let ([bx, by, bz], change) =
            field_along(config, alpha, [x1, y1, z], [dx, s1 * dx / c1, t * dx / c1]);
        let b = -CURVATURE * bz;
        let k = b * q0;
        let s2 = s1 + k * dx;
        self.check_sine(s2)?;
        let c2 = cosine(s2);
        let slope = (s1 + s2) / (c1 + c2);
        let chord = dx * (1.0 + slope * slope).sqrt();
        let e = k * chord / 2.0;
        let e2 = e * e;
        let arc = chord
            * if e.abs() < 0.1 {
                1.0 + e2 * (1.0 / 6.0 + e2 * (3.0 / 40.0 + e2 * (15.0 / 336.0)))
            } else {
                e.asin() / e
            };

        let (lever, turn2, inv_c1_c2) =
            (dx * (c1 + s1 * slope), (k * arc).powi(2), 1.0 / (c1 * c2));
        let (y_by_s, z_by_s) = (lever * inv_c1_c2, t * slope * dx * inv_c1_c2);
        let (inv_c1, inv_c2) = (c2 * inv_c1_c2, c1 * inv_c1_c2);
        let (s_by_y, s_by_s) = (-k * sin, c1 / c);
        let sag = 1.0 / 6.0 + turn2 * (turn2 * (1.0 / 5040.0) - 1.0 / 120.0);
        // The Jacobian's rows of y, z and snp, in its columns of y, snp and qpt. But for dz/dtgl,
        // which is the arc, the rest is the identity.
        let of_y =
            [c * inv_c1 + y_by_s * s_by_y, y_by_s * s_by_s, b * dx * lever * inv_c2 / (c1 + c2)];
        let of_z = [
            z_by_s * s_by_y - t * sin * inv_c1,
            z_by_s * s_by_s,
            b * t * (s2 * chord * chord * inv_c2 / 2.0 - k * arc.powi(3) * sag),
        ];
        let of_s = [s_by_y, s_by_s, b * dx];
        let apply = |[y, z, s, t, q]: [f64; 5]| {
            let row = |of: [f64; 3]| of[0] * y + of[1] * s + of[2] * q;
            [row(of_y), row(of_z) + z + arc * t, row(of_s), t, q]
        };
        let c = &self.c;
        let half = [apply(c[0]), apply(c[1]), apply(c[2]), apply(c[3]), apply(c[4])];
        for (row, line) in self.c[..3].iter_mut().enumerate() {
            *line = apply([half[0][row], half[1][row], half[2][row], half[3][row], half[4][row]]);
        }
        (self.c[3], self.c[4]) = (half[3], half[4]);
        let (dy, dz, ds) = (of_y[2] * (q - q0), of_z[2] * (q - q0), of_s[2] * (q - q0));
        (self.alpha, self.x, self.bending) = (alpha, to_x, b);
        self.p = [y1 + slope * dx + dy, z + t * arc + dz, s2 + ds, t, q];

        if config.field_polynomial.is_some() {
            let (mean_sine, mean_cosine) = (slope / slope.hypot(1.0), 1.0 / slope.hypot(1.0));
            let kick = CURVATURE * q0 * arc;
            let (along, across) = (
                kick * (bx * mean_cosine + by * mean_sine),
                kick * (by * mean_cosine - bx * mean_sine),
            );
            let (turn, rise) = (t * along, (1.0 + t * t) * across);
            // A kick that comes late in the step has less time to move the track.
            let late_turn =
                kick * (t * (change[0] * mean_cosine + change[1] * mean_sine) - change[2]);
            let late_rise =
                kick * (1.0 + t * t) * (change[1] * mean_cosine - change[0] * mean_sine);
            let aside = arc * (turn / 2.0 - late_turn / 12.0) / c2;
            let kicks = [
                aside,
                arc * (rise / 2.0 - late_rise / 12.0) + t * s2 * aside,
                c2 * turn,
                rise,
                q * t * across,
            ];
            self.p.iter_mut().zip(kicks).for_each(|(parameter, kick)| *parameter += kick);
            self.reference_q += q0 * t * across;
        }
        self.check_sine(self.p[2])
    }
}
