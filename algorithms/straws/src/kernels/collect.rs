//! Joins the records of the tracks that are left, with their azimuths and their hits in order.

use hitcube_core::column_stride;
use hitcube_core::prelude::*;
use hitcube_primitives::exclusive_scan;

use super::clones::{Good, GoodTrack};
use super::search::Found;
use crate::DeviceHits;
use crate::data::records::{
    FOUND_HITS, FoundHead, InputHit, NO_SKEWLET, OutputHead, SkewletRecord, TRACK_HITS, TrackFit,
    TrackHead,
};

/// The tracks that are left, with their seeds' circles.
pub struct Collected {
    /// An [`OutputHead`], and then the records.
    pub records: Buffer<u32>,
    /// Where each good track's record starts among those, and then their end.
    pub starts: Buffer<u32>,
}

pub fn collect_tracks(
    engine: &Engine,
    input: &DeviceHits,
    found: &Found,
    good: &Good,
    sizes: &Buffer<u32>,
) -> Result<Collected> {
    let (starts, block) = (exclusive_scan(sizes)?, engine.tuning().heavy_block);
    let most = found.record_words + good.count * TrackFit::WORDS as usize;
    let collected = Buffer::uninit(engine, OutputHead::WORDS as usize + most)?;
    // SAFETY: the sizes are those of owned records, which have at most `most` words in all. A track has
    // one hit on a tube, so the ranks of its hits differ.
    unsafe {
        CollectTracks {
            block_length: block as u32,
            count: good.count as u32,
            input: input.hits.arg(),
            records: found.records.arg(),
            good_rows: column_stride(good.count) as u32,
            good: good.columns.arg(),
            starts: starts.arg(),
            collected: collected.arg(),
        }
        .launch_with_lanes(
            engine,
            good.count.div_ceil(block).max(1),
            engine.tuning().straw_lanes,
        );
    }
    Ok(Collected { records: collected, starts })
}

/// Reads the `records` of the `good` tracks, and their tubes in `input`. Writes each track that has
/// words in `starts` to `collected`.
#[kernel]
fn collect_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    good_rows: u32,
    input: &[u32],
    records: &[u32],
    good: &[u32],
    starts: &[u32],
    collected: &mut [u32],
) {
    let (team, tube) = (work.team(), InputHit::rows(0u32).tube);
    let (plane, planes) = (team.plane(), team.planes());
    let mut block = work.first();
    while block < work.items {
        if block == 0 && team.rank == 0 {
            OutputHead::rows(0u32).record_words.set(collected, 0u32, starts[count as usize]);
        }
        let tracks = Rows::of_block(block, block_length, count);
        for track in range_stepped(tracks.start + planes.rank, tracks.end, planes.width) {
            let words_of_track = Rows::of_segment(starts, track);
            if words_of_track.count() > 0 {
                let from = GoodTrack::columns(0u32, good_rows).address.get(good, track);
                let (found, to) = (
                    FoundHead::rows(from).get(records, 0u32),
                    OutputHead::WORDS + words_of_track.start,
                );
                let phi = math
                    .splat::<f32, N>(found.direction_y)
                    .atan2(math.splat::<f32, N>(found.direction_x));
                let head = TrackHead {
                    inner_pivot: found.inner_pivot,
                    outer_pivot: found.outer_pivot,
                    pair: found.pair,
                    phi: phi.lanes.extract(0usize),
                    curvature: found.curvature,
                    span_before: found.span_before,
                    span_after: found.span_after,
                    hit_count: found.hit_count,
                };
                if plane.rank == 0 {
                    TrackHead::rows(to).set(collected, 0u32, head);
                }
                let skewlets = SkewletRecord::rows(from + FoundHead::WORDS);
                let copies = SkewletRecord::rows(to + TrackHead::WORDS);
                for range in range_stepped(plane.rank, 3u32, plane.width) {
                    copies.inner_lower.set(collected, range, NO_SKEWLET);
                    if skewlets.inner_lower.get(records, range) != NO_SKEWLET {
                        copies.set(collected, range, skewlets.get(records, range));
                    }
                }

                let (start, end) = (from + FOUND_HITS, from + FOUND_HITS + found.hit_count);
                for first in range_stepped(start + plane.first_row::<N>(), end, plane.stride::<N>())
                {
                    let hits = lanes::gather::<u32, N>(records, lanes::rows::<N>(first, end));
                    let tubes = tube.gather::<N>(input, hits);
                    let mut places = words::<N>(to + TRACK_HITS);
                    for other in start..end {
                        places += lanes::ones::<N>(
                            tube.broadcast::<N>(input, records[other as usize]).less_than(&tubes),
                        );
                    }
                    lanes::scatter::<u32, N>(collected, places, hits);
                }
            }
        }
        block = work.next_unshared(block);
    }
}
