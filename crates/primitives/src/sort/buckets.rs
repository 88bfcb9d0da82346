//! A short cut for a segment whose keys are well spread: one counting sort in shared memory.
//!
//! The highest bits of a key choose its bucket. Atomics fill the buckets in any order, and each
//! pair then finds its place by counting the lesser entries of its bucket. An *entry* is the rest
//! of the key and then the pair's row, so equal keys keep their order.

use hitcube_core::prelude::*;

use super::KeyValue;
use super::pass::Digit;
use crate::running::{scan_in_place, spread};

/// As many buckets as the team has counters for a radix pass.
const BUCKET_BITS: u32 = 11;
const ROW_BITS: u32 = 13;
/// The entries take 32 KiB.
const MOST_ROWS: u32 = 1 << ROW_BITS;
/// The time grows with the square of a bucket's size. Past this, radix passes are quicker.
const MOST_IN_BUCKET: u32 = 96;

/// Sorts the `home` rows of `pairs` and gives true, or leaves them as they are. `spare` from
/// `away` on and `starts` are scratch. Every member gets the same answer.
#[cube]
pub(super) fn sort_by_buckets(
    team: Team,
    key_bits: u32,
    pairs: &mut [Packed<KeyValue>],
    home: Rows,
    spare: &mut [Packed<KeyValue>],
    away: u32,
    starts: &mut [u32],
) -> bool {
    comptime![assert_eq!((team.width / team.plane_width) << 8, 1 << BUCKET_BITS)];
    let sizes = Shared::<[Atomic<u32>]>::new_slice(comptime![1usize << BUCKET_BITS]);
    let mut entries = team.memory(MOST_ROWS as usize);
    let bits = min(key_bits, BUCKET_BITS);
    let digit = Digit { shift: key_bits - bits, bits };
    let rest = (1u32 << digit.shift) - 1;
    let mut suits = home.count() <= MOST_ROWS && digit.shift + ROW_BITS <= u32::BITS;
    if suits {
        for bucket in range_stepped(team.rank, digit.values(), team.width) {
            sizes[bucket as usize].store(0);
        }
        team.sync_shared();
        let mut fullest = 0u32;
        for row in range_stepped(team.rank, home.count(), team.width) {
            let pair = KeyValue::load(&*pairs, home.start + row);
            pair.store(spare, away + row);
            fullest = max(fullest, sizes[digit.of(pair) as usize].fetch_add(1) + 1);
        }
        suits = collective::greatest(team, fullest) <= MOST_IN_BUCKET;
    }
    if suits {
        team.sync();
        for bucket in range_stepped(team.rank, digit.values(), team.width) {
            starts[spread(team, bucket)] = sizes[bucket as usize].load();
        }
        scan_in_place(team, starts, digit.values(), 0u32);
        for bucket in range_stepped(team.rank, digit.values(), team.width) {
            sizes[bucket as usize].store(starts[spread(team, bucket)]);
        }
        team.sync_shared();
        // Each size moves on from its bucket's start to its end.
        for row in range_stepped(team.rank, home.count(), team.width) {
            let pair = KeyValue::load(&*spare, away + row);
            let slot = sizes[digit.of(pair) as usize].fetch_add(1);
            entries[slot as usize] = (pair.key & rest) << ROW_BITS | row;
        }
        team.sync_shared();
        for row in range_stepped(team.rank, home.count(), team.width) {
            let pair = KeyValue::load(&*spare, away + row);
            let (own, bucket) = ((pair.key & rest) << ROW_BITS | row, digit.of(pair));
            let start = starts[spread(team, bucket)];
            let mut place = home.start + start;
            for slot in start..sizes[bucket as usize].load() {
                place += u32::cast_from(entries[slot as usize] < own);
            }
            pair.store(pairs, place);
        }
    }
    suits
}
