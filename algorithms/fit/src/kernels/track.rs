//! A track in each lane.

use hitcube_core::prelude::*;

use super::nodes::{Node, OneNode};
use super::params::Model;
use super::resolved::first_failure;
use super::root::{Q, Root, S, T, Y, Z};
use crate::Status;
use crate::constants::{
    MAX_SINE, MIN_PIVOT, RESET_CAP, RESET_FACTOR, RESET_FORWARD_CAP, VACUUM_MARGIN,
};
use crate::data::columns::StateColumnsLanes;
use crate::data::states::NOT_WRITTEN;

/// Where a vector of roads has its results, in a buffer of whole columns.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Outputs {
    /// The first lane's road.
    pub first: u32,
    pub column_step: u32,
}

#[cube]
impl Outputs {
    /// The index of the vector of `column`.
    pub fn vector<N: Size>(&self, column: u32) -> u32 {
        self.first / lanes::count::<N>() + column * (self.column_step / lanes::count::<N>())
    }

    /// Stores `columns` from `first_column` on, unless that is [`NOT_WRITTEN`]. Either way it gives
    /// the lanes in which one is not finite, so that no status depends on the choice of states.
    pub fn store<F: Float, N: Size>(
        &self,
        values: &mut [Vector<F, N>],
        first_column: u32,
        columns: &Sequence<Number<F, N>>,
    ) -> Mask<N> {
        let mut greatest = words::<N>(0);
        #[unroll]
        for column in 0..columns.len() {
            greatest = max(greatest, columns.index(column).abs_bits());
        }
        if first_column != NOT_WRITTEN {
            #[unroll]
            for column in 0..columns.len() {
                values[self.vector::<N>(first_column + column as u32) as usize] =
                    columns.index(column).lanes;
            }
        }
        greatest.greater_equal(&words::<N>(lanes::INFINITY_BITS))
    }
}

/// s, t and q are snp, tgl and qpt. A field of two letters is the covariance of those two.
#[derive(CubeType)]
pub struct Track<F: Float, N: Size> {
    pub status: Words<N>,
    /// The q that transport and material are computed with. It is set at the start of a pass,
    /// so that a few close hits cannot throw the track off.
    pub reference_q: Number<F, N>,
    /// The curvature for each unit of q, in the field that the track met last.
    pub bending: Number<F, N>,
    /// The most that a reset makes the variance of q.
    pub q_cap: Number<F, N>,
    /// The limits on the |q| that material sees.
    pub min_q: Number<F, N>,
    pub max_q: Number<F, N>,
    pub alpha: Number<F, N>,
    pub x: Number<F, N>,
    pub y: Number<F, N>,
    pub z: Number<F, N>,
    pub s: Number<F, N>,
    pub t: Number<F, N>,
    pub q: Number<F, N>,
    pub yy: Number<F, N>,
    pub zy: Number<F, N>,
    pub zz: Number<F, N>,
    pub sy: Number<F, N>,
    pub sz: Number<F, N>,
    pub ss: Number<F, N>,
    pub ty: Number<F, N>,
    pub tz: Number<F, N>,
    pub ts: Number<F, N>,
    pub tt: Number<F, N>,
    pub qy: Number<F, N>,
    pub qz: Number<F, N>,
    pub qs: Number<F, N>,
    pub qt: Number<F, N>,
    pub qq: Number<F, N>,
    /// In vacuum, this stands for the covariance during a pass.
    pub root: Root<F, N>,
    pub node: OneNode<F, N>,
    #[cube(comptime)]
    pub is_vacuum: bool,
}

