//! Triplets: a hit on a pivot tube with hits on at least two of its neighbours.

use hitcube_core::prelude::*;

use super::group::{Bunch, NO_HIT};
use super::memory::NEVER;
use super::tables::Setup;
use crate::layout::AxialPlace;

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
    let (entries, triplets) = (bunch.memory.entries, bunch.memory.triplets);
    let place = AxialPlace::rows(setup.axial_places);
    let mut counted = words::<N>(0);
    for row in range_stepped(list.start + team.first_row::<N>(), list.end, team.stride::<N>()) {
        let is_filled = lanes::is_filled::<N>(row, list.end);
        let pivot = select_many(is_filled, entries.hit.load::<N>(&*memory, row), words::<N>(0));
        let (tube, time) =
            (bunch.tubes::<N>(input, pivot), bunch.memory.hits.time.gather::<N>(&*memory, pivot));
        let mut x = place.x.gather::<N>(tables, tube);
        let mut y = place.y.gather::<N>(tables, tube);
        let mut first = time + words::<N>(0);
        let mut last = time + words::<N>(0);
        let mut tubes = words::<N>(1);
        for link in 0..setup.links_per_tube {
            let neighbour = setup.link::<N>(tables, tube, link);
            let (hit, hit_time) = bunch.pick::<N>(setup, counters, &*memory, neighbour, time, time);
            let is_hit = hit.not_equal(&words::<N>(NO_HIT));
            x = select_many(is_hit, x + place.x.gather::<N>(tables, neighbour), x);
            y = select_many(is_hit, y + place.y.gather::<N>(tables, neighbour), y);
            first = select_many(is_hit, min(first, hit_time), first);
            last = max(last, hit_time);
            tubes += lanes::ones::<N>(is_hit);
        }
        let exists = is_filled.vec_and(tubes.greater_equal(&words::<N>(3)));
        let count = math.number::<f32, N>(Floats::<N>::cast_from(tubes));
        let sum = Vec2::<N>::of(math, x, y);
        let mean = Vec2::<N> { x: sum.x / count, y: sum.y / count };
        entries.time.store::<N>(memory, row, time);
        entries.first_time.store::<N>(memory, row, first);
        entries.last_time.store::<N>(memory, row, select_many(exists, last, words::<N>(NEVER)));
        triplets.x.store::<N>(memory, row, mean.x.lanes);
        triplets.y.store::<N>(memory, row, mean.y.lanes);
        triplets.radius.store::<N>(memory, row, mean.norm().lanes);
        counted += lanes::ones::<N>(exists.vec_and(bunch.in_core::<N>(pivot)));
    }
    lanes::sum::<N>(counted)
}
