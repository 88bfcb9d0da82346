//! Clone removal across the bunches. A track's fate rests on the better tracks alone, dropped
//! or not, so all are decided side by side.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Record, floats, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, column_stride, launch, launch_with_lanes};

use super::room::Columns;
use super::{Found, lanes_for, record};
use crate::{Config, DeviceHits};

/// The columns of the good tracks. A *signature* has a bit for each hit, by its hash, in two
/// words. Tracks that share few bits share few hits.
const ADDRESS: u32 = 0;
const PIVOT: u32 = 1;
const RANK: u32 = 2;
const SIGNATURE: u32 = 3;
const COLUMNS: usize = 5;

/// The good tracks of all bunches, in order.
pub struct Good {
    pub(super) count: usize,
    /// It starts with the addresses of their records.
    pub(super) columns: Buffer<u32>,
    track_starts: Buffer<u32>,
}

pub fn join_bunches(input: &DeviceHits, found: &Found) -> Result<Good> {
    let engine = input.hits.engine();
    let count = found.track_starts[input.bunches.len()] as usize;
    let good = Good {
        count,
        columns: Buffer::uninit(engine, COLUMNS * column_stride(count))?,
        track_starts: Buffer::from_slice(engine, &found.track_starts)?,
    };
    // SAFETY: no bunch ran out of room, so each has as many whole records as its status says.
    unsafe {
        launch!(
            engine,
            input.bunches.len(),
            join_bunches_kernel(
                found.stride as u32,
                column_stride(count) as u32,
                good.track_starts.arg(),
                found.records.arg(),
                good.columns.arg(),
            )
        );
    }
    Ok(good)
}

#[cube(launch_unchecked)]
fn join_bunches_kernel(
    work: &Work,
    record_stride: u32,
    rows: u32,
    track_starts: &[u32],
    records: &[u32],
    good: &mut [u32],
) {
    let team = work.team();
    let columns = Columns { start: 0, rows };
    let mut bunch = work.first();
    while bunch < work.items {
        let tracks = Rows::of_segment(track_starts, bunch);
        for track in range_stepped(tracks.start + team.rank, tracks.end, team.width) {
            let address = records[(bunch * record_stride + track - tracks.start) as usize];
            let mut low = 0u32;
            let mut high = 0u32;
            for hit in 0..records[(address + record::HIT_COUNT) as usize] {
                let hash =
                    (records[(address + record::HITS + hit) as usize] * 0x9e37_79b1u32) >> 26;
                low |= (1 - hash / 32) << (hash % 32);
                high |= (hash / 32) << (hash % 32);
            }
            good[columns.at(ADDRESS, track)] = address;
            good[columns.at(PIVOT, track)] = records[(address + record::INNER_PIVOT) as usize];
            good[columns.at(RANK, track)] = records[(address + record::RANK) as usize];
            good[columns.at(SIGNATURE, track)] = low;
            good[columns.at(SIGNATURE + 1, track)] = high;
        }
        bunch = work.next(bunch);
    }
}

/// The words of each good track's record, or 0 for a clone and for one that is not owned.
pub fn mark_clones(
    input: &DeviceHits,
    found: &Found,
    good: &Good,
    config: &Config,
) -> Result<Buffer<u32>> {
    let engine = input.hits.engine();
    let sizes = Buffer::uninit(engine, good.count)?;
    // SAFETY: tracks stay below their count, but for masked lanes within the columns' padding.
    // Their addresses are those of whole records, whose hits are the batch's.
    unsafe {
        launch_with_lanes!(
            engine,
            lanes_for(engine),
            input.bunches.len(),
            mark_clones_kernel(
                engine.math(),
                input.owned.start as u32,
                input.owned.end as u32,
                good.count as u32,
                column_stride(good.count) as u32,
                2 * config.window,
                config.selection.clone_share,
                input.hits.arg(),
                input.bunches.arg(),
                good.track_starts.arg(),
                found.records.arg(),
                good.columns.arg(),
                sizes.arg(),
            )
        );
    }
    Ok(sizes)
}

/// The time of a track's pivot, from the start of the bunch with these `edges`. Outside the bunch
/// it is before or after all within, since times are only known to 32 bits.
#[cube]
fn pivot_time(edges: Record, input: &[u32], good: &[u32], columns: Columns, track: u32) -> u32 {
    let (pivot, first) = (good[columns.at(PIVOT, track)], edges.extract(0usize));
    let time = input[2 * pivot as usize + 1] - input[2 * first as usize + 1] + (1u32 << 30);
    select(pivot < first, 0u32, select(pivot < edges.extract(3usize), time, 0xffff_ffffu32))
}

