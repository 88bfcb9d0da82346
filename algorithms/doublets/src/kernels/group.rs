//! Groups the hits by event and sensor: count, scan, place.
//!
//! Files mostly keep a sensor's hits together, so the unit here is a *run* of neighbouring
//! rows with one id. The counts are atomic, which leaves the order of a list's runs to
//! chance. The next step fixes that.

use hitcube_core::Error;
use hitcube_core::prelude::*;
use hitcube_primitives::{padded_starts, zeros};

use super::lists::{List, Packet, Run, SCATTERED};
use super::sparse::{self, Runs};
use super::tables::Tables;
use crate::DeviceEvents;
use crate::data::lookup::{EMPTY, HASH_MULTIPLIER, SENSOR_IS_UPPER, SENSOR_MODULE, Slot};

pub struct Grouped {
    /// The number of lists on lower sensors.
    pub(super) lower_lists: usize,
    pub(super) lists: Buffer<List>,
    pub(super) packets: Buffer<Packet>,
    /// The row of the hit at each place, in lists of several runs.
    pub(super) rows: Buffer<u32>,
}

pub fn group_hits(engine: &Engine, input: &DeviceEvents, tables: &Tables) -> Result<Grouped> {
    let (hits, lanes) = (input.hit_count(), engine.lanes());
    let planes = engine.team_width() / engine.tuning().plane_width;
    // The rows in which one plane looks for runs.
    let stretch = engine.tuning().run_block;
    let blocks = hits.div_ceil(stretch * planes);
    let all_modules = input.event_count() * tables.modules.len();
    if all_modules > i32::MAX as usize {
        return Err(Error::out_of_memory("a batch's events have more than 2³¹ modules"));
    }
    let is_sparse = sparse::is_worthwhile(all_modules, hits);
    let lower_lists = if is_sparse { hits } else { all_modules };
    let lists = 2 * lower_lists + 1;
    let counts = zeros(engine, lists)?;
    let runs = Buffer::<Run>::uninit(engine, hits)?;
    let run_counts = Buffer::<u32>::uninit(engine, blocks * planes)?;
    // SAFETY: a stretch has at most as many runs as rows. Both hashes are shifted down to the
    // bits of their tables, whose sensors are below twice the modules, so every list that is counted is
    // below `lists`.
    unsafe {
        CountRuns {
            stretch_length: stretch as u32,
            hits: hits as u32,
            events: input.event_count() as u32,
            modules: tables.modules.len() as u32,
            bucket_shift: tables.bucket_shift,
            slot_shift: tables.slot_shift,
            event_starts: input.event_starts_on_device.arg(),
            ids: input.hits.arg(),
            multipliers: tables.multipliers.arg(),
            slots: tables.slots.arg(),
            counts: counts.arg(),
            runs: runs.arg(),
            run_counts: run_counts.arg(),
            is_counted: u32::from(!is_sparse),
        }
        .launch(engine, blocks);
    }
    let found = Runs { runs: &runs, counts: &run_counts, stretch, blocks };
    let names = is_sparse
        .then(|| sparse::renumber_lists(engine, &found, all_modules, &counts))
        .transpose()?;
    let starts = padded_starts(&counts, lanes as u32)?;
    let most_packets = (hits + (lanes - 1) * lists.min(hits)) / lanes;
    let (packets, rows) =
        (Buffer::uninit(engine, most_packets)?, Buffer::uninit(engine, most_packets * lanes)?);
    let bounds = Buffer::uninit(engine, lists)?;
    // SAFETY: a run's slots are below its list's count, and only lists with hits are padded.
    unsafe {
        PlaceRuns {
            stretch_length: stretch as u32,
            hits: hits as u32,
            lane_bits: lanes.ilog2(),
            list_count: lists as u32,
            modules: tables.modules.len() as u32,
            runs: runs.arg(),
            run_counts: run_counts.arg(),
            counts: counts.arg(),
            starts: starts.arg(),
            lists: bounds.arg(),
            packets: packets.arg(),
            rows: rows.arg(),
        }
        .launch(engine, blocks.max(lists.div_ceil(stretch * planes)));
    }
    if let Some(names) = names {
        sparse::name_packets(engine, &names, &bounds, &packets, tables.modules.len());
    }
    Ok(Grouped { lower_lists, lists: bounds, packets, rows })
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

/// Reads the hits' `ids`, and finds their sensors by `multipliers` and `slots`. Writes each stretch's
/// `runs` and `run_counts`, and if it `is_counted` adds to each list's entry in `counts`.
#[kernel]
fn count_runs_kernel<N: Size>(
    work: &Work,
    stretch_length: u32,
    hits: u32,
    events: u32,
    modules: u32,
    bucket_shift: u32,
    slot_shift: u32,
    is_counted: u32,
    event_starts: &[u32],
    ids: &[u32],
    multipliers: &[u32],
    slots: &[u32],
    counts: &mut [Atomic<u32>],
    runs: &mut [u32],
    run_counts: &mut [u32],
) {
    let (plane, planes) = (work.team().plane(), work.team().planes());
    let (run, slot) = (Run::rows(0u32), Slot::rows(0u32));
    let lower_lists = events * modules;
    let mut block = work.first();
    while block < work.items {
        let stretch = block * planes.width + planes.rank;
        let rows = Rows::of_block(stretch, stretch_length, hits);
        let mut next_run = rows.start;
        let mut start = rows.start;
        while start < rows.end {
            let event = event_of(event_starts, events, start);
            let end = min(event_starts[event as usize + 1], rows.end);
            let first_run = next_run;
            let mut last_id = !ids[start as usize];
            for turn in range_stepped(start, end, plane.width) {
                let (row, has_row) = plane.row(turn, end);
                let id = ids[row as usize];
                let before = select(
                    plane.rank == 0,
                    last_id,
                    collective::shuffle(plane, id, plane.rank - 1),
                );
                let is_first = has_row & (id != before);
                let found = collective::count(plane, is_first);
                // A lone thread writes any row, and saves a branch: the next overwrites it.
                if comptime![plane.width == 1].runtime() || is_first {
                    run.first_row.set(runs, next_run + found.before, row);
                }
                next_run += found.total;
                last_id = collective::shuffle(plane, id, comptime![plane.width - 1].runtime());
            }
            plane.sync();
            for first in
                range_stepped(first_run + plane.first_row::<N>(), next_run, plane.stride::<N>())
            {
                let own = lanes::rows::<N>(first, next_run);
                let id = lanes::gather::<u32, N>(ids, run.first_row.gather::<N>(&*runs, own));
                let product = id * words::<N>(HASH_MULTIPLIER);
                let hash = (product ^ (product >> words::<N>(15))) * words::<N>(HASH_MULTIPLIER);
                let multiplier =
                    lanes::gather::<u32, N>(multipliers, hash >> words::<N>(bucket_shift));
                let found = (hash * multiplier) >> words::<N>(slot_shift);
                let sensor = slot.sensor.gather::<N>(slots, found);
                let is_known = slot
                    .id
                    .gather::<N>(slots, found)
                    .equal(&id)
                    .vec_and(sensor.not_equal(&words::<N>(EMPTY)));
                let list = words::<N>(event * modules)
                    + SENSOR_MODULE.get_lanes::<N>(sensor)
                    + SENSOR_IS_UPPER.get_lanes::<N>(sensor) * words::<N>(lower_lists);
                run.list.scatter::<N>(
                    runs,
                    own,
                    select_many(is_known, list, words::<N>(2 * lower_lists)),
                );
            }
            for own in range_stepped(first_run + plane.rank, next_run, plane.width) {
                let mut run_end = end;
                if own + 1 < next_run {
                    run_end = run.first_row.get(&*runs, own + 1);
                }
                let length = run_end - run.first_row.get(&*runs, own);
                run.length.set(runs, own, length);
                if is_counted != 0 {
                    let offset = counts[run.list.get(&*runs, own) as usize].fetch_add(length);
                    run.offset.set(runs, own, offset);
                }
            }
            start = end;
        }
        if plane.rank == 0 {
            run_counts[stretch as usize] = next_run - rows.start;
        }
        block = work.next_unshared(block);
    }
}

/// Reads the `runs`, and the lists' `counts` and `starts`. Writes the `lists`, the `packets`, and the
/// `rows` of hits in lists of several runs.
#[kernel]
fn place_runs_kernel(
    work: &Work,
    stretch_length: u32,
    hits: u32,
    lane_bits: u32,
    list_count: u32,
    modules: u32,
    runs: &[Packed<Run>],
    run_counts: &[u32],
    counts: &[u32],
    starts: &[u32],
    lists: &mut [Packed<List>],
    packets: &mut [Packed<Packet>],
    rows: &mut [u32],
) {
    let (plane, planes) = (work.team().plane(), work.team().planes());
    let mut block = work.first();
    while block < work.items {
        let stretch = block * planes.width + planes.rank;
        let own = Rows::of_block(stretch, stretch_length, list_count);
        for list in range_stepped(own.start + plane.rank, own.end, plane.width) {
            let start = starts[list as usize];
            List { start, end: start + counts[list as usize] }.store(lists, list);
        }
        let mut run_count = 0u32;
        if stretch * stretch_length < hits {
            run_count = run_counts[stretch as usize];
        }
        for number in range_stepped(plane.rank, run_count, plane.width) {
            let run = Run::load(runs, stretch * stretch_length + number);
            let (first_row, length, list) = (run.first_row, run.length, run.list);
            let first_place = starts[list as usize] + run.offset;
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
                let own_row = first_row + (packet << lane_bits) - first_place;
                let entry = Packet {
                    list,
                    module: list % modules,
                    first_row: select(is_alone, own_row, SCATTERED),
                    event: list / modules,
                };
                entry.store(packets, packet);
            }
        }
        block = work.next_unshared(block);
    }
}
