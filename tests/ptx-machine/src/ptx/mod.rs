//! From the PTX text that LLVM prints to kernels that the machine can run.

mod flow;
mod instruction;
mod opcodes;
mod parser;
mod statements;

use std::ops::Range;

pub use instruction::{Instruction, Kind, Mode, Op, Rounding, Space, Type, outcome};
pub use parser::{first_kernel_name, parse};

/// The special registers, with which every kernel's registers start.
pub mod special {
    #[rustfmt::skip]
    pub const NAMES: [&str; 19] = [
        "%tid.x", "%tid.y", "%tid.z",
        "%ntid.x", "%ntid.y", "%ntid.z",
        "%ctaid.x", "%ctaid.y", "%ctaid.z",
        "%nctaid.x", "%nctaid.y", "%nctaid.z",
        "%laneid", "%warpid",
        "%lanemask_eq", "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge",
    ];

    // The first register of each group.
    pub const UNIT_POSITION: usize = 0;
    pub const UNIT_COUNT: usize = 3;
    pub const CUBE_POSITION: usize = 6;
    pub const CUBE_COUNT: usize = 9;
    pub const LANE: usize = 12;
    pub const WARP: usize = 13;
    pub const LANE_MASKS: usize = 14;
}

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    pub code: Vec<Instruction>,
    /// Where each parameter lies among the bytes of all.
    pub parameters: Vec<Range<usize>>,
    /// Literals and addresses have registers too, so that every operand is read in one way.
    /// These are their numbers and values.
    pub constants: Vec<(usize, u64)>,
    pub register_count: usize,
    pub parameter_bytes: usize,
    pub local_bytes: usize,
    /// The dynamic array starts after these.
    pub static_shared_bytes: usize,
}

impl Kernel {
    /// Where an instruction is, for a message.
    pub fn describe(&self, at: &Instruction) -> String {
        format!("{}, line {}: {}", self.name, at.line, at.text)
    }
}
