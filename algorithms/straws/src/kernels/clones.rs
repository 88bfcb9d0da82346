//! Clone removal across the bunches. A track's fate rests on the better tracks alone, dropped
//! or not, so all are decided side by side.

use hitcube_core::column_stride;
use hitcube_core::prelude::*;

use super::road::groups;
use super::search::Found;
use super::tables::MEMBERS;
use crate::data::records::{BunchEdges, FOUND_HITS, FoundHead, InputHit, TRACK_HITS};
use crate::{Config, DeviceHits};

/// The columns of the good tracks.
#[record]
pub struct GoodTrack {
    /// Where its record is.
    pub address: u32,
    pivot: u32,
    rank: u32,
    /// A *signature* has a bit for each hit, by its hash. Tracks that share few bits share few hits.
    signature_low: u32,
    signature_high: u32,
}

/// The good tracks of all bunches, in order.
pub struct Good {
    pub(super) count: usize,
    /// The columns of [`GoodTrack`], [`column_stride`] apart.
    pub(super) columns: Buffer<u32>,
    track_starts: Buffer<u32>,
}

fn bunch_grid(engine: &Engine, input: &DeviceHits) -> LaunchGrid {
    LaunchGrid::of_width(input.bunches.len(), engine.tuning().bunch_width)
}

pub fn join_bunches(engine: &Engine, input: &DeviceHits, found: &Found) -> Result<Good> {
    let count = found.track_starts[input.bunches.len()] as usize;
    let good = Good {
        count,
        columns: Buffer::uninit(engine, GoodTrack::WORDS as usize * column_stride(count))?,
        track_starts: Buffer::from_slice(engine, &found.track_starts)?,
    };
    // SAFETY: no bunch overflowed, so each has as many whole records as its status says.
    unsafe {
        JoinBunches {
            record_stride: found.stride as u32,
            rows: column_stride(count) as u32,
            track_starts: good.track_starts.arg(),
            records: found.records.arg(),
            good: good.columns.arg(),
        }
        .launch(engine, bunch_grid(engine, input));
    }
    Ok(good)
}

/// Reads each bunch's `records`, and writes the columns of `good` from its entry in `track_starts`.
#[kernel]
fn join_bunches_kernel(
    work: &Work,
    record_stride: u32,
    rows: u32,
    track_starts: &[u32],
    records: &[u32],
    good: &mut [u32],
) {
    let team = work.team();
    let columns = GoodTrack::columns(0u32, rows);
    let mut bunch = work.first();
    while bunch < work.items {
        let tracks = Rows::of_segment(track_starts, bunch);
        for track in range_stepped(tracks.start + team.rank, tracks.end, team.width) {
            let address = records[(bunch * record_stride + track - tracks.start) as usize];
            let mut low = 0u32;
            let mut high = 0u32;
            for hit in 0..FoundHead::rows(address).hit_count.get(records, 0u32) {
                let hash = (records[(address + FOUND_HITS + hit) as usize] * 0x9e37_79b1u32) >> 26;
                low |= (1 - hash / 32) << (hash % 32);
                high |= (hash / 32) << (hash % 32);
            }
            columns.address.set(good, track, address);
            columns.pivot.set(good, track, FoundHead::rows(address).inner_pivot.get(records, 0u32));
            columns.rank.set(good, track, FoundHead::rows(address).rank.get(records, 0u32));
            columns.signature_low.set(good, track, low);
            columns.signature_high.set(good, track, high);
        }
        bunch = work.next_unshared(bunch);
    }
}

/// The words of each good track's final record, or 0 for a clone and for one that is not owned.
pub fn mark_clones(
    engine: &Engine,
    input: &DeviceHits,
    found: &Found,
    good: &Good,
    config: &Config,
) -> Result<Buffer<u32>> {
    let sizes = Buffer::uninit(engine, good.count)?;
    // SAFETY: tracks stay below their count, but for masked lanes within the columns' padding.
    // Their addresses are those of whole records, whose hits are the batch's.
    unsafe {
        MarkClones {
            first_owned: input.owned.start as u32,
            owned_end: input.owned.end as u32,
            count: good.count as u32,
            rows: column_stride(good.count) as u32,
            reach: 2 * config.window,
            clone_share: config.selection.clone_share,
            input: input.hits.arg(),
            bunches: input.bunches.arg(),
            track_starts: good.track_starts.arg(),
            records: found.records.arg(),
            good: good.columns.arg(),
            sizes: sizes.arg(),
        }
        .launch_with_lanes(engine, bunch_grid(engine, input), engine.tuning().straw_lanes);
    }
    Ok(sizes)
}

