//! Float instructions. The approximate ones are as exact as the host's library.

use std::cmp::Ordering;
use std::num::FpCategory;

use super::{Step, compare};
use crate::ptx::{Instruction, Op, Rounding};

/// `f32` or `f64`.
pub trait Float: num_traits::Float {
    fn from_register(register: u64) -> Self;
    fn to_register(self) -> u64;
    /// The register for the result of arithmetic.
    fn to_result(self) -> u64;
}

impl Float for f32 {
    fn from_register(register: u64) -> f32 {
        f32::from_bits(register as u32)
    }

    fn to_register(self) -> u64 {
        self.to_bits().into()
    }

    /// The device's `f32` arithmetic has a single NaN. It is chosen as an integer, since the
    /// compiler may put any NaN in the place of another.
    fn to_result(self) -> u64 {
        if self.is_nan() { 0x7fff_ffff } else { self.to_register() }
    }
}

impl Float for f64 {
    fn from_register(register: u64) -> f64 {
        f64::from_bits(register)
    }

    fn to_register(self) -> u64 {
        self.to_bits()
    }

    fn to_result(self) -> u64 {
        self.to_bits()
    }
}

pub fn execute<F: Float>(step: &mut Step) {
    let it = step.it;
    let (outcomes, rounding) = (it.outcomes, it.rounding);
    match it.op {
        Op::Add if rounding != Rounding::Nearest => {
            rarely::<F>(step, &|a, b, _| add(a, b, rounding))
        }
        Op::Sub if rounding != Rounding::Nearest => {
            rarely::<F>(step, &|a, b, _| add(a, -b, rounding))
        }
        Op::Add => often::<F>(step, |a, b, _| a + b),
        Op::Sub => often::<F>(step, |a, b, _| a - b),
        Op::Mul => often::<F>(step, |a, b, _| a * b),
        Op::Mad => often::<F>(step, |a, b, c| a.mul_add(b, c)),
        Op::Div => often::<F>(step, |a, b, _| a / b),
        Op::Abs => often::<F>(step, |a, _, _| a.abs()),
        Op::Neg => often::<F>(step, |a, _, _| -a),
        Op::Min | Op::Max => often::<F>(step, |a, b, _| extreme(it, a, b)),
        Op::Sqrt => often::<F>(step, |a, _, _| a.sqrt()),
        Op::Rcp => often::<F>(step, |a, _, _| a.recip()),
        Op::Rsqrt => rarely::<F>(step, &|a, _, _| a.sqrt().recip()),
        Op::Sin => rarely::<F>(step, &|a, _, _| a.sin()),
        Op::Cos => rarely::<F>(step, &|a, _, _| a.cos()),
        Op::Ex2 => rarely::<F>(step, &|a, _, _| a.exp2()),
        Op::Lg2 => rarely::<F>(step, &|a, _, _| a.log2()),
        Op::Tanh => rarely::<F>(step, &|a, _, _| a.tanh()),
        Op::Copysign => step.map_rarely(&|[sign, size, ..]| {
            F::from_register(size).copysign(F::from_register(sign)).to_register()
        }),
        Op::IsInfinite => step.map_rarely(&|[a, ..]| F::from_register(a).is_infinite().into()),
        Op::Compare if it.flushes => {
            step.map_rarely(&|[a, b, ..]| compare(outcomes, read::<F>(a, true), read(b, true)));
        }
        Op::Compare => step.map(|a, b, _| compare(outcomes, read::<F>(a, false), read(b, false))),
        op => unreachable!("{op:?} takes no floats"),
    }
}

#[inline(always)]
fn often<F: Float>(step: &mut Step, function: impl Fn(F, F, F) -> F) {
    if step.it.flushes || step.it.saturates {
        return rarely(step, &function);
    }
    let read = F::from_register;
    step.map(|a, b, c| function(read(a), read(b), read(c)).to_result());
}

#[inline(never)]
fn rarely<F: Float>(step: &mut Step, function: &dyn Fn(F, F, F) -> F) {
    let it = step.it;
    let read = |register| read(register, it.flushes);
    step.map_rarely(&|[a, b, c, _]| finish(it, function(read(a), read(b), read(c))));
}

/// The float in a register, or zero for a subnormal one if it `flushes`.
#[inline(always)]
pub fn read<F: Float>(register: u64, flushes: bool) -> F {
    let value = F::from_register(register);
    let is_flushed = flushes && size_of::<F>() == 4 && value.classify() == FpCategory::Subnormal;
    if is_flushed { F::zero().copysign(value) } else { value }
}

/// The register for a result, after `.sat` and `.ftz`.
pub fn finish<F: Float>(it: &Instruction, value: F) -> u64 {
    let value = match it.saturates {
        true if value > F::zero() => value.min(F::one()),
        true => F::zero(),
        false => value,
    };
    read::<F>(value.to_result(), it.flushes).to_register()
}

/// The sum that an atomic makes.
pub fn sum<F: Float>(a: u64, b: u64, flushes: bool) -> u64 {
    let sum = read::<F>(a, flushes) + read(b, flushes);
    read::<F>(sum.to_result(), flushes).to_register()
}

/// Rounds in any direction, given the nearest float and how it compares with the exact value.
pub fn redirect<F: Float>(nearest: F, to_exact: Option<Ordering>, rounding: Rounding) -> F {
    let is_negative = nearest.is_sign_negative();
    let goes_up = match (rounding, to_exact) {
        (Rounding::Up, Some(Ordering::Less)) => true,
        (Rounding::Down, Some(Ordering::Greater)) => false,
        (Rounding::Zero, Some(Ordering::Less)) if is_negative => true,
        (Rounding::Zero, Some(Ordering::Greater)) if !is_negative => false,
        _ => return nearest,
    };
    let bits = nearest.to_register();
    F::from_register(if goes_up == is_negative { bits - 1 } else { bits + 1 })
}

/// Dekker's method gives the exact error of the nearest sum.
fn add<F: Float>(a: F, b: F, rounding: Rounding) -> F {
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    let nearest = large + small;
    redirect(nearest, (nearest - large).partial_cmp(&small), rounding)
}

/// The minimum or the maximum, for which -0 is less than +0.
#[inline(always)]
fn extreme<F: Float>(it: &Instruction, a: F, b: F) -> F {
    if a.is_nan() || b.is_nan() {
        return if it.keeps_nan { F::nan() } else { a.min(b) };
    }
    let is_less = if a == b { a.is_sign_negative() } else { a < b };
    if is_less == (it.op == Op::Min) { a } else { b }
}
