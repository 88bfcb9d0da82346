//! The Kalman update, as two measurements of one number each.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask};
use hitcube_core::maths::Number;

use super::hits::{Errors, Places};
use super::track::{Track, TrackExpand};
use crate::Status;

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Takes in a hit in the lanes of `has_hit`, and gives the χ² that it adds.
    pub fn update(
        &mut self,
        hit: Places<F, N>,
        errors: Errors<F, N>,
        has_hit: Mask<N>,
    ) -> Number<F, N> {
        let mut residual_z = (hit.z - self.z).or_zero(has_hit);
        let mut variance_z = errors.zz.now();
        let residual_y = (hit.y - self.y).or_zero(has_hit);
        // With correlated errors, the filter works on z - f y, whose error is independent of y's.
        let is_correlated = has_hit.vec_and(errors.yz.abs().above(0.0f64));
        let mut f = residual_y.constant(0.0f64);
        if lanes::any::<N>(is_correlated) {
            f = (errors.yz / errors.yy).or_zero(is_correlated);
            residual_z -= f * residual_y;
            variance_z -= f * errors.yz;
            self.shear(-f);
        }
        let old_y = self.y.now();
        let (chi2_y, moved_z) = self.measure_y(residual_y, errors.yy, has_hit);
        let (chi2_z, moved_z_again) = self.measure_z(residual_z - moved_z, variance_z, has_hit);
        self.z += moved_z + moved_z_again + f * (self.y - old_y);
        if lanes::any::<N>(is_correlated) {
            self.shear(f);
        }
        let s = self.s.now();
        self.check_sine(s);
        chi2_y + chi2_z
    }

    /// The covariance once z is replaced by z + `f` y.
    fn shear(&mut self, f: Number<F, N>) {
        let zy = self.zy + f * self.yy;
        self.zz += f * (self.zy + zy);
        self.zy = zy;
        self.sz += f * self.sy;
        self.tz += f * self.ty;
        self.qz += f * self.qy;
    }

    /// One over a residual's variance, and the share of the track's own variance that is left.
    /// The covariances of the measured parameter are multiplied by that share: to subtract
    /// from them would leave `f32` few digits.
    fn weigh(
        &mut self,
        own: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let spread = own + variance;
        self.fail(has_hit.vec_and(lanes::not::<N>(spread.above(0.0f64))), Status::NotPositive);
        let weight = spread.recip().or_zero(has_hit);
        (weight, (variance * weight).or_else(has_hit, weight.constant(1.0f64)))
    }

    /// Gives the χ², and the change of z, which is left to the caller.
    fn measure_y(
        &mut self,
        residual: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let (y, z, s, t, q) =
            (self.yy.now(), self.zy.now(), self.sy.now(), self.ty.now(), self.qy.now());
        let (weight, left) = self.weigh(y, variance, has_hit);
        let (pull, gain_z) = (residual * weight, z * weight);
        self.y += y * pull;
        self.zz -= gain_z * z;
        self.sz -= gain_z * s;
        self.tz -= gain_z * t;
        self.qz -= gain_z * q;
        self.update_slopes(s, t, q, weight, pull);
        self.yy = y * left;
        self.zy = z * left;
        self.sy = s * left;
        self.ty = t * left;
        self.qy = q * left;
        (residual * pull, z * pull)
    }

    /// The same for z.
    fn measure_z(
        &mut self,
        residual: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let (y, z, s, t, q) =
            (self.zy.now(), self.zz.now(), self.sz.now(), self.tz.now(), self.qz.now());
        let (weight, left) = self.weigh(z, variance, has_hit);
        let (pull, gain_y) = (residual * weight, y * weight);
        self.y += y * pull;
        self.yy -= gain_y * y;
        self.sy -= gain_y * s;
        self.ty -= gain_y * t;
        self.qy -= gain_y * q;
        self.update_slopes(s, t, q, weight, pull);
        self.zy = y * left;
        self.zz = z * left;
        self.sz = s * left;
        self.tz = t * left;
        self.qz = q * left;
        (residual * pull, z * pull)
    }

    /// `s`, `t` and `q` are their covariances with the measured parameter.
    fn update_slopes(
        &mut self,
        s: Number<F, N>,
        t: Number<F, N>,
        q: Number<F, N>,
        weight: Number<F, N>,
        pull: Number<F, N>,
    ) {
        let (gain_s, gain_t) = (s * weight, t * weight);
        self.s += s * pull;
        self.t += t * pull;
        self.q += q * pull;
        self.ss -= gain_s * s;
        self.ts -= gain_s * t;
        self.qs -= gain_s * q;
        self.tt -= gain_t * t;
        self.qt -= gain_t * q;
        self.qq -= q * weight * q;
    }
}
