//! Clouds in text and in Parquet.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeStringArray};
use hitcube_stages::tensor::Cloud;
use rayon::prelude::*;

use super::pieces::Contents;
use super::{Attribute, Content, Extras, MAX_POINTS, check_width};
use crate::error::{InFile, Result};
use crate::input::Input;
use crate::parallel::LEAST_ROWS;
use crate::table::{
    Column, Frame, Kind, Roles, Table, TableReader, TableSource, read_parquet_batches,
};

const COLUMNS: &[Column] = &[
    Column::required("x", Kind::Coordinate),
    Column::required("y", Kind::Coordinate),
    Column::required("z", Kind::Coordinate),
];

/// The stage's columns among the `names` of a `table` on a device.
pub fn roles(table: &str, names: &[String]) -> Result<Roles> {
    Roles::find(table, names, COLUMNS)
}

/// The x, y and z of a table in memory.
pub fn points_of(frame: Frame) -> Result<Cloud> {
    let table = Table::read(TableSource::Frame(frame), COLUMNS, usize::MAX)?;
    let axes = ["x", "y", "z"].map(|axis| table.floats(axis));
    let mut points = hitcube_core::host::with_capacity(table.len());
    let rows = (0..table.len()).into_par_iter().with_min_len(LEAST_ROWS);
    rows.map(|row| axes.map(|axis| axis.at(row))).collect_into_vec(&mut points);
    Ok(points)
}

pub(super) fn read_parquet(input: Input, most_rows: usize) -> Result<Contents> {
    let path = input.path.clone();
    let (batches, notes) = read_parquet_batches(input, most_rows)?;
    Ok(Box::new(batches.map(move |batch| {
        let batch = batch.in_file(&path)?;
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = fields.map(|(field, values)| Attribute {
            name: field.name().clone(),
            values: values.clone(),
        });
        Ok(Content::Table(columns.collect(), Extras::Notes(notes.clone())))
    })))
}

/// A piece ends with the first chunk that brings it to `most_rows`.
pub(super) fn read_text(input: Input, most_rows: usize) -> Result<Contents> {
    let mut table = TableReader::new(input, COLUMNS)?;
    check_width(table.cell_count()).in_file(table.path())?;
    table.keep_other_columns();
    let (mut rows, mut is_first) = (0, true);
    let mut next = move || {
        let mut coordinates: [Vec<f64>; 3] = Default::default();
        while coordinates[0].len() < most_rows {
            let Some(chunk) = table.next_chunk()? else { break };
            rows += chunk.places.len() as u64;
            if rows > MAX_POINTS {
                return Err(format!("it has more than {MAX_POINTS} points, the limit"))
                    .in_file(table.path());
            }
            coordinates.iter_mut().zip(chunk.columns).for_each(|(all, new)| all.extend(new.floats));
        }
        if !std::mem::take(&mut is_first) && coordinates[0].is_empty() {
            return Ok(None);
        }
        let coordinate = |(column, values): (&Column, _)| {
            Attribute::new(column.name(), Float64Array::from(values))
        };
        let (others, decimal_mark) = table.take_other_columns();
        let others = others
            .into_iter()
            .map(|(name, cells)| Attribute { name, values: typed(cells, decimal_mark) });
        let columns = COLUMNS.iter().zip(coordinates).map(coordinate).chain(others);
        Ok(Some(Content::Table(columns.collect(), Extras::None)))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

/// Integers or floats, if every cell that is not blank is one. Anything else stays text,
/// as do labels such as 007 and numbers with more digits than a float keeps.
fn typed(cells: LargeStringArray, decimal_mark: char) -> ArrayRef {
    let filled = || cells.iter().map(|cell| cell.map(str::trim).filter(|cell| !cell.is_empty()));
    let digits = |cell: &'_ str| cell.trim_start_matches(['-', '+']).to_owned();
    let is_label = |cell: &str| matches!(digits(cell).as_bytes(), [b'0', b'0'..=b'9', ..]);
    let integer = |cell: &str| cell.parse::<i64>().ok().filter(|_| !is_label(cell));
    let float = |cell: &str| {
        let is_long_integer =
            cell.len() > 15 && digits(cell).bytes().all(|byte| byte.is_ascii_digit());
        cell.replace(decimal_mark, ".")
            .parse::<f64>()
            .ok()
            .filter(|_| !is_label(cell) && !is_long_integer)
    };
    if let Some(integers) = filled()
        .map(|cell| cell.map_or(Some(None), |cell| integer(cell).map(Some)))
        .collect::<Option<Int64Array>>()
    {
        return without_empty_mask(integers);
    }
    match filled()
        .map(|cell| cell.map_or(Some(None), |cell| float(cell).map(Some)))
        .collect::<Option<Float64Array>>()
    {
        Some(floats) => without_empty_mask(floats),
        None => Arc::new(cells),
    }
}

fn without_empty_mask<T: arrow_array::ArrowPrimitiveType>(
    array: arrow_array::PrimitiveArray<T>,
) -> ArrayRef {
    let mask = array.nulls().filter(|mask| mask.null_count() > 0).cloned();
    Arc::new(arrow_array::PrimitiveArray::<T>::new(array.values().clone(), mask))
}
