//! Clouds in text and in Parquet.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray};

use super::pieces::Contents;
use super::roles::{COLUMNS, WITHHELD};
use super::{Attribute, Content, Extras, MAX_POINTS, check_width};
use crate::Lookup;
use crate::error::{InFile, Result};
use crate::format::Format;
use crate::input::Input;
use crate::table::{Positions, TableReader, read_parquet_batches, windows_float};

pub(super) fn read_parquet(input: Input, most_rows: usize) -> Result<Contents> {
    let path = input.path.clone();
    let (batches, notes) = read_parquet_batches(input, most_rows)?;
    Ok(Box::new(batches.map(move |batch| {
        let batch = batch.in_file(&path)?;
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = fields.map(|(field, values)| Attribute::of(field.name(), values.clone()));
        Ok(Content::Table(columns.collect(), Extras::Parquet(notes.clone())))
    })))
}

/// A piece ends with the first chunk that brings it to `most_rows`. The coordinates become the first
/// attributes, so it also gives where the roles then are.
pub(super) fn read_text(
    input: Input,
    most_rows: usize,
    lookup: &Lookup,
) -> Result<(Contents, Positions)> {
    let mut table = TableReader::new((Format::Text, input), &lookup.wants(COLUMNS))?;
    let path = table.path().to_owned();
    let text = table.text().expect("it is text");
    text.keep_other_columns();
    let (names, positions) = text.layout();
    check_width(names.len()).in_file(&path)?;
    let axes: Vec<usize> = positions[..3].iter().flatten().copied().collect();
    let moved = |at: usize| match axes.iter().position(|&axis| axis == at) {
        Some(axis) => axis,
        None => at + axes.iter().filter(|&&axis| axis > at).count(),
    };
    let roles: Positions = positions.iter().map(|position| position.map(moved)).collect();
    let withheld = roles[WITHHELD];
    let axes: Vec<String> = axes.iter().map(|&at| names[at].into()).collect();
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
        let coordinate = |(name, values)| Attribute::new(name, Float64Array::from(values));
        let text = table.text().expect("it is text");
        let (others, decimal_mark) = text.take_other_columns();
        let others = others.into_iter().zip(axes.len()..).map(|((name, cells), at)| {
            let flags = (Some(at) == withheld).then(|| as_flags(&cells)).flatten();
            Attribute::of(name, flags.unwrap_or_else(|| typed(cells, decimal_mark)))
        });
        let columns = axes.iter().zip(coordinates).map(coordinate).chain(others);
        Ok(Some(Content::Table(columns.collect(), Extras::Text(text.has_remarks()))))
    };
    Ok((Box::new(std::iter::from_fn(move || next().transpose())), roles))
}

/// The `cells`, if some are true or false, and the others blank.
fn as_flags(cells: &LargeStringArray) -> Option<ArrayRef> {
    let flag = |cell: Option<&str>| match cell?.trim() {
        "" => Some(None),
        word => word.to_lowercase().parse::<bool>().ok().map(Some),
    };
    let flags = BooleanArray::from(cells.iter().map(flag).collect::<Option<Vec<_>>>()?);
    let mask = flags.nulls().filter(|mask| mask.null_count() > 0).cloned();
    (flags.null_count() < flags.len())
        .then(|| Arc::new(BooleanArray::new(flags.values().clone(), mask)) as _)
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
        // Beside decimal commas, a point may group thousands.
        let cell = Some(cell).filter(|cell| decimal_mark == '.' || !cell.contains('.'))?;
        cell.replace(decimal_mark, ".")
            .parse::<f64>()
            .ok()
            .or_else(|| windows_float(cell))
            .filter(|value| !is_label(cell) && !is_long_integer && is_in_range(cell, *value))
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

/// Whether `value` has not overflowed or vanished, as it would for the label `1e500`.
fn is_in_range(cell: &str, value: f64) -> bool {
    let has_digit = || {
        cell.split(['e', 'E']).next().is_some_and(|it| it.contains(|it| ('1'..='9').contains(&it)))
    };
    !(value == 0.0 || value.is_infinite()) || !cell.contains(['e', 'E']) || !has_digit()
}

fn without_empty_mask<T: arrow_array::ArrowPrimitiveType>(
    array: arrow_array::PrimitiveArray<T>,
) -> ArrayRef {
    let mask = array.nulls().filter(|mask| mask.null_count() > 0).cloned();
    Arc::new(arrow_array::PrimitiveArray::<T>::new(array.values().clone(), mask))
}
