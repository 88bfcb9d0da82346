//! Moving a track along its helix.

use super::track::{Outcome, Track, cosine};
use crate::constants::{
    CURVATURE, GAUSS_OFFSET, MAX_HOLE_TURN, MAX_SINE, MIN_COSINE, OBLIQUE_REACH,
};
use crate::{Config, FieldGrid, Status};

/// The config, and a tracker's field.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub config: &'a Config,
    pub grid: Option<&'a FieldGrid>,
}

impl Setting<'_> {
    pub fn field_varies(&self) -> bool {
        self.grid.is_some() || self.config.field_polynomial.is_some()
    }

    /// The field at a point, both in the frame `alpha`.
    pub fn field_at(&self, alpha: f64, [local_x, local_y, z]: [f64; 3]) -> [f64; 3] {
        let config = self.config;
        if let Some(grid) = self.grid {
            let [along, outward] = grid.at((local_x * local_x + local_y * local_y).sqrt(), z);
            return [outward * local_x, outward * local_y, along].map(|it| config.bz * it);
        }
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
    fn field_along(&self, alpha: f64, start: [f64; 3], step: [f64; 3]) -> ([f64; 3], [f64; 3]) {
        let at = |share: f64| {
            self.field_at(alpha, [0, 1, 2].map(|axis| start[axis] + share * step[axis]))
        };
        let (early, late) = (at(0.5 - GAUSS_OFFSET), at(0.5 + GAUSS_OFFSET));
        (
            [0, 1, 2].map(|axis| early[axis].midpoint(late[axis])),
            [0, 1, 2].map(|axis| (late[axis] - early[axis]) / (2.0 * GAUSS_OFFSET)),
        )
    }
}

/// `value`, unless that is too near 0 to divide by.
pub(super) fn not_zero(value: f64) -> f64 {
    if value.abs() > 1e-12 { value } else { 1e-12 }
}

/// The length of an arc over that of its chord, for this sine of half its angle.
pub(super) fn arc_over_chord(sine: f64) -> f64 {
    let square = sine * sine;
    if square < 0.01 {
        1.0 + square * (1.0 / 6.0 + square * (3.0 / 40.0 + square * (15.0 / 336.0)))
    } else {
        sine.asin() / sine
    }
}

/// A track's point and direction across the beam, in a frame that is turned from its own by the
/// angle of `sin` and `cos`.
pub(super) struct Start {
    sin: f64,
    cos: f64,
    pub x: f64,
    pub y: f64,
    pub s: f64,
    pub c: f64,
}

/// The arc from a [`Start`] to a plane of constant x, which it meets going outwards.
pub(super) struct Leg {
    dx: f64,
    pub dy: f64,
    pub s: f64,
    pub c: f64,
    /// The tangent of half its turn, over the curvature.
    half_tangent: f64,
    chord: f64,
    pub arc: f64,
}

impl Start {
    #[inline(always)]
    pub fn leg(&self, k: f64, x: f64) -> Leg {
        let dx = x - self.x;
        let (s, c) = (self.s + k * dx, cosine(self.s + k * dx));
        let (sines, cosines) = (self.s + s, self.c + c);
        let half_tangent =
            if self.c < 0.0 { (self.c - c) / not_zero(k * sines) } else { dx / cosines };
        let chord = half_tangent * (sines * sines + cosines * cosines).sqrt();
        Leg {
            dx,
            dy: sines * half_tangent,
            s,
            c,
            half_tangent,
            chord,
            arc: chord * arc_over_chord(k * chord / 2.0),
        }
    }

    /// What `leg` adds to the helix in its mean Bz, for each unit of q: to y, z, snp and tgl, and to
    /// qpt as a share of itself. The field has this `mean`, and this `change` from end to end.
    fn kicks(&self, leg: &Leg, t: f64, mean: [f64; 3], change: [f64; 3]) -> [f64; 5] {
        let span = (self.s + leg.s).hypot(self.c + leg.c);
        let (sine, cosine) = ((self.s + leg.s) / span, (self.c + leg.c) / span);
        let (kick, w) = (CURVATURE * leg.arc, 1.0 + t * t);
        let across = kick * (mean[1] * cosine - mean[0] * sine);
        let (turn, rise) = (t * kick * (mean[0] * cosine + mean[1] * sine), w * across);
        // A kick that comes late in the step has less time to move the track.
        let late_turn = kick * (t * (change[0] * cosine + change[1] * sine) - change[2]);
        let late_rise = kick * w * (change[1] * cosine - change[0] * sine);
        let aside = leg.arc * (turn / 2.0 - late_turn / 12.0) / leg.c;
        [
            aside,
            leg.arc * (rise / 2.0 - late_rise / 12.0) + t * leg.s * aside,
            leg.c * turn,
            rise,
            t * across,
        ]
    }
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

    /// The frame along the track where it crosses `z`, and its x there, if it gets that far.
    pub fn disk_crossing(&mut self, z: f64) -> Option<(f64, f64)> {
        let (x, [y, _, s, t, _], k) = (self.x, self.p, self.bending * self.reference_q);
        let (c, arc) = (cosine(s), (z - self.p[1]) / not_zero(t));
        let (turn, (sin, cos)) = (k * arc, (k * arc).sin_cos());
        self.is_marginal |= turn.abs() > 0.9 * MAX_HOLE_TURN;
        let ahead = if turn.abs() > 1e-6 { sin / not_zero(k) } else { arc };
        (turn.abs() < MAX_HOLE_TURN && arc.abs() < 1e4).then(|| {
            (self.alpha + s.atan2(c) + turn, (x * c + y * s) * cos + (y * c - x * s) * sin + ahead)
        })
    }

