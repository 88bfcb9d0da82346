//! Loads, stores and atomics, and what they cost in sectors, cache lines and bank conflicts.

use super::Machine;
use super::warp::Warp;
use crate::arithmetic::combine;
use crate::checker::{Shadow, Touch};
use crate::error::{Error, Result};
use crate::heap::{Block, Heap};
use crate::lanes::{self, LANES, Mask, Row};
use crate::ptx::{Instruction, Op, Space};

const SECTOR_BYTES: u64 = 32;
const SECTORS_PER_LINE: u64 = 4;
const BANKS: usize = 32;

/// All memory but the local memory of warps.
pub struct Memory<'a> {
    pub heap: &'a mut Heap,
    pub shared: Block,
    pub parameters: Block,
}

impl Memory<'_> {
    /// The bytes of an access with their shadows, or what is wrong with its address.
    #[inline(always)]
    fn locate<'a>(
        &'a mut self,
        local: &'a mut [u8],
        space: Space,
        address: u64,
        count: usize,
    ) -> std::result::Result<(&'a mut [u8], &'a mut [Shadow]), &'static str> {
        let start = address as usize;
        match space {
            _ if start & (count - 1) != 0 => Err("misaligned"),
            Space::Global => self.heap.part(address, count).ok_or("outside every allocation"),
            Space::Shared => self.shared.part(start, count).ok_or("outside shared memory"),
            Space::Param => self.parameters.part(start, count).ok_or("outside the parameters"),
            Space::Local => {
                Ok((local.get_mut(start..start + count).ok_or("outside local memory")?, &mut []))
            }
            Space::Generic => Err("in no address space"),
        }
    }
}

impl Machine<'_> {
    /// Says whether the warp then waits for global memory.
    pub(super) fn access(
        &mut self,
        warp: &mut Warp,
        it: &Instruction,
        lanes: Mask,
    ) -> Result<bool> {
        match (it.op, it.ty.bytes(), it.result_count.max(it.source_count)) {
            // Most accesses are these two, and constants make them much faster.
            (Op::Load, 4, 1) => self.access_as(warp, it, lanes, Form::word(Op::Load)),
            (Op::Store, 4, 1) => self.access_as(warp, it, lanes, Form::word(Op::Store)),
            (op, width, operands) => {
                let elements = if op == Op::Atomic { 1 } else { operands };
                self.access_as(warp, it, lanes, Form { op, width, elements })
            }
        }
    }

    #[inline(always)]
    fn access_as(
        &mut self,
        warp: &mut Warp,
        it: &Instruction,
        lanes: Mask,
        form: Form,
    ) -> Result<bool> {
        let count = form.width * form.elements;
        let base = it.address.unwrap_or_default();
        let (mut sectors, mut shared_words) = (Distinct::default(), Distinct::default());
        let mut is_local = false;
        let first_lane = self.first_lane;
        for turn in lanes::each(lanes.rotate_right(first_lane)) {
            let lane = (turn + first_lane as usize) % LANES;
            let address = warp.registers[base][lane].wrapping_add(it.offset);
            let (space, address) = match it.space {
                Space::Generic => Space::split(address),
                Space::Global => (Space::Global, address),
                space => (space, address % (1 << 32)),
            };
            let located = self.memory.locate(&mut warp.local[lane], space, address, count);
            let (bytes, shadows) = match located {
                Ok(place) => place,
                Err(fault) => return Err(self.bad_address(warp, lane, it, address, fault)),
            };
            match space {
                Space::Global => sectors.add(address / SECTOR_BYTES),
                Space::Shared => shared_words.add(address / 4),
                _ => is_local |= space == Space::Local,
            }
            let changed_words = form.transfer(it, space, &mut warp.registers, lane, bytes);

            let touch = Touch {
                at: it,
                order: &warp.order,
                warp: warp.index,
                lane,
                is_shared: space == Space::Shared,
                bytes: if count >= 4 { 0b1111 } else { ((1 << count) - 1) << (address % 4) },
            };
            for (word, shadow) in shadows.iter_mut().take(count.div_ceil(4)).enumerate() {
                if form.op != Op::Load {
                    self.checker.write(shadow, touch, changed_words >> word & 1 == 0);
                } else if it.unused_bytes >> (4 * word) & 0b1111 != 0b1111 {
                    self.checker.read(shadow, touch);
                }
            }
        }
        self.counters.local_accesses += u64::from(is_local);
        self.count_shared(shared_words.keys());
        self.count_global(form.op, sectors.keys());
        Ok(!sectors.keys().is_empty() && it.result_count > 0)
    }

    /// An access takes as many turns as the most words that any one bank has to serve.
    fn count_shared(&mut self, words: &[u64]) {
        let (mut served, mut turns) = ([0u8; BANKS], 0);
        for &word in words {
            let bank = &mut served[word as usize % BANKS];
            *bank += 1;
            turns = turns.max(*bank);
        }
        self.counters.shared_accesses += u64::from(turns > 0);
        self.counters.shared_turns += u64::from(turns);
    }

    fn count_global(&mut self, op: Op, sectors: &[u64]) {
        if sectors.is_empty() {
            return;
        }
        let mut lines = Distinct::default();
        sectors.iter().for_each(|sector| lines.add(sector / SECTORS_PER_LINE));
        self.counters.global_loads += u64::from(op == Op::Load);
        self.counters.global_stores += u64::from(op != Op::Load);
        self.counters.atomics += u64::from(op == Op::Atomic);
        self.counters.sectors += sectors.len() as u64;
        self.counters.lines += lines.keys().len() as u64;
    }

    #[cold]
    fn bad_address(
        &self,
        warp: &Warp,
        lane: usize,
        at: &Instruction,
        address: u64,
        fault: &str,
    ) -> Error {
        let (unit, cube) = (usize::from(warp.index) * LANES + lane, self.cube);
        self.stop(
            &format!("bad address: {address:#x} is {fault}, for unit {unit} of cube {cube}"),
            at,
        )
    }
}

