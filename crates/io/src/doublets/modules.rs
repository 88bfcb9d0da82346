//! The plain table of modules.

use std::path::Path;

use hitcube_stages::doublets::{Geometry, Module, Placement, Side};

use crate::error::{InFile, Result};
use crate::lookup::{Lookup, TableRoles};
use crate::table::{Column, Fallback, Kind, Rows, Table, TableSource, TableWriter};

const PLACEMENTS: [Placement; 3] = [Placement::Flat, Placement::Tilted, Placement::Endcap];
const PLACEMENT_NAMES: &[&str] = &["flat", "tilted", "endcap"];
const PIXELS: [Option<Side>; 4] = [Some(Side::Lower), Some(Side::Upper), None, None];
const PIXEL_NAMES: &[&str] = &["lower", "upper", "none", ""];

const COLUMNS: &[Column] = &[
    Column::required("lower", Kind::Integer),
    Column::required("upper", Kind::Integer),
    Column::required("placement", Kind::Word(PLACEMENT_NAMES)),
    Column::required("gap", Kind::CM),
    Column::required("phi", Kind::RADIANS),
    Column::required("scattering", Kind::RADIANS),
    Column::required("lever", Kind::CM),
    Column::optional("pixel", Kind::Word(PIXEL_NAMES)).or_else(&Fallback::PIXEL),
    Column::optional("tilt", Kind::RADIANS).or_else(&Fallback::TILT),
    Column::optional("flipped", Kind::YES_OR_NO).or_else(&Fallback::FLIPPED),
];

pub(crate) const ROLES: TableRoles = ("geometry", COLUMNS);

/// Reads a table of modules.
pub fn read_modules(source: impl Into<TableSource>, lookup: &Lookup) -> Result<Geometry> {
    let table = Table::read(source, lookup.of(ROLES.0).wants(COLUMNS), Geometry::MAX_MODULES)?;
    let (lower, upper) = (table.narrowed("lower")?, table.narrowed("upper")?);
    let [gap, phi, scattering, lever, tilt] =
        ["gap", "phi", "scattering", "lever", "tilt"].map(|name| table.floats(name));
    let [placement, pixel, flipped] =
        ["placement", "pixel", "flipped"].map(|name| table.integers(name));
    let module = |row: usize| {
        let mut module = Module::new(lower[row], upper[row], gap.at(row), lever.at(row));
        (module.phi, module.scattering) = (phi.at(row), scattering.at(row));
        module.placement = PLACEMENTS[placement[row] as usize];
        module.pixel = pixel.get(row).and_then(|&word| PIXELS[word as usize]);
        module.flipped = flipped.get(row).is_some_and(|word| word % 2 == 1);
        if module.placement == Placement::Tilted {
            let missing =
                || table.fault(row, "the module is tilted, and the table has no column `tilt`");
            module.tilt = tilt.get(row).ok_or_else(missing)?;
        }
        module.validate().map(|()| module).map_err(|cause| table.fault(row, cause))
    };
    Geometry::new((0..table.len()).map(module).collect::<Result<_>>()?).in_file(table.path())
}

/// Writes `geometry` as a table at `path`, which is still to be finished.
pub fn write_modules(path: &Path, geometry: &Geometry) -> Result<TableWriter> {
    fn name<T: PartialEq>(value: T, values: &[T], names: &[&'static str]) -> &'static str {
        values.iter().position(|known| *known == value).map_or("", |position| names[position])
    }
    let modules = || geometry.modules().iter();
    let mut rows = Rows::default();
    rows.integers("lower", modules().map(|it| it.lower.into()))
        .integers("upper", modules().map(|it| it.upper.into()))
        .words("placement", modules().map(|it| name(it.placement, &PLACEMENTS, PLACEMENT_NAMES)))
        .words("pixel", modules().map(|it| name(it.pixel, &PIXELS, PIXEL_NAMES)))
        .doubles("gap", modules().map(|it| it.gap))
        .doubles("phi", modules().map(|it| it.phi))
        .doubles("tilt", modules().map(|it| it.tilt))
        .integers("flipped", modules().map(|it| it.flipped.into()))
        .doubles("scattering", modules().map(|it| it.scattering))
        .doubles("lever", modules().map(|it| it.lever));
    TableWriter::start(path, &rows)
}
