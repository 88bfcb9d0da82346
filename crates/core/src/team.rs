//! Teams: the one kernel shape that suits both a GPU and a CPU.
//!
//! A team handles one work item at a time. On a GPU it is a cube, with barriers
//! and shared memory. On the CPU it is one thread, its barrier compiles to
//! nothing, and the threads claim items from a counter.
//!
//! ```text
//! let team = work.team();
//! let mut item = work.first();
//! while item < work.items {
//!     for row in range_stepped(team.rank, rows, team.width) { ... }
//!     team.sync();
//!     ...
//!     item = work.next(item);
//! }
//! ```
//!
//! Every member must reach every barrier, so no barrier, and no method that says
//! it is one, may stand under a condition that differs between members.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

use cubecl::prelude::*;

use crate::lanes::{self, Words, words};

/// The items of a launch, from [`EngineExt::teams`](crate::EngineExt::teams).
#[derive(CubeType, CubeLaunch)]
pub struct Work {
    /// The number of items.
    pub items: u32,
    tickets: ComptimeOption<Box<[Atomic<u32>]>>,
    #[cube(comptime)]
    width: u32,
}

#[cube]
impl Work {
    /// The team that this unit belongs to.
    pub fn team(&self) -> Team {
        let rank = if comptime![self.width == 1] { 0u32.runtime() } else { UNIT_POS_X };
        Team { rank, width: comptime![self.width] }
    }

    /// The team's first item, or at least `items` if none is left.
    pub fn first(&self) -> u32 {
        self.claim(CUBE_POS_X)
    }

    /// The team's item after `done`. It is a barrier, so the team's memory may be reused.
    pub fn next(&self, done: u32) -> u32 {
        self.team().sync();
        self.claim(done + CUBE_COUNT_X)
    }

    fn claim(&self, of_cube: u32) -> u32 {
        #[comptime]
        match &self.tickets {
            ComptimeOption::Some(tickets) => tickets[0].fetch_add(1),
            ComptimeOption::None => of_cube,
        }
    }
}

/// The units that work on one item together.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
#[non_exhaustive]
pub struct Team {
    /// This unit's number in the team, from 0.
    pub rank: u32,
    /// The number of members.
    #[cube(comptime)]
    pub width: u32,
}

/// The rows from `start` up to, but without, `end`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Rows {
    pub start: u32,
    pub end: u32,
}

#[cube]
impl Rows {
    /// The rows of segment `index`, where `starts` holds each segment's start and then the total.
    pub fn of_segment(starts: &[u32], index: u32) -> Rows {
        Rows { start: starts[index as usize], end: starts[index as usize + 1] }
    }

    /// The rows of block `index`, where `total` rows are cut into blocks of `length`.
    pub fn of_block(index: u32, length: u32, total: u32) -> Rows {
        let start = min(index * length, total);
        Rows { start, end: min(start + length, total) }
    }

    /// The segment that holds each lane's row, among the `count` whose `starts` are given.
    pub fn segment_of<N: Size>(starts: &[u32], count: u32, rows: Words<N>) -> Words<N> {
        let mut found = words::<N>(0);
        let mut left = count;
        while left > 1 {
            let middle = found + words::<N>(left / 2);
            let is_behind = lanes::gather::<u32, N>(starts, middle).less_equal(&rows);
            found = select_many(is_behind, middle, found);
            left -= left / 2;
        }
        found
    }

    /// The number of rows.
    pub fn count(&self) -> u32 {
        self.end - self.start
    }
}

/// A sum over a team, from [`Team::sum`].
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
#[non_exhaustive]
pub struct TeamSum {
    /// The sum over the members of lower rank.
    pub before: u32,
    /// The sum over all members.
    pub total: u32,
}

#[cube]
impl Team {
    /// A barrier: what members wrote before it, to buffers or team memory, all see after it.
    pub fn sync(&self) {
        if comptime![self.width > 1] {
            // On CUDA this fence also keeps LLVM, which takes each buffer to have no other
            // writer, from carrying a stored value across the barrier.
            sync_storage();
            sync_cube();
        }
    }

    /// The row at which this member starts, when each takes `N` neighbouring rows at a time.
    pub fn first_row<N: Size>(&self) -> u32 {
        self.rank * lanes::count::<N>()
    }

