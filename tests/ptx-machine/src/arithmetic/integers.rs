//! Integer and predicate instructions. They work in 64 bits, whatever their type's width.

use super::{Step, compare, low_bits};
use crate::ptx::{Kind, Op, Type};

pub fn execute(step: &mut Step) {
    let it = step.it;
    let (ty, outcomes) = (it.ty, it.outcomes);
    let width = ty.bits;
    let bit_count = |count: u64| if it.wraps { count as u32 % 32 } else { (count as u32).min(32) };
    let high_product = |a, b| (ty.integer(a).wrapping_mul(ty.integer(b)) >> width) as u64;
    let joined = |low: u64, high: u64| high << 32 | low_bits(low, 32);
    match it.op {
        Op::Add => step.map(|a, b, _| a.wrapping_add(b)),
        Op::Sub => step.map(|a, b, _| a.wrapping_sub(b)),
        Op::Neg => step.map(|a, _, _| a.wrapping_neg()),
        Op::Mul => step.map(|a, b, _| ty.extend(a).wrapping_mul(ty.extend(b))),
        Op::Mad => step.map(|a, b, c| ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)),
        Op::MulHigh => step.map_rarely(&|[a, b, ..]| high_product(a, b)),
        Op::MadHigh => step.map_rarely(&|[a, b, c, _]| high_product(a, b).wrapping_add(c)),
        // PTX leaves the result of a division by zero to the device.
        Op::Div => step.map_rarely(&|[a, b, ..]| {
            ty.integer(a).checked_div(ty.integer(b)).unwrap_or(-1) as u64
        }),
        Op::Rem => step.map_rarely(&|[a, b, ..]| {
            ty.integer(a).checked_rem(ty.integer(b)).unwrap_or(-1) as u64
        }),
        Op::Abs => step.map_rarely(&|[a, ..]| ty.integer(a).unsigned_abs() as u64),
        Op::Min | Op::Max if it.relu => step.map_rarely(&|[a, b, ..]| {
            let (a, b) = (ty.integer(a), ty.integer(b));
            (if it.op == Op::Min { a.min(b) } else { a.max(b) }).max(0) as u64
        }),
        Op::Min => step.map(|a, b, _| ty.key(a).min(ty.key(b)) ^ ty.key(0)),
        Op::Max => step.map(|a, b, _| ty.key(a).max(ty.key(b)) ^ ty.key(0)),
        // Plain x86-64 has no SIMD comparison of 64 bits.
        Op::Compare if width <= 32 => {
            step.map(|a, b, _| compare(outcomes, ty.key(a) as u32, ty.key(b) as u32));
        }
        Op::Compare => step.map_rarely(&|[a, b, ..]| compare(outcomes, ty.key(a), ty.key(b))),
        Op::And => step.map(|a, b, _| a & b),
        Op::Or => step.map(|a, b, _| a | b),
        Op::Xor => step.map(|a, b, _| a ^ b),
        Op::Not => step.map(|a, _, _| !a),
        Op::Lop3 => step.map_rarely(&|[a, b, c, table]| look_up_bits(a, b, c, table)),
        Op::Shl => step.map(|a, b, _| a.unbounded_shl(b as u32)),
        Op::Shr => step.map(|a, b, _| shift_right(ty, a, b as u32)),
        Op::FunnelShift if it.shifts_left => step.map(|a, b, c| joined(a, b) << bit_count(c) >> 32),
        Op::FunnelShift => step.map_rarely(&|[a, b, c, _]| joined(a, b) >> bit_count(c)),
        Op::Popc => step.map(|a, _, _| ty.extend(a).count_ones().into()),
        Op::Clz => step.map_rarely(&|[a, ..]| (ty.extend(a).leading_zeros() + width - 64).into()),
        Op::Brev => step.map_rarely(&|[a, ..]| a.reverse_bits() >> (64 - width)),
        Op::Bfind => step.map_rarely(&|[a, ..]| {
            let value = ty.integer(a);
            match value.max(!value).checked_ilog2() {
                Some(position) if it.gives_shift => (width - 1 - position).into(),
                Some(position) => position.into(),
                None => u64::MAX,
            }
        }),
        Op::Bfe => step.map_rarely(&|[a, start, length, _]| {
            extend_field(ty, shift_right(ty, a, start as u32 % 256), length as u32 % 256)
        }),
        Op::Bfi => step.map_rarely(&|[a, b, start, length]| {
            let start = start as u32 % 256;
            let field = low_bits(u64::MAX, length as u32 % 256).unbounded_shl(start);
            b & !field | a.unbounded_shl(start) & field
        }),
        Op::Bmsk => step.map_rarely(&|[a, b, ..]| low_bits(u64::MAX, bit_count(b)) << bit_count(a)),
        Op::Szext => step.map_rarely(&|[a, b, ..]| extend_field(ty, a, bit_count(b))),
        Op::Prmt => step.map_rarely(&|[a, b, c, _]| permute_bytes(joined(a, b), c)),
        op => unreachable!("{op:?} takes no integers"),
    }
}

#[inline(always)]
fn shift_right(ty: Type, register: u64, by: u32) -> u64 {
    match ty.kind {
        Kind::Signed => (ty.extend(register) as i64).unbounded_shr(by) as u64,
        _ => ty.extend(register).unbounded_shr(by),
    }
}

/// The low `length` bits, extended as the type says.
fn extend_field(ty: Type, value: u64, length: u32) -> u64 {
    if length == 0 { 0 } else { Type { bits: length.min(64), ..ty }.extend(value) }
}

/// Applies a truth table of three inputs to each bit.
fn look_up_bits(a: u64, b: u64, c: u64, table: u64) -> u64 {
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| {
        let input = |value: u64, bit: u32| if row & bit != 0 { value } else { !value };
        result | input(a, 4) & input(b, 2) & input(c, 1)
    })
}

/// Each nibble of `selectors` picks a byte, or with its top bit set that byte's sign.
fn permute_bytes(bytes: u64, selectors: u64) -> u64 {
    let picked = std::array::from_fn(|place| {
        let selector = selectors >> (4 * place);
        let byte = bytes.to_le_bytes()[selector as usize % 8];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    });
    u32::from_le_bytes(picked).into()
}
