//! The beam state in the parameters of the perigee.

use hitcube_core::prelude::*;

use super::track::{Outputs, Track, TrackExpand};
use super::transport::at_least_tiny;
use crate::data::columns::PerigeeColumnsLanes;

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Stores the perigee of a beam state, and gives the lanes in which it is not finite.
    pub fn store_perigee(
        &self,
        values: &mut [Vector<F, N>],
        at: Outputs,
        first_column: u32,
    ) -> Mask<N> {
        let (t, q, one) = (self.t.copy(), self.q.copy(), self.t.constant(1.0f64));
        let w = t.square() + 1.0f64;
        let (root_w, inv_w) = (w.sqrt(), w.recip());
        // The Jacobian. A track with another s is nearest the beam at another point of its arc.
        let phi_s = at_least_tiny::<F, N>(self.bending * q * self.y + 1.0f64).recip();
        let (z_s, theta_t, qop_q) = (-t * self.y * phi_s, -inv_w, root_w * inv_w);
        let qop_t = -q * t * qop_q * inv_w;
        // The covariances of z0 with s, t and q, and those of qop with t and q.
        let (z0_s, z0_t, z0_q) =
            (self.sz + z_s * self.ss, self.tz + z_s * self.ts, self.qz + z_s * self.qs);
        let (with_t, with_q) =
            (qop_t * self.tt + qop_q * self.qt, qop_t * self.qt + qop_q * self.qq);
        let eta = (t.abs() + root_w).ln();
        let perigee = PerigeeColumnsLanes::<F, N> {
            d0: self.y,
            z0: self.z,
            phi: self.alpha,
            theta: one.atan2(t),
            qop: q * qop_q,
            pt: at_least_tiny::<F, N>(q).abs().recip(),
            eta: t.less_than(0.0f64).select(-eta, eta),
            charge: q.less_than(0.0f64).select(-one, one),
            var_d0: self.yy,
            cov_d0_z0: self.zy + z_s * self.sy,
            var_z0: self.zz + z_s * (self.sz + z0_s),
            cov_d0_phi: phi_s * self.sy,
            cov_z0_phi: phi_s * z0_s,
            var_phi: phi_s.square() * self.ss,
            cov_d0_theta: theta_t * self.ty,
            cov_z0_theta: theta_t * z0_t,
            cov_phi_theta: phi_s * theta_t * self.ts,
            var_theta: theta_t.square() * self.tt,
            cov_d0_qop: qop_t * self.ty + qop_q * self.qy,
            cov_z0_qop: qop_t * z0_t + qop_q * z0_q,
            cov_phi_qop: phi_s * (qop_t * self.ts + qop_q * self.qs),
            cov_theta_qop: theta_t * with_t,
            var_qop: qop_t * with_t + qop_q * with_q,
        };
        at.store::<F, N>(values, first_column, &perigee.in_order())
    }
}
