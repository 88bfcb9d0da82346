//! Joins the records of the tracks that are left, with their azimuths and their hits in order.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, from_bits, words};
use hitcube_core::maths::Math;
use hitcube_core::maths::trigonometry::atan2;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};
use hitcube_primitives::{block_length, exclusive_scan};

use super::clones::Good;
use super::{Found, lanes_for, record};
use crate::DeviceHits;

/// The number of words that follow, and then the records.
pub fn collect_tracks(
    input: &DeviceHits,
    found: &Found,
    good: &Good,
    sizes: &Buffer<u32>,
) -> Result<Buffer<u32>> {
    let engine = sizes.engine();
    let (starts, block) = (exclusive_scan(sizes)?, block_length(engine) / 32);
    let collected = Buffer::uninit(engine, 1 + found.record_words)?;
    // SAFETY: the sizes are those of owned records, which have `record_words` in all. A track has
    // one hit on a tube, so the ranks of its hits differ.
    unsafe {
        launch_with_lanes!(
            engine,
            lanes_for(engine),
            good.count.div_ceil(block).max(1),
            collect_tracks_kernel(
                engine.math(),
                block as u32,
                good.count as u32,
                input.hits.arg(),
                found.records.arg(),
                good.columns.arg(),
                starts.arg(),
                collected.arg(),
            )
        );
    }
    Ok(collected)
}

#[cube(launch_unchecked)]
fn collect_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    input: &[u32],
    records: &[u32],
    addresses: &[u32],
    starts: &[u32],
    collected: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        if block == 0 && team.rank == 0 {
            collected[0] = starts[count as usize];
        }
        let tracks = Rows::of_block(block, block_length, count);
        for track in range_stepped(tracks.start + team.rank, tracks.end, team.width) {
            let words_of_track = Rows::of_segment(starts, track);
            if words_of_track.count() > 0 {
                let (from, to) = (addresses[track as usize], 1 + words_of_track.start);
                for word in 0..record::HITS {
                    collected[(to + word) as usize] = records[(from + word) as usize];
                }
                let x = from_bits::<N>(words::<N>(records[(from + record::DIRECTION) as usize]));
                let y =
                    from_bits::<N>(words::<N>(records[(from + record::DIRECTION + 1) as usize]));
                collected[(to + record::PHI) as usize] =
                    u32::reinterpret(atan2::<N>(math, y, x).extract(0usize));

                let (start, end) = (from + record::HITS, from + words_of_track.count());
                for first in range_stepped(start, end, lanes::count::<N>()) {
                    let hits = lanes::gather::<u32, N>(records, lanes::rows::<N>(first, end));
                    let tubes = lanes::gather::<u32, N>(input, hits + hits);
                    let mut places = words::<N>(to + record::HITS);
                    for other in start..end {
                        places += lanes::ones::<N>(
                            words::<N>(input[2 * records[other as usize] as usize])
                                .less_than(&tubes),
                        );
                    }
                    lanes::scatter::<u32, N>(collected, places, hits);
                }
            }
        }
        block = work.next(block);
    }
}
