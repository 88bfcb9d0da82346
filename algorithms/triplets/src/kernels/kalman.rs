//! The straight-line Kalman filter (Frühwirth, NIM A 262 (1987) 444), one track in each lane.
//!
//! It carries the covariance's determinant. Neither the update nor the smoother then needs a
//! subtraction, so both stay exact to rounding in `f32`, however little is known of the slope.

use hitcube_core::prelude::*;

use crate::config::START_VARIANCE;
use crate::data::columns::{StateColumnsLanes, YColumnsLanes};

/// What is known of a track in x, or in y.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Axis<N: Size> {
    pub position: Number<f32, N>,
    pub slope: Number<f32, N>,
    pub variance: Number<f32, N>,
    covariance: Number<f32, N>,
    slope_variance: Number<f32, N>,
    determinant: Number<f32, N>,
}

#[cube]
impl<N: Size> Axis<N> {
    /// After a first hit with this `variance`.
    pub fn new(
        position: Number<f32, N>,
        slope: Number<f32, N>,
        variance: Number<f32, N>,
    ) -> Axis<N> {
        Axis::<N> {
            position,
            slope,
            variance,
            covariance: slope.constant(0.0f64),
            slope_variance: slope.with(floats::<N>(START_VARIANCE)),
            determinant: variance * START_VARIANCE,
        }
    }

    pub fn replace(&mut self, other: Axis<N>, mask: Mask<N>) {
        self.position = mask.select(other.position, self.position);
        self.slope = mask.select(other.slope, self.slope);
        self.variance = mask.select(other.variance, self.variance);
        self.covariance = mask.select(other.covariance, self.covariance);
        self.slope_variance = mask.select(other.slope_variance, self.slope_variance);
        self.determinant = mask.select(other.determinant, self.determinant);
    }

    /// Takes the errors of `other`, so that the compiler works them out only once.
    pub fn share_errors(&mut self, other: Axis<N>) {
        self.variance = other.variance;
        self.covariance = other.covariance;
        self.slope_variance = other.slope_variance;
        self.determinant = other.determinant;
    }

    /// Adds the process `noise` to the slope's variance, and moves by `dz`.
    pub fn predict(&mut self, noise: Number<f32, N>, dz: Number<f32, N>) {
        self.slope_variance += noise;
        self.determinant += noise * self.variance;
        let covariance = self.covariance + dz * self.slope_variance;
        self.variance += dz * (self.covariance + covariance);
        self.covariance = covariance;
        self.position += self.slope * dz;
    }

    /// The update by a hit whose variance is V, in the `active` lanes. It gives the χ² that the hit adds.
    /// The innovation variance is S = variance + V, and the gain is K = (variance, covariance) / S.
    pub fn update(
        &mut self,
        hit: Number<f32, N>,
        hit_variance: Number<f32, N>,
        active: Mask<N>,
    ) -> Number<f32, N> {
        let inv_innovation_var = (self.variance + hit_variance).recip().or_zero(active);
        let one_minus_gain = active.select(inv_innovation_var * hit_variance, hit.constant(1.0f64));
        let residual = hit - self.position;
        self.position += self.variance * inv_innovation_var * residual;
        self.slope += self.covariance * inv_innovation_var * residual;
        self.variance *= one_minus_gain;
        self.covariance *= one_minus_gain;
        self.slope_variance =
            self.slope_variance * one_minus_gain + self.determinant * inv_innovation_var;
        self.determinant *= one_minus_gain;
        residual * residual * inv_innovation_var
    }

    /// The weighted mean with a filter that has come from the other side. Their covariances have
    /// opposite signs, so all terms of the determinant of their sum are positive.
    pub fn joined(&self, b: Axis<N>) -> Axis<N> {
        let (of_position, of_slope) =
            (self.variance * b.slope_variance, self.slope_variance * b.variance);
        let mixed = self.covariance * b.covariance;
        let inverse =
            (self.determinant + b.determinant + (of_position - mixed) + (of_slope - mixed)).recip();
        let (own, other) = (b.determinant * inverse, self.determinant * inverse);
        let (gap, kink) = (b.position - self.position, b.slope - self.slope);
        let by_kink = (self.covariance * b.variance - self.variance * b.covariance) * inverse;
        let by_gap =
            (self.covariance * b.slope_variance - self.slope_variance * b.covariance) * inverse;
        Axis::<N> {
            position: self.position
                + (((of_position - mixed) * inverse + other) * gap + by_kink * kink),
            slope: self.slope + (((of_slope - mixed) * inverse + other) * kink + by_gap * gap),
            variance: own * self.variance + other * b.variance,
            covariance: own * self.covariance + other * b.covariance,
            slope_variance: own * self.slope_variance + other * b.slope_variance,
            determinant: own * self.determinant,
        }
    }
}

/// A hit as the filter takes it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Stop<N: Size> {
    pub x: Number<f32, N>,
    pub y: Number<f32, N>,
    pub z: Number<f32, N>,
    pub var_x: Number<f32, N>,
    pub var_y: Number<f32, N>,
    /// The variance that its module adds to a slope.
    pub noise: Number<f32, N>,
    pub module: Words<N>,
    /// Whether it is no outlier.
    pub is_used: Mask<N>,
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Filter<N: Size> {
    pub x: Axis<N>,
    pub y: Axis<N>,
    pub z: Number<f32, N>,
    pub chi2: Number<f32, N>,
    /// The noise and the number of the module at which it stands.
    pub noise: Number<f32, N>,
    pub module: Words<N>,
    /// The hits that it has taken in.
    pub hits: Words<N>,
}

#[cube]
impl<N: Size> Filter<N> {
    /// Moves the `active` lanes to `z`. Unless `is_detailed`, y has the errors of x.
    pub fn predict(&mut self, z: Number<f32, N>, active: Mask<N>, #[comptime] is_detailed: bool) {
        let (noise, dz) = (self.noise.or_zero(active), (z - self.z).or_zero(active));
        if comptime![!is_detailed] {
            self.y.share_errors(self.x);
        }
        self.x.predict(noise, dz);
        self.y.predict(noise, dz);
        self.z = active.select(z, self.z);
    }

    /// Takes in `stop` in the `active` lanes, and gives the χ² that it adds.
    pub fn update(&mut self, stop: Stop<N>, active: Mask<N>) -> Number<f32, N> {
        let in_x = self.x.update(stop.x, stop.var_x, active);
        in_x + self.y.update(stop.y, stop.var_y, active)
    }

    /// Takes the state of `other` in the lanes of `mask`.
    pub fn replace(&mut self, other: Filter<N>, mask: Mask<N>) {
        self.x.replace(other.x, mask);
        self.y.replace(other.y, mask);
        self.z = mask.select(other.z, self.z);
    }

    pub fn state(&self) -> StateColumnsLanes<N> {
        StateColumnsLanes::<N> {
            x: self.x.position,
            y: self.y.position,
            z: self.z,
            tx: self.x.slope,
            ty: self.y.slope,
            var_x: self.x.variance,
            cov_x_tx: self.x.covariance,
            var_tx: self.x.slope_variance,
        }
    }

    pub fn y_errors(&self) -> YColumnsLanes<N> {
        YColumnsLanes::<N> {
            var_y: self.y.variance,
            cov_y_ty: self.y.covariance,
            var_ty: self.y.slope_variance,
        }
    }
}
