//! The skewlet nearest a road in each range, and the z that it measures.

use hitcube_core::prelude::*;

use super::axial::least_where;
use super::group::Bunch;
use super::road::{Road, groups};
use super::skewlets::crossing;
use super::tables::{ALL_BINS, BINS_PER_SHEET, MEMBERS, SECTORS, SHEETS, Setup};
use crate::config::{MAX_SLANT, MIN_OUTWARD, PATCH_SLACK, STEPS_PER_CM};
use crate::data::records::{NO_SKEWLET, SkewletRecord};
use crate::layout::{PatchBlock, Sheet};

/// An entry's number has fewer bits than this.
const ENTRY_BITS: u32 = 24;

type One = Const<1>;

const ALL_SHEETS: u32 = ALL_BINS / BINS_PER_SHEET;

/// A bit for each sheet that has skewlets, and is not all behind the road's origin.
#[cube]
pub fn sheets_to_test<N: Size>(
    plane: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    tables: &[u32],
    memory: &[u32],
) -> u32 {
    let (starts, patches) = (bunch.memory.bin_starts, PatchBlock::rows(setup.bins));
    let mut sheets = 0u32;
    for turn in range_stepped(0, ALL_SHEETS, plane.width) {
        let (sheet, has_sheet) = plane.row(turn, ALL_SHEETS);
        let first_bin = sheet * BINS_PER_SHEET;
        // A sheet is straight, so if both its ends are behind the origin, all of it is.
        let mut is_ahead = setup.tests_all_skewlets != 0;
        #[unroll]
        for end in 0..2u32 {
            let block = first_bin / MEMBERS + end * (BINS_PER_SHEET / MEMBERS - 1);
            let member = end * (MEMBERS - 1);
            let centre = Vec2::<One>::of(
                math,
                patches.x.at(member).broadcast::<One>(tables, block),
                patches.y.at(member).broadcast::<One>(tables, block),
            );
            let direction = Vec2::<One> {
                x: math.splat::<f32, One>(road.direction.x.lanes.extract(0usize)),
                y: math.splat::<f32, One>(road.direction.y.lanes.extract(0usize)),
            };
            let reach = direction.dot(centre) + patches.radius.at(member).get(tables, block);
            is_ahead |= reach.lanes.extract(0usize) > -PATCH_SLACK;
        }
        let has_skewlets =
            starts.get(memory, first_bin) < starts.get(memory, first_bin + BINS_PER_SHEET);
        sheets |= collective::ballot(plane, has_sheet & has_skewlets & is_ahead) << turn;
    }
    sheets
}

/// The skewlets of `sheet` that may be on the road.
#[cube]
fn rows_to_test<N: Size>(
    plane: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    sheet: u32,
    tables: &[u32],
    memory: &[u32],
) -> Rows {
    let (starts, first_bin) = (bunch.memory.bin_starts, sheet * BINS_PER_SHEET);
    let mut bins = 0xffff_ffffu32;
    if setup.tests_all_skewlets == 0 {
        let (patches, own) =
            (PatchBlock::rows(setup.bins), first_bin / MEMBERS + plane.rank / MEMBERS);
        bins = 0;
        for block in range_stepped(0, BINS_PER_SHEET / MEMBERS, groups(plane)) {
            bins |= road.patches_in(plane, math, patches, tables, own + block) << (block * MEMBERS);
        }
    }
    let mut rows = Rows { start: 0, end: 0 };
    if bins != 0 {
        rows.start = starts.get(memory, first_bin + bins.trailing_zeros());
        rows.end = starts.get(memory, first_bin + 32 - bins.leading_zeros());
    }
    rows
}

