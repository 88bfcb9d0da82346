//! Candidates: two triplets that agree in time and azimuth, and their circle.

use hitcube_core::prelude::*;

use super::group::{Bunch, Lists};
use super::memory::NEVER;
use super::skewlets::{agree_in_time, near_in_time};
use super::tables::{PairCuts, Setup};
use crate::data::records::StepCounts;
use crate::layout::FIRST_PIVOT;

/// Goes through this plane's share of the core, and gives the number of its candidates. Those
/// that fit `capacity` are listed from `first_slot`, in the order of the output, and counted by pair.
#[cube]
pub fn list_candidates<N: Size>(
    team: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    lists: &Lists,
    first_slot: u32,
    capacity: u32,
    tables: &[u32],
    memory: &mut [u32],
    counts: &mut [u32],
) -> u32 {
    let (entries, candidates, own) =
        (bunch.memory.entries, bunch.memory.candidates, team.planes().share(bunch.core));
    let plane = team.plane();
    let (triplets, cuts) = (bunch.memory.triplets, PairCuts::rows(0u32));
    let (inner_row, middle_row, outer_row) =
        (lists.of(FIRST_PIVOT), lists.of(FIRST_PIVOT + 1), lists.of(FIRST_PIVOT + 2));
    let mut middle_from = middle_row.start;
    let mut outer_from = outer_row.start;
    let mut slot = first_slot;
    for turn in range_stepped(own.start, own.end, plane.width) {
        let (hit, has_hit) = plane.row(turn, own.end);
        let entry = bunch.memory.hits.entry.get(&*memory, hit);
        let is_inner = has_hit
            && entry - inner_row.start < middle_row.end - inner_row.start
            && entries.last_time.get(&*memory, entry) != NEVER;
        let mut inners = collective::ballot(plane, is_inner);
        while inners != 0 {
            let inner = collective::shuffle(plane, entry, inners.trailing_zeros());
            inners &= inners - 1;
            let position = Vec2::<N>::of(
                math,
                triplets.x.broadcast::<N>(&*memory, inner),
                triplets.y.broadcast::<N>(&*memory, inner),
            );
            let is_middle = u32::cast_from(inner >= middle_row.start);
            for pair in 2 * is_middle..2 + is_middle {
                let list = Rows {
                    start: select(pair == 0, middle_from, outer_from),
                    end: select(pair == 0, middle_row.end, outer_row.end),
                };
                let near = near_in_time(
                    plane.stride::<N>(),
                    setup,
                    entries,
                    &*memory,
                    list,
                    inner,
                    Rows { start: list.start, end: list.start },
                );
                middle_from = select(pair == 0, near.start, middle_from);
                outer_from = select(pair == 0, outer_from, near.start);
                let least = math.number::<f32, N>(triplets.radius.broadcast::<N>(&*memory, inner))
                    * cuts.min_cosine.get(tables, pair);
                for first in range_stepped(near.start, near.end, plane.stride::<N>()) {
                    let (row, has_row) = plane.row(first, list.end);
                    let other = Vec2::<N>::of(
                        math,
                        triplets.x.load::<N>(&*memory, row),
                        triplets.y.load::<N>(&*memory, row),
                    );
                    let other_radius =
                        math.number::<f32, N>(triplets.radius.load::<N>(&*memory, row));
                    let is_near = position.dot(other).greater_equal(least * other_radius);
                    let passes =
                        is_near.vec_and(agree_in_time::<N>(setup, entries, &*memory, inner, row));
                    let own_bits = select(has_row, lanes::as_bits::<N>(passes), 0u32);
                    let others = collective::count(plane, own_bits != 0);
                    let mut left = own_bits;
                    let mut own_slot = slot + others.before;
                    while left != 0 {
                        if own_slot < capacity {
                            candidates.inner.set(memory, own_slot, inner);
                            candidates.outer.set(memory, own_slot, row + left.trailing_zeros());
                            candidates.pair.set(memory, own_slot, pair);
                            counts[StepCounts::rows(0u32).candidates.at(pair).index(0u32)
                                as usize] += 1;
                        }
                        own_slot += 1;
                        left &= left - 1;
                    }
                    slot = if comptime![plane.width == 1] { own_slot } else { slot + others.total };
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
    let (triplets, candidates) = (bunch.memory.triplets, bunch.memory.candidates);
    for row in range_stepped(team.first_row::<N>(), count, team.stride::<N>()) {
        let rows = lanes::rows::<N>(row, count);
        let (inner, outer) = (
            candidates.inner.gather::<N>(&*memory, rows),
            candidates.outer.gather::<N>(&*memory, rows),
        );
        let p = Vec2::<N>::of(
            math,
            triplets.x.gather::<N>(&*memory, inner),
            triplets.y.gather::<N>(&*memory, inner),
        );
        let q = Vec2::<N>::of(
            math,
            triplets.x.gather::<N>(&*memory, outer),
            triplets.y.gather::<N>(&*memory, outer),
        );
        let (p2, q2) = (p.norm_squared(), q.norm_squared());
        let tangent = Vec2::<N> { x: p.x * q2 - q.x * p2, y: p.y * q2 - q.y * p2 };
        let length = tangent.norm().max(1e-10f32);
        let direction = Vec2::<N> { x: tangent.x / length, y: tangent.y / length };
        let offset = direction.cross(q);
        let curvature = (offset + offset) / q2.max(1e-10f32);
        candidates.direction_x.store::<N>(memory, row, direction.x.lanes);
        candidates.direction_y.store::<N>(memory, row, direction.y.lanes);
        candidates.curvature.store::<N>(memory, row, curvature.lanes);
    }
}
