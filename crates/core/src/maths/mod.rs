//! Arithmetic that gives the same bits on every device.
//!
//! Devices differ in two ways: some fuse a product into the next sum, and some
//! approximate division, roots and trigonometry. In strict mode [`Math`] removes
//! both. Its product, quotient and root are those of IEEE 754, and so of plain Rust.
//! Sums and comparisons need no help. A kernel must take every product from
//! [`Math::mul`].
//!
//! GPUs may flush subnormal numbers to zero, so the promise covers finite values
//! that are zero or at least 1.2e-38 in size, in operands and results alike.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

mod rounding;
pub mod trigonometry;

use cubecl::prelude::*;

use crate::lanes::{Floats, Words, floats, words};
pub use rounding::{rounded_quotient, rounded_root};

/// What a device needs in order to round correctly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rounding {
    hide_products: bool,
    scramble_products: bool,
    correct_quotients: bool,
}

impl Rounding {
    pub(crate) fn new(strict: bool, on_cpu: bool, rounds_correctly: bool) -> Self {
        Self {
            hide_products: strict,
            // On the CPU only CubeCL fuses, and it does not look through a cast.
            scramble_products: strict && !on_cpu,
            correct_quotients: strict && !rounds_correctly,
        }
    }
}

/// A kernel's arithmetic, from [`EngineExt::math`](crate::EngineExt::math).
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Math {
    /// Always 0, which no compiler can know.
    zero: u32,
    #[cube(comptime)]
    rounding: Rounding,
}

#[cube]
impl Math {
    /// `a * b`, rounded before any sum that follows.
    pub fn mul<N: Size>(&self, a: Floats<N>, b: Floats<N>) -> Floats<N> {
        let product = a * b;
        if comptime![self.rounding.scramble_products] {
            Floats::<N>::reinterpret(self.veil::<N>(Words::<N>::reinterpret(product)))
        } else if comptime![self.rounding.hide_products] {
            Floats::<N>::reinterpret(Words::<N>::reinterpret(product))
        } else {
            product
        }
    }

    /// `value` unchanged, but past the compiler's knowing.
    pub(crate) fn veil<N: Size>(&self, value: Words<N>) -> Words<N> {
        value ^ words::<N>(self.zero)
    }

    /// `a * factor`, as [`Math::mul`].
    pub fn scale<N: Size>(&self, a: Floats<N>, factor: f32) -> Floats<N> {
        self.mul::<N>(a, floats::<N>(factor))
    }

    /// `a * a + b * b`.
    pub fn norm_squared<N: Size>(&self, a: Floats<N>, b: Floats<N>) -> Floats<N> {
        self.mul::<N>(a, a) + self.mul::<N>(b, b)
    }

    /// `a / b`, for `b` other than zero.
    pub fn div<N: Size>(&self, a: Floats<N>, b: Floats<N>) -> Floats<N> {
        if comptime![self.rounding.correct_quotients] {
            rounded_quotient::<N>(a, b, words::<N>(0))
        } else {
            a / b
        }
    }

    /// `1 / a`, for `a` other than zero.
    pub fn recip<N: Size>(&self, a: Floats<N>) -> Floats<N> {
        self.div::<N>(floats::<N>(1.0), a)
    }

    /// The square root of `a`, which must not be negative.
    pub fn sqrt<N: Size>(&self, a: Floats<N>) -> Floats<N> {
        if comptime![self.rounding.correct_quotients] {
            rounded_root::<N>(a, words::<N>(0))
        } else {
            a.sqrt()
        }
    }
}
