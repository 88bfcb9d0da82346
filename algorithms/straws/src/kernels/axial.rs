//! The axial hits on a road.

use hitcube_core::prelude::*;

use super::group::{Bunch, NO_HIT};
use super::memory::OnRoadFields;
use super::road::Road;
use super::tables::{MEMBERS, Setup};
use crate::layout::{PatchBlock, TubeBlock};

/// Lists the tubes on `road` that fit its `capacity`, and gives the number of all.
#[cube]
pub fn list_tubes<N: Size>(
    math: &Math,
    setup: &Setup,
    road: &Road<N>,
    list: OnRoadFields,
    capacity: u32,
    tables: &[u32],
    memory: &mut [u32],
) -> u32 {
    let (coarse_patches, fine_patches) =
        (PatchBlock::rows(setup.coarse), PatchBlock::rows(setup.fine));
    let tubes = TubeBlock::rows(setup.axial);
    let mut crossed = 0u32;
    for top in 0..setup.coarse_blocks {
        let mut coarse = (1u32 << min(setup.fine_blocks - top * MEMBERS, MEMBERS)) - 1;
        if setup.tests_all_tubes == 0 {
            coarse = road.patches_in(math, coarse_patches, tables, top);
        }
        while coarse != 0 {
            let middle = top * MEMBERS + coarse.trailing_zeros();
            coarse &= coarse - 1;
            let mut fine = (1u32 << min(setup.axial_blocks - middle * MEMBERS, MEMBERS)) - 1;
            if setup.tests_all_tubes == 0 {
                fine = road.patches_in(math, fine_patches, tables, middle);
            }
            while fine != 0 {
                let block = middle * MEMBERS + fine.trailing_zeros();
                fine &= fine - 1;
                let mut left = road.tubes_in(math, tubes, tables, block);
                let total = crossed + left.count_ones();
                // Four are written whether they are there or not, since a branch for each costs more.
                while crossed < total {
                    #[unroll]
                    for ahead in 0..4u32 {
                        let member = (left | (1u32 << (MEMBERS - 1))).trailing_zeros();
                        list.found.set(
                            memory,
                            min(crossed + ahead, capacity - 1),
                            tubes.id.at(member).get(tables, block),
                        );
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
    let list = bunch.memory.road;
    let mut earliest = words::<N>(NO_HIT);
    let mut latest = words::<N>(0);
    for row in range_stepped(0, tubes, lanes::count::<N>()) {
        let is_filled = lanes::is_filled::<N>(row, tubes);
        let own = select_many(
            is_filled,
            list.found.load::<N>(&*memory, row),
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
        list.found.store::<N>(memory, row, hit);
        list.time.store::<N>(memory, row, time);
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
        let time = list.time.get(&*memory, row);
        let hit = list.found.get(&*memory, row);
        list.found.set(memory, count, hit);
        count += u32::cast_from(time >= start && time - start <= setup.time_spread);
    }
    count
}

/// The earliest time from which the time spread holds the most of the hits.
#[cube]
fn fullest_start<N: Size>(setup: &Setup, list: OnRoadFields, tubes: u32, memory: &[u32]) -> u32 {
    let mut most = words::<N>(0);
    let mut best = words::<N>(NO_HIT);
    for row in range_stepped(0, tubes, lanes::count::<N>()) {
        let start = list.time.load::<N>(memory, row);
        let mut count = words::<N>(0);
        for other in 0..tubes {
            count += lanes::ones::<N>(
                (list.time.broadcast::<N>(memory, other) - start)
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
