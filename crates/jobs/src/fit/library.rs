//! The public Rust functions for this stage's files.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Pool, Result};
use hitcube_io::fit as io;
use hitcube_io::table::ResultTable;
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
    public(|| {
        StageJob::config(
            None,
            Some((&Data::Files(vec![path.as_ref().to_owned()]), &Options::default())),
        )
    })
}

/// Reads a table of hits, a folder of roads or a TrackML event. It gives the candidates, in the
/// order of their first rows, and the detector that their layers refer to.
pub fn read_candidates(
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<(Candidates, Detector)> {
    public(|| {
        let (job, request) = (
            StageJob::new(Config::default(), options.clone(), Default::default())?,
            Request::default(),
        );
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
/// A road is its position among the candidates. There is no column `hits`, which needs those.
pub fn write_fits(path: impl AsRef<Path>, fits: &Fits, config: &Config) -> Result<()> {
    write(path, fits, config, None, |batch, table| {
        batch.write_fits(table, config.outliers.is_some(), None, |_| ())
    })
}

/// Writes their residuals likewise. There are none without [`Config::smooth`]. A hit is its
/// [position](hitcube_stages::fit::Residual::hit) among those of the `candidates`.
pub fn write_residuals(
    path: impl AsRef<Path>,
    fits: &Fits,
    config: &Config,
    candidates: &Candidates,
    detector: &Detector,
) -> Result<()> {
    write(path, fits, config, Some((candidates, detector)), |batch, table| {
        batch.write_residuals(table)
    })
}

fn write(
    path: impl AsRef<Path>,
    fits: &Fits,
    config: &Config,
    input: Option<(&Candidates, &Detector)>,
    fill: impl FnOnce(io::Batch, &mut ResultTable) -> hitcube_io::Result<()>,
) -> Result<()> {
    let ids: Vec<i64> = (0..fits.len() as i64).collect();
    let fits = Arc::new(if fits.written_states().is_some() {
        fits.clone()
    } else {
        Fits::empty(&config.states)
    });
    let batch = io::Batch {
        fits: &fits,
        precision: config.precision,
        ids: &ids,
        input,
        hit_ids: &io::HitNames::From(0),
    };
    write_table(path, |table| fill(batch, table))
}
