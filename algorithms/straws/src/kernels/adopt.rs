//! What `bunches` does on the host, for hits that never were there: checking and cutting.

use hitcube_core::prelude::*;
use hitcube_primitives::reduce;

use crate::bunches::{FEW_IN_WINDOW, MAX_CORE_TIME};
use crate::data::records::{BunchEdges, InputHit};
use crate::{Config, Hits, Tubes};

const MAX_TIME: u32 = MAX_CORE_TIME as u32;
const FEW: u32 = FEW_IN_WINDOW as u32;
const MAX_IN_WINDOW: u32 = Hits::MAX_IN_WINDOW as u32;
const MAX_ON_TUBE: u32 = Hits::MAX_ON_TUBE as u32;
const LEAST_CORE: usize = 256;

pub fn has_bad_hit(
    engine: &Engine,
    hits: &Buffer<InputHit>,
    config: &Config,
    tubes: &Tubes,
) -> Result<bool> {
    let block = engine.tuning().light_block;
    let mut known = vec![0u32; tubes.all().last().map_or(0, |tube| tube.id as usize) / 32 + 2];
    tubes.all().iter().for_each(|tube| known[tube.id as usize / 32] |= 1 << (tube.id % 32));
    let known = Buffer::from_vec(engine, known)?;
    let faults = Buffer::uninit(engine, hits.len().div_ceil(block))?;
    // SAFETY: rows are clamped to those of `hits`, and a tube's word to the last of `known`, which is 0.
    unsafe {
        CheckStream {
            block_length: block as u32,
            len: hits.len() as u32,
            window: config.window,
            last_word: known.len() as u32 - 1,
            hits: hits.arg(),
            known: known.arg(),
            faults: faults.arg(),
        }
        .launch(engine, faults.len());
    }
    Ok(reduce(&faults)?.greatest > 0)
}

/// The tube and the time of the hits `back` rows before `row`, or of the first hit.
#[cube]
fn earlier<N: Size>(hits: &[u32], row: Words<N>, back: u32) -> (Words<N>, Words<N>) {
    let (hit, earlier_row) = (InputHit::rows(0u32), row - min(row, words::<N>(back)));
    (hit.tube.gather::<N>(hits, earlier_row), hit.time.gather::<N>(hits, earlier_row))
}

/// 1 where there is a hit `back` rows before `row`, and it is not before the time `from`.
#[cube]
fn reaches<N: Size>(hits: &[u32], row: Words<N>, back: u32, from: Words<N>) -> Words<N> {
    let (_, time) = earlier::<N>(hits, row, back);
    lanes::ones::<N>(row.greater_equal(&words::<N>(back)).vec_and(time.greater_equal(&from)))
}

/// Reads `hits`, and `known`, which has a bit for each tube. Writes 1 to `faults` for each block
/// with a bad hit, and 0 for the others.
#[kernel]
fn check_stream_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    window: u32,
    last_word: u32,
    hits: &[u32],
    known: &[u32],
    faults: &mut [u32],
) {
    let team = work.team();
    let one = words::<N>(1);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        let mut bad = words::<N>(0);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let (tube, time) = earlier::<N>(hits, row, 0u32);
            let (last_tube, last_time) = earlier::<N>(hits, row, 1u32);
            let flags =
                lanes::gather::<u32, N>(known, min(tube >> words::<N>(5), words::<N>(last_word)));
            let is_misplaced = time
                .less_than(&last_time)
                .or(time.equal(&last_time).vec_and(tube.less_than(&last_tube)));
            let from = time - min(time, words::<N>(window));
            bad |= ((flags >> (tube & words::<N>(31))) & one) ^ one;
            bad |= lanes::ones::<N>(is_misplaced.or(time.greater_equal(&words::<N>(MAX_TIME))));
            bad |= reaches::<N>(hits, row, MAX_IN_WINDOW, from);

            let is_crowded = reaches::<N>(hits, row, FEW, from);
            let mut on_tube = words::<N>(0);
            for back in 0..lanes::greatest::<N>(is_crowded) * MAX_IN_WINDOW {
                let (other, _) = earlier::<N>(hits, row, back);
                on_tube +=
                    reaches::<N>(hits, row, back, from) & lanes::ones::<N>(other.equal(&tube));
            }
            bad |= is_crowded & lanes::ones::<N>(on_tube.greater_than(&words::<N>(MAX_ON_TUBE)));
        }
        let fault = collective::greatest(team, lanes::greatest::<N>(bad));
        if team.rank == 0 {
            faults[block as usize] = fault;
        }
        block = work.next_unshared(block);
    }
}

/// The bunches of hits that have been checked, and the most hits that one has.
pub fn cut_bunches(
    engine: &Engine,
    hits: &Buffer<InputHit>,
    config: &Config,
) -> Result<(Buffer<BunchEdges>, usize)> {
    let core = LEAST_CORE.max(config.min_bunch_hits as usize);
    let count = hits.len().div_ceil(core);
    let (bunches, lengths) = (Buffer::uninit(engine, count)?, Buffer::uninit(engine, count)?);
    // SAFETY: each core has a hit, and the searches stay within `hits`.
    unsafe {
        CutBunches {
            core_length: core as u32,
            len: hits.len() as u32,
            margin: 2 * config.window,
            hits: hits.arg(),
            bunches: bunches.arg(),
            lengths: lengths.arg(),
        }
        .launch(engine, count);
    }
    Ok((bunches, reduce(&lengths)?.greatest as usize))
}

/// The number of hits before the time `limit`.
#[cube]
fn hits_before(hits: &[u32], len: u32, limit: u32) -> u32 {
    let mut low = 0u32;
    let mut high = len;
    while low < high {
        let middle = (low + high) / 2;
        let is_before = InputHit::rows(0u32).time.get(hits, middle) < limit;
        low = select(is_before, middle + 1, low);
        high = select(is_before, high, middle);
    }
    low
}

/// Reads the times of `hits`. Writes the `bunches` and their `lengths`.
#[kernel]
fn cut_bunches_kernel(
    work: &Work,
    core_length: u32,
    len: u32,
    margin: u32,
    hits: &[u32],
    bunches: &mut [Packed<BunchEdges>],
    lengths: &mut [u32],
) {
    let (team, time) = (work.team(), InputHit::rows(0u32).time);
    let mut bunch = work.first();
    while bunch < work.items {
        if team.rank == 0 {
            let core = Rows::of_block(bunch, core_length, len);
            let (first_time, last_time) =
                (time.get(hits, core.start), time.get(hits, core.end - 1));
            let start = hits_before(hits, len, first_time - min(first_time, margin));
            let end = hits_before(hits, len, last_time + margin + 1);
            BunchEdges { start, core_start: core.start, core_end: core.end, end }
                .store(bunches, bunch);
            lengths[bunch as usize] = end - start;
        }
        bunch = work.next_unshared(bunch);
    }
}
