//! The public Rust functions for this stage's files.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Pool, Result};
use hitcube_io::events::Numbering;
use hitcube_io::triplets::{self as io, EventReader, Reading};
use hitcube_stages::triplets::{Config, Detector, Events, Tracks};

pub use super::Options;
use super::StageJob;
use crate::ColumnMap;
use crate::library::{self, Files, Report, Warning, public, read_with, write_table};

/// Does all that `hitcube triplets` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads all events of a file or a folder. The stage checks them against its detector when it runs.
pub fn read_events(path: impl AsRef<Path>) -> Result<Events> {
    read_events_for(path, &Config::default())
}

/// The same with the hits' times, if `config` has a [window](Config::time_window) for them.
pub fn read_events_for(path: impl AsRef<Path>, config: &Config) -> Result<Events> {
    Ok(read_events_with(path, config, &ColumnMap::default())?.0)
}

/// The same with a choice of `columns`. It also gives a warning for whatever was assumed.
pub fn read_events_with(
    path: impl AsRef<Path>,
    config: &Config,
    columns: &ColumnMap,
) -> Result<(Events, Vec<Warning>)> {
    read_with(io::lookup(columns), |lookup| {
        let reading =
            Reading { unit: None, time_window: config.time_window, lookup: lookup.clone() };
        Ok(EventReader::new(&[path.as_ref().to_owned()], reading)?.read_all()?)
    })
}

/// Reads a telescope from a TOML file with `module_z`, `modules_per_station`, and perhaps `[[planes]]`.
pub fn read_detector(path: impl AsRef<Path>) -> Result<Detector> {
    public(|| Ok(io::read_detector(path)?))
}

/// Writes `tracks` as CSV or Parquet, with the command's columns. A hit is its position in its event.
pub fn write_tracks(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| {
        io::write_tracks(
            table,
            Numbering::POSITIONS,
            &Arc::new(tracks.clone()),
            None,
            Default::default(),
        )
    })
}

/// Writes their residuals likewise. There are none without [`Config::smooth`].
pub fn write_residuals(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| io::write_residuals(table, Numbering::POSITIONS, tracks))
}

/// Writes their vertices likewise.
pub fn write_vertices(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| Numbering::POSITIONS.write_vertices(table, tracks.vertices(), false))
}
