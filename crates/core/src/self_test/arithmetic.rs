//! Checks of [`Math`] against plain Rust, bit for bit.

use cubecl::prelude::*;

use super::Check;
use crate::lanes::{Floats, words};
use crate::maths::{Math, rounded_quotient, rounded_root, trigonometry};
use crate::team::{Rows, Work};
use crate::{Buffer, Engine, EngineExt, Result, Teams};

const SAMPLES: usize = 1 << 16;
const BLOCK: u32 = 256;

type Expected = fn(f32, f32, f32) -> f32;

/// In the order of the kernel's columns.
const OPERATIONS: [(&str, Expected); 10] = [
    ("multiply-add", |a, b, c| a * b + c),
    ("order of sums", |a, _, c| (a + c) - c),
    ("reciprocal", |_, b, _| 1.0 / b),
    ("division", |a, b, _| a / b),
    ("square root", |a, _, _| a.abs().sqrt()),
    ("corrected division", |a, b, _| a / b),
    ("corrected square root", |a, _, _| a.abs().sqrt()),
    ("sine", |_, _, c| trigonometry::host::sin_cos(c).0),
    ("cosine", |_, _, c| trigonometry::host::sin_cos(c).1),
    ("arctangent", |a, _, c| trigonometry::host::atan2(a, c)),
];

#[cube(launch_unchecked)]
fn arithmetic_kernel<N: Size>(
    work: &Work,
    math: &Math,
    column: u32,
    operands: &[Floats<N>],
    results: &mut [Floats<N>],
) {
    let team = work.team();
    let step = column as usize;
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, BLOCK, column);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let at = row as usize;
            let a = operands[at];
            let b = operands[step + at];
            let c = operands[2 * step + at];
            // Spoils the estimates by up to 24 units either way.
            let error = words::<N>(row % 49) - words::<N>(24);
            let (sine, cosine) = trigonometry::sin_cos::<N>(math, c);
            results[at] = math.mul::<f32, N>(a, b) + c;
            results[step + at] = (a + c) - c;
            results[2 * step + at] = math.recip::<f32, N>(b);
            results[3 * step + at] = math.div::<f32, N>(a, b);
            results[4 * step + at] = math.sqrt::<f32, N>(a.abs());
            results[5 * step + at] = rounded_quotient::<N>(a, b, error);
            results[6 * step + at] = rounded_root::<N>(a.abs(), error);
            results[7 * step + at] = sine;
            results[8 * step + at] = cosine;
            results[9 * step + at] = trigonometry::atan2::<N>(math, a, c);
        }
        block = work.next(block);
    }
}

/// A float of either sign whose exponent is within `spread` of 0. One in eight has a
/// significand at the edge of its range, where rounding carries.
fn sample(index: usize, spread: u64) -> f32 {
    let mut mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^= mixed >> 29;
    let exponent = (127 - spread + (mixed >> 40) % (2 * spread + 1)) as u32;
    let fraction = match (mixed >> 32) % 8 {
        0 => (mixed as u32 % 8).wrapping_sub(4),
        _ => mixed as u32,
    };
    f32::from_bits((mixed as u32 & 1 << 31) | exponent << 23 | fraction & 0x7f_ffff)
}

pub(super) fn check(engine: &Engine) -> Result<Vec<Check>> {
    let operand = |index| match (index / SAMPLES, index % 1000) {
        (0, 0) => 0.0,
        (2, _) => sample(index, 10),
        (_, position) => sample(index, if position < 100 { 20 } else { 4 }),
    };
    let operands: Vec<f32> = (0..3 * SAMPLES).map(operand).collect();
    let on_device = Buffer::from_vec(engine, operands.clone())?;
    let results = Buffer::<f32>::uninit(engine, OPERATIONS.len() * SAMPLES)?;
    let column = SAMPLES / engine.lanes();
    let Teams { cubes, units, work } = engine.teams(column.div_ceil(BLOCK as usize));
    // SAFETY: both buffers hold their columns whole, and rows stay below `column`.
    unsafe {
        arithmetic_kernel::launch_unchecked(
            engine.client(),
            cubes,
            units,
            engine.lanes(),
            work,
            engine.math(),
            column as u32,
            on_device.arg(),
            results.arg(),
        );
    }
    let results = results.to_vec()?;
    let check = |((name, expected), found): ((&'static str, Expected), &[f32])| {
        let expected =
            |at: usize| expected(operands[at], operands[SAMPLES + at], operands[2 * SAMPLES + at]);
        // The sign of a zero decides nothing, and WGSL leaves it open.
        let mut wrong = (0..SAMPLES).filter(|&at| found[at] != expected(at));
        let failure = wrong.next().map(|at| {
            format!(
                "{} of {SAMPLES} results differ, such as {:e} for {:e}",
                1 + wrong.count(),
                found[at],
                expected(at)
            )
        });
        Check { name, failure }
    };
    Ok(OPERATIONS.into_iter().zip(results.chunks(SAMPLES)).map(check).collect())
}
