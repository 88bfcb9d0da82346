//! Decoding tables in Parquet.

use std::fs::File;

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::ColumnDescPtr;

use super::arrow_in::ArrowTable;
use super::{CHUNK_ROWS, Column, header, version};
use crate::codec::{has_room, without_panic};
use crate::error::InFile;
use crate::input::Input;

/// Parquet is read from its end, so a gzipped file or a pipe must be held whole.
const IN_MEMORY_LIMIT_MIB: usize = 1024;

/// The decoder panics on some damaged pages.
fn decode<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let damaged = "the Parquet data is truncated or damaged";
    without_panic(call).ok_or(damaged)?.map_err(|cause| format!("{damaged} ({cause})"))
}

/// Opens `input` by whichever of the two functions suits it.
fn open<T>(
    input: Input,
    in_memory: impl FnOnce(bytes::Bytes) -> Result<T, String>,
    on_disk: impl FnOnce(File) -> Result<T, String>,
) -> crate::Result<T> {
    let path = input.path.clone();
    if input.gzipped || !path.is_file() {
        in_memory(input.read_all(IN_MEMORY_LIMIT_MIB)?.into()).in_file(&path)
    } else {
        on_disk(File::open(&path).in_file(&path)?).in_file(&path)
    }
}

fn builder<F: ChunkReader + 'static>(
    file: F,
) -> Result<ParquetRecordBatchReaderBuilder<F>, String> {
    // Without Arrow's notes, dictionaries and other encodings come back as plain arrays.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = decode(|| ParquetRecordBatchReaderBuilder::try_new_with_options(file, options))?;
    let notes = builder.metadata().file_metadata().key_value_metadata();
    version::check(notes.map_or(&[], Vec::as_slice)).map(|()| builder)
}

type Whole = (RecordBatch, Vec<(String, String)>);

/// All columns, and the file's keys and values other than those that describe the columns.
pub(crate) fn read_whole_parquet(input: Input) -> crate::Result<Whole> {
    fn read(file: impl ChunkReader + 'static) -> Result<Whole, String> {
        let builder = builder(file)?;
        let metadata = builder.metadata().file_metadata();
        let notes = metadata.key_value_metadata().into_iter().flatten().filter(|note| {
            !["ARROW:schema", "pandas"].contains(&&*note.key) && !version::is_own(note)
        });
        let notes =
            notes.map(|note| (note.key.clone(), note.value.clone().unwrap_or_default())).collect();
        let (rows, empty) = (
            crate::cloud::check_count(metadata.num_rows() as u64)?,
            RecordBatch::new_empty(builder.schema().clone()),
        );
        // The decoder makes room for all rows unseen, and aborts if there is none.
        let width = |column: &ColumnDescPtr| column.type_length().max(8) as usize;
        let row_bytes: usize = builder.parquet_schema().columns().iter().map(width).sum();
        if !has_room(rows.saturating_mul(row_bytes)) {
            return Err(format!("there is no memory for the {rows} rows that the footer claims"));
        }
        let mut batches = decode(|| builder.with_batch_size(rows.max(1)).build())?;
        let batch = decode(|| batches.next().transpose())?.unwrap_or(empty);
        if batch.num_rows() == rows {
            Ok((batch, notes))
        } else {
            Err(format!("the footer claims {rows} rows, and the file holds {}", batch.num_rows()))
        }
    }
    open(input, read, read)
}

/// Only `columns` are decoded.
pub(super) fn open_parquet(input: Input, columns: &'static [Column]) -> crate::Result<ArrowTable> {
    fn over(
        file: impl ChunkReader + 'static,
        columns: &'static [Column],
    ) -> Result<ArrowTable, String> {
        let builder = builder(file)?;
        let names: Vec<String> =
            builder.schema().fields().iter().map(|field| field.name().clone()).collect();
        let rows = builder.metadata().file_metadata().num_rows() as u64;
        let in_file = header::locate(&names, columns)?;
        let rank = |position| in_file.iter().flatten().filter(|&&other| other < position).count();
        let positions = in_file.iter().map(|position| position.map(rank)).collect();
        let projection =
            ProjectionMask::roots(builder.parquet_schema(), in_file.iter().flatten().copied());
        let mut batches =
            decode(|| builder.with_projection(projection).with_batch_size(CHUNK_ROWS).build())?;
        let batches = std::iter::from_fn(move || decode(|| batches.next().transpose()).transpose());
        Ok(ArrowTable::new(batches, rows, columns, positions))
    }
    open(input, |bytes| over(bytes, columns), |file| over(file, columns))
}
