//! A team's memory. No list has a fixed size: a bunch reports what it needed, and a batch in
//! which one ran out of room is searched again.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Words, from_bits, words};

use super::tables::ALL_BINS;
use crate::layout::ROLES;

/// The room for each list of one bunch.
#[derive(Debug, Clone, Copy)]
pub struct Room(pub(super) [u32; 4]);

/// The lists, in the order of [`Room`]: pairs of half-skewlets, candidates, the tubes on one
/// road, and the words of all records.
pub const PAIRS: usize = 0;
pub const CANDIDATES: usize = 1;
pub const ROAD: usize = 2;
pub const RECORD_WORDS: usize = 3;

impl Default for Room {
    fn default() -> Self {
        Self([4096, 2048, 96, 32_768])
    }
}

impl Room {
    pub fn holds(&self, needed: &Self) -> bool {
        self.0.iter().zip(needed.0).all(|(&room, needed)| needed <= room)
    }

    /// With a quarter to spare in each list.
    pub fn grown_to(&self, needed: &Self) -> Self {
        Self(std::array::from_fn(|list| {
            self.0[list].max(
                needed.0[list].saturating_add(needed.0[list] / 4).min(1 << 30).next_multiple_of(8),
            )
        }))
    }
}

/// The columns of the entries, which are triplets and half-skewlets. An entry that is not
/// there has a span that agrees with nothing.
pub const FIRST_TIME: u32 = 0;
pub const LAST_TIME: u32 = 1;
pub const ENTRY_HIT: u32 = 2;
pub const ENTRY_TIME: u32 = 3;
pub const X: u32 = 4;
pub const Y: u32 = 5;
pub const RADIUS: u32 = 6;
pub const U: u32 = 4;
pub const LOW_Z: u32 = 5;
pub const HIGH_Z: u32 = 6;
pub const SHEET: u32 = 7;
pub const UPPER_HIT: u32 = 8;
const ENTRY_COLUMNS: u32 = 9;
pub const NEVER: u32 = 1 << 31;

/// The columns of the skewlets. Their halves are entries.
pub const INNER_HALF: u32 = 2;
pub const OUTER_HALF: u32 = 3;
const SKEWLET_COLUMNS: u32 = 6;
/// Those of the pairs that may become skewlets.
pub const BIN: u32 = 0;
pub const SLOT: u32 = 1;
const PAIR_COLUMNS: u32 = 4;

/// Those of the candidates. Their triplets are entries.
pub const INNER_TRIPLET: u32 = 0;
pub const OUTER_TRIPLET: u32 = 1;
pub const PAIR: u32 = 2;
pub const DIRECTION_X: u32 = 3;
pub const DIRECTION_Y: u32 = 4;
pub const CURVATURE: u32 = 5;
pub const RECORD: u32 = 6;
const CANDIDATE_COLUMNS: u32 = 7;

/// Columns of equal length, each of which starts on a whole vector.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Columns {
    pub start: u32,
    pub rows: u32,
}

#[cube]
impl Columns {
    pub fn at(&self, column: u32, row: u32) -> usize {
        (self.start + column * self.rows + row) as usize
    }

    /// The vector from `row`, which must start one.
    pub fn load<N: Size>(&self, memory: &[u32], column: u32, row: u32) -> Words<N> {
        lanes::load::<u32, N>(memory, self.at(column, row) as u32 / lanes::count::<N>())
    }

    pub fn load_floats<N: Size>(&self, memory: &[u32], column: u32, row: u32) -> Floats<N> {
        from_bits::<N>(self.load::<N>(memory, column, row))
    }

    pub fn store<N: Size>(&self, memory: &mut [u32], column: u32, row: u32, values: Words<N>) {
        lanes::store::<u32, N>(memory, self.at(column, row) as u32 / lanes::count::<N>(), values);
    }

    pub fn gather<N: Size>(&self, memory: &[u32], column: u32, rows: Words<N>) -> Words<N> {
        lanes::gather::<u32, N>(memory, words::<N>(self.at(column, 0u32) as u32) + rows)
    }

    pub fn gather_floats<N: Size>(&self, memory: &[u32], column: u32, rows: Words<N>) -> Floats<N> {
        from_bits::<N>(self.gather::<N>(memory, column, rows))
    }

    /// One row's value, in every lane.
    pub fn spread<N: Size>(&self, memory: &[u32], column: u32, row: u32) -> Words<N> {
        words::<N>(memory[self.at(column, row)])
    }

    pub fn spread_float<N: Size>(&self, memory: &[u32], column: u32, row: u32) -> Floats<N> {
        from_bits::<N>(self.spread::<N>(memory, column, row))
    }
}

/// The parts of one team's memory.
#[derive(CubeType)]
pub struct Memory {
    /// For each hit: its time, the hit before it in its tube's chain, and its entry.
    pub hits: Columns,
    pub entries: Columns,
    pub pairs: Columns,
    pub skewlets: Columns,
    /// Each bin's first skewlet, and then their number.
    pub bin_starts: Columns,
    pub candidates: Columns,
    /// Two columns for each member: the tubes or hits on its road, and those hits' times.
    pub roads: Columns,
}

pub const TIME: u32 = 0;
pub const PREVIOUS: u32 = 1;
pub const ENTRY: u32 = 2;
const HIT_COLUMNS: u32 = 3;
/// Each role's entries are padded to whole vectors, and a hit has up to two.
const ENTRY_PADDING: u32 = 16 * ROLES;
const BIN_ROWS: u32 = ALL_BINS + 8;

/// The words of a team's memory, for bunches of up to `hit_rows`, which is a multiple of 8.
pub fn memory_words(hit_rows: usize, room: Room, team_width: usize) -> usize {
    let [pairs, candidates, road] = [PAIRS, CANDIDATES, ROAD].map(|list| room.0[list] as usize);
    HIT_COLUMNS as usize * hit_rows
        + ENTRY_COLUMNS as usize * (2 * hit_rows + ENTRY_PADDING as usize)
        + (PAIR_COLUMNS + SKEWLET_COLUMNS) as usize * pairs
        + BIN_ROWS as usize
        + CANDIDATE_COLUMNS as usize * candidates
        + 2 * team_width * road
}

#[cube]
impl Memory {
    pub fn new(
        start: u32,
        hit_rows: u32,
        pair_rows: u32,
        candidate_rows: u32,
        road_rows: u32,
        rank: u32,
    ) -> Memory {
        let hits = Columns { start, rows: hit_rows };
        let entries = Columns {
            start: hits.at(HIT_COLUMNS, 0u32) as u32,
            rows: 2 * hit_rows + ENTRY_PADDING,
        };
        let pairs = Columns { start: entries.at(ENTRY_COLUMNS, 0u32) as u32, rows: pair_rows };
        let skewlets = Columns { start: pairs.at(PAIR_COLUMNS, 0u32) as u32, rows: pair_rows };
        let bin_starts =
            Columns { start: skewlets.at(SKEWLET_COLUMNS, 0u32) as u32, rows: BIN_ROWS };
        let candidates = Columns { start: bin_starts.at(1u32, 0u32) as u32, rows: candidate_rows };
        let roads = Columns {
            start: candidates.at(CANDIDATE_COLUMNS, 2 * rank * road_rows) as u32,
            rows: road_rows,
        };
        Memory { hits, entries, pairs, skewlets, bin_starts, candidates, roads }
    }
}
