//! The axial hits on a road.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::maths::Math;

use super::group::{Bunch, NO_HIT};
use super::road::Road;
use super::room::Columns;
use super::tables::{BLOCK_WORDS, MEMBERS, Setup};

/// The columns of a member's road.
pub const FOUND: u32 = 0;
const FOUND_TIME: u32 = 1;

/// Lists the tubes on `road` that there is room for, and gives the number of all.
#[cube]
pub fn list_tubes<N: Size>(
    math: &Math,
    setup: &Setup,
    road: &Road<N>,
    list: Columns,
    tables: &[u32],
    memory: &mut [u32],
) -> u32 {
    let (fine_blocks, tube_blocks) =
        ((setup.axial - setup.fine) / BLOCK_WORDS, (setup.bins - setup.axial) / BLOCK_WORDS);
    let mut crossed = 0u32;
    for top in 0..(setup.fine - setup.coarse) / BLOCK_WORDS {
        let mut coarse = (1u32 << min(fine_blocks - top * MEMBERS, MEMBERS)) - 1;
        if setup.tests_all_tubes == 0 {
            coarse = road.members(math, tables, setup.coarse + top * BLOCK_WORDS, true);
        }
        while coarse != 0 {
            let middle = top * MEMBERS + coarse.trailing_zeros();
            coarse &= coarse - 1;
            let mut fine = (1u32 << min(tube_blocks - middle * MEMBERS, MEMBERS)) - 1;
            if setup.tests_all_tubes == 0 {
                fine = road.members(math, tables, setup.fine + middle * BLOCK_WORDS, true);
            }
            while fine != 0 {
                let block = setup.axial + (middle * MEMBERS + fine.trailing_zeros()) * BLOCK_WORDS;
                fine &= fine - 1;
                let mut left = road.members(math, tables, block, false);
                let total = crossed + left.count_ones();
                // Four are written whether they are there or not, since a branch for each is dearer.
                while crossed < total {
                    #[unroll]
                    for ahead in 0..4u32 {
                        let member = (left | (1u32 << (MEMBERS - 1))).trailing_zeros();
                        memory[list.at(FOUND, min(crossed + ahead, list.rows - 1))] =
                            tables[(block + 2 * MEMBERS + member) as usize];
                        left &= left - 1;
                    }
                    crossed = min(crossed + 4, total);
                }
            }
        }
    }
    crossed
}

/// Replaces the first `tubes` of `list` by their hits, and gives the number of those.
#[cube]
pub fn pick_hits<N: Size>(
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    tubes: u32,
    counters: &[Atomic<u32>],
    memory: &mut [u32],
) -> u32 {
    let list = bunch.memory.roads;
    let mut earliest = words::<N>(NO_HIT);
    let mut latest = words::<N>(0);
    for row in range_stepped(0, tubes, lanes::count::<N>()) {
        let is_filled = lanes::rows::<N>(row, tubes + 1).less_than(&words::<N>(tubes));
        let own = select_many(
            is_filled,
            list.load::<N>(&*memory, FOUND, row),
            words::<N>(setup.tubes - 1),
        );
        let (hit, time) = bunch.pick::<N>(
            setup,
            counters,
            &*memory,
            own,
            words::<N>(road.first_time),
            words::<N>(road.last_time),
        );
        list.store::<N>(memory, FOUND, row, hit);
        list.store::<N>(memory, FOUND_TIME, row, time);
        earliest = min(earliest, select_many(hit.equal(&words::<N>(NO_HIT)), hit, time));
        latest = max(latest, time);
    }
    // A tube without a hit has the time 0, which is before any start.
    let mut start = !lanes::greatest::<N>(words::<N>(NO_HIT) - earliest);
    if start != NO_HIT && lanes::greatest::<N>(latest) - start > setup.time_spread {
        start = fullest_start::<N>(setup, list, tubes, &*memory);
    }
    let mut count = 0u32;
    for row in 0..tubes {
        let time = memory[list.at(FOUND_TIME, row)];
        memory[list.at(FOUND, count)] = memory[list.at(FOUND, row)];
        count += u32::cast_from(time >= start && time - start <= setup.time_spread);
    }
    count
}

/// The earliest time from which the time spread holds the most of the hits.
#[cube]
fn fullest_start<N: Size>(setup: &Setup, list: Columns, tubes: u32, memory: &[u32]) -> u32 {
    let mut most = words::<N>(0);
    let mut best = words::<N>(NO_HIT);
    for row in range_stepped(0, tubes, lanes::count::<N>()) {
        let start = list.load::<N>(memory, FOUND_TIME, row);
        let mut count = words::<N>(0);
        for other in 0..tubes {
            count += lanes::ones::<N>(
                (list.spread::<N>(memory, FOUND_TIME, other) - start)
                    .less_equal(&words::<N>(setup.time_spread)),
            );
        }
        let is_better = start.not_equal(&words::<N>(0)).vec_and(
            count.greater_than(&most).or(count.equal(&most).vec_and(start.less_than(&best))),
        );
        most = select_many(is_better, count, most);
        best = select_many(is_better, start, best);
    }
    least_where::<N>(best, most.equal(&words::<N>(lanes::greatest::<N>(most))))
}

/// The least of `values` in the lanes of `mask`.
#[cube]
pub fn least_where<N: Size>(values: Words<N>, mask: Vector<bool, N>) -> u32 {
    !lanes::greatest::<N>(select_many(mask, words::<N>(NO_HIT) - values, words::<N>(0)))
}
