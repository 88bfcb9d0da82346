//! The search's scratch for one event.
//!
//! Tracks live in a history that only grows. Each step adds an entry for every track
//! that is still alive, so the entries of the last step are the tracks to forward, and
//! an entry's chain of parents lists its hits. Entries are numbered as they come, but a
//! track is known by the row of the hit that seeded it, so no result depends on timing.

use hitcube_core::prelude::*;

use super::hits::{Hit, NONE, USED};
use super::stations::set_used;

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
/// After the last step: each track's latest entry, and its length if it is kept.
pub const LATEST: List = List(0);
pub const KEPT_LENGTHS: List = List(1);
/// In an extended search, each track's [top](super::upwards), or [`NONE`] if it will not be kept.
pub const TOPS: List = List(2);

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
    /// The entries that fit.
    capacity: u32,
    entries: Counter,
    /// A cube's members mark hits while others read their records, so the marks stand apart: a
    /// word for each row of the batch, from `first_mark` on.
    marks: Box<[Atomic<u32>]>,
    first_mark: u32,
}

#[cube]
impl History {
    /// An empty history in `scratch` from `base`. It is a barrier.
    pub fn new(
        team: Team,
        rows: Rows,
        base: u32,
        entries_per_hit: u32,
        scratch: &mut [u32],
        marks: &mut [Atomic<u32>],
        first_mark: u32,
    ) -> History {
        let entries = Counter::new(team);
        entries.reset();
        for hit in range_stepped(team.rank, rows.count(), team.width) {
            scratch[(base + hit) as usize] = NONE;
            if comptime![team.width > 1] {
                marks[(first_mark + rows.start + hit) as usize].store(0);
            }
        }
        team.sync();
        // SAFETY: the buffer lives as long as the kernel, and is reached only through atomics.
        let marks = unsafe { marks.as_boxed_unchecked() };
        History {
            team,
            rows,
            base,
            capacity: rows.count() * entries_per_hit,
            entries,
            marks,
            first_mark,
        }
    }

    /// Whether so many `entries` fit.
    pub fn holds(&self, entries: u32) -> bool {
        entries <= self.capacity
    }

    /// Whether the hit of `row` is on a track of four or more.
    pub fn is_used(&self, records: &[Packed<Hit>], row: u32) -> bool {
        if comptime![self.team.width == 1] {
            Hit::load(records, row).tag >= USED
        } else {
            self.marks[(self.first_mark + row) as usize].load() != 0
        }
    }

    /// Whether that holds for any hit of the track of three hits of `entry`.
    pub fn has_used_hit(&self, records: &[Packed<Hit>], scratch: &[u32], entry: u32) -> bool {
        let fields = self.fields();
        self.is_used(records, fields.parent.get(scratch, entry))
            || self.is_used(records, fields.before.get(scratch, entry))
            || self.is_used(records, fields.last.get(scratch, entry))
    }

    /// Marks those three hits as used.
    pub fn mark_seed(&self, records: &mut [Packed<Hit>], scratch: &[u32], entry: u32) {
        let fields = self.fields();
        self.mark_used(records, fields.parent.get(scratch, entry));
        self.mark_used(records, fields.before.get(scratch, entry));
        self.mark_used(records, fields.last.get(scratch, entry));
    }

