//! Turns the tracks' records, whose lengths differ, into a table for a caller's kernels.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch};
use hitcube_primitives::{block_length, compact, exclusive_scan};

use super::record;

/// The tracks of a batch.
#[derive(Debug, Clone)]
pub struct Table {
    /// The words of each record up to its hits. The span is in times, the count of hits is where
    /// they end, and a missing skewlet's floats are NaN.
    pub heads: Buffer<u32>,
    pub hits: Buffer<u32>,
}

/// `sizes` has the words of each good track's record, or 0 for a clone.
pub fn tabulate_tracks(
    input: &Buffer<[u32; 2]>,
    sizes: &Buffer<u32>,
    records: &Buffer<u32>,
) -> Result<Table> {
    let (engine, kept, starts) = (sizes.engine(), compact(sizes)?, exclusive_scan(sizes)?);
    let count = kept.count.read(|count| count[0] as usize)?;
    let (words, block) =
        (hitcube_primitives::survey(sizes)?.sum as usize, block_length(engine) / 32);
    let heads = Buffer::uninit(engine, count * record::HITS as usize)?;
    let hits = Buffer::uninit(engine, words - heads.len())?;
    // SAFETY: each kept track has a record of its size, which is its head and then its hits.
    unsafe {
        launch!(
            engine,
            count.div_ceil(block),
            tabulate_tracks_kernel(
                block as u32,
                count as u32,
                f32::NAN.to_bits(),
                input.arg(),
                kept.positions.arg(),
                starts.arg(),
                records.arg(),
                heads.arg(),
                hits.arg()
            )
        );
    }
    Ok(Table { heads, hits })
}

#[cube(launch_unchecked)]
fn tabulate_tracks_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    nan_bits: u32,
    input: &[u32],
    kept: &[u32],
    starts: &[u32],
    records: &[u32],
    heads: &mut [u32],
    hits: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let tracks = Rows::of_block(block, block_length, count);
        for track in range_stepped(tracks.start + team.rank, tracks.end, team.width) {
            let own = Rows::of_segment(starts, kept[track as usize]);
            let (from, head) = (1 + own.start, track * record::HITS);
            for word in 0..record::HITS {
                heads[(head + word) as usize] = records[(from + word) as usize];
            }
            let time = input[2 * records[(from + record::INNER_PIVOT) as usize] as usize + 1];
            heads[(head + record::SPAN_BEFORE) as usize] =
                time - records[(from + record::SPAN_BEFORE) as usize];
            heads[(head + record::SPAN_AFTER) as usize] =
                time + records[(from + record::SPAN_AFTER) as usize];
            heads[(head + record::HIT_COUNT) as usize] = own.end - head - record::HITS;
            for range in 0..3u32 {
                let skewlet = record::SKEWLETS + range * record::SKEWLET_WORDS;
                if records[(from + skewlet) as usize] == record::NO_SKEWLET {
                    for word in record::SKEWLET_POSITION..record::SKEWLET_WORDS {
                        heads[(head + skewlet + word) as usize] = nan_bits;
                    }
                }
            }
            for hit in 0..own.count() - record::HITS {
                hits[(own.start - head + hit) as usize] =
                    records[(from + record::HITS + hit) as usize];
            }
        }
        block = work.next(block);
    }
}
