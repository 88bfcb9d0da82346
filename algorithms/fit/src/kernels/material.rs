//! Scattering and energy loss in a thin layer.

use cubecl::prelude::*;
use hitcube_core::lanes;
use hitcube_core::maths::{Math, Number};

use super::terms::{MASS, MEASURES_Q, term};
use super::track::{Track, TrackExpand};
use crate::Status;
use crate::constants::*;

/// The mean loss in silicon, in GeV cm²/g, at this square of βγ.
#[cube]
fn stopping_power<F: Float, N: Size>(speed_squared: Number<F, N>) -> Number<F, N> {
    let log_speed = (speed_squared.ln() * 0.5f64).at_least(LEAST_LOG_SPEED);
    let short_of_end = ((-log_speed + DENSITY_END)
        * comptime![1.0 / (DENSITY_END - DENSITY_START)])
    .at_least(0.0f64);
    let density_effect =
        log_speed - DENSITY_OFFSET + short_of_end.square() * (short_of_end * DENSITY_CUBIC);
    let logarithms = log_speed + log_speed + LOSS_LOGARITHM
        - density_effect.or_zero(log_speed.above(DENSITY_START));
    (logarithms * (speed_squared.recip() + 1.0f64) - 1.0f64) * LOSS_FACTOR
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// `density` is positive inwards, where the energy is given back, and negative outwards.
    pub fn pass_material(
        &mut self,
        math: &Math,
        terms: &[F],
        thickness: Number<F, N>,
        density: Number<F, N>,
    ) {
        let (t, q0, mass) = (self.t.now(), self.reference_q.now(), term::<F, N>(math, terms, MASS));
        let (w, c2) = (t.square() + 1.0f64, (-self.s + 1.0f64) * (self.s + 1.0f64));
        let path = (w / c2).sqrt();
        let q2 = q0.abs().lesser(self.most_q).greater(self.least_q).square();
        let (p2, by_p2, by_mass2) = (w / q2, q2 / w, mass.square().recip());
        let energy = (p2 + mass.square()).sqrt();
        let depth = path * density;
        // Momenta come from the change of energy, which has more digits than the energy itself.
        let half_gain = depth * 0.5f64 * stopping_power::<F, N>(p2 * by_mass2);
        let halfway_p2 = p2 + half_gain * (energy + energy + half_gain);
        let gain = depth * stopping_power::<F, N>(halfway_p2.at_least(1e-12f64) * by_mass2);
        let growth = gain * (energy + energy + gain);
        let goes_on = (energy + half_gain)
            .exceeds(mass)
            .vec_and((energy + gain).exceeds(mass))
            .vec_and((p2 + growth).above(comptime![MIN_MOMENTUM * MIN_MOMENTUM]));
        self.fail(
            (thickness + density.abs()).above(0.0f64).vec_and(lanes::not::<N>(goes_on)),
            Status::Stopped,
        );

        let slowness = (energy * by_p2).square();
        let angle_variance = thickness * SCATTERING * path * slowness;
        let (of_slopes, q_per_dip) =
            (angle_variance * w, t * q0 * term::<F, N>(math, terms, MEASURES_Q));
        self.ss += of_slopes * c2;
        self.tt += of_slopes * w;
        self.qt += of_slopes * q_per_dip;
        self.qq +=
            angle_variance * q_per_dip.square() + gain.abs() * STRAGGLING * slowness * q0.square();
        self.reference_q = q0 / (growth * by_p2 + 1.0f64).sqrt();
        self.q += self.reference_q - q0;
    }
}
