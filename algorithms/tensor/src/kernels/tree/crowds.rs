//! Sorts crowds again: long runs of points that share a key.
//!
//! Each crowd gets a finer curve, fitted to its own extent, until only piles of identical points are
//! left. So no density and no outlier makes the search slow.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, compact, exclusive_scan, reduce, sort, zeros};

use super::located::{Located, Spot};
use super::sort::{AXIS_BITS, curve_key};

/// A crowd is a run that holds two places which are neighbouring multiples of this.
const CROWD: u32 = 16;
/// Each round resolves at least two more bits of every coordinate.
const MAX_ROUNDS: usize = 64;

/// The points in crowds, by rising place.
pub struct Piles {
    pub count: usize,
    pub places: Buffer<u32>,
    /// The crowds before each, and then their total.
    pub numbers: Buffer<u32>,
    /// Each crowd's first entry.
    pub starts: Buffer<u32>,
    /// For each crowd, the bits of how far it reaches from its first point along any axis. A pile has 0.
    pub reaches: Buffer<u32>,
}

/// Reorders the crowds in the sorted `pairs`, and gives those that remain.
pub fn refine_crowds(points: &Buffer<Located>, pairs: &Buffer<Pair>) -> Result<Option<Piles>> {
    for round in 1.. {
        let Some(crowds) = find_crowds(points, pairs)? else { break };
        if round == MAX_ROUNDS || reduce(&crowds.reaches)?.greatest == 0 {
            return Ok(Some(crowds));
        }
        sort_crowds(points, pairs, &crowds)?;
    }
    Ok(None)
}

