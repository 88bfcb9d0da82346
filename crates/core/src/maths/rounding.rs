//! Correctly rounded division and square root on a device that only approximates them.
//!
//! The device's result serves as an estimate of the 24-bit significand. The exact
//! remainder of that estimate is small, so wrapping 32-bit integers hold it, and it
//! says how far to move. Any estimate within 30 units in the last place gives the
//! same answer; WGSL allows a device 2.5.

use cubecl::prelude::*;

use crate::lanes::{Floats, Words, floats, ones, words};

type Signed<N> = Vector<i32, N>;

const FRACTION_BITS: u32 = 23;
const HIDDEN_BIT: u32 = 1 << FRACTION_BITS;
const SIGN_BIT: u32 = 1 << 31;
const BIAS: u32 = 127;
const INFINITY: u32 = 0xff << FRACTION_BITS;

#[cube]
fn significand<N: Size>(bits: Words<N>) -> Words<N> {
    (bits & words::<N>(HIDDEN_BIT - 1)) | words::<N>(HIDDEN_BIT)
}

#[cube]
fn exponent<N: Size>(bits: Words<N>) -> Words<N> {
    (bits & words::<N>(INFINITY)) >> words::<N>(FRACTION_BITS)
}

/// The whole number of `unit`s in a wrapped `remainder`, to within one.
#[cube]
fn units_in<N: Size>(remainder: Words<N>, unit: Words<N>) -> Words<N> {
    let units =
        Floats::<N>::cast_from(Signed::<N>::reinterpret(remainder)) / Floats::<N>::cast_from(unit);
    Words::<N>::reinterpret(Signed::<N>::cast_from(units))
}

/// Whether `a > b`, with both read as signed.
#[cube]
fn exceeds<N: Size>(a: Words<N>, b: Words<N>) -> Words<N> {
    ones::<N>(Signed::<N>::reinterpret(a).greater_than(&Signed::<N>::reinterpret(b)))
}

/// Adding the significand lets a value that was rounded up to 2 carry into the exponent.
#[cube]
fn assemble<N: Size>(exponent: Words<N>, significand: Words<N>) -> Words<N> {
    ((exponent - words::<N>(1)) << words::<N>(FRACTION_BITS)) + significand
}

/// `a / b`, rounded to nearest. `error` is added to the estimate, so that the
/// self-test can imitate a worse device.
#[cube]
pub fn rounded_quotient<N: Size>(a: Floats<N>, b: Floats<N>, error: Words<N>) -> Floats<N> {
    let zero = words::<N>(0);
    let a_bits = Words::<N>::reinterpret(a);
    let b_bits = Words::<N>::reinterpret(b);
    let divisor = significand::<N>(b_bits);
    let doubled = ones::<N>(significand::<N>(a_bits).less_than(&divisor));
    let dividend = significand::<N>(a_bits) << doubled;

    let ratio = Floats::<N>::cast_from(dividend) / Floats::<N>::cast_from(divisor);
    let estimate = Words::<N>::cast_from(ratio * floats::<N>(HIDDEN_BIT as f32)) + error;
    let exact = dividend << words::<N>(FRACTION_BITS);
    let near = estimate + units_in::<N>(exact - estimate * divisor, divisor);
    // A quotient never lies half way between two floats, so there is no tie to break.
    let twice_left = (exact - near * divisor) << words::<N>(1);
    let rounded =
        near + exceeds::<N>(twice_left, divisor) - exceeds::<N>(zero - divisor, twice_left);

    let power = exponent::<N>(a_bits) + words::<N>(BIAS) - exponent::<N>(b_bits) - doubled;
    let is_normal = exceeds::<N>(power, zero) & exceeds::<N>(exponent::<N>(a_bits), zero);
    let magnitude = min(assemble::<N>(power, rounded), words::<N>(INFINITY)) * is_normal;
    Floats::<N>::reinterpret(magnitude | ((a_bits ^ b_bits) & words::<N>(SIGN_BIT)))
}

/// The square root of `a`, rounded to nearest. `error` is as in [`rounded_quotient()`].
#[cube]
pub fn rounded_root<N: Size>(a: Floats<N>, error: Words<N>) -> Floats<N> {
    let one = words::<N>(1);
    let bits = Words::<N>::reinterpret(a);
    let twice_power = exponent::<N>(bits) + words::<N>(BIAS);
    let square = significand::<N>(bits) << (twice_power & one);

    let root = (Floats::<N>::cast_from(square) * floats::<N>(HIDDEN_BIT as f32)).sqrt();
    let estimate = Words::<N>::cast_from(root) + error;
    let exact = square << words::<N>(FRACTION_BITS);
    let near = estimate + units_in::<N>(exact - estimate * estimate, estimate << one);
    // `near` is the nearest integer to the root when -near < left <= near.
    let left = exact - near * near;
    let rounded = near + exceeds::<N>(left, near) - exceeds::<N>(one - near, left);

    let magnitude = assemble::<N>(twice_power >> one, rounded) * min(exponent::<N>(bits), one);
    Floats::<N>::reinterpret(magnitude | (bits & words::<N>(SIGN_BIT)))
}
