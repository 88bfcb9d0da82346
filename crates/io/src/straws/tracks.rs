//! The table of tracks.

use arrow_array::types::{Float32Type, Int64Type};
use hitcube_stages::straws::{Fit, Track};
use hitcube_truth::matching::Match;

use crate::error::Result;
use crate::table::{ResultTable, Rows};

/// Adds `tracks`, the first of which is the stream's `first_track`. `truth` has each one's match, and
/// the event of that.
pub fn write_tracks(
    table: &mut ResultTable,
    first_track: usize,
    tracks: &[Track],
    truth: Option<(&[Match], &[i64])>,
) -> Result<()> {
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
    for (column, name) in Fit::FLOAT_NAMES.iter().enumerate() {
        rows.floats(name, all().map(|it| it.fit.floats()[column]));
    }
    rows.integers("ndf", all().map(|it| it.fit.ndf.into()));
    if let Some((matches, events)) = truth {
        rows.integers("event", events.iter().copied()).matches(Some(matches));
    }
    table.add(&rows)
}
