//! Encoding tables in Parquet, with the columns side by side.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowWriter};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::version;
use crate::output::OutputFile;

/// A row group is held in memory until it has this many rows, or this many bytes.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_BYTES: usize = 16 << 20;
/// The values that the encoder takes at once.
const STEP: usize = 1 << 13;

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<OutputFile>,
    factory: ArrowRowGroupWriterFactory,
    /// For each column, the encoders of its leaves in the open row group.
    columns: Vec<Vec<ArrowColumnWriter>>,
    rows: usize,
}

impl ParquetWriter {
    /// `notes` are keys and values for the file's metadata.
    pub fn new(file: OutputFile, schema: SchemaRef, notes: Vec<(String, String)>) -> Result<Self> {
        let has_schema = notes.iter().any(|(key, _)| key == ARROW_SCHEMA_META_KEY);
        let notes =
            notes.into_iter().chain(version::notes()).map(|(key, value)| KeyValue::new(key, value));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_write_batch_size(STEP)
            .set_key_value_metadata(Some(notes.collect()));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(has_schema);
        let (file, factory) =
            ArrowWriter::try_new_with_options(file, schema, options)?.into_serialized_writer()?;
        Ok(Self { file, factory, columns: Vec::new(), rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while done < batch.num_rows() {
            if self.rows == 0 {
                self.open_group(batch.num_columns())?;
            }
            let part = batch.slice(done, (batch.num_rows() - done).min(GROUP_ROWS - self.rows));
            let columns = self
                .columns
                .par_iter_mut()
                .zip(part.columns())
                .zip(&part.schema_ref().fields()[..]);
            columns.with_max_len(1).try_for_each(|((encoders, column), field)| {
                encoders
                    .iter_mut()
                    .zip(compute_leaves(field, column)?)
                    .try_for_each(|(it, leaf)| it.write(&leaf))
            })?;
            done += part.num_rows();
            self.rows += part.num_rows();
            let bytes: usize = self
                .columns
                .iter()
                .flatten()
                .map(ArrowColumnWriter::get_estimated_total_bytes)
                .sum();
            if self.rows == GROUP_ROWS || bytes >= GROUP_BYTES {
                self.close_group()?;
            }
        }
        Ok(())
    }

    fn open_group(&mut self, columns: usize) -> Result<()> {
        self.columns.resize_with(columns, Vec::new);
        let encoders = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        for (leaf, encoder) in encoders.into_iter().enumerate() {
            self.columns[self.file.schema_descr().get_column_root_idx(leaf)].push(encoder);
        }
        Ok(())
    }

    fn close_group(&mut self) -> Result<()> {
        let encoders: Vec<_> = self.columns.drain(..).flatten().collect();
        let chunks: Vec<_> =
            encoders.into_par_iter().map(ArrowColumnWriter::close).collect::<Result<_>>()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        self.rows = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<OutputFile> {
        if self.rows > 0 {
            self.close_group()?;
        }
        self.file.into_inner()
    }
}
