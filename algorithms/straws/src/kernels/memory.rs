//! A team's memory. No list has a fixed size: a bunch reports what it needed, and a batch in
//! which one overflowed is searched again.

use hitcube_core::prelude::*;

use super::tables::ALL_BINS;
use crate::layout::ROLES;

/// The most that a list stays above its default size. At PANDA's full rate, bunches need some 16
/// times that size.
const MOST_KEPT: u32 = 32;

/// The size of each list of one bunch: what it may hold, or what it needed.
#[record]
pub struct Capacity {
    /// Pairs of half-skewlets.
    pub pairs: u32,
    pub candidates: u32,
    /// The tubes on one road, and one more.
    pub road_tubes: u32,
    /// The words of all records.
    pub record_words: u32,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { pairs: 4096, candidates: 2048, road_tubes: 96, record_words: 32_768 }
    }
}

impl Capacity {
    fn combine(&self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            pairs: combine(self.pairs, other.pairs),
            candidates: combine(self.candidates, other.candidates),
            road_tubes: combine(self.road_tubes, other.road_tubes),
            record_words: combine(self.record_words, other.record_words),
        }
    }

    /// The greater of the two in each list.
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, u32::max)
    }

    pub fn holds(&self, needed: &Self) -> bool {
        self.union(needed) == *self
    }

    /// For another try at a batch that had this and `needed` that. The candidates that were cut
    /// off have not counted their records, so those are estimated.
    pub fn for_retry(&self, needed: &Self) -> Self {
        let factor = (f64::from(needed.candidates) / f64::from(self.candidates)).clamp(1.0, 4.0);
        let record_words = (f64::from(needed.record_words) * factor) as u32;
        self.grown_to(&Self { record_words, ..*needed })
    }

    /// With a quarter to spare in each list.
    fn grown_to(&self, needed: &Self) -> Self {
        self.combine(needed, |own, needed| {
            own.max(needed.saturating_add(needed / 4).min(1 << 30).next_multiple_of(8))
        })
    }

    /// What the next batch starts with, after one that had this and `needed` that. One full bunch
    /// repeats the search of its whole batch, so growth is kept, unless it was for a burst.
    pub fn after(&self, needed: &Self) -> Self {
        let usual = Self::default();
        let kept = self.combine(&usual, |own, usual| own.min(MOST_KEPT * usual));
        usual.grown_to(needed).union(&kept)
    }
}

#[record]
pub struct Hit {
    pub time: u32,
    /// The hit before it in its tube's chain.
    pub previous: u32,
    /// Its first [`Entry`].
    pub entry: u32,
}

/// What triplets and half-skewlets have in common.
#[record]
pub struct Entry {
    /// The time span of its hits.
    pub first_time: u32,
    /// [`NEVER`] in an entry that does not exist, which then agrees in time with nothing.
    pub last_time: u32,
    /// Its pivot hit or its lower hit, and that hit's time.
    pub hit: u32,
    pub time: u32,
}

pub const NEVER: u32 = 1 << 31;

/// The rest of an [`Entry`] on a pivot row: the mean position of its tubes.
#[record]
pub struct Triplet {
    pub x: f32,
    pub y: f32,
    pub radius: f32,
}

/// The rest of an [`Entry`] on a skewed row. It shares its columns with [`Triplet`].
#[record]
pub struct Half {
    /// The mean position of its tubes along their row.
    pub u: f32,
    /// The range of z that both tubes cover.
    pub low_z: f32,
    pub high_z: f32,
    pub sheet: u32,
    pub upper_hit: u32,
}

/// Two halves that may become a skewlet.
#[record]
pub struct Pair {
    pub bin: u32,
    /// Its position in its bin.
    pub slot: u32,
    /// The entries of its halves.
    pub inner: u32,
    pub outer: u32,
}

#[record]
pub struct Skewlet {
    pub first_time: u32,
    pub last_time: u32,
    /// The entries of its halves.
    pub inner: u32,
    pub outer: u32,
    pub x: f32,
    pub y: f32,
}

#[record]
pub struct Candidate {
    /// The entries of its triplets.
    pub inner: u32,
    pub outer: u32,
    pub pair: u32,
    pub direction_x: f32,
    pub direction_y: f32,
    pub curvature: f32,
    /// Where its record is, if it is good.
    pub record: u32,
}

/// A tube on a road, which is then replaced by its hit.
#[record]
pub struct OnRoad {
    pub found: u32,
    pub time: u32,
}

/// Each role's entries are padded to whole vectors, and a hit has up to two.
const ENTRY_PADDING: usize = 16 * ROLES as usize;

