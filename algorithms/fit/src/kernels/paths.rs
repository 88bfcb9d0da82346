//! Resolves lists of hits in a tracker, whose layers have no one order.
//!
//! Hits are sorted by their distance in r and z from the one nearest the beam. A hole is a shell
//! that the straight line in r and z between two hits crosses, or that between the beam line and
//! the first hit.

use hitcube_core::prelude::*;

use super::hits::second_variance;
use super::params::Shell;
use super::resolved::{HOLE, HeaderLanes, OVERLAPPED, Resolved, Tiled, first_failure};
use crate::data::detector::FIRST_LAYER_SHELL;
use crate::data::hit::{PackedHit, PackedHitLanes};
use crate::{Candidates, DeviceCandidates, Status};

const MAX_HITS: u32 = Candidates::MAX_HITS as u32;
const LAST: u32 = u32::MAX;

pub fn resolve_paths(
    engine: &Engine,
    input: &DeviceCandidates,
    starts: &Buffer<u32>,
    longest: usize,
    layers: usize,
    shells: &Buffer<f32>,
) -> Result<Resolved> {
    let shell_count = shells.len() / Shell::<f32>::WORDS as usize - FIRST_LAYER_SHELL as usize;
    let most_holes = shell_count.min(Candidates::MAX_HOLES);
    // The last slot takes the writes of lanes that have nothing to write.
    let resolved = Resolved::new(engine, input.roads, longest + most_holes + 1)?;
    let block = engine.tuning().road_block;
    // SAFETY: `starts` rises to the number of hits, and a lane without a hit reads the first hit, or
    // the padding. A list fills a slot for each of at most `longest` hits and `most_holes` holes.
    unsafe {
        ResolvePaths {
            block_length: block as u32,
            road_count: input.roads as u32,
            layers: layers as u32,
            shell_count: shell_count as u32,
            most_holes: most_holes as u32,
            slots: resolved.slots,
            starts: starts.arg(),
            hits: input.hits.arg(),
            shells: shells.arg(),
            resolved: resolved.words.arg(),
        }
        .launch(engine, input.roads.div_ceil(block));
    }
    Ok(Resolved { is_tracker: true, ..resolved })
}

/// A hit in r and z.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Point<N: Size> {
    r: Number<f32, N>,
    z: Number<f32, N>,
    layer: Words<N>,
    is_strip: Mask<N>,
}

#[cube]
impl<N: Size> Point<N> {
    /// The hits at `rows` in the lanes where they `exist`. A bad hit fails its road later, and
    /// until then it is anywhere.
    fn gather(
        math: &Math,
        hits: &[Packed<PackedHit>],
        rows: Words<N>,
        exists: Mask<N>,
    ) -> Point<N> {
        let hit = PackedHitLanes::<N>::gather(math, hits, select_many(exists, rows, words::<N>(0)));
        let r = (hit.x.square() + hit.y.square()).sqrt();
        Point::<N> { r, z: hit.z, layer: hit.layer, is_strip: second_variance::<N>(hit.zz).1 }
    }
}

