//! Reading tables in Parquet, with columns of any numeric type.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_integer_array, types};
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

impl ParquetTable {
    pub fn new(input: Input, columns: &'static [Column]) -> crate::Result<Self> {
        let path = input.path.clone();
        if input.gzipped || !path.is_file() {
            Self::over(bytes::Bytes::from(input.read_all(IN_MEMORY_LIMIT_MIB)?), columns)
                .in_file(&path)
        } else {
            Self::over(File::open(&path).in_file(&path)?, columns).in_file(&path)
        }
    }

    fn over(file: impl ChunkReader + 'static, columns: &'static [Column]) -> Result<Self, String> {
        // Without Arrow's notes, dictionaries and other encodings come back as plain arrays.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let builder =
            decode(|| ParquetRecordBatchReaderBuilder::try_new_with_options(file, options))?;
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
                    format!("row {row}: `{}` {cause}", column.name)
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
    let mut push = |cell: Option<Cell>| {
        match (cell.unwrap_or(Cell::Text("")), kind) {
            (Cell::Text(text), _) => numbers.push(text, kind, values)?,
            (Cell::Integer(value), Kind::Length) => values.floats.push(value as f64),
            (Cell::Float(value), Kind::Length) => values.floats.push(value),
            (Cell::Integer(value), _) => values.integers.push(value),
            (Cell::Float(value), Kind::IntegerOrBlank) if value.is_nan() => values.integers.push(0),
            (Cell::Float(value), _) => values.integers.push(whole(value)?),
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
        DataType::Utf8 => array.as_string::<i32>().iter().try_for_each(|cell| push(cell.map(Cell::Text))),
        DataType::Null => (0..array.len()).try_for_each(|_| push(None)),
        other => Err(format!("has the type {other}, and must be integers or floats"))
    )
}
