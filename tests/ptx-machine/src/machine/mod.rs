//! One launch: its scheduling and control flow.
//!
//! Cubes run one after another, and a cube's warps take turns between barriers. Both orders are
//! shuffled, as are those of the lanes in an access and of the two sides of a branch.

mod access;
mod plane;
mod shape;
mod warp;

use bytemuck::allocation::try_zeroed_vec;
use rand::seq::SliceRandom;
use rand::{Rng, RngCore};
use rand_pcg::Pcg64Mcg;

use self::access::Memory;
pub use self::shape::{MAX_CUBES, MAX_SHARED_BYTES, MAX_UNITS, Shape};
use self::warp::{Strand, Warp};
use crate::arithmetic::Step;
use crate::checker::Checker;
use crate::error::{Error, Result};
use crate::heap::{Block, Heap};
use crate::lanes::LANES;
use crate::ptx::{Instruction, Kernel, Op};
use crate::records::{Counters, CriticalPath, Finding, FindingKind};
use crate::settings::{Check, Settings};

pub struct Machine<'a> {
    kernel: &'a Kernel,
    shape: Shape,
    patience: u64,
    memory: Memory<'a>,
    checker: Checker<'a>,
    counters: Counters,
    noise: Pcg64Mcg,
    /// The cube that is running.
    cube: u64,
    /// The lane that goes first in each access, until the next barrier.
    first_lane: u32,
}

impl<'a> Machine<'a> {
    pub fn new(
        kernel: &'a Kernel,
        shape: Shape,
        arguments: &[&[u8]],
        heap: &'a mut Heap,
        checker: Checker<'a>,
        noise: Pcg64Mcg,
        settings: &Settings,
    ) -> Result<Self> {
        let sizes = kernel.parameters.iter().map(|place| place.len());
        if !sizes.eq(arguments.iter().map(|bytes| bytes.len())) {
            return Err(Error::Invalid(format!("the arguments do not fit {}", kernel.name)));
        }
        let mut parameters = Block::zeroed(kernel.parameter_bytes, false)?;
        for (place, bytes) in kernel.parameters.iter().zip(arguments) {
            parameters.bytes[place.clone()].copy_from_slice(bytes);
        }
        let shared = Block::zeroed(shape.all_shared_bytes(kernel), settings.check != Check::Off)?;
        Ok(Machine {
            kernel,
            shape,
            patience: settings.patience,
            memory: Memory { heap, shared, parameters },
            checker,
            counters: Counters::default(),
            noise,
            cube: 0,
            first_lane: 0,
        })
    }

    pub fn run(&mut self) -> Result<()> {
        let mut warps: Vec<_> = (0..self.shape.unit_count().div_ceil(LANES as u64))
            .map(|index| Warp::new(index as u8, self.kernel, self.shape, &mut self.noise))
            .collect();
        let mut cubes: Vec<u64> =
            try_zeroed_vec(self.shape.cube_count() as usize).map_err(|()| Error::OutOfMemory)?;
        cubes.iter_mut().zip(0..).for_each(|(cube, number)| *cube = number);
        cubes.shuffle(&mut self.noise);
        cubes.into_iter().try_for_each(|cube| self.run_cube(cube, &mut warps))
    }

    pub fn into_results(self) -> (Counters, Vec<Finding>) {
        (self.counters, self.checker.into_findings())
    }

    fn run_cube(&mut self, cube: u64, warps: &mut [Warp]) -> Result<()> {
        self.cube = cube;
        self.checker.start_cube()?;
        self.noise.fill_bytes(&mut self.memory.shared.bytes);
        for warp in warps.iter_mut() {
            warp.start_cube(cube, self.kernel, self.shape, &mut self.noise);
        }
        let mut path = CriticalPath::default();
        while self.run_warps(warps, &mut path)? {
            path.barriers += 1;
            self.checker.pass_barrier()?;
        }
        self.counters.barriers += path.barriers;
        self.counters.all_paths += path;
        if path.instructions > self.counters.longest_path.instructions {
            self.counters.longest_path = path;
        }
        Ok(())
    }

