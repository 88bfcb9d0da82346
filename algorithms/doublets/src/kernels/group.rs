//! Groups the hits by event and sensor: count, scan, place.
//!
//! Files mostly keep a sensor's hits together, so the unit here is a *run* of neighbouring
//! rows with one id. The counts are atomic, which leaves the order of a list's runs to
//! chance. The next step mends that.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Record, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch, launch_with_lanes};
use hitcube_primitives::{padded_starts, zeros};

use super::Tables;
use crate::DeviceEvents;
use crate::data::lookup::{EMPTY, SCATTER};

pub(super) type TwoWords = Vector<u32, Const<2>>;

/// A packet's first row, where its list has several runs.
pub(super) const SCATTERED: u32 = u32::MAX;

pub struct Grouped {
    /// The number of lists on lower sensors.
    pub(super) lower_lists: usize,
    /// The first place of each list, and the end of its hits.
    pub(super) lists: Buffer<[u32; 2]>,
    /// Each packet's list, module and first row, and its event, or for an upper list that
    /// plus the number of events.
    pub(super) packets: Buffer<[u32; 4]>,
    /// The row of the hit at each place, in lists of several runs.
    pub(super) rows: Buffer<u32>,
}

pub fn group_hits(input: &DeviceEvents, tables: &Tables) -> Result<Grouped> {
    let engine = input.hits.engine();
    let (hits, lanes, width) = (input.hit_count(), engine.lanes(), engine.team_width());
    // The rows in which one member looks for runs.
    let stretch = if width == 1 { 4096 } else { 4 };
    let blocks = hits.div_ceil(stretch * width);
    let lower_lists = input.event_count() * tables.module_count;
    let lists = 2 * lower_lists + 1;
    let counts = zeros(engine, lists)?;
    let runs = Buffer::<[u32; 4]>::uninit(engine, hits)?;
    let run_counts = Buffer::<u32>::uninit(engine, blocks * width)?;
    // SAFETY: a stretch has at most as many runs as rows. Both hashes are shifted down to the
    // bits of their tables, whose sensors are below twice the modules, so every list is below `lists`.
    unsafe {
        launch_with_lanes!(
            engine,
            blocks,
            count_runs_kernel(
                stretch as u32,
                hits as u32,
                input.event_count() as u32,
                tables.module_count as u32,
                tables.bucket_shift,
                tables.slot_shift,
                input.event_starts_on_device.arg(),
                input.hits.arg(),
                tables.multipliers.arg(),
                tables.slots.arg(),
                counts.arg(),
                runs.arg(),
                run_counts.arg(),
            )
        );
    }
    let starts = padded_starts(&counts, lanes as u32)?;
    let most_packets = (hits + (lanes - 1) * lists.min(hits)) / lanes;
    let (packets, rows) =
        (Buffer::uninit(engine, most_packets)?, Buffer::uninit(engine, most_packets * lanes)?);
    let bounds = Buffer::uninit(engine, lists)?;
    // SAFETY: a run's slots are below its list's count, and only lists with hits are padded.
    unsafe {
        launch!(
            engine,
            blocks.max(lists.div_ceil(stretch * width)),
            place_runs_kernel(
                stretch as u32,
                hits as u32,
                lanes.ilog2(),
                lists as u32,
                tables.module_count as u32,
                runs.arg(),
                run_counts.arg(),
                counts.arg(),
                starts.arg(),
                bounds.arg(),
                packets.arg(),
                rows.arg(),
            )
        );
    }
    Ok(Grouped { lower_lists, lists: bounds, packets, rows })
}

/// Whether the list of faults is not empty.
#[cube]
pub(super) fn has_faults(lists: &[TwoWords], lower_lists: u32) -> bool {
    let faults = lists[2 * lower_lists as usize];
    faults.extract(0usize) != faults.extract(1usize)
}

