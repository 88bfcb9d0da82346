//! Finds the k nearest sites of each target.
//!
//! Each lane has a target, and all lanes of a plane try the same site. They first try the sites around
//! them on the curve. Then they climb from their leaf to the root, and descend into each other branch
//! that is within the bound of any lane.

use std::ops::Range;

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::boxes::{FAN, FAN_BITS, LEAF, LEAF_BITS, level_sizes};
use super::index::Index;
use super::located::{Spot, VOID};
use super::queue::{NEVER, Queue, for_any};
use crate::grid::STRETCH;
use crate::kernels::moments::squared_length;

/// A bound on the rounding error of an offset, over the target's largest coordinate.
pub const SLACK: f32 = 1.0 / (1u64 << 46) as f32;
/// Makes up for the rounding of the squared distance to a box.
const SHRINK: f32 = 1.0 - 1.0 / (1u32 << 18) as f32;
/// Targets search together while they are within this many sites, for each lane of the plane.
const SPAN: u32 = 4;
/// The targets whose lists are interleaved, so that a plane reads neighbouring words.
const TILE: u32 = 32;
const MAX_LEVELS: usize = 16;

/// The nearest sites of some targets of an index.
pub struct Found {
    pub targets: Range<usize>,
    pub k: u32,
    /// Rows of the index's points, or [`NO_NEIGHBOUR`](super::NO_NEIGHBOUR). See [`list_entry`].
    pub lists: Buffer<u32>,
}

/// The vector of [`Found::lists`] that holds the `rank`-th nearest of the targets from `first`.
#[cube]
pub fn list_entry<N: Size>(first: u32, k: u32, rank: u32) -> usize {
    (((first / TILE * k + rank) * TILE + first % TILE) / lanes::count::<N>()) as usize
}

pub fn search_tree(
    index: &Index,
    targets: Range<usize>,
    k: u32,
    radius: Option<f64>,
) -> Result<Found> {
    let (engine, len) = (index.points.engine(), targets.len());
    let block = engine.tuning().search_block;
    let lists = Buffer::uninit(engine, len.next_multiple_of(TILE as usize) * k as usize)?;
    // SAFETY: sites and nodes are checked against their numbers, and `lists` has whole tiles.
    unsafe {
        SearchTree {
            block_length: block as u32,
            first_target: targets.start as u32,
            len: len as u32,
            first_site: index.first_site as u32,
            sites: index.sites as u32,
            levels: level_sizes(index.sites).count() as u32,
            k,
            margin: std::env::var("MARGIN").map_or(k / 2, |it| it.parse().unwrap()),
            radius: radius.map_or(1e18, |radius| radius * STRETCH.sqrt()) as f32,
            points: index.points.arg(),
            boxes: index.boxes.arg(),
            lists: lists.arg(),
            capacity: k.next_power_of_two().max(32) as usize,
        }
        .launch(engine, len.div_ceil(block));
    }
    Ok(Found { targets, k, lists })
}

#[cube]
fn key_of<N: Size>(squared: Number<f32, N>) -> Words<N> {
    lanes::bits::<N>(squared.lanes) + words::<N>(1)
}

/// The targets of a plane's lanes.
#[derive(CubeType)]
struct Walkers<N: Size> {
    own: Spot<N>,
    slack: Number<f32, N>,
    /// [`NEVER`] in the lanes that are not searching, and 0 in the others.
    idle: Words<N>,
}

#[cube]
impl<N: Size> Walkers<N> {
    fn try_sites(&self, math: &Math, points: &[Quad], sites: Rows, queue: &mut Queue<N>) {
        for site in sites.start..sites.end {
            let offset = Spot::<N>::load(points, site).offset_from(math, &self.own);
            queue.offer(
                math,
                points,
                site,
                key_of::<N>(squared_length::<f32, N>(&offset)) | self.idle,
            );
        }
    }

    /// A key that is not above that of any site in the box of `node`.
    fn key_of_box(&self, math: &Math, boxes: &[Quad], node: u32) -> Words<N> {
        let (least, most) =
            (Spot::<N>::load(boxes, 2 * node), Spot::<N>::load(boxes, 2 * node + 1));
        let mut gaps = Sequence::<Number<f32, N>>::new();
        #[unroll]
        for axis in 0..3usize {
            let gap = least.past(math, &self.own, axis).at_least(self.own.past(math, &most, axis));
            gaps.push((gap - self.slack).at_least(0.0f32));
        }
        key_of::<N>(squared_length::<f32, N>(&gaps) * SHRINK) | self.idle
    }
}

