//! Skewlets: two halves in neighbouring double layers whose lines cross inside the detector.
//!
//! A cheap pass lists the pairs, so that the lanes of the closest-approach pass are full. That
//! one counts each bin, and a last pass puts the skewlets in their bins.

use hitcube_core::prelude::*;

use super::group::Bunch;
use super::memory::{EntryFields, HalfFields, NEVER};
use super::tables::{ALL_BINS, BINS_PER_SHEET, SECTORS, SHEETS, Setup};
use crate::data::records::StepCounts;
use crate::data::tubes::MIDDLE_Z;
use crate::layout::Sheet;

const NO_BIN: u32 = u32::MAX;

/// The rows of `list`, in steps of `lanes`, whose entries may be within a window of `entry`. Within
/// a vector, lanes past the list's end agree with nothing.
#[cube]
pub fn near_in_time(
    lanes: u32,
    setup: &Setup,
    entries: EntryFields,
    memory: &[u32],
    list: Rows,
    entry: u32,
    earlier: Rows,
) -> Rows {
    let time = entries.time.get(memory, entry);
    let mut start = earlier.start;
    while start + lanes < list.end
        && entries.time.get(memory, start + lanes - 1) + setup.window < time
    {
        start += lanes;
    }
    let mut end = max(earlier.end, start);
    while end < list.end && entries.time.get(memory, end) <= time + setup.window {
        end += lanes;
    }
    Rows { start, end }
}

