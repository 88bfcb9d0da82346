//! Where the pairs of each packet, module and event start, and the batch's status.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch};
use hitcube_primitives::{block_length, exclusive_scan};

use super::Arranged;
use super::group::{TwoWords, has_faults};
use super::pairing::Counted;

pub struct Ranges {
    pub(super) packet_starts: Buffer<u32>,
    pub module_starts: Buffer<u32>,
    /// Whether a hit is bad, whether the sum wrapped, each event's first pair, and the total.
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
        self.status.read(|status| match status {
            [0, 0, event_starts @ ..] => Status::Counted(event_starts.to_vec()),
            [0, ..] => Status::TooManyPairs,
            _ => Status::BadHit,
        })
    }
}

pub fn find_ranges(arranged: &Arranged, counted: &Counted) -> Result<Ranges> {
    let engine = counted.pairs.engine();
    let ranges = Ranges {
        packet_starts: exclusive_scan(&counted.pairs)?,
        module_starts: Buffer::uninit(engine, arranged.lower_lists + 1)?,
        status: Buffer::from_vec(engine, vec![0; arranged.events + 3])?,
    };
    let block = block_length(engine);
    // SAFETY: a list's start is at most the number of places, and so names a packet or the total.
    unsafe {
        launch!(
            engine,
            (arranged.lower_lists + 1).div_ceil(block),
            find_ranges_kernel(
                block as u32,
                engine.lanes().ilog2(),
                arranged.lower_lists as u32,
                (arranged.lower_lists / arranged.events.max(1)).max(1) as u32,
                arranged.lists.arg(),
                ranges.packet_starts.arg(),
                ranges.module_starts.arg(),
                ranges.status.arg(),
            )
        );
    }
    Ok(ranges)
}

#[cube(launch_unchecked)]
fn find_ranges_kernel(
    work: &Work,
    block_length: u32,
    lane_bits: u32,
    lower_lists: u32,
    module_count: u32,
    lists: &[TwoWords],
    packet_starts: &[u32],
    module_starts: &mut [u32],
    status: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, lower_lists + 1);
        for list in range_stepped(own.start + team.rank, own.end, team.width) {
            let start = packet_starts[(lists[list as usize].extract(0usize) >> lane_bits) as usize];
            module_starts[list as usize] = start;
            if list % module_count == 0 {
                status[2 + (list / module_count) as usize] = start;
            }
            if list == lower_lists {
                status[0] = u32::cast_from(has_faults(lists, lower_lists));
            } else if packet_starts
                [(lists[list as usize + 1].extract(0usize) >> lane_bits) as usize]
                < start
            {
                // One module has fewer than 2³² pairs, so a sum that wraps falls.
                status[1] = 1;
            }
        }
        block = work.next(block);
    }
}
