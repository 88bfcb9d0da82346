//! The state of a warp: its registers, its local memory, and where its lanes are.

use rand::RngCore;
use rand_pcg::Pcg64Mcg;

use super::Shape;
use crate::checker::LaneOrder;
use crate::lanes::{self, LANES, Mask, Row};
use crate::ptx::{Instruction, Kernel, special};

/// Lanes that run together from `next` until they come to `rejoin`.
#[derive(Clone, Copy)]
pub struct Strand {
    pub next: usize,
    pub rejoin: usize,
    pub lanes: Mask,
}

pub struct Warp {
    pub index: u8,
    /// The lanes that exist.
    pub lanes: Mask,
    pub registers: Vec<Row>,
    /// A stack of the strands that wait for their turn.
    pub strands: Vec<Strand>,
    /// The memory of each lane.
    pub local: [Vec<u8>; LANES],
    pub order: LaneOrder,
}

impl Warp {
    pub fn new(index: u8, kernel: &Kernel, shape: Shape, noise: &mut Pcg64Mcg) -> Warp {
        let unit = |lane| (usize::from(index) * LANES + lane) as u64;
        let mut warp = Warp {
            index,
            lanes: lanes::filter(Mask::MAX, |lane| unit(lane) < shape.unit_count()),
            registers: vec![[0; LANES]; kernel.register_count],
            strands: Vec::new(),
            local: std::array::from_fn(|_| vec![0; kernel.local_bytes]),
            order: LaneOrder::default(),
        };
        warp.registers.as_flattened_mut().fill_with(|| noise.next_u64());
        for &(register, value) in &kernel.constants {
            warp.registers[register].fill(value);
        }
        warp.set_special(special::UNIT_COUNT, Mask::MAX, &shape.units);
        warp.set_special(special::CUBE_COUNT, Mask::MAX, &shape.cubes);
        warp.set_special(special::WARP, Mask::MAX, &[index.into()]);
        for lane in 0..LANES {
            let (own, below) = (1 << lane, (1 << lane) - 1);
            let masks = [own, below, below | own, !(below | own), !below];
            warp.set_special(special::UNIT_POSITION, own, &coordinates(unit(lane), shape.units));
            warp.set_special(special::LANE, own, &[lane as u32]);
            warp.set_special(special::LANE_MASKS, own, &masks);
        }
        warp
    }

    pub fn start_cube(&mut self, cube: u64, kernel: &Kernel, shape: Shape, noise: &mut Pcg64Mcg) {
        self.local.iter_mut().for_each(|bytes| noise.fill_bytes(bytes));
        self.set_special(special::CUBE_POSITION, Mask::MAX, &coordinates(cube, shape.cubes));
        self.strands.push(Strand { next: 0, rejoin: kernel.code.len(), lanes: self.lanes });
    }

    fn set_special(&mut self, first: usize, lanes: Mask, values: &[u32]) {
        for (register, &value) in (first..).zip(values) {
            self.set(register, lanes, value.into());
        }
    }

    pub fn set(&mut self, register: usize, lanes: Mask, value: u64) {
        let row = &mut self.registers[register];
        lanes::each(lanes).for_each(|lane| row[lane] = value);
    }

    /// Those of `lanes` that the instruction's guard, if it has one, lets through.
    #[inline(always)]
    pub fn passing_guard(&self, it: &Instruction, lanes: Mask) -> Mask {
        let Some(guard) = it.guard else { return lanes };
        let row = &self.registers[guard];
        let holds = lanes::filter(lanes, |lane| row[lane] & 1 == 1);
        if it.negates_guard { lanes & !holds } else { holds }
    }

    /// Splits a strand at a branch that only some of its lanes take.
    pub fn diverge(&mut self, whole: Strand, taken: Strand, is_taken_first: bool) {
        let rest = Strand { next: whole.next, lanes: whole.lanes & !taken.lanes, ..taken };
        // The whole waits for both parts, unless a strand below it already waits at that place.
        if whole.rejoin != taken.rejoin {
            self.strands.push(Strand { next: taken.rejoin, ..whole });
        }
        self.strands.extend(if is_taken_first { [rest, taken] } else { [taken, rest] });
    }

    /// The lanes that are not `running` and may still come to a barrier or a plane operation.
    /// The others will exit, so no one has to wait for them.
    pub fn yet_to_sync(&self, running: Mask, code: &[Instruction]) -> Mask {
        let (mut placed, mut waiting) = (running, 0);
        for strand in self.strands.iter().rev() {
            if code.get(strand.next).is_some_and(|it| it.has_sync_ahead) {
                waiting |= strand.lanes & !placed;
            }
            placed |= strand.lanes;
        }
        waiting
    }
}

fn coordinates(position: u64, extent: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extent.map(u64::from);
    [position % x, position / x % y, position / x / y].map(|coordinate| coordinate as u32)
}
