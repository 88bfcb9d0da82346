//! Reading Arrow batches, with columns of any numeric type.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrowPrimitiveType, RecordBatch, StringArray, downcast_integer_array, types,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Fields};

use super::flat::{Flat, first_list};
use super::number::{Numbers, whole};
use super::{CHUNK_ROWS, Chunk, Column, Fault, Kind, Lists, Positions, Values, Wanted};
use crate::Message;

pub(super) struct ArrowTable {
    batches: Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>,
    /// How many hits there are, by the footer of a file.
    pub rows: u64,
    pub is_nested: bool,
    columns: &'static [Column],
    /// Where each column is in a batch.
    positions: Positions,
    /// The table's rows so far, and their hits.
    rows_read: usize,
    hits_read: u64,
    numbers: Numbers,
}

/// The rows that make a chunk, in a table of so many `rows` that hold so many `hits`.
pub(super) fn rows_at_once(rows: u64, hits: u64) -> usize {
    (CHUNK_ROWS as u64 / (hits / rows.max(1)).max(1)).max(1) as usize
}

impl ArrowTable {
    pub fn new(
        batches: impl Iterator<Item = Result<RecordBatch, String>> + Send + 'static,
        fields: &Fields,
        rows: u64,
        path: &Path,
        wanted: &Wanted,
        mut positions: Positions,
    ) -> Result<Self, String> {
        let columns = wanted.columns;
        let (mut batches, is_nested) =
            (batches.peekable(), first_list(fields, &positions, columns).is_some());
        if let Some(first) = is_nested.then(|| batches.peek()).flatten() {
            let flat = Flat::new(first.as_ref()?, &positions, columns, 0);
            for (at, column) in columns.iter().enumerate() {
                if positions[at].take_if(|_| flat.lists_particles(at, column)).is_some() {
                    let fact =
                        format!("`{}` is ignored: it has no item for each hit", column.role());
                    wanted.lookup.warn(path, Message::new(fact));
                }
            }
        }
        let (batches, numbers) = (Box::new(batches), Numbers::of(path, &wanted.lookup));
        Ok(Self {
            batches,
            rows,
            is_nested,
            columns,
            positions,
            rows_read: 0,
            hits_read: 0,
            numbers,
        })
    }

    pub fn has(&self, column: usize) -> bool {
        self.positions[column].is_some() || self.is_nested && self.columns[column].is_group
    }

    pub fn next_chunk(&mut self, notes_faults: bool) -> Result<Option<Chunk>, String> {
        let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
        let flat = Flat::new(&batch, &self.positions, self.columns, self.rows_read);
        let (mut chunk, mut keys) =
            (Chunk::new(self.columns), vec![Vec::new(); self.columns.len()]);
        'columns: for (column, values) in chunk.columns.iter_mut().enumerate() {
            let Some(cells) = &flat.columns[column] else { continue };
            let (name, Column { kind, is_tolerant, .. }) = (&cells.name, self.columns[column]);
            let whole_column = match (&cells.array, &flat.lengths) {
                (Err(why), _) => Err(format!("`{name}` {why}")),
                (Ok(array), Some(lengths)) if cells.is_outer => {
                    let mut outer = Values::default();
                    let outcome = convert(array, kind, &mut self.numbers, &mut outer);
                    let row = self.rows_read + outer.len();
                    (*values, keys[column]) = (outer.repeated(lengths), outer.integers);
                    outcome.map_err(|cause| format!("row {row}: `{name}` {cause}"))
                }
                (Ok(array), _) => {
                    while values.len() < array.len() {
                        let rest = array.slice(values.len(), array.len() - values.len());
                        let Err(cause) = convert(&rest, kind, &mut self.numbers, values) else {
                            break;
                        };
                        let (row, reason) = (values.len(), format!("`{name}` {cause}"));
                        chunk.faults.push(Fault { row, column, reason });
                        if !notes_faults {
                            break 'columns;
                        }
                        values.push_zero(kind);
                    }
                    Ok(())
                }
            };
            match whole_column {
                Err(reason) if is_tolerant => {
                    chunk.faults.push(Fault { row: 0, column, reason });
                    (values.len()..flat.len).for_each(|_| values.push_zero(kind));
                }
                outcome => outcome?,
            }
        }
        chunk.faults.sort_by_key(|fault| fault.row);
        chunk.places.extend((self.hits_read..).take(flat.len));
        chunk.lists = flat.groups(self.columns).map(|it| Lists { lengths: it.to_vec(), keys });
        self.rows_read += batch.num_rows();
        self.hits_read += flat.len as u64;
        Ok(Some(chunk))
    }
}

/// The digits of each cell, if `array` holds decimals.
pub(crate) fn decimals_as_text(array: &dyn Array) -> Option<StringArray> {
    fn of<T: types::DecimalType>(array: &dyn Array) -> Option<StringArray> {
        let array = array.as_primitive_opt::<T>()?;
        let cell = |row| array.is_valid(row).then(|| array.value_as_string(row));
        Some((0..array.len()).map(cell).collect())
    }
    of::<types::Decimal128Type>(array)
        .or_else(|| of::<types::Decimal256Type>(array))
        .or_else(|| of::<types::Decimal64Type>(array))
        .or_else(|| of::<types::Decimal32Type>(array))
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
    if let Some(digits) = decimals_as_text(array) {
        return convert(&digits, kind, numbers, values);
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
            (Cell::Float(value), Kind::Word(_) | Kind::Label) => {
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
        array => array.iter().try_for_each(|cell| match cell.map(|value| value.to_i64().ok_or(value)) {
            Some(Err(large)) => push(Some(Cell::Text(&large.to_string()))),
            cell => push(cell.and_then(Result::ok).map(Cell::Integer)),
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
