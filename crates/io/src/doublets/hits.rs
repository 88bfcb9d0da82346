//! Tables of hits, with their truth.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hitcube_stages::doublets::{Event, Geometry};
use hitcube_truth::Hits;
use hitcube_truth::doublets::Truth;
use hitcube_truth::matching::Kinematics;

use crate::error::{Error, Result};
use crate::events::{
    self, EVENT_COLUMN, EventsOfFile, FrameEvents, HIT_ID_COLUMN, Owners, RUN_COLUMN, Reader,
    Record, Sensors, TableEvents, event_rows,
};
use crate::folder::{Listing, TABLE_EXTENSIONS, expand_folders, table_called};
use crate::input::name_of;
use crate::table::{
    Column, ColumnMap, Frame, Kind, Roles, Rows, Table, TableSource, TableWriter, in_unit,
};
use crate::{LengthUnit, Lookup, Message};

const COLUMNS: &[Column] = &[
    EVENT_COLUMN,
    Column::required("detid", Kind::Integer),
    Column::required("x", Kind::CM),
    Column::required("y", Kind::CM),
    Column::required("z", Kind::CM),
    HIT_ID_COLUMN,
    events::PARTICLE_COLUMNS[0],
    events::PARTICLE_COLUMNS[1],
    RUN_COLUMN,
    Column::optional("pt", Kind::RealOrBlank("GeV")),
];
const PARTICLE_COLUMNS: &[Column] = &[
    Column::required("pt", Kind::RealOrBlank("GeV")),
    Column::optional("eta", Kind::RealOrBlank("")).tolerant(),
    Column::optional("phi", Kind::RealOrBlank("rad")).tolerant(),
    Column::optional("charge", Kind::RealOrBlank("")).tolerant(),
    Column::optional("particle|particle_id", Kind::Integer),
];
const MAX_PARTICLES: usize = 20_000_000;

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    Lookup::new(map, &[("", COLUMNS), super::modules::ROLES])
}

/// The stage's columns among the `names` of a `table` on a device.
pub fn roles(table: &str, names: &[String], lookup: &Lookup) -> Result<Roles> {
    Roles::find(table, names, &lookup.wants(COLUMNS))
}

/// One event, with its truth where the table has that.
pub type EventRecord = Record<Option<Truth>>;
/// Reads tables of hits.
pub type EventReader = Reader<Option<Truth>>;

impl EventRecord {
    /// Checks the hits as the stage will, but with their place in the file in the message.
    pub fn check(&self, geometry: &Geometry) -> Result<()> {
        let checked = geometry.check(self.hits.event(), |hit| self.place(hit));
        checked.map_err(|cause| Error::of_stage(&self.path, &cause))
    }
}

impl EventReader {
    /// A reader of the files in `paths`, and of those in its folders. Of a folder with a table
    /// called `hits`, only the tables whose names start so are read.
    pub fn new(paths: &[PathBuf], unit: Option<LengthUnit>, lookup: &Lookup) -> Result<Self> {
        let choose = |listing: &mut Listing| {
            if listing.files.iter().any(|file| name_of(file).starts_with("hits.")) {
                listing.prefer(|file| name_of(file).starts_with("hits"));
                let is_known =
                    |name: &str| ["particles.", "modules."].iter().any(|it| name.starts_with(it));
                listing.others.retain(|other| !is_known(&name_of(other)));
            }
        };
        let (files, lookup) =
            (expand_folders(paths, TABLE_EXTENSIONS, lookup, choose)?, lookup.clone());
        Ok(Self::over(files, move |path| open(path, unit, &lookup)))
    }

    /// A reader of a table in memory. Unlike [`frame_events`] it copies the hits, and reads their truth.
    pub fn of_frame(frame: Frame, unit: Option<LengthUnit>, lookup: &Lookup) -> Result<Self> {
        let events =
            TableEvents::open(TableSource::Frame(frame), &lookup.wants(in_unit!(COLUMNS, unit)))?;
        Ok(Self::of_events(Box::new(events.map(|record| record.map(|it| with_truth(it, None))))))
    }

