//! Tests each packet of lower hits against its module's upper hits: once to count the pairs,
//! and again to list them.
//!
//! The count leaves a word of notes for each lower hit, with a bit for each of the first 32
//! upper hits. So only a module with more is tested twice.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Record, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::group::{TwoWords, has_faults};
use super::hits::Hits;
use super::module::Modules;
use super::ranges::Ranges;
use super::selection::{Cuts, FORM_FLAGS, FORMS, cuts};
use super::{Arranged, Tables, packets_per_block};
use crate::Config;

const NOTED: u32 = u32::BITS;

pub struct Counted {
    /// The pairs of each packet.
    pub(super) pairs: Buffer<u32>,
    notes: Buffer<u32>,
}

pub fn count_pairs(arranged: &Arranged, tables: &Tables, config: &Config) -> Result<Counted> {
    let engine = arranged.hits.engine();
    let (packets, block) = (arranged.packets.len(), packets_per_block(engine));
    let counted = Counted {
        pairs: Buffer::uninit(engine, packets)?,
        notes: Buffer::uninit(engine, packets * engine.lanes())?,
    };
    // SAFETY: both outputs have room for `packets`. A packet below the first upper list's
    // start has been described, and hits are read within the packets of its module.
    unsafe {
        launch_with_lanes!(
            engine,
            packets.div_ceil(block),
            count_pairs_kernel(
                engine.math(),
                cuts(config),
                block as u32,
                packets as u32,
                arranged.lower_lists as u32,
                tables.modules.arg(),
                arranged.lists.arg(),
                arranged.packets.arg(),
                arranged.hits.arg(),
                counted.pairs.arg(),
                counted.notes.arg(),
            )
        );
    }
    Ok(counted)
}

/// The places of the lower and the upper hit of each of the `count` pairs, in order.
pub fn list_pairs(
    arranged: &Arranged,
    counted: &Counted,
    ranges: &Ranges,
    count: usize,
    tables: &Tables,
    config: &Config,
) -> Result<Buffer<[u32; 2]>> {
    let engine = arranged.hits.engine();
    let (packets, block) = (arranged.packets.len(), packets_per_block(engine));
    let listed = Buffer::uninit(engine, count)?;
    // SAFETY: only packets with pairs are read, as in the count, and none writes past the
    // next one's start, which is at most `count`.
    unsafe {
        launch_with_lanes!(
            engine,
            packets.div_ceil(block),
            list_pairs_kernel(
                engine.math(),
                cuts(config),
                block as u32,
                packets as u32,
                arranged.lower_lists as u32,
                tables.modules.arg(),
                arranged.lists.arg(),
                arranged.packets.arg(),
                arranged.hits.arg(),
                ranges.packet_starts.arg(),
                counted.notes.arg(),
                listed.arg(),
            )
        );
    }
    Ok(listed)
}

#[cube(launch_unchecked)]
fn count_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    block_length: u32,
    most_packets: u32,
    lower_lists: u32,
    modules: &[Record],
    lists: &[TwoWords],
    packets: &[Record],
    hits: &[f32],
    pairs: &mut [u32],
    notes: &mut [Words<N>],
) {
    let team = work.team();
    let lanes = lanes::count::<N>();
    let lower_packets = select(
        has_faults(lists, lower_lists),
        0u32,
        lists[lower_lists as usize].extract(0usize) / lanes,
    );
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, most_packets);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let mut total = 0u32;
            if packet < lower_packets {
                let entry = packets[packet as usize];
                let list = entry.extract(0usize) as usize;
                let end = lists[list].extract(1usize);
                let first_upper = lists[list + lower_lists as usize].extract(0usize);
                let upper_end = lists[list + lower_lists as usize].extract(1usize);
                let module = Modules::<N>::one(modules, entry.extract(1usize));
                let lower = Hits::<N>::of_packet(hits, packet);
                let mut found = words::<N>(0);
                let mut noted = words::<N>(0);
                let mut bit = words::<N>(1);
                #[unroll]
                for form in 0..comptime![FORMS.len()] {
                    if module.flags.extract(0usize) & FORM_FLAGS == comptime![FORMS[form]] {
                        for place in first_upper..upper_end {
                            let upper = Hits::<N>::one(hits, place / lanes, place % lanes);
                            let passed =
                                cuts.pass::<N>(math, module, lower, upper, comptime![FORMS[form]]);
                            found += lanes::ones::<N>(passed);
                            noted |= select_many(passed, bit, words::<N>(0));
                            bit += bit;
                        }
                    }
                }
                let is_filled =
                    lanes::rows::<N>(packet * lanes, end + 1).less_than(&words::<N>(end));
                total = lanes::sum::<N>(select_many(is_filled, found, words::<N>(0)));
                notes[packet as usize] = select_many(is_filled, noted, words::<N>(0));
            }
            pairs[packet as usize] = total;
        }
        block = work.next(block);
    }
}

