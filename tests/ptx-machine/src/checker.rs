//! Finds races and reads of unwritten memory, from a record of the last accesses to each word.
//!
//! One clock ticks at every launch, cube, barrier and warp barrier. An earlier access is
//! ordered before this one if it was made in an earlier launch, by this cube before its last
//! barrier, by this unit, or by a lane that has synchronised with this one since.

use std::collections::BTreeMap;

use bytemuck::Zeroable;

use crate::error::{Error, Result};
use crate::lanes::{self, LANES, Mask};
use crate::ptx::{Instruction, Op};
use crate::records::{Finding, FindingKind};

type Time = u32;

/// Before every launch. Only unwritten memory has an earlier time.
const BY_HOST: Time = 1;

/// A device's clock, which runs on from launch to launch.
pub struct Clock(Time);

impl Clock {
    pub fn new() -> Clock {
        Clock(BY_HOST)
    }

    fn tick(&mut self) -> Result<Time> {
        let spent = || Error::Stopped("the checker's clock has run out: use less input".into());
        self.0 = self.0.checked_add(1).ok_or_else(spent)?;
        Ok(self.0)
    }
}

/// The history of four bytes. The fields called `bytes` have a bit for each that was touched.
#[derive(Clone, Copy, Zeroable)]
pub struct Shadow {
    write_time: Time,
    write_line: u16,
    write_bytes: u8,
    write_is_atomic: bool,
    /// Whether no write since the last barrier has changed the value.
    write_is_same: bool,
    writer_warp: u8,
    writer_lane: u8,
    read_time: Time,
    read_line: u16,
    read_bytes: u8,
    reader_warp: u8,
    /// Empty if several warps have read.
    reader_lanes: Mask,
}

impl Shadow {
    pub fn written_by_host() -> Shadow {
        Shadow { write_time: BY_HOST, ..Shadow::zeroed() }
    }
}

/// For each lane of a warp, the time before which it has seen the accesses of each other lane.
#[derive(Default)]
pub struct LaneOrder {
    all_met: Time,
    some_met: Time,
    seen: [[Time; LANES]; LANES],
}

impl LaneOrder {
    /// Those of `others` whose access at `time` is not ordered before what `lane` does now.
    #[inline(always)]
    fn unordered(&self, others: Mask, time: Time, lane: usize) -> Mask {
        let others = others & !(1 << lane);
        if time < self.all_met {
            0
        } else if time >= self.some_met {
            others
        } else {
            lanes::filter(others, |other| time >= self.seen[lane][other])
        }
    }
}

/// One lane's access to one word.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub at: &'a Instruction,
    pub order: &'a LaneOrder,
    pub warp: u8,
    pub lane: usize,
    pub is_shared: bool,
    pub bytes: u8,
}

impl Touch<'_> {
    /// Shadows are kept small, so a line past 65,535 is recorded as unknown.
    fn line(&self) -> u16 {
        self.at.line.try_into().unwrap_or(0)
    }
}

/// The checker of one launch.
pub struct Checker<'a> {
    clock: &'a mut Clock,
    is_on: bool,
    launch_start: Time,
    cube_start: Time,
    last_barrier: Time,
    /// By line, kind, whether the value stayed the same, and the other line.
    findings: BTreeMap<(u32, FindingKind, bool, u32), Finding>,
}

impl<'a> Checker<'a> {
    pub fn new(clock: &'a mut Clock, is_on: bool) -> Result<Self> {
        let now = clock.tick()?;
        let findings = BTreeMap::new();
        Ok(Checker {
            clock,
            is_on,
            launch_start: now,
            cube_start: now,
            last_barrier: now,
            findings,
        })
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings.into_values().collect()
    }

    pub fn start_cube(&mut self) -> Result<()> {
        self.pass_barrier()?;
        self.cube_start = self.last_barrier;
        Ok(())
    }

    pub fn pass_barrier(&mut self) -> Result<()> {
        self.last_barrier = self.clock.tick()?;
        Ok(())
    }

    /// The lanes of `group` meet, and each learns what any of the others has seen.
    pub fn synchronise(&mut self, order: &mut LaneOrder, group: Mask, warp: Mask) -> Result<()> {
        let now = self.clock.tick()?;
        if group == warp {
            order.all_met = now;
            return Ok(());
        }
        let mut merged = [0; LANES];
        for lane in lanes::each(group) {
            merged = std::array::from_fn(|other| order.seen[lane][other].max(merged[other]));
            merged[lane] = now;
        }
        lanes::each(group).for_each(|lane| order.seen[lane] = merged);
        order.some_met = now;
        Ok(())
    }

