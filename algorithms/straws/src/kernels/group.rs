//! Groups a bunch's hits by tube, as chains, and lists those of each role in order.

use hitcube_core::prelude::*;

use super::memory::Memory;
use super::tables::{ALL_BINS, Setup};
use crate::data::records::InputHit;
use crate::layout::{FIRST_LOWER, NO_ROLE, ROLES};

/// The end of a chain, and what a pick gives without a hit.
pub const NO_HIT: u32 = u32::MAX;
/// Times start here, so that a window may be taken off any.
const FIRST_TIME: u32 = 1 << 16;

/// The bunch that a team is at.
#[derive(CubeType)]
pub struct Bunch {
    /// Its first hit's position in the batch.
    pub first: u32,
    pub hits: u32,
    pub core: Rows,
    /// Where the team's counters start: the last hit of each tube, and then the size of each bin.
    pub counters: u32,
    pub memory: Memory,
}

#[cube]
impl Bunch {
    /// The tubes of hits.
    pub fn tubes<N: Size>(&self, input: &[u32], hits: Words<N>) -> Words<N> {
        InputHit::rows(0u32).tube.gather::<N>(input, words::<N>(self.first) + hits)
    }

    pub fn in_core<N: Size>(&self, hits: Words<N>) -> Mask<N> {
        hits.greater_equal(&words::<N>(self.core.start))
            .vec_and(hits.less_than(&words::<N>(self.core.end)))
    }

    /// For each lane's tube, the hit that agrees in time with the span from `first` to `last`
    /// and is nearest its middle, and that hit's time. The order of a chain does not matter.
    pub fn pick<N: Size>(
        &self,
        setup: &Setup,
        counters: &[Atomic<u32>],
        memory: &[u32],
        tubes: Words<N>,
        first: Words<N>,
        last: Words<N>,
    ) -> (Words<N>, Words<N>) {
        let none = words::<N>(NO_HIT);
        let mut next = words::<N>(0);
        #[unroll]
        for lane in 0..N::value() {
            next.insert(lane, counters[(self.counters + tubes.extract(lane)) as usize].load());
        }
        let mut best = words::<N>(NO_HIT);
        let mut best_time = words::<N>(0);
        let mut least_offset = words::<N>(NO_HIT);
        while lanes::any::<N>(next.not_equal(&none)) {
            let goes_on = next.not_equal(&none);
            let hit = select_many(goes_on, next, words::<N>(0));
            let time = self.memory.hits.time.gather::<N>(memory, hit);
            let offset = max(time + time, first + last) - min(time + time, first + last);
            let agrees = (max(time, last) - min(time, first)).less_equal(&words::<N>(setup.window));
            let is_better = goes_on.vec_and(agrees).vec_and(
                offset
                    .less_than(&least_offset)
                    .or(offset.equal(&least_offset).vec_and(hit.less_than(&best))),
            );
            best = select_many(is_better, hit, best);
            best_time = select_many(is_better, time, best_time);
            least_offset = select_many(is_better, offset, least_offset);
            next = select_many(goes_on, self.memory.hits.previous.gather::<N>(memory, hit), none);
        }
        (best, best_time)
    }
}

/// The entries of one role.
#[record]
struct List {
    start: u32,
    end: u32,
    /// The next that this member fills.
    next: u32,
}

/// A [`List`] for each role.
#[derive(CubeType)]
pub struct Lists {
    words: Box<[u32]>,
}

#[cube]
impl Lists {
    pub fn new() -> Lists {
        Lists { words: lanes::local::<u32>(comptime![(List::WORDS * ROLES) as usize]) }
    }

    pub fn of(&self, role: u32) -> Rows {
        let list = List::columns(0u32, ROLES);
        Rows {
            start: self.words[list.start.index(role) as usize],
            end: self.words[list.end.index(role) as usize],
        }
    }
}

/// A hit on a lower skewed row has two entries, one for each half-skewlet that it may start.
#[cube]
fn entries_per_hit(role: u32) -> u32 {
    u32::cast_from(role != NO_ROLE) + u32::cast_from(role >= FIRST_LOWER)
}

/// Fills the chains, `lists`, and each entry's hit. It is a barrier.
#[cube]
pub fn group_hits(
    team: Team,
    setup: &Setup,
    bunch: &Bunch,
    tables: &[u32],
    input: &[u32],
    counters: &mut [Atomic<u32>],
    memory: &mut [u32],
    lists: &mut Lists,
) {
    for counter in range_stepped(team.rank, setup.tubes + ALL_BINS, team.width) {
        counters[(bunch.counters + counter) as usize].store(select(
            counter < setup.tubes,
            NO_HIT,
            0u32,
        ));
    }
    let (given, list) = (InputHit::rows(0u32), List::columns(0u32, ROLES));
    for role in 0..ROLES {
        lists.words[list.next.index(role) as usize] = 0;
    }
    team.sync();

    let own = team.share(Rows { start: 0, end: bunch.hits });
    let start_time = given.time.get(input, bunch.first) - FIRST_TIME;
    for hit in own.start..own.end {
        let tube = given.tube.get(input, bunch.first + hit);
        let role = tables[(setup.roles + tube) as usize];
        bunch.memory.hits.time.set(
            memory,
            hit,
            given.time.get(input, bunch.first + hit) - start_time,
        );
        bunch.memory.hits.previous.set(
            memory,
            hit,
            counters[(bunch.counters + tube) as usize].exchange(hit),
        );
        lists.words[list.next.index(role) as usize] += entries_per_hit(role);
    }
    // Hits without a role all have entry 0, which is in no list.
    let mut start = 16u32;
    for role in 1..ROLES {
        let sum = collective::sum(team, lists.words[list.next.index(role) as usize]);
        lists.words[list.start.index(role) as usize] = start;
        lists.words[list.end.index(role) as usize] = start + sum.total;
        lists.words[list.next.index(role) as usize] = start + sum.before;
        start += sum.total.div_ceil(16) * 16;
    }
    for hit in own.start..own.end {
        let role = tables[(setup.roles + given.tube.get(input, bunch.first + hit)) as usize];
        let entry = lists.words[list.next.index(role) as usize];
        lists.words[list.next.index(role) as usize] = entry + entries_per_hit(role);
        bunch.memory.hits.entry.set(memory, hit, entry);
        // A lone thread writes there too, and saves a branch.
        if comptime![team.width == 1].runtime() || role != NO_ROLE {
            bunch.memory.entries.hit.set(memory, entry, hit);
        }
    }
    team.sync();
}