/// The first of `count` tracks whose pivot is at `time` or later.
#[cube]
fn first_from(
    edges: Record,
    input: &[u32],
    good: &[u32],
    columns: Columns,
    count: u32,
    time: u32,
) -> u32 {
    let mut low = 0u32;
    let mut high = count;
    while low < high {
        let middle = (low + high) / 2;
        if pivot_time(edges, input, good, columns, middle) < time {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

#[cube]
fn shared_hits<N: Size>(records: &[u32], own: u32, other: u32) -> u32 {
    let (start, other_start) = (own + record::HITS, other + record::HITS);
    let end = start + records[(own + record::HIT_COUNT) as usize];
    let mut shared = words::<N>(0);
    for first in range_stepped(start, end, lanes::count::<N>()) {
        let is_filled = lanes::rows::<N>(first, end + 1).less_than(&words::<N>(end));
        let hits = select_many(
            is_filled,
            lanes::gather::<u32, N>(records, lanes::rows::<N>(first, end)),
            words::<N>(0xffff_ffff),
        );
        for at in other_start..other_start + records[(other + record::HIT_COUNT) as usize] {
            shared += lanes::ones::<N>(hits.equal(&words::<N>(records[at as usize])));
        }
    }
    lanes::sum::<N>(shared)
}

#[cube(launch_unchecked)]
fn mark_clones_kernel<N: Size>(
    work: &Work,
    math: &Math,
    first_owned: u32,
    owned_end: u32,
    count: u32,
    rows: u32,
    reach: u32,
    clone_share: f32,
    input: &[u32],
    bunches: &[Record],
    track_starts: &[u32],
    records: &[u32],
    good: &[u32],
    sizes: &mut [u32],
) {
    let team = work.team();
    let (columns, lanes) = (Columns { start: 0, rows }, lanes::count::<N>());
    let mut bunch = work.first();
    while bunch < work.items {
        let (edges, own) =
            (bunches[bunch as usize], team.share(Rows::of_segment(track_starts, bunch)));
        let mut start = 0u32;
        if own.start < own.end {
            start = first_from(
                edges,
                input,
                good,
                columns,
                count,
                pivot_time(edges, input, good, columns, own.start) - reach,
            );
        }
        let mut end = own.start;
        for track in own.start..own.end {
            let time = pivot_time(edges, input, good, columns, track);
            while pivot_time(edges, input, good, columns, start) < time - reach {
                start += 1;
            }
            while end < count && pivot_time(edges, input, good, columns, end) <= time + reach {
                end += 1;
            }
            let address = good[columns.at(ADDRESS, track)];
            let hits = records[(address + record::HIT_COUNT) as usize];
            let too_many = u32::cast_from(
                math.scale::<f32, N>(floats::<N>(f32::cast_from(hits)), clone_share)
                    .extract(0usize)
                    .ceil(),
            );
            let (low, high) =
                (good[columns.at(SIGNATURE, track)], good[columns.at(SIGNATURE + 1, track)]);
            let hidden = hits - low.count_ones() - high.count_ones();

            let mut is_kept = bunch >= first_owned && bunch < owned_end;
            let mut row = start / lanes * lanes;
            while is_kept && row < end {
                let others = words::<N>(row) + lanes::rows::<N>(0u32, lanes);
                // Of equal ranks the earlier is the better.
                let rank = columns.load::<N>(good, RANK, row)
                    + lanes::ones::<N>(others.less_than(&words::<N>(track)));
                let bits = (columns.load::<N>(good, SIGNATURE, row) & words::<N>(low)).count_ones()
                    + (columns.load::<N>(good, SIGNATURE + 1, row) & words::<N>(high)).count_ones();
                let may_drop = rank
                    .greater_than(&columns.spread::<N>(good, RANK, track))
                    .vec_and(others.less_than(&words::<N>(end)))
                    .vec_and((bits + words::<N>(hidden)).greater_equal(&words::<N>(too_many)));
                let mut left = lanes::as_bits::<N>(may_drop);
                while is_kept && left != 0 {
                    is_kept = shared_hits::<N>(
                        records,
                        address,
                        good[columns.at(ADDRESS, row + left.trailing_zeros())],
                    ) < too_many;
                    left &= left - 1;
                }
                row += lanes;
            }
            sizes[track as usize] = select(is_kept, record::HITS + hits, 0u32);
        }
        bunch = work.next(bunch);
    }
}