    /// The tables of particles that may be read beside the files.
    pub fn truth_files(&self) -> Vec<PathBuf> {
        self.files().iter().filter_map(|path| particles_beside(path)).collect()
    }
}

/// The events of a table in memory. The stage checks them on the device, after it has copied them.
pub fn frame_events(
    frame: &Frame,
    unit: Option<LengthUnit>,
    lookup: &Lookup,
) -> Result<FrameEvents> {
    FrameEvents::new(frame, lookup.wants(in_unit!(COLUMNS, unit)), Sensors::Lent)
}

/// For a table called `hits`, the one called `particles` in its folder.
fn particles_beside(path: &Path) -> Option<PathBuf> {
    table_called(path.parent().filter(|_| name_of(path).starts_with("hits."))?, "particles")
}

/// Each particle's exact pT and its kinematics.
struct Listed(HashMap<i64, f64>, Arc<HashMap<i64, Kinematics>>);

/// A particle is known by its number, or without such a column by its row.
fn read_particles(path: &Path) -> Result<Listed> {
    let table = Table::read(path, PARTICLE_COLUMNS, MAX_PARTICLES)?;
    let number = |row: usize| table.integers("particle").get(row).copied().unwrap_or(row as i64);
    let columns = Kinematics::NAMES.map(|name| table.floats(name));
    let kinematics =
        |row| Kinematics::of(columns.map(|column| column.get(row).unwrap_or(f64::NAN)));
    Ok(Listed(
        (0..table.len()).map(|row| (number(row), columns[0].at(row))).collect(),
        Arc::new((0..table.len()).map(|row| (number(row), kinematics(row))).collect()),
    ))
}

fn open(
    path: &Path,
    unit: Option<LengthUnit>,
    lookup: &Lookup,
) -> Result<EventsOfFile<Option<Truth>>> {
    let mut events =
        TableEvents::open(path.into(), &lookup.wants(in_unit!(COLUMNS, unit)))?.peekable();
    // This reads ahead while other files are being opened.
    let lacks_pt = events.peek().is_some_and(|first| {
        first.as_ref().is_ok_and(|it| {
            it.id.is_none() && it.extra.floats.iter().any(|pt| pt.len() < it.extra.particles.len())
        })
    });
    let particles = particles_beside(path).filter(|_| lacks_pt);
    let particles = particles.as_deref().map(read_particles).transpose()?;
    Ok(Box::new(events.map(move |record| record.map(|it| with_truth(it, particles.as_ref())))))
}

/// Makes truth of the hits' owners. `listed` are those of a table of particles.
fn with_truth(mut record: Record<Owners>, listed: Option<&Listed>) -> EventRecord {
    let Owners { particles: owners, mut floats } = std::mem::take(&mut record.extra);
    let mut pt = floats.pop().unwrap_or_default();
    if let Some(Listed(known, _)) = listed {
        pt = owners.iter().map(|owner| known.get(owner).copied().unwrap_or(f64::NAN)).collect();
    }
    pt.resize(owners.len(), f64::NAN);
    record.with(owners.iter().any(|&owner| owner >= 0).then_some(Truth {
        particles: owners,
        pt,
        listed: listed.map(|it| Arc::clone(&it.1)).unwrap_or_default(),
    }))
}

fn rows(number: i64, event: Event<'_>, truth: &Truth) -> Rows {
    let mut rows = event_rows(number, "detid", event);
    rows.integers("particle", truth.particles.iter().copied());
    rows.floats("pt", truth.pt.iter().map(|&pt| pt as f32));
    rows
}

/// Starts a table of simulated hits at `path`.
pub fn create_hits(path: &Path) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, Hits::default().event(), &Truth::default()))
}

/// Adds the event `number` to it.
pub fn write_hits(
    table: &mut TableWriter,
    number: i64,
    event: Event<'_>,
    truth: &Truth,
) -> Result<()> {
    table.add(&rows(number, event, truth))
}