    /// The rows that the team covers in one turn, when each member takes `N`.
    pub fn stride<N: Size>(&self) -> u32 {
        lanes::count::<N>() * self.width
    }

    /// This member's unbroken part of `rows`. Parts rise with rank, which lets a
    /// team keep rows in order.
    pub fn share(&self, rows: Rows) -> Rows {
        let length = rows.count().div_ceil(self.width);
        let part = Rows::of_block(self.rank, length, rows.count());
        Rows { start: rows.start + part.start, end: rows.start + part.end }
    }

    /// Adds up one value from each member. It is a barrier.
    pub fn sum(&self, value: u32) -> TeamSum {
        let mut before = 0u32;
        let mut total = value;
        if comptime![self.width > 1] {
            let mut values = Shared::<[u32]>::new_slice(comptime![self.width as usize]);
            values[self.rank as usize] = value;
            self.sync();
            total = 0;
            for member in 0..self.width {
                before = select(member == self.rank, total, before);
                total += values[member as usize];
            }
            self.sync();
        }
        TeamSum { before, total }
    }

    /// The greatest of one value from each member. It is a barrier.
    pub fn greatest(&self, value: u32) -> u32 {
        let mut most = value;
        if comptime![self.width > 1] {
            let mut values = Shared::<[u32]>::new_slice(comptime![self.width as usize]);
            values[self.rank as usize] = value;
            self.sync();
            for member in 0..self.width {
                most = max(most, values[member as usize]);
            }
            self.sync();
        }
        most
    }

    /// `len` uninitialised words of fast memory that the members share.
    pub fn memory(&self, #[comptime] len: usize) -> Box<[u32]> {
        if comptime![self.width > 1] {
            let shared = Shared::<[u32]>::new_slice(len);
            // SAFETY: shared memory lives as long as the kernel, and the box is its one owner.
            unsafe { shared.as_slice().as_boxed_unchecked() }
        } else {
            lanes::local::<u32>(len)
        }
    }

    /// The first row of scratch for an item that starts at `item_start`, where no item
    /// has more than `largest` rows. A thread reuses its rows, which keeps them in its
    /// cache. Size the buffer with [`scratch_rows`](crate::EngineInternals::scratch_rows).
    #[doc(hidden)]
    pub fn scratch_row(&self, item_start: u32, largest: u32) -> u32 {
        if comptime![self.width > 1] { item_start } else { UNIT_POS_X * largest }
    }
}

/// Hands out slots to a team's members. Which member gets which slot depends on
/// timing, so no result may depend on a slot's number.
#[derive(CubeType)]
pub struct Counter {
    own: RuntimeCell<u32>,
    shared: ComptimeOption<Shared<[Atomic<u32>]>>,
    team: Team,
}

#[cube]
impl Counter {
    /// A counter that must be [`reset`](Counter::reset) before use.
    pub fn new(team: Team) -> Counter {
        let shared = if comptime![team.width > 1] {
            ComptimeOption::new_Some(Shared::<[Atomic<u32>]>::new_slice(1usize))
        } else {
            ComptimeOption::new_None()
        };
        Counter { own: RuntimeCell::<u32>::new(0), shared, team }
    }

    /// Sets the count to 0. A barrier must come before the next [`take`](Counter::take).
    pub fn reset(&self) {
        #[comptime]
        match &self.shared {
            ComptimeOption::Some(count) => {
                if self.team.rank == 0 {
                    count[0].store(0);
                }
            }
            ComptimeOption::None => self.own.store(0),
        }
    }

    /// Takes `slots` neighbouring slots, and gives the first.
    pub fn take(&self, slots: u32) -> u32 {
        #[comptime]
        match &self.shared {
            ComptimeOption::Some(count) => count[0].fetch_add(slots),
            ComptimeOption::None => {
                let first = self.own.read();
                self.own.store(first + slots);
                first
            }
        }
    }

    /// The number of slots taken. It is a barrier.
    pub fn total(&self) -> u32 {
        self.team.sync();
        #[comptime]
        let total = match &self.shared {
            ComptimeOption::Some(count) => workgroup_uniform_load_atomic(&count[0]),
            ComptimeOption::None => self.own.read(),
        };
        self.team.sync();
        total
    }
}
