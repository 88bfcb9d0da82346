//! Half-skewlets: a hit in the lower row of a double layer, with one on a tube that it touches.

use hitcube_core::prelude::*;

use super::group::{Bunch, NO_HIT};
use super::memory::NEVER;
use super::tables::{SECTORS, Setup};
use crate::layout::SkewedPlace;

/// Stores each lane's value in every second row from `row`, since a hit's two entries stand side by side.
#[cube]
fn store_alternate<T: Scalar, N: Size>(
    column: Field<T, u32>,
    memory: &mut [u32],
    row: u32,
    values: Vector<T, N>,
) {
    let start = column.index(row) as usize;
    #[unroll]
    for lane in 0..N::value() {
        memory[start + 2 * lane] = u32::reinterpret(values.extract(lane));
    }
}

/// Fills the entries of one double layer, in the order of their hits, and gives this member's
/// count of those in the core.
#[cube]
pub fn make_halves<N: Size>(
    team: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    layer: u32,
    list: Rows,
    tables: &[u32],
    input: &[u32],
    counters: &[Atomic<u32>],
    memory: &mut [u32],
) -> u32 {
    let (entries, halves) = (bunch.memory.entries, bunch.memory.halves);
    let place = SkewedPlace::rows(setup.skewed_places);
    let mut counted = words::<N>(0);
    for row in
        range_stepped(list.start + 2 * team.first_row::<N>(), list.end, 2 * team.stride::<N>())
    {
        let rows = words::<N>(row) + (lanes::rows::<N>(0u32, lanes::count::<N>()) << words::<N>(1));
        let is_filled = rows.less_than(&words::<N>(list.end));
        let lower =
            entries.hit.gather::<N>(&*memory, select_many(is_filled, rows, words::<N>(row)));
        let (tube, time) =
            (bunch.tubes::<N>(input, lower), bunch.memory.hits.time.gather::<N>(&*memory, lower));
        let mut earlier = words::<N>(NO_HIT);
        let mut later = words::<N>(NO_HIT);
        for link in 0..2u32 {
            let (hit, _) = bunch.pick::<N>(
                setup,
                counters,
                &*memory,
                setup.link::<N>(tables, tube, link),
                time,
                time,
            );
            later = max(earlier, hit);
            earlier = min(earlier, hit);
        }
        for side in 0..2u32 {
            let picked = select_many(words::<N>(side).equal(&words::<N>(0)), earlier, later);
            let is_hit = is_filled.vec_and(picked.not_equal(&words::<N>(NO_HIT)));
            let upper = select_many(is_hit, picked, lower);
            let (other, other_time) = (
                bunch.tubes::<N>(input, upper),
                bunch.memory.hits.time.gather::<N>(&*memory, upper),
            );
            let u = math.number::<f32, N>(
                place.u.gather::<N>(tables, tube) + place.u.gather::<N>(tables, other),
            ) * 0.5f32;
            let low =
                max(place.low_z.gather::<N>(tables, tube), place.low_z.gather::<N>(tables, other));
            let high = min(
                place.high_z.gather::<N>(tables, tube),
                place.high_z.gather::<N>(tables, other),
            );
            let exists = is_hit.vec_and(low.less_equal(&high));
            let last_time = select_many(exists, max(time, other_time), words::<N>(NEVER));
            let sheet = words::<N>(layer * SECTORS) + place.sector.gather::<N>(tables, tube);
            let at = row + side;
            store_alternate::<u32, N>(entries.hit, memory, at, lower);
            store_alternate::<u32, N>(entries.time, memory, at, time);
            store_alternate::<u32, N>(entries.first_time, memory, at, min(time, other_time));
            store_alternate::<u32, N>(entries.last_time, memory, at, last_time);
            store_alternate::<u32, N>(halves.upper_hit, memory, at, upper);
            store_alternate::<f32, N>(halves.u, memory, at, u.lanes);
            store_alternate::<f32, N>(halves.low_z, memory, at, low);
            store_alternate::<f32, N>(halves.high_z, memory, at, high);
            store_alternate::<u32, N>(halves.sheet, memory, at, sheet);
            counted += lanes::ones::<N>(exists.vec_and(bunch.in_core::<N>(lower)));
        }
    }
    lanes::sum::<N>(counted)
}