/// The row of the best skewlet of `range`, among the `sheets` to test: the nearest, in steps, and
/// then the one whose hits come first.
#[cube]
pub fn nearest_skewlet<N: Size>(
    plane: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    road: &Road<N>,
    range: u32,
    sheets: u32,
    tables: &[u32],
    memory: &[u32],
) -> u32 {
    let (skewlets, lanes) = (bunch.memory.skewlets, lanes::count::<N>());
    let mut best_key = words::<N>(NO_SKEWLET);
    let mut best_outer = words::<N>(NO_SKEWLET);
    let mut best_row = words::<N>(NO_SKEWLET);
    let mut left = sheets & (((1u32 << SECTORS) - 1) << (range * SECTORS));
    while left != 0 {
        let rows = rows_to_test::<N>(
            plane,
            math,
            setup,
            bunch,
            road,
            left.trailing_zeros(),
            tables,
            memory,
        );
        left &= left - 1;
        let first = select(rows.start < rows.end, rows.start / lanes * lanes, rows.end);
        for row in range_stepped(first + plane.first_row::<N>(), rows.end, plane.stride::<N>()) {
            let own = words::<N>(row) + lanes::rows::<N>(0u32, lanes);
            let position = Vec2::<N>::of(
                math,
                skewlets.x.load::<N>(memory, row),
                skewlets.y.load::<N>(memory, row),
            );
            let qualifies = (own - words::<N>(rows.start))
                .less_than(&words::<N>(rows.count()))
                .vec_and(
                    skewlets
                        .first_time
                        .load::<N>(memory, row)
                        .greater_equal(&words::<N>(road.last_time - setup.window)),
                )
                .vec_and(
                    skewlets
                        .last_time
                        .load::<N>(memory, row)
                        .less_equal(&words::<N>(road.first_time + setup.window)),
                )
                .vec_and(road.contains(position));
            let steps = (road.distance(position) * STEPS_PER_CM).or_zero(qualifies).lanes;
            let key = (Words::<N>::reinterpret(Vector::<i32, N>::cast_from(steps))
                << words::<N>(ENTRY_BITS))
                | skewlets.inner.load::<N>(memory, row);
            let outer = skewlets.outer.load::<N>(memory, row);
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
        best_key.equal(&words::<N>(least_where::<N>(plane, best_key, best_key.equal(&best_key))));
    least_where::<N>(
        plane,
        best_row,
        has_least_key.vec_and(best_outer.equal(&words::<N>(least_where::<N>(
            plane,
            best_outer,
            has_least_key,
        )))),
    )
}

/// The hits and the position of the skewlet in `row`.
#[cube]
pub fn describe_skewlet<N: Size>(
    math: &Math,
    bunch: &Bunch,
    road: &Road<N>,
    row: u32,
    tables: &[u32],
    memory: &[u32],
) -> SkewletRecord {
    let (entries, halves, sheets) =
        (bunch.memory.entries, bunch.memory.halves, Sheet::rows(SHEETS));
    let skewlet = bunch.memory.skewlets.get(memory, row);
    let (inner, outer, sheet) =
        (skewlet.inner, skewlet.outer, halves.sheet.get(memory, skewlet.inner));
    let (_, z) = crossing::<N>(
        math,
        halves,
        tables,
        memory,
        words::<N>(sheet),
        words::<N>(inner),
        words::<N>(outer),
    );
    // A slanted track meets the two double layers at different places along their rows.
    let tangent = Vec2::<N> {
        x: road.direction.x - road.curvature * skewlet.y,
        y: road.direction.y + road.curvature * skewlet.x,
    };
    let normal = Vec2::<N>::of(
        math,
        sheets.cos.broadcast::<N>(tables, sheet),
        sheets.sin.broadcast::<N>(tables, sheet),
    );
    let slant = normal.cross(tangent) / normal.dot(tangent).max(MIN_OUTWARD);
    let corrected_z =
        z - slant.max(-MAX_SLANT).min(MAX_SLANT) * sheets.z_per_slant.get(tables, sheet);
    SkewletRecord {
        inner_lower: bunch.first + entries.hit.get(memory, inner),
        inner_upper: bunch.first + halves.upper_hit.get(memory, inner),
        outer_lower: bunch.first + entries.hit.get(memory, outer),
        outer_upper: bunch.first + halves.upper_hit.get(memory, outer),
        x: skewlet.x,
        y: skewlet.y,
        z: corrected_z.lanes.extract(0usize),
    }
}
