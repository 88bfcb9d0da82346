//! Joins the events' track lists end to end, and turns rows back into the input's hits.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, SegmentsInternals};

use super::arrange::Arranged;
use super::lists::{Counts, EventList, Found, list_words_per_hit, share_of_event};
use super::sort::POSITION;

/// Gives where each track's hits end, and those hits as positions in their event.
pub fn collect_tracks(
    engine: &Engine,
    arranged: &Arranged,
    found: &Found,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let hit_ends = Buffer::uninit(engine, found.tracks as usize)?;
    let hits = Buffer::uninit(engine, found.hits as usize)?;
    // SAFETY: the outputs are sized by the same counts that place each event in them.
    unsafe {
        CollectTracks {
            list_words_per_hit: list_words_per_hit(found.entries_per_hit),
            starts: arranged.events.starts().arg(),
            offsets: found.offsets.arg(),
            lists: found.lists.arg(),
            order: arranged.order.arg(),
            hit_ends: hit_ends.arg(),
            hits: hits.arg(),
        }
        .launch(engine, arranged.events.count());
    }
    Ok((hit_ends, hits))
}

/// Reads the events' `lists`, their `offsets` and the sorted `order`. Writes `hit_ends` and `hits`.
#[kernel]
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
    let (counts, pair) = (Counts::columns(0u32, work.items), KeyValue::rows(0u32));
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let list = EventList::new(rows, list_words_per_hit);
        let tracks = share_of_event(offsets, counts.tracks, event);
        let own_hits = share_of_event(offsets, counts.hits, event);
        for track in range_stepped(team.rank, tracks.count(), team.width) {
            hit_ends[(tracks.start + track) as usize] =
                own_hits.start + lists[(list.hit_ends + track) as usize];
        }
        for hit in range_stepped(team.rank, own_hits.count(), team.width) {
            let row = lists[(list.rows + hit) as usize];
            hits[(own_hits.start + hit) as usize] =
                POSITION.get(pair.value.get(order, row)) - rows.start;
        }
        event = work.next_unshared(event);
    }
}
