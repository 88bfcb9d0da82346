//! The table of tracks.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use hitcube_stages::triplets::Tracks;

use crate::error::Result;
use crate::events::{Names, Positions};
use crate::parallel::both;
use crate::table::{Rows, TableWriter};

/// The floats that come first in the table. The stage's others follow in its own order.
const FIRST_FLOATS: [&str; 6] = ["x", "y", "z", "tx", "ty", "chi2"];

/// Starts a table of tracks at `path`, or without one in memory.
pub fn create_tracks<'a>(path: impl Into<Option<&'a Path>>) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, &Positions, &Arc::default()))
}

/// Adds the `tracks` of `events`, the first of which is at `first_event` in the input.
pub fn write_tracks(
    table: &mut TableWriter,
    first_event: usize,
    events: &impl Names,
    tracks: &Arc<Tracks>,
) -> Result<()> {
    table.add(&rows(first_event, events, tracks))
}

fn rows(first_event: usize, names: &impl Names, tracks: &Arc<Tracks>) -> Rows {
    let events = || (0..tracks.event_count()).map(|event| (event, tracks.of_event(event).len()));
    let position = |event: usize| (first_event + event) as i64;
    let (mut rows, mut hits, mut ids) = (Rows::default(), Rows::default(), Rows::default());
    let hit_ids = events().flat_map(|(event, _)| {
        let ids = names.hit_ids(event);
        tracks.of_event(event).map(move |track| track.hits().iter().map(move |&hit| ids.get(hit)))
    });
    both(
        tracks.len(),
        || hits.lists::<Int64Type>("hits", hit_ids),
        || {
            ids.runs(
                "event_id",
                events().map(|(event, count)| {
                    (names.event_id(event).unwrap_or(position(event)), count)
                }),
            );
            rows.runs("event", events().map(|(event, count)| (position(event), count)))
                .integers("track", events().flat_map(|(_, count)| 0..count as i64));
        },
    );
    rows.append(hits);
    let others = tracks.column_names().filter(|name| !FIRST_FLOATS.contains(name));
    for name in FIRST_FLOATS.into_iter().chain(others) {
        rows.shared_floats(name, tracks, move |tracks| tracks.column(name).unwrap_or_default());
    }
    rows.append(ids);
    rows
}
