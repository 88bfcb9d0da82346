//! Rows as text. Numbers have the digits that read back exactly.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, downcast_integer_array, types};
use arrow_schema::{DataType, Schema};

use super::decimals_as_text;
use super::guard::needs_guard;

type WriteCell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Whether a column can be written as text.
pub(crate) fn fits_text(column: &dyn Array) -> bool {
    cell_writer(column).is_some()
}

fn push_words(words: &str, text: &mut Vec<u8>) {
    text.extend(needs_guard(words).then_some(b'\''));
    text.extend(words.as_bytes());
}

/// Ends the cell that began at `start`, with quotes if any spreadsheet might split it.
fn end_cell(text: &mut Vec<u8>, start: usize, separator: u8) {
    // Between spaces an empty cell would vanish, even in quotes.
    text.extend((text.len() == start && separator == b' ').then_some(b' '));
    if text[start..].iter().any(|byte| [separator, b'"', b'\n', b'\r', b';', b'\t'].contains(byte))
    {
        let cell = text.split_off(start);
        text.push(b'"');
        text.extend(
            cell.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))),
        );
        text.push(b'"');
    }
    text.push(separator);
}

fn end_row(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

pub(super) fn header(schema: &Schema, separator: u8) -> Vec<u8> {
    let mut text = Vec::new();
    for field in schema.fields() {
        let start = text.len();
        push_words(field.name(), &mut text);
        end_cell(&mut text, start, separator);
    }
    end_row(&mut text);
    text
}

pub(super) fn rows(batch: &RecordBatch, separator: u8) -> Result<Vec<u8>, String> {
    let writers = batch.columns().iter().map(|column| {
        let write = cell_writer(column).ok_or_else(|| {
            format!("a column of {} cannot be written as text", column.data_type())
        })?;
        Ok((column.data_type().is_numeric(), column.nulls(), write))
    });
    let writers = writers.collect::<Result<Vec<_>, String>>()?;
    let mut text = Vec::with_capacity(12 * batch.num_rows() * writers.len());
    for row in 0..batch.num_rows() {
        for (is_number, nulls, write) in &writers {
            let start = text.len();
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                write(row, &mut text);
            } else if separator == b' ' {
                // Between spaces an empty cell would shift those after it.
                text.extend(b"NaN");
            }
            if *is_number { text.push(separator) } else { end_cell(&mut text, start, separator) }
        }
        end_row(&mut text);
    }
    Ok(text)
}

fn floats<T: ArrowPrimitiveType, F: ryu::Float + 'static>(
    array: &dyn Array,
    widen: fn(T::Native) -> F,
) -> WriteCell<'_> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, text| text.extend(ryu::Buffer::new().format(widen(values[row])).as_bytes()))
}

fn list<'a>(
    items: &'a dyn Array,
    of_row: impl Fn(usize) -> Range<usize> + 'a,
) -> Option<WriteCell<'a>> {
    let write_item = cell_writer(items).filter(|_| items.data_type().is_numeric())?;
    Some(Box::new(move |row, text| {
        for (index, item) in of_row(row).enumerate() {
            text.extend((index > 0).then_some(b' '));
            if items.is_null(item) { text.extend(b"NaN") } else { write_item(item, text) }
        }
    }))
}

fn cell_writer(array: &dyn Array) -> Option<WriteCell<'_>> {
    if let Some(digits) = decimals_as_text(array) {
        return Some(Box::new(move |row, text| text.extend(digits.value(row).as_bytes())));
    }
    Some(downcast_integer_array!(
        array => Box::new(move |row, text| text.extend(itoa::Buffer::new().format(array.value(row)).as_bytes())),
        DataType::Float16 => floats::<types::Float16Type, _>(array, f32::from),
        DataType::Float32 => floats::<types::Float32Type, _>(array, f32::from),
        DataType::Float64 => floats::<types::Float64Type, _>(array, f64::from),
        DataType::Boolean => Box::new(move |row, text| text.push(b'0' + u8::from(array.as_boolean().value(row)))),
        DataType::Utf8 => Box::new(move |row, text| push_words(array.as_string::<i32>().value(row), text)),
        DataType::LargeUtf8 => Box::new(move |row, text| push_words(array.as_string::<i64>().value(row), text)),
        DataType::List(_) => {
            let starts = array.as_list::<i32>().value_offsets();
            list(array.as_list::<i32>().values(), move |row| starts[row] as usize..starts[row + 1] as usize)?
        },
        &DataType::FixedSizeList(_, count) => {
            list(array.as_fixed_size_list().values(), move |row| row * count as usize..(row + 1) * count as usize)?
        },
        _ => return None
    ))
}
