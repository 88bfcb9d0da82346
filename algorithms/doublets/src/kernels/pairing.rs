//! Tests each packet of lower hits against its module's upper hits: once to count the pairs,
//! and again to list them.
//!
//! The count leaves a pass mask for each lower hit, with a bit for each of the first 32
//! upper hits. So only a module with more is tested twice.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use hitcube_core::column_stride;
use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::arrange::Arranged;
use super::hits::HitLanes;
use super::lists::{List, Packet, has_faults};
use super::selection::{Cuts, FORM_FLAGS, FORMS, cuts};
use super::tables::{Modules, Tables};
use crate::Config;
use crate::data::columns::{KEY_COLUMNS, Keys, KeysFields};
use crate::data::terms::PackedModule;

const MASK_BITS: u32 = u32::BITS;

pub struct Counted {
    /// The pairs of each packet.
    pub(super) pairs: Buffer<u32>,
    pass_masks: Buffer<u32>,
}

pub fn count_pairs(
    engine: &Engine,
    arranged: &Arranged,
    tables: &Tables,
    config: &Config,
) -> Result<Counted> {
    let (packets, block) = (arranged.packets.len(), engine.tuning().packet_block);
    let counted = Counted {
        pairs: Buffer::uninit(engine, packets)?,
        pass_masks: Buffer::uninit(engine, packets * engine.lanes())?,
    };
    // SAFETY: both outputs have an entry for each of `packets`. A packet below the first upper list's
    // start has been described, and hits are read within the packets of its module.
    unsafe {
        CountPairs {
            cuts: cuts(config),
            block_length: block as u32,
            max_packets: packets as u32,
            lower_lists: arranged.lower_lists as u32,
            modules: tables.modules.arg(),
            lists: arranged.lists.arg(),
            packets: arranged.packets.arg(),
            hits: arranged.hits.arg(),
            pairs: counted.pairs.arg(),
            pass_masks: counted.pass_masks.arg(),
        }
        .launch(engine, packets.div_ceil(block));
    }
    Ok(counted)
}

/// The columns of the `count` pairs. So far they have only the places of the lower and the upper
/// hit, where those hits' positions will be.
pub fn list_pairs(
    engine: &Engine,
    arranged: &Arranged,
    counted: &Counted,
    packet_starts: &Buffer<u32>,
    count: usize,
    tables: &Tables,
    config: &Config,
) -> Result<Buffer<u32>> {
    let (packets, block) = (arranged.packets.len(), engine.tuning().packet_block);
    let stride = column_stride(count);
    let listed = Buffer::uninit(engine, (KEY_COLUMNS + config.column_names().count()) * stride)?;
    // SAFETY: only packets with pairs are read, as in the count, and none writes past the
    // next one's start, which is at most `count`.
    unsafe {
        ListPairs {
            stride: stride as u32,
            cuts: cuts(config),
            block_length: block as u32,
            max_packets: packets as u32,
            lower_lists: arranged.lower_lists as u32,
            modules: tables.modules.arg(),
            lists: arranged.lists.arg(),
            packets: arranged.packets.arg(),
            hits: arranged.hits.arg(),
            packet_starts: packet_starts.arg(),
            pass_masks: counted.pass_masks.arg(),
            listed: listed.arg(),
        }
        .launch(engine, packets.div_ceil(block));
    }
    Ok(listed)
}

/// Reads the arranged `hits` of each lower packet and its module. Writes each packet's number of
/// `pairs`, and each hit's entry in `pass_masks`.
#[kernel]
fn count_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    block_length: u32,
    max_packets: u32,
    lower_lists: u32,
    modules: &[Packed<PackedModule>],
    lists: &[Packed<List>],
    packets: &[Packed<Packet>],
    hits: &[Quad],
    pairs: &mut [u32],
    pass_masks: &mut [Words<N>],
) {
    let team = work.team();
    let lanes = lanes::count::<N>();
    let lower_packets =
        select(has_faults(lists, lower_lists), 0u32, List::load(lists, lower_lists).start / lanes);
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, max_packets);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let mut total = 0u32;
            if packet < lower_packets {
                let entry = Packet::load(packets, packet);
                let end = List::load(lists, entry.list).end;
                let uppers = List::load(lists, entry.list + lower_lists);
                let module = Modules::<N>::broadcast(math, modules, entry.module);
                let lower = HitLanes::<N>::of_packet(math, hits, packet);
                let mut found = words::<N>(0);
                let mut pass_mask = words::<N>(0);
                let mut bit = words::<N>(1);
                #[unroll]
                for form in 0..comptime![FORMS.len()] {
                    if module.common(FORM_FLAGS) == comptime![FORMS[form]] {
                        for place in uppers.start..uppers.end {
                            let upper =
                                HitLanes::<N>::one(math, hits, place / lanes, place % lanes);
                            let passed =
                                cuts.pass::<N>(module, lower, upper, comptime![FORMS[form]]);
                            found += lanes::ones::<N>(passed);
                            pass_mask |= select_many(passed, bit, words::<N>(0));
                            bit += bit;
                        }
                    }
                }
                let is_filled = lanes::is_filled::<N>(packet * lanes, end);
                total = lanes::sum::<N>(select_many(is_filled, found, words::<N>(0)));
                pass_masks[packet as usize] = select_many(is_filled, pass_mask, words::<N>(0));
            }
            pairs[packet as usize] = total;
        }
        block = work.next_unshared(block);
    }
}

