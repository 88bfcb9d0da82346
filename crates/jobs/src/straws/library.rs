//! The public Rust functions for this stage's files.

use std::path::Path;

use hitcube_core::{Pool, Result};
use hitcube_io::straws as io;
use hitcube_stages::straws::{Config, Hits, Tracks, Tubes};

pub use super::Options;
use super::StageJob;
use crate::Error;
use crate::library::{self, Files, Report, public, write_table};

/// Does all that `hitcube straws` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads a whole table of hits, in any order. `event_gap` is as in [`Options`].
pub fn read_hits(path: impl AsRef<Path>, event_gap: Option<i64>) -> Result<Hits> {
    let path = path.as_ref();
    public(|| {
        let (tubes, times) = io::read_stream(path.into(), event_gap)?;
        Hits::new(&tubes, &times).map_err(|cause| Error::on_input(path.display(), cause))
    })
}

/// Reads a table of tubes.
pub fn read_tubes(path: impl AsRef<Path>) -> Result<Tubes> {
    public(|| Ok(io::read_tubes(path)?))
}

/// Writes `tracks` as CSV or Parquet, with the command's columns.
pub fn write_tracks(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    write_table(path, |table| io::write_tracks(table, 0, tracks, None))
}
