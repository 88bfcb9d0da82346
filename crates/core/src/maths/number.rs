//! Lanes whose operators are strict, for kernels with long formulas.

use std::marker::PhantomData;

use cubecl::prelude::*;
use cubecl::unexpanded;

use super::{Math, MathExpand};
use crate::lanes::{Floats, Mask, bits, constant, words};

/// A float in each lane, whose `*` and `/` are those of [`Math`]. The right side of an
/// operator may also be a constant `f64`.
#[derive(Clone, Copy)]
pub struct Number<F: Float, N: Size> {
    /// The lanes themselves.
    pub lanes: Vector<F, N>,
    pub(super) math: Math,
    size: PhantomData<N>,
}

/// What a [`Number`] is while a kernel is being built. It is written out, since a derived
/// one would make a variable of `math` wherever the number is one.
#[derive(Clone, Copy)]
pub struct NumberExpand<F: Float, N: Size> {
    pub lanes: NativeExpand<Vector<F, N>>,
    pub(super) math: MathExpand,
}

impl<F: Float, N: Size> CubeType for Number<F, N> {
    type ExpandType = NumberExpand<F, N>;
}

impl<F: Float, N: Size> IntoExpand for NumberExpand<F, N> {
    type Expand = Self;

    fn into_expand(self, _: &Scope) -> Self {
        self
    }
}

impl<F: Float, N: Size> ExpandTypeClone for NumberExpand<F, N> {
    fn clone_unchecked(&self) -> Self {
        *self
    }
}

impl<F: Float, N: Size> IntoMut for NumberExpand<F, N> {
    fn into_mut(self, scope: &Scope) -> Self {
        Self { lanes: self.lanes.into_mut(scope), ..self }
    }
}

impl<F: Float, N: Size> CubeDebug for NumberExpand<F, N> {}

impl<F: Float, N: Size> AsRefExpand for NumberExpand<F, N> {
    fn __expand_ref_method(&self, _: &Scope) -> &Self {
        self
    }
}

impl<F: Float, N: Size> AsMutExpand for NumberExpand<F, N> {
    fn __expand_ref_mut_method(&mut self, _: &Scope) -> &mut Self {
        self
    }
}

impl<F: Float, N: Size> Assign for NumberExpand<F, N> {
    fn __expand_assign_method(&mut self, scope: &Scope, value: Self) {
        self.lanes.__expand_assign_method(scope, value.lanes);
    }
}

/// The right side of an operator.
pub trait Operand<F: Float, N: Size> {
    fn into_lanes(self, scope: &Scope) -> NativeExpand<Vector<F, N>>;
}

impl<F: Float, N: Size> Operand<F, N> for NumberExpand<F, N> {
    fn into_lanes(self, _: &Scope) -> NativeExpand<Vector<F, N>> {
        self.lanes
    }
}

impl<F: Float, N: Size> Operand<F, N> for NativeExpand<f64> {
    fn into_lanes(self, scope: &Scope) -> NativeExpand<Vector<F, N>> {
        Vector::<F, N>::__expand_cast_from(scope, self)
    }
}

macro_rules! operator {
    ($trait:ident $method:ident $expand:ident, $assign_trait:ident $assign:ident $expand_assign:ident,
     |$math:pat_param, $scope:ident, $left:ident, $right:ident| $lanes:expr) => {
        impl<F: Float, N: Size> std::ops::$trait for Number<F, N> {
            type Output = Self;

            fn $method(self, _: Self) -> Self {
                unexpanded!()
            }
        }

        impl<F: Float, N: Size> std::ops::$trait<f64> for Number<F, N> {
            type Output = Self;

            fn $method(self, _: f64) -> Self {
                unexpanded!()
            }
        }

        impl<F: Float, N: Size> std::ops::$assign_trait for Number<F, N> {
            fn $assign(&mut self, _: Self) {
                unexpanded!()
            }
        }

        impl<F: Float, N: Size> NumberExpand<F, N> {
            pub fn $expand(self, $scope: &Scope, right: impl Operand<F, N>) -> Self {
                let ($math, $left, $right) = (self.math, self.lanes, right.into_lanes($scope));
                Self { lanes: $lanes, ..self }
            }

            pub fn $expand_assign(mut self, scope: &Scope, right: Self) {
                let result = self.$expand(scope, right);
                self.__expand_assign_method(scope, result);
            }
        }
    };
}

operator!(Add add __expand_add_method, AddAssign add_assign __expand_add_assign_method,
    |_, scope, a, b| a.__expand_add_method(scope, b));
operator!(Sub sub __expand_sub_method, SubAssign sub_assign __expand_sub_assign_method,
    |_, scope, a, b| a.__expand_sub_method(scope, b));
