//! Reading tables in Parquet, with columns of any numeric type.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, downcast_integer_array, types};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::reader::ChunkReader;

use super::number::{Numbers, whole};
use super::{CHUNK_ROWS, Chunk, Column, Kind, Values, header};
use crate::error::InFile;
use crate::input::Input;

/// Parquet is read from its end, so a gzipped file or a pipe must be held whole.
const IN_MEMORY_LIMIT_MIB: usize = 1024;

pub(super) struct ParquetTable {
    batches: ParquetRecordBatchReader,
    columns: &'static [Column],
    /// Where each column is in a batch.
    positions: Vec<Option<usize>>,
    rows_read: u64,
    numbers: Numbers,
}

/// The decoder panics on some damaged pages.
fn decode<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let damaged = "the Parquet data is truncated or damaged";
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| damaged)?
        .map_err(|cause| format!("{damaged} ({cause})"))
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
    decode(|| ParquetRecordBatchReaderBuilder::try_new_with_options(file, options))
}

type Whole = (RecordBatch, Vec<(String, String)>);

/// All columns, and the file's keys and values other than those that describe the columns.
pub(crate) fn read_whole_parquet(input: Input) -> crate::Result<Whole> {
    fn read(file: impl ChunkReader + 'static) -> Result<Whole, String> {
        let builder = builder(file)?;
        let metadata = builder.metadata().file_metadata();
        let notes = metadata
            .key_value_metadata()
            .into_iter()
            .flatten()
            .filter(|note| !["ARROW:schema", "pandas"].contains(&&*note.key));
        let notes =
            notes.map(|note| (note.key.clone(), note.value.clone().unwrap_or_default())).collect();
        let (rows, empty) = (
            crate::cloud::check_count(metadata.num_rows() as u64)?,
            RecordBatch::new_empty(builder.schema().clone()),
        );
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

impl ParquetTable {
    pub fn new(input: Input, columns: &'static [Column]) -> crate::Result<Self> {
        open(input, |bytes| Self::over(bytes, columns), |file| Self::over(file, columns))
    }

    fn over(file: impl ChunkReader + 'static, columns: &'static [Column]) -> Result<Self, String> {
        let builder = builder(file)?;
        let names: Vec<String> =
            builder.schema().fields().iter().map(|field| field.name().clone()).collect();
        let in_file = header::locate(&names, columns)?;
        let rank = |position| in_file.iter().flatten().filter(|&&other| other < position).count();
        let positions = in_file.iter().map(|position| position.map(rank)).collect();
        let projection =
            ProjectionMask::roots(builder.parquet_schema(), in_file.iter().flatten().copied());
        let batches =
            decode(|| builder.with_projection(projection).with_batch_size(CHUNK_ROWS).build())?;
        Ok(Self { batches, columns, positions, rows_read: 0, numbers: Numbers::default() })
    }

    pub fn has(&self, column: usize) -> bool {
        self.positions[column].is_some()
    }

    pub fn next_chunk(&mut self) -> Result<Chunk, String> {
        let mut chunk = Chunk::new(self.columns);
        let Some(batch) = decode(|| self.batches.next().transpose())? else {
            return Ok(chunk);
        };
        for ((column, position), values) in
            self.columns.iter().zip(&self.positions).zip(&mut chunk.columns)
        {
            let Some(position) = *position else { continue };
            convert(batch.column(position), column.kind, &mut self.numbers, values).map_err(
                |cause| {
                    let row = self.rows_read + (values.integers.len() + values.floats.len()) as u64;
                    format!("row {row}: `{}` {cause}", batch.schema_ref().field(position).name())
                },
            )?;
        }
        chunk.places.extend((self.rows_read..).take(batch.num_rows()));
        self.rows_read += batch.num_rows() as u64;
        Ok(chunk)
    }
}

enum Cell<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
}

fn convert(
    array: &dyn Array,
    kind: Kind,
    numbers: &mut Numbers,
    values: &mut Values,
) -> Result<(), String> {
    let digits = match array.data_type() {
        DataType::Float16 => 11,
        DataType::Float32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let mut push = |cell: Option<Cell>| {
        match (cell.unwrap_or(Cell::Text("")), kind) {
            (Cell::Text(text), _) => numbers.push(text, kind, values)?,
            (Cell::Integer(value), Kind::Real(_) | Kind::RealOrBlank(_) | Kind::Coordinate) => {
                values.floats.push(value as f64)
            }
            (Cell::Float(value), Kind::Real(_) | Kind::RealOrBlank(_) | Kind::Coordinate) => {
                values.floats.push(value)
            }
            (Cell::Integer(value), Kind::Word(_)) => {
                numbers.push(&value.to_string(), kind, values)?
            }
            (Cell::Float(value), Kind::Word(_)) => {
                numbers.push(&value.to_string(), kind, values)?
            }
            (Cell::Integer(value), _) => values.integers.push(value),
            (Cell::Float(value), Kind::IntegerOr(blank)) if value.is_nan() => {
                values.integers.push(blank)
            }
            (Cell::Float(value), _) => values.integers.push(whole(value, digits)?),
        }
        Ok(())
    };
    downcast_integer_array!(
        array => array.iter().try_for_each(|cell| {
            push(cell.map(|value| value.to_i64().map_or(Cell::Float(value as f64), Cell::Integer)))
        }),
        DataType::Float16 => array.as_primitive::<types::Float16Type>().iter().try_for_each(|cell| push(cell.map(|value| Cell::Float(value.into())))),
        DataType::Float32 => array.as_primitive::<types::Float32Type>().iter().try_for_each(|cell| push(cell.map(|value| Cell::Float(value.into())))),
        DataType::Float64 => array.as_primitive::<types::Float64Type>().iter().try_for_each(|cell| push(cell.map(Cell::Float))),
        DataType::Boolean => array.as_boolean().iter().try_for_each(|cell| push(cell.map(|value| Cell::Integer(value.into())))),
        DataType::Utf8 => array.as_string::<i32>().iter().try_for_each(|cell| push(cell.map(Cell::Text))),
        DataType::Null => (0..array.len()).try_for_each(|_| push(None)),
        other => Err(format!("has the type {other}, and must be integers or floats"))
    )
}
