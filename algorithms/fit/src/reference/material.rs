//! Scattering and energy loss in a thin layer.

use super::track::{Outcome, Track};
use crate::constants::*;
use crate::data::detector::Shell;
use crate::{Config, Status};

/// The mean loss in silicon, in GeV cm²/g, at this square of βγ.
fn stopping_power(speed_squared: f64) -> f64 {
    let log_speed = (speed_squared.ln() / 2.0).max(LEAST_LOG_SPEED);
    let cubic =
        ((DENSITY_END - log_speed) * (1.0 / (DENSITY_END - DENSITY_START))).max(0.0).powi(3);
    let density_effect = if log_speed > DENSITY_START {
        log_speed - DENSITY_OFFSET + DENSITY_CUBIC * cubic
    } else {
        0.0
    };
    LOSS_FACTOR
        * ((1.0 + 1.0 / speed_squared) * (LOSS_LOGARITHM + 2.0 * log_speed - density_effect) - 1.0)
}

impl Track {
    /// `direction` is 1 inwards, where the energy is given back, and -1 outwards.
    pub fn pass_material(&mut self, shell: &Shell, direction: f64, config: &Config) -> Outcome {
        if shell.thickness + shell.density == 0.0 {
            return Ok(());
        }
        let (t, c2, q0, mass) =
            (self.p[3], (1.0 - self.p[2]) * (1.0 + self.p[2]), self.reference_q, config.mass);
        let w = 1.0 + t * t;
        let (path, p2) = ((w / c2).sqrt(), w / q0.abs().clamp(self.least_q, self.most_q).powi(2));
        let energy = (p2 + mass * mass).sqrt();
        let (by_mass2, slowness) = (1.0 / (mass * mass), (energy / p2).powi(2));
        let depth = direction * path * shell.density;
        let momentum_squared = |gain: f64| p2 + gain * (2.0 * energy + gain);
        let half_gain = depth * stopping_power(p2 * by_mass2) / 2.0;
        let gain = depth * stopping_power(momentum_squared(half_gain) * by_mass2);
        // The last of a track's energy goes quickly, which magnifies rounding.
        self.is_marginal |= gain.abs().max(half_gain.abs()) > 0.2 * (energy - mass)
            || p2 < (2.0 * MIN_MOMENTUM).powi(2);
        if energy + half_gain <= mass
            || energy + gain <= mass
            || momentum_squared(gain) <= MIN_MOMENTUM * MIN_MOMENTUM
        {
            return Err(Status::Stopped);
        }

        let angle_variance = SCATTERING * shell.thickness * path * slowness;
        let measured_q = if config.bz == 0.0 { 0.0 } else { q0 };
        self.c[2][2] += angle_variance * w * c2;
        self.c[3][3] += angle_variance * w * w;
        self.c[4][3] += angle_variance * w * t * measured_q;
        self.c[3][4] = self.c[4][3];
        self.c[4][4] += angle_variance * (t * measured_q).powi(2)
            + STRAGGLING * gain.abs() * slowness * q0 * q0;
        self.reference_q *= (p2 / momentum_squared(gain)).sqrt();
        self.p[4] += self.reference_q - q0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stopping_power_has_its_known_values() {
        for (speed, power) in
            [(1.0, 2.50546e-3), (3.0, 1.66929e-3), (10.0, 1.78929e-3), (100.0, 2.20852e-3)]
        {
            assert!((super::stopping_power(speed * speed) - power).abs() < 1e-8, "{speed}");
        }
    }
}
