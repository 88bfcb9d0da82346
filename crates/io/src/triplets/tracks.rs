//! The table of tracks.

use std::path::Path;

use arrow_array::types::Int64Type;
use hitcube::triplets::{State, Track, Tracks};

use super::EventRecord;
use crate::error::Result;
use crate::table::{Rows, TableWriter};

type StateColumn = (&'static str, fn(&State) -> f32);

const LINE: [StateColumn; 5] =
    [("x", |it| it.x), ("y", |it| it.y), ("z", |it| it.z), ("tx", |it| it.tx), ("ty", |it| it.ty)];
const ERRORS: [StateColumn; 3] =
    [("var_x", |it| it.var_x), ("cov_x_tx", |it| it.cov_x_tx), ("var_tx", |it| it.var_tx)];

/// Starts a table of tracks at `path`.
pub fn create_tracks(path: &Path) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, &[], &Tracks::default()))
}

/// Adds the `tracks` of `events`, the first of which is at `first_event` in the input.
pub fn write_tracks(
    table: &mut TableWriter,
    first_event: usize,
    events: &[EventRecord],
    tracks: &Tracks,
) -> Result<()> {
    table.add(&rows(first_event, events, tracks))
}

fn rows(first_event: usize, events: &[EventRecord], tracks: &Tracks) -> Rows {
    let all: Vec<Track> = tracks.iter().collect();
    let position = |track: &Track| (first_event + track.event()) as i64;
    let (beam, end): (Vec<State>, Vec<State>) =
        all.iter().map(|track| (track.beam(), track.end())).unzip();
    let add_states = |rows: &mut Rows, prefix: &str, states: &[State], columns: &[StateColumn]| {
        for (name, get) in columns {
            rows.floats(&format!("{prefix}{name}"), states.iter().map(get));
        }
    };
    let hit_ids =
        all.iter().map(|track| track.hits().iter().map(|&hit| events[track.event()].hit_id(hit)));

    let mut rows = Rows::default();
    rows.integers("event", all.iter().map(position));
    rows.integers(
        "track",
        (0..events.len()).flat_map(|event| 0..tracks.of_event(event).len() as i64),
    );
    rows.lists::<Int64Type>("hits", hit_ids);
    add_states(&mut rows, "", &beam, &LINE);
    rows.floats("chi2", all.iter().map(Track::chi2));
    add_states(&mut rows, "", &beam, &ERRORS);
    add_states(&mut rows, "end_", &end, &LINE);
    add_states(&mut rows, "end_", &end, &ERRORS);
    rows.integers(
        "event_id",
        all.iter().map(|track| events[track.event()].id.unwrap_or_else(|| position(track))),
    );
    rows
}
