//! Orients normals consistently along a minimum spanning tree, after Hoppe and others (1992).
//!
//! Each point is joined to its nearest neighbours. Edges between more nearly parallel normals come
//! first, and then those of lower rows, which makes the tree unique. Borůvka's rounds build it: each
//! component takes its best edge to another. A point's *link* is twice its component's root, plus 1
//! if its normal must be negated to agree with the root's.

use hitcube_core::prelude::*;
use hitcube_primitives::{reduce, zeros};

use super::orient::{gather_normals, is_defined, store_flipped};
use super::real::Real;
use super::tree::{Located, NO_NEIGHBOUR};
use crate::data::device::DeviceScale;

/// An edge's weight is 0 if it is unusable. Otherwise it holds the bits of the cosine of its normals,
/// with the lowest set. This is the sign.
const OPPOSED: u32 = 1 << 31;
/// Each root has three words for its best edge: the weight, and the complements of its lower and
/// higher row. Each is the greatest among the edges that are best so far.
const KEYS: u32 = 3;

/// `lists` has `k` rows of neighbours for each of the uploaded `points`. `column` is that of the
/// normals' x, in rows of `width`.
pub fn propagate_normals<F: Real>(
    points: &Buffer<Located>,
    lists: &Buffer<u32>,
    scale: &DeviceScale,
    column: usize,
    width: usize,
) -> Result<()> {
    let (engine, rows) = (lists.engine(), points.len());
    let (len, k, block) =
        (rows as u32, (lists.len() / rows.max(1)) as u32, engine.tuning().medium_block);
    let (block_length, blocks) = (block as u32, rows.div_ceil(block));
    let (column, width) = (column as u32, width as u32);
    let weights = Buffer::<u32>::uninit(engine, lists.len())?;
    let mut links = Buffer::<u32>::uninit(engine, rows)?;
    // SAFETY: in all launches, rows stay below `len`, as do those in the lists, links and keys.
    unsafe {
        WeighEdges {
            block_length,
            len,
            k,
            column,
            width,
            lists: lists.arg(),
            counts: scale.neighbours.arg(),
            values: scale.values.arg(),
            weights: weights.arg(),
            links: links.arg(),
        }
        .launch::<F>(engine, blocks);
    }
    let open = Buffer::<u32>::from_vec(engine, vec![1; rows])?;
    loop {
        let best = zeros(engine, KEYS as usize * rows)?;
        for key in 0..KEYS {
            // SAFETY: as above.
            unsafe {
                ChooseEdges {
                    block_length,
                    len,
                    k,
                    key,
                    lists: lists.arg(),
                    weights: weights.arg(),
                    links: links.arg(),
                    open: open.arg(),
                    best: best.arg(),
                }
                .launch(engine, blocks);
            }
        }
        if reduce(&open)?.greatest == 0 {
            break;
        }
        let joined = Buffer::uninit(engine, rows)?;
        // SAFETY: as above.
        unsafe {
            JoinComponents {
                block_length,
                len,
                column,
                width,
                best: best.arg(),
                values: scale.values.arg(),
                links: links.arg(),
                joined: joined.arg(),
            }
            .launch::<F>(engine, blocks);
        }
        links = shortened(joined, block)?;
    }
    let tops = zeros(engine, 2 * rows)?;
    for key in 0..2 {
        // SAFETY: as above.
        unsafe {
            FindTops {
                block_length,
                len,
                key,
                points: points.arg(),
                links: links.arg(),
                tops: tops.arg(),
            }
            .launch(engine, blocks);
        }
    }
    // SAFETY: as above.
    unsafe {
        FollowTops {
            block_length,
            len,
            column,
            width,
            links: links.arg(),
            tops: tops.arg(),
            values: scale.values.arg(),
        }
        .launch::<F>(engine, blocks);
    }
    Ok(())
}

/// The links that lead straight to their roots.
fn shortened(mut links: Buffer<u32>, block: usize) -> Result<Buffer<u32>> {
    let (engine, len) = (links.engine().clone(), links.len());
    loop {
        let (shorter, moved) = (Buffer::uninit(&engine, len)?, Buffer::uninit(&engine, len)?);
        // SAFETY: links hold rows below `len`.
        unsafe {
            ShortenLinks {
                block_length: block as u32,
                len: len as u32,
                links: links.arg(),
                shorter: shorter.arg(),
                moved: moved.arg(),
            }
            .launch(&engine, len.div_ceil(block));
        }
        links = shorter;
        if reduce(&moved)?.greatest == 0 {
            return Ok(links);
        }
    }
}