    #[inline(always)]
    pub fn start_in(&self, alpha: f64) -> Start {
        let ((sin, cos), [y, _, s, _, _]) = ((alpha - self.alpha).sin_cos(), self.p);
        let (x, c) = (self.x, cosine(s));
        Start {
            sin,
            cos,
            x: x * cos + y * sin,
            y: y * cos - x * sin,
            s: s * cos - c * sin,
            c: c * cos + s * sin,
        }
    }

    /// Moves to the plane of `to_x` in the frame `alpha`.
    pub fn step_to_plane(&mut self, alpha: f64, to_x: f64, setting: Setting) -> Outcome {
        // A barrel's pass starts on the plane where the last one ended. A tracker's does so only up to
        // rounding, which must not decide whether the field is read again.
        if setting.grid.is_none() && (alpha, to_x) == (self.alpha, self.x) {
            return Ok(());
        }
        let ([y, z, s, t, q], q0, start) = (self.p, self.reference_q, self.start_in(alpha));
        let (field, change) = if setting.field_varies() {
            // In the last field the track may miss the plane, so the guess is held to it.
            let (k, gap) = (self.bending * q0, to_x - start.x);
            let end = start.s + k * gap;
            let guess = start.leg(k + (end.clamp(-MAX_SINE, MAX_SINE) - end) / not_zero(gap), to_x);
            setting.field_along(alpha, [start.x, start.y, z], [guess.dx, guess.dy, t * guess.arc])
        } else {
            ([0.0, 0.0, setting.config.bz], [0.0; 3])
        };
        let b = -CURVATURE * field[2];
        let k = b * q0;
        let leg = start.leg(k, to_x);
        let Leg { dx, dy, s: s2, c: c2, half_tangent, chord, arc } = leg;
        let reach = OBLIQUE_REACH * (self.x.abs() + y.abs() + to_x.abs());
        let is_oblique = start.c < MIN_COSINE;
        self.is_marginal |= is_oblique && (chord.abs() / reach - 1.0).abs() < 0.1;
        if self.check_sine(s2).is_err() || is_oblique && chord.abs() > reach {
            self.is_marginal |= start.c.abs() < 0.01;
            return Err(if start.c <= 0.0 { Status::TurnedBack } else { Status::TooSteep });
        }

        let (lever, turn2, c) = (dx * start.c + start.s * dy, (k * arc).powi(2), cosine(s));
        let inv_c_c2 = 1.0 / (c * c2);
        let (inv_c, inv_c2) = (c2 * inv_c_c2, c * inv_c_c2);
        let sag = 1.0 / 6.0 + turn2 * (turn2 * (1.0 / 5040.0) - 1.0 / 120.0);
        // The Jacobian's rows of y, z and snp, in its columns of y, snp and qpt. But for dz/dtgl,
        // which is the arc, the rest is the identity.
        let mut of_y = [
            start.cos - start.sin * s2 * inv_c2,
            lever * inv_c_c2,
            b * half_tangent * lever * inv_c2,
        ];
        let mut of_z = [
            -t * start.sin * inv_c2,
            t * dy * inv_c_c2,
            b * t * (s2 * chord * chord * inv_c2 / 2.0 - k * arc.powi(3) * sag),
        ];
        let mut of_s = [-k * start.sin, start.c * inv_c, b * dx];
        let kicks = setting.field_varies().then(|| start.kicks(&leg, t, field, change));
        if let Some([y, z, s, ..]) = kicks.filter(|_| setting.grid.is_some()) {
            // Near a coil's end, the field across the beam undoes much of a forward track's bend.
            (of_y[2], of_z[2], of_s[2]) = (of_y[2] + y, of_z[2] + z, of_s[2] + s);
        }
        let apply = |[y, z, s, t, q]: [f64; 5]| {
            let row = |of: [f64; 3]| of[0] * y + of[1] * s + of[2] * q;
            [row(of_y), row(of_z) + z + arc * t, row(of_s), t, q]
        };
        if let Some(node) = &mut self.node {
            let row = |[y, s, q]: [f64; 3], z, t| [y, z, s, t, q];
            node.jacobian[..3].copy_from_slice(&[
                row(of_y, 0.0, 0.0),
                row(of_z, 1.0, arc),
                row(of_s, 0.0, 0.0),
            ]);
        }
        let c = &self.c;
        let half = [apply(c[0]), apply(c[1]), apply(c[2]), apply(c[3]), apply(c[4])];
        for (row, line) in self.c[..3].iter_mut().enumerate() {
            *line = apply([half[0][row], half[1][row], half[2][row], half[3][row], half[4][row]]);
        }
        (self.c[3], self.c[4]) = (half[3], half[4]);
        let [more_y, more_z, more_s] = [of_y, of_z, of_s].map(|row| row[2] * (q - q0));
        (self.alpha, self.x, self.bending) = (alpha, to_x, b);
        self.p = [start.y + dy + more_y, z + t * arc + more_z, s2 + more_s, t, q];

        if let Some([y, z, s, t, growth]) = kicks {
            let changes = [y, z, s, t, q * growth];
            self.p
                .iter_mut()
                .zip(changes)
                .for_each(|(parameter, change)| *parameter += change * q0);
            self.reference_q += q0 * growth * q0;
        }
        self.check_sine(self.p[2])
    }
}
