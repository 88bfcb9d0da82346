//! A table with a row for each hit.

use std::collections::BTreeMap;
use std::path::Path;

use hitcube_stages::tracks::{Event, Plane, Tracker};
use hitcube_truth::Hits;
use hitcube_truth::tracks::{Particle, Truth};

use super::trackml::MAX_ROWS;
use super::{EventRecord, Extra};
use crate::LengthUnit;
use crate::error::{Error, Result};
use crate::events::{
    EVENT_COLUMN, EventsOfFile, HIT_ID_COLUMN, Owners, PARTICLE_COLUMNS, RUN_COLUMN, Record,
    TableEvents, event_rows,
};
use crate::folder::table_called;
use crate::input::name_of;
use crate::table::{
    Column, Fallback, Kind, Rows, Table, TableSource, TableWriter, Wanted, in_unit,
};

const COLUMNS: &[Column; 21] = &[
    EVENT_COLUMN,
    Column::required("layer", Kind::Integer),
    Column::required("gx>x", Kind::CM).asked_for_as("x"),
    Column::required("gy>y", Kind::CM).asked_for_as("y"),
    Column::required("gz>z", Kind::CM).asked_for_as("z"),
    HIT_ID_COLUMN,
    PARTICLE_COLUMNS[0],
    PARTICLE_COLUMNS[1],
    RUN_COLUMN,
    Column::optional("particle_pt>pt", Kind::RealOrBlank("GeV")),
    Column::optional("particle_eta", Kind::RealOrBlank("")),
    Column::optional("particle_phi", Kind::RealOrBlank("rad")),
    Column::optional("particle_charge", Kind::RealOrBlank("")),
    Column::optional("particle_vx", Kind::RealOrBlank("cm")),
    Column::optional("particle_vy", Kind::RealOrBlank("cm")),
    Column::optional("particle_vz", Kind::RealOrBlank("cm")),
    Column::optional("collision", Kind::RealOrBlank("")),
    Column::optional("particle_kind", Kind::RealOrBlank("")),
    Column::optional("weight", Kind::RealOrBlank("")),
    Column::optional("sigma_u", Kind::CM).or_else(&Fallback::ERRORS),
    Column::optional("sigma_v", Kind::CM),
];
const STACKED: &[Column] = &{
    let mut columns = *COLUMNS;
    columns[1] = Column::required("detid", Kind::Integer);
    columns
};
/// The position of the first column of [`Owners::floats`].
const FIRST_FLOAT: usize = 9;
/// The `kind` of a particle that is no primary.
const SECONDARY: f64 = 1.0;
/// The floats come first, in the order of the hits' table.
const PARTICLES: &[Column] = &[
    Column::required("pt", Kind::RealOrBlank("GeV")),
    Column::optional("eta", Kind::RealOrBlank("")),
    Column::optional("phi", Kind::RealOrBlank("rad")),
    Column::optional("charge", Kind::RealOrBlank("")),
    Column::optional("vx", Kind::RealOrBlank("cm")),
    Column::optional("vy", Kind::RealOrBlank("cm")),
    Column::optional("vz", Kind::RealOrBlank("cm")),
    Column::optional("collision", Kind::RealOrBlank("")),
    Column::optional("kind", Kind::RealOrBlank("")),
    Column::optional("particle|particle_id", Kind::Integer),
];

pub(super) fn columns(are_stacked: bool, unit: Option<LengthUnit>) -> &'static [Column] {
    if are_stacked { in_unit!(STACKED, unit) } else { in_unit!(COLUMNS, unit) }
}

pub(super) fn open(
    source: TableSource,
    wanted: &Wanted,
    unit: Option<LengthUnit>,
) -> Result<EventsOfFile<Extra>> {
    let events = TableEvents::open(source, wanted)?;
    Ok(Box::new(events.map(move |record| with_extra(record?, unit))))
}

/// `value` gives the float at a position in [`PARTICLES`], if it is known.
fn particle(value: impl Fn(usize) -> Option<f64>) -> Particle {
    let [pt, eta, phi, charge, x, y, z, collision, kind] =
        std::array::from_fn(|column| value(column).unwrap_or(f64::NAN));
    Particle {
        pt,
        eta,
        phi,
        charge,
        vertex: [x, y, z],
        collision: (collision >= 0.0).then_some(collision as i64),
        is_primary: kind != SECONDARY,
    }
}

