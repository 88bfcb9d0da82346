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
//!
//! A team is made of *planes*, which are teams too. On CUDA a plane is a warp, and it may have
//! barriers and [collectives](crate::collective) of its own while the other planes do something
//! else. On any other device each member is a plane of one.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

use cubecl::intrinsic;
use cubecl::prelude::*;

use crate::lanes::{self, Words, words};
use crate::{Warps, collective};

/// The members of a plane, where the device has [`Warps`].
pub const PLANE_WIDTH: u32 = 32;

/// The items of a launch, from [`EngineExt::teams`](crate::EngineExt::teams).
#[derive(CubeType, CubeLaunch)]
pub struct Work {
    /// The number of items.
    pub items: u32,
    tickets: ComptimeOption<Box<[Atomic<u32>]>>,
    #[cube(comptime)]
    width: u32,
    #[cube(comptime)]
    warps: Option<Warps>,
}

#[cube]
impl Work {
    /// The team that this unit belongs to.
    pub fn team(&self) -> Team {
        let rank = if comptime![self.width == 1] { 0u32.runtime() } else { UNIT_POS_X };
        Team {
            rank,
            width: comptime![self.width],
            plane_width: comptime![if self.warps.is_some() { PLANE_WIDTH } else { 1 }],
            warps: comptime![self.warps],
        }
    }

    /// The team's first item, or at least `items` if none is left.
    pub fn first(&self) -> u32 {
        self.claim(CUBE_POS_X)
    }

    /// The team's item after `done`. It is a barrier, so the team's memory may be reused.
    pub fn next(&self, done: u32) -> u32 {
        self.team().sync();
        self.next_unshared(done)
    }

    /// [`Work::next`] without the barrier, where no member reuses what another has used.
    #[doc(hidden)]
    pub fn next_unshared(&self, done: u32) -> u32 {
        self.claim(done + CUBE_COUNT_X)
    }

    /// Lets each unit take `count` registers. Left alone, NVIDIA's assembler may spill a few to
    /// fit one more cube on a multiprocessor.
    #[doc(hidden)]
    pub fn allow_registers(&self, #[comptime] count: u32) {
        allow_registers(comptime![self.warps], count);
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
    /// The members of each of its planes.
    #[doc(hidden)]
    #[cube(comptime)]
    pub plane_width: u32,
    #[cube(comptime)]
    pub(crate) warps: Option<Warps>,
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
        if comptime![self.width > 1 && self.warps.is_some()] {
            fence(comptime![self.warps]);
            self.sync_shared();
            fence(comptime![self.warps]);
        } else if comptime![self.width > 1] {
            sync_storage();
        }
    }

    /// A barrier for team memory alone, which costs less.
    #[doc(hidden)]
    pub fn sync_shared(&self) {
        if comptime![self.width > self.plane_width] {
            sync_cube();
        } else if comptime![self.width > 1] {
            sync_plane();
        }
    }

    /// The plane that this member belongs to.
    #[doc(hidden)]
    pub fn plane(&self) -> Team {
        self.with(self.rank % comptime![self.plane_width], comptime![self.plane_width])
    }

    /// The planes as the members of a team, for sharing out work. It has no barriers.
    #[doc(hidden)]
    pub fn planes(&self) -> Team {
        self.with(self.rank / comptime![self.plane_width], comptime![self.width / self.plane_width])
    }

    fn copy(&self) -> Team {
        self.with(self.rank, comptime![self.width])
    }

    fn with(&self, rank: u32, #[comptime] width: u32) -> Team {
        Team {
            rank: if comptime![width == 1] { 0u32.runtime() } else { rank },
            width,
            plane_width: comptime![self.plane_width],
            warps: comptime![self.warps],
        }
    }

    /// In the turn in which the team covers the rows from `first`, which is below `end`: this
    /// member's row, and whether it has one. If not, it gets the last.
    #[doc(hidden)]
    pub fn row(&self, first: u32, end: u32) -> (u32, bool) {
        if comptime![self.width == 1] {
            (first, true.runtime())
        } else {
            (min(first + self.rank, end - 1), first + self.rank < end)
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
        self.sync();
        collective::sum(self.copy(), value)
    }

    /// The greatest of one value from each member. It is a barrier.
    pub fn greatest(&self, value: u32) -> u32 {
        self.sync();
        collective::greatest(self.copy(), value)
    }

    /// `len` uninitialised words of fast memory that the members share.
    pub fn memory(&self, #[comptime] len: usize) -> Box<[u32]> {
        memory::<u32>(self.copy(), len)
    }

    /// The first row of scratch for an item that starts at `item_start`. The `stride` is that of
    /// the launch's [`Scratch`](crate::Scratch).
    #[doc(hidden)]
    pub fn scratch_row(&self, item_start: u32, stride: u32) -> u32 {
        if comptime![self.width > 1] {
            select(stride == 0, item_start, CUBE_POS_X * stride)
        } else {
            UNIT_POS_X * stride
        }
    }
}

/// [`Team::memory`] for values of any type.
#[cube]
pub fn memory<T: CubePrimitive>(team: Team, #[comptime] len: usize) -> Box<[T]> {
    if comptime![team.width > 1] {
        let shared = Shared::<[T]>::new_slice(len);
        // SAFETY: shared memory lives as long as the kernel, and the box is its one owner.
        unsafe { shared.as_slice().as_boxed_unchecked() }
    } else {
        lanes::local::<T>(len)
    }
}

#[cube]
#[allow(unused_variables, reason = "only the expansion uses it")]
fn fence(#[comptime] warps: Option<Warps>) {
    intrinsic!(|scope| warps.into_iter().for_each(|warps| (warps.cube_fence)(scope)))
}

#[cube]
#[allow(unused_variables, reason = "only the expansion uses them")]
fn allow_registers(#[comptime] warps: Option<Warps>, #[comptime] count: u32) {
    intrinsic!(|scope| warps.into_iter().for_each(|warps| (warps.allow_registers)(scope, count)))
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
        self.team.sync_shared();
        total
    }
}
