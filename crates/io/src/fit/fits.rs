//! The table of fits.

use std::path::Path;

use hitcube::fit::{Fits, Fitted, Precision, State, Status};

use crate::error::Result;
use crate::table::{Rows, TableWriter};

type GetState = fn(&Fitted) -> State;

const ROWS_AT_ONCE: usize = 1 << 15;

/// Starts a table of fits at `path`.
pub fn create_fits(path: &Path, precision: Precision) -> Result<TableWriter> {
    TableWriter::start(path, &rows(precision, &[], &[]))
}

/// Adds `fits`, of the roads `ids`, and tells `progress` how many it has written.
pub fn write_fits(
    table: &mut TableWriter,
    precision: Precision,
    ids: &[i64],
    fits: &Fits,
    progress: impl Fn(usize),
) -> Result<()> {
    let mut left = fits.iter();
    for (part, ids) in ids.chunks(ROWS_AT_ONCE).enumerate() {
        progress(part * ROWS_AT_ONCE);
        table.add(&rows(precision, ids, &left.by_ref().take(ids.len()).collect::<Vec<_>>()))?;
    }
    Ok(())
}

fn rows(precision: Precision, ids: &[i64], fits: &[Fitted]) -> Rows {
    let add = |rows: &mut Rows, name: &str, values: &mut dyn Iterator<Item = f64>| {
        match precision {
            Precision::F32 => rows.floats(name, values.map(|value| value as f32)),
            _ => rows.doubles(name, values),
        };
    };
    let mut rows = Rows::default();
    rows.integers("road", ids.iter().copied())
        .words("status", fits.iter().map(|fit| fit.status().name()))
        .integers("ok", fits.iter().map(|fit| (fit.status() == Status::Ok).into()))
        .integers("ndf", fits.iter().map(|fit| fit.ndf().into()));
    add(&mut rows, "chi2", &mut fits.iter().map(Fitted::chi2));
    let states: [(&str, GetState); 3] =
        [("in", |fit| fit.inner()), ("out", |fit| fit.outer()), ("beam", |fit| fit.beam())];
    for (prefix, state) in states {
        let states: Vec<State> = fits.iter().map(state).collect();
        add(&mut rows, &format!("{prefix}_alpha"), &mut states.iter().map(|state| state.alpha));
        add(&mut rows, &format!("{prefix}_x"), &mut states.iter().map(|state| state.x));
        for (index, name) in ["y", "z", "snp", "tgl", "qpt"].into_iter().enumerate() {
            add(
                &mut rows,
                &format!("{prefix}_{name}"),
                &mut states.iter().map(|state| state.parameters[index]),
            );
        }
        for index in 0..15 {
            add(
                &mut rows,
                &format!("{prefix}_c{index}"),
                &mut states.iter().map(|state| state.covariance[index]),
            );
        }
    }
    rows
}
