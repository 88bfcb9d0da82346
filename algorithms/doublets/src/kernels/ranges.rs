//! Where the pairs of each packet, module and event start, and the batch's status.

use hitcube_core::prelude::*;
use hitcube_primitives::exclusive_scan;

use super::arrange::Arranged;
use super::lists::{List, has_faults};
use super::pairing::Counted;

/// The start of a batch's status. Each field is 0 or 1.
#[record]
struct Faults {
    bad_hit: u32,
    count_wrapped: u32,
}

pub struct Ranges {
    pub packet_starts: Buffer<u32>,
    pub module_starts: Buffer<u32>,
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
        module_starts: Buffer::uninit(engine, arranged.lower_lists + 1)?,
        status: Buffer::from_vec(engine, vec![0; Faults::WORDS as usize + arranged.events + 1])?,
    };
    let block = engine.tuning().light_block;
    // SAFETY: a list's start is at most the number of places, and so names a packet or the total.
    unsafe {
        FindRanges {
            block_length: block as u32,
            lane_bits: engine.lanes().ilog2(),
            lower_lists: arranged.lower_lists as u32,
            module_count: (arranged.lower_lists / arranged.events.max(1)).max(1) as u32,
            lists: arranged.lists.arg(),
            packet_starts: ranges.packet_starts.arg(),
            module_starts: ranges.module_starts.arg(),
            status: ranges.status.arg(),
        }
        .launch(engine, (arranged.lower_lists + 1).div_ceil(block));
    }
    Ok(ranges)
}

/// Reads `lists` and `packet_starts`. Writes each module's first pair to `module_starts`, and the `status`.
#[kernel]
fn find_ranges_kernel(
    work: &Work,
    block_length: u32,
    lane_bits: u32,
    lower_lists: u32,
    module_count: u32,
    lists: &[Packed<List>],
    packet_starts: &[u32],
    module_starts: &mut [u32],
    status: &mut [u32],
) {
    let (team, faults) = (work.team(), Faults::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, lower_lists + 1);
        for list in range_stepped(own.start + team.rank, own.end, team.width) {
            let start = packet_starts[(List::load(lists, list).start >> lane_bits) as usize];
            module_starts[list as usize] = start;
            if list % module_count == 0 {
                status[(Faults::WORDS + list / module_count) as usize] = start;
            }
            if list == lower_lists {
                faults.bad_hit.set(status, 0u32, u32::cast_from(has_faults(lists, lower_lists)));
            } else if packet_starts[(List::load(lists, list + 1).start >> lane_bits) as usize]
                < start
            {
                // One module has fewer than 2³² pairs, so a sum that wraps falls.
                faults.count_wrapped.set(status, 0u32, 1u32);
            }
        }
        block = work.next(block);
    }
}
