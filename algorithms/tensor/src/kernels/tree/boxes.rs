//! The boxes of the tree. It needs no pointers: node n of a level holds the nodes from
//! n × [`FAN`] of the level below, and leaf n holds the sites from n × [`LEAF`].

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::located::Located;
use super::network::RUN;

pub const LEAF_BITS: u32 = RUN.ilog2();
pub const LEAF: u32 = 1 << LEAF_BITS;
pub const FAN_BITS: u32 = 2;
pub const FAN: u32 = 1 << FAN_BITS;

/// The nodes of each level, from the leaves up to the children of the root.
pub fn level_sizes(sites: usize) -> impl Iterator<Item = usize> {
    let above = |&nodes: &usize| (nodes > FAN as usize).then(|| nodes.div_ceil(FAN as usize));
    std::iter::successors(Some(sites.div_ceil(LEAF as usize)), above)
}

/// The least and the greatest corner of each node.
pub fn bound_sites(
    points: &Buffer<Located>,
    first_site: usize,
    sites: usize,
) -> Result<Buffer<Located>> {
    let (engine, block) = (points.engine(), points.engine().tuning().medium_block);
    let boxes = Buffer::uninit(engine, 2 * level_sizes(sites).sum::<usize>())?;
    let (mut below, mut first_node) = (first_site..first_site + sites, 0);
    for nodes in level_sizes(sites) {
        // SAFETY: `below` is the sites, or the corners of the level before, and this level follows that.
        unsafe {
            BoundNodes {
                block_length: block as u32,
                nodes: nodes as u32,
                first_node: first_node as u32,
                start: below.start as u32,
                end: below.end as u32,
                points: points.arg(),
                boxes: boxes.arg(),
            }
            .launch(engine, nodes.div_ceil(block));
        }
        (below, first_node) = (2 * first_node..2 * (first_node + nodes), first_node + nodes);
    }
    Ok(boxes)
}

type Corner = Floats<Const<4>>;

/// The coordinates of a quad. Its last word is no float, and a subnormal one would be slow.
#[cube]
fn coordinates(quad: Quad) -> Corner {
    let mut words = quad;
    words.insert(3usize, 0u32);
    Corner::reinterpret(words)
}

#[cube]
fn is_below(high: Corner, low: Corner, other_high: Corner, other_low: Corner) -> Mask<Const<4>> {
    high.less_than(&other_high).or(high.equal(&other_high).vec_and(low.less_than(&other_low)))
}

/// Writes the `boxes` of the `nodes` from `first_node`. They bound the rows from `start` to `end`:
/// of `points` for the leaves, and otherwise of `boxes`.
#[kernel]
fn bound_nodes_kernel(
    work: &Work,
    block_length: u32,
    nodes: u32,
    first_node: u32,
    start: u32,
    end: u32,
    points: &[Quad],
    boxes: &mut [Quad],
) {
    let team = work.team();
    let held = select(first_node == 0, LEAF, 2 * FAN);
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, nodes);
        for node in range_stepped(own.start + team.rank, own.end, team.width) {
            let rows = Rows::of_block(node, held, end - start);
            let mut least_high = Corner::new(1e30f32);
            let mut least_low = Corner::new(0.0f32);
            let mut most_high = Corner::new(-1e30f32);
            let mut most_low = Corner::new(0.0f32);
            for row in start + rows.start..start + rows.end {
                let first = 2 * row as usize;
                let high = if first_node == 0 { points[first] } else { boxes[first] };
                let low = if first_node == 0 { points[first + 1] } else { boxes[first + 1] };
                let (high, low) = (coordinates(high), coordinates(low));
                let is_least = is_below(high, low, least_high, least_low);
                least_high = select_many(is_least, high, least_high);
                least_low = select_many(is_least, low, least_low);
                let is_most = is_below(most_high, most_low, high, low);
                most_high = select_many(is_most, high, most_high);
                most_low = select_many(is_most, low, most_low);
            }
            let first = 4 * (first_node + node) as usize;
            boxes[first] = Quad::reinterpret(least_high);
            boxes[first + 1] = Quad::reinterpret(least_low);
            boxes[first + 2] = Quad::reinterpret(most_high);
            boxes[first + 3] = Quad::reinterpret(most_low);
        }
        block = work.next_unshared(block);
    }
}
