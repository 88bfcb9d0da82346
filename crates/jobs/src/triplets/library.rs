//! The public Rust functions for this stage's files.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Pool, Result};
use hitcube_io::events::Positions;
use hitcube_io::triplets::{self as io, EventReader};
use hitcube_stages::triplets::{Config, Detector, Events, Tracks};

pub use super::Options;
use super::StageJob;
use crate::library::{self, Files, Report, public, write_table};

/// Does all that `hitcube triplets` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads all events of a file or a folder. The stage checks them against its detector when it runs.
pub fn read_events(path: impl AsRef<Path>) -> Result<Events> {
    public(|| Ok(EventReader::new(&[path.as_ref().to_owned()])?.read_all()?))
}

/// Reads a telescope from a TOML file with `module_z` and `modules_per_station`.
pub fn read_detector(path: impl AsRef<Path>) -> Result<Detector> {
    public(|| Ok(io::read_detector(path)?))
}

/// Writes `tracks` as CSV or Parquet, with the command's columns. A hit is its position in its event.
pub fn write_tracks(path: impl AsRef<Path>, tracks: &Tracks) -> Result<()> {
    let write = |table: &mut _| io::write_tracks(table, 0, &Positions, &Arc::new(tracks.clone()));
    write_table(io::create_tracks(path.as_ref()), write)
}
