//! From a sensor's id to its number, by a perfect hash, which a kernel follows without a loop.
//!
//! An id's first hash names a bucket. Each bucket has a multiplier of its own, chosen so
//! that the second hashes of its ids land on slots that no other id has.

use hitcube_core::prelude::*;

#[record]
pub struct Slot {
    pub id: u32,
    /// [`SENSOR_IS_UPPER`] and [`SENSOR_MODULE`], or [`EMPTY`].
    pub sensor: u32,
}

pub const SENSOR_IS_UPPER: BitField = BitField::lowest(1);
pub const SENSOR_MODULE: BitField = SENSOR_IS_UPPER.then(31);
const EMPTY_SLOT: Slot = Slot { id: 0, sensor: EMPTY };

/// The sensor of a slot that has none.
pub const EMPTY: u32 = u32::MAX;
/// The multiplier of the first hash: 2³² over the golden ratio.
pub const HASH_MULTIPLIER: u32 = 0x9e37_79b1;

/// Sensor 2m is the lower one of module m, and 2m + 1 its upper one.
#[derive(Debug, PartialEq)]
pub struct Lookup {
    pub multipliers: Vec<u32>,
    pub slots: Vec<Slot>,
    /// The shifts that leave a hash with as many bits as number the buckets, and the slots.
    pub bucket_shift: u32,
    pub slot_shift: u32,
}

/// Spreads ids that differ in few bits. No two ids give the same word.
#[inline]
fn first_hash(id: u32) -> u32 {
    let product = id.wrapping_mul(HASH_MULTIPLIER);
    (product ^ (product >> 15)).wrapping_mul(HASH_MULTIPLIER)
}

impl Lookup {
    /// The table of `ids`, which must all differ.
    pub fn new(ids: &[u32]) -> Self {
        let least_bits = (ids.len() + ids.len() / 8).next_power_of_two().ilog2().max(3);
        // A larger table helps only ids that were picked to share a bucket.
        (least_bits..=u32::BITS)
            .find_map(|bits| Self::with_slots(ids, bits))
            .expect("with 32 bits every id has a slot of its own")
    }

    fn with_slots(ids: &[u32], bits: u32) -> Option<Self> {
        let (slot_shift, bucket_shift) = (u32::BITS - bits, u32::BITS - bits + 2);
        let mut table = Self {
            multipliers: vec![1; 1 << (bits - 2)],
            slots: vec![EMPTY_SLOT; 1 << bits],
            bucket_shift,
            slot_shift,
        };
        let bucket = |&(id, _): &(u32, u32)| first_hash(id) >> bucket_shift;
        let mut sensors: Vec<(u32, u32)> = ids.iter().copied().zip(0..).collect();
        sensors.sort_unstable_by_key(bucket);
        let mut buckets: Vec<_> = sensors.chunk_by(|a, b| bucket(a) == bucket(b)).collect();
        buckets.sort_by_key(|members| std::cmp::Reverse(members.len()));
        for members in buckets {
            let mut tries = (1..1 << 14).map(|attempt| first_hash(attempt) | 1);
            let multiplier = tries.find(|&multiplier| table.place(members, multiplier))?;
            table.multipliers[bucket(&members[0]) as usize] = multiplier;
        }
        Some(table)
    }

    #[inline]
    fn slot(&self, id: u32, multiplier: u32) -> usize {
        (first_hash(id).wrapping_mul(multiplier) >> self.slot_shift) as usize
    }

    /// Puts all `members` in their slots, or none if one is taken.
    fn place(&mut self, members: &[(u32, u32)], multiplier: u32) -> bool {
        for (placed, &(id, sensor)) in members.iter().enumerate() {
            let slot = self.slot(id, multiplier);
            if self.slots[slot].sensor != EMPTY {
                for &(id, _) in &members[..placed] {
                    let slot = self.slot(id, multiplier);
                    self.slots[slot] = EMPTY_SLOT;
                }
                return false;
            }
            self.slots[slot] = Slot { id, sensor };
        }
        true
    }

    #[inline]
    pub fn sensor(&self, id: u32) -> Option<usize> {
        let multiplier = self.multipliers[(first_hash(id) >> self.bucket_shift) as usize];
        let Slot { id: stored, sensor } = self.slots[self.slot(id, multiplier)];
        (stored == id && sensor != EMPTY).then_some(sensor as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_finds_its_sensor_and_no_other_id_finds_one() {
        for (count, step) in [(2, 1), (7, 1 << 29), (29_000, 4), (5_000, 1 << 16), (100_000, 3)] {
            let ids: Vec<u32> = (0..count).map(|index| u32::MAX - index * step).collect();
            let lookup = Lookup::new(&ids);
            assert!(lookup.slots.len() <= 4 * ids.len().max(2));
            assert!(ids.iter().enumerate().all(|(sensor, &id)| lookup.sensor(id) == Some(sensor)));
            assert!((0..1000).all(|id| lookup.sensor(id).is_none()));
        }
    }
}
