//! The eigenvalues and eigenvectors of a symmetric 3 by 3 matrix in each lane, by cyclic
//! Jacobi rotations. A closed form would be a thousand times less exact in `f32`.

use hitcube_core::prelude::*;

use super::array::Numbers;
use super::moments::{COMPONENTS, component};

/// The positions of the eigenvalues, by falling value.
pub const LARGEST: usize = 0;
pub const MIDDLE: usize = 1;
pub const SMALLEST: usize = 2;

#[derive(CubeType)]
pub struct Eigen<F: Float, N: Size> {
    /// Falling, and none below 0.
    values: Numbers<F, N>,
    /// Component `axis` of vector `index` is at `3 * index + axis`.
    vectors: Numbers<F, N>,
}

/// Rotates elements `a` and `b` by the angle of `cos` and `sin`.
#[cube]
fn rotate_pair<F: Float, N: Size>(
    values: &mut Numbers<F, N>,
    #[comptime] a: usize,
    #[comptime] b: usize,
    cos: Number<F, N>,
    sin: Number<F, N>,
) {
    let (first, second) = (values.get(a), values.get(b));
    values.set(a, cos * first - sin * second);
    values.set(b, sin * first + cos * second);
}

#[cube]
impl<F: Float, N: Size> Eigen<F, N> {
    /// Solves the `matrix` of the six [`COMPONENTS`]. Without `with_vectors`, the vectors mean nothing.
    pub fn of(
        math: &Math,
        matrix: &Numbers<F, N>,
        sweeps: u32,
        negligible: F,
        with_vectors: bool,
    ) -> Eigen<F, N> {
        let mut largest = math.splat::<F, N>(F::new(1e-30f32));
        #[unroll]
        for index in 0..comptime![COMPONENTS.len()] {
            largest = largest.max(matrix.get(index).abs());
        }
        let inv_largest = largest.recip();
        let mut eigen = Eigen::<F, N> {
            values: Numbers::<F, N>::zeros(math, 3usize),
            vectors: Numbers::<F, N>::zeros(math, 9usize),
        };
        // Element k is the entry of the two axes other than k.
        let mut off_diagonal = Numbers::<F, N>::zeros(math, 3usize);
        #[unroll]
        for axis in 0..3usize {
            let others = comptime![component((axis + 1) % 3, (axis + 2) % 3)];
            eigen.values.set(axis, matrix.get(comptime![component(axis, axis)]) * inv_largest);
            off_diagonal.set(axis, matrix.get(others) * inv_largest);
            eigen.vectors.set(comptime![3 * axis + axis], largest.constant(1.0f64));
        }
        let tolerance = math.splat::<F, N>(negligible);
        for _ in 0..sweeps {
            eigen.rotate(&mut off_diagonal, tolerance, with_vectors, 0usize, 1usize);
            eigen.rotate(&mut off_diagonal, tolerance, with_vectors, 0usize, 2usize);
            eigen.rotate(&mut off_diagonal, tolerance, with_vectors, 1usize, 2usize);
        }
        #[unroll]
        for index in 0..3usize {
            let value = (eigen.value(index) * largest).max(0.0f32);
            eigen.values.set(index, value);
        }
        eigen.order(LARGEST, MIDDLE);
        eigen.order(MIDDLE, SMALLEST);
        eigen.order(LARGEST, MIDDLE);
        eigen
    }

    pub fn value(&self, #[comptime] index: usize) -> Number<F, N> {
        self.values.get(index)
    }

    /// The component along `axis` of vector `index`.
    pub fn vector(&self, #[comptime] index: usize, #[comptime] axis: usize) -> Number<F, N> {
        self.vectors.get(comptime![3 * index + axis])
    }

    /// Makes the entry of axes `i` and `j` zero.
    fn rotate(
        &mut self,
        off_diagonal: &mut Numbers<F, N>,
        tolerance: Number<F, N>,
        with_vectors: bool,
        #[comptime] i: usize,
        #[comptime] j: usize,
    ) {
        let entry = off_diagonal.get(comptime![3 - i - j]);
        let rotates = entry.abs().greater_than(tolerance);
        off_diagonal.set(comptime![3 - i - j], entry.constant(0.0f64));
        // Most matrices are done a sweep early. A lane that does not rotate keeps its values.
        if lanes::any::<N>(rotates) {
            let half_gap = (self.value(j) - self.value(i)) * 0.5f32;
            let divisor = half_gap.abs() + (half_gap.square() + entry.square()).sqrt();
            let signed = half_gap.less_than(0.0f32).select(-entry, entry);
            let tan = signed.or_zero(rotates) / rotates.select(divisor, entry.constant(1.0f64));
            let cos = (tan.square() + 1.0f32).sqrt().recip();
            let (sin, shift) = (tan * cos, tan * entry);
            let (new_i, new_j) = (self.value(i) - shift, self.value(j) + shift);
            self.values.set(i, new_i);
            self.values.set(j, new_j);
            rotate_pair::<F, N>(off_diagonal, j, i, cos, sin);
            if with_vectors {
                #[unroll]
                for axis in 0..3usize {
                    rotate_pair::<F, N>(
                        &mut self.vectors,
                        comptime![3 * i + axis],
                        comptime![3 * j + axis],
                        cos,
                        sin,
                    );
                }
            }
        }
    }

    /// Puts the greater of values `i` and `j` first, with its vector.
    fn order(&mut self, #[comptime] i: usize, #[comptime] j: usize) {
        let swaps = self.value(i).less_than(self.value(j));
        self.values.swap_where(i, j, swaps);
        #[unroll]
        for axis in 0..3usize {
            self.vectors.swap_where(comptime![3 * i + axis], comptime![3 * j + axis], swaps);
        }
    }

    /// Negates vector `index` in the lanes of `flips`.
    pub fn flip(&mut self, #[comptime] index: usize, flips: Mask<N>) {
        #[unroll]
        for axis in 0..3usize {
            let component = self.vector(index, axis);
            self.vectors.set(comptime![3 * index + axis], flips.select(-component, component));
        }
    }

    /// Orients vector `index` so that its last component other than zero is positive.
    pub fn orient_upwards(&mut self, #[comptime] index: usize) {
        let mut leading = self.vector(index, 0usize);
        #[unroll]
        for axis in 1..3usize {
            let component = self.vector(index, axis);
            leading = component.equal(0.0f32).select(leading, component);
        }
        self.flip(index, leading.less_than(0.0f32));
    }
}
