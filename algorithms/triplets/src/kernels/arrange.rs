//! Copies the hits into sorted records, and indexes each event's rows by bin.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, Segments, SegmentsInternals};

use super::grouping::Grouping;
use super::hits::{AZIMUTH, GUARD, Hit, SIDE_SHIFT};
use super::sort::{POSITION, SIDE};
use crate::DeviceEvents;

/// A batch as the search wants it.
pub struct Arranged {
    pub events: Segments,
    /// From [`sort_hits`](super::sort_hits).
    pub order: Buffer<Pair>,
    /// The hit of each row, and then perhaps its [`Detail`](super::details::Detail).
    pub records: Buffer<Hit>,
    /// [`Grouping::bins_per_event`] rows for each event.
    pub bins: Buffer<u32>,
}

pub fn arrange_hits(
    engine: &Engine,
    input: &DeviceEvents,
    order: &Buffer<Pair>,
    grouping: Grouping,
    has_details: bool,
) -> Result<Arranged> {
    let events = input.events.clone();
    let records = Buffer::uninit(engine, events.rows() * (1 + usize::from(has_details)))?;
    let bins = Buffer::uninit(engine, events.count() * grouping.bins_per_event())?;
    let (low_bits, bin_bits) = grouping.key_layout();
    // SAFETY: `order` permutes each event's rows, and the keys are those of real groups,
    // so each key's bin is one of the event's.
    unsafe {
        ArrangeHits {
            bins_per_event: grouping.bins_per_event() as u32,
            bin_shift: low_bits - bin_bits,
            starts: events.starts().arg(),
            order: order.arg(),
            x: input.x.arg(),
            y: input.y.arg(),
            z: input.z.arg(),
            records: records.arg(),
            bins: bins.arg(),
        }
        .launch(engine, events.count());
    }
    Ok(Arranged { events, order: order.clone(), records, bins })
}

/// Reads the sorted `order` and the coordinates. Writes the `records` in that order, and the first
/// row of each bin to `bins`.
#[kernel]
fn arrange_hits_kernel(
    work: &Work,
    bins_per_event: u32,
    bin_shift: u32,
    starts: &[u32],
    order: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    records: &mut [Packed<Hit>],
    bins: &mut [u32],
) {
    let team = work.team();
    let pair = KeyValue::rows(0u32);
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let index = Rows { start: event * bins_per_event, end: (event + 1) * bins_per_event };
        for bin in range_stepped(index.start + team.rank, index.end, team.width) {
            bins[bin as usize] = rows.start;
        }
        team.sync();
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let key = pair.key.get(order, row);
            let value = pair.value.get(order, row);
            let hit = POSITION.get(value) as usize;
            let tag = (key & AZIMUTH) | (SIDE.get(value) << SIDE_SHIFT) | GUARD;
            Hit { x: x[hit], y: y[hit], z: z[hit], tag }.store(records, row);

            // A bin's last row says where the next bin starts. A lone thread need not
            // ask which is the last, since that one writes last.
            let bin = key >> bin_shift;
            let mut is_last = true;
            if comptime![team.width > 1] {
                is_last = row + 1 == rows.end
                    || pair.key.get(order, min(row + 1, rows.end - 1)) >> bin_shift != bin;
            }
            if is_last {
                bins[(index.start + bin + 1) as usize] = row + 1;
            }
        }
        team.sync();
        fill_gaps(team, index, rows.start, bins);
        event = work.next_unshared(event);
    }
}

/// The bins that follow empty ones still hold `first_row`; a running maximum fixes them.
#[cube]
fn fill_gaps(team: Team, index: Rows, first_row: u32, bins: &mut [u32]) {
    let (plane, part) = (team.plane(), team.planes().share(index));
    let mut row = first_row;
    let mut earlier = part.start;
    while earlier > index.start && row == first_row {
        earlier -= 1;
        row = bins[earlier as usize];
    }
    team.sync();
    for turn in range_stepped(part.start, part.end, plane.width) {
        let (bin, has_bin) = plane.row(turn, part.end);
        if has_bin {
            row = max(row, bins[bin as usize]);
        }
        let (own, last) = collective::running_maximum(plane, row);
        if has_bin {
            bins[bin as usize] = own;
        }
        row = last;
    }
}
