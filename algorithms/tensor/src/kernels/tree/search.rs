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
use super::network::RUN;
use super::queue::Queue;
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
const ALL_SIBLINGS: u32 = (1 << FAN) - 1;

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
            margin: k / 2,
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
}

#[cube]
impl<N: Size> Walkers<N> {
    fn try_sites(&self, math: &Math, points: &[Quad], sites: Rows, queue: &mut Queue<N>) {
        let mut keys = Sequence::<Words<N>>::new();
        #[unroll]
        for at in 0..RUN {
            let site = min(sites.start + at as u32, sites.end - 1);
            let offset = Spot::<N>::load(points, site).offset_from(math, &self.own);
            keys.push(key_of::<N>(squared_length::<f32, N>(&offset)));
        }
        queue.offer(math, points, sites, &keys);
    }

    /// A bit for each of the siblings from `first` whose box is within the bound of any lane. Testing
    /// all at once saves branches that are hard to predict.
    fn near_boxes(
        &self,
        math: &Math,
        boxes: &[Quad],
        first: u32,
        last: u32,
        queue: &Queue<N>,
    ) -> u32 {
        let mut near = 0u32;
        #[unroll]
        for sibling in 0..FAN {
            let key = self.key_of_box(math, boxes, min(first + sibling, last));
            near |= u32::cast_from(queue.may_accept(key)) << sibling;
        }
        near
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
        key_of::<N>(squared_length::<f32, N>(&gaps) * SHRINK)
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
    let mut postponed = lanes::local::<u32>(MAX_LEVELS);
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
            let limit = key_of::<N>((slack + radius).square());
            queue.clear();
            // For each target that is still to search, the sites before it.
            let mut waiting = own.tag | words::<N>(select(sites == 0, VOID, 0u32));
            let walkers = Walkers::<N> { own, slack };
            let mut from = collective::least(plane, lanes::least::<N>(waiting));
            while from < VOID {
                let goes = waiting.less_than(&words::<N>(from + SPAN * plane.stride::<N>()));
                let homes = select_many(goes, waiting, words::<N>(0));
                let to = collective::greatest(plane, lanes::greatest::<N>(homes));
                queue.bound = select_many(goes, limit, words::<N>(0));

                let first_tried = min((max(from, margin) - margin) / LEAF, last_leaf);
                let last_tried = min((to + margin) / LEAF, last_leaf);
                let home = min((from + to) / (2 * LEAF), last_leaf);
                let tried = Rows { start: first_tried, end: last_tried + 1 };
                let steps = 2 * max(home - first_tried, last_tried - home) + 1;
                for step in 0..steps + levels {
                    let top = max(step, steps) - steps;
                    let mut level = top;
                    let mut is_new = step >= steps;
                    // The first leaves go from the middle outwards, so that the nearest come early.
                    let around = select(step % 2 == 0, home + step / 2, home - step / 2 - 1);
                    let ancestor = home >> (top * FAN_BITS);
                    let mut eldest = select(is_new, ancestor / FAN * FAN, around);
                    // A bit for each of the siblings from `eldest` that is still to be visited.
                    let mut near = select(
                        is_new,
                        ALL_SIBLINGS ^ (1 << (ancestor % FAN)),
                        u32::cast_from(around - tried.start < tried.count()),
                    );
                    loop {
                        if is_new {
                            let start = level_starts[level as usize];
                            near &= untried(eldest, level, tried, last_leaf);
                            let last = start + (last_leaf >> (level * FAN_BITS));
                            near &= walkers.near_boxes(math, boxes, start + eldest, last, &queue);
                        }
                        while (near == 0) & (level < top) {
                            level += 1;
                            eldest = eldest / (FAN * FAN) * FAN;
                            near = postponed[level as usize];
                        }
                        if near == 0 {
                            break;
                        }
                        let node = eldest + near.trailing_zeros();
                        near &= near - 1;
                        is_new = level > 0;
                        if is_new {
                            postponed[level as usize] = near;
                            level -= 1;
                            eldest = node * FAN;
                            near = ALL_SIBLINGS;
                        } else {
                            let leaf = leaf_sites(node, first_site, sites);
                            walkers.try_sites(math, points, leaf, &mut queue);
                        }
                    }
                }
                waiting = select_many(goes, words::<N>(VOID), waiting);
                from = collective::least(plane, lanes::least::<N>(waiting));
            }
            queue.prune();
            queue.settle(math, points);
            if has_target {
                for rank in 0..k {
                    lists[list_entry::<N>(first, k, rank)] = queue.site(rank);
                }
            }
        }
        block = work.next_unshared(block);
    }
}

/// A bit for each of the siblings from `eldest` that exists, and has a leaf outside of `tried`.
#[cube]
fn untried(eldest: u32, level: u32, tried: Rows, last_leaf: u32) -> u32 {
    let mut bits = 0u32;
    #[unroll]
    for sibling in 0..FAN {
        let start = (eldest + sibling) << (level * FAN_BITS);
        let end = start + (1 << (level * FAN_BITS));
        let has_leaf = (start <= last_leaf) & ((start < tried.start) | (end > tried.end));
        bits |= u32::cast_from(has_leaf) << sibling;
    }
    bits
}

#[cube]
fn leaf_sites(leaf: u32, first_site: u32, sites: u32) -> Rows {
    Rows {
        start: first_site + (leaf << LEAF_BITS),
        end: first_site + min((leaf + 1) << LEAF_BITS, sites),
    }
}
