//! The tables of tracks and of vertices, and a submission to TrackML.

use std::path::Path;

use arrow_array::types::Int64Type;
use hitcube_stages::tracks::{Track, Tracks, Vertex};

use crate::error::Result;
use crate::events::{Names, Positions};
use crate::table::{Rows, TableWriter};

const VERTEX_COVARIANCE: [&str; 6] = ["var_x", "cov_x_y", "var_y", "cov_x_z", "cov_y_z", "var_z"];

/// The results of neighbouring events.
pub struct Batch<'a> {
    /// The results.
    pub tracks: &'a Tracks,
    /// The position of the first event in the input.
    pub first_event: usize,
    /// What the output calls the events and their hits.
    pub names: &'a dyn Names,
    /// The number of hits of each event. Only a submission needs it.
    pub hit_counts: &'a [usize],
}

/// Which results a table has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    /// A row for each track.
    Tracks,
    /// A row for each vertex.
    Vertices,
    /// A row for each hit, with its track from 1, or 0.
    Submission,
}

impl TableKind {
    /// Starts such a table at `path`, or without one in memory.
    pub fn create<'a>(self, path: impl Into<Option<&'a Path>>) -> Result<TableWriter> {
        TableWriter::start(
            path,
            &self.rows(&Batch {
                tracks: &Tracks::default(),
                first_event: 0,
                names: &Positions,
                hit_counts: &[],
            }),
        )
    }

    /// Adds `batch` to it.
    pub fn write(self, table: &mut TableWriter, batch: &Batch) -> Result<()> {
        table.add(&self.rows(batch))
    }

    fn rows(self, batch: &Batch) -> Rows {
        match self {
            Self::Tracks => batch.track_rows(),
            Self::Vertices => batch.vertex_rows(),
            Self::Submission => batch.submission_rows(),
        }
    }
}

impl Batch<'_> {
    fn event_id(&self, event: usize) -> i64 {
        self.names.event_id(event).unwrap_or((self.first_event + event) as i64)
    }

    /// The columns that `add` makes, after `event` and the number `own` within it, and before `event_id`.
    fn numbered(
        &self,
        own: &str,
        count: impl Fn(usize) -> usize,
        add: impl FnOnce(&mut Rows),
    ) -> Rows {
        let counts: Vec<(usize, usize)> =
            (0..self.tracks.event_count()).map(|event| (event, count(event))).collect();
        let mut rows = Rows::default();
        rows.runs(
            "event",
            counts.iter().map(|&(event, count)| ((self.first_event + event) as i64, count)),
        )
        .integers(own, counts.iter().flat_map(|&(_, count)| 0..count as i64));
        add(&mut rows);
        rows.runs("event_id", counts.iter().map(|&(event, count)| (self.event_id(event), count)));
        rows
    }

    fn track_rows(&self) -> Rows {
        let (tracks, fits): (Vec<Track>, _) = (self.tracks.iter().collect(), self.tracks.fits());
        let hits = tracks.iter().map(|track| {
            let ids = self.names.hit_ids(track.candidate().event());
            track.hits().iter().map(move |&hit| ids.get(hit))
        });
        let vertex = |track: &Track| {
            Some(
                self.tracks.vertices().of_event(track.candidate().event())[track.vertex()?]
                    .position,
            )
        };
        self.numbered(
            "track",
            |event| self.tracks.of_event(event).len(),
            |rows| {
                rows.lists::<Int64Type>("hits", hits)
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
                        tracks
                            .iter()
                            .map(|it| vertex(it).map_or(f32::NAN, |position| position[axis])),
                    );
                }
            },
        )
    }

    fn vertex_rows(&self) -> Rows {
        let of_event = |event| self.tracks.vertices().of_event(event);
        let vertices: Vec<&Vertex> = (0..self.tracks.event_count()).flat_map(of_event).collect();
        self.numbered(
            "vertex",
            |event| of_event(event).len(),
            |rows| {
                for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
                    rows.floats(name, vertices.iter().map(|it| it.position[axis]));
                }
                for (element, name) in VERTEX_COVARIANCE.into_iter().enumerate() {
                    rows.floats(name, vertices.iter().map(|it| it.covariance[element]));
                }
                rows.integers("tracks", vertices.iter().map(|it| it.tracks.into()))
                    .floats("weight", vertices.iter().map(|it| it.weight))
                    .floats("sum_pt2", vertices.iter().map(|it| it.sum_pt2));
            },
        )
    }

    fn submission_rows(&self) -> Rows {
        let events = || self.hit_counts.iter().copied().enumerate();
        let track_ids = |(event, count): (usize, usize)| {
            let mut ids = vec![0; count];
            for (id, track) in (1..).zip(self.tracks.of_event(event)) {
                track.hits().iter().for_each(|&hit| ids[hit as usize] = id);
            }
            ids
        };
        let mut rows = Rows::default();
        rows.runs("event_id", events().map(|(event, count)| (self.event_id(event), count)))
            .integers(
                "hit_id",
                events().flat_map(|(event, count)| {
                    (0..count as u32).map(move |hit| self.names.hit_ids(event).get(hit))
                }),
            )
            .integers("track_id", events().flat_map(track_ids));
        rows
    }
}
