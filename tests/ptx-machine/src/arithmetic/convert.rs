//! Conversions between integers and floats of any width.

use super::Step;
use super::floats::{finish, read, redirect};
use crate::ptx::{Instruction, Kind, Rounding, Type};

pub fn execute(step: &mut Step) {
    let it = step.it;
    let (to, from) = (it.ty, it.source_type);
    match (from.kind, to.kind) {
        (Kind::Float, _) => step.map_rarely(&|[a, ..]| from_float(it, a)),
        (_, Kind::Float) => step.map_rarely(&|[a, ..]| integer_to_float(it, from.integer(a))),
        _ if it.saturates => step.map_rarely(&|[a, ..]| clamp(to, from.integer(a))),
        _ => step.map(|a, _, _| to.extend(from.extend(a))),
    }
}

fn clamp(to: Type, value: i128) -> u64 {
    let least = -i128::from(to.key(0));
    value.clamp(least, least + (1 << to.bits) - 1) as u64
}

fn integer_to_float(it: &Instruction, value: i128) -> u64 {
    if it.ty.bits == 32 {
        let nearest = value as f32;
        finish(it, redirect(nearest, (nearest as i128).partial_cmp(&value), it.rounding))
    } else {
        let nearest = value as f64;
        finish(it, redirect(nearest, (nearest as i128).partial_cmp(&value), it.rounding))
    }
}

fn from_float(it: &Instruction, register: u64) -> u64 {
    let (to, from) = (it.ty, it.source_type);
    let value: f64 = match from.bits {
        32 => read::<f32>(register, it.flushes).into(),
        _ => read(register, false),
    };
    let value = match it.rounding {
        _ if !it.to_integral => value,
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    match to.kind {
        Kind::Float if to.bits == 64 => finish(it, value),
        Kind::Float => {
            let nearest = value as f32;
            finish(it, redirect(nearest, f64::from(nearest).partial_cmp(&value), it.rounding))
        }
        // NaN gives 0, unless either type has 64 bits.
        _ if value.is_nan() && from.bits.max(to.bits) == 64 => 1 << (to.bits - 1),
        _ => clamp(to, value as i128),
    }
}
