//! An event of the TrackML challenge. Its files are in mm.

use std::collections::BTreeMap;

use hitcube_stages::tracks::Measurements;
use hitcube_truth::tracks::{Particle, Truth};

use super::EventRecord;
use super::events::part_beside;
use crate::Lookup;
use crate::error::{Error, Result};
use crate::events::{EVENT_COLUMN, RUN_COLUMN, Record};
use crate::table::{Column, Kind, Table, TableSource};

/// The columns by which its hits are known.
pub(super) const TELLING: &[Column] =
    &[Column::required("volume_id", Kind::Integer), Column::required("layer_id", Kind::Integer)];
pub(super) const HITS: &[Column] = &[
    Column::required("hit_id", Kind::Integer),
    Column::required("x", Kind::MM),
    Column::required("y", Kind::MM),
    Column::required("z", Kind::MM),
    TELLING[0],
    TELLING[1],
    EVENT_COLUMN,
    RUN_COLUMN,
];
const TRUTH: &[Column] = &[
    HITS[0],
    Column::required("particle_id", Kind::Integer),
    Column::optional("weight", Kind::FLOAT),
];
/// What TrackML and ACTS both say of a particle.
pub(super) const KINEMATICS: [Column; 7] = [
    Column::required("vx", Kind::MM),
    Column::required("vy", Kind::MM),
    Column::required("vz", Kind::MM),
    Column::required("px", Kind::Real("GeV")),
    Column::required("py", Kind::Real("GeV")),
    Column::required("pz", Kind::Real("GeV")),
    Column::required("q", Kind::FLOAT),
];
const PARTICLES: &[Column] = &{
    let [vx, vy, vz, px, py, pz, q] = KINEMATICS;
    [TRUTH[1], vx, vy, vz, px, py, pz, q]
};
pub(super) const MAX_ROWS: usize = Measurements::MAX_EVENT_HITS;

/// The id in a tracker of the layer at `row` of a table with `volume_id` and `layer_id`.
pub(crate) fn layer_id(table: &Table, row: usize) -> Result<u32> {
    match ["volume_id", "layer_id"].map(|name| table.integers(name)[row]) {
        [volume @ 0..10_000, layer @ 0..100] => Ok((100 * volume + layer) as u32),
        [volume, layer] => Err(table.fault(
            row,
            format!(
                "the volume is {volume} and the layer {layer}, which must be from 0 to 9999 and 99"
            ),
        )),
    }
}

/// The particle at `row` of a table with [`KINEMATICS`].
pub(super) fn particle(table: &Table, row: usize, collision: i64, is_primary: bool) -> Particle {
    let [x, y, z, px, py, pz, charge] =
        KINEMATICS.map(|column| table.floats(column.name()).at(row));
    let (pt, vertex) = (px.hypot(py), [x, y, z].map(|it| it / 10.0));
    Particle {
        pt,
        eta: (pz / pt).asinh(),
        phi: py.atan2(px),
        charge,
        vertex,
        collision: Some(collision),
        is_primary,
    }
}

/// The event of `table`, whose column `id` names its `hits`.
pub(super) fn record_of(table: &Table, id: &str, hits: hitcube_truth::Hits) -> EventRecord {
    let hit_ids = Some(table.integers(id).to_vec());
    Record {
        path: table.path().to_owned(),
        hits,
        hit_ids,
        places: table.places().cloned(),
        ..Record::default()
    }
}

pub(super) fn read(source: TableSource, lookup: &Lookup) -> Result<EventRecord> {
    let beside = |part: &str| {
        if let TableSource::File(path) = &source { part_beside(path, part) } else { None }
    };
    let read = |part: Option<std::path::PathBuf>, columns| {
        part.map(|path| Table::read(path, columns, MAX_ROWS)).transpose()
    };
    let read_truth = || {
        Ok::<_, Error>((
            read(beside("truth").or_else(|| beside("labels")), TRUTH)?,
            read(beside("particles"), PARTICLES)?,
        ))
    };
    let (table, truth) =
        rayon::join(|| Table::read(source.clone(), lookup.wants(HITS), MAX_ROWS), read_truth);
    let (table, (owners, particles)) = (table?, truth?);
    let second = |name| table.integers(name).iter().position(|it| *it != table.integers(name)[0]);
    if let Some(row) = second("event").or_else(|| second("run")) {
        return Err(table.fault(row, "a table of TrackML's hits is one event, and a second starts here; for several, give `layer`, and x, y and z in cm"));
    }
    let axes = ["x", "y", "z"].map(|name| table.floats(name));
    let hit =
        |row: usize| Ok((layer_id(&table, row)?, axes.map(|axis| (axis.at(row) / 10.0) as f32)));
    let mut record = record_of(&table, "hit_id", (0..table.len()).map(hit).collect::<Result<_>>()?);
    let positions = record
        .positions_by_id()
        .map_err(|(row, reason)| Error::new(table.path(), reason).at_row(row))?;
    let Some(owners) = owners else { return Ok(record) };

    let weights = vec![0.0; if owners.has("weight") { table.len() } else { 0 }];
    let mut truth = Truth { owners: vec![-1; table.len()], weights, particles: BTreeMap::new() };
    let (ids, given_weights) = (owners.integers("particle_id"), owners.floats("weight"));
    for (row, id) in owners.integers("hit_id").iter().enumerate() {
        let hit = *positions
            .get(id)
            .ok_or_else(|| owners.fault(row, format!("the event has no hit {id}")))?
            as usize;
        truth.owners[hit] = if ids[row] == 0 { -1 } else { ids[row] };
        if let Some(weight) = given_weights.get(row) {
            truth.weights[hit] = weight;
        }
    }
    if let Some(table) = &particles {
        // An id starts with its collision's number, and has a bit among 24 to 35 if it is a secondary's.
        let known = |(row, &id): (usize, &i64)| {
            (id, particle(table, row, id >> 52, (id >> 24) & 0xfff == 0))
        };
        truth.particles = table.integers("particle_id").iter().enumerate().map(known).collect();
    }
    record.extra.truth = Some(truth);
    Ok(record)
}
