//! Skewlets: two halves in neighbouring double layers whose lines cross inside the detector.
//!
//! A cheap pass lists the pairs, so that the lanes of the closest-approach pass are full. That
//! one counts each bin, and a last pass puts the skewlets in their bins.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, Words, bits, floats, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Counter, Rows, Team};

use super::group::Bunch;
use super::room::*;
use super::tables::{
    ALL_BINS, BINS_PER_SHEET, COS, SECTORS, SIN, Setup, V, Z_PER_OFFSET, of_sheet,
};
use crate::data::tubes::MIDDLE_Z;

const NO_BIN: u32 = u32::MAX;

/// The vectors of `list` whose entries may be within a window of `entry`. Their first row
/// starts a vector, and lanes past the list's end agree with nothing.
#[cube]
pub fn near_in_time<N: Size>(
    setup: &Setup,
    entries: Columns,
    memory: &[u32],
    list: Rows,
    entry: u32,
    earlier: Rows,
) -> Rows {
    let time = memory[entries.at(ENTRY_TIME, entry)];
    let lanes = lanes::count::<N>();
    let mut start = earlier.start;
    while start + lanes < list.end
        && memory[entries.at(ENTRY_TIME, start + lanes - 1)] + setup.window < time
    {
        start += lanes;
    }
    let mut end = max(earlier.end, start);
    while end < list.end && memory[entries.at(ENTRY_TIME, end)] <= time + setup.window {
        end += lanes;
    }
    Rows { start, end }
}

/// The lanes from `row` whose entry agrees in time with `entry`.
#[cube]
pub fn agree_in_time<N: Size>(
    setup: &Setup,
    entries: Columns,
    memory: &[u32],
    entry: u32,
    row: u32,
) -> Mask<N> {
    let first = min(
        entries.spread::<N>(memory, FIRST_TIME, entry),
        entries.load::<N>(memory, FIRST_TIME, row),
    );
    let last = max(
        entries.spread::<N>(memory, LAST_TIME, entry),
        entries.load::<N>(memory, LAST_TIME, row),
    );
    (last - first).less_equal(&words::<N>(setup.window))
}

/// Lists the pairs of two layers, in no order, and gives this member's count of those in the core.
#[cube]
pub fn list_pairs<N: Size>(
    team: Team,
    setup: &Setup,
    bunch: &Bunch,
    inners: Rows,
    outers: Rows,
    listed: &Counter,
    memory: &mut [u32],
) -> u32 {
    let (entries, pairs, own) = (bunch.memory.entries, bunch.memory.pairs, team.share(inners));
    let mut counted = 0u32;
    let mut near = Rows { start: outers.start, end: outers.start };
    for inner in own.start..own.end {
        if memory[entries.at(LAST_TIME, inner)] != NEVER {
            let now = near_in_time::<N>(setup, entries, &*memory, outers, inner, near);
            near.start = now.start;
            near.end = now.end;
            let (u, sheet) = (
                entries.spread_float::<N>(&*memory, U, inner),
                entries.spread::<N>(&*memory, SHEET, inner) + words::<N>(SECTORS),
            );
            let is_counted = u32::cast_from(
                bunch.in_core::<N>(entries.spread::<N>(&*memory, ENTRY_HIT, inner)).extract(0usize),
            );
            for row in range_stepped(now.start, now.end, lanes::count::<N>()) {
                let is_near = (u - entries.load_floats::<N>(&*memory, U, row))
                    .abs()
                    .less_equal(&floats::<N>(setup.max_skewlet_offset));
                let passes = is_near
                    .vec_and(entries.load::<N>(&*memory, SHEET, row).equal(&sheet))
                    .vec_and(agree_in_time::<N>(setup, entries, &*memory, inner, row));
                let mut left = lanes::as_bits::<N>(passes);
                if left != 0 {
                    let count = left.count_ones();
                    let first = listed.take(count);
                    counted += is_counted * count;
                    for slot in first..min(first + count, pairs.rows) {
                        memory[pairs.at(INNER_HALF, slot)] = inner;
                        memory[pairs.at(OUTER_HALF, slot)] = row + left.trailing_zeros();
                        left &= left - 1;
                    }
                }
            }
        }
    }
    counted
}

/// Where the lines of two halves cross: along their row, and in z.
#[cube]
pub fn crossing<N: Size>(
    math: &Math,
    entries: Columns,
    tables: &[u32],
    memory: &[u32],
    sheet: Words<N>,
    inner: Words<N>,
    outer: Words<N>,
) -> (Floats<N>, Floats<N>) {
    let (inner_u, outer_u) = (
        entries.gather_floats::<N>(memory, U, inner),
        entries.gather_floats::<N>(memory, U, outer),
    );
    let z = floats::<N>(comptime![MIDDLE_Z as f32])
        + math.mul::<f32, N>(outer_u - inner_u, of_sheet::<N>(tables, sheet, Z_PER_OFFSET));
    (math.scale::<f32, N>(inner_u + outer_u, 0.5f32), z)
}

