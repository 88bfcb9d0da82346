//! Half-skewlets: a hit in the lower row of a double layer, with one on a tube that it touches.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, bits, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Team};

use super::group::{Bunch, NO_HIT};
use super::room::{
    Columns, ENTRY_HIT, ENTRY_TIME, FIRST_TIME, HIGH_Z, LAST_TIME, LOW_Z, NEVER, SHEET, TIME, U,
    UPPER_HIT,
};
use super::tables::{SECTORS, Setup};

/// Stores a value for each of the lanes' two entries, which stand side by side from `row`.
#[cube]
fn store_both<N: Size>(
    entries: Columns,
    memory: &mut [u32],
    column: u32,
    row: u32,
    side: u32,
    values: Words<N>,
) {
    let start = entries.at(column, row + side);
    #[unroll]
    for lane in 0..N::value() {
        memory[start + 2 * lane] = values.extract(lane);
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
    let entries = bunch.memory.entries;
    let mut counted = words::<N>(0);
    for row in
        range_stepped(list.start + 2 * team.first_row::<N>(), list.end, 2 * team.stride::<N>())
    {
        let rows = words::<N>(row) + (lanes::rows::<N>(0u32, lanes::count::<N>()) << words::<N>(1));
        let is_filled = rows.less_than(&words::<N>(list.end));
        let lower =
            entries.gather::<N>(&*memory, ENTRY_HIT, select_many(is_filled, rows, words::<N>(row)));
        let (tube, time) =
            (bunch.tubes::<N>(input, lower), bunch.memory.hits.gather::<N>(&*memory, TIME, lower));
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
                bunch.memory.hits.gather::<N>(&*memory, TIME, upper),
            );
            let u = math.scale::<f32, N>(
                setup.place::<N>(tables, tube, 0u32) + setup.place::<N>(tables, other, 0u32),
                0.5f32,
            );
            let low =
                max(setup.place::<N>(tables, tube, 1u32), setup.place::<N>(tables, other, 1u32));
            let high =
                min(setup.place::<N>(tables, tube, 2u32), setup.place::<N>(tables, other, 2u32));
            let exists = is_hit.vec_and(low.less_equal(&high));
            store_both::<N>(entries, memory, ENTRY_HIT, row, side, lower);
            store_both::<N>(entries, memory, UPPER_HIT, row, side, upper);
            store_both::<N>(entries, memory, ENTRY_TIME, row, side, time);
            store_both::<N>(entries, memory, FIRST_TIME, row, side, min(time, other_time));
            store_both::<N>(
                entries,
                memory,
                LAST_TIME,
                row,
                side,
                select_many(exists, max(time, other_time), words::<N>(NEVER)),
            );
            store_both::<N>(entries, memory, U, row, side, bits::<N>(u));
            store_both::<N>(entries, memory, LOW_Z, row, side, bits::<N>(low));
            store_both::<N>(entries, memory, HIGH_Z, row, side, bits::<N>(high));
            store_both::<N>(
                entries,
                memory,
                SHEET,
                row,
                side,
                words::<N>(layer * SECTORS)
                    + Words::<N>::cast_from(setup.place::<N>(tables, tube, 3u32)),
            );
            counted += lanes::ones::<N>(exists.vec_and(bunch.in_core::<N>(lower)));
        }
    }
    lanes::sum::<N>(counted)
}
