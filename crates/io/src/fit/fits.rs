//! The table of fits.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use hitcube_stages::fit::{Config, Fits, Fitted, Precision, Status};

use crate::error::Result;
use crate::table::{Float, Rows, TableWriter};

const ROWS_AT_ONCE: usize = 1 << 15;

/// Starts a table of fits at `path`, or without one in memory.
pub fn create_fits<'a>(path: impl Into<Option<&'a Path>>, config: &Config) -> Result<TableWriter> {
    TableWriter::start(
        path,
        &rows(config.precision, &[], &Arc::new(Fits::empty(&config.states)), 0..0),
    )
}

/// Adds `fits`, of the roads `ids`, and tells `progress` how many it has written.
pub fn write_fits(
    table: &mut TableWriter,
    precision: Precision,
    ids: &[i64],
    fits: &Arc<Fits>,
    progress: impl Fn(usize),
) -> Result<()> {
    (0..ids.len()).step_by(ROWS_AT_ONCE).try_for_each(|first| {
        progress(first);
        table.add(&rows(precision, ids, fits, first..ids.len().min(first + ROWS_AT_ONCE)))
    })
}

fn rows(precision: Precision, ids: &[i64], fits: &Arc<Fits>, roads: Range<usize>) -> Rows {
    let own: Vec<Fitted> = roads.clone().filter_map(|road| fits.get(road)).collect();
    let mut rows = Rows::default();
    rows.integers("road", ids[roads.clone()].iter().copied())
        .words("status", own.iter().map(|fit| fit.status().name()))
        .integers("ok", own.iter().map(|fit| (fit.status() == Status::Ok).into()))
        .integers("ndf", own.iter().map(|fit| fit.ndf().into()));
    let states = fits.column_names().filter(|&name| name != "chi2");
    for name in ["chi2"].into_iter().chain(states) {
        match precision {
            Precision::F32 => add_column(&mut rows, name, fits, roads.clone(), Fits::column_f32),
            _ => add_column(&mut rows, name, fits, roads.clone(), Fits::column_f64),
        }
    }
    rows
}

type ColumnOf<T> = for<'a> fn(&'a Fits, &str, Range<usize>) -> Option<Cow<'a, [T]>>;

/// The table shares the memory of `fits` wherever they lend it.
fn add_column<T: Float>(
    rows: &mut Rows,
    name: &'static str,
    fits: &Arc<Fits>,
    roads: Range<usize>,
    column: ColumnOf<T>,
) {
    if let Some(Cow::Owned(values)) = column(fits, name, roads.clone()) {
        rows.numbers::<T::Arrow>(name, values);
        return;
    }
    rows.shared_floats(name, fits, move |fits| match column(fits, name, roads.clone()) {
        Some(Cow::Borrowed(values)) => values,
        _ => &[],
    });
}
