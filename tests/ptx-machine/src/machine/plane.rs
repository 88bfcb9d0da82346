//! Operations among the lanes of a warp: shuffles, votes, reductions, matches and its barrier.

use rand::RngCore;

use super::Machine;
use super::warp::Warp;
use crate::arithmetic::combine;
use crate::error::Result;
use crate::lanes::{self, Mask};
use crate::ptx::{Instruction, Mode, Op};
use crate::records::FindingKind;

impl Machine<'_> {
    /// `lanes` are those of the `running` strand that have passed the guard.
    #[inline(never)]
    pub(super) fn plane_operation(
        &mut self,
        warp: &mut Warp,
        it: &Instruction,
        lanes: Mask,
        running: Mask,
    ) -> Result<()> {
        self.counters.plane_operations += 1;
        let masks = warp.registers[it.sources[it.source_count - 1]].map(|mask| mask as Mask);
        let expected = lanes | warp.yet_to_sync(running, &self.kernel.code);
        let mut rest = lanes;
        // Lanes that name the same members form a group.
        while let Some(first) = lanes::each(rest).next() {
            let group = lanes::filter(rest, |lane| masks[lane] == masks[first]);
            if group != masks[first] & expected {
                self.checker.note(FindingKind::DivergentPlane, it, 0, false);
            }
            // Of all these, only the barrier orders memory.
            match it.op {
                Op::WarpBarrier => self.checker.synchronise(&mut warp.order, group, warp.lanes)?,
                _ => self.exchange(warp, it, group),
            }
            rest &= !group;
        }
        Ok(())
    }

    fn exchange(&mut self, warp: &mut Warp, it: &Instruction, group: Mask) {
        // A copy, since the result may replace it.
        let values = warp.registers[it.sources[0]];
        let give = |warp: &mut Warp, lanes: Mask, result: u64, predicate: bool| {
            warp.set(it.results[0], lanes, result);
            if it.result_count == 2 {
                warp.set(it.results[1], lanes, predicate.into());
            }
        };
        match it.op {
            Op::Shuffle => {
                for lane in lanes::each(group) {
                    let [_, operand, bounds, _] = it.sources.map(|at| warp.registers[at][lane]);
                    let source = shuffle_source(it.mode, lane, operand as usize, bounds as usize);
                    let value = match source {
                        None => values[lane],
                        Some(source) if group >> source & 1 == 1 => values[source],
                        // What a lane outside the group gives is undefined.
                        Some(_) => self.noise.next_u64(),
                    };
                    give(warp, 1 << lane, value, source.is_some());
                }
            }
            Op::Match => {
                let keys = values.map(|value| it.ty.key(value));
                let mut rest = group;
                while let Some(first) = lanes::each(rest).next() {
                    let equal = lanes::filter(rest, |lane| keys[lane] == keys[first]);
                    let result = if it.mode == Mode::Any || equal == group { equal } else { 0 };
                    give(warp, equal, result.into(), equal == group);
                    rest &= !equal;
                }
            }
            Op::Vote => {
                let ayes =
                    lanes::filter(group, |lane| (values[lane] & 1 == 1) != it.negates_source);
                let result = match it.mode {
                    Mode::Ballot => ayes,
                    Mode::Any => (ayes != 0).into(),
                    Mode::All => (ayes == group).into(),
                    _ => (ayes == 0 || ayes == group).into(),
                };
                give(warp, group, result.into(), false);
            }
            _ => {
                let values = lanes::each(group).map(|lane| values[lane]);
                let total = values.reduce(|total, value| combine(it, it.space, total, value, 0));
                give(warp, group, total.unwrap_or_default(), false);
            }
        }
    }
}

/// The lane that `lane` reads, if it is in range. `bounds` has the clamp in bits 0 to 4, and the
/// mask of the segment in bits 8 to 12.
fn shuffle_source(mode: Mode, lane: usize, operand: usize, bounds: usize) -> Option<usize> {
    let (by, clamp, segment) = (operand & 31, bounds & 31, bounds >> 8 & 31);
    let first = lane & segment;
    let limit = first | clamp & !segment;
    let source = match mode {
        Mode::Up => return lane.checked_sub(by).filter(|&source| source >= limit),
        Mode::Down => lane + by,
        Mode::Butterfly => lane ^ by,
        _ => first | by & !segment,
    };
    (source <= limit).then_some(source)
}
