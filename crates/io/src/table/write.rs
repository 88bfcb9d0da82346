//! Writing Arrow batches as text or Parquet.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use flate2::write::GzEncoder;

use super::parquet_out::ParquetWriter;
use super::{Rows, text_out};
use crate::error::{Error, InFile, Result};
use crate::input::extension;
use crate::output::OutputFile;

/// A format that tables are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableFormat {
    /// Text with a header, and with lists as numbers between spaces.
    Text {
        /// What stands between cells.
        separator: u8,
        /// Whether the name ends in `.gz`.
        gzipped: bool,
    },
    /// `.parquet`.
    Parquet,
}

impl TableFormat {
    /// The format that the extension of `path` asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let (extension, gzipped) = extension(path);
        match (&*extension, gzipped) {
            ("csv", _) => Ok(Self::Text { separator: b',', gzipped }),
            ("parquet", false) => Ok(Self::Parquet),
            _ => Err(Error::new(path, "a table's name must end in .csv, .csv.gz or .parquet")),
        }
    }
}

enum Sink {
    Text(OutputFile, u8),
    Gzipped(Box<GzEncoder<OutputFile>>, u8),
    Parquet(Box<ParquetWriter>),
}

/// A table that appears at its path only on [`TableWriter::finish`].
pub struct TableWriter {
    path: PathBuf,
    sink: Sink,
}

impl TableWriter {
    /// Starts the table with `rows`, which set its columns and may be none.
    pub(crate) fn start(path: &Path, rows: &Rows) -> Result<Self> {
        let (format, batch) = (TableFormat::of(path)?, rows.batch().in_file(path)?);
        let mut writer = Self::over(OutputFile::create(path)?, format, batch.schema(), Vec::new())?;
        writer.write(&batch)?;
        Ok(writer)
    }

    pub(crate) fn add(&mut self, rows: &Rows) -> Result<()> {
        self.write(&rows.batch().in_file(&self.path)?)
    }

    /// `notes` are keys and values for Parquet's metadata.
    pub(crate) fn over(
        file: OutputFile,
        format: TableFormat,
        schema: SchemaRef,
        notes: Vec<(String, String)>,
    ) -> Result<Self> {
        let path = file.path().to_owned();
        let sink = match format {
            TableFormat::Text { separator, gzipped: false } => Sink::Text(file, separator),
            TableFormat::Text { separator, gzipped: true } => Sink::Gzipped(
                Box::new(GzEncoder::new(file, flate2::Compression::new(3))),
                separator,
            ),
            TableFormat::Parquet => Sink::Parquet(Box::new(
                ParquetWriter::new(file, schema.clone(), notes).in_file(&path)?,
            )),
        };
        let mut writer = Self { path, sink };
        writer.write_text(|separator| Ok(text_out::header(&schema, separator)))?;
        Ok(writer)
    }

    fn write_text(
        &mut self,
        text: impl FnOnce(u8) -> std::result::Result<Vec<u8>, String>,
    ) -> Result<()> {
        let (file, separator): (&mut dyn Write, u8) = match &mut self.sink {
            Sink::Text(file, separator) => (file, *separator),
            Sink::Gzipped(file, separator) => (file, *separator),
            Sink::Parquet(_) => return Ok(()),
        };
        file.write_all(&text(separator).in_file(&self.path)?).in_file(&self.path)
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.sink {
            Sink::Parquet(file) => file.write(batch).in_file(&self.path),
            _ => self.write_text(|separator| text_out::rows(batch, separator)),
        }
    }

    /// Puts the table in place.
    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Text(file, _) => file,
            Sink::Gzipped(file, _) => file.finish().in_file(&self.path)?,
            Sink::Parquet(file) => file.finish().in_file(&self.path)?,
        }
        .finish()
    }
}
