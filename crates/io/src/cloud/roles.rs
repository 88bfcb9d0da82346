//! Which attributes of a cloud are its coordinates, and which say that a point is left out.

use std::path::Path;

use hitcube_stages::tensor::Cloud;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::parallel::LEAST_ROWS;
use crate::table::{Column, ColumnMap, Frame, Kind, Positions, Roles, Table, TableSource};
use crate::{Lookup, Message};

const AXES: [Column; 3] = [
    Column::required("x>easting|east", Kind::Coordinate),
    Column::required("y>northing|north", Kind::Coordinate),
    Column::required("z>elevation|height", Kind::Coordinate),
];
pub(super) const COLUMNS: &[Column] = &[
    AXES[0],
    AXES[1],
    AXES[2],
    Column::optional("withheld", Kind::Attribute).tolerant(),
    Column::optional("classification>scalar_classification", Kind::Attribute).tolerant(),
];
pub(super) const WITHHELD: usize = 3;
pub(super) const CLASS: usize = 4;
const IN_MEMORY: &[Column] =
    &[AXES[0], AXES[1], AXES[2], Column::optional("withheld", Kind::IntegerOr(0)).tolerant()];

/// The option that names a cloud of queries.
pub const QUERIES: &str = "at";

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    Lookup::new(map, &[("", COLUMNS), (QUERIES, &COLUMNS[..CLASS])])
}

/// The stage's columns among the `names` of a `table` on a device.
pub fn roles(table: &str, names: &[String], lookup: &Lookup) -> Result<Roles> {
    Roles::find(table, names, &lookup.wants(&AXES))
}

/// Where each of [`COLUMNS`] is among the `names` of the attributes at `path`.
pub(super) fn locate(path: &Path, names: &[String], lookup: &Lookup) -> Result<Positions> {
    lookup.wants(COLUMNS).locate(path, names).map_err(|reason| Error::worded(path, reason))
}

/// The x, y and z of a table in memory. Points that are withheld are NaN.
pub fn points_of(frame: Frame, lookup: &Lookup) -> Result<Cloud> {
    let table = Table::read(TableSource::Frame(frame), lookup.wants(IN_MEMORY), usize::MAX)?;
    table.notes().for_each(|note| lookup.warn(table.path(), note.into()));
    let (axes, withheld) =
        (["x", "y", "z"].map(|axis| table.floats(axis)), table.integers("withheld"));
    let point = |row: usize| match withheld.get(row) {
        None | Some(0) => axes.map(|axis| axis.at(row)),
        Some(_) => [f64::NAN; 3],
    };
    let mut points = hitcube_core::host::with_capacity(table.len());
    (0..table.len())
        .into_par_iter()
        .with_min_len(LEAST_ROWS)
        .map(point)
        .collect_into_vec(&mut points);
    Ok(points)
}
