//! The search's scratch for one event.
//!
//! Tracks live in a history that only grows. Each step adds an entry for every track
//! that is still alive, so the entries of the last step are the tracks to forward, and
//! an entry's chain of parents lists its hits. Entries are numbered as they come, but a
//! track is known by the row of the hit that seeded it, so no result depends on timing.

use hitcube_core::prelude::*;

use super::hits::{Hit, HitLanes, NONE, is_used, mark_used};

/// A track as it stands after one step.
#[record]
pub struct Entry {
    /// The row of the track's last hit.
    pub last: u32,
    /// The row of the hit before that.
    pub before: u32,
    /// The entry from before the last hit. For a track of three hits, the row of the first.
    pub parent: u32,
    /// The row of the hit that seeded the track.
    seed: u32,
    /// The track's [`LENGTH`] and [`MISSES`].
    progress: u32,
}

/// The number of a track's hits.
const LENGTH: BitField = BitField::lowest(16);
/// The number of groups that it has missed in a row.
const MISSES: BitField = LENGTH.then(16);

/// The lists that seeding makes anew in each step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct List(u32);

/// The unused hits of the outer group.
pub const UNUSED_OUTER: List = List(0);
/// In the azimuth method, the unused hits of the middle group.
pub const UNUSED_MIDDLE: List = List(1);
/// In the azimuth method, the number of unused hits before each hit of the outer group.
pub const OUTER_RANKS: List = List(2);
/// In the original method, the rows of the possible third hits for each hit of the middle group.
pub const WINDOW_STARTS: List = List(1);
pub const WINDOW_ENDS: List = List(2);

/// The columns of one word a hit: the latest entry of the track that it seeded, and three lists.
const COLUMNS: u32 = 4;

/// The words of scratch for each hit.
pub const fn words_per_hit(entries_per_hit: u32) -> u32 {
    COLUMNS + Entry::WORDS * entries_per_hit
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

    /// Where a list starts.
    pub fn list(&self, #[comptime] list: List) -> u32 {
        self.base + self.rows.count() * comptime![list.0 + 1]
    }

    /// Where the latest entry of the track seeded by `row` is kept.
    pub fn latest(&self, row: u32) -> usize {
        (self.base + row - self.rows.start) as usize
    }

    /// Where the fields of the entries are.
    pub fn fields(&self) -> EntryFields {
        Entry::rows(self.base + self.rows.count() * COLUMNS)
    }

    /// The number of hits of an entry's track.
    pub fn length(&self, scratch: &[u32], entry: u32) -> u32 {
        LENGTH.get(self.fields().progress.get(scratch, entry))
    }

    /// The last two hits of the tracks of `entries`, in order.
    pub fn ends<N: Size>(
        &self,
        math: &Math,
        scratch: &[u32],
        records: &[Packed<Hit>],
        entries: Words<N>,
    ) -> (HitLanes<N>, HitLanes<N>) {
        let fields = self.fields();
        (
            HitLanes::<N>::gather(math, records, fields.before.gather::<N>(scratch, entries)),
            HitLanes::<N>::gather(math, records, fields.last.gather::<N>(scratch, entries)),
        )
    }

    fn push(&self, scratch: &mut [u32], entry: Entry) {
        let number = self.entries.take(1);
        self.fields().set(scratch, number, entry);
        scratch[self.latest(entry.seed)] = number;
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
                let entry = Entry {
                    last: third,
                    before: b.extract_dynamic(lane),
                    parent: a.extract_dynamic(lane),
                    seed: seed.extract_dynamic(lane),
                    progress: 3u32,
                };
                self.push(scratch, entry);
            }
        }
    }

    /// Adds `hit` to the track of `entry` and marks its hits used, or counts a miss.
    pub fn extend(
        &self,
        scratch: &mut [u32],
        records: &mut [Packed<Hit>],
        entry: u32,
        hit: u32,
        max_misses: u32,
    ) {
        let old = self.fields().get(&*scratch, entry);
        let (last, before, parent, seed) = (old.last, old.before, old.parent, old.seed);
        if hit != NONE {
            let length = LENGTH.get(old.progress);
            if length == 3 {
                mark_used(records, parent);
                mark_used(records, before);
                mark_used(records, last);
            }
            mark_used(records, hit);
            self.push(
                scratch,
                Entry { last: hit, before: last, parent: entry, seed, progress: length + 1 },
            );
        } else if MISSES.get(old.progress) < max_misses {
            let progress = old.progress + comptime![MISSES.pack(1)];
            self.push(scratch, Entry { last, before, parent, seed, progress });
        }
    }

    /// Writes the unused rows of `group` to `list` in order, and gives their number.
    /// With `ranks`, it also writes [`OUTER_RANKS`].
    /// It is a barrier.
    pub fn list_unused(
        &self,
        scratch: &mut [u32],
        records: &[Packed<Hit>],
        group: Rows,
        #[comptime] list: List,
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
                scratch[(self.list(OUTER_RANKS) + row - group.start) as usize] = listed;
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