/// The time of a track's pivot, from the start of the bunch with these `edges`. Outside the bunch
/// it is before or after all within, since times are only known to 32 bits.
#[cube]
fn pivot_time(
    edges: BunchEdges,
    input: &[u32],
    good: &[u32],
    columns: GoodTrackFields,
    track: u32,
) -> u32 {
    let (pivot, first) = (columns.pivot.get(good, track), edges.start);
    let times = InputHit::rows(0u32).time;
    let time = times.get(input, pivot) - times.get(input, first) + (1u32 << 30);
    select(pivot < first, 0u32, select(pivot < edges.end, time, 0xffff_ffffu32))
}

/// The first of `count` tracks whose pivot is at `time` or later.
#[cube]
fn first_from(
    edges: BunchEdges,
    input: &[u32],
    good: &[u32],
    columns: GoodTrackFields,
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

/// Tracks have about ten hits, so each group of the `plane` takes some of the other's.
#[cube]
fn shared_hits<N: Size>(plane: Team, records: &[u32], own: u32, other: u32) -> u32 {
    let (start, other_start) = (own + FOUND_HITS, other + FOUND_HITS);
    let end = start + FoundHead::rows(own).hit_count.get(records, 0u32);
    let other_end = other_start + FoundHead::rows(other).hit_count.get(records, 0u32);
    let mut shared = words::<N>(0);
    for first in range_stepped(start + plane.rank % MEMBERS, end, min(plane.stride::<N>(), MEMBERS))
    {
        let is_filled = lanes::is_filled::<N>(first, end);
        let hits = select_many(
            is_filled,
            lanes::gather::<u32, N>(records, lanes::rows::<N>(first, end)),
            words::<N>(0xffff_ffff),
        );
        for at in range_stepped(other_start + plane.rank / MEMBERS, other_end, groups(plane)) {
            shared += lanes::ones::<N>(hits.equal(&words::<N>(records[at as usize])));
        }
    }
    collective::total(plane, lanes::sum::<N>(shared))
}

/// Reads the `good` tracks, their `records` and their pivots' times in `input`. Writes `sizes`.
/// `reach` is how far apart in time the pivots of two clones can be.
#[kernel]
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
    bunches: &[Packed<BunchEdges>],
    track_starts: &[u32],
    records: &[u32],
    good: &[u32],
    sizes: &mut [u32],
) {
    let (plane, planes) = (work.team().plane(), work.team().planes());
    let (columns, lanes) = (GoodTrack::columns(0u32, rows), lanes::count::<N>());
    let mut bunch = work.first();
    while bunch < work.items {
        let (edges, own) =
            (BunchEdges::load(bunches, bunch), planes.share(Rows::of_segment(track_starts, bunch)));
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
            let address = columns.address.get(good, track);
            let hits = FoundHead::rows(address).hit_count.get(records, 0u32);
            let share = math.splat::<f32, N>(f32::cast_from(hits)) * clone_share;
            let too_many = u32::cast_from(share.lanes.extract(0usize).ceil());
            let (low, high) =
                (columns.signature_low.get(good, track), columns.signature_high.get(good, track));
            let collisions = hits - low.count_ones() - high.count_ones();

            let mut is_kept = bunch >= first_owned && bunch < owned_end;
            let mut row = start / lanes * lanes;
            while is_kept && row < end {
                let others = words::<N>(row + plane.rank) + lanes::rows::<N>(0u32, lanes);
                let (own_row, _) = plane.row(row, end);
                // Of equal ranks the earlier is the better.
                let rank = columns.rank.load::<N>(good, own_row)
                    + lanes::ones::<N>(others.less_than(&words::<N>(track)));
                let bits = (columns.signature_low.load::<N>(good, own_row) & words::<N>(low))
                    .count_ones()
                    + (columns.signature_high.load::<N>(good, own_row) & words::<N>(high))
                        .count_ones();
                let may_drop = rank
                    .greater_than(&columns.rank.broadcast::<N>(good, track))
                    .vec_and(others.less_than(&words::<N>(end)))
                    .vec_and((bits + words::<N>(collisions)).greater_equal(&words::<N>(too_many)));
                let mut left = collective::as_bits::<N>(plane, may_drop);
                while is_kept && left != 0 {
                    is_kept = shared_hits::<N>(
                        plane,
                        records,
                        address,
                        columns.address.get(good, row + left.trailing_zeros()),
                    ) < too_many;
                    left &= left - 1;
                }
                row += plane.stride::<N>();
            }
            if plane.rank == 0 {
                sizes[track as usize] = select(is_kept, TRACK_HITS + hits, 0u32);
            }
        }
        bunch = work.next_unshared(bunch);
    }
}
