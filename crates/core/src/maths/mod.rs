//! Arithmetic that gives the same bits on every device.
//!
//! Devices differ in three ways: some fuse a product into the next sum, some reorder sums, and
//! some approximate division, roots and trigonometry. In strict mode [`Math`] removes all three.
//! Its sum, product, quotient and root are those of IEEE 754, and so of plain Rust. A kernel must
//! take every product from [`Math::mul`], and every sum that goes into another from [`Math::add`]
//! or [`Math::sub`]. The operators of [`Number`] do so.
//!
//! In `f64`, wgpu's quotients and roots are left as the device gives them, so no
//! decision may rest on those.
//!
//! GPUs may flush subnormal numbers to zero, so the promise covers finite values
//! that are zero or at least 1.2e-38 in absolute value, in operands and results alike.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

mod functions;
mod number;
mod powers;
mod rounding;
pub mod trigonometry;
mod vec2;

use cubecl::prelude::*;

use crate::lanes::{Floats, Words, splat, words};
pub use number::{Number, NumberExpand, Select, SelectExpand};
pub use rounding::{rounded_quotient, rounded_root};
pub use vec2::Vec2;

/// What keeps a product from being fused into a sum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Products {
    Unprotected,
    /// It passes through an integer. On the CPU only CubeCL fuses, and it does not look through that.
    Cast,
    /// It is a multiply-add with -0, which is exact, and costs no more than a product.
    AddZero,
    /// It passes an optimisation barrier, since a driver sees through a cast.
    Opaque,
}

/// What a device needs in order to round correctly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rounding {
    products: Products,
    /// Metal, Mesa and DX12 take (a + b) - a to be b, unless an optimisation barrier is between.
    opaque_sums: bool,
    correct_quotients: bool,
}