/// The weight of the edge between rows `a` and `b`.
#[cube]
fn weight_of<F: Float, N: Size>(
    math: &Math,
    values: &[F],
    column: u32,
    width: u32,
    a: Words<N>,
    b: Words<N>,
) -> Words<N> {
    let ours = gather_normals::<F, N>(math, values, a * words::<N>(width) + words::<N>(column));
    let theirs = gather_normals::<F, N>(math, values, b * words::<N>(width) + words::<N>(column));
    let mut cosine = math.splat::<F, N>(F::new(0.0f32));
    #[unroll]
    for axis in 0..3usize {
        cosine += ours.index(axis).copy() * theirs.index(axis).copy();
    }
    let is_usable =
        is_defined::<F, N>(&ours).vec_and(is_defined::<F, N>(&theirs)).vec_and(a.not_equal(&b));
    let sign = lanes::ones::<N>(cosine.less_than(0.0f32)) * words::<N>(OPPOSED);
    select_many(is_usable, cosine.abs_bits() | sign | words::<N>(1), words::<N>(0))
}

/// Reads the first `counts` of each row's `lists`, and the normals in `values`. Writes the edges'
/// `weights`, and `links` that make each point its own root.
#[kernel]
fn weigh_edges_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    k: u32,
    column: u32,
    width: u32,
    lists: &[u32],
    counts: &[u32],
    values: &[F],
    weights: &mut [u32],
    links: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        let end = rows.end * k;
        for first in range_stepped(rows.start * k + team.first_row::<N>(), end, team.stride::<N>())
        {
            let edge = lanes::rows::<N>(first, end);
            let (own, other) = (edge / words::<N>(k), lanes::gather::<u32, N>(lists, edge));
            let is_listed = (edge - own * words::<N>(k))
                .less_than(&lanes::gather::<u32, N>(counts, own))
                .vec_and(other.not_equal(&words::<N>(NO_NEIGHBOUR)));
            let other = select_many(is_listed, other, own);
            let weight = weight_of::<F, N>(math, values, column, width, own, other);
            lanes::scatter::<u32, N>(weights, edge, weight);
        }
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            links[row as usize] = 2 * row;
        }
        block = work.next_unshared(block);
    }
}

/// Offers an edge's `key` to `root`, if its earlier keys are the best.
#[cube]
fn offer(best: &[Atomic<u32>], root: u32, key: u32, weight: u32, lower: u32, higher: u32) {
    let first = (root * KEYS) as usize;
    let mut is_best = true;
    if key > 0 {
        is_best = best[first].load() == weight;
    }
    if key > 1 {
        is_best &= best[first + 1].load() == !lower;
    }
    let value = select(key == 0, weight, !select(key == 1, lower, higher));
    if is_best & (best[first + key as usize].load() < value) {
        best[first + key as usize].fetch_max(value);
    }
}

/// Reads the `lists` and `weights` of the rows that are `open`, and raises one `key` of the `best`
/// edge of each component. A row stays open while it has an edge to another component.
#[kernel]
fn choose_edges_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    k: u32,
    key: u32,
    lists: &[u32],
    weights: &[u32],
    links: &[u32],
    open: &mut [u32],
    best: &mut [Atomic<u32>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            if open[row as usize] != 0 {
                let (root, end) = (links[row as usize] / 2, (row + 1) * k);
                let mut leaving = 0u32;
                for first in range_stepped(row * k, end, lanes::count::<N>()) {
                    let edge = lanes::rows::<N>(first, end);
                    let weight = lanes::gather::<u32, N>(weights, edge) & words::<N>(!OPPOSED);
                    let is_usable = weight.not_equal(&words::<N>(0));
                    let other = select_many(
                        is_usable,
                        lanes::gather::<u32, N>(lists, edge),
                        words::<N>(row),
                    );
                    let roots = lanes::gather::<u32, N>(links, other) >> words::<N>(1);
                    let mut left = lanes::as_bits::<N>(roots.not_equal(&words::<N>(root)));
                    leaving |= left;
                    while left != 0 {
                        let lane = left.trailing_zeros() as usize;
                        let (to, value) =
                            (other.extract_dynamic(lane), weight.extract_dynamic(lane));
                        let (lower, higher) = (min(row, to), max(row, to));
                        offer(&*best, root, key, value, lower, higher);
                        offer(&*best, roots.extract_dynamic(lane), key, value, lower, higher);
                        left &= left - 1;
                    }
                }
                open[row as usize] = leaving;
            }
        }
        block = work.next_unshared(block);
    }
}