/// Reads the `hits` of each road from its entry in `starts`, and the `shells`. Writes the
/// `resolved` roads.
#[kernel]
fn resolve_paths_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    layers: u32,
    shell_count: u32,
    most_holes: u32,
    slots: u32,
    starts: &[u32],
    hits: &[Packed<PackedHit>],
    shells: &[f32],
    resolved: &mut [u32],
) {
    let (team, shell) = (work.team(), Shell::<f32>::rows(FIRST_LAYER_SHELL * Shell::<f32>::WORDS));
    let (zero, one, spare) = (words::<N>(0), words::<N>(1), words::<N>(slots - 1));
    let origin = math.splat::<f32, N>(0.0f32);
    let mut distance_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut rank_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let (at, roads) = (Tiled::new(first, slots), lanes::rows::<N>(first, rows.end));
            let start = lanes::gather::<u32, N>(starts, roads);
            let listed = lanes::gather::<u32, N>(starts, roads + one) - start;
            let is_too_long = listed.greater_than(&words::<N>(MAX_HITS));
            let mut header = HeaderLanes::<N>::empty();
            header.status = first_failure::<N>(zero, is_too_long, Status::TooManyHits);
            header.hits = select_many(is_too_long, zero, listed);
            let longest = lanes::greatest::<N>(header.hits);

            let mut inner_r = origin.constant(1e9f64);
            let mut inner_z = origin.copy();
            for hit in 0..longest {
                let exists = words::<N>(hit).less_than(&header.hits);
                let it = Point::<N>::gather(math, hits, start + words::<N>(hit), exists);
                let is_unknown = exists.vec_and(it.layer.greater_equal(&words::<N>(layers)));
                header.status = first_failure::<N>(header.status, is_unknown, Status::BadIndex);
                header.strips += lanes::ones::<N>(exists.vec_and(it.is_strip));
                let is_inner = exists.vec_and(it.r.less_than(inner_r));
                inner_r = is_inner.select(it.r, inner_r);
                inner_z = is_inner.select(it.z, inner_z);
            }
            let mut farthest = words::<N>(0);
            for hit in 0..longest {
                let exists = words::<N>(hit).less_than(&header.hits);
                let it = Point::<N>::gather(math, hits, start + words::<N>(hit), exists);
                let distance =
                    ((it.r - inner_r).square() + (it.z - inner_z).square()).sqrt().abs_bits();
                distance_of[hit as usize] = select_many(exists, distance, words::<N>(LAST));
                farthest = select_many(exists, max(farthest, distance), farthest);
            }
            // The seed's second hit is the nearest to half way, and the first such in the list.
            let half_way = origin.with(lanes::from_bits::<N>(farthest)) * 0.5f64;
            let mut middle_gap = words::<N>(LAST);
            let mut middle = words::<N>(0);
            let mut middle_rank = words::<N>(0);
            for hit in 0..longest {
                let distance = distance_of[hit as usize];
                let mut rank = words::<N>(0);
                for other in 0..longest {
                    let bound = distance + words::<N>(u32::cast_from(other < hit));
                    rank += lanes::ones::<N>(distance_of[other as usize].less_than(&bound));
                }
                let exists = words::<N>(hit).less_than(&header.hits);
                rank_of[hit as usize] = select_many(exists, rank, words::<N>(LAST));
                let gap = (origin.with(lanes::from_bits::<N>(distance)) - half_way).abs_bits();
                let is_between = exists
                    .vec_and(rank.greater_than(&zero))
                    .vec_and((rank + one).less_than(&header.hits));
                let is_middle = is_between.vec_and(gap.less_than(&middle_gap));
                middle_gap = select_many(is_middle, gap, middle_gap);
                middle = select_many(is_middle, words::<N>(hit), middle);
                middle_rank = select_many(is_middle, rank, middle_rank);
            }

            // The track leaves the beam line on the line through the first and the middle hit.
            let centre =
                Point::<N>::gather(math, hits, start + middle, header.hits.greater_than(&zero));
            let mut from_r = origin.copy();
            let mut from_z =
                inner_z - inner_r * (centre.z - inner_z) / (centre.r - inner_r).at_least(1e-3f64);
            let mut from_layer = words::<N>(LAST);
            let mut from_row = words::<N>(0);
            let mut holes = words::<N>(0);
            for rank in 0..longest {
                let exists = words::<N>(rank).less_than(&header.hits);
                let mut row = words::<N>(0);
                for hit in 0..longest {
                    row = select_many(
                        rank_of[hit as usize].equal(&words::<N>(rank)),
                        start + words::<N>(hit),
                        row,
                    );
                }
                let to = Point::<N>::gather(math, hits, row, exists);
                let overlaps = exists
                    .vec_and(to.layer.equal(&from_layer))
                    .vec_and(words::<N>(rank).greater_than(&zero));
                let earlier = at.slot_words::<N>(select_many(overlaps, header.last, spare));
                lanes::scatter::<u32, N>(resolved, earlier, from_row | words::<N>(OVERLAPPED));
                let moves_on = exists.vec_and(lanes::not::<N>(overlaps));
                for layer in 0..shell_count {
                    let is_disk =
                        words::<N>(u32::cast_from(shell.is_disk.get(shells, layer) > 0.0))
                            .equal(&one);
                    let position = shell.position.get(shells, layer);
                    let (before, after) = (
                        is_disk.select(from_z, from_r) - position,
                        is_disk.select(to.z, to.r) - position,
                    );
                    let is_between = moves_on
                        .vec_and((before * after).less_than(0.0f64))
                        .vec_and(is_disk.or(before.less_than(0.0f64)))
                        .vec_and(from_layer.not_equal(&words::<N>(layer)))
                        .vec_and(to.layer.not_equal(&words::<N>(layer)));
                    if lanes::any::<N>(is_between) {
                        let (low, high) =
                            (is_disk.select(from_r, from_z), is_disk.select(to.r, to.z));
                        let along = low
                            + (high - low)
                                * (before / is_between.select(before - after, origin + 1.0f64));
                        let is_hole = is_between
                            .vec_and(along.greater_than(shell.low.get(shells, layer)))
                            .vec_and(along.less_than(shell.high.get(shells, layer)))
                            .vec_and(holes.less_than(&words::<N>(most_holes)));
                        let slot = select_many(is_hole, words::<N>(rank) + holes, spare);
                        lanes::scatter::<u32, N>(
                            resolved,
                            at.slot_words::<N>(slot),
                            words::<N>(HOLE | layer),
                        );
                        holes += lanes::ones::<N>(is_hole);
                    }
                }
                let slot = words::<N>(rank) + holes;
                lanes::scatter::<u32, N>(
                    resolved,
                    at.slot_words::<N>(select_many(exists, slot, spare)),
                    row,
                );
                header.first = select_many(words::<N>(rank).equal(&zero), slot, header.first);
                header.seed_middle =
                    select_many(words::<N>(rank).equal(&middle_rank), slot, header.seed_middle);
                header.last = select_many(exists, slot, header.last);
                from_r = to.r;
                from_z = to.z;
                from_layer = to.layer;
                from_row = row;
            }
            header.seed_inner = header.first;
            let is_loose = (header.hits + header.hits - header.strips).less_than(&words::<N>(6));
            header.status = first_failure::<N>(header.status, is_loose, Status::TooFewHits);
            at.store_header::<N>(resolved, &mut header);
        }
        block = work.next_unshared(block);
    }
}