/// The rows of each table, and the word of a team's memory at which it starts. Every column
/// starts on a whole vector.
#[derive(CubeType, CubeLaunch)]
pub struct Plan {
    pub words: u32,
    hit_rows: u32,
    entry_rows: u32,
    pub pair_rows: u32,
    pub candidate_rows: u32,
    pub road_rows: u32,
    entries: u32,
    details: u32,
    pairs: u32,
    skewlets: u32,
    bin_starts: u32,
    candidates: u32,
    roads: u32,
}

/// The plan for bunches of up to `hits`, and its words, which may be more than a buffer can have.
pub fn plan(hits: usize, capacity: Capacity, planes: usize) -> (PlanLaunch, usize) {
    let hit_rows = hits.next_multiple_of(8);
    let (entry_rows, pair_rows) = (2 * hit_rows + ENTRY_PADDING, capacity.pairs as usize);
    let mut words = Hit::WORDS as usize * hit_rows;
    let mut add = |columns: u32, rows: usize| {
        let start = words as u32;
        words += columns as usize * rows;
        start
    };
    let plan = PlanLaunch {
        hit_rows: hit_rows as u32,
        entry_rows: entry_rows as u32,
        pair_rows: capacity.pairs,
        candidate_rows: capacity.candidates,
        road_rows: capacity.road_tubes,
        entries: add(Entry::WORDS, entry_rows),
        details: add(Triplet::WORDS.max(Half::WORDS), entry_rows),
        pairs: add(Pair::WORDS, pair_rows),
        skewlets: add(Skewlet::WORDS, pair_rows),
        bin_starts: add(1, ALL_BINS as usize + 8),
        candidates: add(Candidate::WORDS, capacity.candidates as usize),
        roads: add(OnRoad::WORDS, planes * capacity.road_tubes as usize),
        words: words as u32,
    };
    (plan, words)
}

/// The tables in one team's memory.
#[derive(CubeType)]
pub struct Memory {
    pub hits: HitFields,
    pub entries: EntryFields,
    pub triplets: TripletFields,
    pub halves: HalfFields,
    pub pairs: PairFields,
    pub pair_rows: u32,
    pub skewlets: SkewletFields,
    /// Each bin's first skewlet, and then their number.
    pub bin_starts: Field<u32, u32>,
    pub candidates: CandidateFields,
    /// This plane's own table.
    pub road: OnRoadFields,
    pub road_rows: u32,
}

#[cube]
impl Memory {
    /// The memory from the word `start`, for the plane of `rank`.
    pub fn new(plan: &Plan, start: u32, rank: u32) -> Memory {
        let own_road = plan.roads + rank * OnRoad::WORDS * plan.road_rows;
        Memory {
            hits: Hit::columns(start, plan.hit_rows),
            entries: Entry::columns(start + plan.entries, plan.entry_rows),
            triplets: Triplet::columns(start + plan.details, plan.entry_rows),
            halves: Half::columns(start + plan.details, plan.entry_rows),
            pairs: Pair::columns(start + plan.pairs, plan.pair_rows),
            pair_rows: plan.pair_rows,
            skewlets: Skewlet::columns(start + plan.skewlets, plan.pair_rows),
            bin_starts: Field::<u32, u32>::new(start + plan.bin_starts, 1u32, 0u32, 1u32),
            candidates: Candidate::columns(start + plan.candidates, plan.candidate_rows),
            road: OnRoad::columns(start + own_road, plan.road_rows),
            road_rows: plan.road_rows,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calm_batch_keeps_modest_growth_and_forgets_a_burst() {
        let (usual, calm) = (Capacity::default(), bytemuck::Zeroable::zeroed());
        let (busy, burst) =
            (Capacity { pairs: 60_000, ..calm }, Capacity { pairs: 500_000, ..calm });
        assert!(!usual.holds(&busy));
        assert!(usual.after(&busy).after(&calm).after(&calm).holds(&busy));
        assert!(usual.after(&burst).holds(&burst));
        assert_eq!(usual.after(&burst).after(&calm).pairs, MOST_KEPT * usual.pairs);
    }

    #[test]
    fn a_retry_has_room_for_the_records_of_the_candidates_that_were_cut_off() {
        let usual = Capacity::default();
        let cut_off = Capacity { candidates: 3 * usual.candidates, ..usual };
        let whole = Capacity { record_words: 3 * usual.record_words, ..cut_off };
        assert!(usual.for_retry(&cut_off).holds(&whole));
    }
}