    #[inline(always)]
    pub fn read(&mut self, word: &mut Shadow, touch: Touch) {
        self.check_written(word, touch);
        if self.races_with_write(word, touch) {
            let (line, is_same) = (word.write_line.into(), word.write_is_same);
            self.note(FindingKind::ReadAfterWrite, touch.at, line, is_same);
        }
        // The read of another cube is kept: it races with any write that this cube makes.
        if touch.at.is_atomic || self.is_by_other_cube(word.read_time, touch) {
            return;
        }
        let (mut readers, mut time) = (1 << touch.lane, self.clock.0);
        if word.read_time >= self.last_barrier && word.read_bytes == touch.bytes {
            if word.reader_lanes == 0 || word.reader_warp != touch.warp {
                readers = 0;
            } else {
                let others = touch.order.unordered(word.reader_lanes, word.read_time, touch.lane);
                if others != 0 {
                    (readers, time) = (readers | others, word.read_time);
                }
            }
        }
        word.read_time = time;
        word.read_line = touch.line();
        word.read_bytes = touch.bytes;
        word.reader_warp = touch.warp;
        word.reader_lanes = readers;
    }

    #[inline(always)]
    pub fn write(&mut self, word: &mut Shadow, touch: Touch, is_same: bool) {
        if touch.at.op == Op::Atomic {
            self.check_written(word, touch);
        }
        if self.races_with_write(word, touch) {
            self.note(FindingKind::WriteAfterWrite, touch.at, word.write_line.into(), is_same);
        }
        if !touch.at.is_atomic && self.races_with_read(word, touch) {
            self.note(FindingKind::WriteAfterRead, touch.at, word.read_line.into(), is_same);
        }
        word.write_is_same = is_same && (word.write_time < self.last_barrier || word.write_is_same);
        word.write_time = self.clock.0;
        word.write_line = touch.line();
        word.write_bytes = touch.bytes;
        word.write_is_atomic = touch.at.is_atomic;
        word.writer_warp = touch.warp;
        word.writer_lane = touch.lane as u8;
    }

    #[cold]
    pub fn note(&mut self, kind: FindingKind, at: &Instruction, other_line: u32, same_value: bool) {
        if !self.is_on {
            return;
        }
        let line = at.line;
        let new = || {
            let instruction = at.text.clone();
            Finding { kind, same_value, line, other_line, instruction, count: 0 }
        };
        self.findings.entry((line, kind, same_value, other_line)).or_insert_with(new).count += 1;
    }

    #[inline(always)]
    fn is_by_other_cube(&self, time: Time, touch: Touch) -> bool {
        !touch.is_shared && (self.launch_start..self.cube_start).contains(&time)
    }

    #[inline(always)]
    fn check_written(&mut self, word: &Shadow, touch: Touch) {
        let (since, kind) = match touch.is_shared {
            true => (self.cube_start, FindingKind::UnwrittenShared),
            false => (BY_HOST, FindingKind::UnwrittenGlobal),
        };
        if word.write_time < since {
            self.note(kind, touch.at, 0, false);
        }
    }

    #[inline(always)]
    fn races_with_write(&self, word: &Shadow, touch: Touch) -> bool {
        if word.write_time < self.launch_start
            || word.write_bytes & touch.bytes == 0
            || (word.write_is_atomic && touch.at.is_atomic)
        {
            return false;
        }
        if word.write_time < self.last_barrier {
            return self.is_by_other_cube(word.write_time, touch);
        }
        word.writer_warp != touch.warp
            || touch.order.unordered(1 << word.writer_lane, word.write_time, touch.lane) != 0
    }

    #[inline(always)]
    fn races_with_read(&self, word: &Shadow, touch: Touch) -> bool {
        if word.read_bytes & touch.bytes == 0 {
            return false;
        }
        if word.read_time < self.last_barrier {
            return self.is_by_other_cube(word.read_time, touch);
        }
        word.reader_lanes == 0
            || word.reader_warp != touch.warp
            || touch.order.unordered(word.reader_lanes, word.read_time, touch.lane) != 0
    }
}
