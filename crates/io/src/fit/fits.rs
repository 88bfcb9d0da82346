//! The table of fits.

use std::ops::Range;
use std::path::Path;

use hitcube::fit::{Fits, Fitted, Precision, Status};
use rayon::prelude::*;

use crate::error::Result;
use crate::table::{Rows, TableWriter};

const ROWS_AT_ONCE: usize = 1 << 15;

/// Starts a table of fits at `path`, or without one in memory.
pub fn create_fits<'a>(
    path: impl Into<Option<&'a Path>>,
    precision: Precision,
) -> Result<TableWriter> {
    TableWriter::start(path, &rows(precision, &[], &Fits::default(), 0..0))
}

/// Adds `fits`, of the roads `ids`, and tells `progress` how many it has written.
pub fn write_fits(
    table: &mut TableWriter,
    precision: Precision,
    ids: &[i64],
    fits: &Fits,
    progress: impl Fn(usize),
) -> Result<()> {
    (0..ids.len()).step_by(ROWS_AT_ONCE).try_for_each(|first| {
        progress(first);
        table.add(&rows(precision, ids, fits, first..ids.len().min(first + ROWS_AT_ONCE)))
    })
}

fn rows(precision: Precision, ids: &[i64], fits: &Fits, roads: Range<usize>) -> Rows {
    let own: Vec<Fitted> = roads.clone().filter_map(|road| fits.get(road)).collect();
    let mut rows = Rows::default();
    rows.integers("road", ids[roads.clone()].iter().copied())
        .words("status", own.iter().map(|fit| fit.status().name()))
        .integers("ok", own.iter().map(|fit| (fit.status() == Status::Ok).into()))
        .integers("ndf", own.iter().map(|fit| fit.ndf().into()));
    let mut names: Vec<&str> = Fits::column_names().collect();
    // χ² is the stage's last column, and the table's first.
    names.rotate_right(1);
    let column = |name: &&str| {
        let mut column = Rows::default();
        match precision {
            Precision::F32 => {
                column.floats(name, fits.column_f32(name, roads.clone()).unwrap_or_default())
            }
            _ => column.doubles(name, fits.column_f64(name, roads.clone()).unwrap_or_default()),
        };
        column
    };
    names
        .par_iter()
        .map(column)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|column| rows.append(column));
    rows
}