impl Rounding {
    pub(crate) fn new(strict: bool, on_cpu: bool, on_cuda: bool, rounds_correctly: bool) -> Self {
        let products = match strict {
            false => Products::Unprotected,
            true if on_cpu => Products::Cast,
            true if on_cuda => Products::AddZero,
            true => Products::Opaque,
        };
        Self {
            products,
            opaque_sums: products == Products::Opaque,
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
    pub fn mul<F: Float, N: Size>(&self, a: Vector<F, N>, b: Vector<F, N>) -> Vector<F, N> {
        let bits = F::size_bits();
        if comptime![self.rounding.products == Products::Unprotected] {
            a * b
        } else if comptime![self.rounding.products != Products::AddZero] {
            self.rounded::<F, N>(a * b)
        } else if comptime![bits == 32] {
            fma(a, b, Vector::<F, N>::new(F::reinterpret(self.zero | 0x8000_0000u32)))
        } else {
            let zero = u64::cast_from(self.zero) | 0x8000_0000_0000_0000u64;
            fma(a, b, Vector::<F, N>::new(F::reinterpret(zero)))
        }
    }

    /// `a + b`, rounded before any sum that follows.
    pub fn add<F: Float, N: Size>(&self, a: Vector<F, N>, b: Vector<F, N>) -> Vector<F, N> {
        if comptime![self.rounding.opaque_sums] { self.rounded::<F, N>(a + b) } else { a + b }
    }

    /// `a - b`, as [`Math::add`].
    pub fn sub<F: Float, N: Size>(&self, a: Vector<F, N>, b: Vector<F, N>) -> Vector<F, N> {
        if comptime![self.rounding.opaque_sums] { self.rounded::<F, N>(a - b) } else { a - b }
    }

    fn rounded<F: Float, N: Size>(&self, value: Vector<F, N>) -> Vector<F, N> {
        let bits = F::size_bits();
        if comptime![bits == 32] {
            self.through_bits::<F, u32, N>(value)
        } else {
            self.through_bits::<F, u64, N>(value)
        }
    }

    fn through_bits<F: Float, Bits: Int, N: Size>(&self, value: Vector<F, N>) -> Vector<F, N> {
        let mut bits = Vector::<Bits, N>::reinterpret(value);
        if comptime![self.rounding.products == Products::Opaque] {
            // Two XORs would cancel where a driver drops the product with 1 between them.
            bits |= Vector::<Bits, N>::cast_from(self.zero);
        }
        Vector::<F, N>::reinterpret(bits)
    }

    /// `lanes` as a [`Number`] of this arithmetic.
    #[doc(hidden)]
    pub fn number<F: Float, N: Size>(&self, lanes: Vector<F, N>) -> Number<F, N> {
        Number::<F, N>::new(self, lanes)
    }

    /// `value` in every lane of a [`Number`].
    #[doc(hidden)]
    pub fn splat<F: Float, N: Size>(&self, value: F) -> Number<F, N> {
        Number::<F, N>::new(self, Vector::<F, N>::new(value))
    }

    /// An optimisation barrier. It XORs with a zero that is known only at run time, so LLVM cannot
    /// merge the operations on either side.
    pub(crate) fn opaque<N: Size>(&self, value: Words<N>) -> Words<N> {
        value ^ words::<N>(self.zero)
    }

    /// `a * factor`, as [`Math::mul`].
    pub fn scale<F: Float, N: Size>(&self, a: Vector<F, N>, factor: F) -> Vector<F, N> {
        self.mul::<F, N>(a, Vector::<F, N>::new(factor))
    }

    /// `a * a + b * b`.
    pub fn norm_squared<F: Float, N: Size>(
        &self,
        a: Vector<F, N>,
        b: Vector<F, N>,
    ) -> Vector<F, N> {
        self.add::<F, N>(self.mul::<F, N>(a, a), self.mul::<F, N>(b, b))
    }

    /// The dot product of (`ax`, `ay`) and (`bx`, `by`).
    pub fn dot<F: Float, N: Size>(
        &self,
        ax: Vector<F, N>,
        ay: Vector<F, N>,
        bx: Vector<F, N>,
        by: Vector<F, N>,
    ) -> Vector<F, N> {
        self.add::<F, N>(self.mul::<F, N>(ax, bx), self.mul::<F, N>(ay, by))
    }

    /// The cross product of (`ax`, `ay`) and (`bx`, `by`).
    pub fn cross<F: Float, N: Size>(
        &self,
        ax: Vector<F, N>,
        ay: Vector<F, N>,
        bx: Vector<F, N>,
        by: Vector<F, N>,
    ) -> Vector<F, N> {
        self.sub::<F, N>(self.mul::<F, N>(ax, by), self.mul::<F, N>(ay, bx))
    }

    /// `a / b`, for `b` other than zero.
    pub fn div<F: Float, N: Size>(&self, a: Vector<F, N>, b: Vector<F, N>) -> Vector<F, N> {
        let bits = F::size_bits();
        if comptime![self.rounding.correct_quotients && bits == 32] {
            Vector::<F, N>::cast_from(rounded_quotient::<N>(
                Floats::<N>::cast_from(a),
                Floats::<N>::cast_from(b),
                words::<N>(0),
            ))
        } else {
            a / b
        }
    }

    /// `1 / a`, for `a` other than zero.
    pub fn recip<F: Float, N: Size>(&self, a: Vector<F, N>) -> Vector<F, N> {
        self.div::<F, N>(splat::<F, N>(1.0f32), a)
    }

    /// The square root of `a`, which must not be negative.
    pub fn sqrt<F: Float, N: Size>(&self, a: Vector<F, N>) -> Vector<F, N> {
        let bits = F::size_bits();
        if comptime![self.rounding.correct_quotients && bits == 32] {
            Vector::<F, N>::cast_from(rounded_root::<N>(Floats::<N>::cast_from(a), words::<N>(0)))
        } else {
            a.sqrt()
        }
    }
}
