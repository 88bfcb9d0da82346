//! Decoding tables in Parquet.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Compression;
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::arrow_in::{ArrowTable, rows_at_once};
use super::{Notes, Positions, Wanted, flat, version};
use crate::Message;
use crate::codec::without_panic;
use crate::error::{Error, InFile};
use crate::input::{Input, is_ordinary_file};
use crate::parallel::least_columns;

/// Parquet is read from its end, so a gzipped file or a pipe must be held whole.
pub(super) const IN_MEMORY_LIMIT_MIB: usize = 1024;

const MAX_LIST_ITEMS: u64 = 4_000_000;

/// The decoder panics on some damaged pages.
fn decode<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let damaged = "the Parquet data is truncated or damaged";
    without_panic(call).ok_or(damaged)?.map_err(|cause| format!("{damaged} ({cause})"))
}

/// Opens `input` by whichever of the two functions suits it.
fn open<T>(
    input: Input,
    in_memory: impl FnOnce(bytes::Bytes) -> Result<T, Message>,
    on_disk: impl FnOnce(File) -> Result<T, Message>,
) -> crate::Result<T> {
    let path = input.path.clone();
    let opened = if input.gzipped || !is_ordinary_file(&path) {
        in_memory(input.read_all(IN_MEMORY_LIMIT_MIB)?.into())
    } else {
        on_disk(File::open(&path).in_file(&path)?)
    };
    opened.map_err(|reason| Error::worded(&path, reason))
}

fn metadata(file: &impl ChunkReader) -> Result<(ArrowReaderMetadata, Notes), String> {
    // Without Arrow's notes, dictionaries and other encodings come back as plain arrays.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = decode(|| ArrowReaderMetadata::load(file, options))?;
    let mut chunks = metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| chunk.compression() == Compression::LZO) {
        return Err(
            "it is compressed with LZO, the one codec that cannot be read; save it with another"
                .into(),
        );
    }
    let notes =
        metadata.metadata().file_metadata().key_value_metadata().map_or(&[][..], Vec::as_slice);
    version::check(notes)?;
    let notes = Notes::read(notes);
    Ok((metadata, notes))
}

/// The rows of a file, and its metadata.
type Batches = (Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>, Notes);

/// All columns, `most_rows` at a time. There is at least one batch.
pub(crate) fn read_parquet_batches(input: Input, most_rows: usize) -> crate::Result<Batches> {
    fn read(file: impl ChunkReader + 'static, most_rows: usize) -> Result<Batches, Message> {
        let (metadata, notes) = metadata(&file)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        let metadata = builder.metadata().file_metadata();
        let (rows, empty) = (
            crate::cloud::check_count(metadata.num_rows() as u64)?,
            RecordBatch::new_empty(builder.schema().clone()),
        );
        // The decoder makes room for all rows unseen, and aborts if there is none.
        let width = |column: &ColumnDescPtr| column.type_length().max(8) as usize;
        let row_bytes: usize = builder.parquet_schema().columns().iter().map(width).sum();
        if !hitcube_core::host::has_room(rows.min(most_rows).saturating_mul(row_bytes)) {
            return Err(
                format!("there is no memory for the {rows} rows that the footer claims").into()
            );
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

/// The name of `field`, with its unit if it is a duration.
fn name_of(field: &FieldRef, notes: &Notes) -> String {
    let unit = match notes.declared(field.name()).map(|it| it.data_type()) {
        Some(DataType::Duration(TimeUnit::Second)) => " (s)",
        Some(DataType::Duration(TimeUnit::Millisecond)) => " (ms)",
        Some(DataType::Duration(TimeUnit::Microsecond)) => " (us)",
        _ => "",
    };
    format!("{}{unit}", field.name())
}

/// The number of values in the column at `position`, by the footer.
fn values_in(metadata: &ArrowReaderMetadata, position: usize) -> u64 {
    let schema = metadata.parquet_schema();
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == position);
    let chunks = metadata.metadata().row_groups().iter().filter_map(|it| it.columns().get(leaf?));
    chunks.map(|chunk| chunk.num_values() as u64).fold(0, u64::saturating_add)
}

/// Only the `wanted` columns are decoded, side by side.
pub(super) fn open_parquet(input: Input, wanted: &Wanted) -> crate::Result<ArrowTable> {
    fn over(
        file: impl ChunkReader + Clone + 'static,
        path: &Path,
        wanted: &Wanted,
    ) -> Result<ArrowTable, Message> {
        let (metadata, notes) = metadata(&file)?;
        let fields = metadata.schema().fields();
        let names: Vec<String> = fields.iter().map(|field| name_of(field, &notes)).collect();
        let in_file = flat::locate(wanted, path, &names, fields)?;
        let outer_rows = metadata.metadata().file_metadata().num_rows() as u64;
        let lists = flat::first_list(fields, &in_file, wanted.columns);
        let rows = lists.map_or(outer_rows, |position| values_in(&metadata, position));
        // The decoder makes room for a whole row unseen.
        if rows / outer_rows.max(1) > MAX_LIST_ITEMS {
            return Err(
                format!("its lists have more than {MAX_LIST_ITEMS} items each, the limit").into()
            );
        }
        let step = rows_at_once(outer_rows, rows);
        let fields: Fields = in_file.iter().flatten().map(|&at| fields[at].clone()).collect();
        let reader = |&position: &usize| {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
            let projection = ProjectionMask::roots(builder.parquet_schema(), [position]);
            decode(|| builder.with_projection(projection).with_batch_size(step).build())
        };
        let mut readers = in_file.iter().flatten().map(reader).collect::<Result<Vec<_>, _>>()?;
        let mut ranks = 0..;
        let positions: Positions =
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
        let batches = std::iter::from_fn(move || next().transpose());
        Ok(ArrowTable::new(batches, &fields, rows, path, wanted, positions)?)
    }
    let path = &input.path.clone();
    open(
        input,
        |bytes| over(bytes, path, wanted),
        |file| over(SharedFile { file: Arc::new(file.into()), position: 0 }, path, wanted),
    )
}