/// For a table called `hits`, the particles of the one called `particles` beside it, by their
/// numbers or else their rows.
fn particles_beside(path: &Path, unit: Option<LengthUnit>) -> Result<BTreeMap<i64, Particle>> {
    let folder = path.parent().filter(|_| name_of(path).starts_with("hits."));
    let Some(path) = folder.and_then(|it| table_called(it, "particles")) else {
        return Ok(BTreeMap::new());
    };
    let table = Table::read(path, in_unit!(PARTICLES, unit), MAX_ROWS)?;
    let (floats, numbers) = (
        PARTICLES.iter().map(|it| table.floats(it.name())).collect::<Vec<_>>(),
        table.integers("particle"),
    );
    let at = |row: usize| particle(|column| floats[column].get(row));
    Ok((0..table.len())
        .map(|row| (numbers.get(row).copied().unwrap_or(row as i64), at(row)))
        .collect())
}

fn with_extra(mut record: Record<Owners>, unit: Option<LengthUnit>) -> Result<EventRecord> {
    let Owners { particles: owners, mut floats } = std::mem::take(&mut record.extra);
    floats.resize(COLUMNS.len() - FIRST_FLOAT, Vec::new());
    let [of_particle @ .., weights, sigma_u, sigma_v] = &floats[..] else {
        unreachable!("there are more columns")
    };
    let refuse = |reason: String| Error::new(&record.path, reason).of_event(record.id);
    if sigma_u.len() != sigma_v.len() {
        return Err(refuse("give both sigma_u and sigma_v, or neither".into()));
    }
    let plane = |(hit, (&u, &v)): (usize, (&f64, &f64))| match [u as f32, v as f32] {
        sigmas if sigmas.iter().all(|it| it.is_finite() && *it > 0.0) => {
            Ok(Plane::new([[0.0; 3]; 2], sigmas))
        }
        _ => Err(refuse(format!(
            "{}: sigma_u and sigma_v are {u} and {v}, and must be positive",
            record.place(hit)
        ))
        .at_row(hit)),
    };
    let planes = sigma_u.iter().zip(sigma_v).enumerate().map(plane).collect::<Result<_>>()?;
    let mut truth = Truth {
        weights: weights.iter().map(|weight| weight.max(0.0)).collect(),
        ..Truth::default()
    };
    if record.id.is_none() && !owners.is_empty() {
        truth.particles =
            particles_beside(&record.path, unit).map_err(|error| error.of_event(None))?;
    }
    for (hit, &owner) in owners.iter().enumerate().filter(|(_, owner)| **owner >= 0) {
        truth
            .particles
            .entry(owner)
            .or_insert_with(|| particle(|column| of_particle[column].get(hit).copied()));
    }
    let truth = owners.iter().any(|&owner| owner >= 0).then_some(Truth { owners, ..truth });
    Ok(record.with(Extra { truth, planes }))
}

fn rows(number: i64, event: Event<'_>, truth: &Truth) -> Rows {
    let particles: Vec<Particle> = truth
        .owners
        .iter()
        .map(|owner| truth.particles.get(owner).copied().unwrap_or(Particle::UNKNOWN))
        .collect();
    let values = |it: &Particle| {
        [it.pt, it.eta, it.phi, it.charge, it.vertex[0], it.vertex[1], it.vertex[2]]
    };
    let mut rows = event_rows(number, "layer", event);
    rows.integers("particle", truth.owners.iter().copied());
    for (index, column) in COLUMNS[FIRST_FLOAT..][..7].iter().enumerate() {
        rows.floats(column.name(), particles.iter().map(|it| values(it)[index] as f32));
    }
    rows.integers("collision", particles.iter().map(|it| it.collision.unwrap_or(-1)));
    rows.integers("particle_kind", particles.iter().map(|it| (!it.is_primary).into()));
    rows.floats("weight", truth.weights.iter().map(|&weight| weight as f32));
    rows
}

/// Starts a table of simulated hits at `path`.
pub fn create_hits(path: &Path) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, Hits::default().event(), &Truth::default()))
}

/// Adds the event `number` of `tracker` to it.
pub fn write_hits(
    table: &mut TableWriter,
    number: i64,
    tracker: &Tracker,
    event: Event<'_>,
    truth: &Truth,
) -> Result<()> {
    let ids: Vec<u32> =
        event.sensor().iter().map(|&layer| tracker.layers()[layer as usize].id).collect();
    let event =
        Event::new(&ids, event.x(), event.y(), event.z()).expect("there is an id for each hit");
    table.add(&rows(number, event, truth))
}
