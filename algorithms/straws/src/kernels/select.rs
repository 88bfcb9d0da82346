//! The selection of good candidates, and their records.

use hitcube_core::prelude::*;

use super::axial::{list_tubes, pick_hits};
use super::group::Bunch;
use super::nearest::{describe_skewlet, nearest_skewlet, sheets_to_test};
use super::road::Road;
use super::tables::{PairCuts, Setup};
use crate::config::{HIT_CREDIT, RANK_BASE};
use crate::data::records::{FOUND_HITS, FoundHead, NO_SKEWLET, SkewletRecord};

/// The record of a candidate that is not good.
pub const REJECTED: u32 = u32::MAX;

/// Finds what is on the road of the candidate in `row`, with all members of `plane`. It gives where
/// its record is, if it is good, and the number of tubes on its road. `allocator` hands out the
/// words of `record_words`.
#[cube]
pub fn select_candidate<N: Size>(
    plane: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    record_words: Rows,
    allocator: &Counter,
    row: u32,
    tables: &[u32],
    counters: &[Atomic<u32>],
    memory: &mut [u32],
    records: &mut [u32],
) -> (u32, u32) {
    let (entries, candidates, list) =
        (bunch.memory.entries, bunch.memory.candidates, bunch.memory.road);
    let (inner, outer) = (candidates.inner.get(&*memory, row), candidates.outer.get(&*memory, row));
    let (pair, cuts) = (candidates.pair.get(&*memory, row), PairCuts::rows(0u32));
    let road = Road::<N> {
        direction: Vec2::<N>::of(
            math,
            candidates.direction_x.broadcast::<N>(&*memory, row),
            candidates.direction_y.broadcast::<N>(&*memory, row),
        ),
        curvature: math.splat::<f32, N>(candidates.curvature.get(&*memory, row)),
        width: math.splat::<f32, N>(setup.road_width),
        first_time: min(
            entries.first_time.get(&*memory, inner),
            entries.first_time.get(&*memory, outer),
        ),
        last_time: max(
            entries.last_time.get(&*memory, inner),
            entries.last_time.get(&*memory, outer),
        ),
    };
    let capacity = bunch.memory.road_rows;
    let crossed = list_tubes::<N>(plane, math, setup, &road, list, capacity, tables, memory);
    let count =
        pick_hits::<N>(plane, setup, bunch, &road, min(crossed, capacity - 1), counters, memory);
    let min_covered =
        math.splat::<f32, N>(f32::cast_from(crossed)) * cuts.min_coverage.get(tables, pair);

    let mut address = REJECTED.runtime();
    if count >= cuts.min_hits.get(tables, pair)
        && f32::cast_from(count) >= min_covered.lanes.extract(0usize)
    {
        let mut nearest = lanes::local::<u32>(3usize);
        let mut skewlets = 0u32;
        let sheets = sheets_to_test::<N>(plane, math, setup, bunch, &road, tables, &*memory);
        for range in 0..3u32 {
            nearest[range as usize] = nearest_skewlet::<N>(
                plane, math, setup, bunch, &road, range, sheets, tables, &*memory,
            );
            skewlets += u32::cast_from(nearest[range as usize] != NO_SKEWLET);
        }
        if skewlets >= cuts.min_skewlets.get(tables, pair) {
            let mut offset = 0u32;
            if plane.rank == 0 {
                offset = allocator.take(FOUND_HITS + count);
            }
            offset = collective::shuffle(plane, offset, 0u32);
            address = record_words.start + offset;
            if offset + FOUND_HITS + count <= record_words.count() {
                let pivot_time = entries.time.get(&*memory, inner);
                let merit = RANK_BASE + HIT_CREDIT * count - setup.miss_penalty * (crossed - count);
                let head = FoundHead {
                    inner_pivot: bunch.first + entries.hit.get(&*memory, inner),
                    outer_pivot: bunch.first + entries.hit.get(&*memory, outer),
                    pair,
                    direction_x: candidates.direction_x.get(&*memory, row),
                    direction_y: candidates.direction_y.get(&*memory, row),
                    curvature: candidates.curvature.get(&*memory, row),
                    span_before: pivot_time - road.first_time,
                    span_after: road.last_time - pivot_time,
                    // Among equals, pair 1 comes before pair 2, and that before pair 0.
                    rank: 16 * merit + 4 * skewlets + (3 - pair) % 3,
                    hit_count: count,
                };
                if plane.rank == 0 {
                    FoundHead::rows(address).set(records, 0u32, head);
                }
                let own_skewlets = SkewletRecord::rows(address + FoundHead::WORDS);
                for range in range_stepped(plane.rank, 3u32, plane.width) {
                    let found = nearest[range as usize];
                    own_skewlets.inner_lower.set(records, range, NO_SKEWLET);
                    if found != NO_SKEWLET {
                        own_skewlets.set(
                            records,
                            range,
                            describe_skewlet::<N>(math, bunch, &road, found, tables, &*memory),
                        );
                    }
                }
                plane.sync();
                for hit in range_stepped(plane.rank, count, plane.width) {
                    records[(address + FOUND_HITS + hit) as usize] =
                        bunch.first + list.found.get(&*memory, hit);
                }
            }
        }
    }
    (address, crossed)
}
