//! The features of a neighbourhood's shape, from its eigenvalues, by each [`Convention`].
//!
//! The formulas of PDAL and pgeof are those of their manuals and results.

use hitcube_core::prelude::*;

use super::eigen::{Eigen, LARGEST, MIDDLE, SMALLEST};
use super::grid::layouts::Z;
use super::summary::positive_or_one;
use crate::Convention;

/// What pgeof adds to its divisors, in the cloud's unit.
pub const PGEOF_EPSILON: f32 = 1e-3;

#[derive(CubeType)]
pub struct Shape<F: Float, N: Size> {
    /// The eigenvalues, in units of `area`.
    pub l1: Number<F, N>,
    pub l2: Number<F, N>,
    pub l3: Number<F, N>,
    pub trace: Number<F, N>,
    pub inv_trace: Number<F, N>,
    /// The values that the ratios are taken of: the eigenvalues, or their roots.
    pub m1: Number<F, N>,
    pub m2: Number<F, N>,
    pub m3: Number<F, N>,
    pub inv_m1: Number<F, N>,
    pub area: Number<F, N>,
    /// The unit of `m1`, and its logarithm.
    unit: Number<F, N>,
    ln_unit: Number<F, N>,
    #[cube(comptime)]
    convention: Convention,
}

/// `value` times its logarithm, for a value from 0 to 2.
#[cube]
fn entropy_term<F: Float, N: Size>(value: Number<F, N>) -> Number<F, N> {
    value * value.ln_of_fraction()
}

/// -Σ a ln a, where a is each eigenvalue times `inv_trace`.
#[cube]
pub fn normalised_entropy<F: Float, N: Size>(
    eigen: &Eigen<F, N>,
    inv_trace: Number<F, N>,
) -> Number<F, N> {
    inv_trace.constant(0.0f64)
        - entropy_term::<F, N>(eigen.value(LARGEST) * inv_trace)
        - entropy_term::<F, N>(eigen.value(MIDDLE) * inv_trace)
        - entropy_term::<F, N>(eigen.value(SMALLEST) * inv_trace)
}

#[cube]
impl<F: Float, N: Size> Shape<F, N> {
    pub fn new(
        eigen: &Eigen<F, N>,
        area: Number<F, N>,
        ln_area: Number<F, N>,
        #[comptime] convention: Convention,
    ) -> Shape<F, N> {
        let (l1, l2, l3) = (eigen.value(LARGEST), eigen.value(MIDDLE), eigen.value(SMALLEST));
        let trace = l1 + l2 + l3;
        let (m1, m2, m3, unit, ln_unit) = if comptime![convention == Convention::Standard] {
            (l1, l2, l3, area, ln_area)
        } else {
            (l1.sqrt(), l2.sqrt(), l3.sqrt(), area.sqrt(), ln_area * 0.5f32)
        };
        let divisor = if comptime![convention == Convention::Pgeof] {
            m1 + positive_or_one::<F, N>(unit).recip() * PGEOF_EPSILON
        } else {
            m1
        };
        Shape::<F, N> {
            l1,
            l2,
            l3,
            trace,
            inv_trace: positive_or_one::<F, N>(trace).recip(),
            m1,
            m2,
            m3,
            inv_m1: positive_or_one::<F, N>(divisor).recip(),
            area,
            unit,
            ln_unit,
            convention,
        }
    }

    pub fn omnivariance(&self) -> Number<F, N> {
        if comptime![self.convention == Convention::Pgeof] {
            let size = (self.m1 * self.unit).max(PGEOF_EPSILON);
            let (share, floor) = (self.unit / size, size.recip() * PGEOF_EPSILON);
            let product = (self.m1 * share) * (self.m2 * share) * (self.m3 * share);
            (product + floor * floor * floor).cbrt_of_fraction() * size
        } else {
            let product = self.m2 * self.inv_m1 * (self.m3 * self.inv_m1);
            product.cbrt_of_fraction() * self.m1 * self.unit
        }
    }

    fn entropy_term(&self, l: Number<F, N>, m: Number<F, N>) -> Number<F, N> {
        if comptime![self.convention == Convention::Pgeof] {
            let share = l * self.area / (self.trace * self.area + PGEOF_EPSILON);
            share * (share + PGEOF_EPSILON).ln_of_fraction()
        } else {
            m * (m.ln_of_fraction() + self.ln_unit)
        }
    }

    pub fn eigenentropy(&self) -> Number<F, N> {
        let entropy = self.l1.constant(0.0f64)
            - self.entropy_term(self.l1, self.m1)
            - self.entropy_term(self.l2, self.m2)
            - self.entropy_term(self.l3, self.m3);
        if comptime![self.convention == Convention::Pgeof] { entropy } else { entropy * self.unit }
    }

    pub fn surface_variation(&self) -> Number<F, N> {
        if comptime![self.convention == Convention::Standard] {
            self.l3 * self.inv_trace
        } else if comptime![self.convention == Convention::Pdal] {
            self.m3 * self.inv_trace / positive_or_one::<F, N>(self.unit)
        } else {
            self.m3 * self.unit / ((self.m1 + self.m2 + self.m3) * self.unit + PGEOF_EPSILON)
        }
    }

    pub fn verticality(&self, eigen: &Eigen<F, N>) -> Number<F, N> {
        if comptime![self.convention == Convention::Standard] {
            (self.l1.constant(1.0f64) - eigen.vector(SMALLEST, Z as usize).abs()).max(0.0f32)
        } else {
            let (w1, w2, w3) = if comptime![self.convention == Convention::Pdal] {
                (self.m1, self.m2, self.m3)
            } else {
                (self.l1, self.l2, self.l3)
            };
            let mut sum = Sequence::<Number<F, N>>::new();
            #[unroll]
            for axis in 0..3usize {
                sum.push(
                    w1 * eigen.vector(LARGEST, axis).abs()
                        + w2 * eigen.vector(MIDDLE, axis).abs()
                        + w3 * eigen.vector(SMALLEST, axis).abs(),
                );
            }
            let length = super::moments::squared_length::<F, N>(&sum).sqrt();
            sum.index(Z as usize).copy() / positive_or_one::<F, N>(length)
        }
    }

    pub fn surface(&self) -> Number<F, N> {
        let product = self.l1.sqrt() * self.l2.sqrt() * self.area;
        if comptime![self.convention == Convention::Pgeof] {
            (product + comptime![PGEOF_EPSILON * PGEOF_EPSILON]).sqrt()
        } else {
            product.sqrt()
        }
    }
}
