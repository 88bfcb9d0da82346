//! The table of tracks.

use std::path::Path;

use arrow_array::types::{Float32Type, Int64Type};
use hitcube_stages::straws::Track;

use crate::error::Result;
use crate::table::{Rows, TableWriter};

/// Starts a table of tracks at `path`, or without one in memory.
pub fn create_tracks<'a>(path: impl Into<Option<&'a Path>>) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, &[]))
}

/// Adds `tracks`, the first of which is the stream's `first_track`.
pub fn write_tracks(table: &mut TableWriter, first_track: usize, tracks: &[Track]) -> Result<()> {
    table.add(&rows(first_track, tracks))
}

fn rows(first_track: usize, tracks: &[Track]) -> Rows {
    let (all, mut rows) = (|| tracks.iter(), Rows::default());
    rows.integers("track", (first_track..first_track + tracks.len()).map(|track| track as i64))
        .integers("pair", all().map(|it| it.pair.into()))
        .floats("phi", all().map(|it| it.phi))
        .floats("k", all().map(|it| it.k))
        .integers("t0", all().map(|it| it.span[0]))
        .integers("t1", all().map(|it| it.span[1]))
        .lists::<Int64Type>("hits", all().map(|it| it.hits.iter().map(|&row| row as i64)));
    for (name, axis) in [("z", 2), ("skewlet_x", 0), ("skewlet_y", 1)] {
        rows.lists::<Float32Type>(
            name,
            all().map(|it| it.skewlets.iter().map(|skewlet| skewlet.position[axis])),
        );
    }
    rows.lists::<Int64Type>(
        "skewlet_hits",
        all().map(|it| it.skewlets.iter().flat_map(|skewlet| skewlet.hits).map(|row| row as i64)),
    )
    .integers("inner_pivot", all().map(|it| it.pivots[0] as i64))
    .integers("outer_pivot", all().map(|it| it.pivots[1] as i64));
    rows
}
