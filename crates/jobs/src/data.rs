//! What a front end hands to a job, and what it gets back in memory.

use std::path::PathBuf;

use hitcube_io::Message;
use hitcube_io::cloud::points_of;
use hitcube_io::settings::Settings;
use hitcube_io::table::{Frame, RecordBatch, TableSource};
use hitcube_stages::tensor::{Cloud, Features};

use crate::{Error, Lookup, Result};

/// An input or a geometry.
#[derive(Debug, Clone)]
pub enum Data {
    /// Files or folders.
    Files(Vec<PathBuf>),
    /// A table in memory, which stays the caller's.
    Table(RecordBatch),
    /// The x, y and z of points.
    Points(Cloud),
    /// The keys of a TOML file, as a JSON object.
    Settings(String),
}

/// What stands in for some of a job's [auxiliary options](crate::Job::AUXILIARY), by their names.
#[derive(Debug, Clone, Default)]
pub struct Auxiliary(pub Vec<(String, Data)>);

impl Auxiliary {
    pub(crate) fn take(&mut self, name: &str) -> Option<Data> {
        self.0.extract_if(.., |(own, _)| own == name).next().map(|(_, data)| data)
    }

    /// What is given as `name`, or else the file at `path`. A given file is noted in `path`.
    fn or_file(&mut self, name: &str, path: &mut Option<PathBuf>) -> Option<Data> {
        let chosen = self.take(name).or_else(|| Some(Data::Files(vec![path.take()?])))?;
        *path = chosen.files().first().cloned();
        Some(chosen)
    }

    /// The same as one table, which messages call `label` if it is in memory.
    pub(crate) fn table(
        &mut self,
        name: &str,
        label: &'static str,
        path: &mut Option<PathBuf>,
    ) -> Result<Option<TableSource>> {
        self.or_file(name, path).map(|data| data.into_table(label)).transpose()
    }

    /// The settings of the option `detector`.
    pub(crate) fn detector(&mut self, path: &mut Option<PathBuf>) -> Result<Option<Settings>> {
        self.or_file("detector", path).map(|data| data.into_settings("the detector")).transpose()
    }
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

    /// Points in memory, likewise.
    pub(crate) fn into_points(self, name: &'static str, lookup: &Lookup) -> Result<Cloud> {
        match self {
            Self::Points(points) => Ok(points),
            Self::Table(batch) => Ok(points_of(Frame { name, batch }, lookup)?),
            _ => Err(Message::new(format!("{name}: points in memory are needed")).into()),
        }
    }

    /// One set of settings, likewise.
    fn into_settings(self, name: &'static str) -> Result<Settings> {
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