/// The cosine for `sine`, without the cancellation of 1 - sine².
#[cube]
pub fn cosine<F: Float, N: Size>(sine: Number<F, N>) -> Number<F, N> {
    ((-sine + 1.0f64) * (sine + 1.0f64)).sqrt()
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// All zeros.
    pub fn blank(zero: Number<F, N>, status: Words<N>, #[comptime] model: Model) -> Track<F, N> {
        Track::<F, N> {
            status,
            reference_q: zero,
            bending: zero,
            q_cap: zero,
            max_q: zero,
            min_q: zero,
            alpha: zero,
            x: zero,
            y: zero,
            z: zero,
            s: zero,
            t: zero,
            q: zero,
            yy: zero,
            zy: zero,
            zz: zero,
            sy: zero,
            sz: zero,
            ss: zero,
            ty: zero,
            tz: zero,
            ts: zero,
            tt: zero,
            qy: zero,
            qz: zero,
            qs: zero,
            qt: zero,
            qq: zero,
            root: Root::<F, N>::new(zero, comptime![model.is_vacuum]),
            node: OneNode::<F, N>::new(zero, comptime![model.smooths]),
            is_vacuum: comptime![model.is_vacuum],
        }
    }

    /// Starts the root from the variances, if there is one.
    pub fn take_root(&mut self) {
        if comptime![self.is_vacuum] {
            self.root.restart(Y, self.yy);
            self.root.restart(Z, self.zz);
            self.root.restart(S, self.ss);
            self.root.restart(T, self.tt);
            self.root.restart(Q, self.qq);
        }
    }

    /// Makes the covariance from the root, if there is one.
    pub fn square_root(&mut self) {
        if comptime![self.is_vacuum] {
            self.yy = self.root.covariance(Y, Y) * VACUUM_MARGIN;
            self.zy = self.root.covariance(Z, Y);
            self.zz = self.root.covariance(Z, Z) * VACUUM_MARGIN;
            self.sy = self.root.covariance(S, Y);
            self.sz = self.root.covariance(S, Z);
            self.ss = self.root.covariance(S, S) * VACUUM_MARGIN;
            self.ty = self.root.covariance(T, Y);
            self.tz = self.root.covariance(T, Z);
            self.ts = self.root.covariance(T, S);
            self.tt = self.root.covariance(T, T) * VACUUM_MARGIN;
            self.qy = self.root.covariance(Q, Y);
            self.qz = self.root.covariance(Q, Z);
            self.qs = self.root.covariance(Q, S);
            self.qt = self.root.covariance(Q, T);
            self.qq = self.root.covariance(Q, Q) * VACUUM_MARGIN;
        }
    }

    pub fn note_state(&mut self) {
        let node = Node::<F>::rows(0u32);
        self.node.set(node.alpha, self.alpha);
        self.node.set(node.x, self.x);
        self.node.set(node.y, self.y);
        self.node.set(node.z, self.z);
        self.node.set(node.s, self.s);
        self.node.set(node.t, self.t);
        self.node.set(node.q, self.q);
    }

    /// The lanes that have not failed.
    pub fn is_alive(&self) -> Mask<N> {
        self.status.equal(&words::<N>(0))
    }

    pub fn fail(&mut self, failed: Mask<N>, #[comptime] status: Status) {
        self.status = first_failure::<N>(self.status, failed, status);
    }

    pub fn check_sine(&mut self, sine: Number<F, N>) {
        self.fail(sine.abs().greater_than(MAX_SINE), Status::TooSteep);
    }

    /// Forgets all but a hundredth of what is known.
    pub fn reset(&mut self, #[comptime] is_tracker: bool) {
        let forward_cap =
            self.y.constant(comptime![if is_tracker { RESET_FORWARD_CAP } else { RESET_CAP }]);
        let zero = self.y.constant(0.0f64);
        self.yy = (self.yy.abs() * RESET_FACTOR).at_most(RESET_CAP);
        self.zz = (self.zz.abs() * RESET_FACTOR).at_most(forward_cap);
        self.ss = (self.ss.abs() * RESET_FACTOR).at_most(RESET_CAP);
        self.tt = (self.tt.abs() * RESET_FACTOR).at_most(forward_cap);
        self.qq = (self.qq.abs() * RESET_FACTOR).clamp_max(self.q_cap);
        self.zy = zero;
        self.sy = zero;
        self.sz = zero;
        self.ty = zero;
        self.tz = zero;
        self.ts = zero;
        self.qy = zero;
        self.qz = zero;
        self.qs = zero;
        self.qt = zero;
        self.take_root();
    }

    /// Fails the lanes whose covariance is not positive definite, by Gaussian elimination.
    pub fn check_positive(&mut self, measures_q: Mask<N>) {
        let inv_yy = self.yy.recip();
        let (z_y, s_y, t_y, q_y) =
            (self.zy * inv_yy, self.sy * inv_yy, self.ty * inv_yy, self.qy * inv_yy);
        let zz = self.zz - z_y * self.zy;
        let (sz, tz, qz) =
            (self.sz - s_y * self.zy, self.tz - t_y * self.zy, self.qz - q_y * self.zy);
        let inv_zz = zz.recip();
        let (s_z, t_z, q_z) = (sz * inv_zz, tz * inv_zz, qz * inv_zz);
        let ss = self.ss - s_y * self.sy - s_z * sz;
        let (ts, qs) = (self.ts - t_y * self.sy - t_z * sz, self.qs - q_y * self.sy - q_z * sz);
        let (t_s, q_s) = (ts / ss, qs / ss);
        let tt = self.tt - t_y * self.ty - t_z * tz - t_s * ts;
        let qt = self.qt - q_y * self.ty - q_z * tz - q_s * ts;
        let qq = self.qq - q_y * self.qy - q_z * qz - q_s * qs - qt / tt * qt;
        let is_positive = self
            .yy
            .greater_than(0.0f64)
            .vec_and(zz.greater_than(self.zz.abs() * MIN_PIVOT))
            .vec_and(ss.greater_than(self.ss.abs() * MIN_PIVOT))
            .vec_and(tt.greater_than(self.tt.abs() * MIN_PIVOT))
            .vec_and(qq.greater_than(self.qq.abs() * MIN_PIVOT).or(lanes::not::<N>(measures_q)));
        self.fail(lanes::not::<N>(is_positive), Status::NotPositive);
    }

    /// Stores the state from `first_column` on, and gives the lanes in which it is not finite.
    pub fn store(&self, values: &mut [Vector<F, N>], at: Outputs, first_column: u32) -> Mask<N> {
        let state = StateColumnsLanes::<F, N> {
            alpha: self.alpha,
            x: self.x,
            y: self.y,
            z: self.z,
            snp: self.s,
            tgl: self.t,
            qpt: self.q,
            c0: self.yy,
            c1: self.zy,
            c2: self.zz,
            c3: self.sy,
            c4: self.sz,
            c5: self.ss,
            c6: self.ty,
            c7: self.tz,
            c8: self.ts,
            c9: self.tt,
            c10: self.qy,
            c11: self.qz,
            c12: self.qs,
            c13: self.qt,
            c14: self.qq,
        }
        .in_order();
        at.store::<F, N>(values, first_column, &state)
    }
}