/// What each lane does in an access.
#[derive(Clone, Copy)]
struct Form {
    op: Op,
    /// The bytes of an element.
    width: usize,
    elements: usize,
}

impl Form {
    fn word(op: Op) -> Form {
        Form { op, width: 4, elements: 1 }
    }

    /// Moves one lane's values, and gives a bit for each word of memory that has changed.
    #[inline(always)]
    fn transfer(
        self,
        it: &Instruction,
        space: Space,
        registers: &mut [Row],
        lane: usize,
        bytes: &mut [u8],
    ) -> u32 {
        let mut changed_words = 0;
        for element in 0..self.elements {
            let start = element * self.width;
            let bytes = &mut bytes[start..start + self.width];
            let old = load(bytes);
            if self.op != Op::Load {
                let mut new = registers[it.sources[element]][lane];
                if self.op == Op::Atomic {
                    new = combine(it, space, old, new, registers[it.sources[1]][lane]);
                }
                bytes.copy_from_slice(&new.to_le_bytes()[..self.width]);
                let change = old ^ load(bytes);
                let words = u32::from(change as u32 != 0) | u32::from(change >> 32 != 0) << 1;
                changed_words |= words << (start / 4);
            }
            if self.op == Op::Load || it.result_count > 0 {
                registers[it.results[element]][lane] = it.ty.extend(old);
            }
        }
        changed_words
    }
}

#[inline(always)]
fn load(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// The distinct sectors, lines or words that the lanes of one instruction touch.
#[derive(Default)]
struct Distinct {
    keys: [u64; LANES],
    count: usize,
    /// A bit for the hash of each key, which spares most of the searches.
    filter: u64,
}

impl Distinct {
    #[inline(always)]
    fn add(&mut self, key: u64) {
        if self.keys().last() == Some(&key) {
            return;
        }
        let bit = 1 << (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58);
        if self.filter & bit == 0 || !self.keys().contains(&key) {
            self.filter |= bit;
            self.keys[self.count] = key;
            self.count += 1;
        }
    }

    #[inline(always)]
    fn keys(&self) -> &[u64] {
        &self.keys[..self.count]
    }
}
