//! Each target's neighbours as rows of the cloud, with their distances.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::index::Index;
use super::located::Spot;
use super::search::{Found, list_entry};
use super::sums::listed_sites;
use crate::data::device::Targets;
use crate::kernels::moments::squared_length;

/// The index that fills a list which has fewer than k neighbours.
pub const NO_NEIGHBOUR: u32 = u32::MAX;

/// k entries for each row, nearest first.
#[derive(Debug, Clone)]
pub struct DeviceLists {
    pub indices: Buffer<u32>,
    /// Infinite where there is no neighbour.
    pub distances: Buffer<f32>,
}

impl DeviceLists {
    pub fn new(engine: &Engine, rows: usize, k: u32) -> Result<Self> {
        let len = rows * k as usize;
        Ok(Self { indices: Buffer::uninit(engine, len)?, distances: Buffer::uninit(engine, len)? })
    }

    /// Writes the rows of the targets of `found`, and their numbers of neighbours to `counts`.
    pub fn fill(&self, index: &Index, found: &Found, targets: &Targets, counts: &Buffer<u32>) {
        let (engine, len) = (counts.engine(), found.targets.len());
        let block = engine.tuning().search_block;
        // SAFETY: the lists hold rows of the index, and each target has a row of the outputs.
        unsafe {
            WriteLists {
                block_length: block as u32,
                first_target: found.targets.start as u32,
                len: len as u32,
                k: found.k,
                first_position: targets.positions.start as u32,
                points: index.points.arg(),
                lists: found.lists.arg(),
                indices: self.indices.arg(),
                distances: self.distances.arg(),
                counts: counts.arg(),
            }
            .launch(engine, len.div_ceil(block));
        }
    }
}

/// Reads the `lists` and their `points`. Writes the `indices`, the bits of the `distances` and the
/// `counts` of each target's row.
#[kernel]
fn write_lists_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    first_target: u32,
    len: u32,
    k: u32,
    first_position: u32,
    points: &[Quad],
    lists: &[Words<N>],
    indices: &mut [u32],
    distances: &mut [u32],
    counts: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let targets = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(targets.start + team.first_row::<N>(), targets.end, team.stride::<N>())
        {
            let target = words::<N>(first_target) + lanes::rows::<N>(first, targets.end);
            let own = Spot::<N>::gather(math, points, target);
            let row = own.position - words::<N>(first_position);
            let mut count = words::<N>(0);
            for rank in 0..k {
                let entry = lists[list_entry::<N>(first, k, rank)];
                let (site, is_listed) = listed_sites::<N>(math, points, entry, target);
                let distance = squared_length::<f32, N>(&site.offset_from(math, &own)).sqrt();
                let bits = lanes::bits::<N>(distance.lanes);
                let at = row * words::<N>(k) + words::<N>(rank);
                lanes::scatter::<u32, N>(indices, at, select_many(is_listed, site.position, entry));
                let bits = select_many(is_listed, bits, words::<N>(lanes::INFINITY_BITS));
                lanes::scatter::<u32, N>(distances, at, bits);
                count += lanes::ones::<N>(is_listed);
            }
            lanes::scatter::<u32, N>(counts, row, count);
        }
        block = work.next_unshared(block);
    }
}
