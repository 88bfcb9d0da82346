//! Takes each bunch through the steps, and selects the good candidates.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Record, floats};
use hitcube_core::maths::Math;
use hitcube_core::team::{Counter, Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::axial::{FOUND, list_tubes, pick_hits};
use super::candidates::{list_candidates, make_circles};
use super::group::{Bunch, Lists, group_hits};
use super::halves::make_halves;
use super::nearest::{NO_SKEWLET, nearest_skewlet, write_skewlet};
use super::road::Road;
use super::room::*;
use super::skewlets::{list_pairs, make_skewlets};
use super::tables::{ALL_BINS, MIN_COVERAGE, MIN_HITS, MIN_SKEWLETS, Setup, Tables};
use super::triplets::make_triplets;
use super::{lanes_for, record};
use crate::config::{HIT_CREDIT, RANK_BASE};
use crate::layout::{FIRST_LOWER, FIRST_PIVOT};
use crate::{Counts, DeviceHits};

/// A bunch's status has its [`Counts`], and then what it needed of each list of its [`Room`].
const TRIPLET_COUNTS: u32 = 0;
const HALF_COUNTS: u32 = 3;
const PAIR_COUNT: u32 = 7;
const SKEWLET_COUNTS: u32 = 8;
const CANDIDATE_COUNTS: u32 = 11;
const GOOD_COUNT: u32 = 14;
const NEEDS: usize = Counts::WORDS;
const STATUS_WORDS: usize = NEEDS + 4;
/// The record of a candidate that is not good.
const REJECTED: u32 = u32::MAX;

/// The good tracks of a batch. They are only to be read if the room held what was needed.
pub struct Found {
    pub needed: Room,
    /// Of the owned bunches.
    pub counts: Counts,
    /// Each bunch's first track, and then the total.
    pub(super) track_starts: Vec<u32>,
    pub(super) record_words: usize,
    /// For each bunch, `stride` words: where each of its records is, in order, and then those.
    pub(super) records: Buffer<u32>,
    pub(super) stride: usize,
}

pub fn search_bunches(input: &DeviceHits, tables: &Tables, room: Room) -> Result<Found> {
    let engine = input.hits.engine();
    let (bunches, hit_rows) = (input.bunches.len(), input.largest_bunch.next_multiple_of(8));
    let teams = engine.scratch_rows(bunches, 1);
    let team_words = memory_words(hit_rows, room, engine.team_width());
    let stride = room.0[CANDIDATES] as usize + room.0[RECORD_WORDS] as usize;
    let memory = Buffer::<u32>::uninit(engine, teams * team_words)?;
    let counters = Buffer::<u32>::uninit(engine, teams * (tables.setup.tubes + ALL_BINS) as usize)?;
    let records = Buffer::uninit(engine, bunches * stride)?;
    let statuses = Buffer::<[u32; STATUS_WORDS]>::uninit(engine, bunches)?;
    // SAFETY: every hit's tube was checked on upload, and no bunch has more than `hit_rows`.
    // Each list that can outgrow its room is cut off there, and what follows reads only what
    // was written, or masks the lanes past its end.
    unsafe {
        launch_with_lanes!(
            engine,
            lanes_for(engine),
            bunches,
            search_bunches_kernel(
                engine.math(),
                tables.setup_arg(),
                team_words as u32,
                hit_rows as u32,
                room.0[PAIRS],
                room.0[CANDIDATES],
                room.0[ROAD],
                room.0[RECORD_WORDS],
                tables.words.arg(),
                input.hits.arg(),
                input.bunches.arg(),
                counters.arg(),
                memory.arg(),
                records.arg(),
                statuses.arg(),
            )
        );
    }
    let mut found = Found {
        needed: Room([0; 4]),
        counts: Counts::default(),
        track_starts: vec![0],
        record_words: 0,
        records,
        stride,
    };
    statuses.read(|statuses| {
        for (bunch, status) in statuses.iter().enumerate() {
            found
                .needed
                .0
                .iter_mut()
                .zip(&status[NEEDS..])
                .for_each(|(most, &needed)| *most = needed.max(*most));
            found.track_starts.push(found.track_starts[bunch] + status[GOOD_COUNT as usize]);
            if input.owned.contains(&bunch) {
                found
                    .counts
                    .numbers()
                    .zip(status)
                    .for_each(|(count, &more)| *count += u64::from(more));
                found.record_words += status[NEEDS + RECORD_WORDS] as usize;
            }
        }
    })?;
    Ok(found)
}

/// Finds what is on the road of `candidate`. It gives where its record is, if it is good, and
/// the number of tubes on its road.
#[cube]
fn associate<N: Size>(
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    first_word: u32,
    record_room: u32,
    shelved: &Counter,
    candidate: u32,
    tables: &[u32],
    counters: &[Atomic<u32>],
    memory: &mut [u32],
    records: &mut [u32],
) -> (u32, u32) {
    let (entries, candidates, list) =
        (bunch.memory.entries, bunch.memory.candidates, bunch.memory.roads);
    let (inner, outer) = (
        memory[candidates.at(INNER_TRIPLET, candidate)],
        memory[candidates.at(OUTER_TRIPLET, candidate)],
    );
    let pair = memory[candidates.at(PAIR, candidate)];
    let road = Road::<N> {
        direction_x: candidates.spread_float::<N>(&*memory, DIRECTION_X, candidate),
        direction_y: candidates.spread_float::<N>(&*memory, DIRECTION_Y, candidate),
        curvature: candidates.spread_float::<N>(&*memory, CURVATURE, candidate),
        width: floats::<N>(setup.road_width),
        first_time: min(
            memory[entries.at(FIRST_TIME, inner)],
            memory[entries.at(FIRST_TIME, outer)],
        ),
        last_time: max(memory[entries.at(LAST_TIME, inner)], memory[entries.at(LAST_TIME, outer)]),
    };
    let crossed = list_tubes::<N>(math, setup, &road, list, tables, memory);
    let count = pick_hits::<N>(setup, bunch, &road, min(crossed, list.rows - 1), counters, memory);
    let least = math.scale::<f32, N>(
        floats::<N>(f32::cast_from(crossed)),
        f32::reinterpret(tables[(MIN_COVERAGE + pair) as usize]),
    );

    let mut address = REJECTED.runtime();
    if count >= tables[(MIN_HITS + pair) as usize] && f32::cast_from(count) >= least.extract(0usize)
    {
        let mut nearest = lanes::local::<u32>(3usize);
        let mut skewlets = 0u32;
        for range in 0..3u32 {
            nearest[range as usize] =
                nearest_skewlet::<N>(math, setup, bunch, &road, range, tables, &*memory);
            skewlets += u32::cast_from(nearest[range as usize] != NO_SKEWLET);
        }
        if skewlets >= tables[(MIN_SKEWLETS + pair) as usize] {
            let offset = shelved.take(record::HITS + count);
            address = first_word + offset;
            if offset + record::HITS + count <= record_room {
                let pivot_time = memory[entries.at(ENTRY_TIME, inner)];
                let merit = RANK_BASE + HIT_CREDIT * count - setup.miss_penalty * (crossed - count);
                records[(address + record::INNER_PIVOT) as usize] =
                    bunch.first + memory[entries.at(ENTRY_HIT, inner)];
                records[(address + record::OUTER_PIVOT) as usize] =
                    bunch.first + memory[entries.at(ENTRY_HIT, outer)];
                records[(address + record::PAIR) as usize] = pair;
                records[(address + record::DIRECTION) as usize] =
                    memory[candidates.at(DIRECTION_X, candidate)];
                records[(address + record::DIRECTION + 1) as usize] =
                    memory[candidates.at(DIRECTION_Y, candidate)];
                records[(address + record::CURVATURE) as usize] =
                    memory[candidates.at(CURVATURE, candidate)];
                records[(address + record::SPAN_BEFORE) as usize] = pivot_time - road.first_time;
                records[(address + record::SPAN_AFTER) as usize] = road.last_time - pivot_time;
                // Among equals, pair 1 comes before pair 2, and that before pair 0.
                records[(address + record::RANK) as usize] =
                    16 * merit + 4 * skewlets + (3 - pair) % 3;
                records[(address + record::HIT_COUNT) as usize] = count;
                for range in 0..3u32 {
                    let at = (address + record::SKEWLETS + range * record::SKEWLET_WORDS) as usize;
                    records[at] = record::NO_SKEWLET;
                    if nearest[range as usize] != NO_SKEWLET {
                        write_skewlet::<N>(
                            math,
                            bunch,
                            &road,
                            nearest[range as usize],
                            tables,
                            &*memory,
                            records,
                            at,
                        );
                    }
                }
                for hit in 0..count {
                    records[(address + record::HITS + hit) as usize] =
                        bunch.first + memory[list.at(FOUND, hit)];
                }
            }
        }
    }
    (address, crossed)
}

#[cube(launch_unchecked)]
fn search_bunches_kernel<N: Size>(
    work: &Work,
    math: &Math,
    setup: &Setup,
    team_words: u32,
    hit_rows: u32,
    pair_room: u32,
    candidate_room: u32,
    road_room: u32,
    record_room: u32,
    tables: &[u32],
    input: &[u32],
    bunches: &[Record],
    counters: &mut [Atomic<u32>],
    memory: &mut [u32],
    records: &mut [u32],
    statuses: &mut [u32],
) {
    let team = work.team();
    let mut lists = Lists::new();
    let listed = Counter::new(team);
    let shelved = Counter::new(team);
    let mut counts = lanes::local::<u32>(STATUS_WORDS);
    let mut item = work.first();
    while item < work.items {
        let (edges, slot) = (bunches[item as usize], team.scratch_row(item, 1u32));
        let first = edges.extract(0usize);
        let bunch = Bunch {
            first,
            hits: edges.extract(3usize) - first,
            core: Rows { start: edges.extract(1usize) - first, end: edges.extract(2usize) - first },
            counters: slot * (setup.tubes + ALL_BINS),
            memory: Memory::new(
                slot * team_words,
                hit_rows,
                pair_room,
                candidate_room,
                road_room,
                team.rank,
            ),
        };
        let order = item * (candidate_room + record_room);
        for word in 0..STATUS_WORDS {
            counts[word] = 0;
        }
        listed.reset();
        shelved.reset();

        group_hits(team, setup, &bunch, tables, input, counters, memory, &mut lists);
        for row in 0..3u32 {
            counts[(TRIPLET_COUNTS + row) as usize] = make_triplets::<N>(
                team,
                math,
                setup,
                &bunch,
                lists.of(FIRST_PIVOT + row),
                tables,
                input,
                &*counters,
                memory,
            );
        }
        for layer in 0..4u32 {
            counts[(HALF_COUNTS + layer) as usize] = make_halves::<N>(
                team,
                math,
                setup,
                &bunch,
                layer,
                lists.of(FIRST_LOWER + layer),
                tables,
                input,
                &*counters,
                memory,
            );
        }
        team.sync();
        for range in 0..3u32 {
            counts[PAIR_COUNT as usize] += list_pairs::<N>(
                team,
                setup,
                &bunch,
                lists.of(FIRST_LOWER + range),
                lists.of(FIRST_LOWER + range + 1),
                &listed,
                memory,
            );
        }
        let pairs = listed.total();
        make_skewlets::<N>(
            team,
            math,
            setup,
            &bunch,
            min(pairs, pair_room),
            tables,
            counters,
            memory,
            &mut counts,
            SKEWLET_COUNTS,
        );

        // Members count their candidates first, so as to list them in order.
        let mut own_candidates = 0u32;
        if comptime![team.width > 1] {
            own_candidates = list_candidates::<N>(
                team,
                math,
                setup,
                &bunch,
                &lists,
                0u32,
                0u32,
                tables,
                memory,
                &mut counts,
                CANDIDATE_COUNTS,
            );
        }
        let first_slot = team.sum(own_candidates).before;
        own_candidates = list_candidates::<N>(
            team,
            math,
            setup,
            &bunch,
            &lists,
            first_slot,
            candidate_room,
            tables,
            memory,
            &mut counts,
            CANDIDATE_COUNTS,
        );
        let all_candidates = team.sum(own_candidates).total;
        let candidates = min(all_candidates, candidate_room);
        make_circles::<N>(team, math, &bunch, candidates, memory);
        team.sync();

        let own = team.share(Rows { start: 0, end: candidates });
        let mut longest_road = 0u32;
        for candidate in own.start..own.end {
            let (address, crossed) = associate::<N>(
                math,
                setup,
                &bunch,
                order + candidate_room,
                record_room,
                &shelved,
                candidate,
                tables,
                &*counters,
                memory,
                records,
            );
            memory[bunch.memory.candidates.at(RECORD, candidate)] = address;
            counts[GOOD_COUNT as usize] += u32::cast_from(address != REJECTED);
            longest_road = max(longest_road, crossed + 1);
        }
        let mut next = order + team.sum(counts[GOOD_COUNT as usize]).before;
        for candidate in own.start..own.end {
            let address = memory[bunch.memory.candidates.at(RECORD, candidate)];
            if address != REJECTED {
                records[next as usize] = address;
                next += 1;
            }
        }

        let status = item as usize * STATUS_WORDS;
        for word in 0..NEEDS {
            let total = team.sum(counts[word]).total;
            if team.rank == 0 {
                statuses[status + word] = total;
            }
        }
        let (record_words, road_needed) = (shelved.total(), team.greatest(longest_road));
        if team.rank == 0 {
            statuses[status + NEEDS + PAIRS] = pairs;
            statuses[status + NEEDS + CANDIDATES] = all_candidates;
            statuses[status + NEEDS + ROAD] = road_needed;
            statuses[status + NEEDS + RECORD_WORDS] = record_words;
        }
        item = work.next(item);
    }
}
