//! Candidates: two triplets that agree in time and azimuth, and their circle.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, bits, floats, from_bits, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Team};

use super::group::{Bunch, Lists};
use super::room::*;
use super::skewlets::{agree_in_time, near_in_time};
use super::tables::{MIN_COSINE, Setup};
use crate::layout::FIRST_PIVOT;

/// Goes through this member's share of the core, and gives the number of its candidates. Those
/// that have room are listed from `first_slot`, in the order of the output, and counted by pair.
#[cube]
pub fn list_candidates<N: Size>(
    team: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    lists: &Lists,
    first_slot: u32,
    room: u32,
    tables: &[u32],
    memory: &mut [u32],
    counts: &mut [u32],
    first_count: u32,
) -> u32 {
    let (entries, candidates, own) =
        (bunch.memory.entries, bunch.memory.candidates, team.share(bunch.core));
    let (inner_row, middle_row, outer_row) =
        (lists.of(FIRST_PIVOT), lists.of(FIRST_PIVOT + 1), lists.of(FIRST_PIVOT + 2));
    let mut middle_from = middle_row.start;
    let mut outer_from = outer_row.start;
    let mut slot = first_slot;
    for hit in own.start..own.end {
        let inner = memory[bunch.memory.hits.at(ENTRY, hit)];
        if inner - inner_row.start < middle_row.end - inner_row.start
            && memory[entries.at(LAST_TIME, inner)] != NEVER
        {
            let (x, y) = (
                entries.spread_float::<N>(&*memory, X, inner),
                entries.spread_float::<N>(&*memory, Y, inner),
            );
            let is_middle = u32::cast_from(inner >= middle_row.start);
            for pair in 2 * is_middle..2 + is_middle {
                let list = Rows {
                    start: select(pair == 0, middle_from, outer_from),
                    end: select(pair == 0, middle_row.end, outer_row.end),
                };
                let near = near_in_time::<N>(
                    setup,
                    entries,
                    &*memory,
                    list,
                    inner,
                    Rows { start: list.start, end: list.start },
                );
                middle_from = select(pair == 0, near.start, middle_from);
                outer_from = select(pair == 0, outer_from, near.start);
                let least = math.mul::<f32, N>(
                    from_bits::<N>(words::<N>(tables[(MIN_COSINE + pair) as usize])),
                    entries.spread_float::<N>(&*memory, RADIUS, inner),
                );
                for row in range_stepped(near.start, near.end, lanes::count::<N>()) {
                    let dot = math.dot::<f32, N>(
                        x,
                        y,
                        entries.load_floats::<N>(&*memory, X, row),
                        entries.load_floats::<N>(&*memory, Y, row),
                    );
                    let is_near = dot.greater_equal(
                        &math.mul::<f32, N>(least, entries.load_floats::<N>(&*memory, RADIUS, row)),
                    );
                    let mut left = lanes::as_bits::<N>(
                        is_near.vec_and(agree_in_time::<N>(setup, entries, &*memory, inner, row)),
                    );
                    while left != 0 {
                        if slot < room {
                            memory[candidates.at(INNER_TRIPLET, slot)] = inner;
                            memory[candidates.at(OUTER_TRIPLET, slot)] =
                                row + left.trailing_zeros();
                            memory[candidates.at(PAIR, slot)] = pair;
                            counts[(first_count + pair) as usize] += 1;
                        }
                        slot += 1;
                        left &= left - 1;
                    }
                }
            }
        }
    }
    slot - first_slot
}

/// The circle through the origin and both triplets, in a form that holds for a straight line.
#[cube]
pub fn make_circles<N: Size>(
    team: Team,
    math: &Math,
    bunch: &Bunch,
    count: u32,
    memory: &mut [u32],
) {
    let (entries, candidates) = (bunch.memory.entries, bunch.memory.candidates);
    for row in range_stepped(team.first_row::<N>(), count, team.stride::<N>()) {
        let rows = lanes::rows::<N>(row, count);
        let (inner, outer) = (
            candidates.gather::<N>(&*memory, INNER_TRIPLET, rows),
            candidates.gather::<N>(&*memory, OUTER_TRIPLET, rows),
        );
        let (px, py) = (
            entries.gather_floats::<N>(&*memory, X, inner),
            entries.gather_floats::<N>(&*memory, Y, inner),
        );
        let (qx, qy) = (
            entries.gather_floats::<N>(&*memory, X, outer),
            entries.gather_floats::<N>(&*memory, Y, outer),
        );
        let (p2, q2) = (math.norm_squared::<f32, N>(px, py), math.norm_squared::<f32, N>(qx, qy));
        let (x, y) = (math.cross::<f32, N>(px, qx, p2, q2), math.cross::<f32, N>(py, qy, p2, q2));
        let length =
            max(math.sqrt::<f32, N>(math.norm_squared::<f32, N>(x, y)), floats::<N>(1e-10));
        let (direction_x, direction_y) =
            (math.div::<f32, N>(x, length), math.div::<f32, N>(y, length));
        let aside = math.cross::<f32, N>(direction_x, direction_y, qx, qy);
        candidates.store::<N>(memory, DIRECTION_X, row, bits::<N>(direction_x));
        candidates.store::<N>(memory, DIRECTION_Y, row, bits::<N>(direction_y));
        candidates.store::<N>(
            memory,
            CURVATURE,
            row,
            bits::<N>(math.div::<f32, N>(aside + aside, max(q2, floats::<N>(1e-10)))),
        );
    }
}
