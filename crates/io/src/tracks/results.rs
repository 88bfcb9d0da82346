//! The table of tracks, and a submission to TrackML.

use arrow_array::types::Int64Type;
use hitcube_stages::tracks::{Track, Tracks};
use hitcube_truth::matching::Match;

use crate::error::Result;
use crate::events::Numbering;
use crate::table::{ResultTable, Rows};

/// Adds the tracks `found` in some `events`.
pub fn write_tracks(
    table: &mut ResultTable,
    events: Numbering,
    found: &Tracks,
    matches: Option<&[Match]>,
) -> Result<()> {
    let (tracks, fits): (Vec<Track>, _) = (found.iter().collect(), found.fits());
    let counts: Vec<usize> =
        (0..found.event_count()).map(|event| found.of_event(event).len()).collect();
    let hits = tracks.iter().map(|track| {
        let ids = events.names.hit_ids(track.candidate().event());
        track.hits().iter().map(move |&hit| ids.get(hit))
    });
    let vertex = |track: &Track| {
        Some(found.vertices().of_event(track.candidate().event())[track.vertex()?].position)
    };
    let mut rows = events.around(&counts, |rows| {
        rows.integers("track", counts.iter().flat_map(|&count| 0..count as i64))
            .lists::<Int64Type>("hits", hits)
            .floats("quality", tracks.iter().map(|it| it.candidate().quality()))
            .integers("pass", tracks.iter().map(|it| it.candidate().pass().into()))
            .words("status", tracks.iter().map(|it| it.fit().status().name()))
            .integers("ndf", tracks.iter().map(|it| it.fit().ndf().into()));
        // The perigee's columns follow chi2.
        for name in fits.column_names().skip_while(|&name| name != "chi2") {
            rows.floats(
                name,
                fits.column_f32(name, 0..fits.len()).unwrap_or_default().iter().copied(),
            );
        }
        rows.integers(
            "vertex",
            tracks.iter().map(|it| it.vertex().map_or(-1, |vertex| vertex as i64)),
        );
        for (axis, name) in ["vertex_x", "vertex_y", "vertex_z"].into_iter().enumerate() {
            rows.floats(
                name,
                tracks.iter().map(|it| vertex(it).map_or(f32::NAN, |position| position[axis])),
            );
        }
    });
    table.add(rows.matches(matches))
}

/// Adds a row for each hit, with its track from 1, or 0. `hit_counts` has the hits of each event.
pub fn write_submission(
    table: &mut ResultTable,
    events: Numbering,
    tracks: &Tracks,
    hit_counts: &[usize],
) -> Result<()> {
    let counts = || hit_counts.iter().copied().enumerate();
    let track_ids = |(event, count): (usize, usize)| {
        let mut ids = vec![0; count];
        for (id, track) in (1..).zip(tracks.of_event(event)) {
            track.hits().iter().for_each(|&hit| ids[hit as usize] = id);
        }
        ids
    };
    let mut rows = Rows::default();
    rows.runs("event_id", counts().map(|(event, count)| (events.of(event).id, count)))
        .integers(
            "hit_id",
            counts().flat_map(|(event, count)| {
                (0..count as u32).map(move |hit| events.names.hit_ids(event).get(hit))
            }),
        )
        .integers("track_id", counts().flat_map(track_ids));
    table.add(&rows)
}
