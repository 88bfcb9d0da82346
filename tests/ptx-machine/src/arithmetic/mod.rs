//! Instructions that stay within a lane.

mod convert;
mod floats;
mod integers;

use crate::lanes::{self, Mask, Row};
use crate::ptx::{Instruction, Kind, Mode, Op, Space, Type, outcome};

/// One instruction, for some lanes of a warp.
pub struct Step<'a> {
    pub it: &'a Instruction,
    pub registers: &'a mut [Row],
    pub lanes: Mask,
}

impl Step<'_> {
    #[inline(always)]
    pub fn execute(mut self) {
        let it = self.it;
        match it.op {
            Op::Move => self.map(|a, _, _| a),
            Op::Select => self.map(|a, b, c| {
                // A branch here would be mispredicted, and would keep the loop from using SIMD.
                b ^ (a ^ b) & (c & 1).wrapping_neg()
            }),
            Op::Pack => self.map_rarely(&|parts| {
                let width = it.ty.bits / it.source_count as u32;
                let parts = parts[..it.source_count].iter().rev();
                parts.fold(0, |whole, &part| whole << width | low_bits(part, width))
            }),
            Op::Unpack => {
                let width = it.ty.bits as usize / it.result_count;
                for lane in lanes::each(self.lanes) {
                    let whole = self.registers[it.sources[0]][lane];
                    for (part, &result) in it.results[..it.result_count].iter().enumerate() {
                        self.registers[result][lane] = whole >> (width * part);
                    }
                }
            }
            Op::ConvertAddress if it.from_generic => self.map_rarely(&|[a, ..]| Space::split(a).1),
            Op::ConvertAddress => self.map_rarely(&|[a, ..]| it.space.to_generic(a)),
            Op::Convert => convert::execute(&mut self),
            _ if it.ty.kind != Kind::Float => integers::execute(&mut self),
            _ if it.ty.bits == 32 => floats::execute::<f32>(&mut self),
            _ => floats::execute::<f64>(&mut self),
        }
        // In `setp p|q`, q is the complement of p.
        if it.op == Op::Compare && it.result_count == 2 {
            for lane in lanes::each(self.lanes) {
                self.registers[it.results[1]][lane] = !self.registers[it.results[0]][lane];
            }
        }
    }

    /// Sets the result from three sources. Each use compiles to its own fast loops.
    #[inline(always)]
    fn map(&mut self, function: impl Fn(u64, u64, u64) -> u64) {
        let registers = &mut *self.registers;
        let ([a, b, c, _], [result, ..]) = (self.it.sources, self.it.results);
        if self.lanes == Mask::MAX {
            let (a, b, c) = (&registers[a], &registers[b], &registers[c]);
            registers[result] = std::array::from_fn(|lane| function(a[lane], b[lane], c[lane]));
        } else {
            for lane in lanes::each(self.lanes) {
                registers[result][lane] =
                    function(registers[a][lane], registers[b][lane], registers[c][lane]);
            }
        }
    }

    /// Sets the result from four sources. All uses share one loop, which is quicker to compile.
    #[inline(never)]
    fn map_rarely(&mut self, function: &dyn Fn([u64; 4]) -> u64) {
        for lane in lanes::each(self.lanes) {
            let sources = self.it.sources.map(|source| self.registers[source][lane]);
            self.registers[self.it.results[0]][lane] = function(sources);
        }
    }
}

fn low_bits(value: u64, count: u32) -> u64 {
    value & !u64::MAX.unbounded_shl(count)
}

/// Whether the outcome of comparing two numbers is one of `outcomes`.
#[inline(always)]
fn compare<T: PartialOrd>(outcomes: u8, a: T, b: T) -> u64 {
    let wants = |outcome| outcomes & outcome != 0;
    let (less, equal, greater) = (a < b, a == b, a > b);
    let holds = less & wants(outcome::LESS)
        | equal & wants(outcome::EQUAL)
        | greater & wants(outcome::GREATER)
        | !(less | equal | greater) & wants(outcome::UNORDERED);
    holds.into()
}

/// The new value of an atomic's word in `space`, or one step of a reduction.
pub fn combine(it: &Instruction, space: Space, old: u64, value: u64, swap: u64) -> u64 {
    let (old_key, key) = (it.ty.key(old), it.ty.key(value));
    let choose =
        |condition: bool, then: u64, otherwise: u64| if condition { then } else { otherwise };
    match it.mode {
        // An atomic `f32` sum flushes subnormals in global memory, but not in shared memory.
        _ if it.ty == Type::F32 => {
            floats::sum::<f32>(old, value, it.flushes || space == Space::Global)
        }
        _ if it.ty.kind == Kind::Float => floats::sum::<f64>(old, value, false),
        Mode::Add => old.wrapping_add(value),
        Mode::Min => choose(old_key < key, old, value),
        Mode::Max => choose(old_key > key, old, value),
        Mode::And => old & value,
        Mode::Or => old | value,
        Mode::Xor => old ^ value,
        Mode::Inc => choose(old_key >= key, 0, old.wrapping_add(1)),
        Mode::Dec => choose(old_key == 0 || old_key > key, value, old.wrapping_sub(1)),
        Mode::Exchange => value,
        Mode::CompareAndSwap => choose(old_key == key, swap, old),
        mode => unreachable!("{mode:?} combines nothing"),
    }
}
