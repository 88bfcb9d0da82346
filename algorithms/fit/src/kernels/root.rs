//! A square root S of the covariance, C = S Sᵀ, with Potter's update (Potter and Stern, AIAA
//! 63-333, 1963).
//!
//! Without scattering, a long step from a few close hits leaves C so nearly singular that `f32`
//! cannot hold it. Its root needs half as many digits.

use hitcube_core::prelude::*;

use super::transport::Jacobian;

/// The rows of S.
pub const Y: usize = 0;
pub const Z: usize = 1;
pub const S: usize = 2;
pub const T: usize = 3;
pub const Q: usize = 4;
const SIZE: usize = 5;

#[derive(CubeType)]
pub struct Root<F: Float, N: Size> {
    cells: Box<[Vector<F, N>]>,
    zero: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Root<F, N> {
    /// One that is not `wanted` takes no memory, and must not be used.
    pub fn new(zero: Number<F, N>, #[comptime] wanted: bool) -> Root<F, N> {
        let cells = lanes::local::<Vector<F, N>>(comptime![if wanted { SIZE * SIZE } else { 1 }]);
        Root::<F, N> { cells, zero }
    }

    fn get(&self, #[comptime] row: usize, #[comptime] column: usize) -> Number<F, N> {
        self.zero.with(self.cells[comptime![row * SIZE + column]])
    }

    fn set(&mut self, #[comptime] row: usize, #[comptime] column: usize, value: Number<F, N>) {
        self.cells[comptime![row * SIZE + column]] = value.lanes;
    }

    /// Gives a parameter this `variance`, and no correlations.
    pub fn restart(&mut self, #[comptime] row: usize, variance: Number<F, N>) {
        #[unroll]
        for column in 0..SIZE {
            self.set(row, column, variance.constant(0.0f64));
        }
        self.set(row, row, variance.sqrt());
    }

    /// An element of C.
    pub fn covariance(&self, #[comptime] one: usize, #[comptime] other: usize) -> Number<F, N> {
        let mut sum = self.get(one, 0usize) * self.get(other, 0usize);
        #[unroll]
        for column in 1..SIZE {
            sum += self.get(one, column) * self.get(other, column);
        }
        sum
    }

    pub fn transport(&mut self, j: &Jacobian<F, N>) {
        #[unroll]
        for column in 0..SIZE {
            let (y, z, s) = (self.get(Y, column), self.get(Z, column), self.get(S, column));
            let (t, q) = (self.get(T, column), self.get(Q, column));
            self.set(Y, column, j.new_y(y, s, q));
            self.set(Z, column, j.new_z(y, z, s, t, q));
            self.set(S, column, j.new_s(y, s, q));
        }
    }

    /// Replaces z by z + `f` y.
    pub fn shear(&mut self, f: Number<F, N>) {
        #[unroll]
        for column in 0..SIZE {
            let z = self.get(Z, column) + f * self.get(Y, column);
            self.set(Z, column, z);
        }
    }

    /// Replaces (y, z) by (a y + b z, c y + d z).
    pub fn mix(&mut self, a: Number<F, N>, b: Number<F, N>, c: Number<F, N>, d: Number<F, N>) {
        #[unroll]
        for column in 0..SIZE {
            let (y, z) = (self.get(Y, column), self.get(Z, column));
            self.set(Y, column, a * y + b * z);
            self.set(Z, column, c * y + d * z);
        }
    }

    /// Takes in a measurement of one parameter. The other two arguments are those of the filter.
    pub fn measure(
        &mut self,
        #[comptime] measured: usize,
        inv_innovation_var: Number<F, N>,
        v_over_s: Number<F, N>,
    ) {
        let shrink = v_over_s.sqrt();
        let scale = inv_innovation_var / (shrink + 1.0f64);
        #[unroll]
        for row in 0..SIZE {
            if comptime![row != measured] {
                let gain = self.covariance(row, measured) * scale;
                #[unroll]
                for column in 0..SIZE {
                    let value = self.get(row, column) - gain * self.get(measured, column);
                    self.set(row, column, value);
                }
            }
        }
        #[unroll]
        for column in 0..SIZE {
            let value = self.get(measured, column) * shrink;
            self.set(measured, column, value);
        }
    }
}
