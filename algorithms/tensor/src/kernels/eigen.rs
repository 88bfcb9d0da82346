//! The eigenvalues and eigenvectors of a symmetric 3 by 3 matrix in each lane, by cyclic
//! Jacobi rotations. A closed form would be a thousand times less exact in `f32`.

use cubecl::prelude::*;
use hitcube_core::lanes;
use hitcube_core::maths::Math;

use super::splat;

#[derive(CubeType)]
pub struct Eigen<F: Float, N: Size> {
    /// Falling, and none below 0.
    pub values: Array<Vector<F, N>>,
    /// Component `axis` of vector `index` is at `3 * index + axis`.
    pub vectors: Array<Vector<F, N>>,
}

/// Turns `values[a]` and `values[b]` by the angle of `cosine` and `sine`.
#[cube]
fn turn<F: Float, N: Size>(
    math: &Math,
    values: &mut Array<Vector<F, N>>,
    #[comptime] a: usize,
    #[comptime] b: usize,
    cosine: Vector<F, N>,
    sine: Vector<F, N>,
) {
    let (first, second) = (values[a], values[b]);
    values[a] = math.mul::<F, N>(cosine, first) - math.mul::<F, N>(sine, second);
    values[b] = math.mul::<F, N>(sine, first) + math.mul::<F, N>(cosine, second);
}

#[cube]
fn swap_where<F: Float, N: Size>(
    values: &mut Array<Vector<F, N>>,
    #[comptime] a: usize,
    #[comptime] b: usize,
    swaps: Vector<bool, N>,
) {
    let (first, second) = (values[a], values[b]);
    values[a] = select_many(swaps, second, first);
    values[b] = select_many(swaps, first, second);
}

#[cube]
impl<F: Float, N: Size> Eigen<F, N> {
    /// Solves the matrix whose components are xx, xy, yy, xz, yz, zz. Without
    /// `with_vectors`, the vectors mean nothing.
    pub fn of(
        math: &Math,
        matrix: &Array<Vector<F, N>>,
        sweeps: u32,
        negligible: F,
        with_vectors: bool,
    ) -> Eigen<F, N> {
        let mut largest = splat::<F, N>(1e-30f32);
        #[unroll]
        for component in 0..6usize {
            largest = max(largest, matrix[component].abs());
        }
        let shrink = math.recip::<F, N>(largest);
        let mut eigen = Eigen::<F, N> { values: Array::new(3usize), vectors: Array::new(9usize) };
        // The entry of the two axes other than its index.
        let mut across = Array::<Vector<F, N>>::new(3usize);
        #[unroll]
        for axis in 0..3usize {
            eigen.values[axis] = math.mul::<F, N>(matrix[comptime![axis * (axis + 3) / 2]], shrink);
            across[axis] = math.mul::<F, N>(matrix[comptime![[4usize, 3, 1][axis]]], shrink);
            eigen.vectors[comptime![4 * axis]] = splat::<F, N>(1.0f32);
        }
        for _ in 0..sweeps {
            eigen.rotate(math, &mut across, negligible, with_vectors, 0usize, 1usize);
            eigen.rotate(math, &mut across, negligible, with_vectors, 0usize, 2usize);
            eigen.rotate(math, &mut across, negligible, with_vectors, 1usize, 2usize);
        }
        #[unroll]
        for index in 0..3usize {
            eigen.values[index] =
                max(math.mul::<F, N>(eigen.values[index], largest), splat::<F, N>(0.0f32));
        }
        eigen.order(0usize, 1usize);
        eigen.order(1usize, 2usize);
        eigen.order(0usize, 1usize);
        eigen
    }

    /// Makes the entry of axes `i` and `j` zero.
    fn rotate(
        &mut self,
        math: &Math,
        across: &mut Array<Vector<F, N>>,
        negligible: F,
        with_vectors: bool,
        #[comptime] i: usize,
        #[comptime] j: usize,
    ) {
        let (zero, one) = (splat::<F, N>(0.0f32), splat::<F, N>(1.0f32));
        let entry = across[comptime![3 - i - j]];
        let turns = entry.abs().greater_than(&Vector::<F, N>::new(negligible));
        across[comptime![3 - i - j]] = zero;
        // Most matrices are done a sweep early. A lane that does not turn keeps its values.
        if lanes::any::<N>(turns) {
            let half_gap = math.mul::<F, N>(self.values[j] - self.values[i], splat::<F, N>(0.5f32));
            let divisor =
                half_gap.abs() + math.sqrt::<F, N>(math.norm_squared::<F, N>(half_gap, entry));
            let signed = select_many(half_gap.less_than(&zero), -entry, entry);
            let tangent = math
                .div::<F, N>(select_many(turns, signed, zero), select_many(turns, divisor, one));
            let cosine =
                math.recip::<F, N>(math.sqrt::<F, N>(one + math.mul::<F, N>(tangent, tangent)));
            let sine = math.mul::<F, N>(tangent, cosine);
            let moved = math.mul::<F, N>(tangent, entry);
            self.values[i] -= moved;
            self.values[j] += moved;
            turn::<F, N>(math, across, j, i, cosine, sine);
            if with_vectors {
                #[unroll]
                for axis in 0..3usize {
                    turn::<F, N>(
                        math,
                        &mut self.vectors,
                        comptime![3 * i + axis],
                        comptime![3 * j + axis],
                        cosine,
                        sine,
                    );
                }
            }
        }
    }

    /// Puts the greater of values `i` and `j` first, with its vector.
    fn order(&mut self, #[comptime] i: usize, #[comptime] j: usize) {
        let swaps = self.values[i].less_than(&self.values[j]);
        swap_where::<F, N>(&mut self.values, i, j, swaps);
        #[unroll]
        for axis in 0..3usize {
            swap_where::<F, N>(
                &mut self.vectors,
                comptime![3 * i + axis],
                comptime![3 * j + axis],
                swaps,
            );
        }
    }

    /// Turns vector `index` round in the lanes where `flips` holds.
    pub fn flip(&mut self, #[comptime] index: usize, flips: Vector<bool, N>) {
        #[unroll]
        for axis in 0..3usize {
            let component = self.vectors[comptime![3 * index + axis]];
            self.vectors[comptime![3 * index + axis]] = select_many(flips, -component, component);
        }
    }

    /// Turns vector `index` so that its last component other than zero is positive.
    pub fn turn_up(&mut self, #[comptime] index: usize) {
        let zero = splat::<F, N>(0.0f32);
        let mut leading = self.vectors[comptime![3 * index]];
        #[unroll]
        for axis in 1..3usize {
            let component = self.vectors[comptime![3 * index + axis]];
            leading = select_many(component.equal(&zero), leading, component);
        }
        self.flip(index, leading.less_than(&zero));
    }
}