/// Lists the lower hit at `place` with the upper hit of each bit of `pass_mask`, counting from
/// `first_upper`. It starts at `next`, stops short of `end`, and gives the next free row.
#[cube]
fn list_passed(
    keys: KeysFields,
    listed: &mut [u32],
    next: u32,
    end: u32,
    place: u32,
    first_upper: u32,
    pass_mask: u32,
) -> u32 {
    let mut row = next;
    let mut left = pass_mask;
    while left != 0 && row < end {
        keys.lower.set(listed, row, place);
        keys.upper.set(listed, row, first_upper + left.trailing_zeros());
        row += 1;
        left &= left - 1;
    }
    row
}

/// Reads the `pass_masks`, and the `hits` of a crowded module. Writes each packet's pairs to `listed`,
/// from its entry in `packet_starts`.
#[kernel]
fn list_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    block_length: u32,
    max_packets: u32,
    lower_lists: u32,
    stride: u32,
    modules: &[Packed<PackedModule>],
    lists: &[Packed<List>],
    packets: &[Packed<Packet>],
    hits: &[Quad],
    packet_starts: &[u32],
    pass_masks: &[u32],
    listed: &mut [u32],
) {
    let (team, keys) = (work.team(), Keys::columns(0u32, stride));
    let lanes = lanes::count::<N>();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, max_packets);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let rows = Rows::of_segment(packet_starts, packet);
            if rows.count() > 0 {
                let entry = Packet::load(packets, packet);
                let uppers = List::load(lists, entry.list + lower_lists);
                let is_crowded = uppers.end - uppers.start > MASK_BITS;
                let filled = min(List::load(lists, entry.list).end - packet * lanes, lanes);
                let has_pairs =
                    lanes::load::<u32, N>(pass_masks, packet * lanes).not_equal(&words::<N>(0));
                let mut waiting =
                    select(is_crowded, (1u32 << filled) - 1, lanes::as_bits::<N>(has_pairs));
                let mut next = rows.start;
                while waiting != 0 && next < rows.end {
                    let lane = waiting.trailing_zeros();
                    let place = packet * lanes + lane;
                    waiting &= waiting - 1;
                    next = list_passed(
                        keys,
                        listed,
                        next,
                        rows.end,
                        place,
                        uppers.start,
                        pass_masks[place as usize],
                    );
                    if is_crowded {
                        let module = Modules::<N>::broadcast(math, modules, entry.module);
                        let lower = HitLanes::<N>::one(math, hits, packet, lane);
                        for from in range_stepped(uppers.start + MASK_BITS, uppers.end, lanes) {
                            let upper = HitLanes::<N>::of_packet(math, hits, from / lanes);
                            let mut pass_mask = 0u32;
                            #[unroll]
                            for form in 0..comptime![FORMS.len()] {
                                if module.common(FORM_FLAGS) == comptime![FORMS[form]] {
                                    pass_mask = lanes::as_bits::<N>(cuts.pass::<N>(
                                        module,
                                        lower,
                                        upper,
                                        comptime![FORMS[form]],
                                    ));
                                }
                            }
                            pass_mask &= (1u32 << min(uppers.end - from, lanes)) - 1;
                            next =
                                list_passed(keys, listed, next, rows.end, place, from, pass_mask);
                        }
                    }
                }
                // With fast maths a second test may decide otherwise. No row is left unwritten.
                while next < rows.end {
                    next = list_passed(
                        keys,
                        listed,
                        next,
                        rows.end,
                        packet * lanes + filled - 1,
                        uppers.end - 1,
                        1u32,
                    );
                }
            }
        }
        block = work.next_unshared(block);
    }
}
