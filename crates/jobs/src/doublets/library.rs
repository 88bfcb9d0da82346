//! The public Rust functions for this stage's files.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Error, Pool, Result};
use hitcube_io::doublets::{self as io, EventReader};
use hitcube_io::events::Numbering;
use hitcube_stages::doublets::{Config, Events, Geometry, Pairs};

pub use super::Options;
use super::StageJob;
use crate::library::{self, Files, Report, Warning, public, read_with, write_table};
use crate::{ColumnMap, Lookup};

/// Does all that `hitcube doublets` does: it reads `files`, writes the results, and reports.
pub fn run_files(pool: &Pool, config: &Config, options: &Options, files: &Files) -> Result<Report> {
    library::run_files::<StageJob>(pool, config, options, files)
}

/// Reads all events of a table or a folder. The stage checks them against its geometry when it runs.
pub fn read_events(path: impl AsRef<Path>) -> Result<Events> {
    Ok(read_events_with(path, &ColumnMap::default())?.0)
}

/// The same with a choice of `columns`. It also gives a warning for whatever was assumed.
pub fn read_events_with(
    path: impl AsRef<Path>,
    columns: &ColumnMap,
) -> Result<(Events, Vec<Warning>)> {
    read_with(io::lookup(columns), |lookup| {
        Ok(EventReader::new(&[path.as_ref().to_owned()], None, lookup)?.read_all()?)
    })
}

/// Reads a table of modules, or a folder with the three geometry files of CMS.
pub fn read_geometry(path: impl AsRef<Path>) -> Result<Geometry> {
    public(|| Ok(io::read_geometry(path.as_ref(), &Lookup::default())?.0))
}

/// Writes the `pairs` that were selected with `config` as CSV or Parquet, with the command's
/// columns. A hit is its position in its event.
pub fn write_pairs(path: impl AsRef<Path>, pairs: &Pairs, config: &Config) -> Result<()> {
    if let Some(name) =
        config.column_names().find(|name| !pairs.is_empty() && pairs.column(name).is_none())
    {
        return Err(Error::config("fields", format!("asks for `{name}`, which these pairs lack")));
    }
    write_table(path, |table| {
        io::write_pairs(table, config, Numbering::POSITIONS, &Arc::new(pairs.clone()), None)
    })
}
