//! Triplets: a hit on a pivot tube with hits on at least two of its neighbours.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, bits, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Team};

use super::group::{Bunch, NO_HIT};
use super::room::{ENTRY_HIT, ENTRY_TIME, FIRST_TIME, LAST_TIME, NEVER, RADIUS, TIME, X, Y};
use super::tables::Setup;

/// Fills the entries of one pivot row, and gives this member's count of those in the core.
#[cube]
pub fn make_triplets<N: Size>(
    team: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    list: Rows,
    tables: &[u32],
    input: &[u32],
    counters: &[Atomic<u32>],
    memory: &mut [u32],
) -> u32 {
    let entries = bunch.memory.entries;
    let mut counted = words::<N>(0);
    for row in range_stepped(list.start + team.first_row::<N>(), list.end, team.stride::<N>()) {
        let is_filled = lanes::rows::<N>(row, list.end + 1).less_than(&words::<N>(list.end));
        let pivot =
            select_many(is_filled, entries.load::<N>(&*memory, ENTRY_HIT, row), words::<N>(0));
        let (tube, time) =
            (bunch.tubes::<N>(input, pivot), bunch.memory.hits.gather::<N>(&*memory, TIME, pivot));
        let mut x = setup.place::<N>(tables, tube, 0u32);
        let mut y = setup.place::<N>(tables, tube, 1u32);
        let mut first = time + words::<N>(0);
        let mut last = time + words::<N>(0);
        let mut tubes = words::<N>(1);
        for link in 0..setup.links_per_tube {
            let neighbour = setup.link::<N>(tables, tube, link);
            let (hit, hit_time) = bunch.pick::<N>(setup, counters, &*memory, neighbour, time, time);
            let is_hit = hit.not_equal(&words::<N>(NO_HIT));
            x = select_many(is_hit, x + setup.place::<N>(tables, neighbour, 0u32), x);
            y = select_many(is_hit, y + setup.place::<N>(tables, neighbour, 1u32), y);
            first = select_many(is_hit, min(first, hit_time), first);
            last = max(last, hit_time);
            tubes += lanes::ones::<N>(is_hit);
        }
        let exists = is_filled.vec_and(tubes.greater_equal(&words::<N>(3)));
        let count = Floats::<N>::cast_from(tubes);
        let (mean_x, mean_y) = (math.div::<f32, N>(x, count), math.div::<f32, N>(y, count));
        entries.store::<N>(memory, ENTRY_TIME, row, time);
        entries.store::<N>(memory, FIRST_TIME, row, first);
        entries.store::<N>(memory, LAST_TIME, row, select_many(exists, last, words::<N>(NEVER)));
        entries.store::<N>(memory, X, row, bits::<N>(mean_x));
        entries.store::<N>(memory, Y, row, bits::<N>(mean_y));
        entries.store::<N>(
            memory,
            RADIUS,
            row,
            bits::<N>(math.sqrt::<f32, N>(math.norm_squared::<f32, N>(mean_x, mean_y))),
        );
        counted += lanes::ones::<N>(exists.vec_and(bunch.in_core::<N>(pivot)));
    }
    lanes::sum::<N>(counted)
}
