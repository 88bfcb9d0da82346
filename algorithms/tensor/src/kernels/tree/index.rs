//! Copies the targets and the sites into the order of the curve.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, exclusive_scan, reduce};

use super::boxes::bound_sites;
use super::crowds::crowd_of;
use super::located::{Located, VOID};
use super::sort::Order;
use crate::data::device::Targets;
use crate::data::treed::TreeCloud;

/// A cloud that is ready for searches.
pub struct Index {
    /// The targets, from 0, and the sites, from `first_site`. If they are the same points, that is 0.
    pub points: Buffer<Located>,
    pub first_site: usize,
    pub sites: usize,
    /// Two corners for each node of the tree, level by level from the leaves.
    pub boxes: Buffer<Located>,
}

impl Index {
    /// Of a pile, only the first `k` points are sites, since ties go to the lowest row.
    pub fn build(input: &TreeCloud, targets: &Targets, order: &Order, k: u32) -> Result<Self> {
        let (engine, len) = (input.points.engine(), input.points.len());
        let block = engine.tuning().light_block;
        let is_uniform = order.piles.is_none()
            && !input.has_voids
            && !targets.are_queries
            && targets.positions.len() == len;
        let (slots, first_site, sites) = if is_uniform {
            (None, 0, len)
        } else {
            let (flags, first_site) =
                (mark_roles(input, targets, order, k)?, targets.positions.len());
            (Some(exclusive_scan(&flags)?), first_site, reduce(&flags)?.sum as usize - first_site)
        };
        let points = Buffer::uninit(engine, first_site + sites)?;
        // SAFETY: the order holds positions of the upload, and `points` has a row for each flag.
        unsafe {
            ArrangeIndex {
                block_length: block as u32,
                len: len as u32,
                has_slots: u32::from(slots.is_some()),
                given: input.points.arg(),
                pairs: order.pairs.arg(),
                slots: slots.unwrap_or_else(|| order.pairs.cast()).arg(),
                points: points.arg(),
            }
            .launch(engine, len.div_ceil(block));
        }
        let boxes = bound_sites(&points, first_site, sites)?;
        Ok(Self { points, first_site, sites, boxes })
    }
}

/// For each place whether it is a target, and then for each whether it is a site.
fn mark_roles(input: &TreeCloud, targets: &Targets, order: &Order, k: u32) -> Result<Buffer<u32>> {
    let (engine, len) = (input.points.engine(), input.points.len());
    let (flags, block) = (Buffer::uninit(engine, 2 * len)?, engine.tuning().light_block);
    // SAFETY: the order holds positions of the upload, and `flags` has two for each place.
    unsafe {
        MarkRoles {
            block_length: block as u32,
            len: len as u32,
            first_target: targets.positions.start as u32,
            targets: targets.positions.len() as u32,
            first_query: if targets.are_queries { targets.positions.start } else { len } as u32,
            has_voids: u32::from(input.has_voids),
            points: input.points.arg(),
            pairs: order.pairs.arg(),
            flags: flags.arg(),
        }
        .launch(engine, len.div_ceil(block));
    }
    if let Some(piles) = &order.piles {
        // SAFETY: each entry has a crowd, and a place below `len`.
        unsafe {
            ThinPiles {
                block_length: block as u32,
                count: piles.count as u32,
                len: len as u32,
                k,
                places: piles.places.arg(),
                numbers: piles.numbers.arg(),
                starts: piles.starts.arg(),
                reaches: piles.reaches.arg(),
                flags: flags.arg(),
            }
            .launch(engine, piles.count.div_ceil(block));
        }
    }
    Ok(flags)
}

/// Reads the positions in `pairs`, and the tags of `points` if any is void. Writes `flags`.
#[kernel]
fn mark_roles_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    first_target: u32,
    targets: u32,
    first_query: u32,
    has_voids: u32,
    points: &[u32],
    pairs: &[u32],
    flags: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let position = KeyValue::rows(0u32).value.get(pairs, place);
            let mut is_site = position < first_query;
            if has_voids != 0 {
                is_site &= Located::rows(0u32).tag.get(points, position) != VOID;
            }
            flags[place as usize] = u32::cast_from(position - first_target < targets);
            flags[(len + place) as usize] = u32::cast_from(is_site);
        }
        block = work.next_unshared(block);
    }
}

/// Clears the site `flags` of the points of each pile after its first `k`.
#[kernel]
fn thin_piles_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    len: u32,
    k: u32,
    places: &[u32],
    numbers: &[u32],
    starts: &[u32],
    reaches: &[u32],
    flags: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let entries = Rows::of_block(block, block_length, count);
        for entry in range_stepped(entries.start + team.rank, entries.end, team.width) {
            let crowd = crowd_of::<Const<1>>(numbers, words::<Const<1>>(entry)).extract(0usize);
            if (reaches[crowd as usize] == 0) & (entry - starts[crowd as usize] >= k) {
                flags[(len + places[entry as usize]) as usize] = 0;
            }
        }
        block = work.next_unshared(block);
    }
}

/// Copies the `given` points in the order of `pairs` to `points`. With `slots`, the scanned flags, it
/// copies each once for each of its roles.
#[kernel]
fn arrange_index_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    has_slots: u32,
    given: &[Quad],
    pairs: &[u32],
    slots: &[u32],
    points: &mut [Quad],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let from = 2 * KeyValue::rows(0u32).value.get(pairs, place) as usize;
            let (high, mut low) = (given[from], given[from + 1]);
            if has_slots == 0 {
                low.insert(3usize, place);
                points[2 * place as usize] = high;
                points[2 * place as usize + 1] = low;
            } else {
                let (target, site) =
                    (Rows::of_segment(slots, place), Rows::of_segment(slots, len + place));
                low.insert(3usize, low.extract(3usize) + site.start - slots[len as usize]);
                if target.count() != 0 {
                    points[2 * target.start as usize] = high;
                    points[2 * target.start as usize + 1] = low;
                }
                if site.count() != 0 {
                    points[2 * site.start as usize] = high;
                    points[2 * site.start as usize + 1] = low;
                }
            }
        }
        block = work.next_unshared(block);
    }
}
