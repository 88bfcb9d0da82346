//! The first guess, from the circle through three hits.

use super::track::{Outcome, Track, cosine};
use super::transport::{Setting, arc_over_chord};
use crate::constants::*;
use crate::{Hit, Status};

/// The last hit, and before it the first hit of each of the two layers below its own. A road
/// without three layers has its first, middle and last hit.
pub(super) fn choose(hits: &[Hit]) -> [usize; 3] {
    let starts_layer = |&hit: &usize| hit == 0 || hits[hit - 1].layer != hits[hit].layer;
    let mut lower_layers = (0..hits.len()).rev().filter(starts_layer).skip(1);
    match (lower_layers.next(), lower_layers.next()) {
        (Some(middle), Some(inner)) => [inner, middle, hits.len() - 1],
        _ => [0, hits.len() / 2, hits.len() - 1],
    }
}

impl Track {
    /// Starts at the first of `hits`, in its frame.
    pub fn seed(&mut self, hits: [&Hit; 3], road_hits: u32, setting: Setting) -> Outcome {
        let (config, is_tracker) = (setting.config, setting.grid.is_some());
        let has_three_layers = hits[0].layer != hits[1].layer && hits[1].layer != hits[2].layer;
        self.max_q = if has_three_layers && road_hits > 3 { f64::INFINITY } else { BARE_ROAD_Q };
        self.alpha = hits[0].alpha.into();
        let [a, b, d] = hits.map(|hit| {
            let ((sin, cos), [x, y, z]) =
                ((f64::from(hit.alpha) - self.alpha).sin_cos(), hit.position.map(f64::from));
            [x * cos - y * sin, x * sin + y * cos, z]
        });
        let chord = |from: [f64; 3], to: [f64; 3]| {
            let (x, y) = (to[0] - from[0], to[1] - from[1]);
            [x, y, (x * x + y * y).sqrt()]
        };
        let ([ux, uy, u], [vx, vy, v], [wx, wy, w]) = (chord(a, b), chord(b, d), chord(a, d));
        self.is_marginal |= u.min(v).min(w) < 1e3 * MIN_CHORD;
        if u.min(v).min(w) < MIN_CHORD {
            return Err(Status::CoincidentHits);
        }
        let [bx, by, bz] = setting.field_at(self.alpha, b);
        // A forward track is also bent by the field across the beam.
        let crossed = (d[2] - a[2]) * (bx * wx + by * wy) / (w * w);
        self.bending =
            -CURVATURE * if is_tracker && crossed * bz < 0.9 * bz * bz { bz - crossed } else { bz };
        let is_straight = config.bz == 0.0;
        let [yy, _, zz] = hits[0].covariance.map(f64::from);
        let vagueness = 8.0 * yy / (VAGUE_Q_VARIANCE * (self.bending * u.min(v) * w).powi(2));
        let is_vague = !has_three_layers && vagueness > 1.0;
        self.is_marginal |= !has_three_layers && (vagueness - 1.0).abs() < 0.01;
        self.q_cap = if is_vague { VAGUE_Q_VARIANCE } else { RESET_Q_CAP };
        let curvature =
            if is_straight || is_vague { 0.0 } else { 2.0 * (ux * vy - uy * vx) / (u * v * w) };
        let half_turn = (curvature * u / 2.0).clamp(-1.0, 1.0);
        let (s, c) = (
            (uy * cosine(half_turn) - ux * half_turn) / u,
            (ux * cosine(half_turn) + uy * half_turn) / u,
        );
        if c <= 0.0 && !is_tracker {
            return Err(Status::TurnedBack);
        }
        let q = if is_straight { 1.0 / config.assumed_pt } else { curvature / self.bending };
        self.x = a[0];
        let arc = u * arc_over_chord(half_turn)
            + v * arc_over_chord((curvature * v / 2.0).abs().min(1.0));
        self.p = [a[1], a[2], s, (d[2] - a[2]) / arc, q];
        if is_tracker {
            // The frame is along the track, which may cross a disk in any direction.
            (self.alpha, self.x) = (self.alpha + s.atan2(c), a[0] * c + a[1] * s);
            self.p = [
                a[1] * c - a[0] * s,
                a[2],
                0.0,
                (b[2] - a[2]) / (u * arc_over_chord(half_turn)),
                q,
            ];
        }
        let scattered = if config.material { q * q } else { 0.0 };
        let variance = |SeedVariance { base, growth }, q_squared: f64, from_hits: f64| {
            if road_hits == 3 && config.material && !is_tracker {
                SEED_EXCESS * from_hits + growth * scattered
            } else {
                (base + growth * q_squared).max(from_hits)
            }
        };
        let arm = u.min(v);
        let share = if is_tracker { TRACKER_SLOPE_SHARE } else { 1.0 };
        let capped_q_squared = (q * q).min(VACUUM_Q_SQUARED).max(scattered) * share;
        let of_s = variance(SEED_SLOPE_VARIANCE, capped_q_squared, 8.0 * yy / (arm * arm));
        let of_t = variance(
            SEED_SLOPE_VARIANCE,
            capped_q_squared,
            if is_tracker { 0.0 } else { 2.0 * zz / (w * w) },
        );
        let from_kink = 4.0 * SEED_KINK_VARIANCE * scattered / (self.bending * w).powi(2);
        let mut of_q = variance(SEED_Q_VARIANCE, q * q, VAGUE_Q_VARIANCE * vagueness + from_kink)
            .min(self.q_cap);
        if !config.material && !setting.field_varies() {
            let worst = hits.iter().map(|hit| f64::from(hit.covariance[0])).fold(yy, f64::max);
            of_q = of_q.min(EXACT_SEED_EXCESS * VAGUE_Q_VARIANCE * vagueness * worst / yy);
        }
        // A curvature that is 0 by chance would otherwise mean no scattering.
        let q_error =
            if is_straight { 0.0 } else { (VAGUE_Q_VARIANCE * vagueness.min(1.0)).sqrt() };
        self.min_q = q_error.max(MIN_Q);
        let w = 1.0 + self.p[3] * self.p[3];
        let (yy, zz, of_t) = if is_tracker {
            // Long strips may leave the slope far less certain than scattering does.
            let [zz, middle_zz, _] =
                hits.map(|hit| f64::from(hit.covariance[2].min(*Hit::VARIANCES.end())));
            let of_t = of_t + (zz + middle_zz) / (u * u);
            (yy.max(SEED_POSITION_VARIANCE), zz.max(SEED_POSITION_VARIANCE) * w, of_t * w)
        } else {
            (yy, zz, of_t)
        };
        self.set_variances([
            yy,
            zz,
            of_s,
            of_t,
            if is_straight {
                0.0
            } else if is_vague {
                self.q_cap
            } else {
                of_q
            },
        ]);
        self.check_sine(self.p[2])
    }
}
