//! Row-by-row steps that bring a caller's columns into a stage's form, and its results out of it.

use bytemuck::Pod;
use hitcube_core::prelude::*;
use hitcube_core::views::expect_rows;

/// What [`compare_neighbours`] says of a key that is greater than the one before it.
pub const RISES: u32 = 1;
/// Likewise of a smaller one.
pub const FALLS: u32 = 2;

/// For each of `keys`, which have one or two words, 0 if it equals the one before it, or else
/// [`RISES`] or [`FALLS`]. The first key rises, and so does a further row after the last.
pub fn compare_neighbours(keys: &Buffer<u32>, width: usize, signed: bool) -> Result<Buffer<u32>> {
    let (engine, len) = (keys.engine(), keys.len() / width);
    let (changes, block) = (Buffer::uninit(engine, len + 1)?, engine.tuning().copy_block);
    // SAFETY: rows stay below `len + 1`, and are clamped to the last key, or to the padding if there is none.
    unsafe {
        CompareNeighbours {
            block_length: block as u32,
            len: len as u32,
            width: width as u32,
            sign: u32::from(signed) << 31,
            keys: keys.arg(),
            changes: changes.arg(),
        }
        .launch(engine, (len + 1).div_ceil(block));
    }
    Ok(changes)
}

/// Reads `keys`, whose last word is the highest. Writes `changes`.
#[kernel]
fn compare_neighbours_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    width: u32,
    sign: u32,
    keys: &[u32],
    changes: &mut [u32],
) {
    let (team, one, top) = (work.team(), words::<N>(1), words::<N>(width - 1));
    let (rises, falls) = (words::<N>(RISES), words::<N>(FALLS));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, len + 1);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let row = min(rows, words::<N>(max(len, 1) - 1));
            let (here, before) =
                (row * words::<N>(width), (max(row, one) - one) * words::<N>(width));
            let high = lanes::gather::<u32, N>(keys, here + top) ^ words::<N>(sign);
            let high_before = lanes::gather::<u32, N>(keys, before + top) ^ words::<N>(sign);
            let is_tie = high.equal(&high_before);
            let key = select_many(is_tie, lanes::gather::<u32, N>(keys, here), high);
            let key_before =
                select_many(is_tie, lanes::gather::<u32, N>(keys, before), high_before);
            let change = select_many(key.less_than(&key_before), falls, rises);
            let change = select_many(key.equal(&key_before), words::<N>(0), change);
            let is_inner = (rows - one).less_than(&words::<N>(max(len, 1) - 1));
            lanes::scatter::<u32, N>(changes, rows, select_many(is_inner, change, rises));
        }
        block = work.next_unshared(block);
    }
}

/// For each of `rows`, the number of the rising `ends` that are not above it, which is its segment.
pub fn find_segments(ends: &Buffer<u32>, rows: usize) -> Result<Buffer<u32>> {
    let engine = ends.engine();
    let (segments, block) = (Buffer::uninit(engine, rows)?, engine.tuning().copy_block);
    // SAFETY: rows stay below `rows`, and the search reads only below `ends.len()`.
    unsafe {
        FindSegments {
            block_length: block as u32,
            len: rows as u32,
            count: ends.len() as u32,
            first_step: ends.len().checked_ilog2().map_or(0, |bits| 1 << bits),
            ends: ends.arg(),
            segments: segments.arg(),
        }
        .launch(engine, rows.div_ceil(block));
    }
    Ok(segments)
}

/// Reads `ends` by binary search, and writes `segments`.
#[kernel]
fn find_segments_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    count: u32,
    first_step: u32,
    ends: &[u32],
    segments: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, len);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let mut passed = words::<N>(0);
            let mut step = first_step;
            while step > 0 {
                let further = min(passed + words::<N>(step), words::<N>(count));
                let end = lanes::gather::<u32, N>(ends, further - words::<N>(1));
                passed = select_many(rows.less_than(&end), passed, further);
                step /= 2;
            }
            lanes::scatter::<u32, N>(segments, rows, passed);
        }
        block = work.next_unshared(block);
    }
}

/// Each of `values` plus `factor` times its row of `others`, modulo 2³².
pub fn add_scaled(values: &Buffer<u32>, factor: i32, others: &Buffer<u32>) -> Result<Buffer<u32>> {
    let (engine, len) = (values.engine(), values.len());
    engine.expect_own(others, "a column")?;
    expect_rows(len, &[len, others.len()])?;
    let (sums, block) = (Buffer::uninit(engine, len)?, engine.tuning().copy_block);
    // SAFETY: rows stay below `len`, and all three buffers have that many.
    unsafe {
        AddScaled {
            block_length: block as u32,
            len: len as u32,
            factor: factor as u32,
            values: values.arg(),
            others: others.arg(),
            sums: sums.arg(),
        }
        .launch(engine, len.div_ceil(block));
    }
    Ok(sums)
}

/// Reads `values` and `others`, and writes `sums`.
#[kernel]
fn add_scaled_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    factor: u32,
    values: &[u32],
    others: &[u32],
    sums: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, len);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let addend = lanes::gather::<u32, N>(others, rows) * words::<N>(factor);
            lanes::scatter::<u32, N>(sums, rows, lanes::gather::<u32, N>(values, rows) + addend);
        }
        block = work.next_unshared(block);
    }
}

/// `values` in another precision, which the device must have.
pub fn convert<F: Float + Pod, G: Float + Pod>(values: &Buffer<F>) -> Result<Buffer<G>> {
    let (engine, len) = (values.engine(), values.len());
    let (converted, block) = (Buffer::<G>::uninit(engine, len)?, engine.tuning().copy_block);
    // SAFETY: rows stay below `len`, and both buffers have that many.
    unsafe {
        ConvertFloats {
            block_length: block as u32,
            len: len as u32,
            values: values.arg(),
            converted: converted.arg(),
        }
        .launch::<F, G>(engine, len.div_ceil(block));
    }
    Ok(converted)
}

/// Reads `values`, and writes them to `converted`.
#[kernel]
fn convert_floats_kernel<F: Float, G: Float, N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    values: &[F],
    converted: &mut [G],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, len);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let value = Vector::<G, N>::cast_from(lanes::gather::<F, N>(values, rows));
            lanes::scatter::<G, N>(converted, rows, value);
        }
        block = work.next_unshared(block);
    }
}
