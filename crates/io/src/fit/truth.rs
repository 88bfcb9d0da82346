//! The columns of a road's true parameters.

use hitcube_truth::fit::{PULL_NAMES, Truth};

use crate::table::{Column, Kind, Rows, Table};

/// `own`, followed by an optional column for each true parameter.
pub(super) const fn with_truth<const ALL: usize>(own: &[Column]) -> [Column; ALL] {
    assert!(ALL == own.len() + PULL_NAMES.len());
    let (mut all, mut index) = ([own[0]; ALL], 0);
    while index < ALL {
        all[index] = match index.checked_sub(own.len()) {
            None => own[index],
            Some(parameter) => {
                let name = PULL_NAMES[parameter];
                let is_length = matches!(name.as_bytes(), [.., b'y' | b'z']);
                Column::optional(name, Kind::RealOrBlank(if is_length { "cm" } else { "" }))
            }
        };
        index += 1;
    }
    all
}

/// The truth in each of `rows`, if the table has any of its columns.
pub(super) fn truths(
    table: &Table,
    rows: impl Iterator<Item = Option<usize>>,
) -> Option<Vec<Truth>> {
    let columns = PULL_NAMES.map(|name| table.floats(name));
    let truth = |row: Option<usize>| {
        Truth(columns.map(|column| row.and_then(|row| column.get(row)).unwrap_or(f64::NAN)))
    };
    columns.iter().any(|column| column.get(0).is_some()).then(|| rows.map(truth).collect())
}

pub(super) fn add_truths<'a>(rows: &mut Rows, truths: impl Iterator<Item = &'a Truth> + Clone) {
    for (parameter, name) in PULL_NAMES.into_iter().enumerate() {
        rows.doubles(name, truths.clone().map(|truth| truth.0[parameter]));
    }
}
