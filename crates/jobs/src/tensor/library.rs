//! The public Rust functions for this stage's files.

use std::fmt;
use std::path::Path;

use hitcube_core::{Error, Pool, Result};
use hitcube_io::cloud::{self as io, CloudWriter};
use hitcube_stages::tensor::{Cloud, Config, Features};

pub use super::Options;
use super::StageJob;
use crate::ColumnMap;
use crate::library::{self, Files, Report, Warning, public, read_with};

/// Does all that `hitcube tensor` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// A cloud in memory, with every attribute that its file had.
pub struct CloudFile(io::CloudFile);

impl CloudFile {
    /// Reads a LAS, LAZ, PLY, PCD, Parquet or text file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ColumnMap::default())?.0)
    }

    /// The same with a choice of `columns`. It also gives a warning for whatever was assumed.
    pub fn read_with(path: impl AsRef<Path>, columns: &ColumnMap) -> Result<(Self, Vec<Warning>)> {
        read_with(io::lookup(columns), |lookup| {
            Ok(Self(io::CloudFile::read(path.as_ref(), lookup)?))
        })
    }

    /// The stage's input. A point that is withheld, or whose LAS class is among `exclude_classes`, is NaN.
    pub fn points(&self, exclude_classes: &[u8]) -> Result<Cloud> {
        public(|| Ok(self.0.points(exclude_classes)?))
    }

    /// Writes the cloud with `features` as new attributes, in the format of the extension of `path`.
    /// It gives a warning for anything that this format cannot hold.
    pub fn write(&self, path: impl AsRef<Path>, features: &Features) -> Result<Vec<Warning>> {
        let (rows, points) = (features.len(), self.0.len());
        if rows != points {
            return Err(Error::input(
                "the features",
                format!("they have {rows} rows, and the cloud has {points} points"),
            ));
        }
        let losses = public(|| {
            Ok(CloudWriter::create(path.as_ref())?.write(&self.0, Some(features), &|_| ())?)
        })?;
        Ok(losses.into_iter().map(Warning::new).collect())
    }
}

impl fmt::Debug for CloudFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloudFile")
            .field("path", &self.0.path())
            .field("points", &self.0.len())
            .finish()
    }
}
