//! The skewlet nearest a road in each range, and the z that it measures.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, floats, from_bits, words};
use hitcube_core::maths::Math;
use hitcube_core::team::Rows;

use super::axial::least_where;
use super::group::Bunch;
use super::road::Road;
use super::room::*;
use super::skewlets::crossing;
use super::tables::{
    BINS_PER_SHEET, BLOCK_WORDS, COS, MEMBERS, SECTORS, SIN, Setup, Z_PER_SLANT, of_sheet,
};
use crate::config::{MAX_SLANT, MIN_OUTWARD, PATCH_SLACK, STEPS_PER_CM};

pub const NO_SKEWLET: u32 = u32::MAX;
/// An entry's number has fewer bits than this.
const ENTRY_BITS: u32 = 24;

/// The skewlets of `sheet` that may be on the road.
#[cube]
fn rows_to_test<N: Size>(
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    sheet: u32,
    tables: &[u32],
    memory: &[u32],
) -> Rows {
    let (starts, first_bin) = (bunch.memory.bin_starts, sheet * BINS_PER_SHEET);
    let mut rows = Rows {
        start: memory[starts.at(0u32, first_bin)],
        end: memory[starts.at(0u32, first_bin + BINS_PER_SHEET)],
    };
    if setup.tests_all_skewlets == 0 && rows.start < rows.end {
        let first_block = setup.bins + first_bin / MEMBERS * BLOCK_WORDS;
        // A sheet is straight, so if both its ends are behind the origin, all of it is.
        let mut is_ahead = false;
        #[unroll]
        for end in 0..2u32 {
            let at = (first_block
                + end * ((BINS_PER_SHEET / MEMBERS - 1) * BLOCK_WORDS + MEMBERS - 1))
                as usize;
            let ahead = road.ahead(
                math,
                from_bits::<N>(words::<N>(tables[at])),
                from_bits::<N>(words::<N>(tables[at + MEMBERS as usize])),
            );
            is_ahead |= ahead.extract(0usize) + f32::reinterpret(tables[at + 2 * MEMBERS as usize])
                > -PATCH_SLACK;
        }
        let mut bins = 0u32;
        if is_ahead {
            for block in 0..BINS_PER_SHEET / MEMBERS {
                bins |= road.members(math, tables, first_block + block * BLOCK_WORDS, true)
                    << (block * MEMBERS);
            }
        }
        rows.end = rows.start;
        if bins != 0 {
            rows.start = memory[starts.at(0u32, first_bin + bins.trailing_zeros())];
            rows.end = memory[starts.at(0u32, first_bin + 32 - bins.leading_zeros())];
        }
    }
    rows
}

/// The row of the best skewlet of `range`: the nearest, in steps, and then the one whose hits come first.
#[cube]
pub fn nearest_skewlet<N: Size>(
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    range: u32,
    tables: &[u32],
    memory: &[u32],
) -> u32 {
    let (skewlets, lanes) = (bunch.memory.skewlets, lanes::count::<N>());
    let mut best_key = words::<N>(NO_SKEWLET);
    let mut best_outer = words::<N>(NO_SKEWLET);
    let mut best_row = words::<N>(NO_SKEWLET);
    for sheet in range * SECTORS..(range + 1) * SECTORS {
        let rows = rows_to_test::<N>(math, setup, bunch, road, sheet, tables, memory);
        for row in range_stepped(
            select(rows.start < rows.end, rows.start / lanes * lanes, rows.end),
            rows.end,
            lanes,
        ) {
            let own = words::<N>(row) + lanes::rows::<N>(0u32, lanes);
            let (x, y) = (
                skewlets.load_floats::<N>(memory, X, row),
                skewlets.load_floats::<N>(memory, Y, row),
            );
            let qualifies = (own - words::<N>(rows.start))
                .less_than(&words::<N>(rows.count()))
                .vec_and(
                    skewlets
                        .load::<N>(memory, FIRST_TIME, row)
                        .greater_equal(&words::<N>(road.last_time - setup.window)),
                )
                .vec_and(
                    skewlets
                        .load::<N>(memory, LAST_TIME, row)
                        .less_equal(&words::<N>(road.first_time + setup.window)),
                )
                .vec_and(road.holds(math, x, y));
            let steps = select_many(
                qualifies,
                math.scale::<f32, N>(road.distance(math, x, y), STEPS_PER_CM),
                floats::<N>(0.0),
            );
            let key = (Words::<N>::reinterpret(Vector::<i32, N>::cast_from(steps))
                << words::<N>(ENTRY_BITS))
                | skewlets.load::<N>(memory, INNER_HALF, row);
            let outer = skewlets.load::<N>(memory, OUTER_HALF, row);
            let is_better = qualifies.vec_and(
                key.less_than(&best_key)
                    .or(key.equal(&best_key).vec_and(outer.less_than(&best_outer))),
            );
            best_key = select_many(is_better, key, best_key);
            best_outer = select_many(is_better, outer, best_outer);
            best_row = select_many(is_better, own, best_row);
        }
    }
    let has_least_key =
        best_key.equal(&words::<N>(least_where::<N>(best_key, best_key.equal(&best_key))));
    least_where::<N>(
        best_row,
        has_least_key
            .vec_and(best_outer.equal(&words::<N>(least_where::<N>(best_outer, has_least_key)))),
    )
}

/// Writes the hits and the position of the skewlet in `row` to `records`, from `at`.
#[cube]
pub fn write_skewlet<N: Size>(
    math: &Math,
    bunch: &Bunch,
    road: &Road<N>,
    row: u32,
    tables: &[u32],
    memory: &[u32],
    records: &mut [u32],
    at: usize,
) {
    let (entries, skewlets) = (bunch.memory.entries, bunch.memory.skewlets);
    let (inner, outer) =
        (memory[skewlets.at(INNER_HALF, row)], memory[skewlets.at(OUTER_HALF, row)]);
    let (x, y, sheet) = (
        skewlets.spread_float::<N>(memory, X, row),
        skewlets.spread_float::<N>(memory, Y, row),
        entries.spread::<N>(memory, SHEET, inner),
    );
    let (_, z) =
        crossing::<N>(math, entries, tables, memory, sheet, words::<N>(inner), words::<N>(outer));
    // A slanted track meets the two double layers at different places along their rows.
    let (dx, dy) = (
        road.direction_x - math.mul::<f32, N>(road.curvature, y),
        road.direction_y + math.mul::<f32, N>(road.curvature, x),
    );
    let (sin, cos) = (of_sheet::<N>(tables, sheet, SIN), of_sheet::<N>(tables, sheet, COS));
    let slant = math.div::<f32, N>(
        math.cross::<f32, N>(cos, sin, dx, dy),
        max(math.dot::<f32, N>(cos, sin, dx, dy), floats::<N>(MIN_OUTWARD)),
    );
    let held = min(max(slant, floats::<N>(-MAX_SLANT)), floats::<N>(MAX_SLANT));
    let corrected = z - math.mul::<f32, N>(held, of_sheet::<N>(tables, sheet, Z_PER_SLANT));
    records[at] = bunch.first + memory[entries.at(ENTRY_HIT, inner)];
    records[at + 1] = bunch.first + memory[entries.at(UPPER_HIT, inner)];
    records[at + 2] = bunch.first + memory[entries.at(ENTRY_HIT, outer)];
    records[at + 3] = bunch.first + memory[entries.at(UPPER_HIT, outer)];
    records[at + 4] = memory[skewlets.at(X, row)];
    records[at + 5] = memory[skewlets.at(Y, row)];
    records[at + 6] = u32::reinterpret(corrected.extract(0usize));
}
