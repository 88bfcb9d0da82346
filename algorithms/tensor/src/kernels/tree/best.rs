//! Chooses each target's k by the least entropy of its eigenvalues, after Weinmann and others (2015).
//!
//! It is a decision, so it is taken in `f32` in every precision.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::index::Index;
use super::lists::NO_NEIGHBOUR;
use super::search::{Found, list_entry};
use super::sums::listed_sites;
use crate::kernels::eigen::{Eigen, LARGEST, MIDDLE, SMALLEST};
use crate::kernels::moments::Moments;
use crate::kernels::real::Real;
use crate::kernels::shape::normalised_entropy;
use crate::kernels::summary::positive_or_one;

/// Cuts each list of `found` to the best of the rising `ks`. The least wins a tie. A list that has no
/// shape at any k stays whole.
pub fn choose_best_k(index: &Index, found: &Found, ks: &Buffer<u32>) {
    let (engine, len) = (ks.engine(), found.targets.len());
    let block = engine.tuning().search_block;
    // SAFETY: the lists hold rows of the index, and no k is above theirs.
    unsafe {
        ChooseBestK {
            block_length: block as u32,
            first_target: found.targets.start as u32,
            len: len as u32,
            k: found.k,
            scales: ks.len() as u32,
            sweeps: <f32 as Real>::SWEEPS,
            negligible: <f32 as Real>::NEGLIGIBLE as f32,
            ks: ks.arg(),
            points: index.points.arg(),
            lists: found.lists.arg(),
        }
        .launch(engine, len.div_ceil(block));
    }
}

/// Reads the `lists` and their `points`, and clears the entries after the best of `ks`.
#[kernel]
fn choose_best_k_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    first_target: u32,
    len: u32,
    k: u32,
    scales: u32,
    sweeps: u32,
    negligible: f32,
    ks: &[u32],
    points: &[Quad],
    lists: &mut [Words<N>],
) {
    work.allow_registers(hitcube_core::Tuning::FEATURE_REGISTERS);
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let targets = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(targets.start + team.first_row::<N>(), targets.end, team.stride::<N>())
        {
            let target = words::<N>(first_target) + lanes::rows::<N>(first, targets.end);
            // A query may be far away, so the moments are about the nearest site.
            let (nearest, _) =
                listed_sites::<N>(math, points, lists[list_entry::<N>(first, k, 0u32)], target);
            let mut moments = Moments::<f32, N>::new(math);
            let mut least = math.splat::<f32, N>(2.0f32);
            let mut best = words::<N>(k);
            let mut done = 0u32;
            for scale in 0..scales {
                let end = ks[scale as usize];
                for rank in done..end {
                    let entry = lists[list_entry::<N>(first, k, rank)];
                    let (site, is_listed) = listed_sites::<N>(math, points, entry, target);
                    moments.add_unweighted(&site.offset_from(math, &nearest), is_listed);
                }
                done = end;
                let tensor = moments.tensor(math, true, false);
                let eigen = Eigen::<f32, N>::of(math, &tensor, sweeps, negligible, false);
                let trace = eigen.value(LARGEST) + eigen.value(MIDDLE) + eigen.value(SMALLEST);
                let entropy =
                    normalised_entropy::<f32, N>(&eigen, positive_or_one::<f32, N>(trace).recip());
                let is_better = entropy
                    .less_than(least)
                    .vec_and(trace.greater_than(0.0f32))
                    .vec_and(moments.count.greater_equal(&words::<N>(3)));
                least = is_better.select(entropy, least);
                best = select_many(is_better, words::<N>(end), best);
            }
            for rank in lanes::least::<N>(best)..k {
                let entry = list_entry::<N>(first, k, rank);
                let is_kept = words::<N>(rank).less_than(&best);
                lists[entry] = select_many(is_kept, lists[entry], words::<N>(NO_NEIGHBOUR));
            }
        }
        block = work.next_unshared(block);
    }
}
