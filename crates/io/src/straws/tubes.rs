//! Tables of tubes: with each wire's direction and half length, or its skew and length.

use std::path::Path;

use hitcube_stages::straws::{Tube, Tubes};

use crate::error::{Error, InFile, Result};
use crate::lookup::{Lookup, TableRoles};
use crate::table::{Column, Kind, Rows, Table, TableSource, TableWriter};

const DIRECTION: [&str; 3] = ["wire_direction_x", "wire_direction_y", "wire_direction_z"];
const COLUMNS: &[Column] = &[
    Column::required("tube_id|tube>id", Kind::Integer),
    Column::required("layer_id|layer>row", Kind::Integer),
    Column::required("sector_id|sector", Kind::Integer),
    Column::required("x", Kind::CM),
    Column::required("y", Kind::CM),
    Column::required("z", Kind::CM),
    Column::optional("tube_length", Kind::CM),
    Column::optional("half_length", Kind::CM),
    Column::optional("angle", Kind::Real("deg")),
    Column::optional(DIRECTION[0], Kind::FLOAT),
    Column::optional(DIRECTION[1], Kind::FLOAT),
    Column::optional(DIRECTION[2], Kind::FLOAT),
];
/// A wire with a smaller slope is axial, and was only rounded.
const LEAST_SLOPE: f64 = 1e-6;

pub(super) const ROLES: TableRoles = ("tubes", COLUMNS);

/// Reads a table of tubes.
pub fn read_tubes(source: impl Into<TableSource>, lookup: &Lookup) -> Result<Tubes> {
    let table = Table::read(source, lookup.of(ROLES.0).wants(COLUMNS), Tubes::MAX_ID as usize + 1)?;
    let path = table.path();
    if !(table.has("angle") || DIRECTION.iter().all(|name| table.has(name)))
        || !(table.has("tube_length") || table.has("half_length"))
    {
        return Err(Error::new(
            path,
            "a table of tubes needs tube_length or halflength, and angle or wire_direction_x, _y and _z",
        ));
    }
    let (ids, rows, sectors) =
        (table.narrowed("tube_id")?, table.narrowed("layer_id")?, table.narrowed("sector_id")?);
    let [length, half_length, angle] =
        ["tube_length", "half_length", "angle"].map(|name| table.floats(name));
    let tube = |row: usize| {
        let half_length = half_length.get(row).unwrap_or_else(|| length.at(row) / 2.0);
        let mut tube = Tube::new(
            ids[row],
            rows[row],
            sectors[row],
            ["x", "y", "z"].map(|name| table.floats(name).at(row)),
            half_length,
        );
        let slope = angle.get(row).map_or_else(
            || {
                let ([x, y, z], along) =
                    (DIRECTION.map(|name| table.floats(name).at(row)), tube.along_row());
                (x * along[0] + y * along[1]) / z
            },
            |degrees| -degrees.to_radians().tan(),
        );
        tube.slope = if slope.abs() < LEAST_SLOPE { 0.0 } else { slope };
        tube.validate()
            .map(|()| tube)
            .map_err(|cause| table.fault(row, cause).with_hint("x, y, z and lengths are in cm"))
    };
    Tubes::new((0..table.len()).map(tube).collect::<Result<_>>()?).in_file(path)
}

/// Writes `tubes` as a table at `path`, which is still to be finished.
pub fn write_tubes(path: &Path, tubes: &Tubes) -> Result<TableWriter> {
    let (all, mut rows) = (|| tubes.all().iter(), Rows::default());
    rows.integers("tube_id", all().map(|it| it.id.into()))
        .integers("layer_id", all().map(|it| it.row.into()))
        .integers("sector_id", all().map(|it| it.sector.into()));
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        rows.doubles(name, all().map(|it| it.centre[axis]));
    }
    rows.doubles("tube_length", all().map(|it| 2.0 * it.half_length))
        .doubles("angle", all().map(|it| 0.0 - it.slope.atan().to_degrees()));
    TableWriter::start(path, &rows)
}
