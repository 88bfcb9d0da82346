//! The search's scratch for one event.
//!
//! Tracks live in a history that only grows. Each step adds an entry for every track
//! that is still alive, so the entries of the last step are the tracks to forward, and
//! an entry's chain of parents lists its hits. Entries are numbered as they come, but a
//! track is known by the row of the hit that seeded it, so no result depends on timing.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Counter, Rows, Team};

use super::hits::{Hits, NONE, Record, is_used, mark_used};

/// An entry's words: the rows of the track's last two hits,
pub const LAST: u32 = 0;
pub const BEFORE: u32 = 1;
/// the entry from before its last hit, or while it has only three, the row of the first,
pub const PARENT: u32 = 2;
/// the row of the hit that seeded it,
const SEED: u32 = 3;
/// and its length, plus [`MISS`] for each group that it has missed in a row.
const PROGRESS: u32 = 4;
const ENTRY_WORDS: u32 = 5;
const MISS: u32 = 1 << 16;

/// The columns of one word a hit: the latest entry of the track that it seeded, and
/// three lists that seeding makes anew in each step.
const COLUMNS: u32 = 4;

/// The words of scratch for each hit.
pub const fn words_per_hit(entries_per_hit: u32) -> u32 {
    COLUMNS + ENTRY_WORDS * entries_per_hit
}

#[derive(CubeType)]
pub struct History {
    pub team: Team,
    /// The event's rows.
    pub rows: Rows,
    base: u32,
    entries: Counter,
}

#[cube]
impl History {
    /// An empty history in `scratch` from `base`. It is a barrier.
    pub fn new(team: Team, rows: Rows, base: u32, scratch: &mut [u32]) -> History {
        let entries = Counter::new(team);
        entries.reset();
        for hit in range_stepped(team.rank, rows.count(), team.width) {
            scratch[(base + hit) as usize] = NONE;
        }
        team.sync();
        History { team, rows, base, entries }
    }

    /// The number of entries. It is a barrier.
    pub fn entries(&self) -> u32 {
        self.entries.total()
    }

    /// Where list 0, 1 or 2 starts.
    pub fn list(&self, #[comptime] list: u32) -> u32 {
        self.base + self.rows.count() * comptime![list + 1]
    }

    /// Where the latest entry of the track seeded by `row` is kept.
    pub fn latest(&self, row: u32) -> usize {
        (self.base + row - self.rows.start) as usize
    }

    /// Where a word of an entry is.
    pub fn word(&self, entry: u32, #[comptime] word: u32) -> usize {
        (self.base + self.rows.count() * COLUMNS + entry * ENTRY_WORDS + word) as usize
    }

    /// The number of hits of an entry's track.
    pub fn length(&self, scratch: &[u32], entry: u32) -> u32 {
        scratch[self.word(entry, PROGRESS)] % MISS
    }

    /// The last two hits of the tracks of `entries`, in order.
    pub fn ends<N: Size>(
        &self,
        math: &Math,
        scratch: &[u32],
        records: &[Record],
        entries: Words<N>,
    ) -> (Hits<N>, Hits<N>) {
        let at = words::<N>(self.word(0, 0u32) as u32) + entries * words::<N>(ENTRY_WORDS);
        (
            Hits::<N>::gather(
                math,
                records,
                lanes::gather::<u32, N>(scratch, at + words::<N>(BEFORE)),
            ),
            Hits::<N>::gather(
                math,
                records,
                lanes::gather::<u32, N>(scratch, at + words::<N>(LAST)),
            ),
        )
    }

    fn push(
        &self,
        scratch: &mut [u32],
        seed: u32,
        parent: u32,
        before: u32,
        last: u32,
        progress: u32,
    ) {
        let entry = self.entries.take(1);
        let at = self.word(entry, 0u32);
        scratch[at + LAST as usize] = last;
        scratch[at + BEFORE as usize] = before;
        scratch[at + PARENT as usize] = parent;
        scratch[at + SEED as usize] = seed;
        scratch[at + PROGRESS as usize] = progress;
        scratch[self.latest(seed)] = entry;
    }

    /// Starts a track (`a`, `b`, `c`) in each of the first `filled` lanes that found a `c`.
    pub fn start<N: Size>(
        &self,
        scratch: &mut [u32],
        filled: usize,
        seed: Words<N>,
        a: Words<N>,
        b: Words<N>,
        c: Words<N>,
    ) {
        for lane in 0..filled {
            let third = c.extract_dynamic(lane);
            if third != NONE {
                self.push(
                    scratch,
                    seed.extract_dynamic(lane),
                    a.extract_dynamic(lane),
                    b.extract_dynamic(lane),
                    third,
                    3,
                );
            }
        }
    }

    /// Adds `hit` to the track of `entry` and marks its hits used, or counts a miss.
    pub fn extend(
        &self,
        scratch: &mut [u32],
        records: &mut [Record],
        entry: u32,
        hit: u32,
        max_misses: u32,
    ) {
        let at = self.word(entry, 0u32);
        let last = scratch[at + LAST as usize];
        let before = scratch[at + BEFORE as usize];
        let parent = scratch[at + PARENT as usize];
        let seed = scratch[at + SEED as usize];
        let progress = scratch[at + PROGRESS as usize];
        if hit != NONE {
            let length = progress % MISS;
            if length == 3 {
                mark_used(records, parent);
                mark_used(records, before);
                mark_used(records, last);
            }
            mark_used(records, hit);
            self.push(scratch, seed, entry, last, hit, length + 1);
        } else if progress / MISS < max_misses {
            self.push(scratch, seed, parent, before, last, progress + MISS);
        }
    }

    /// Writes the unused rows of `group` to `list` in order, and gives their number.
    /// With `ranks`, list 2 gets for each row of the group the unused ones before it.
    /// It is a barrier.
    pub fn list_unused(
        &self,
        scratch: &mut [u32],
        records: &[Record],
        group: Rows,
        #[comptime] list: u32,
        #[comptime] ranks: bool,
    ) -> u32 {
        let team = self.team;
        let part = team.share(group);
        let mut own = 0u32;
        if comptime![team.width > 1] {
            for row in part.start..part.end {
                own += u32::cast_from(!is_used(records, row));
            }
        }
        let sum = team.sum(own);
        let mut listed = sum.before;
        for row in part.start..part.end {
            let unused = !is_used(records, row);
            if comptime![ranks] {
                scratch[(self.list(2u32) + row - group.start) as usize] = listed;
            }
            // A lone thread may write a used row too, and saves a branch: the next overwrites it.
            if comptime![team.width == 1].runtime() || unused {
                scratch[(self.list(list) + listed) as usize] = row;
            }
            listed += u32::cast_from(unused);
        }
        team.sync();
        if comptime![team.width > 1] { sum.total } else { listed }
    }
}
