//! Lanes whose operators are strict, so that a formula looks like a formula.

use std::marker::PhantomData;

use cubecl::prelude::*;
use cubecl::unexpanded;

use super::{Math, MathExpand};
use crate::lanes::{Floats, Mask, Words, abs_bits, constant};

/// A float in each lane, whose `*` and `/` are those of [`Math`]. The right side of an
/// operator or a comparison may also be a scalar: an `f64` constant, or any `f32`.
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

/// The right side of an operator or a comparison.
pub enum Operand<F: Float, N: Size> {
    Lanes(NativeExpand<Vector<F, N>>),
    Single(NativeExpand<f32>),
    Double(NativeExpand<f64>),
}

impl<F: Float, N: Size> Operand<F, N> {
    fn into_lanes(self, scope: &Scope) -> NativeExpand<Vector<F, N>> {
        match self {
            Self::Lanes(lanes) => lanes,
            Self::Single(value) => Vector::<F, N>::__expand_cast_from(scope, value),
            Self::Double(value) => Vector::<F, N>::__expand_cast_from(scope, value),
        }
    }
}

impl<F: Float, N: Size> From<NumberExpand<F, N>> for Operand<F, N> {
    fn from(number: NumberExpand<F, N>) -> Self {
        Self::Lanes(number.lanes)
    }
}

