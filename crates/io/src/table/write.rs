//! Writing Arrow batches as CSV or Parquet.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type, UInt32Type, UInt64Type};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::error::{Error, InFile, Result};
use crate::input::extension;
use crate::output::OutputFile;

/// Bounds the memory that a Parquet file takes while it is written.
const ROW_GROUP_ROWS: usize = 1 << 18;

/// A format that tables are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableFormat {
    /// `.csv`, with lists as numbers between spaces.
    Csv,
    /// `.csv.gz`.
    GzippedCsv,
    /// `.parquet`.
    Parquet,
}

impl TableFormat {
    /// The format that the extension of `path` asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let (extension, gzipped) = extension(path);
        match (&*extension, gzipped) {
            ("csv", false) => Ok(Self::Csv),
            ("csv", true) => Ok(Self::GzippedCsv),
            ("parquet", false) => Ok(Self::Parquet),
            _ => Err(Error::new(path, "a table's name must end in .csv, .csv.gz or .parquet")),
        }
    }
}

enum Sink {
    Csv(OutputFile),
    GzippedCsv(Box<GzEncoder<OutputFile>>),
    Parquet(Box<ArrowWriter<OutputFile>>),
}

/// A table that appears at its path only on [`TableWriter::finish`].
pub struct TableWriter {
    path: PathBuf,
    sink: Sink,
}

impl TableWriter {
    pub(crate) fn create(path: &Path, schema: SchemaRef) -> Result<Self> {
        let names: Vec<&str> = schema.fields().iter().map(|field| &**field.name()).collect();
        let header = names.join(",") + "\n";
        let format = TableFormat::of(path)?;
        let file = OutputFile::create(path)?;
        let sink = match format {
            TableFormat::Csv => Sink::Csv(file),
            TableFormat::GzippedCsv => {
                Sink::GzippedCsv(Box::new(GzEncoder::new(file, flate2::Compression::new(3))))
            }
            TableFormat::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_dictionary_enabled(false)
                    .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
                Sink::Parquet(Box::new(
                    ArrowWriter::try_new(file, schema, Some(properties.build())).in_file(path)?,
                ))
            }
        };
        let mut writer = Self { path: path.to_owned(), sink };
        writer.write_text(header.as_bytes())?;
        Ok(writer)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn write_text(&mut self, text: &[u8]) -> Result<()> {
        match &mut self.sink {
            Sink::Csv(file) => file.write_all(text).in_file(&self.path),
            Sink::GzippedCsv(file) => file.write_all(text).in_file(&self.path),
            Sink::Parquet(_) => Ok(()),
        }
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match &mut self.sink {
            Sink::Parquet(file) => file.write(batch).in_file(&self.path),
            _ => self.write_text(&csv_rows(batch).in_file(&self.path)?),
        }
    }

    /// Puts the table in place.
    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Csv(file) => file,
            Sink::GzippedCsv(file) => file.finish().in_file(&self.path)?,
            Sink::Parquet(file) => file.into_inner().in_file(&self.path)?,
        }
        .finish()
    }
}

type WriteCell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Cells are numbers alone, so none needs quoting.
fn csv_rows(batch: &RecordBatch) -> std::result::Result<Vec<u8>, String> {
    let columns = batch
        .columns()
        .iter()
        .map(|column| cell_writer(column))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let mut text = Vec::with_capacity(12 * batch.num_rows() * columns.len());
    for row in 0..batch.num_rows() {
        for write in &columns {
            write(row, &mut text);
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }
    Ok(text)
}

fn cell_writer(array: &dyn Array) -> std::result::Result<WriteCell<'_>, String> {
    fn integers<T: ArrowPrimitiveType<Native: itoa::Integer>>(array: &dyn Array) -> WriteCell<'_> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row, text| text.extend(itoa::Buffer::new().format(values[row]).as_bytes()))
    }
    Ok(match array.data_type() {
        DataType::UInt32 => integers::<UInt32Type>(array),
        DataType::UInt64 => integers::<UInt64Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        DataType::Float32 => {
            let values = array.as_primitive::<Float32Type>().values();
            Box::new(move |row, text| {
                text.extend(ryu::Buffer::new().format(values[row]).as_bytes())
            })
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let (starts, write_item) = (lists.value_offsets(), cell_writer(lists.values())?);
            Box::new(move |row, text| {
                for item in starts[row]..starts[row + 1] {
                    text.extend((item > starts[row]).then_some(b' '));
                    write_item(item as usize, text);
                }
            })
        }
        other => return Err(format!("a column of {other} cannot be written as CSV")),
    })
}
