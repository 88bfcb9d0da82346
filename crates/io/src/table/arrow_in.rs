//! Reading Arrow batches, with columns of any numeric type.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, downcast_integer_array, types};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use super::number::{Numbers, whole};
use super::{Chunk, Column, Fault, Kind, Values};

pub(super) struct ArrowTable {
    batches: Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>,
    /// How many there are, by the footer of a file.
    pub rows: u64,
    columns: &'static [Column],
    /// Where each column is in a batch.
    positions: Vec<Option<usize>>,
    rows_read: u64,
    numbers: Numbers,
}

impl ArrowTable {
    pub fn new(
        batches: impl Iterator<Item = Result<RecordBatch, String>> + Send + 'static,
        rows: u64,
        columns: &'static [Column],
        positions: Vec<Option<usize>>,
    ) -> Self {
        Self {
            batches: Box::new(batches),
            rows,
            columns,
            positions,
            rows_read: 0,
            numbers: Numbers::default(),
        }
    }

    pub fn has(&self, column: usize) -> bool {
        self.positions[column].is_some()
    }

    pub fn next_chunk(&mut self, notes_faults: bool) -> Result<Chunk, String> {
        let mut chunk = Chunk::new(self.columns);
        let Some(batch) = self.batches.next().transpose()? else {
            return Ok(chunk);
        };
        'columns: for (column, values) in chunk.columns.iter_mut().enumerate() {
            let Some(position) = self.positions[column] else { continue };
            let (cells, kind) = (batch.column(position), self.columns[column].kind);
            let name = batch.schema_ref().field(position).name();
            while values.len() < cells.len() {
                let rest = cells.slice(values.len(), cells.len() - values.len());
                let Err(cause) = convert(&rest, kind, &mut self.numbers, values) else { break };
                let (row, reason) = (values.len(), format!("`{name}` {cause}"));
                chunk.faults.push(Fault { row, column, reason });
                if !notes_faults {
                    break 'columns;
                }
                values.push_zero(kind);
            }
        }
        chunk.faults.sort_by_key(|fault| fault.row);
        chunk.places.extend((self.rows_read..).take(batch.num_rows()));
        self.rows_read += batch.num_rows() as u64;
        Ok(chunk)
    }
}

/// The quick way, for the usual types of which no cell can be wrong. It says whether `array` has one.
fn widen(array: &dyn Array, kind: Kind, values: &mut Values) -> bool {
    fn add<T: ArrowPrimitiveType<Native: Into<U>>, U>(array: &dyn Array, to: &mut Vec<U>) -> bool {
        let cells = array.as_primitive_opt::<T>().map(|array| array.values().iter());
        cells.map(|cells| to.extend(cells.map(|&cell| cell.into()))).is_some()
    }
    let Values { integers, floats } = values;
    if kind.is_float() {
        add::<types::Float64Type, _>(array, floats) || add::<types::Float32Type, _>(array, floats)
    } else {
        kind.is_integer()
            && (add::<types::Int64Type, _>(array, integers)
                || add::<types::Int32Type, _>(array, integers)
                || add::<types::UInt32Type, _>(array, integers))
    }
}

enum Cell<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
}

/// Adds the cells of `array` to `values`, up to the first that is wrong.
pub(super) fn convert(
    array: &dyn Array,
    kind: Kind,
    numbers: &mut Numbers,
    values: &mut Values,
) -> Result<(), String> {
    if array.null_count() == 0 && widen(array, kind, values) {
        return Ok(());
    }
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
        DataType::LargeUtf8 => array.as_string::<i64>().iter().try_for_each(|cell| push(cell.map(Cell::Text))),
        DataType::Utf8View => array.as_string_view().iter().try_for_each(|cell| push(cell.map(Cell::Text))),
        DataType::Null => (0..array.len()).try_for_each(|_| push(None)),
        other => Err(format!("has the type {other}, and must be integers or floats"))
    )
}
