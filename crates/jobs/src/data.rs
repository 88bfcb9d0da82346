//! What a front end hands to a job, and what it gets back in memory.

use std::path::PathBuf;

use hitcube_io::Message;
use hitcube_io::settings::Settings;
use hitcube_io::table::{Frame, RecordBatch, TableSource};
use hitcube_stages::tensor::{Cloud, Features};

use crate::{Error, Result};

/// An input or a geometry.
#[derive(Debug, Clone)]
pub enum Data {
    /// Files or folders.
    Files(Vec<PathBuf>),
    /// A table in memory, which stays the caller's.
    Table(RecordBatch),
    /// The x, y and z of points.
    Points(Cloud),
    /// Several sets of points, by the names of their options.
    Clouds(Vec<(String, Cloud)>),
    /// The keys of a TOML file, as a JSON object.
    Settings(String),
}

/// The kind of [`Data`] that something is when it is not a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// [`Data::Table`].
    Table,
    /// [`Data::Points`].
    Points,
    /// [`Data::Settings`].
    Settings,
}

impl Data {
    /// `given`, or else the file at `path`. A given file is noted in `path`.
    pub(crate) fn or_file(given: Option<Self>, path: &mut Option<PathBuf>) -> Option<Self> {
        let chosen = given.or_else(|| Some(Self::Files(vec![path.take()?])))?;
        *path = chosen.files().first().cloned();
        Some(chosen)
    }

    /// The files that it names.
    pub(crate) fn files(&self) -> &[PathBuf] {
        if let Self::Files(paths) = self { paths } else { &[] }
    }

    /// The error for data, called `name`, that is not of the `needed` kind.
    pub(crate) fn mismatch(&self, name: &str, needed: &str) -> Error {
        Error::Options(Message::new(match self {
            Self::Files(paths) => {
                format!("{name}: one path is needed, and there are {}", paths.len())
            }
            _ => format!("{name}: a path or {needed} is needed"),
        }))
    }

    /// One table, which messages call `name` if it is in memory.
    pub(crate) fn into_table(self, name: &'static str) -> Result<TableSource> {
        match self {
            Self::Table(batch) => Ok(TableSource::Frame(Frame { name, batch })),
            Self::Files(mut paths) if paths.len() == 1 => Ok(TableSource::File(paths.remove(0))),
            other => Err(other.mismatch(name, "a table")),
        }
    }

    /// One set of settings, likewise.
    pub(crate) fn into_settings(self, name: &'static str) -> Result<Settings> {
        match self {
            Self::Settings(json) => Ok(Settings::Given(name, json)),
            Self::Files(mut paths) if paths.len() == 1 => Ok(Settings::File(paths.remove(0))),
            other => Err(other.mismatch(name, "a set of keys")),
        }
    }
}

/// Results in memory.
#[derive(Debug)]
pub enum Kept {
    /// There are none, or they went to a file.
    Nothing,
    /// Rows of a table. The first batch of a run has the schema, and any batch may be empty.
    Table(Vec<RecordBatch>),
    /// A row for each point of a cloud.
    Features(Features),
    /// The same for each of several clouds.
    Tiles(Vec<Features>),
}
