//! Opening a file of events, whatever its format.

use std::path::{Path, PathBuf};

use hitcube_truth::matching::Kinematics;
use hitcube_truth::triplets::Particle;

use super::{EventRecord, Extra, binary, json};
use crate::error::{Error, InFile, Result};
use crate::events::{
    EVENT_COLUMN, EVENT_NAMES, EventsOfFile, FrameEvents, HIT_ID_COLUMN, Owners, PARTICLE_COLUMNS,
    RUN_COLUMN, Reader, Record, Sensors, TableEvents,
};
use crate::folder::expand_folders;
use crate::format::Format;
use crate::input::Input;
use crate::table::{
    Column, ColumnMap, Fallback, Frame, Kind, Roles, TableReader, TableSource, Wanted, in_unit,
};
use crate::{LengthUnit, Lookup, Message};

const EXTENSIONS: &[&str] = &["json", "dat", "csv", "tsv", "parquet"];
/// The limit on a file of one event, after decompression.
const EVENT_LIMIT_MIB: usize = 64;

const COLUMNS: &[Column] = &[
    Column::required(EVENT_NAMES, Kind::Integer).grouping().or_else(&Fallback::EVENT),
    Column::required("module", Kind::Integer),
    Column::required("x", Kind::MM),
    Column::required("y", Kind::MM),
    Column::required("z", Kind::MM),
    HIT_ID_COLUMN,
    PARTICLE_COLUMNS[0],
    PARTICLE_COLUMNS[1],
    RUN_COLUMN,
    Column::optional("particle_pt", Kind::RealOrBlank("GeV")),
    Column::optional("particle_eta", Kind::RealOrBlank("")),
    Column::optional("particle_phi", Kind::RealOrBlank("rad")),
    Column::optional("particle_charge", Kind::RealOrBlank("")),
    Column::optional("sigma_x", Kind::RealOrBlank("mm")).or_else(&Fallback::ERRORS),
    Column::optional("sigma_y", Kind::RealOrBlank("mm")),
    Column::optional("time|t", Kind::RealOrBlank("ns")).or_else(&Fallback::TIME),
];
/// A program hands over one event at a time, but a file without `event` is more likely a mistake.
const COLUMNS_IN_MEMORY: &[Column] = &{
    let mut all = *COLUMNS.first_chunk::<{ COLUMNS.len() }>().unwrap();
    all[0] = EVENT_COLUMN;
    all
};
/// The number of the floats after the run, and of the last of them, which only a copy of a
/// table in memory can hold.
const FLOATS: usize = 7;
const DETAILS: usize = 3;
/// The steps of an event's times may be this share of the window.
const COARSEST_TIME: f64 = 1.0 / 16.0;

/// How events are read.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// That of a table's lengths, if it is not mm.
    pub unit: Option<LengthUnit>,
    /// That of the search. Without one, times are not read.
    pub time_window: Option<f32>,
    /// How a table's columns are found.
    pub lookup: Lookup,
}

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    Lookup::new(map, &[("", COLUMNS)])
}

/// Reads binary events, both kinds of JSON event, and tables.
pub type EventReader = Reader<Extra>;

impl EventReader {
    /// A reader of the files in `paths`, and of those in its folders.
    pub fn new(paths: &[PathBuf], reading: Reading) -> Result<Self> {
        let files = expand_folders(paths, EXTENSIONS, &reading.lookup, |_| ())?;
        Ok(Self::over(files, move |path| reading.open(path)))
    }

    /// A reader of a table in memory. Unlike [`Reading::frame_events`] it copies the hits, and reads their truth.
    pub fn of_frame(frame: Frame, reading: Reading) -> Result<Self> {
        Ok(Self::of_events(
            reading.of_table(TableEvents::open(TableSource::Frame(frame), &reading.columns())?),
        ))
    }
}

impl Reading {
    fn needed(&self, all: &'static [Column]) -> Wanted {
        self.lookup.wants(&all[..all.len() - usize::from(self.time_window.is_none())])
    }

    fn columns(&self) -> Wanted {
        self.needed(in_unit!(COLUMNS_IN_MEMORY, self.unit))
    }

    /// The stage's columns among the `names` of a `table` on a device.
    pub fn roles(&self, table: &str, names: &[String]) -> Result<Roles> {
        Roles::find(table, names, &self.columns())
    }