    pub fn mark_used(&self, records: &mut [Packed<Hit>], row: u32) {
        if comptime![self.team.width == 1] {
            set_used(records, row);
        } else {
            self.marks[(self.first_mark + row) as usize].store(1);
        }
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

    /// Where the fields of the entries are. A cube's members take neighbouring entries.
    pub fn fields(&self) -> EntryFields {
        let start = self.base + self.rows.count() * COLUMNS;
        if comptime![self.team.width == 1] {
            Entry::rows(start)
        } else {
            Entry::columns(start, self.capacity)
        }
    }

    /// The number of hits of an entry's track.
    pub fn length(&self, scratch: &[u32], entry: u32) -> u32 {
        LENGTH.get(self.fields().progress.get(scratch, entry))
    }

    /// Adds the hit of `row` above the track whose top is `top`, and gives its new top.
    pub fn add_top(&self, scratch: &mut [u32], top: u32, row: u32) -> u32 {
        let (old, number) = (self.fields().get(&*scratch, top), self.entries.take(1));
        let new = Entry {
            last: top,
            before: old.parent,
            parent: row,
            seed: old.seed,
            progress: LENGTH.get(old.progress) + 1,
        };
        self.fields().set(scratch, number, new);
        number
    }

    /// The number of hits that the `track`-th of [`TOPS`] has above its seed.
    pub fn hits_above(&self, scratch: &[u32], track: u32) -> u32 {
        let top = scratch[(self.list(TOPS) + track) as usize];
        let mut hits = 0u32;
        if top != NONE {
            hits = self.length(scratch, top) - 3;
        }
        hits
    }

    /// Whether the hit of `row` is unused and, if that is asked for, has not `seeded` a track.
    fn is_free(
        &self,
        scratch: &[u32],
        records: &[Packed<Hit>],
        row: u32,
        #[comptime] seeded: bool,
    ) -> bool {
        if comptime![seeded] {
            !self.is_used(records, row) & (scratch[self.latest(row)] == NONE)
        } else {
            !self.is_used(records, row)
        }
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
        let (is_hit, length) = (hit != NONE, LENGTH.get(old.progress));
        if is_hit {
            if length == 3 {
                self.mark_used(records, old.parent);
                self.mark_used(records, old.before);
                self.mark_used(records, old.last);
            }
            self.mark_used(records, hit);
        }
        if is_hit | (MISSES.get(old.progress) < max_misses) {
            let new = Entry {
                last: select(is_hit, hit, old.last),
                before: select(is_hit, old.last, old.before),
                parent: select(is_hit, entry, old.parent),
                seed: old.seed,
                progress: select(is_hit, length + 1, old.progress + comptime![MISSES.pack(1)]),
            };
            self.push(scratch, new);
        }
    }

    /// Writes the unused rows of `group` to `list` in order, and gives their number.
    /// With `ranks`, it also writes [`OUTER_RANKS`]. All members must call it, and a barrier must follow.
    pub fn list_unused(
        &self,
        scratch: &mut [u32],
        records: &[Packed<Hit>],
        group: Rows,
        #[comptime] list: List,
        #[comptime] ranks: bool,
        #[comptime] without_seeds: bool,
    ) -> u32 {
        let team = self.team;
        let (plane, part) = (team.plane(), team.planes().share(group));
        let mut own = 0u32;
        if comptime![team.width > 1] {
            for row in range_stepped(part.start + plane.rank, part.end, plane.width) {
                own += u32::cast_from(self.is_free(&*scratch, records, row, without_seeds));
            }
        }
        let sum = collective::sum_by_plane(team, own);
        let mut listed = sum.before;
        for turn in range_stepped(part.start, part.end, plane.width) {
            let (row, has_row) = plane.row(turn, part.end);
            let unused = has_row & self.is_free(&*scratch, records, row, without_seeds);
            let found = collective::count(plane, unused);
            if comptime![ranks].runtime() & has_row {
                scratch[(self.list(OUTER_RANKS) + row - group.start) as usize] =
                    listed + found.before;
            }
            // A lone thread may write a used row too, and saves a branch: the next overwrites it.
            if comptime![team.width == 1].runtime() || unused {
                scratch[(self.list(list) + listed + found.before) as usize] = row;
            }
            listed += found.total;
        }
        if comptime![team.width > 1] { sum.total } else { listed }
    }

    /// Writes the latest entry of each track to [`LATEST`], in the order of their seeds, and gives
    /// their number. It is a barrier.
    pub fn list_latest(&self, scratch: &mut [u32]) -> u32 {
        let team = self.team;
        let (plane, part) = (team.plane(), team.planes().share(self.rows));
        let mut own = 0u32;
        if comptime![team.width > 1] {
            for row in range_stepped(part.start + plane.rank, part.end, plane.width) {
                own += u32::cast_from(scratch[self.latest(row)] != NONE);
            }
        }
        let sum = collective::sum_by_plane(team, own);
        let mut listed = sum.before;
        for turn in range_stepped(part.start, part.end, plane.width) {
            let (row, has_row) = plane.row(turn, part.end);
            let entry = scratch[self.latest(row)];
            let is_seed = has_row & (entry != NONE);
            let found = collective::count(plane, is_seed);
            if comptime![team.width == 1].runtime() || is_seed {
                scratch[(self.list(LATEST) + listed + found.before) as usize] = entry;
            }
            listed += found.total;
        }
        team.sync();
        if comptime![team.width > 1] { sum.total } else { listed }
    }
}