/// Makes skewlets of the first `pair_count` pairs, by bin, and adds this member's count of those
/// in the core to `counts`, by range. It is a barrier.
#[cube]
pub fn make_skewlets<N: Size>(
    team: Team,
    math: &Math,
    setup: &Setup,
    bunch: &Bunch,
    pair_count: u32,
    tables: &[u32],
    counters: &mut [Atomic<u32>],
    memory: &mut [u32],
    counts: &mut [u32],
    first_count: u32,
) {
    let (entries, pairs, skewlets) =
        (bunch.memory.entries, bunch.memory.pairs, bunch.memory.skewlets);
    let bin_counters = bunch.counters + setup.tubes;
    for row in range_stepped(team.first_row::<N>(), pair_count, team.stride::<N>()) {
        let is_filled = lanes::rows::<N>(row, pair_count + 1).less_than(&words::<N>(pair_count));
        let inner = select_many(
            is_filled,
            pairs.load::<N>(&*memory, INNER_HALF, row),
            pairs.spread::<N>(&*memory, INNER_HALF, row),
        );
        let outer = select_many(
            is_filled,
            pairs.load::<N>(&*memory, OUTER_HALF, row),
            pairs.spread::<N>(&*memory, OUTER_HALF, row),
        );
        let sheet = entries.gather::<N>(&*memory, SHEET, inner);
        let (u, z) = crossing::<N>(math, entries, tables, &*memory, sheet, inner, outer);
        let low = max(
            entries.gather_floats::<N>(&*memory, LOW_Z, inner),
            entries.gather_floats::<N>(&*memory, LOW_Z, outer),
        );
        let high = min(
            entries.gather_floats::<N>(&*memory, HIGH_Z, inner),
            entries.gather_floats::<N>(&*memory, HIGH_Z, outer),
        );
        let margin = floats::<N>(setup.skewlet_margin);
        let crosses = is_filled
            .vec_and(z.greater_equal(&(low - margin)))
            .vec_and(z.less_equal(&(high + margin)));
        let along = math.scale::<f32, N>(u - floats::<N>(setup.first_bin_u), setup.bins_per_cm);
        let bin = sheet * words::<N>(BINS_PER_SHEET)
            + min(
                Words::<N>::cast_from(max(along, floats::<N>(0.0))),
                words::<N>(BINS_PER_SHEET - 1),
            );
        pairs.store::<N>(memory, BIN, row, select_many(crosses, bin, words::<N>(NO_BIN)));
    }
    team.sync();
    for row in range_stepped(team.rank, pair_count, team.width) {
        let bin = memory[pairs.at(BIN, row)];
        if bin != NO_BIN {
            let hit = memory[entries.at(ENTRY_HIT, memory[pairs.at(INNER_HALF, row)])];
            memory[pairs.at(SLOT, row)] = counters[(bin_counters + bin) as usize].fetch_add(1);
            counts[(first_count + bin / (SECTORS * BINS_PER_SHEET)) as usize] +=
                u32::cast_from(hit - bunch.core.start < bunch.core.count());
        }
    }
    team.sync();

    let own = team.share(Rows { start: 0, end: ALL_BINS });
    let mut own_total = 0u32;
    for bin in own.start..own.end {
        own_total += counters[(bin_counters + bin) as usize].load();
    }
    let sum = team.sum(own_total);
    let mut start = sum.before;
    for bin in own.start..own.end {
        memory[bunch.memory.bin_starts.at(0u32, bin)] = start;
        start += counters[(bin_counters + bin) as usize].load();
    }
    if team.rank == 0 {
        memory[bunch.memory.bin_starts.at(0u32, ALL_BINS)] = sum.total;
    }
    team.sync();

    for row in range_stepped(team.rank, pair_count, team.width) {
        let bin = memory[pairs.at(BIN, row)];
        if bin != NO_BIN {
            let slot = memory[bunch.memory.bin_starts.at(0u32, bin)] + memory[pairs.at(SLOT, row)];
            memory[skewlets.at(INNER_HALF, slot)] = memory[pairs.at(INNER_HALF, row)];
            memory[skewlets.at(OUTER_HALF, slot)] = memory[pairs.at(OUTER_HALF, row)];
        }
    }
    team.sync();
    for row in range_stepped(team.first_row::<N>(), sum.total, team.stride::<N>()) {
        let is_filled = lanes::rows::<N>(row, sum.total + 1).less_than(&words::<N>(sum.total));
        let inner = select_many(
            is_filled,
            skewlets.load::<N>(&*memory, INNER_HALF, row),
            skewlets.spread::<N>(&*memory, INNER_HALF, row),
        );
        let outer = select_many(
            is_filled,
            skewlets.load::<N>(&*memory, OUTER_HALF, row),
            skewlets.spread::<N>(&*memory, OUTER_HALF, row),
        );
        let sheet = entries.gather::<N>(&*memory, SHEET, inner);
        let (u, _) = crossing::<N>(math, entries, tables, &*memory, sheet, inner, outer);
        let (sin, cos, v) = (
            of_sheet::<N>(tables, sheet, SIN),
            of_sheet::<N>(tables, sheet, COS),
            of_sheet::<N>(tables, sheet, V),
        );
        let first = min(
            entries.gather::<N>(&*memory, FIRST_TIME, inner),
            entries.gather::<N>(&*memory, FIRST_TIME, outer),
        );
        let last = max(
            entries.gather::<N>(&*memory, LAST_TIME, inner),
            entries.gather::<N>(&*memory, LAST_TIME, outer),
        );
        skewlets.store::<N>(memory, X, row, bits::<N>(math.cross::<f32, N>(v, u, sin, cos)));
        skewlets.store::<N>(memory, Y, row, bits::<N>(math.dot::<f32, N>(v, u, sin, cos)));
        skewlets.store::<N>(memory, FIRST_TIME, row, first);
        skewlets.store::<N>(memory, LAST_TIME, row, last);
    }
    team.sync();
}