/// The last event that starts at or before `row`.
#[cube]
fn event_of(event_starts: &[u32], events: u32, row: u32) -> u32 {
    let mut low = 0u32;
    let mut high = events;
    while high - low > 1 {
        let middle = (low + high) / 2;
        if event_starts[middle as usize] <= row {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

/// A run takes four words: its first row, its length, its list, and its first slot in that.
#[cube(launch_unchecked)]
fn count_runs_kernel<N: Size>(
    work: &Work,
    stretch_length: u32,
    hits: u32,
    events: u32,
    modules: u32,
    bucket_shift: u32,
    slot_shift: u32,
    event_starts: &[u32],
    ids: &[u32],
    multipliers: &[u32],
    slots: &[u32],
    counts: &mut [Atomic<u32>],
    runs: &mut [u32],
    run_counts: &mut [u32],
) {
    let team = work.team();
    let lower_lists = events * modules;
    let mut block = work.first();
    while block < work.items {
        let stretch = block * team.width + team.rank;
        let rows = Rows::of_block(stretch, stretch_length, hits);
        let mut next_run = rows.start;
        let mut start = rows.start;
        while start < rows.end {
            let event = event_of(event_starts, events, start);
            let end = min(event_starts[event as usize + 1], rows.end);
            let first_run = next_run;
            let mut last_id = !ids[start as usize];
            for row in start..end {
                let id = ids[row as usize];
                runs[4 * next_run as usize] = row;
                next_run += u32::cast_from(id != last_id);
                last_id = id;
            }
            for first in range_stepped(first_run, next_run, lanes::count::<N>()) {
                let own = lanes::rows::<N>(first, next_run) << words::<N>(2);
                let id = lanes::gather::<u32, N>(ids, lanes::gather::<u32, N>(&*runs, own));
                let product = id * words::<N>(SCATTER);
                let stirred = (product ^ (product >> words::<N>(15))) * words::<N>(SCATTER);
                let multiplier =
                    lanes::gather::<u32, N>(multipliers, stirred >> words::<N>(bucket_shift));
                let slot = ((stirred * multiplier) >> words::<N>(slot_shift)) << words::<N>(1);
                let sensor = lanes::gather::<u32, N>(slots, slot + words::<N>(1));
                let is_known = lanes::gather::<u32, N>(slots, slot)
                    .equal(&id)
                    .vec_and(sensor.not_equal(&words::<N>(EMPTY)));
                let list = words::<N>(event * modules)
                    + (sensor >> words::<N>(1))
                    + (sensor & words::<N>(1)) * words::<N>(lower_lists);
                lanes::scatter::<u32, N>(
                    runs,
                    own + words::<N>(2),
                    select_many(is_known, list, words::<N>(2 * lower_lists)),
                );
            }
            for run in first_run..next_run {
                let at = 4 * run as usize;
                let mut run_end = end;
                if run + 1 < next_run {
                    run_end = runs[at + 4];
                }
                let length = run_end - runs[at];
                runs[at + 1] = length;
                runs[at + 3] = counts[runs[at + 2] as usize].fetch_add(length);
            }
            start = end;
        }
        run_counts[stretch as usize] = next_run - rows.start;
        block = work.next(block);
    }
}

#[cube(launch_unchecked)]
fn place_runs_kernel(
    work: &Work,
    stretch_length: u32,
    hits: u32,
    lane_bits: u32,
    list_count: u32,
    modules: u32,
    runs: &[Record],
    run_counts: &[u32],
    counts: &[u32],
    starts: &[u32],
    lists: &mut [TwoWords],
    packets: &mut [Record],
    rows: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let stretch = block * team.width + team.rank;
        let own = Rows::of_block(stretch, stretch_length, list_count);
        for list in own.start..own.end {
            let mut bounds = TwoWords::new(starts[list as usize]);
            bounds.insert(1usize, starts[list as usize] + counts[list as usize]);
            lists[list as usize] = bounds;
        }
        let mut run_count = 0u32;
        if stretch * stretch_length < hits {
            run_count = run_counts[stretch as usize];
        }
        for number in 0..run_count {
            let run = runs[(stretch * stretch_length + number) as usize];
            let first_row = run.extract(0usize);
            let length = run.extract(1usize);
            let list = run.extract(2usize);
            let first_place = starts[list as usize] + run.extract(3usize);
            let is_alone = length == counts[list as usize];
            if !is_alone {
                for step in 0..length {
                    rows[(first_place + step) as usize] = first_row + step;
                }
            }
            let slack = (1u32 << lane_bits) - 1;
            for packet in
                (first_place + slack) >> lane_bits..(first_place + length + slack) >> lane_bits
            {
                let mut entry = Record::new(list);
                entry.insert(1usize, list % modules);
                entry.insert(
                    2usize,
                    select(is_alone, first_row + (packet << lane_bits) - first_place, SCATTERED),
                );
                entry.insert(3usize, list / modules);
                packets[packet as usize] = entry;
            }
        }
        block = work.next(block);
    }
}
