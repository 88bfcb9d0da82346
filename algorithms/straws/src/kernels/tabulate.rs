//! Turns the tracks' records, whose lengths differ, into a table for a caller's kernels.

use hitcube_core::prelude::*;
use hitcube_primitives::{compact, exclusive_scan, reduce};

use crate::data::records::{
    InputHit, NO_SKEWLET, OutputHead, SkewletRecord, TRACK_FIT, TRACK_HITS, TableRow, TrackFit,
    TrackHead,
};

/// The tracks of a batch.
#[derive(Debug, Clone)]
pub struct Table {
    /// A [`TableRow`] for each track.
    pub rows: Buffer<u32>,
    pub hits: Buffer<u32>,
}

/// `sizes` has the words of each good track's record, or 0 for a clone.
pub fn tabulate_tracks(
    engine: &Engine,
    input: &Buffer<InputHit>,
    sizes: &Buffer<u32>,
    records: &Buffer<u32>,
) -> Result<Table> {
    let (kept, starts) = (compact(sizes)?, exclusive_scan(sizes)?);
    let count = kept.count.read(|count| count[0] as usize)?;
    let (words, block) = (reduce(sizes)?.sum as usize, engine.tuning().heavy_block);
    let rows = Buffer::uninit(engine, count * TableRow::WORDS as usize)?;
    let hits = Buffer::uninit(engine, words - count * TRACK_HITS as usize)?;
    // SAFETY: each kept track has a record of its size, which is its head, its skewlets, its fit and its hits.
    unsafe {
        TabulateTracks {
            block_length: block as u32,
            count: count as u32,
            nan_bits: f32::NAN.to_bits(),
            input: input.arg(),
            kept: kept.positions.arg(),
            starts: starts.arg(),
            records: records.arg(),
            rows: rows.arg(),
            hits: hits.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    Ok(Table { rows, hits })
}

/// Reads the `records` of the `kept` tracks, and their pivots' times in `input`. Writes `rows` and `hits`.
#[kernel]
fn tabulate_tracks_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    nan_bits: u32,
    input: &[u32],
    kept: &[u32],
    starts: &[u32],
    records: &[u32],
    rows: &mut [u32],
    hits: &mut [u32],
) {
    let (team, row) = (work.team(), TableRow::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let tracks = Rows::of_block(block, block_length, count);
        for track in range_stepped(tracks.start + team.rank, tracks.end, team.width) {
            let own = Rows::of_segment(starts, kept[track as usize]);
            let from = OutputHead::WORDS + own.start;
            let head = TrackHead::rows(from).get(records, 0u32);
            let time = InputHit::rows(0u32).time.get(input, head.inner_pivot);
            let first_hit = own.start - track * TRACK_HITS;
            row.pair.set(rows, track, head.pair);
            row.inner_pivot.set(rows, track, head.inner_pivot);
            row.outer_pivot.set(rows, track, head.outer_pivot);
            row.t0.set(rows, track, time - head.span_before);
            row.t1.set(rows, track, time + head.span_after);
            row.phi.set(rows, track, head.phi);
            row.k.set(rows, track, head.curvature);
            row.hit_end.set(rows, track, first_hit + head.hit_count);
            let skewlets = SkewletRecord::rows(from + TrackHead::WORDS);
            for range in 0..3u32 {
                let mut x = f32::reinterpret(nan_bits);
                let mut y = f32::reinterpret(nan_bits);
                let mut z = f32::reinterpret(nan_bits);
                if skewlets.inner_lower.get(records, range) != NO_SKEWLET {
                    x = skewlets.x.get(records, range);
                    y = skewlets.y.get(records, range);
                    z = skewlets.z.get(records, range);
                }
                row.skewlet_x.at(range).set(rows, track, x);
                row.skewlet_y.at(range).set(rows, track, y);
                row.skewlet_z.at(range).set(rows, track, z);
            }
            for word in 0..TrackFit::WORDS {
                row.fit.at(word).set(rows, track, records[(from + TRACK_FIT + word) as usize]);
            }
            for hit in 0..head.hit_count {
                hits[(first_hit + hit) as usize] = records[(from + TRACK_HITS + hit) as usize];
            }
        }
        block = work.next_unshared(block);
    }
}
