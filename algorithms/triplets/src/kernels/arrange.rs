//! Copies the hits into sorted records, and indexes each event's rows by bin.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Team, Work};
use hitcube_core::{Buffer, Result, launch};
use hitcube_primitives::{Pair, Segments};

use super::Grouping;
use super::hits::{AZIMUTH, GUARD, Record, SIDE_SHIFT};
use crate::DeviceEvents;

/// A batch as the search wants it.
pub struct Arranged {
    pub events: Segments,
    /// From [`sort_hits`](super::sort_hits).
    pub order: Buffer<Pair>,
    /// A [`Record`] for each row.
    pub records: Buffer<[u32; 4]>,
    /// [`Grouping::bins_per_event`] rows for each event.
    pub bins: Buffer<u32>,
}

pub fn arrange_hits(
    input: &DeviceEvents,
    order: &Buffer<Pair>,
    grouping: Grouping,
) -> Result<Arranged> {
    let engine = order.engine();
    let events = input.events.clone();
    let records = Buffer::uninit(engine, events.rows())?;
    let bins = Buffer::uninit(engine, events.count() * grouping.bins_per_event())?;
    let (low_bits, bin_bits) = grouping.key_layout();
    // SAFETY: `order` permutes each event's rows, and the upload checked every module,
    // so each key's bin is one of the event's.
    unsafe {
        launch!(
            engine,
            events.count(),
            arrange_hits_kernel(
                grouping.bins_per_event() as u32,
                low_bits - bin_bits,
                events.starts().arg(),
                order.arg(),
                input.x.arg(),
                input.y.arg(),
                input.z.arg(),
                records.arg(),
                bins.arg(),
            )
        );
    }
    Ok(Arranged { events, order: order.clone(), records, bins })
}

#[cube(launch_unchecked)]
fn arrange_hits_kernel(
    work: &Work,
    bins_per_event: u32,
    bin_shift: u32,
    starts: &[u32],
    order: &[u32],
    x: &[u32],
    y: &[u32],
    z: &[u32],
    records: &mut [Record],
    bins: &mut [u32],
) {
    let team = work.team();
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let index = Rows { start: event * bins_per_event, end: (event + 1) * bins_per_event };
        for bin in range_stepped(index.start + team.rank, index.end, team.width) {
            bins[bin as usize] = rows.start;
        }
        team.sync();
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let key = order[2 * row as usize];
            let value = order[2 * row as usize + 1];
            let hit = (value >> 1) as usize;
            let mut record = Record::new(x[hit]);
            record.insert(1usize, y[hit]);
            record.insert(2usize, z[hit]);
            record.insert(3usize, (key & AZIMUTH) | ((value & 1) << SIDE_SHIFT) | GUARD);
            records[row as usize] = record;

            // A bin's last row says where the next bin starts. A lone thread need not
            // ask which is the last, since that one writes last.
            let bin = key >> bin_shift;
            let mut is_last = true;
            if comptime![team.width > 1] {
                is_last = row + 1 == rows.end
                    || order[2 * min(row + 1, rows.end - 1) as usize] >> bin_shift != bin;
            }
            if is_last {
                bins[(index.start + bin + 1) as usize] = row + 1;
            }
        }
        team.sync();
        fill_gaps(team, index, rows.start, bins);
        event = work.next(event);
    }
}

/// The bins that follow empty ones still hold `first_row`; a running maximum mends them.
#[cube]
fn fill_gaps(team: Team, index: Rows, first_row: u32, bins: &mut [u32]) {
    let part = team.share(index);
    let mut row = first_row;
    let mut earlier = part.start;
    while earlier > index.start && row == first_row {
        earlier -= 1;
        row = bins[earlier as usize];
    }
    team.sync();
    for bin in part.start..part.end {
        row = max(row, bins[bin as usize]);
        bins[bin as usize] = row;
    }
}
