//! Where the pairs of each packet, module and event start, and the batch's status.

use hitcube_core::prelude::*;
use hitcube_primitives::exclusive_scan;

use super::arrange::Arranged;
use super::lists::{List, Packet, has_faults};
use super::pairing::Counted;
use crate::data::columns::{Keys, MODULE};

/// The start of a batch's status. Each field is 0 or 1.
#[record]
struct Faults {
    bad_hit: u32,
    count_wrapped: u32,
}

pub struct Ranges {
    pub packet_starts: Buffer<u32>,
    /// The [`Faults`], each event's first pair, and the total.
    status: Buffer<u32>,
}

pub enum Status {
    /// Each event's first pair, and then the total.
    Counted(Vec<u32>),
    BadHit,
    TooManyPairs,
}

impl Ranges {
    /// The batch's one read-back before its results.
    pub fn read_status(&self) -> Result<Status> {
        self.status.read_in_place(|status| {
            let (faults, event_starts) = status.split_at(Faults::WORDS as usize);
            match bytemuck::cast_slice(faults)[0] {
                Faults { bad_hit: 1.., .. } => Status::BadHit,
                Faults { count_wrapped: 1.., .. } => Status::TooManyPairs,
                _ => Status::Counted(event_starts.to_vec()),
            }
        })
    }
}

pub fn find_ranges(engine: &Engine, arranged: &Arranged, counted: &Counted) -> Result<Ranges> {
    let ranges = Ranges {
        packet_starts: exclusive_scan(&counted.pairs)?,
        status: Buffer::from_vec(engine, vec![0; Faults::WORDS as usize + arranged.events + 1])?,
    };
    let block = engine.tuning().light_block;
    // SAFETY: the packets of lower lists have been described, and each has a start, as has their end.
    unsafe {
        FindRanges {
            block_length: block as u32,
            lane_bits: engine.lanes().ilog2(),
            lower_lists: arranged.lower_lists as u32,
            events: arranged.events as u32,
            lists: arranged.lists.arg(),
            packets: arranged.packets.arg(),
            packet_starts: ranges.packet_starts.arg(),
            status: ranges.status.arg(),
        }
        .launch(engine, (arranged.events + 1).max(arranged.packets.len()).div_ceil(block));
    }
    Ok(ranges)
}

/// Where the pairs of each module of each event end, in the `columns` of a batch.
pub fn find_module_ends(
    event_starts: &Buffer<u32>,
    columns: &Buffer<u32>,
    modules: usize,
) -> Result<Buffer<u32>> {
    let engine = columns.engine();
    let ends = Buffer::uninit(engine, (event_starts.len() - 1) * modules)?;
    let block = engine.tuning().medium_block;
    // SAFETY: an event's rows are in the first column.
    unsafe {
        FindModuleEnds {
            block_length: block as u32,
            all_modules: ends.len() as u32,
            modules: modules as u32,
            event_starts: event_starts.arg(),
            columns: columns.arg(),
            ends: ends.arg(),
        }
        .launch(engine, ends.len().div_ceil(block));
    }
    Ok(ends)
}

/// Reads the lower `packets` and their `packet_starts`. Writes the `status`.
#[kernel]
fn find_ranges_kernel(
    work: &Work,
    block_length: u32,
    lane_bits: u32,
    lower_lists: u32,
    events: u32,
    lists: &[Packed<List>],
    packets: &[Packed<Packet>],
    packet_starts: &[u32],
    status: &mut [u32],
) {
    let (team, faults) = (work.team(), Faults::rows(0u32));
    let lower_packets = List::load(lists, lower_lists).start >> lane_bits;
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, events + 1);
        for event in range_stepped(own.start + team.rank, own.end, team.width) {
            let mut low = 0u32;
            let mut high = lower_packets;
            while low < high {
                let middle = (low + high) / 2;
                if Packet::load(packets, middle).event < event {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            status[(Faults::WORDS + event) as usize] = packet_starts[low as usize];
            if event == events {
                faults.bad_hit.set(status, 0u32, u32::cast_from(has_faults(lists, lower_lists)));
            }
        }
        // One packet has fewer than 2³² pairs, so a sum that wraps falls.
        let own = Rows::of_block(block, block_length, lower_packets);
        let mut falls = 0u32;
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            falls |=
                u32::cast_from(packet_starts[packet as usize + 1] < packet_starts[packet as usize]);
        }
        if falls != 0 {
            faults.count_wrapped.set(status, 0u32, 1u32);
        }
        block = work.next_unshared(block);
    }
}

/// Reads the pairs' modules in `columns`, and writes their `ends`.
#[kernel]
fn find_module_ends_kernel(
    work: &Work,
    block_length: u32,
    all_modules: u32,
    modules: u32,
    event_starts: &[u32],
    columns: &[u32],
    ends: &mut [u32],
) {
    let (team, keys) = (work.team(), Keys::columns(0u32, 0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, all_modules);
        for module in range_stepped(own.start + team.rank, own.end, team.width) {
            let rows = Rows::of_segment(event_starts, module / modules);
            let mut low = rows.start;
            let mut high = rows.end;
            while low < high {
                let middle = low + (high - low) / 2;
                if MODULE.get(keys.module.get(columns, middle)) <= module % modules {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            ends[module as usize] = low;
        }
        block = work.next_unshared(block);
    }
}
