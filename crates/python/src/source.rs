//! What Python hands in and gets back.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use hitcube_io::settings::Settings;
use hitcube_io::table::{Frame, TableSource, TableWriter};
use pyo3::prelude::*;

use crate::error::{Result, value_error};

#[derive(FromPyObject)]
pub enum Source {
    Files(Vec<PathBuf>),
    Table(PyArrowType<RecordBatch>),
}

impl Source {
    /// One table, which messages call `name` if it is in memory.
    pub fn one(self, name: &'static str) -> Result<TableSource> {
        match self {
            Self::Table(batch) => Ok(TableSource::Frame(Frame { name, batch: batch.0 })),
            Self::Files(paths) if paths.len() == 1 => {
                Ok(TableSource::File(paths.into_iter().collect()))
            }
            Self::Files(paths) => Err(value_error(format!(
                "{name}: one path is needed, and there are {}",
                paths.len()
            ))),
        }
    }
}

pub fn config(json: String) -> Settings {
    Settings::Given("the settings", json)
}

pub fn detector(json: String) -> Settings {
    Settings::Given("the detector", json)
}

pub type Batches = Vec<PyArrowType<RecordBatch>>;

pub fn batches(table: TableWriter) -> Batches {
    table.into_batches().into_iter().map(PyArrowType).collect()
}
