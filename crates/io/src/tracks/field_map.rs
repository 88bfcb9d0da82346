//! A table of the field on a grid in r and z.

use hitcube_stages::tracks::{Field, FieldMap};

use crate::error::{Error, InFile, Result};
use crate::lookup::{Lookup, TableRoles};
use crate::table::{Column, Kind, Table, TableSource};

const COLUMNS: &[Column] = &[
    Column::required("r", Kind::CM),
    Column::required("z", Kind::CM),
    Column::required("bz", Kind::Real("kG")),
    Column::required("br", Kind::Real("kG")),
];
const MAX_ROWS: usize = 4_000_000;

pub(super) const ROLES: TableRoles = ("field_map", COLUMNS);

/// Reads a table with a row for each point of the grid, in any order.
pub fn read_field(source: TableSource, lookup: &Lookup) -> Result<Field> {
    let table = Table::read(source, lookup.of(ROLES.0).wants(COLUMNS), MAX_ROWS)?;
    let path = table.path();
    let [r, z] = ["r", "z"].map(|name| {
        // Adding 0 makes one number of -0 and 0.
        let mut points: Vec<f64> = table.floats(name).iter().map(|it| it + 0.0).collect();
        points.sort_by(f64::total_cmp);
        points.dedup();
        points
    });
    if r.len() * z.len() != table.len() {
        let reason = format!(
            "it has {} rows, and a grid of its {} values of r and {} of z needs one for each pair",
            table.len(),
            r.len(),
            z.len()
        );
        return Err(Error::new(path, reason));
    }
    let mut rows = vec![None; table.len()];
    for row in 0..table.len() {
        let [column, line] = [(&r, "r"), (&z, "z")]
            .map(|(points, name)| points.partition_point(|&it| it < table.floats(name).at(row)));
        if rows[line * r.len() + column].replace(row).is_some() {
            return Err(table.fault(row, "an earlier row has the same r and z"));
        }
    }
    let [bz, br] = ["bz", "br"]
        .map(|name| rows.iter().flatten().map(|&row| table.floats(name).at(row)).collect());
    let map = FieldMap::new(r, z, bz, br);
    let mut field = Field::constant(map.centre().in_file(path)?);
    field.map = Some(map);
    Ok(field)
}