fn find_crowds(points: &Buffer<Located>, pairs: &Buffer<Pair>) -> Result<Option<Piles>> {
    let (engine, len) = (pairs.engine(), pairs.len());
    let block = engine.tuning().light_block;
    let flags = Buffer::uninit(engine, len)?;
    // SAFETY: places are clamped below `len`.
    unsafe {
        MarkCrowds {
            block_length: block as u32,
            len: len as u32,
            pairs: pairs.arg(),
            flags: flags.arg(),
        }
        .launch(engine, len.div_ceil(block));
    }
    let count = reduce(&flags)?.sum as usize;
    if count == 0 {
        return Ok(None);
    }
    let (places, heads) = (compact(&flags)?.positions, Buffer::uninit(engine, count)?);
    // SAFETY: the first `count` places are below `len`.
    unsafe {
        MarkHeads {
            block_length: block as u32,
            count: count as u32,
            pairs: pairs.arg(),
            places: places.arg(),
            heads: heads.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    let (numbers, starts) = (exclusive_scan(&heads)?, compact(&heads)?);
    let reaches = zeros(engine, starts.count.read_in_place(|count| count[0] as usize)?)?;
    let crowds = Piles { count, places, numbers, starts: starts.positions, reaches };
    // SAFETY: the first entry is a head, so each has a crowd. Pairs hold positions of `points`.
    unsafe {
        MeasureCrowds {
            block_length: block as u32,
            count: count as u32,
            points: points.arg(),
            pairs: pairs.arg(),
            places: crowds.places.arg(),
            numbers: crowds.numbers.arg(),
            starts: crowds.starts.arg(),
            reaches: crowds.reaches.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    Ok(Some(crowds))
}

fn sort_crowds(points: &Buffer<Located>, pairs: &Buffer<Pair>, crowds: &Piles) -> Result<()> {
    let (engine, count) = (pairs.engine(), crowds.count);
    let block = engine.tuning().light_block;
    let crowd_bits = crowds.reaches.len().next_power_of_two().ilog2();
    let curve_bits = 3 * ((u32::BITS - crowd_bits) / 3).min(AXIS_BITS);
    let finer = Buffer::<Pair>::uninit(engine, count)?;
    // SAFETY: as for `MeasureCrowds`.
    unsafe {
        MakeCrowdKeys {
            block_length: block as u32,
            count: count as u32,
            curve_bits,
            points: points.arg(),
            pairs: pairs.arg(),
            places: crowds.places.arg(),
            numbers: crowds.numbers.arg(),
            starts: crowds.starts.arg(),
            reaches: crowds.reaches.arg(),
            finer: finer.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    let finer = sort(&finer, crowd_bits + curve_bits)?;
    // SAFETY: the first `count` places are those of `pairs`.
    unsafe {
        ReturnCrowds {
            block_length: block as u32,
            count: count as u32,
            finer: finer.arg(),
            places: crowds.places.arg(),
            pairs: pairs.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    Ok(())
}

/// Whether the places `from` and `from + CROWD` both exist, and have `key`.
#[cube]
fn spans<N: Size>(pairs: &[u32], len: u32, from: u32, key: Words<N>) -> Mask<N> {
    let keys = KeyValue::rows(0u32).key;
    let (start, end) = (min(from, len - 1), min(from + CROWD, len - 1));
    let change = (keys.get(pairs, start) ^ keys.get(pairs, end)) | ((end - start) ^ CROWD);
    ((key ^ keys.broadcast::<N>(pairs, start)) | words::<N>(change)).equal(&words::<N>(0))
}

/// Reads the keys of `pairs`, and sets `flags` to 1 at the places in crowds.
#[kernel]
fn mark_crowds_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    pairs: &[u32],
    flags: &mut [Words<N>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            // No vector is longer than `CROWD`, so its lanes share a multiple.
            let multiple = first / CROWD * CROWD;
            let key =
                KeyValue::rows(0u32).key.gather::<N>(pairs, lanes::rows::<N>(first, rows.end));
            let is_crowded = spans::<N>(pairs, len, max(multiple, CROWD) - CROWD, key)
                .or(spans::<N>(pairs, len, multiple, key))
                .or(spans::<N>(pairs, len, multiple + CROWD, key));
            flags[(first / lanes::count::<N>()) as usize] = lanes::ones::<N>(is_crowded);
        }
        block = work.next_unshared(block);
    }
}

/// Sets `heads` to 1 at each of the `places` that starts a crowd.
#[kernel]
fn mark_heads_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    pairs: &[u32],
    places: &[u32],
    heads: &mut [u32],
) {
    let (team, key) = (work.team(), KeyValue::rows(0u32).key);
    let mut block = work.first();
    while block < work.items {
        let entries = Rows::of_block(block, block_length, count);
        for entry in range_stepped(entries.start + team.rank, entries.end, team.width) {
            let (place, before) = (places[entry as usize], places[max(entry, 1) as usize - 1]);
            let is_head = (before + 1 != place) | (key.get(pairs, before) != key.get(pairs, place));
            heads[entry as usize] = u32::cast_from(is_head);
        }
        block = work.next_unshared(block);
    }
}

/// The crowd of each lane's entry.
#[cube]
pub fn crowd_of<N: Size>(numbers: &[u32], entry: Words<N>) -> Words<N> {
    lanes::gather::<u32, N>(numbers, entry + words::<N>(1)) - words::<N>(1)
}

#[cube]
fn point_of<N: Size>(
    math: &Math,
    points: &[Quad],
    pairs: &[u32],
    places: &[u32],
    entry: Words<N>,
) -> Spot<N> {
    let place = lanes::gather::<u32, N>(places, entry);
    Spot::<N>::gather(math, points, KeyValue::rows(0u32).value.gather::<N>(pairs, place))
}

/// Reads the `points` of each crowd, and raises its `reaches`.
#[kernel]
fn measure_crowds_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    points: &[Quad],
    pairs: &[u32],
    places: &[u32],
    numbers: &[u32],
    starts: &[u32],
    reaches: &mut [Atomic<u32>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let entry = lanes::rows::<N>(first, rows.end);
            let crowd = crowd_of::<N>(numbers, entry);
            let head =
                point_of::<N>(math, points, pairs, places, lanes::gather::<u32, N>(starts, crowd));
            let point = point_of::<N>(math, points, pairs, places, entry);
            let mut reach = words::<N>(0);
            #[unroll]
            for axis in 0..3usize {
                reach = max(reach, point.past(math, &head, axis).abs_bits());
            }
            for number in crowd.extract(0usize)..lanes::greatest::<N>(crowd) + 1 {
                let is_own = crowd.equal(&words::<N>(number));
                let most = lanes::greatest::<N>(select_many(is_own, reach, words::<N>(0)));
                if most > reaches[number as usize].load() {
                    reaches[number as usize].fetch_max(most);
                }
            }
        }
        block = work.next_unshared(block);
    }
}

/// Writes a pair to `finer` for each entry. Its key is the crowd's number, and then `curve_bits` of
/// a curve around the crowd's first point.
#[kernel]
fn make_crowd_keys_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    curve_bits: u32,
    points: &[Quad],
    pairs: &[u32],
    places: &[u32],
    numbers: &[u32],
    starts: &[u32],
    reaches: &[f32],
    finer: &mut [u32],
) {
    let (team, pair) = (work.team(), KeyValue::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let entry = lanes::rows::<N>(first, rows.end);
            let crowd = crowd_of::<N>(numbers, entry);
            let head =
                point_of::<N>(math, points, pairs, places, lanes::gather::<u32, N>(starts, crowd));
            let point = point_of::<N>(math, points, pairs, places, entry);
            let reach = math.number::<f32, N>(lanes::gather::<f32, N>(reaches, crowd));
            let inv_side = (reach * 2.0f32).max(1e-20f32).recip();
            let mut fractions = Sequence::<Number<f32, N>>::new();
            #[unroll]
            for axis in 0..3usize {
                fractions.push(point.past(math, &head, axis) * inv_side + 0.5f32);
            }
            let along = curve_key::<N>(&fractions) >> words::<N>(3 * AXIS_BITS - curve_bits);
            pair.key.scatter::<N>(finer, entry, (crowd << words::<N>(curve_bits)) | along);
            pair.value.scatter::<N>(finer, entry, point.position);
        }
        block = work.next_unshared(block);
    }
}

/// Copies the sorted pairs of `finer` to their `places` in `pairs`.
#[kernel]
fn return_crowds_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    finer: &[Packed<KeyValue>],
    places: &[u32],
    pairs: &mut [Packed<KeyValue>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let entries = Rows::of_block(block, block_length, count);
        for entry in range_stepped(entries.start + team.rank, entries.end, team.width) {
            KeyValue::load(finer, entry).store(pairs, places[entry as usize]);
        }
        block = work.next_unshared(block);
    }
}