/// Lists the lower hit at `place` with the upper hit of each bit of `noted`, counting from
/// `first_upper`. It starts at `next`, stops short of `end`, and gives the next free row.
#[cube]
fn list_noted(
    listed: &mut [TwoWords],
    next: u32,
    end: u32,
    place: u32,
    first_upper: u32,
    noted: u32,
) -> u32 {
    let mut row = next;
    let mut left = noted;
    while left != 0 && row < end {
        let mut pair = TwoWords::new(place);
        pair.insert(1usize, first_upper + left.trailing_zeros());
        listed[row as usize] = pair;
        row += 1;
        left &= left - 1;
    }
    row
}

#[cube(launch_unchecked)]
fn list_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    block_length: u32,
    most_packets: u32,
    lower_lists: u32,
    modules: &[Record],
    lists: &[TwoWords],
    packets: &[Record],
    hits: &[f32],
    packet_starts: &[u32],
    notes: &[u32],
    listed: &mut [TwoWords],
) {
    let team = work.team();
    let lanes = lanes::count::<N>();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, most_packets);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let rows = Rows::of_segment(packet_starts, packet);
            if rows.count() > 0 {
                let entry = packets[packet as usize];
                let list = entry.extract(0usize) as usize;
                let first_upper = lists[list + lower_lists as usize].extract(0usize);
                let upper_end = lists[list + lower_lists as usize].extract(1usize);
                let is_crowded = upper_end - first_upper > NOTED;
                let filled = min(lists[list].extract(1usize) - packet * lanes, lanes);
                let has_notes = lanes::load::<u32, N>(notes, packet).not_equal(&words::<N>(0));
                let mut waiting =
                    select(is_crowded, (1u32 << filled) - 1, lanes::as_bits::<N>(has_notes));
                let mut next = rows.start;
                while waiting != 0 && next < rows.end {
                    let lane = waiting.trailing_zeros();
                    let place = packet * lanes + lane;
                    waiting &= waiting - 1;
                    next = list_noted(
                        listed,
                        next,
                        rows.end,
                        place,
                        first_upper,
                        notes[place as usize],
                    );
                    if is_crowded {
                        let module = Modules::<N>::one(modules, entry.extract(1usize));
                        let lower = Hits::<N>::one(hits, packet, lane);
                        for from in range_stepped(first_upper + NOTED, upper_end, lanes) {
                            let upper = Hits::<N>::of_packet(hits, from / lanes);
                            let mut noted = 0u32;
                            #[unroll]
                            for form in 0..comptime![FORMS.len()] {
                                if module.flags.extract(0usize) & FORM_FLAGS
                                    == comptime![FORMS[form]]
                                {
                                    noted = lanes::as_bits::<N>(cuts.pass::<N>(
                                        math,
                                        module,
                                        lower,
                                        upper,
                                        comptime![FORMS[form]],
                                    ));
                                }
                            }
                            noted &= (1u32 << min(upper_end - from, lanes)) - 1;
                            next = list_noted(listed, next, rows.end, place, from, noted);
                        }
                    }
                }
                // With fast maths a second test may decide otherwise. No row is left unwritten.
                while next < rows.end {
                    next = list_noted(
                        listed,
                        next,
                        rows.end,
                        packet * lanes + filled - 1,
                        upper_end - 1,
                        1u32,
                    );
                }
            }
        }
        block = work.next(block);
    }
}
