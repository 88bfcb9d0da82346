//! Decoding tables in Parquet.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::arrow_in::ArrowTable;
use super::{CHUNK_ROWS, Column, header, version};
use crate::codec::without_panic;
use crate::error::InFile;
use crate::input::Input;
use crate::parallel::least_columns;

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

fn metadata(file: &impl ChunkReader) -> Result<ArrowReaderMetadata, String> {
    // Without Arrow's notes, dictionaries and other encodings come back as plain arrays.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = decode(|| ArrowReaderMetadata::load(file, options))?;
    let notes = metadata.metadata().file_metadata().key_value_metadata();
    version::check(notes.map_or(&[], Vec::as_slice)).map(|()| metadata)
}

/// The rows of a file, and its keys and values other than those that describe the columns.
type Batches =
    (Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>, Vec<(String, String)>);

/// All columns, `most_rows` at a time. There is at least one batch.
pub(crate) fn read_parquet_batches(input: Input, most_rows: usize) -> crate::Result<Batches> {
    fn read(file: impl ChunkReader + 'static, most_rows: usize) -> Result<Batches, String> {
        let metadata = metadata(&file)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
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
        if !hitcube_core::host::has_room(rows.min(most_rows).saturating_mul(row_bytes)) {
            return Err(format!("there is no memory for the {rows} rows that the footer claims"));
        }
        let mut batches = decode(|| builder.with_batch_size(rows.clamp(1, most_rows)).build())?;
        let (mut held, mut empty) = (0, (rows == 0).then_some(empty));
        let mut next = move || match decode(|| batches.next().transpose())? {
            None if held == rows => Ok(empty.take()),
            Some(batch) if held + batch.num_rows() <= rows => {
                held += batch.num_rows();
                Ok(Some(batch))
            }
            Some(_) => Err(format!("the footer claims {rows} rows, and the file holds more")),
            None => Err(format!("the footer claims {rows} rows, and the file holds {held}")),
        };
        Ok((Box::new(std::iter::from_fn(move || next().transpose())), notes))
    }
    open(input, |bytes| read(bytes, most_rows), |file| read(file, most_rows))
}

/// A file that threads read at places of their own.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(bytes).inspect(|&count| self.position += count as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.file.lock().unwrap_or_else(PoisonError::into_inner).len()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner).get_bytes(start, length)
    }
}

/// Only `columns` are decoded, side by side.
pub(super) fn open_parquet(input: Input, columns: &'static [Column]) -> crate::Result<ArrowTable> {
    fn over(
        file: impl ChunkReader + Clone + 'static,
        columns: &'static [Column],
    ) -> Result<ArrowTable, String> {
        let metadata = metadata(&file)?;
        let names: Vec<String> =
            metadata.schema().fields().iter().map(|field| field.name().clone()).collect();
        let rows = metadata.metadata().file_metadata().num_rows() as u64;
        let in_file = header::locate(&names, columns)?;
        let reader = |&position: &usize| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
            let projection = ProjectionMask::roots(builder.parquet_schema(), [position]);
            decode(|| builder.with_projection(projection).with_batch_size(CHUNK_ROWS).build())
        };
        let mut readers = in_file.iter().flatten().map(reader).collect::<Result<Vec<_>, _>>()?;
        let mut ranks = 0..;
        let positions =
            in_file.iter().map(|position| position.and_then(|_| ranks.next())).collect();
        let mut next = move || {
            let readers = readers.par_iter_mut().with_min_len(least_columns(rows as usize));
            let parts: Vec<_> =
                readers.map(|it| decode(|| it.next().transpose())).collect::<Result<_, _>>()?;
            if parts.iter().all(Option::is_none) {
                return Ok(None);
            }
            let named = |part: Option<RecordBatch>| {
                let part = part.ok_or("a column ends before the others")?;
                Ok::<_, &str>((part.schema_ref().field(0).name().clone(), part.column(0).clone()))
            };
            let named: Vec<_> = decode(|| parts.into_iter().map(named).collect())?;
            decode(|| RecordBatch::try_from_iter(named)).map(Some)
        };
        Ok(ArrowTable::new(
            std::iter::from_fn(move || next().transpose()),
            rows,
            columns,
            positions,
        ))
    }
    open(
        input,
        |bytes| over(bytes, columns),
        |file| over(SharedFile { file: Arc::new(file.into()), position: 0 }, columns),
    )
}
