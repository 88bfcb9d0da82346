//! The tracks that the search leaves: a list for each event, and their counts.

use hitcube_core::prelude::*;

/// What the search counts in each event. The three columns are scanned as one.
#[record]
pub struct Counts {
    pub tracks: u32,
    pub hits: u32,
    /// 1 if the event's history was too small.
    pub overflows: u32,
}

/// A track has two more hits than entries at most, and a word for its end.
pub const fn list_words_per_hit(entries_per_hit: u32) -> u32 {
    entries_per_hit + 3
}

/// Where the two parts of one event's list start.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct EventList {
    /// For each track, where its hits end.
    pub hit_ends: u32,
    /// The rows of those hits.
    pub rows: u32,
}

#[cube]
impl EventList {
    pub fn new(event_rows: Rows, words_per_hit: u32) -> EventList {
        let hit_ends = event_rows.start * words_per_hit;
        EventList { hit_ends, rows: hit_ends + event_rows.count() }
    }
}

/// The tracks of a search in which no event overflowed.
pub struct Found {
    /// An [`EventList`] for each event.
    pub lists: Buffer<u32>,
    pub entries_per_hit: u32,
    /// The scanned [`Counts`].
    pub offsets: Buffer<u32>,
    /// Each event's first track, and then the total.
    pub event_starts: Vec<u32>,
    pub tracks: u32,
    pub hits: u32,
}

impl Found {
    /// Reads the scanned counts, the one thing that the host waits for in a batch.
    /// Gives nothing if an event overflowed.
    pub fn read_status(
        lists: Buffer<u32>,
        entries_per_hit: u32,
        offsets: Buffer<u32>,
    ) -> Result<Option<Self>> {
        let status = offsets.to_vec()?;
        let events = (status.len() - 1) / Counts::WORDS as usize;
        let column = |number: usize| &status[number * events..][..=events];
        let total = |number: usize| column(number)[events] - column(number)[0];
        Ok((total(word_of!(Counts, overflows)) == 0).then(|| Self {
            lists,
            entries_per_hit,
            offsets,
            event_starts: column(word_of!(Counts, tracks)).to_vec(),
            tracks: total(word_of!(Counts, tracks)),
            hits: total(word_of!(Counts, hits)),
        }))
    }
}

/// An event's share of the batch's tracks or hits, from one `column` of the scanned [`Counts`].
#[cube]
pub fn share_of_event(offsets: &[u32], column: Field<u32, u32>, event: u32) -> Rows {
    let before = column.get(offsets, 0u32);
    Rows {
        start: column.get(offsets, event) - before,
        end: column.get(offsets, event + 1) - before,
    }
}