/// The lanes from `row` whose entry agrees in time with `entry`.
#[cube]
pub fn agree_in_time<N: Size>(
    setup: &Setup,
    entries: EntryFields,
    memory: &[u32],
    entry: u32,
    row: u32,
) -> Mask<N> {
    let first = min(
        entries.first_time.broadcast::<N>(memory, entry),
        entries.first_time.load::<N>(memory, row),
    );
    let last = max(
        entries.last_time.broadcast::<N>(memory, entry),
        entries.last_time.load::<N>(memory, row),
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
    let halves = bunch.memory.halves;
    let mut counted = 0u32;
    let mut near = Rows { start: outers.start, end: outers.start };
    for inner in own.start..own.end {
        if entries.last_time.get(&*memory, inner) != NEVER {
            let now =
                near_in_time(lanes::count::<N>(), setup, entries, &*memory, outers, inner, near);
            near.start = now.start;
            near.end = now.end;
            let (u, sheet) = (
                halves.u.broadcast::<N>(&*memory, inner),
                halves.sheet.broadcast::<N>(&*memory, inner) + words::<N>(SECTORS),
            );
            let is_counted = u32::cast_from(
                bunch.in_core::<N>(entries.hit.broadcast::<N>(&*memory, inner)).extract(0usize),
            );
            for row in range_stepped(now.start, now.end, lanes::count::<N>()) {
                let is_near = (u - halves.u.load::<N>(&*memory, row))
                    .abs()
                    .less_equal(&floats::<N>(setup.max_skewlet_offset));
                let passes = is_near
                    .vec_and(halves.sheet.load::<N>(&*memory, row).equal(&sheet))
                    .vec_and(agree_in_time::<N>(setup, entries, &*memory, inner, row));
                let mut left = lanes::as_bits::<N>(passes);
                if left != 0 {
                    let count = left.count_ones();
                    let first = listed.take(count);
                    counted += is_counted * count;
                    for slot in first..min(first + count, bunch.memory.pair_rows) {
                        pairs.inner.set(memory, slot, inner);
                        pairs.outer.set(memory, slot, row + left.trailing_zeros());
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
    halves: HalfFields,
    tables: &[u32],
    memory: &[u32],
    sheet: Words<N>,
    inner: Words<N>,
    outer: Words<N>,
) -> (Number<f32, N>, Number<f32, N>) {
    let inner_u = math.number::<f32, N>(halves.u.gather::<N>(memory, inner));
    let outer_u = math.number::<f32, N>(halves.u.gather::<N>(memory, outer));
    let z_per_offset =
        math.number::<f32, N>(Sheet::rows(SHEETS).z_per_offset.gather::<N>(tables, sheet));
    ((inner_u + outer_u) * 0.5f32, (outer_u - inner_u) * z_per_offset + comptime![MIDDLE_Z as f32])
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
) {
    let (entries, pairs, skewlets) =
        (bunch.memory.entries, bunch.memory.pairs, bunch.memory.skewlets);
    let (halves, sheets) = (bunch.memory.halves, Sheet::rows(SHEETS));
    let bin_counters = bunch.counters + setup.tubes;
    for row in range_stepped(team.first_row::<N>(), pair_count, team.stride::<N>()) {
        let is_filled = lanes::is_filled::<N>(row, pair_count);
        let inner = select_many(
            is_filled,
            pairs.inner.load::<N>(&*memory, row),
            pairs.inner.broadcast::<N>(&*memory, row),
        );
        let outer = select_many(
            is_filled,
            pairs.outer.load::<N>(&*memory, row),
            pairs.outer.broadcast::<N>(&*memory, row),
        );
        let sheet = halves.sheet.gather::<N>(&*memory, inner);
        let (u, z) = crossing::<N>(math, halves, tables, &*memory, sheet, inner, outer);
        let low = max(
            halves.low_z.gather::<N>(&*memory, inner),
            halves.low_z.gather::<N>(&*memory, outer),
        );
        let high = min(
            halves.high_z.gather::<N>(&*memory, inner),
            halves.high_z.gather::<N>(&*memory, outer),
        );
        let margin = floats::<N>(setup.skewlet_margin);
        let crosses = is_filled
            .vec_and(z.greater_equal(z.with(low - margin)))
            .vec_and(z.less_equal(z.with(high + margin)));
        let along = (u - setup.first_bin_u) * setup.bins_per_cm;
        let bin = sheet * words::<N>(BINS_PER_SHEET)
            + min(Words::<N>::cast_from(along.max(0.0f32).lanes), words::<N>(BINS_PER_SHEET - 1));
        pairs.bin.store::<N>(memory, row, select_many(crosses, bin, words::<N>(NO_BIN)));
    }
    team.sync();
    for row in range_stepped(team.rank, pair_count, team.width) {
        let bin = pairs.bin.get(&*memory, row);
        if bin != NO_BIN {
            let hit = entries.hit.get(&*memory, pairs.inner.get(&*memory, row));
            pairs.slot.set(memory, row, counters[(bin_counters + bin) as usize].fetch_add(1));
            let range = bin / (SECTORS * BINS_PER_SHEET);
            counts[StepCounts::rows(0u32).skewlets.at(range).index(0u32) as usize] +=
                u32::cast_from(hit - bunch.core.start < bunch.core.count());
        }
    }
    team.sync();

    let own = team.share(Rows { start: 0, end: ALL_BINS });
    let mut own_total = 0u32;
    for bin in own.start..own.end {
        own_total += counters[(bin_counters + bin) as usize].load();
    }
    let sum = collective::sum(team, own_total);
    let mut start = sum.before;
    for bin in own.start..own.end {
        bunch.memory.bin_starts.set(memory, bin, start);
        start += counters[(bin_counters + bin) as usize].load();
    }
    if team.rank == 0 {
        bunch.memory.bin_starts.set(memory, ALL_BINS, sum.total);
    }
    team.sync();

    for row in range_stepped(team.rank, pair_count, team.width) {
        let bin = pairs.bin.get(&*memory, row);
        if bin != NO_BIN {
            let slot = bunch.memory.bin_starts.get(&*memory, bin) + pairs.slot.get(&*memory, row);
            let (inner, outer) = (pairs.inner.get(&*memory, row), pairs.outer.get(&*memory, row));
            skewlets.inner.set(memory, slot, inner);
            skewlets.outer.set(memory, slot, outer);
        }
    }
    team.sync();
    for row in range_stepped(team.first_row::<N>(), sum.total, team.stride::<N>()) {
        let is_filled = lanes::is_filled::<N>(row, sum.total);
        let inner = select_many(
            is_filled,
            skewlets.inner.load::<N>(&*memory, row),
            skewlets.inner.broadcast::<N>(&*memory, row),
        );
        let outer = select_many(
            is_filled,
            skewlets.outer.load::<N>(&*memory, row),
            skewlets.outer.broadcast::<N>(&*memory, row),
        );
        let sheet = halves.sheet.gather::<N>(&*memory, inner);
        let (u, _) = crossing::<N>(math, halves, tables, &*memory, sheet, inner, outer);
        let sin = math.number::<f32, N>(sheets.sin.gather::<N>(tables, sheet));
        let cos = math.number::<f32, N>(sheets.cos.gather::<N>(tables, sheet));
        let v = math.number::<f32, N>(sheets.v.gather::<N>(tables, sheet));
        let first = min(
            entries.first_time.gather::<N>(&*memory, inner),
            entries.first_time.gather::<N>(&*memory, outer),
        );
        let last = max(
            entries.last_time.gather::<N>(&*memory, inner),
            entries.last_time.gather::<N>(&*memory, outer),
        );
        skewlets.x.store::<N>(memory, row, (v * cos - u * sin).lanes);
        skewlets.y.store::<N>(memory, row, (v * sin + u * cos).lanes);
        skewlets.first_time.store::<N>(memory, row, first);
        skewlets.last_time.store::<N>(memory, row, last);
    }
    team.sync();
}
