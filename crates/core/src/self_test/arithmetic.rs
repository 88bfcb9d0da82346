//! Checks of [`Math`] against plain Rust, bit for bit.

use super::Check;
use crate::maths::{rounded_quotient, rounded_root, trigonometry};
use crate::prelude::*;

const BLOCK: u32 = 256;

type Expected = fn(f32, f32, f32) -> f32;

#[record(lanes)]
struct Operands {
    a: f32,
    b: f32,
    c: f32,
}

#[record(lanes)]
struct Results {
    multiply_add: f32,
    multiply_by_one: f32,
    order_of_sums: f32,
    reciprocal: f32,
    division: f32,
    square_root: f32,
    corrected_division: f32,
    corrected_square_root: f32,
    sine: f32,
    cosine: f32,
    arctangent: f32,
}

/// Each check's name, its column in the results, and the same operation in plain Rust.
const OPERATIONS: [(&str, usize, Expected); Results::WORDS as usize] = [
    ("multiply-add", word_of!(Results, multiply_add), |a, b, c| a * b + c),
    ("multiply-add through a factor of 1", word_of!(Results, multiply_by_one), |a, b, c| a * c + b),
    ("order of sums", word_of!(Results, order_of_sums), |a, _, c| (a + c) - c),
    ("reciprocal", word_of!(Results, reciprocal), |_, b, _| 1.0 / b),
    ("division", word_of!(Results, division), |a, b, _| a / b),
    ("square root", word_of!(Results, square_root), |a, _, _| a.abs().sqrt()),
    ("corrected division", word_of!(Results, corrected_division), |a, b, _| a / b),
    ("corrected square root", word_of!(Results, corrected_square_root), |a, _, _| a.abs().sqrt()),
    ("sine", word_of!(Results, sine), |_, _, c| trigonometry::host::sin_cos(c).0),
    ("cosine", word_of!(Results, cosine), |_, _, c| trigonometry::host::sin_cos(c).1),
    ("arctangent", word_of!(Results, arctangent), |a, _, c| trigonometry::host::atan2(a, c)),
];

/// Reads the columns of [`Operands`], and writes those of [`Results`].
#[kernel]
fn arithmetic_kernel<N: Size>(
    work: &Work,
    math: &Math,
    column: u32,
    operands: &[u32],
    results: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, BLOCK, column);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let first = row * lanes::count::<N>();
            let given = OperandsLanes::<N>::load(
                math,
                Operands::columns(0u32, column * lanes::count::<N>()),
                operands,
                first,
            );
            let (a, b, c) = (given.a, given.b, given.c);
            // Spoils the estimates by up to 24 units either way.
            let error = words::<N>(row % 49) - words::<N>(24);
            let (sine, cosine) = c.sin_cos();
            let found = ResultsLanes::<N> {
                multiply_add: a * b + c,
                multiply_by_one: a * c * 1.0f32 + b,
                order_of_sums: (a + c) - c,
                reciprocal: b.recip(),
                division: a / b,
                square_root: a.abs().sqrt(),
                corrected_division: a.with(rounded_quotient::<N>(a.lanes, b.lanes, error)),
                corrected_square_root: a.with(rounded_root::<N>(a.abs().lanes, error)),
                sine,
                cosine,
                arctangent: a.atan2(c),
            };
            found.store(Results::columns(0u32, column * lanes::count::<N>()), results, first);
        }
        block = work.next_unshared(block);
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

/// Tries each operation on a number of `samples` that is a multiple of the lanes.
pub(super) fn check(engine: &Engine, samples: usize) -> Result<Vec<Check>> {
    let operand = |index| match (index / samples, index % 1000) {
        (0, 0) => 0.0,
        (2, _) => sample(index, 10),
        (_, position) => sample(index, if position < 100 { 20 } else { 4 }),
    };
    let operands: Vec<f32> = (0..3 * samples).map(operand).collect();
    let on_device = Buffer::from_vec(engine, operands.clone())?;
    let results = Buffer::<f32>::uninit(engine, OPERATIONS.len() * samples)?;
    let column = samples / engine.lanes();
    // SAFETY: both buffers hold their columns whole, and rows stay below `column`.
    unsafe {
        Arithmetic { column: column as u32, operands: on_device.arg(), results: results.arg() }
            .launch(engine, column.div_ceil(BLOCK as usize));
    }
    let results = results.to_vec()?;
    let check = |(name, column, expected): (&'static str, usize, Expected)| {
        let found = &results[column * samples..];
        let expected =
            |at: usize| expected(operands[at], operands[samples + at], operands[2 * samples + at]);
        // The sign of a zero decides nothing, and WGSL leaves it open.
        let mut wrong = (0..samples).filter(|&at| found[at] != expected(at));
        let failure = wrong.next().map(|at| {
            format!(
                "{} of {samples} results differ, such as {:e} for {:e}",
                1 + wrong.count(),
                found[at],
                expected(at)
            )
        });
        Check { name, failure }
    };
    Ok(OPERATIONS.into_iter().map(check).collect())
}