    /// Whether [`Reading::frame_events`] gives all of `frame` that the stage needs.
    pub fn can_lend(&self, frame: &Frame) -> bool {
        let positions = frame.positions(&self.columns().quiet().lenient());
        positions.is_ok_and(|all| all[COLUMNS.len() - DETAILS..].iter().all(Option::is_none))
    }

    /// The events of a table in memory. The stage checks them on the host, before it copies them.
    pub fn frame_events(&self, frame: &Frame) -> Result<FrameEvents> {
        FrameEvents::new(frame, self.columns(), Sensors::Copied)
    }

    fn open(&self, path: &Path) -> Result<EventsOfFile<Extra>> {
        let record = match Input::open(path)?.identify()? {
            (Format::BinaryEvent, input) => binary::parse(&input.read_all(EVENT_LIMIT_MIB)?),
            (Format::Json, input) => json::parse(&input.read_all(EVENT_LIMIT_MIB)?, self),
            table => {
                let wanted = &self.needed(in_unit!(COLUMNS, self.unit));
                return Ok(
                    self.of_table(TableEvents::over(TableReader::new(table, wanted)?, wanted)?)
                );
            }
        };
        Ok(Box::new(std::iter::once(Ok(EventRecord {
            path: path.to_owned(),
            ..record.in_file(path)?
        }))))
    }

    fn of_table(&self, events: TableEvents) -> EventsOfFile<Extra> {
        let reading = self.clone();
        Box::new(events.map(move |record| reading.with_extra(record?)))
    }

    fn with_extra(&self, mut record: Record<Owners>) -> Result<EventRecord> {
        let Owners { particles: owners, mut floats } = std::mem::take(&mut record.extra);
        floats.resize(FLOATS, Vec::new());
        let [kinematics @ .., sigma_x, sigma_y, time] = &floats[..] else {
            unreachable!("there are more columns")
        };
        let refuse = |reason: String| Error::new(&record.path, reason).of_event(record.id);
        if sigma_x.len() != sigma_y.len() {
            return Err(Error::new(&record.path, "give both sigma_x and sigma_y, or neither"));
        }
        let errors = (!sigma_x.is_empty())
            .then(|| [sigma_x, sigma_y].map(|all| all.iter().map(|&it| it as f32).collect()));
        let time = self.times(time).map_err(refuse)?;
        record.hits = record.hits.with_details(time, errors);
        let particles = (!owners.is_empty()).then(|| particles(&owners, kinematics));
        Ok(record.with(Extra { module_z: None, particles }))
    }

    /// An event's `times`, if it has any, from the first of them, so that they fit an `f32`.
    pub(super) fn times(&self, times: &[f64]) -> std::result::Result<Option<Vec<f32>>, String> {
        let Some(window) = self.time_window.filter(|_| !times.is_empty()) else { return Ok(None) };
        let [first, last] =
            [f64::min, f64::max].map(|pick| times.iter().copied().fold(f64::NAN, pick));
        let step = (first.abs().max(last.abs()) * f64::EPSILON)
            .max((last - first) * f64::from(f32::EPSILON));
        if step > COARSEST_TIME * f64::from(window) {
            return Err(format!(
                "the event's times run from {first:e} to {last:e} ns, which leaves too few digits for a window of {window} ns; count them from the event, and cut long events up"
            ));
        }
        Ok(Some(times.iter().map(|time| (time - first) as f32).collect()))
    }
}

/// Makes particles of the hits' `owners`, with the `kinematics` of their first hits.
fn particles(owners: &[i64], kinematics: &[Vec<f64>]) -> Vec<Particle> {
    let mut owned: Vec<(i64, u32)> =
        owners.iter().copied().zip(0..).filter(|&(id, _)| id >= 0).collect();
    // One number compares far quicker than a tuple.
    owned.sort_unstable_by_key(|&(id, position)| (id as u128) << 32 | u128::from(position));
    let particle = |hits: &[(i64, u32)]| Particle {
        id: hits[0].0,
        kinematics: Kinematics::of(std::array::from_fn(|it| {
            kinematics[it].get(hits[0].1 as usize).copied().unwrap_or(f64::NAN)
        })),
        has_velo: hits.len() >= 3,
        hits: hits.iter().map(|&(_, position)| position).collect(),
        ..Particle::default()
    };
    owned.chunk_by(|a, b| a.0 == b.0).map(particle).collect()
}