macro_rules! scalar_operands {
    ($($scalar:ty => $variant:ident),*) => {$(
        impl<F: Float, N: Size> From<$scalar> for Operand<F, N> {
            fn from(value: $scalar) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalar_operands!(f32 => Single, NativeExpand<f32> => Single, f64 => Double, NativeExpand<f64> => Double);

macro_rules! operator {
    ($trait:ident $method:ident $expand:ident, $assign_trait:ident $assign:ident $expand_assign:ident,
     |$math:pat_param, $scope:ident, $left:ident, $right:ident| $lanes:expr) => {
        impl<F: Float, N: Size, Right> std::ops::$trait<Right> for Number<F, N> {
            type Output = Self;

            fn $method(self, _: Right) -> Self {
                unexpanded!()
            }
        }

        impl<F: Float, N: Size> std::ops::$assign_trait for Number<F, N> {
            fn $assign(&mut self, _: Self) {
                unexpanded!()
            }
        }

        impl<F: Float, N: Size> NumberExpand<F, N> {
            pub fn $expand(self, $scope: &Scope, right: impl Into<Operand<F, N>>) -> Self {
                let ($math, $left, $right) =
                    (self.math, self.lanes, right.into().into_lanes($scope));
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
    |math, scope, a, b| math.__expand_add_method::<F, N>(scope, a, b));
operator!(Sub sub __expand_sub_method, SubAssign sub_assign __expand_sub_assign_method,
    |math, scope, a, b| math.__expand_sub_method::<F, N>(scope, a, b));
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

/// Declares methods whose one argument is any [`Operand`].
macro_rules! binary {
    ($($(#[$doc:meta])* $method:ident $expand:ident -> $output:ty = |$scope:ident, $a:ident, $b:ident| $body:expr;)*) => {
        impl<F: Float, N: Size> Number<F, N> {$(
            $(#[$doc])*
            pub fn $method<Right>(&self, _other: Right) -> $output {
                unexpanded!()
            }
        )*}

        impl<F: Float, N: Size> NumberExpand<F, N> {$(
            pub fn $expand(
                &self,
                $scope: &Scope,
                other: Operand<F, N>,
            ) -> <$output as CubeType>::ExpandType {
                let ($a, $b) = (*self, Self { lanes: other.into_lanes($scope), ..*self });
                $body
            }
        )*}
    };
}

binary! {
    less_than __expand_less_than_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_less_than_method(scope, &b.lanes);
    less_equal __expand_less_equal_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_less_equal_method(scope, &b.lanes);
    greater_than __expand_greater_than_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_greater_than_method(scope, &b.lanes);
    greater_equal __expand_greater_equal_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_greater_equal_method(scope, &b.lanes);
    equal __expand_equal_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_equal_method(scope, &b.lanes);
    not_equal __expand_not_equal_method -> Mask<N> =
        |scope, a, b| a.lanes.__expand_not_equal_method(scope, &b.lanes);
    /// The lesser of the two. With a NaN, devices may differ.
    min __expand_min_method -> Number<F, N> =
        |scope, a, b| Self { lanes: min::expand(scope, a.lanes, b.lanes), ..a };
    /// The greater of the two. With a NaN, devices may differ.
    max __expand_max_method -> Number<F, N> =
        |scope, a, b| Self { lanes: max::expand(scope, a.lanes, b.lanes), ..a };
    /// The number if it is greater than the limit, and otherwise the limit. NaN gives the limit.
    at_least __expand_at_least_method -> Number<F, N> =
        |scope, a, b| a.__expand_greater_than_method(scope, b.into()).__expand_select_method(scope, a, b);
    /// The number if it is less than the limit, and otherwise the limit. NaN gives the limit.
    at_most __expand_at_most_method -> Number<F, N> =
        |scope, a, b| a.__expand_less_than_method(scope, b.into()).__expand_select_method(scope, a, b);
    /// The limit if the number is greater, and otherwise the number. NaN stays NaN.
    clamp_max __expand_clamp_max_method -> Number<F, N> =
        |scope, a, b| a.__expand_greater_than_method(scope, b.into()).__expand_select_method(scope, b, a);
}

/// `mask.select(yes, no)` is `yes` in the lanes of the mask, and `no` in the rest.
pub trait Select<N: Size> {
    fn select<F: Float>(&self, _yes: Number<F, N>, _no: Number<F, N>) -> Number<F, N> {
        unexpanded!()
    }
}

impl<N: Size> Select<N> for Mask<N> {}

pub trait SelectExpand<N: Size> {
    fn __expand_select_method<F: Float>(
        self,
        scope: &Scope,
        yes: NumberExpand<F, N>,
        no: NumberExpand<F, N>,
    ) -> NumberExpand<F, N>;
}

impl<N: Size> SelectExpand<N> for NativeExpand<Mask<N>> {
    fn __expand_select_method<F: Float>(
        self,
        scope: &Scope,
        yes: NumberExpand<F, N>,
        no: NumberExpand<F, N>,
    ) -> NumberExpand<F, N> {
        NumberExpand { lanes: select_many::expand(scope, self, yes.lanes, no.lanes), ..yes }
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

    /// A copy that keeps its value, whatever is assigned to this number later.
    pub fn copy(&self) -> Number<F, N> {
        self.with(self.lanes)
    }

    /// A constant of the same arithmetic.
    pub fn constant(&self, #[comptime] value: f64) -> Number<F, N> {
        self.with(constant::<F, N>(value))
    }

    /// This number in the lanes of `mask`, and 0 in the rest.
    pub fn or_zero(&self, mask: Mask<N>) -> Number<F, N> {
        self.with(select_many(mask, self.lanes, constant::<F, N>(0.0f64)))
    }

    /// Its absolute value.
    pub fn abs(&self) -> Number<F, N> {
        self.with(self.lanes.abs())
    }

    /// Its square.
    pub fn square(&self) -> Number<F, N> {
        self.copy() * self.copy()
    }

    /// One over it.
    pub fn recip(&self) -> Number<F, N> {
        self.constant(1.0f64) / self.copy()
    }

    /// Its square root.
    pub fn sqrt(&self) -> Number<F, N> {
        self.with(self.math.sqrt::<F, N>(self.lanes))
    }

    /// The greatest whole number that is not above it.
    pub fn floor(&self) -> Number<F, N> {
        self.with(self.lanes.floor())
    }

    /// The [`abs_bits()`] of the number as an `f32`.
    pub fn abs_bits(&self) -> Words<N> {
        abs_bits::<N>(Floats::<N>::cast_from(self.lanes))
    }
}
