//! An event as the CSV writers of ACTS save it. Its files are in mm.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hitcube_stages::tracks::Plane;
use hitcube_truth::Hits;
use hitcube_truth::tracks::Truth;

use super::EventRecord;
use super::events::part_beside;
use super::trackml::{self, KINEMATICS, MAX_ROWS, layer_id, particle, record_of};
use crate::Lookup;
use crate::error::{Error, Result};
use crate::folder::table_called;
use crate::table::{Column, Kind, Table};

/// The columns by which its measurements are known.
pub(super) const TELLING: &[Column] =
    &[Column::required("geometry_id", Kind::Integer), Column::required("local0", Kind::MM)];
pub(super) const MEASUREMENTS: &[Column] = &[
    Column::required("measurement_id", Kind::Integer),
    TELLING[0],
    TELLING[1],
    Column::required("local1", Kind::MM),
    Column::required("var_local0", Kind::FLOAT),
    Column::required("var_local1", Kind::FLOAT),
];
/// A module's centre, and its axes u and v.
const FRAME: [[&str; 3]; 3] =
    [["cx", "cy", "cz"], ["rot_xu", "rot_yu", "rot_zu"], ["rot_xv", "rot_yv", "rot_zv"]];
const MODULES: &[Column] = &{
    let mut columns = [TELLING[0]; 12];
    (columns[1], columns[2]) = (trackml::TELLING[0], trackml::TELLING[1]);
    let mut index = 0;
    while index < 9 {
        columns[3 + index] = Column::required(FRAME[index / 3][index % 3], Kind::FLOAT);
        index += 1;
    }
    columns
};
const LINKS: &[Column] = &[MEASUREMENTS[0], Column::required("hit_id", Kind::Integer)];
/// A particle's collision, secondary vertex, number, generation and sub-particle.
const BARCODE: &[Column; 5] = &[
    Column::required("particle_id_pv", Kind::Integer),
    Column::required("particle_id_sv", Kind::Integer),
    Column::required("particle_id_part", Kind::Integer),
    Column::required("particle_id_gen", Kind::Integer),
    Column::required("particle_id_subpart", Kind::Integer),
];
const PARTICLES: &[Column] = &{
    let ([a, b, c, d, e], [vx, vy, vz, px, py, pz, q]) = (*BARCODE, KINEMATICS);
    [a, b, c, d, e, vx, vy, vz, px, py, pz, q]
};

/// A table of modules, and the row of each.
pub(super) struct Modules {
    table: Table,
    rows: HashMap<i64, usize>,
}

/// The table that the last event used, since a folder's events share one.
#[derive(Clone, Default)]
pub(super) struct SharedModules(Arc<Mutex<Option<Arc<Modules>>>>);

impl SharedModules {
    fn of(&self, path: PathBuf) -> Result<Arc<Modules>> {
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(modules) = last().clone().filter(|it| it.table.path() == path) {
            return Ok(modules);
        }
        let table = Table::read(path, MODULES, MAX_ROWS)?;
        let rows = table.integers("geometry_id").iter().copied().zip(0..).collect();
        Ok(last().insert(Arc::new(Modules { table, rows })).clone())
    }
}

pub(super) fn read(path: &Path, modules: &SharedModules, lookup: &Lookup) -> Result<EventRecord> {
    let missing = || {
        Error::new(
            path,
            "there is no table called detectors beside it, which has the modules' places",
        )
    };
    let modules = modules.of(path
        .parent()
        .and_then(|folder| table_called(folder, "detectors"))
        .ok_or_else(missing)?)?;
    let table = Table::read(path, lookup.wants(MEASUREMENTS), MAX_ROWS)?;
    let frame = FRAME.map(|names| names.map(|name| modules.table.floats(name)));
    let [local, variances] = [["local0", "local1"], ["var_local0", "var_local1"]]
        .map(|names| names.map(|name| table.floats(name)));
    let (mut hits, mut planes) = (Hits::default(), Vec::with_capacity(table.len()));
    for (row, id) in table.integers("geometry_id").iter().enumerate() {
        let module = *modules.rows.get(id).ok_or_else(|| {
            table.fault(row, format!("the table of detectors has no module {id}"))
        })?;
        let [centre, u, v] = frame.map(|columns| columns.map(|column| column.at(module)));
        let sigmas = variances.map(|variance| (variance.at(row).sqrt() / 10.0) as f32);
        if !sigmas.iter().all(|it| it.is_finite() && *it > 0.0) {
            return Err(table.fault(
                row,
                "the finder needs both local coordinates, each with a positive variance",
            ));
        }
        let position = [0, 1, 2]
            .map(|axis| centre[axis] + local[0].at(row) * u[axis] + local[1].at(row) * v[axis]);
        hits.push(layer_id(&modules.table, module)?, position.map(|it| (it / 10.0) as f32));
        planes.push(Plane::new([u, v].map(|axis| axis.map(|it| it as f32)), sigmas));
    }
    let mut record = record_of(&table, "measurement_id", hits);
    let positions =
        record.positions_by_id().map_err(|(row, reason)| Error::new(path, reason).at_row(row))?;
    record.extra.planes = planes;
    if let (Some(links), Some(true_hits)) =
        (part_beside(path, "measurement-simhit-map"), part_beside(path, "hits"))
    {
        let particles =
            part_beside(path, "particles_simulated").or_else(|| part_beside(path, "particles"));
        record.extra.truth = Some(read_truth(&links, &true_hits, particles, &positions)?);
    }
    Ok(record)
}

fn barcodes(table: &Table) -> impl Fn(usize) -> [i64; 5] {
    let columns = BARCODE.map(|column| table.integers(column.name()));
    move |row| columns.map(|column| column[row])
}

/// A measurement of several true hits belongs to the first.
fn read_truth(
    links: &Path,
    true_hits: &Path,
    particles: Option<PathBuf>,
    positions: &HashMap<i64, u32>,
) -> Result<Truth> {
    let (links, true_hits) =
        (Table::read(links, LINKS, MAX_ROWS)?, Table::read(true_hits, &BARCODE[..], MAX_ROWS)?);
    let mut truth = Truth {
        owners: vec![-1; positions.len()],
        weights: Vec::new(),
        particles: BTreeMap::new(),
    };
    let mut numbers = HashMap::new();
    let mut number_of = |barcode: [i64; 5]| {
        let next = numbers.len() as i64;
        *numbers.entry(barcode).or_insert(next)
    };
    let barcode = barcodes(&true_hits);
    for (row, (id, &hit)) in
        links.integers("measurement_id").iter().zip(links.integers("hit_id")).enumerate().rev()
    {
        let known =
            positions.get(id).zip(usize::try_from(hit).ok().filter(|&hit| hit < true_hits.len()));
        let (&position, hit) = known.ok_or_else(|| {
            links.fault(row, format!("the event has no measurement {id}, or no true hit {hit}"))
        })?;
        truth.owners[position as usize] = number_of(barcode(hit));
    }
    if let Some(table) =
        &particles.map(|path| Table::read(path, PARTICLES, MAX_ROWS)).transpose()?
    {
        for (row, barcode @ [collision, vertex, _, generation, _]) in
            (0..table.len()).map(barcodes(table)).enumerate()
        {
            truth.particles.insert(
                number_of(barcode),
                particle(table, row, collision, vertex == 0 && generation == 0),
            );
        }
    }
    Ok(truth)
}
