//! The public Rust functions for this stage's files.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Pool, Result};
use hitcube_io::fit as io;
use hitcube_stages::fit::{Candidates, Config, Detector, Fits};

use super::StageJob;
pub use super::{Options, TrackMl};
use crate::library::{self, Files, Report, public, write_table};
use crate::{Data, Job, Request};

/// Does all that `hitcube fit` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// The default config for the input at `path`. For a TrackML event it has that event's field.
pub fn config_for(path: impl AsRef<Path>) -> Result<Config> {
    public(|| StageJob::config(None, Some(&Data::Files(vec![path.as_ref().to_owned()]))))
}

/// Reads a table of hits, a folder of roads or a TrackML event. It gives the candidates, in the
/// order of their first rows, and the detector that their layers refer to.
pub fn read_candidates(
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<(Candidates, Detector)> {
    public(|| {
        let (job, request) =
            (StageJob::new(Config::default(), options.clone(), None)?, Request::default());
        let (input, detector) = job.read_whole(path.as_ref(), &request)?;
        Ok((input.tracks.into_candidates(1)?, detector))
    })
}

/// Reads a detector from a TOML file with `[[layers]]`, and perhaps a `[pipe]`; or a whole tracker,
/// from a file with a `[field]` or by the name of one that is built in.
pub fn read_detector(path: impl AsRef<Path>) -> Result<Detector> {
    public(|| Ok(io::read_detector(path)?))
}

/// Writes `fits` as CSV or Parquet, with the command's columns, in the precision of `config`.
/// A road is its position among the candidates.
pub fn write_fits(path: impl AsRef<Path>, fits: &Fits, config: &Config) -> Result<()> {
    let (roads, fits): (Vec<i64>, _) = ((0..fits.len() as i64).collect(), Arc::new(fits.clone()));
    let write = |table: &mut _| io::write_fits(table, config.precision, &roads, &fits, |_| ());
    let mut columns = config.clone();
    columns.states = fits.written_states().unwrap_or(columns.states);
    write_table(io::create_fits(path.as_ref(), &columns), write)
}
