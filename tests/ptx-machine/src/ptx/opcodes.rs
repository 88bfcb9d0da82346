//! The instructions and modifiers that the machine knows. Everything else is refused.

use super::instruction::{Instruction, Kind, Mode, Op, Rounding, Space, Type, outcome};
use crate::settings::Settings;

const INTEGERS: &[Kind] = &[Kind::Unsigned, Kind::Signed];
const FLOATS: &[Kind] = &[Kind::Float];
const NUMBERS: &[Kind] = &[Kind::Unsigned, Kind::Signed, Kind::Float];
const UNTYPED: &[Kind] = &[Kind::None];

const SPACES: &str = "global shared shared::cta local param param::entry const";
const ORDERS: &str = "relaxed acquire release acq_rel cta cluster gpu sys";
const ACCESSES: &str = "v2 v4 weak volatile nc ca cg cs lu cv wb wt";
const REDUCTIONS: &str = "add min max and or xor";
const COMPARISONS: &str = "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan";

/// An operation, its usual number of sources, its kinds of type, and lists of its modifiers.
type Opcode = (Op, usize, &'static [Kind], &'static [&'static str]);

fn look_up(name: &str) -> Option<Opcode> {
    Some(match name {
        "add" => (Op::Add, 2, NUMBERS, &["rn rz ftz sat"]),
        "sub" => (Op::Sub, 2, NUMBERS, &["rn rz ftz sat"]),
        "mul" => (Op::Mul, 2, NUMBERS, &["rn ftz sat lo hi wide"]),
        "mad" => (Op::Mad, 3, NUMBERS, &["rn ftz sat lo hi wide"]),
        "fma" => (Op::Mad, 3, FLOATS, &["rn ftz sat"]),
        "div" => (Op::Div, 2, NUMBERS, &["rn ftz approx full"]),
        "rem" => (Op::Rem, 2, INTEGERS, &[]),
        "abs" => (Op::Abs, 1, NUMBERS, &["ftz"]),
        "neg" => (Op::Neg, 1, NUMBERS, &["ftz"]),
        "min" => (Op::Min, 2, NUMBERS, &["ftz NaN relu"]),
        "max" => (Op::Max, 2, NUMBERS, &["ftz NaN relu"]),
        "and" => (Op::And, 2, INTEGERS, &[]),
        "or" => (Op::Or, 2, INTEGERS, &[]),
        "xor" => (Op::Xor, 2, INTEGERS, &[]),
        "not" => (Op::Not, 1, INTEGERS, &[]),
        "lop3" => (Op::Lop3, 4, INTEGERS, &[]),
        "shl" => (Op::Shl, 2, INTEGERS, &[]),
        "shr" => (Op::Shr, 2, INTEGERS, &[]),
        "shf" => (Op::FunnelShift, 3, INTEGERS, &["l r wrap clamp"]),
        "popc" => (Op::Popc, 1, INTEGERS, &[]),
        "clz" => (Op::Clz, 1, INTEGERS, &[]),
        "brev" => (Op::Brev, 1, INTEGERS, &[]),
        "bfind" => (Op::Bfind, 1, INTEGERS, &["shiftamt"]),
        "bfe" => (Op::Bfe, 3, INTEGERS, &[]),
        "bfi" => (Op::Bfi, 4, INTEGERS, &[]),
        "bmsk" => (Op::Bmsk, 2, INTEGERS, &["wrap clamp"]),
        "szext" => (Op::Szext, 2, INTEGERS, &["wrap clamp"]),
        "prmt" => (Op::Prmt, 3, INTEGERS, &[]),
        "sqrt" => (Op::Sqrt, 1, FLOATS, &["rn ftz approx"]),
        "rsqrt" => (Op::Rsqrt, 1, FLOATS, &["ftz approx"]),
        "rcp" => (Op::Rcp, 1, FLOATS, &["rn ftz approx"]),
        "sin" => (Op::Sin, 1, FLOATS, &["ftz approx"]),
        "cos" => (Op::Cos, 1, FLOATS, &["ftz approx"]),
        "ex2" => (Op::Ex2, 1, FLOATS, &["ftz approx"]),
        "lg2" => (Op::Lg2, 1, FLOATS, &["ftz approx"]),
        "tanh" => (Op::Tanh, 1, FLOATS, &["approx"]),
        "copysign" => (Op::Copysign, 2, FLOATS, &[]),
        "testp" => (Op::IsInfinite, 1, FLOATS, &["infinite"]),
        "setp" => (Op::Compare, 2, NUMBERS, &["ftz", COMPARISONS]),
        "selp" => (Op::Select, 3, NUMBERS, &[]),
        "mov" => (Op::Move, 1, NUMBERS, &[]),
        "cvt" => (Op::Convert, 1, NUMBERS, &["rn rz rm rp rni rzi rmi rpi ftz sat"]),
        "cvta" => (Op::ConvertAddress, 1, INTEGERS, &["to", SPACES]),
        "ld" => (Op::Load, 0, NUMBERS, &[SPACES, ORDERS, ACCESSES]),
        "st" => (Op::Store, 1, NUMBERS, &[SPACES, ORDERS, ACCESSES]),
        "atom" => (Op::Atomic, 1, NUMBERS, &[SPACES, ORDERS, REDUCTIONS, "inc dec exch cas"]),
        "red" => (Op::Atomic, 1, NUMBERS, &[SPACES, ORDERS, REDUCTIONS, "inc dec"]),
        "fence" => (Op::Fence, 0, UNTYPED, &["sc", ORDERS]),
        "membar" => (Op::Fence, 0, UNTYPED, &["cta gl sys"]),
        "activemask" => (Op::ActiveMask, 0, INTEGERS, &[]),
        "shfl" => (Op::Shuffle, 4, INTEGERS, &["sync up down bfly idx"]),
        "vote" => (Op::Vote, 2, INTEGERS, &["sync ballot any all uni"]),
        "redux" => (Op::Redux, 2, INTEGERS, &["sync", REDUCTIONS]),
        "match" => (Op::Match, 2, INTEGERS, &["sync any all"]),
        "bar" => (Op::Barrier, 1, UNTYPED, &["sync cta warp"]),
        "barrier" => (Op::Barrier, 1, UNTYPED, &["sync cta aligned"]),
        "bra" => (Op::Branch, 0, UNTYPED, &["uni"]),
        "ret" | "exit" => (Op::Return, 0, UNTYPED, &["uni"]),
        "trap" => (Op::Trap, 0, UNTYPED, &[]),
        _ => return None,
    })
}

/// Fills in what a word such as `ld.global.v2.b32` says, and gives the usual number of sources.
pub fn decode(word: &str, it: &mut Instruction) -> Result<usize, String> {
    let mut parts = word.split('.');
    let name = parts.next().unwrap_or_default();
    let (op, sources, kinds, modifiers) =
        look_up(name).ok_or_else(|| format!("unknown instruction `{name}`"))?;
    it.op = op;
    for part in parts {
        match Type::parse(part) {
            Some(ty) if it.ty.kind == Kind::None => it.ty = ty,
            Some(ty) => it.source_type = ty,
            None if modifiers.iter().any(|list| list.split(' ').any(|known| known == part)) => {
                apply_modifier(part, it);
            }
            None => return Err(format!("unknown modifier `.{part}`")),
        }
    }
    let is_supported = kinds.contains(&it.ty.kind)
        && (op == Op::Convert) == (it.source_type.kind != Kind::None)
        && match it.ty.kind {
            Kind::Float if op == Op::Atomic => it.mode == Mode::Add,
            Kind::Float => !matches!(it.op, Op::MulHigh | Op::MadHigh) && !it.relu,
            _ => op == Op::Convert || !it.saturates,
        };
    if is_supported { Ok(sources) } else { Err("unsupported type".into()) }
}

/// Some modifiers change nothing here: cache hints, `approx`, and `wide`, since every product
/// has 64 bits.
fn apply_modifier(word: &str, it: &mut Instruction) {
    match word {
        "ftz" => it.flushes = true,
        _ if it.op == Op::Compare => it.outcomes = outcomes(word),
        "sat" => it.saturates = true,
        "NaN" => it.keeps_nan = true,
        "relu" => it.relu = true,
        "l" => it.shifts_left = true,
        "wrap" => it.wraps = true,
        "shiftamt" => it.gives_shift = true,
        "to" => it.from_generic = true,
        "cta" => it.has_block_scope = true,
        "relaxed" | "acquire" | "release" | "volatile" => it.is_atomic = true,
        "hi" => it.op = if it.op == Op::Mul { Op::MulHigh } else { Op::MadHigh },
        "warp" => it.op = Op::WarpBarrier,
        "global" | "const" => it.space = Space::Global,
        "shared" | "shared::cta" => it.space = Space::Shared,
        "local" => it.space = Space::Local,
        "param" | "param::entry" => it.space = Space::Param,
        "rz" | "rzi" => it.rounding = Rounding::Zero,
        "rm" | "rmi" => it.rounding = Rounding::Down,
        "rp" | "rpi" => it.rounding = Rounding::Up,
        _ => it.mode = mode(word).unwrap_or(it.mode),
    }
    it.to_integral |= matches!(word, "rni" | "rzi" | "rmi" | "rpi");
}

fn outcomes(word: &str) -> u8 {
    use outcome::*;
    match word {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => word.strip_suffix('u').map_or(0, outcomes) | UNORDERED,
    }
}

fn mode(word: &str) -> Option<Mode> {
    Some(match word {
        "add" => Mode::Add,
        "min" => Mode::Min,
        "max" => Mode::Max,
        "and" => Mode::And,
        "or" => Mode::Or,
        "xor" => Mode::Xor,
        "inc" => Mode::Inc,
        "dec" => Mode::Dec,
        "exch" => Mode::Exchange,
        "cas" => Mode::CompareAndSwap,
        "up" => Mode::Up,
        "down" => Mode::Down,
        "bfly" => Mode::Butterfly,
        "idx" => Mode::Index,
        "ballot" => Mode::Ballot,
        "any" => Mode::Any,
        "all" => Mode::All,
        "uni" => Mode::Uniform,
        _ => return None,
    })
}

/// Checks the operands, once they are in place, and settles what depends on them.
pub fn complete(it: &mut Instruction, usual_sources: usize) -> Result<(), String> {
    use Op::*;
    let (results, sources) = (it.result_count, it.source_count);
    let counts_fit = match it.op {
        Load => results.is_power_of_two() && sources == 0,
        Store => results == 0 && sources.is_power_of_two(),
        Atomic => results <= 1 && sources == 1 + usize::from(it.mode == Mode::CompareAndSwap),
        Move => results.min(sources) == 1,
        Compare | Shuffle | Match => matches!(results, 1 | 2) && sources == usual_sources,
        _ => results == usize::from(it.ty.kind != Kind::None) && sources == usual_sources,
    };
    let is_access = matches!(it.op, Load | Store | Atomic);
    if !counts_fit
        || is_access != it.address.is_some()
        || (is_access && it.ty.bytes() == 0)
        || (it.negates_source && it.op != Vote)
    {
        return Err("unsupported operands".into());
    }
    if it.mode == Mode::None && matches!(it.op, Atomic | Shuffle | Vote | Redux | Match) {
        return Err("no mode".into());
    }

    it.is_atomic |= it.op == Atomic;
    it.is_slow = matches!(it.op, Div | Rem | Sqrt | Rsqrt | Rcp | Sin | Cos | Ex2 | Lg2 | Tanh);
    it.is_counted = match it.op {
        Move | ConvertAddress => false,
        Load => it.space != Space::Param,
        Branch => it.guard.is_some(),
        _ => true,
    };
    match it.op {
        Move if sources > 1 => it.op = Pack,
        Move if results > 1 => it.op = Unpack,
        _ => {}
    }
    Ok(())
}

/// Makes the arithmetic as faulty as the settings ask.
pub fn inject_faults(it: &mut Instruction, settings: &Settings) {
    let has_f32 = it.ty == Type::F32 || it.source_type == Type::F32;
    it.flushes |= settings.flush && has_f32 && it.op != Op::Copysign;
    if settings.truncate && has_f32 && matches!(it.op, Op::Add | Op::Sub) {
        it.rounding = Rounding::Zero;
    }
}
