//! The Kalman update (Frühwirth, NIM A 262 (1987) 444), as two scalar measurements.
//!
//! For a residual r of the parameter p, measured with variance V, H picks p out of the state.
//! The innovation variance is S = C_pp + V, and the gain is K = C Hᵀ / S. The state moves by K r,
//! the covariance C falls by K S Kᵀ, and χ² grows by r² / S.

use hitcube_core::prelude::*;

use super::hits::Hits;
use super::nodes::Node;
use super::root::{Q, S, T, Y, Z};
use super::track::{Track, TrackExpand};
use crate::Status;

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Takes in a hit in the lanes of `has_hit`, and gives the χ² that it adds.
    pub fn update(&mut self, hit: Hits<F, N>, has_hit: Mask<N>) -> Number<F, N> {
        let has_z = has_hit.vec_and(lanes::not::<N>(hit.is_strip));
        let mut residual_z = (hit.z - self.z).or_zero(has_hit);
        let mut variance_z = hit.zz.copy();
        let residual_y = (hit.y - self.y).or_zero(has_hit);
        // With correlated errors, the filter works on z - f y, whose error is independent of y's.
        let is_correlated = has_z.vec_and(hit.yz.abs().greater_than(0.0f64));
        let mut f = residual_y.constant(0.0f64);
        if lanes::any::<N>(is_correlated) {
            f = (hit.yz / hit.yy).or_zero(is_correlated);
            residual_z -= f * residual_y;
            variance_z -= f * hit.yz;
            self.shear(-f);
        }
        let old_y = self.y.copy();
        let (chi2_y, moved_z) = self.measure_y(residual_y, hit.yy, has_hit);
        let (chi2_z, moved_z_again) = self.measure_z(residual_z - moved_z, variance_z, has_z);
        self.z += moved_z + moved_z_again + f * (self.y - old_y);
        if lanes::any::<N>(is_correlated) {
            self.shear(f);
        }
        let s = self.s.copy();
        self.check_sine(s);
        let node = Node::<F>::rows(0u32);
        self.node.set(node.u, hit.y - self.y);
        self.node.set(node.v, hit.z - self.z);
        self.node.set(node.uu, hit.yy);
        self.node.set(node.uv, hit.yz.or_zero(lanes::not::<N>(hit.is_strip)));
        self.node.set(node.vv, hit.zz);
        self.node.set(node.measures_v, s.constant(1.0f64).or_zero(lanes::not::<N>(hit.is_strip)));
        chi2_y + chi2_z
    }

    /// The covariance once z is replaced by z + `f` y.
    fn shear(&mut self, f: Number<F, N>) {
        if comptime![self.is_vacuum] {
            self.root.shear(f);
        }
        let zy = self.zy + f * self.yy;
        self.zz += f * (self.zy + zy);
        self.zy = zy;
        self.sz += f * self.sy;
        self.tz += f * self.ty;
        self.qz += f * self.qy;
    }

    /// Gives 1 / S and V / S. The covariances of the measured parameter are multiplied by V / S,
    /// since to subtract from them would leave `f32` few digits. A root is updated here.
    fn innovation(
        &mut self,
        #[comptime] measured: usize,
        predicted_var: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        let innovation_var = predicted_var + variance;
        self.fail(
            has_hit.vec_and(lanes::not::<N>(innovation_var.greater_than(0.0f64))),
            Status::NotPositive,
        );
        let inv_innovation_var = innovation_var.recip().or_zero(has_hit);
        let v_over_s = has_hit.select(variance * inv_innovation_var, variance.constant(1.0f64));
        if comptime![self.is_vacuum] {
            self.root.measure(measured, inv_innovation_var, v_over_s);
        }
        (inv_innovation_var, v_over_s)
    }

    /// Gives the χ², and the change of z, which the caller applies.
    fn measure_y(
        &mut self,
        residual: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        if comptime![self.is_vacuum] {
            self.yy = self.root.covariance(Y, Y);
            self.zy = self.root.covariance(Z, Y);
            self.sy = self.root.covariance(S, Y);
            self.ty = self.root.covariance(T, Y);
            self.qy = self.root.covariance(Q, Y);
        }
        let (y, z, s, t, q) =
            (self.yy.copy(), self.zy.copy(), self.sy.copy(), self.ty.copy(), self.qy.copy());
        let (inv_innovation_var, v_over_s) = self.innovation(Y, y, variance, has_hit);
        let (r_over_s, gain_z) = (residual * inv_innovation_var, z * inv_innovation_var);
        self.y += y * r_over_s;
        self.zz -= gain_z * z;
        self.sz -= gain_z * s;
        self.tz -= gain_z * t;
        self.qz -= gain_z * q;
        self.update_slopes(s, t, q, inv_innovation_var, r_over_s);
        self.yy = y * v_over_s;
        self.zy = z * v_over_s;
        self.sy = s * v_over_s;
        self.ty = t * v_over_s;
        self.qy = q * v_over_s;
        (residual * r_over_s, z * r_over_s)
    }

    /// The same for z.
    fn measure_z(
        &mut self,
        residual: Number<F, N>,
        variance: Number<F, N>,
        has_hit: Mask<N>,
    ) -> (Number<F, N>, Number<F, N>) {
        if comptime![self.is_vacuum] {
            self.zy = self.root.covariance(Y, Z);
            self.zz = self.root.covariance(Z, Z);
            self.sz = self.root.covariance(S, Z);
            self.tz = self.root.covariance(T, Z);
            self.qz = self.root.covariance(Q, Z);
        }
        let (y, z, s, t, q) =
            (self.zy.copy(), self.zz.copy(), self.sz.copy(), self.tz.copy(), self.qz.copy());
        let (inv_innovation_var, v_over_s) = self.innovation(Z, z, variance, has_hit);
        let (r_over_s, gain_y) = (residual * inv_innovation_var, y * inv_innovation_var);
        self.y += y * r_over_s;
        self.yy -= gain_y * y;
        self.sy -= gain_y * s;
        self.ty -= gain_y * t;
        self.qy -= gain_y * q;
        self.update_slopes(s, t, q, inv_innovation_var, r_over_s);
        self.zy = y * v_over_s;
        self.zz = z * v_over_s;
        self.sz = s * v_over_s;
        self.tz = t * v_over_s;
        self.qz = q * v_over_s;
        (residual * r_over_s, z * r_over_s)
    }

    /// `s`, `t` and `q` are their covariances with the measured parameter.
    fn update_slopes(
        &mut self,
        s: Number<F, N>,
        t: Number<F, N>,
        q: Number<F, N>,
        inv_innovation_var: Number<F, N>,
        r_over_s: Number<F, N>,
    ) {
        let (gain_s, gain_t) = (s * inv_innovation_var, t * inv_innovation_var);
        self.s += s * r_over_s;
        self.t += t * r_over_s;
        self.q += q * r_over_s;
        self.ss -= gain_s * s;
        self.ts -= gain_s * t;
        self.qs -= gain_s * q;
        self.tt -= gain_t * t;
        self.qt -= gain_t * q;
        self.qq -= q * inv_innovation_var * q;
    }
}
