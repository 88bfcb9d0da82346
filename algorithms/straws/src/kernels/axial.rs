//! The axial hits on a road.

use hitcube_core::prelude::*;

use super::group::{Bunch, NO_HIT};
use super::memory::OnRoadFields;
use super::road::{Road, groups, lowest_bits, take_bits};
use super::tables::{MEMBERS, Setup};
use crate::layout::{PatchBlock, TubeBlock};

/// Lists the tubes on `road` that fit its `capacity`, and gives the number of all. It is a
/// barrier for the `plane`.
#[cube]
pub fn list_tubes<N: Size>(
    plane: Team,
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
    plane.sync();
    for top in range_stepped(0, setup.coarse_blocks, groups(plane)) {
        let mut coarse =
            lowest_bits(min(setup.fine_blocks - top * MEMBERS, groups(plane) * MEMBERS));
        if setup.tests_all_tubes == 0 {
            let own = min(top + plane.rank / MEMBERS, setup.coarse_blocks - 1);
            coarse &= road.patches_in(plane, math, coarse_patches, tables, own);
        }
        while coarse != 0 {
            let first_middle = top * MEMBERS + coarse.trailing_zeros();
            let (bit, members, left) = take_bits(plane, coarse);
            coarse = left;
            let middle = top * MEMBERS + bit;
            let mut fine = members;
            if setup.tests_all_tubes == 0 {
                fine &= road.patches_in(plane, math, fine_patches, tables, middle);
            } else {
                fine &= lowest_bits(setup.axial_blocks - first_middle * MEMBERS);
            }
            while fine != 0 {
                let (bit, members, left) = take_bits(plane, fine);
                fine = left;
                let block = collective::shuffle(plane, middle, bit) * MEMBERS + bit % MEMBERS;
                let found = road.tubes_in(plane, math, tubes, tables, block) & members;
                append(plane, list, crossed, capacity, found, tubes.id, block, tables, memory);
                crossed += found.count_ones();
            }
        }
    }
    plane.sync();
    crossed
}

/// Lists the `ids` of the `found` tubes of each group's `block`, from the row `first` on.
#[cube]
fn append(
    plane: Team,
    list: OnRoadFields,
    first: u32,
    capacity: u32,
    found: u32,
    ids: ArrayField<u32, u32>,
    block: u32,
    tables: &[u32],
    memory: &mut [u32],
) {
    if comptime![plane.width == 1] {
        let mut left = found;
        // Four are written whether they are there or not, since a branch for each costs more.
        for row in range_stepped(first, first + found.count_ones(), 4u32) {
            #[unroll]
            for ahead in 0..4u32 {
                let member = (left | (1u32 << (MEMBERS - 1))).trailing_zeros();
                list.found.set(
                    memory,
                    min(row + ahead, capacity - 1),
                    ids.at(member).get(tables, block),
                );
                left &= left - 1;
            }
        }
    } else {
        let row = first + collective::votes_before(plane, found);
        if ((found >> plane.rank) & 1 != 0) & (row < capacity) {
            list.found.set(memory, row, ids.at(plane.rank % MEMBERS).get(tables, block));
        }
    }
}

/// Replaces the first `tubes` of `list` by their hits, and gives the number of those. A barrier
/// must come before they are read.
#[cube]
pub fn pick_hits<N: Size>(
    plane: Team,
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
    for row in range_stepped(plane.first_row::<N>(), tubes, plane.stride::<N>()) {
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
    let mut start = collective::least(plane, lanes::least::<N>(earliest));
    let is_too_late = start != NO_HIT && lanes::greatest::<N>(latest) > start + setup.time_spread;
    if collective::ballot(plane, is_too_late) != 0 {
        plane.sync();
        start = fullest_start::<N>(plane, setup, list, tubes, &*memory);
    }
    let mut count = 0u32;
    for turn in range_stepped(0, tubes, plane.width) {
        let (row, has_row) = plane.row(turn, tubes);
        let mut time = 0u32;
        let mut hit = 0u32;
        if has_row {
            time = list.time.get(&*memory, row);
            hit = list.found.get(&*memory, row);
        }
        let is_kept = (time >= start) & (time - start <= setup.time_spread);
        plane.sync();
        let kept = collective::count(plane, is_kept);
        // A lone thread writes any hit, and saves a branch: the next overwrites it.
        if comptime![plane.width == 1].runtime() || is_kept {
            list.found.set(memory, count + kept.before, hit);
        }
        count += kept.total;
    }
    count
}

/// The earliest time from which the time spread holds the most of the hits.
#[cube]
fn fullest_start<N: Size>(
    plane: Team,
    setup: &Setup,
    list: OnRoadFields,
    tubes: u32,
    memory: &[u32],
) -> u32 {
    let mut most = words::<N>(0);
    let mut best = words::<N>(NO_HIT);
    for row in range_stepped(plane.first_row::<N>(), tubes, plane.stride::<N>()) {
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
    least_where::<N>(
        plane,
        best,
        most.equal(&words::<N>(collective::greatest(plane, lanes::greatest::<N>(most)))),
    )
}

/// The least of `values` in the `plane`'s lanes of `mask`.
#[cube]
pub fn least_where<N: Size>(plane: Team, values: Words<N>, mask: Mask<N>) -> u32 {
    collective::least(plane, lanes::least::<N>(select_many(mask, values, words::<N>(NO_HIT))))
}