    /// Gives each warp one turn, and says whether any waits at a barrier.
    fn run_warps(&mut self, warps: &mut [Warp], path: &mut CriticalPath) -> Result<bool> {
        let first_warp = self.noise.random_range(0..warps.len());
        self.first_lane = self.noise.random_range(0..LANES as u32);
        let mut most = CriticalPath::default();
        let mut barrier: Option<&Instruction> = None;
        for turn in 0..warps.len() {
            let mut own = CriticalPath::default();
            let stop = self.run_warp(&mut warps[(first_warp + turn) % warps.len()], &mut own)?;
            let divergence = match (stop, barrier) {
                (Some(at), Some(other)) if !std::ptr::eq(at, other) => Some((at, other.line)),
                (Some(at), None) | (None, Some(at)) if turn > 0 => Some((at, 0)),
                _ => None,
            };
            if let Some((at, other_line)) = divergence {
                self.checker.note(FindingKind::DivergentWarps, at, other_line, false);
            }
            barrier = stop.or(barrier);
            self.counters.warp_instructions += own.instructions;
            self.counters.device_fences += own.device_fences;
            most.instructions = most.instructions.max(own.instructions);
            most.loads = most.loads.max(own.loads);
            most.device_fences = most.device_fences.max(own.device_fences);
        }
        *path += most;
        Ok(barrier.is_some())
    }

    /// Gives the barrier at which the warp then waits, or none if it has finished.
    fn run_warp(
        &mut self,
        warp: &mut Warp,
        path: &mut CriticalPath,
    ) -> Result<Option<&'a Instruction>> {
        let kernel = self.kernel;
        let mut steps = 0;
        while let Some(mut strand) = warp.strands.pop() {
            let lane_count = u64::from(strand.lanes.count_ones());
            while strand.next != strand.rejoin
                && let Some(it) = kernel.code.get(strand.next)
            {
                strand.next += 1;
                steps += 1;
                path.instructions += u64::from(it.is_counted);
                self.counters.lane_instructions += u64::from(it.is_counted) * lane_count;
                self.counters.slow_instructions += u64::from(it.is_slow);
                let lanes = warp.passing_guard(it, strand.lanes);
                match it.op {
                    _ if lanes == 0 => {}
                    Op::Load | Op::Store | Op::Atomic => {
                        path.loads += u64::from(self.access(warp, it, lanes)?);
                    }
                    Op::Fence if it.has_block_scope => self.counters.block_fences += 1,
                    Op::Fence => path.device_fences += 1,
                    Op::ActiveMask => warp.set(it.results[0], lanes, lanes.into()),
                    Op::Shuffle | Op::Vote | Op::Redux | Op::Match | Op::WarpBarrier => {
                        self.plane_operation(warp, it, lanes, strand.lanes)?;
                    }
                    Op::Barrier => {
                        if lanes != warp.lanes {
                            self.checker.note(FindingKind::DivergentBarrier, it, 0, false);
                        }
                        warp.strands.push(strand);
                        return Ok(Some(it));
                    }
                    Op::Branch if steps > self.patience => {
                        let fault = "endless loop, or a wait for a unit that cannot run meanwhile,";
                        return Err(self.stop(fault, it));
                    }
                    Op::Branch | Op::Return if lanes == strand.lanes => strand.next = it.target,
                    Op::Branch | Op::Return => {
                        let taken = Strand { next: it.target, rejoin: it.rejoin, lanes };
                        warp.diverge(strand, taken, self.first_lane % 2 == 1);
                        break;
                    }
                    Op::Trap => return Err(self.stop("trap", it)),
                    _ => Step { it, registers: &mut warp.registers, lanes }.execute(),
                }
            }
        }
        Ok(None)
    }

    #[cold]
    fn stop(&self, fault: &str, at: &Instruction) -> Error {
        Error::Stopped(format!("{fault} in {}", self.kernel.describe(at)))
    }
}
