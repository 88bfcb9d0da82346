//! A short array of numbers, which unrolled loops index with constants.

use hitcube_core::prelude::*;

#[derive(CubeType)]
pub struct Numbers<F: Float, N: Size> {
    lanes: Array<Vector<F, N>>,
    /// It carries the arithmetic of the elements.
    zero: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Numbers<F, N> {
    pub fn zeros(math: &Math, #[comptime] len: usize) -> Numbers<F, N> {
        let zero = math.splat::<F, N>(F::new(0.0f32));
        let mut lanes = Array::<Vector<F, N>>::new(len);
        #[unroll]
        for index in 0..len {
            lanes[index] = zero.lanes;
        }
        Numbers::<F, N> { lanes, zero }
    }

    pub fn get(&self, #[comptime] index: usize) -> Number<F, N> {
        self.zero.with(self.lanes[index])
    }

    pub fn set(&mut self, #[comptime] index: usize, value: Number<F, N>) {
        self.lanes[index] = value.lanes;
    }

    pub fn increase(&mut self, #[comptime] index: usize, by: Number<F, N>) {
        self.lanes[index] += by.lanes;
    }

    /// Copies the first `len` to `memory`, from `first` on.
    pub fn save(&self, memory: &mut [Vector<F, N>], first: usize, #[comptime] len: usize) {
        #[unroll]
        for index in 0..len {
            memory[first + index] = self.lanes[index];
        }
    }

    /// Takes back what [`Numbers::save`] has copied.
    pub fn restore(&mut self, memory: &[Vector<F, N>], first: usize, #[comptime] len: usize) {
        #[unroll]
        for index in 0..len {
            self.lanes[index] = memory[first + index];
        }
    }

    /// Swaps two elements in the lanes of `mask`.
    pub fn swap_where(&mut self, #[comptime] a: usize, #[comptime] b: usize, mask: Mask<N>) {
        let (first, second) = (self.get(a), self.get(b));
        self.set(a, mask.select(second, first));
        self.set(b, mask.select(first, second));
    }
}
