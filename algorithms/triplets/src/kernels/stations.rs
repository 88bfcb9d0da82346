//! The hits of the stations that a step works on, which a cube keeps in shared memory.
//!
//! The search walks towards lower rows, so the cache is a ring: each step loads one station over
//! the oldest hits. A hit that does not fit is read from the records. A thread has no ring, since
//! its event is in the processor's cache.

use hitcube_core::prelude::*;
use hitcube_core::team::memory;

use super::history::History;
use super::hits::{Hit, HitLanes, USED};

/// 8 KiB, which hold six of the VELO's stations at its usual occupancy.
const RING_HITS: u32 = 512;
/// A row's position in the ring.
pub const RING_MASK: u32 = RING_HITS - 1;

#[derive(CubeType)]
pub struct Stations {
    team: Team,
    pub ring: Box<[Packed<Hit>]>,
    /// The ring has the event's rows from here on, as far as they fit.
    first_row: u32,
    #[cube(comptime)]
    pub has_ring: bool,
}

#[cube]
impl Stations {
    /// Without `is_wanted`, all hits are read from the records.
    pub fn new(team: Team, #[comptime] is_wanted: bool) -> Stations {
        let has_ring = comptime![is_wanted && team.width > 1];
        let ring =
            memory::<Packed<Hit>>(team, comptime![if has_ring { RING_HITS as usize } else { 1 }]);
        Stations { team, ring, first_row: 0, has_ring }
    }

    /// Starts on the event of `rows`.
    pub fn clear(&mut self, rows: Rows) {
        self.first_row = rows.end;
    }

    /// Adds the rows from `start` up to those that it has. It is a barrier for team memory.
    pub fn load(&mut self, records: &[Packed<Hit>], start: u32) {
        if comptime![self.has_ring] {
            let end = min(self.first_row, start + RING_HITS);
            for row in range_stepped(start + self.team.rank, end, self.team.width) {
                self.ring[(row & RING_MASK) as usize] = records[row as usize];
            }
            self.first_row = start;
            self.team.sync_shared();
        }
    }

    /// Whether the ring has all rows below `end`, from the last that was loaded.
    pub fn reaches(&self, end: u32) -> bool {
        end - self.first_row <= RING_HITS
    }

    /// The hit of each lane's row, which must not be below the last that was loaded.
    pub fn gather<N: Size>(
        &self,
        math: &Math,
        records: &[Packed<Hit>],
        rows: Words<N>,
    ) -> HitLanes<N> {
        if comptime![self.has_ring] {
            let row = rows.extract(0usize);
            let mut hit = lanes::local::<Packed<Hit>>(1usize);
            if self.reaches(row + 1) {
                hit[0] = self.ring[(row & RING_MASK) as usize];
            } else {
                hit[0] = records[row as usize];
            }
            HitLanes::<N>::broadcast(math, &hit, 0u32)
        } else {
            HitLanes::<N>::gather(math, records, rows)
        }
    }

    /// Copies the marks of a `station`'s hits into their tags, where seeding looks for them. A
    /// barrier must follow.
    pub fn tag_used(&mut self, history: &History, records: &mut [Packed<Hit>], station: Rows) {
        if comptime![self.has_ring] {
            for row in range_stepped(station.start + self.team.rank, station.end, self.team.width) {
                if history.is_used(&*records, row) {
                    if self.reaches(station.end) {
                        set_used(&mut self.ring, row & RING_MASK);
                    } else {
                        set_used(records, row);
                    }
                }
            }
        }
    }
}

#[cube]
pub fn set_used(hits: &mut [Packed<Hit>], row: u32) {
    let hit = Hit::load(&*hits, row);
    Hit { x: hit.x, y: hit.y, z: hit.z, tag: hit.tag | USED }.store(hits, row);
}
