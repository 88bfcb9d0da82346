//! Sorting one long array: for each digit, count by block, scan, and move.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;
use hitcube_core::team::memory;

use super::KeyValue;
use super::Pair;
use super::pass::{Digit, counter, move_pairs, new_counters, plan_pass, radix_bits};
use crate::exclusive_scan;

/// A copy of `pairs` sorted by key, with equal keys kept in order. Every key must be
/// below 2 to the power `key_bits`.
pub fn sort(pairs: &Buffer<Pair>, key_bits: u32) -> Result<Buffer<Pair>> {
    let key_bits = key_bits.clamp(1, u32::BITS);
    let passes = key_bits.div_ceil(radix_bits(pairs.engine(), pairs.engine().tuning().sort_width));
    let bits = key_bits.div_ceil(passes);
    (0..passes).try_fold(pairs.clone(), |pairs, pass| sort_by_digit(&pairs, pass * bits, bits))
}

fn sort_by_digit(pairs: &Buffer<Pair>, shift: u32, bits: u32) -> Result<Buffer<Pair>> {
    let engine = pairs.engine();
    let (len, block_length) = (pairs.len() as u32, engine.tuning().sort_block as u32);
    let blocks = len.div_ceil(block_length) as usize;
    let grid = LaunchGrid::of_width(blocks, engine.tuning().sort_width);

    let counts = Buffer::uninit(engine, blocks << bits)?;
    // SAFETY: rows stay below `len`, and `counts` has a word for each digit of each block.
    unsafe {
        CountDigits { block_length, len, shift, bits, pairs: pairs.arg(), counts: counts.arg() }
            .launch(engine, grid);
    }
    let starts = exclusive_scan(&counts)?;
    let moved = Buffer::uninit(engine, pairs.len())?;
    // SAFETY: rows stay below `len`, and every store is clamped to the last row of `moved`.
    unsafe {
        MoveBlocks {
            block_length,
            len,
            shift,
            bits,
            pairs: pairs.arg(),
            starts: starts.arg(),
            moved: moved.arg(),
        }
        .launch(engine, grid);
    }
    Ok(moved)
}

/// Reads `pairs`, and writes to `counts` how often each digit is in each block, digit by digit.
#[kernel]
fn count_digits_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    shift: u32,
    bits: u32,
    pairs: &[Packed<KeyValue>],
    counts: &mut [u32],
) {
    let team = work.team();
    let digit = Digit { shift, bits };
    let mut counters = new_counters(team);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        plan_pass(team, digit, pairs, rows, 0u32, &mut counters);
        for value in range_stepped(team.rank, digit.values(), team.width) {
            let mut end = rows.count();
            if value + 1 < digit.values() {
                end = counters[counter(team, value + 1, 0u32)];
            }
            counts[(value * work.items + block) as usize] =
                end - counters[counter(team, value, 0u32)];
        }
        block = work.next_unshared(block);
    }
}

/// Reads `pairs` and the scanned counts in `starts`. Writes the pairs to `moved`, sorted by one digit.
#[kernel]
fn move_blocks_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    shift: u32,
    bits: u32,
    pairs: &[Packed<KeyValue>],
    starts: &[u32],
    moved: &mut [Packed<KeyValue>],
) {
    let team = work.team();
    let digit = Digit { shift, bits };
    let mut counters = new_counters(team);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        plan_pass(team, digit, pairs, rows, 0u32, &mut counters);
        if comptime![team.width == 1] {
            for value in 0..digit.values() {
                counters[value as usize] = starts[(value * work.items + block) as usize];
            }
            move_pairs(team, digit, pairs, rows, &mut counters, moved, len - 1);
        } else {
            // The block is first sorted in shared memory, so that neighbours write to neighbours.
            let mut tile = memory::<Packed<KeyValue>>(
                team,
                comptime![team.width as usize * Tuning::SORTED_BY_UNIT],
            );
            let mut offsets =
                team.memory(comptime![1usize << Tuning::radix_bits(team.width, team.plane_width)]);
            for value in range_stepped(team.rank, digit.values(), team.width) {
                offsets[value as usize] = starts[(value * work.items + block) as usize]
                    - counters[counter(team, value, 0u32)];
            }
            team.sync_shared();
            move_pairs(team, digit, pairs, rows, &mut counters, &mut tile, rows.count() - 1);
            team.sync_shared();
            for place in range_stepped(team.rank, rows.count(), team.width) {
                let pair = KeyValue::load(&tile, place);
                pair.store(moved, min(place + offsets[digit.of(pair) as usize], len - 1));
            }
        }
        block = work.next_unshared(block);
    }
}
