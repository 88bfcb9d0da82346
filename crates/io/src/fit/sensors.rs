//! The hits of a TrackML event on their sensors.

use std::collections::HashMap;

use hitcube_stages::fit::{Detector, Hit, Tracker};

use super::trackml::BARREL;
use super::{Axes, MAX_ROWS};
use crate::error::Result;
use crate::lookup::{Lookup, TableRoles};
use crate::table::{Column, Kind, Table, TableSource};
use crate::tracks::layer_id;

pub(super) const MODULE_KEYS: [Column; 3] = [
    Column::required("volume_id", Kind::Integer),
    Column::required("layer_id", Kind::Integer),
    Column::required("module_id", Kind::Integer),
];
const fn rotation(name: &'static str) -> Column {
    Column::required(name, Kind::FLOAT)
}
const NORMALS: &[Column] =
    &[MODULE_KEYS[0], MODULE_KEYS[1], MODULE_KEYS[2], rotation("rot_xw"), rotation("rot_yw")];
const AXES: &[Column] = &[
    MODULE_KEYS[0],
    MODULE_KEYS[1],
    MODULE_KEYS[2],
    rotation("rot_xu"),
    rotation("rot_yu"),
    rotation("rot_zu"),
    rotation("rot_xv"),
    rotation("rot_yv"),
    rotation("rot_zv"),
];

const OPTION: &str = "modules";
pub(super) const ROLES: [TableRoles; 2] = [(OPTION, NORMALS), (OPTION, AXES)];

/// The layer, counted through the barrel's volumes, of a hit that is in the barrel.
fn barrel_layer(volume: i64, layer: i64) -> Option<usize> {
    let mut layers = BARREL.iter().flat_map(|&(volume, radii, _)| {
        (1..=radii.len() as i64).map(move |layer| (volume, 2 * layer))
    });
    layers.position(|known| known == (volume, layer))
}

fn key(table: &Table, row: usize) -> [i64; 3] {
    MODULE_KEYS.map(|column| table.integers(column.name())[row])
}

fn position(table: &Table, row: usize) -> [f64; 3] {
    ["x", "y", "z"].map(|name| table.floats(name).at(row) / 10.0)
}

/// The `N` elements of each module's rotation that follow its keys in some columns.
struct Rotations<const N: usize>(HashMap<[i64; 3], [f64; N]>);

impl<const N: usize> Rotations<N> {
    fn read(source: &TableSource, columns: &'static [Column], lookup: &Lookup) -> Result<Self> {
        let table = Table::read(source.clone(), lookup.of(OPTION).wants(columns), MAX_ROWS)?;
        let elements: [_; N] =
            std::array::from_fn(|index| table.floats(columns[MODULE_KEYS.len() + index].name()));
        Ok(Self(
            (0..table.len()).map(|row| (key(&table, row), elements.map(|it| it.at(row)))).collect(),
        ))
    }

    /// Those of the module at `row` of a table of hits.
    fn of(&self, hits: &Table, row: usize) -> Result<[f64; N]> {
        let key @ [volume, layer, module] = key(hits, row);
        let missing = || {
            hits.fault(row, format!("module {module} of volume {volume}, layer {layer} is not in the table of modules"))
        };
        self.0.get(&key).copied().ok_or_else(missing)
    }
}

fn covariance([across, along]: [f64; 2]) -> [f32; 3] {
    [across * across, 0.0, along * along].map(|it| it as f32)
}

/// Each row of `table` as a hit, unless it is outside the first `layers` of the barrel.
pub(super) fn barrel_hits(
    table: &Table,
    modules: &TableSource,
    detector: &Detector,
    layers: usize,
    lookup: &Lookup,
) -> Result<Vec<Option<Hit>>> {
    let normals = Rotations::read(modules, NORMALS, lookup)?;
    let hit = |row: usize| {
        let [volume, layer, _] = key(table, row);
        let Some(layer) = barrel_layer(volume, layer).filter(|&layer| layer < layers) else {
            return Ok(None);
        };
        let ([x, y], position) = (normals.of(table, row)?, position(table, row));
        let outward = (x * position[0] + y * position[1]).signum();
        let unknown = || {
            table.fault(
                row,
                format!("the hit is on layer {layer}, which has no resolution in the detector"),
            )
        };
        let resolution = detector.layers()[layer].resolution.ok_or_else(unknown)?;
        Ok(Some(Hit::from_global(
            layer as u32,
            Some((outward * y).atan2(outward * x)),
            position,
            covariance(resolution),
        )))
    };
    (0..table.len()).map(hit).collect()
}

/// Each row of `table` as a hit in `tracker`, and with a table of `modules` the axes of its sensor.
pub(super) fn tracker_hits(
    table: &Table,
    modules: Option<&TableSource>,
    tracker: &Tracker,
    lookup: &Lookup,
) -> Result<(Vec<Option<Hit>>, Vec<Axes>)> {
    let rotations = modules.map(|source| Rotations::read(source, AXES, lookup)).transpose()?;
    let (mut hits, mut axes) = (Vec::new(), Vec::new());
    for row in 0..table.len() {
        let id = layer_id(table, row)?;
        let layer = tracker
            .find(id)
            .ok_or_else(|| table.fault(row, format!("the detector has no layer {id}")))?;
        let mut sigmas = tracker.layers()[layer].sigmas();
        if let Some(rotations) = &rotations {
            let [ux, uy, uz, vx, vy, vz] = rotations.of(table, row)?.map(|it| it as f32);
            axes.push([[ux, uy, uz], [vx, vy, vz]]);
            sigmas = tracker.layers()[layer].resolution;
        }
        hits.push(Some(Hit::from_global(
            layer as u32,
            None,
            position(table, row),
            covariance(sigmas),
        )));
    }
    Ok((hits, axes))
}
