//! Lists each event's tracks, in the order of their first hits in the input.

use hitcube_core::prelude::*;
use hitcube_primitives::{DeviceHits, HitLists, Segments, SegmentsInternals};

use super::Memory;
use super::memory::{EventCounts, Thread};
use crate::DeviceFound;
use crate::data::found::TrackColumns;

/// The tracks of the events before one, and their hits.
#[record]
struct Before {
    tracks: u32,
    hits: u32,
}

/// The results of a batch without events.
pub fn no_tracks(engine: &Engine, input: &DeviceHits) -> Result<DeviceFound> {
    let (none, columns) = (Segments::new(engine, vec![0])?, Buffer::uninit(engine, 0)?);
    Ok(DeviceFound {
        hits: input.clone(),
        lists: HitLists::new(&none, &columns)?,
        events: none,
        event_starts: vec![0],
        columns,
    })
}

pub fn collect_tracks(
    engine: &Engine,
    input: &DeviceHits,
    memory: &Memory,
    totals: &[EventCounts],
) -> Result<DeviceFound> {
    let mut before = vec![Before { tracks: 0, hits: 0 }];
    for (event, own) in totals.iter().enumerate() {
        before.push(Before {
            tracks: before[event].tracks + own.tracks,
            hits: before[event].hits + own.hits,
        });
    }
    let (tracks, hits) = (before[totals.len()].tracks as usize, before[totals.len()].hits as usize);
    let event_starts: Vec<u32> = before.iter().map(|it| it.tracks).collect();
    let (starts, rows) = (Buffer::uninit(engine, tracks + 1)?, Buffer::uninit(engine, hits)?);
    let columns = Buffer::uninit(engine, TrackColumns::WORDS as usize * tracks + hits)?;
    // SAFETY: arbitration has counted exactly the tracks and hits that are in the threads.
    unsafe {
        CollectTracks {
            hit_count: memory.hit_count as u32,
            track_count: tracks as u32,
            has_ids: input.ids().is_some().into(),
            events: input.events().starts().arg(),
            ids: input.ids().unwrap_or(input.sensor()).arg(),
            before: Buffer::from_vec(engine, before)?.cast::<u32>().arg(),
            threads: memory.threads.arg(),
            starts: starts.arg(),
            rows: rows.arg(),
            columns: columns.arg(),
        }
        .launch(engine, LaunchGrid::of_width(totals.len(), engine.tuning().event_width));
    }
    let longest = totals.iter().map(|it| it.longest as usize).max().unwrap_or(0);
    // SAFETY: the kernel writes the running sums of the lengths, and nothing else has the buffer.
    let lists = unsafe { Segments::from_starts(starts, hits, longest) };
    Ok(DeviceFound {
        hits: input.clone(),
        lists: HitLists::new(&lists, &rows)?,
        events: Segments::new(engine, event_starts.clone())?,
        event_starts,
        columns,
    })
}

/// Reads the `threads` of each of the `events`. Writes each track's start to `starts`, its hits to
/// `rows`, and to `columns` its [`TrackColumns`] and, after those of all tracks, its hits' ids.
#[kernel]
fn collect_tracks_kernel(
    work: &Work,
    hit_count: u32,
    track_count: u32,
    has_ids: u32,
    events: &[u32],
    ids: &[u32],
    before: &[u32],
    threads: &[u32],
    starts: &mut [u32],
    rows: &mut [u32],
    columns: &mut [u32],
) {
    let (team, thread, column) =
        (work.team(), Thread::columns(0u32, hit_count), TrackColumns::columns(0u32, track_count));
    let mut event = work.first();
    while event < work.items {
        let (all, earlier) =
            (Rows::of_segment(events, event), Before::rows(0u32).get(before, event));
        let (plane, own) = (team.plane(), team.planes().share(all));
        let mut own_tracks = 0u32;
        let mut own_hits = 0u32;
        if comptime![team.width > 1] {
            for row in range_stepped(own.start + plane.rank, own.end, plane.width) {
                own_tracks += min(thread.length.get(threads, row), 1);
                own_hits += thread.length.get(threads, row);
            }
        }
        let mut track = earlier.tracks + collective::sum_by_plane(team, own_tracks).before;
        let mut listed = earlier.hits + collective::sum_by_plane(team, own_hits).before;
        for turn in range_stepped(own.start, own.end, plane.width) {
            let (head, has_head) = plane.row(turn, own.end);
            let length = select(has_head, thread.length.get(threads, head), 0u32);
            let (tracks, hits) =
                (collective::count(plane, length > 0), collective::sum(plane, length));
            if length > 0 {
                let (number, first) = (track + tracks.before, listed + hits.before);
                starts[number as usize] = first;
                column.quality.set(columns, number, thread.quality.get(threads, head));
                column.pass.set(columns, number, thread.pass.get(threads, head));
                let mut row = head;
                for place in first..first + length {
                    rows[place as usize] = row;
                    columns[(TrackColumns::WORDS * track_count + place) as usize] =
                        select(has_ids != 0, ids[row as usize], row - all.start);
                    row = thread.next.get(threads, row);
                }
            }
            track += tracks.total;
            listed += hits.total;
        }
        if event + 1 == work.items && team.rank + 1 == team.width {
            starts[track as usize] = listed;
        }
        event = work.next_unshared(event);
    }
}
