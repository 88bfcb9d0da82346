//! The public Rust functions for this stage's files.

use std::path::Path;

use hitcube_core::{Pool, Result};
use hitcube_io::events::Numbering;
use hitcube_io::settings::Settings;
use hitcube_io::tracks::{self as io, Description, EventReader, EventRecord, Layers, Reading};
use hitcube_stages::tracks::{Config, Measurements, Tracker, Tracks};

pub use super::Options;
use super::StageJob;
use crate::ColumnMap;
use crate::library::{self, Files, Report, Warning, public, read_with, write_table};

/// Does all that `hitcube tracks` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads all events of a file or a folder, in `tracker`. An event's hits are in the order of their ids.
pub fn read_events(path: impl AsRef<Path>, tracker: &Tracker) -> Result<Measurements> {
    Ok(read_events_with(path, tracker, &ColumnMap::default())?.0)
}

/// The same with a choice of `columns`. It also gives a warning for whatever was assumed.
pub fn read_events_with(
    path: impl AsRef<Path>,
    tracker: &Tracker,
    columns: &ColumnMap,
) -> Result<(Measurements, Vec<Warning>)> {
    read_with(io::lookup(columns), |lookup| {
        let reading = Reading { lookup: lookup.clone(), ..Reading::default() };
        let mut reader = EventReader::new(&[path.as_ref().to_owned()], reading)?;
        let positions = tracker.layers().iter().map(|layer| layer.id).zip(0..).collect();
        let records = std::iter::from_fn(|| {
            reader.next_event_in(&Layers::Ids(&positions, Some(tracker))).transpose()
        });
        Ok(EventRecord::join(&records.collect::<hitcube_io::Result<Vec<_>>>()?, tracker)?)
    })
}

/// Reads a tracker from a TOML file in which every layer has its place.
pub fn read_tracker(path: impl AsRef<Path>) -> Result<Tracker> {
    public(|| Ok(Description::read(&Settings::from(path))?.tracker(None)?))
}

/// Writes `tracks` as CSV or Parquet, with the command's columns. A hit is its position in its event.
pub fn write_tracks(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| io::write_tracks(table, Numbering::POSITIONS, tracks, None))
}

/// Writes their vertices likewise.
pub fn write_vertices(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| Numbering::POSITIONS.write_vertices(table, tracks.vertices(), true))
}