operator!(Mul mul __expand_mul_method, MulAssign mul_assign __expand_mul_assign_method,
    |math, scope, a, b| math.__expand_mul_method::<F, N>(scope, a, b));
operator!(Div div __expand_div_method, DivAssign div_assign __expand_div_assign_method,
    |math, scope, a, b| math.__expand_div_method::<F, N>(scope, a, b));

impl<F: Float, N: Size> std::ops::Neg for Number<F, N> {
    type Output = Self;

    fn neg(self) -> Self {
        unexpanded!()
    }
}

impl<F: Float, N: Size> NumberExpand<F, N> {
    pub fn __expand_neg_method(self, scope: &Scope) -> Self {
        Self { lanes: self.lanes.__expand_neg_method(scope), ..self }
    }
}

impl<F: Float, N: Size> Number<F, N> {
    /// `lanes` as a number.
    pub fn new(_math: &Math, _lanes: Vector<F, N>) -> Self {
        unexpanded!()
    }

    /// A variable is copied, so that a later assignment to it leaves the number as it is.
    pub fn __expand_new(
        scope: &Scope,
        math: &MathExpand,
        lanes: NativeExpand<Vector<F, N>>,
    ) -> NumberExpand<F, N> {
        NumberExpand { lanes: lanes.__expand_deref_method(scope), math: *math }
    }
}

#[cube]
impl<F: Float, N: Size> Number<F, N> {
    /// Other lanes as a number of the same arithmetic.
    pub fn with(&self, lanes: Vector<F, N>) -> Number<F, N> {
        Number::<F, N>::new(&self.math, lanes)
    }

    /// The number as it is now, whatever is assigned to it later.
    pub fn now(&self) -> Number<F, N> {
        self.with(self.lanes)
    }

    /// A constant of the same arithmetic.
    pub fn constant(&self, #[comptime] value: f64) -> Number<F, N> {
        self.with(constant::<F, N>(value))
    }

    /// This number in the lanes of `mask`, and `other` in the rest.
    pub fn or_else(&self, mask: Mask<N>, other: Number<F, N>) -> Number<F, N> {
        self.with(select_many(mask, self.lanes, other.lanes))
    }

    /// This number in the lanes of `mask`, and 0 in the rest.
    pub fn or_zero(&self, mask: Mask<N>) -> Number<F, N> {
        self.or_else(mask, self.constant(0.0f64))
    }

    /// The lanes in which it is less than `limit`.
    pub fn below(&self, #[comptime] limit: f64) -> Mask<N> {
        self.lanes.less_than(&constant::<F, N>(limit))
    }

    /// The lanes in which it is greater than `limit`.
    pub fn above(&self, #[comptime] limit: f64) -> Mask<N> {
        self.lanes.greater_than(&constant::<F, N>(limit))
    }

    /// The lanes in which it is greater than `other`.
    pub fn exceeds(&self, other: Number<F, N>) -> Mask<N> {
        self.lanes.greater_than(&other.lanes)
    }

    /// The number, or `limit` if that is greater.
    pub fn at_least(&self, #[comptime] limit: f64) -> Number<F, N> {
        self.or_else(self.above(limit), self.constant(limit))
    }

    /// The number, or `limit` if that is less.
    pub fn at_most(&self, #[comptime] limit: f64) -> Number<F, N> {
        self.or_else(self.below(limit), self.constant(limit))
    }

    /// The lesser of the two.
    pub fn lesser(&self, other: Number<F, N>) -> Number<F, N> {
        other.or_else(self.exceeds(other), self.now())
    }

    /// The greater of the two.
    pub fn greater(&self, other: Number<F, N>) -> Number<F, N> {
        self.or_else(self.exceeds(other), other)
    }

    /// Its size.
    pub fn abs(&self) -> Number<F, N> {
        self.with(self.lanes.abs())
    }

    /// Its square.
    pub fn square(&self) -> Number<F, N> {
        self.now() * self.now()
    }

    /// One over it.
    pub fn recip(&self) -> Number<F, N> {
        self.constant(1.0f64) / self.now()
    }

    /// Its square root.
    pub fn sqrt(&self) -> Number<F, N> {
        self.with(self.math.sqrt::<F, N>(self.lanes))
    }

    /// The bits of its size as an `f32`. They order as the sizes do, with infinity and NaN
    /// last, even on a device that does not compare NaNs rightly.
    pub fn size_bits(&self) -> Vector<u32, N> {
        bits::<N>(Floats::<N>::cast_from(self.lanes)) & words::<N>(0x7fff_ffff)
    }
}
