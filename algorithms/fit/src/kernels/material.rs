//! Multiple scattering and energy loss in a thin layer.
//!
//! The scattering angle is Highland's (NIM 129 (1975) 497) without its logarithm, so that
//! layers add up. The mean energy loss is that of the Bethe-Bloch formula.

use hitcube_core::prelude::*;

use super::nodes::Node;
use super::params::{Params, param};
use super::track::{Track, TrackExpand};
use crate::Status;
use crate::constants::*;

/// The mean loss in silicon, in GeV cm²/g, at this square of βγ.
#[cube]
fn stopping_power<F: Float, N: Size>(beta_gamma_sq: Number<F, N>) -> Number<F, N> {
    let ln_beta_gamma = (beta_gamma_sq.ln() * 0.5f64).at_least(MIN_LN_BETA_GAMMA);
    let short_of_end = ((-ln_beta_gamma + DENSITY_END)
        * comptime![1.0 / (DENSITY_END - DENSITY_START)])
    .at_least(0.0f64);
    let density_effect =
        ln_beta_gamma - DENSITY_OFFSET + short_of_end.square() * (short_of_end * DENSITY_CUBIC);
    let logarithms = ln_beta_gamma + ln_beta_gamma + LOSS_LOGARITHM
        - density_effect.or_zero(ln_beta_gamma.greater_than(DENSITY_START));
    (logarithms * (beta_gamma_sq.recip() + 1.0f64) - 1.0f64) * LOSS_FACTOR
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// `density` is positive inwards, where the energy is given back, and negative outwards.
    pub fn pass_material(
        &mut self,
        math: &Math,
        params: &[F],
        thickness: Number<F, N>,
        density: Number<F, N>,
    ) {
        let config = Params::<F>::rows(0u32);
        let (t, q0, mass) =
            (self.t.copy(), self.reference_q.copy(), param::<F, N>(math, params, config.mass));
        let (w, c2) = (t.square() + 1.0f64, (-self.s + 1.0f64) * (self.s + 1.0f64));
        let path = (w / c2).sqrt();
        let q2 = q0.abs().clamp_max(self.max_q).at_least(self.min_q).square();
        let (p2, inv_p2, inv_mass2) = (w / q2, q2 / w, mass.square().recip());
        let energy = (p2 + mass.square()).sqrt();
        let depth = path * density;
        // Momenta come from the change of energy, which has more digits than the energy itself.
        let half_gain = depth * 0.5f64 * stopping_power::<F, N>(p2 * inv_mass2);
        let halfway_p2 = p2 + half_gain * (energy + energy + half_gain);
        let gain = depth * stopping_power::<F, N>(halfway_p2.at_least(1e-12f64) * inv_mass2);
        let growth = gain * (energy + energy + gain);
        let goes_on = (energy + half_gain)
            .greater_than(mass)
            .vec_and((energy + gain).greater_than(mass))
            .vec_and((p2 + growth).greater_than(comptime![MIN_MOMENTUM * MIN_MOMENTUM]));
        self.fail(
            (thickness + density.abs()).greater_than(0.0f64).vec_and(lanes::not::<N>(goes_on)),
            Status::Stopped,
        );

        let inv_beta_p_sq = (energy * inv_p2).square();
        let angle_variance = thickness * SCATTERING * path * inv_beta_p_sq;
        let (of_slopes, q_per_dip) =
            (angle_variance * w, t * q0 * param::<F, N>(math, params, config.measures_q));
        let straggling = gain.abs() * STRAGGLING * inv_beta_p_sq * q0.square();
        self.ss += of_slopes * c2;
        self.tt += of_slopes * w;
        self.qt += of_slopes * q_per_dip;
        self.qq += angle_variance * q_per_dip.square() + straggling;
        let node = Node::<F>::rows(0u32);
        self.node.set(node.kink_s, of_slopes * c2);
        self.node.set(node.kink_t, of_slopes * w);
        self.node.set(node.kink_q, straggling);
        self.node.set(node.q_per_t, q_per_dip / w);
        self.reference_q = q0 / (growth * inv_p2 + 1.0f64).sqrt();
        self.q += self.reference_q - q0;
    }
}
