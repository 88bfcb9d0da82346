//! The candidates of a pass. Each has a *claim* on each of its hits, and each hit a list of its claims.

use hitcube_core::prelude::*;

use super::memory::Shape;

/// An event's candidates start at `keep` times its first place.
#[record]
pub struct Candidate {
    /// Its claims, from the inside out.
    pub first: u32,
    pub length: u32,
    pub quality: f32,
    /// Of two candidates, that with the greater grade is better, and then that with the lower number.
    pub grade: u32,
    pub number: u32,
    pub is_open: u32,
    pub wins: u32,
}

#[record]
pub struct Claim {
    pub place: u32,
    pub candidate: u32,
    /// The claim before it on the same hit.
    pub next: u32,
}

pub fn pool_words(candidates: usize, claims: usize) -> usize {
    candidates * Candidate::WORDS as usize + claims * Claim::WORDS as usize
}

/// Where a pool has its candidates and its claims.
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Pool {
    /// The slots for each hit.
    pub keep: u32,
    pub claim_capacity: u32,
}

#[cube]
impl Pool {
    pub fn claims(&self, shape: &Shape) -> ClaimFields {
        Claim::rows(self.keep * shape.hit_count * Candidate::WORDS)
    }
}

impl super::Memory {
    pub(super) fn pool_shape(&self) -> PoolLaunch {
        PoolLaunch::new(self.keep as u32, self.claim_capacity as u32)
    }
}
