//! An instruction as the parser leaves it.

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Op {
    // Within a lane.
    Add, Sub, Mul, MulHigh, Mad, MadHigh, Div, Rem, Abs, Neg, Min, Max,
    And, Or, Xor, Not, Lop3, Shl, Shr, FunnelShift,
    Popc, Clz, Brev, Bfind, Bfe, Bfi, Bmsk, Szext, Prmt,
    Sqrt, Rsqrt, Rcp, Sin, Cos, Ex2, Lg2, Tanh, Copysign, IsInfinite,
    Compare, Select, Move, Pack, Unpack, Convert, ConvertAddress,
    // Memory.
    Load, Store, Atomic, Fence,
    // Among the lanes of a warp.
    ActiveMask, Shuffle, Vote, Redux, Match, WarpBarrier,
    // Control.
    Barrier, Branch, Return, #[default] Trap,
}

/// The variant of an atomic, a reduction, a shuffle, a vote or a match.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default] None,
    Add, Min, Max, And, Or, Xor, Inc, Dec, Exchange, CompareAndSwap,
    Up, Down, Butterfly, Index,
    Ballot, Any, All, Uniform,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    None,
    /// Also untyped bits and predicates.
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const F32: Type = Type { kind: Kind::Float, bits: 32 };

    pub fn parse(word: &str) -> Option<Type> {
        let (kind, bits) = match word {
            "pred" => return Some(Type { kind: Kind::Unsigned, bits: 1 }),
            "b8" | "b16" | "b32" | "b64" | "u8" | "u16" | "u32" | "u64" => {
                (Kind::Unsigned, &word[1..])
            }
            "s8" | "s16" | "s32" | "s64" => (Kind::Signed, &word[1..]),
            "f32" | "f64" => (Kind::Float, &word[1..]),
            _ => return None,
        };
        Some(Type { kind, bits: bits.parse().ok()? })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// A number that is ordered as the integer in a register is. It is the integer plus the
    /// key of zero.
    #[inline(always)]
    pub fn key(self, register: u64) -> u64 {
        let sign = u64::from(self.kind == Kind::Signed) << (self.bits - 1);
        (register & u64::MAX >> (64 - self.bits)) ^ sign
    }

    /// The value in a register, extended to 64 bits with its sign or with zeros.
    #[inline(always)]
    pub fn extend(self, register: u64) -> u64 {
        self.key(register).wrapping_sub(self.key(0))
    }

    /// The integer in a register.
    pub fn integer(self, register: u64) -> i128 {
        i128::from(self.key(register)) - i128::from(self.key(0))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Param,
    /// The address names its own space, in its top bits.
    #[default]
    Generic,
}

impl Space {
    const SHIFT: u32 = 60;

    pub fn to_generic(self, address: u64) -> u64 {
        address | (self as u64) << Self::SHIFT
    }

    /// The space and the address in it. The space is still generic if the address names none.
    pub fn split(generic: u64) -> (Space, u64) {
        let spaces = [Space::Global, Space::Shared, Space::Local, Space::Param];
        let space = spaces.get((generic >> Self::SHIFT) as usize).copied().unwrap_or_default();
        (space, generic % (1 << Self::SHIFT))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
}

/// A comparison is the set of outcomes for which it holds.
pub mod outcome {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// Operands are numbers of registers. Jumps name positions in the kernel's code.
#[derive(Default)]
pub struct Instruction {
    pub op: Op,
    pub mode: Mode,
    pub ty: Type,
    /// What a conversion reads.
    pub source_type: Type,
    pub space: Space,
    pub rounding: Rounding,
    pub outcomes: u8,

    /// Moves and the like are not counted: an assembler removes most of them.
    pub is_counted: bool,
    /// A quotient, a root or a transcendental function.
    pub is_slow: bool,
    /// An access that does not race with others of its kind.
    pub is_atomic: bool,
    pub has_block_scope: bool,
    /// A barrier or a plane operation can be reached from here.
    pub has_sync_ahead: bool,

    pub to_integral: bool,
    pub from_generic: bool,
    pub flushes: bool,
    pub saturates: bool,
    pub keeps_nan: bool,
    /// A negative result becomes zero.
    pub relu: bool,
    pub shifts_left: bool,
    pub wraps: bool,
    pub gives_shift: bool,
    pub negates_guard: bool,
    pub negates_source: bool,

    pub guard: Option<usize>,
    pub results: [usize; 4],
    pub result_count: usize,
    pub sources: [usize; 4],
    pub source_count: usize,
    pub address: Option<usize>,
    pub offset: u64,
    /// A bit for each byte that only pads a load which LLVM has widened.
    pub unused_bytes: u32,
    pub target: usize,
    /// Where lanes that part here meet again.
    pub rejoin: usize,

    pub line: u32,
    pub text: String,
}

impl Instruction {
    pub fn synchronises(&self) -> bool {
        use Op::*;
        matches!(self.op, Shuffle | Vote | Redux | Match | WarpBarrier | Barrier)
    }
}
