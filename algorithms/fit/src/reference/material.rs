//! Scattering and energy loss in a thin layer.

use super::track::{Outcome, Track};
use crate::constants::*;
use crate::data::detector::Shell;
use crate::{Config, Status};

/// The mean loss in silicon, in GeV cm²/g, at this square of βγ.
fn stopping_power(beta_gamma_sq: f64) -> f64 {
    let ln_beta_gamma = (beta_gamma_sq.ln() / 2.0).max(MIN_LN_BETA_GAMMA);
    let cubic =
        ((DENSITY_END - ln_beta_gamma) * (1.0 / (DENSITY_END - DENSITY_START))).max(0.0).powi(3);
    let density_effect = if ln_beta_gamma > DENSITY_START {
        ln_beta_gamma - DENSITY_OFFSET + DENSITY_CUBIC * cubic
    } else {
        0.0
    };
    LOSS_FACTOR
        * ((1.0 + 1.0 / beta_gamma_sq) * (LOSS_LOGARITHM + 2.0 * ln_beta_gamma - density_effect)
            - 1.0)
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
        let (path, p2) = ((w / c2).sqrt(), w / q0.abs().clamp(self.min_q, self.max_q).powi(2));
        let energy = (p2 + mass * mass).sqrt();
        let (inv_mass2, inv_beta_p_sq) = (1.0 / (mass * mass), (energy / p2).powi(2));
        let depth = direction * path * shell.density;
        let momentum_squared = |gain: f64| p2 + gain * (2.0 * energy + gain);
        let half_gain = depth * stopping_power(p2 * inv_mass2) / 2.0;
        let gain = depth * stopping_power(momentum_squared(half_gain) * inv_mass2);
        // The last of a track's energy goes quickly, which magnifies rounding.
        self.is_marginal |= gain.abs().max(half_gain.abs()) > 0.2 * (energy - mass)
            || p2 < (2.0 * MIN_MOMENTUM).powi(2);
        if energy + half_gain <= mass
            || energy + gain <= mass
            || momentum_squared(gain) <= MIN_MOMENTUM * MIN_MOMENTUM
        {
            return Err(Status::Stopped);
        }

        let angle_variance = SCATTERING * shell.thickness * path * inv_beta_p_sq;
        let measured_q = if config.bz == 0.0 { 0.0 } else { q0 };
        self.c[2][2] += angle_variance * w * c2;
        self.c[3][3] += angle_variance * w * w;
        self.c[4][3] += angle_variance * w * t * measured_q;
        self.c[3][4] = self.c[4][3];
        let straggling = STRAGGLING * gain.abs() * inv_beta_p_sq * q0 * q0;
        self.c[4][4] += angle_variance * (t * measured_q).powi(2) + straggling;
        if let Some(node) = &mut self.node {
            let angle = angle_variance.sqrt();
            node.kinks = [
                [0.0, 0.0, angle * (w * c2).sqrt(), 0.0, 0.0],
                [0.0, 0.0, 0.0, angle * w, angle * t * measured_q],
                [0.0, 0.0, 0.0, 0.0, straggling.sqrt()],
            ];
        }
        self.reference_q *= (p2 / momentum_squared(gain)).sqrt();
        self.p[4] += self.reference_q - q0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stopping_power_has_its_known_values() {
        for (beta_gamma, power) in
            [(1.0, 2.50546e-3), (3.0, 1.66929e-3), (10.0, 1.78929e-3), (100.0, 2.20852e-3)]
        {
            assert!(
                (super::stopping_power(beta_gamma * beta_gamma) - power).abs() < 1e-8,
                "{beta_gamma}"
            );
        }
    }
}
