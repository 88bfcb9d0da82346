//! The public Rust functions for this stage's files.

use std::path::Path;

use hitcube_core::{Pool, Result};
use hitcube_io::straws as io;
use hitcube_stages::straws::{Config, Hits, Tracks, Tubes};

pub use super::Options;
use super::StageJob;
use crate::library::{self, Files, Report, Warning, public, read_with, write_table};
use crate::{ColumnMap, Error, Lookup};

/// Does all that `hitcube straws` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads a whole table of hits, in any order. `event_gap` is as in [`Options`].
pub fn read_hits(path: impl AsRef<Path>, event_gap: Option<i64>) -> Result<Hits> {
    Ok(read_hits_with(path, event_gap, &ColumnMap::default())?.0)
}

/// The same with a choice of `columns`. It also gives a warning for whatever was assumed.
pub fn read_hits_with(
    path: impl AsRef<Path>,
    event_gap: Option<i64>,
    columns: &ColumnMap,
) -> Result<(Hits, Vec<Warning>)> {
    let path = path.as_ref();
    read_with(io::lookup(columns), |lookup| {
        let (tubes, times) = io::read_stream(path.into(), event_gap, lookup)?;
        Hits::new(&tubes, &times).map_err(|cause| Error::on_input(path.display(), cause))
    })
}

/// Reads a table of tubes.
pub fn read_tubes(path: impl AsRef<Path>) -> Result<Tubes> {
    public(|| Ok(io::read_tubes(path, &Lookup::default())?))
}

/// Writes `tracks` as CSV or Parquet, with the command's columns.
pub fn write_tracks(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| io::write_tracks(table, 0, tracks, None))
}
