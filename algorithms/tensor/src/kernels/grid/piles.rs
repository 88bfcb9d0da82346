//! Finds piles of identical points, so that each counts as one site of many copies.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, compact, exclusive_scan, sort};

use super::layouts::Steps;
use super::sort::Order;
use crate::data::gridded::GridCloud;

/// The fewest identical points that are merged. Smaller piles cost no more than a crowded cell.
pub const PILE: u32 = 1024;

/// Gives the first point of each pile the pile's size in `copies`, and the others 0. `copies` has 1
/// for each place that is a site, and 0 for a query.
pub fn merge_piles(input: &GridCloud, order: &Order, copies: &Buffer<u32>) -> Result<()> {
    let (engine, len) = (copies.engine(), copies.len());
    let block = engine.tuning().light_block;
    let (block_length, blocks) = (block as u32, len.div_ceil(block));
    // Stable sorts by the low words leave each pile in one piece, since it lies in one cell.
    let mut by_position = Buffer::<Pair>::uninit(engine, len)?;
    for axis in 0..3 {
        // SAFETY: places and positions stay below `len`.
        unsafe {
            KeyByAxis {
                block_length,
                len: len as u32,
                stride: input.stride as u32,
                axis,
                steps: input.steps.arg(),
                order: order.pairs.arg(),
                pairs: by_position.arg(),
            }
            .launch(engine, blocks);
        }
        by_position = sort(&by_position, u32::BITS)?;
    }
    let heads = Buffer::uninit(engine, len + 1)?;
    // SAFETY: likewise, and `heads` has one more.
    unsafe {
        MarkPositions {
            block_length,
            len: len as u32,
            stride: input.stride as u32,
            steps: input.steps.arg(),
            order: order.pairs.arg(),
            pairs: by_position.arg(),
            copies: copies.arg(),
            heads: heads.arg(),
        }
        .launch(engine, (len + 1).div_ceil(block));
    }
    let (numbers, starts) = (exclusive_scan(&heads)?, compact(&heads)?.positions);
    // SAFETY: the first and the last of `heads` are set, so each group has a start and an end.
    unsafe {
        CountCopies {
            block_length,
            len: len as u32,
            pairs: by_position.arg(),
            numbers: numbers.arg(),
            starts: starts.arg(),
            copies: copies.arg(),
        }
        .launch(engine, blocks);
    }
    Ok(())
}

/// Writes the low word along `axis` to the keys of `pairs`, whose values are places. For the first
/// axis it also writes those.
#[kernel]
fn key_by_axis_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    stride: u32,
    axis: u32,
    steps: &[u32],
    order: &[u32],
    pairs: &mut [u32],
) {
    let (team, pair) = (work.team(), KeyValue::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let mut place = row;
            if axis != 0 {
                place = pair.value.gather::<N>(&*pairs, row);
            }
            let position = pair.value.gather::<N>(order, place);
            let key = Steps::columns(0u32, stride).low.at(axis).gather::<N>(steps, position);
            pair.key.scatter::<N>(pairs, row, key);
            pair.value.scatter::<N>(pairs, row, place);
        }
        block = work.next_unshared(block);
    }
}

/// Sets `heads` to 1 where a group of sites at one position starts in `pairs`, at each query, and
/// at the end.
#[kernel]
fn mark_positions_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    stride: u32,
    steps: &[u32],
    order: &[u32],
    pairs: &[u32],
    copies: &[u32],
    heads: &mut [u32],
) {
    let (team, value, columns) =
        (work.team(), KeyValue::rows(0u32).value, Steps::columns(0u32, stride));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len + 1);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let mut change = 1u32;
            if (row > 0) & (row < len) {
                let place = value.get(pairs, row);
                let own = value.get(order, place);
                let before = value.get(order, value.get(pairs, row - 1));
                change = 1 - copies[place as usize];
                #[unroll]
                for axis in 0..3u32 {
                    let (low, high) = (columns.low.at(axis), columns.high.at(axis));
                    change |= low.get(steps, own) ^ low.get(steps, before);
                    change |= high.get(steps, own) ^ high.get(steps, before);
                }
            }
            heads[row as usize] = min(change, 1);
        }
        block = work.next_unshared(block);
    }
}

/// Reads the groups' `numbers` and `starts`, and rewrites the `copies` of the points in piles.
#[kernel]
fn count_copies_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    pairs: &[u32],
    numbers: &[u32],
    starts: &[u32],
    copies: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let group = Rows::of_segment(starts, numbers[row as usize + 1] - 1);
            if group.count() >= PILE {
                let place = KeyValue::rows(0u32).value.get(pairs, row);
                copies[place as usize] = select(row == group.start, group.count(), 0u32);
            }
        }
        block = work.next_unshared(block);
    }
}
