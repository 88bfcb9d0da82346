//! Joins the events' track lists end to end, and turns rows back into the input's hits.

use cubecl::prelude::*;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch};

use super::Arranged;

/// A track has two more hits than entries at most, and a word for its end.
pub const fn list_words_per_hit(entries_per_hit: u32) -> u32 {
    entries_per_hit + 3
}

/// What a search that had room leaves.
pub struct Found {
    /// For an event of n hits, [`list_words_per_hit`] times n words. The first n hold
    /// where each track's hits end, and the rest the rows of those hits.
    pub lists: Buffer<u32>,
    pub entries_per_hit: u32,
    /// The scanned counts of [`find_tracks`](super::find_tracks).
    pub offsets: Buffer<u32>,
    /// Each event's first track, and then the total.
    pub event_starts: Vec<u32>,
    pub tracks: u32,
    pub hits: u32,
}

impl Found {
    /// Reads the scanned counts, the one thing that the host waits for in a batch.
    /// Gives nothing if an event ran out of room.
    pub fn read_status(
        lists: Buffer<u32>,
        entries_per_hit: u32,
        offsets: Buffer<u32>,
    ) -> Result<Option<Self>> {
        let mut status = offsets.to_vec()?;
        let events = status.len() / 3;
        let [tracks, hits, overflows] =
            [0, 1, 2].map(|run| status[(run + 1) * events] - status[run * events]);
        status.truncate(events + 1);
        Ok((overflows == 0).then_some(Self {
            lists,
            entries_per_hit,
            offsets,
            event_starts: status,
            tracks,
            hits,
        }))
    }
}

/// Gives where each track's hits end, and those hits as positions in their event.
pub fn collect_tracks(arranged: &Arranged, found: &Found) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let engine = found.lists.engine();
    let hit_ends = Buffer::uninit(engine, found.tracks as usize)?;
    let hits = Buffer::uninit(engine, found.hits as usize)?;
    // SAFETY: the outputs are sized by the same counts that place each event in them.
    unsafe {
        launch!(
            engine,
            arranged.events.count(),
            collect_tracks_kernel(
                list_words_per_hit(found.entries_per_hit),
                arranged.events.starts().arg(),
                found.offsets.arg(),
                found.lists.arg(),
                arranged.order.arg(),
                hit_ends.arg(),
                hits.arg(),
            )
        );
    }
    Ok((hit_ends, hits))
}

#[cube(launch_unchecked)]
fn collect_tracks_kernel(
    work: &Work,
    list_words_per_hit: u32,
    starts: &[u32],
    offsets: &[u32],
    lists: &[u32],
    order: &[u32],
    hit_ends: &mut [u32],
    hits: &mut [u32],
) {
    let team = work.team();
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let list = rows.start * list_words_per_hit;
        let tracks = Rows::of_segment(offsets, event);
        // The hit counts were scanned on from the track counts.
        let scanned = Rows::of_segment(offsets, work.items + event);
        let first_hit = scanned.start - offsets[work.items as usize];
        for track in range_stepped(team.rank, tracks.count(), team.width) {
            hit_ends[(tracks.start + track) as usize] = first_hit + lists[(list + track) as usize];
        }
        for hit in range_stepped(team.rank, scanned.count(), team.width) {
            let row = lists[(list + rows.count() + hit) as usize];
            hits[(first_hit + hit) as usize] = (order[2 * row as usize + 1] >> 1) - rows.start;
        }
        event = work.next(event);
    }
}
