//! Global memory, with a shadow for each word.

use std::ops::Range;

use bytemuck::allocation::try_zeroed_vec;
use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::checker::Shadow;
use crate::error::{Error, Result};

/// Above any address that was cut to 32 bits by mistake.
const FIRST_ADDRESS: u64 = 1 << 40;
/// Allocations start at multiples of this, and are at least this far apart.
const GAP: u64 = 1 << 20;

/// Bytes, and a shadow for each four of them unless nothing is checked.
pub struct Block {
    pub bytes: Vec<u8>,
    pub shadows: Vec<Shadow>,
}

impl Block {
    /// The system provides zeroed pages only once they are used.
    pub fn zeroed(bytes: usize, is_checked: bool) -> Result<Block> {
        let words = if is_checked { bytes.div_ceil(4) } else { 0 };
        match (try_zeroed_vec(bytes), try_zeroed_vec(words)) {
            (Ok(bytes), Ok(shadows)) => Ok(Block { bytes, shadows }),
            _ => Err(Error::OutOfMemory),
        }
    }

    /// The `count` bytes from `start` with their shadows, if the block holds them all.
    #[inline(always)]
    pub fn part(&mut self, start: usize, count: usize) -> Option<(&mut [u8], &mut [Shadow])> {
        let Range { start, end } = start..start.checked_add(count)?;
        let bytes = self.bytes.get_mut(start..end)?;
        Some((bytes, self.shadows.get_mut(start / 4..end.div_ceil(4)).unwrap_or_default()))
    }
}

struct Allocation {
    start: u64,
    block: Block,
}

pub struct Heap {
    /// In the order of their addresses.
    allocations: Vec<Allocation>,
    /// The allocation that was last accessed, which is tried first.
    recent: usize,
    /// No address is used twice, so a stale pointer never becomes valid again.
    next_address: u64,
    free_bytes: usize,
    is_checked: bool,
}

impl Heap {
    pub fn new(free_bytes: usize, is_checked: bool) -> Heap {
        Heap { allocations: vec![], recent: 0, next_address: FIRST_ADDRESS, free_bytes, is_checked }
    }

    pub fn free_bytes(&self) -> usize {
        self.free_bytes
    }

    /// The address of new memory, which is full of noise unless nothing is checked.
    pub fn allocate(&mut self, bytes: usize, seed: u64) -> Result<u64> {
        let left = self.free_bytes.checked_sub(bytes).ok_or(Error::OutOfMemory)?;
        let mut block = Block::zeroed(bytes, self.is_checked)?;
        let start = self.next_address;
        if self.is_checked {
            Pcg64Mcg::seed_from_u64(seed ^ start).fill_bytes(&mut block.bytes);
        }
        self.allocations.push(Allocation { start, block });
        self.next_address += (bytes as u64).next_multiple_of(GAP) + GAP;
        self.free_bytes = left;
        Ok(start)
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        let index = self.allocations.binary_search_by_key(&address, |each| each.start);
        let index = index.map_err(|_| Error::Invalid(format!("{address:#x} is no allocation")))?;
        self.free_bytes += self.allocations.remove(index).block.bytes.len();
        Ok(())
    }

    /// The `count` bytes from `address` with their shadows, if one allocation holds them all.
    #[inline(always)]
    pub fn part(&mut self, address: u64, count: usize) -> Option<(&mut [u8], &mut [Shadow])> {
        let holds = |it: &Allocation| address.wrapping_sub(it.start) < it.block.bytes.len() as u64;
        if !self.allocations.get(self.recent).is_some_and(holds) {
            let after = self.allocations.partition_point(|each| each.start <= address);
            self.recent = after.checked_sub(1)?;
        }
        let Allocation { start, block } = &mut self.allocations[self.recent];
        block.part((address - *start) as usize, count)
    }

    fn part_to_copy(&mut self, address: u64, count: usize) -> Result<(&mut [u8], &mut [Shadow])> {
        if count == 0 {
            return Ok(Default::default());
        }
        self.part(address, count).ok_or_else(|| {
            Error::Invalid(format!("bad address: no allocation has {count} bytes at {address:#x}"))
        })
    }

    /// Bytes that the host is about to write.
    pub fn write(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let (bytes, shadows) = self.part_to_copy(address, count)?;
        shadows.fill(Shadow::written_by_host());
        Ok(bytes)
    }

    pub fn read(&mut self, address: u64, count: usize) -> Result<&[u8]> {
        Ok(self.part_to_copy(address, count)?.0)
    }

    /// A copy of unwritten memory is unwritten too.
    pub fn copy(&mut self, to: u64, from: u64, count: usize) -> Result<()> {
        let (bytes, shadows) = self.part_to_copy(from, count)?;
        let (bytes, shadows) = (bytes.to_vec(), shadows.to_vec());
        let (new_bytes, new_shadows) = self.part_to_copy(to, count)?;
        new_bytes.copy_from_slice(&bytes);
        new_shadows.iter_mut().zip(shadows).for_each(|(new, old)| *new = old);
        Ok(())
    }
}