/// Reads `links` and each root's `best` edge. Writes them to `joined`, with each root linked to that
/// at the edge's other end. Of two that chose the same edge, the lower stays a root.
#[kernel]
fn join_components_kernel<F: Float>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    column: u32,
    width: u32,
    best: &[u32],
    values: &[F],
    links: &[u32],
    joined: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let own = (row * KEYS) as usize;
            let mut link = links[row as usize];
            if best[own] != 0 {
                let (a, b) = (!best[own + 1], !best[own + 2]);
                let ends = links[a as usize] ^ links[b as usize];
                let other = (ends / 2) ^ row;
                let theirs = (other * KEYS) as usize;
                let is_mutual = (best[theirs + 1] == !a) & (best[theirs + 2] == !b);
                if !is_mutual | (other < row) {
                    let (a, b) = (words::<Const<1>>(a), words::<Const<1>>(b));
                    let weight = weight_of::<F, Const<1>>(math, values, column, width, a, b);
                    link = 2 * other + ((ends & 1) ^ (weight.extract(0usize) / OPPOSED));
                }
            }
            joined[row as usize] = link;
        }
        block = work.next_unshared(block);
    }
}

/// Follows `links` a few steps, and writes the results to `shorter`. `moved` is 0 where the last
/// step was already at a root.
#[kernel]
fn shorten_links_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    links: &[u32],
    shorter: &mut [u32],
    moved: &mut [u32],
) {
    let (team, one) = (work.team(), words::<N>(1));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let mut link = lanes::gather::<u32, N>(links, row);
            let mut change = words::<N>(0);
            for _ in 0..4u32 {
                let next = lanes::gather::<u32, N>(links, link >> one) ^ (link & one);
                change = next ^ link;
                link = next;
            }
            lanes::scatter::<u32, N>(shorter, row, link);
            lanes::scatter::<u32, N>(moved, row, change);
        }
        block = work.next_unshared(block);
    }
}

/// Raises one `key` of each root's `tops`: the height of its highest point, and then the complement
/// of the lowest row at that height.
#[kernel]
fn find_tops_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    key: u32,
    points: &[u32],
    links: &[u32],
    tops: &mut [Atomic<u32>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let bits = u32::reinterpret(Located::rows(0u32).high.at(2u32).get(points, row));
            let height = select(bits >= OPPOSED, !bits, bits | OPPOSED);
            let first = (links[row as usize] & !1u32) as usize;
            let highest = tops[first].load();
            if (key == 0) & (height > highest) {
                tops[first].fetch_max(height);
            } else if (key == 1) & (height == highest) {
                tops[first + 1].fetch_max(!row);
            }
        }
        block = work.next_unshared(block);
    }
}

/// Negates the normals in `values` that disagree with that of their component's top, which points up.
#[kernel]
fn follow_tops_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    column: u32,
    width: u32,
    links: &[u32],
    tops: &[u32],
    values: &mut [F],
) {
    let (team, one) = (work.team(), words::<N>(1));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let link = lanes::gather::<u32, N>(links, row);
            let top = lanes::gather::<u32, N>(tops, link | one) ^ words::<N>(u32::MAX);
            let flips = ((link ^ lanes::gather::<u32, N>(links, top)) & one).equal(&one);
            let start = row * words::<N>(width) + words::<N>(column);
            let normal = gather_normals::<F, N>(math, &*values, start);
            store_flipped::<F, N>(values, start, &normal, flips);
        }
        block = work.next_unshared(block);
    }
}