/// Reads the `points` and `boxes` of an index, and writes the `lists` of `len` targets.
#[kernel]
fn search_tree_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    first_target: u32,
    len: u32,
    first_site: u32,
    sites: u32,
    levels: u32,
    k: u32,
    margin: u32,
    radius: f32,
    points: &[Quad],
    boxes: &[Quad],
    lists: &mut [Words<N>],
    #[comptime] capacity: usize,
) {
    work.allow_registers(hitcube_core::Tuning::FEATURE_REGISTERS);
    let team = work.team();
    let plane = team.plane();
    let mut queue = Queue::<N>::new(plane, k, capacity);
    let last_leaf = (max(sites, 1) - 1) / LEAF;
    let mut level_starts = lanes::local::<u32>(MAX_LEVELS);
    level_starts[0] = 0;
    for level in 1..levels {
        level_starts[level as usize] =
            level_starts[level as usize - 1] + (last_leaf >> ((level - 1) * FAN_BITS)) + 1;
    }
    let mut block = work.first();
    while block < work.items {
        let targets = Rows::of_block(block, block_length, len);
        let plane_start = targets.start + team.planes().rank * plane.stride::<N>();
        for turn in range_stepped(plane_start, targets.end, team.stride::<N>()) {
            let (first, has_target) = plane.row(turn, targets.end);
            let target = words::<N>(first_target) + lanes::rows::<N>(first, targets.end);
            let own = Spot::<N>::gather(math, points, target);
            let size = max(max(own.high[0].abs(), own.high[1].abs()), own.high[2].abs());
            let slack = math.number::<f32, N>(size) * SLACK;
            queue.clear(key_of::<N>((slack + radius).square()) + words::<N>(1));
            // For each target that is still to search, the sites before it.
            let mut waiting = own.tag | words::<N>(select(sites == 0, VOID, 0u32));
            let mut walkers = Walkers::<N> { own, slack, idle: words::<N>(0) };
            let mut from = collective::least(plane, lanes::least::<N>(waiting));
            while from < VOID {
                let goes = waiting.less_than(&words::<N>(from + SPAN * plane.stride::<N>()));
                let homes = select_many(goes, waiting, words::<N>(0));
                let to = collective::greatest(plane, lanes::greatest::<N>(homes));
                walkers.idle = select_many(goes, words::<N>(0), words::<N>(NEVER));
                queue.start();

                let first_tried = min((max(from, margin) - margin) / LEAF, last_leaf);
                let last_tried = min((to + margin) / LEAF, last_leaf);
                let home = min((from + to) / (2 * LEAF), last_leaf);
                // From the middle outwards, so that the nearest come early.
                for step in 0..2 * max(home - first_tried, last_tried - home) + 1 {
                    let leaf = select(step % 2 == 0, home + step / 2, home - step / 2 - 1);
                    if leaf - first_tried <= last_tried - first_tried {
                        walkers.try_sites(
                            math,
                            points,
                            leaf_sites(leaf, first_site, sites),
                            &mut queue,
                        );
                    }
                }
                for branch in 0..levels * (FAN - 1) {
                    let top = branch / (FAN - 1);
                    let mut level = top;
                    let mut node = (home >> (top * FAN_BITS)) ^ (branch % (FAN - 1) + 1);
                    loop {
                        let (start, end) =
                            (node << (level * FAN_BITS), (node + 1) << (level * FAN_BITS));
                        let mut is_near =
                            (start <= last_leaf) & ((start < first_tried) | (end > last_tried + 1));
                        if is_near {
                            let key = walkers.key_of_box(
                                math,
                                boxes,
                                level_starts[level as usize] + node,
                            );
                            is_near = for_any::<N>(plane, key.less_equal(&queue.bound));
                        }
                        if is_near & (level > 0) {
                            node <<= FAN_BITS;
                            level -= 1;
                        } else {
                            if is_near {
                                walkers.try_sites(
                                    math,
                                    points,
                                    leaf_sites(node, first_site, sites),
                                    &mut queue,
                                );
                            }
                            // After a last child, the walk goes on with its parent's next sibling.
                            node += 1;
                            let climbed = min(node.trailing_zeros() / FAN_BITS, top - level);
                            node >>= climbed * FAN_BITS;
                            level += climbed;
                            if level == top {
                                break;
                            }
                        }
                    }
                }
                waiting = select_many(goes, words::<N>(VOID), waiting);
                from = collective::least(plane, lanes::least::<N>(waiting));
            }
            if has_target {
                for rank in 0..k {
                    lists[list_entry::<N>(first, k, rank)] = queue.site(rank);
                }
            }
        }
        block = work.next_unshared(block);
    }
}

#[cube]
fn leaf_sites(leaf: u32, first_site: u32, sites: u32) -> Rows {
    Rows {
        start: first_site + (leaf << LEAF_BITS),
        end: first_site + min((leaf + 1) << LEAF_BITS, sites),
    }
}
