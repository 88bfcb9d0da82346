//! Lists the targets and the sites of a grid apart, where they are not simply all its points.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, exclusive_scan};

use super::cells::Cells;
use super::piles::merge_piles;
use super::sort::Order;
use crate::data::device::Targets;
use crate::data::gridded::GridCloud;

pub struct Members {
    /// The key of each is its place. First come the targets, each with its position in the region.
    /// Then come the sites, each with its number of copies.
    pub list: Buffer<Pair>,
}

impl Members {
    /// Afterwards the runs of `cells` are runs of the list.
    pub fn list(
        input: &GridCloud,
        targets: &Targets,
        order: &Order,
        cells: &Cells,
    ) -> Result<Self> {
        let (engine, len) = (order.pairs.engine(), input.region.len());
        let block = engine.tuning().light_block;
        let (block_length, blocks) = (block as u32, len.div_ceil(block));
        let (copies, flags) = (Buffer::uninit(engine, len)?, Buffer::uninit(engine, 2 * len)?);
        let mark = |keeps_copies: bool| {
            // SAFETY: places stay below `len`, and `flags` has two for each.
            unsafe {
                MarkMembers {
                    block_length,
                    len: len as u32,
                    first_target: targets.positions.start as u32,
                    owned: targets.positions.end as u32,
                    halo_end: input.halo_end as u32,
                    at_queries: u32::from(targets.are_queries),
                    keeps_copies: u32::from(keeps_copies),
                    pairs: order.pairs.arg(),
                    copies: copies.arg(),
                    flags: flags.arg(),
                }
                .launch(engine, blocks);
            }
        };
        mark(false);
        if cells.may_have_piles {
            merge_piles(input, order, &copies)?;
            mark(true);
        }
        let slots = exclusive_scan(&flags)?;
        let list = Buffer::uninit(engine, targets.positions.len() + len)?;
        let ends = cells.runs.cast::<u32>();
        // SAFETY: the flags that are set are the targets and at most `len` sites. Runs hold places
        // up to `len`.
        unsafe {
            ListMembers {
                block_length,
                len: len as u32,
                ends: ends.len() as u32,
                pairs: order.pairs.arg(),
                copies: copies.arg(),
                slots: slots.arg(),
                list: list.arg(),
                runs: ends.arg(),
            }
            .launch(engine, len.max(ends.len()).div_ceil(block));
        }
        Ok(Self { list })
    }
}

/// Sets `flags`: for each place whether it is a target, and then whether it is a site. Unless it
/// `keeps_copies`, it first sets those to 0 for a query and to 1 for any other point.
#[kernel]
fn mark_members_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    first_target: u32,
    owned: u32,
    halo_end: u32,
    at_queries: u32,
    keeps_copies: u32,
    pairs: &[u32],
    copies: &mut [u32],
    flags: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let position = KeyValue::rows(0u32).value.get(pairs, place);
            let is_target = (position >= first_target) & (position < owned);
            if keeps_copies == 0 {
                let is_query = (is_target & (at_queries != 0)) | (position >= halo_end);
                copies[place as usize] = u32::cast_from(!is_query);
            }
            flags[place as usize] = u32::cast_from(is_target);
            flags[(len + place) as usize] = min(copies[place as usize], 1);
        }
        block = work.next_unshared(block);
    }
}

/// Reads the scanned flags in `slots`. Writes the `list`, and turns the `ends` of the `runs` from
/// places into its entries.
#[kernel]
fn list_members_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    ends: u32,
    pairs: &[u32],
    copies: &[u32],
    slots: &[u32],
    list: &mut [Packed<KeyValue>],
    runs: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let (target, site) =
                (Rows::of_segment(slots, place), Rows::of_segment(slots, len + place));
            if target.count() != 0 {
                let position = KeyValue::rows(0u32).value.get(pairs, place);
                KeyValue { key: place, value: position }.store(list, target.start);
            }
            if site.count() != 0 {
                KeyValue { key: place, value: copies[place as usize] }.store(list, site.start);
            }
        }
        let own_ends = Rows::of_block(block, block_length, ends);
        for end in range_stepped(own_ends.start + team.rank, own_ends.end, team.width) {
            runs[end as usize] = slots[(len + runs[end as usize]) as usize];
        }
        block = work.next_unshared(block);
    }
}
