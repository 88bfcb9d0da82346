//! The square-root information filter (Dyer and McReynolds, J. Optim. Theory Appl. 3 (1969) 444).
//!
//! What some hits say of a deviation ξ is a triangle of equations R ξ = z with unit errors. Rows join
//! it by Givens rotations. It can start from no knowledge at all, which a covariance cannot.

use hitcube_core::prelude::*;

use super::nodes::{Node, OneNode};
use super::transport::at_least_tiny;
use crate::constants::{LEAST_PIVOT_SQUARED, RESET_Q_CAP};

/// The columns: the three kinks of a step, the parameters, and z. The positions come last, so that
/// the last two rows say all that is known of them.
pub const S: usize = 3;
pub const T: usize = 4;
pub const Q: usize = 5;
pub const Y: usize = 6;
pub const Z: usize = 7;
pub const RIGHT: usize = 8;
const WIDTH: usize = RIGHT + 1;
/// The row that is about to join.
pub const NEXT: usize = RIGHT;

#[derive(CubeType)]
pub struct Information<F: Float, N: Size> {
    cells: Box<[Vector<F, N>]>,
    zero: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Information<F, N> {
    pub fn new(zero: Number<F, N>) -> Information<F, N> {
        let cells = lanes::local::<Vector<F, N>>(comptime![WIDTH * WIDTH]);
        let mut none = Information::<F, N> { cells, zero };
        none.clear(zero.equal(zero));
        none
    }

    pub fn get(&self, row: usize, column: usize) -> Number<F, N> {
        self.zero.with(self.cells[row * WIDTH + column])
    }

    pub fn set(&mut self, row: usize, column: usize, value: Number<F, N>) {
        self.cells[row * WIDTH + column] = value.lanes;
    }

    /// Forgets everything in the lanes of `mask`.
    pub fn clear(&mut self, mask: Mask<N>) {
        for cell in 0..comptime![WIDTH * WIDTH].runtime() {
            self.cells[cell] = select_many(mask, self.zero.lanes, self.cells[cell]);
        }
    }

    /// Starts the lanes of `mask` with only a vague q, which keeps it defined in zero field.
    pub fn restart(&mut self, mask: Mask<N>) {
        self.clear(mask);
        let vague = self.zero.constant(comptime![1.0 / RESET_Q_CAP.sqrt()]);
        let weight = mask.select(vague, self.get(Q, Q));
        self.set(Q, Q, weight);
    }

    pub fn copy_from(&mut self, other: &Information<F, N>) {
        for cell in 0..comptime![WIDTH * WIDTH].runtime() {
            self.cells[cell] = other.cells[cell];
        }
    }

    /// Rotates the [`NEXT`] row, which starts at the column `first`, into the triangle. It gives the
    /// χ² that the row adds.
    pub fn absorb(&mut self, first: usize) -> Number<F, N> {
        for pivot in first..RIGHT {
            let (a, b) = (self.get(pivot, pivot), self.get(NEXT, pivot));
            let squared = a.square() + b.square();
            let turns = squared.greater_than(LEAST_PIVOT_SQUARED);
            let inverse = squared.at_least(LEAST_PIVOT_SQUARED).sqrt().recip();
            let cos = turns.select(a * inverse, a.constant(1.0f64));
            let sin = (b * inverse).or_zero(turns);
            for column in pivot..WIDTH {
                let (own, new) = (self.get(pivot, column), self.get(NEXT, column));
                self.set(pivot, column, cos * own + sin * new);
                self.set(NEXT, column, cos * new - sin * own);
            }
        }
        self.get(NEXT, RIGHT).square()
    }

    /// Takes in the hit of `node` in the lanes of `has_hit`, and gives the χ² that it adds.
    pub fn measure(&mut self, node: &OneNode<F, N>, has_hit: Mask<N>) -> Number<F, N> {
        let it = Node::<F>::rows(0u32);
        let (u_y, u_z, u) = (node.get(it.u_y), node.get(it.u_z), node.get(it.u));
        let weight = node.get(it.uu).sqrt().recip();
        self.set(NEXT, Y, (u_y * weight).or_zero(has_hit));
        self.set(NEXT, Z, (u_z * weight).or_zero(has_hit));
        self.set(NEXT, RIGHT, (u * weight).or_zero(has_hit));
        let of_u = self.absorb(Y);
        // v - f u has an error that is independent of u's.
        let f = node.get(it.uv) / node.get(it.uu);
        let weight = (node.get(it.vv) - f * node.get(it.uv)).sqrt().recip();
        let has_v = has_hit.vec_and(node.get(it.measures_v).greater_than(0.0f64));
        self.set(NEXT, Y, ((node.get(it.v_y) - f * u_y) * weight).or_zero(has_v));
        self.set(NEXT, Z, ((node.get(it.v_z) - f * u_z) * weight).or_zero(has_v));
        self.set(NEXT, RIGHT, ((node.get(it.v) - f * u) * weight).or_zero(has_v));
        of_u + self.absorb(Y)
    }

    /// Becomes what `old` says after the step between `node` and the next slot outwards.
    pub fn step(
        &mut self,
        old: &Information<F, N>,
        node: &OneNode<F, N>,
        #[comptime] inwards: bool,
    ) {
        let (it, zero) = (Node::<F>::rows(0u32), self.zero.copy());
        self.clear(zero.equal(zero));
        for kink in 0..S {
            self.set(kink, kink, zero.constant(1.0f64));
        }
        let (y_y, y_s, y_q) = (node.get(it.y_y), node.get(it.y_s), node.get(it.y_q));
        let (s_y, s_s, s_q) = (node.get(it.s_y), node.get(it.s_s), node.get(it.s_q));
        let (z_y, z_s) = (node.get(it.z_y), node.get(it.z_s));
        let (z_t, z_q) = (node.get(it.z_t), node.get(it.z_q));
        for row in S..RIGHT {
            // The row's factors on the inner side of the step, and its right side there.
            let (mut y, z, mut s) = (old.get(row, Y), old.get(row, Z), old.get(row, S));
            let (mut t, mut q) = (old.get(row, T), old.get(row, Q));
            if comptime![inwards] {
                let inverse = at_least_tiny::<F, N>(y_y * s_s - y_s * s_y).recip();
                let (of_y, of_s) = (y - z * z_y, s - z * z_s);
                y = (of_y * s_s - of_s * s_y) * inverse;
                s = (of_s * y_y - of_y * y_s) * inverse;
                t -= z * z_t;
                q -= y * y_q + z * z_q + s * s_q;
            }
            let shift = y * node.get(it.shift_y)
                + z * node.get(it.shift_z)
                + s * node.get(it.shift_s)
                + t * node.get(it.shift_t)
                + q * node.get(it.shift_q);
            self.set(NEXT, 0usize, s * node.get(it.kink_s).sqrt());
            self.set(NEXT, 1usize, (t + q * node.get(it.q_per_t)) * node.get(it.kink_t).sqrt());
            self.set(NEXT, 2usize, q * node.get(it.kink_q).sqrt());
            self.set(NEXT, Z, z);
            if comptime![inwards] {
                self.set(NEXT, Y, y);
                self.set(NEXT, S, s);
                self.set(NEXT, T, t);
                self.set(NEXT, Q, q);
                self.set(NEXT, RIGHT, old.get(row, RIGHT) - shift);
            } else {
                self.set(NEXT, Y, y * y_y + z * z_y + s * s_y);
                self.set(NEXT, S, y * y_s + z * z_s + s * s_s);
                self.set(NEXT, T, t + z * z_t);
                self.set(NEXT, Q, y * y_q + z * z_q + s * s_q + q);
                self.set(NEXT, RIGHT, old.get(row, RIGHT) + shift);
            }
            self.absorb(0usize);
        }
    }

    /// Solves `known` for the parameters from the column `first` on. Its own rows become the inverse
    /// of R, which is a root of their covariance, with the solution on the right.
    pub fn solve(&mut self, known: &Information<F, N>, first: usize) {
        for back in first..RIGHT {
            let row = RIGHT - 1 + first - back;
            let inverse = at_least_tiny::<F, N>(known.get(row, row)).recip();
            for column in first..WIDTH {
                let unit = self.zero.with(Vector::<F, N>::cast_from(u32::cast_from(column == row)));
                let is_right = words::<N>(column as u32).equal(&words::<N>(RIGHT as u32));
                let mut value = is_right.select(known.get(row, RIGHT), unit);
                for later in row + 1..RIGHT {
                    value -= known.get(row, later) * self.get(later, column);
                }
                self.set(row, column, value * inverse);
            }
        }
    }

    /// After [`Information::solve`] for all parameters, the covariance of two.
    pub fn covariance(&self, one: usize, other: usize) -> Number<F, N> {
        let mut sum = self.zero.copy();
        for column in S..RIGHT {
            sum += self.get(one, column) * self.get(other, column);
        }
        sum
    }
}
