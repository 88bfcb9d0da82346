//! Events in any of the stage's formats, checked against a tracker.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use hitcube_stages::doublets::{Event, Geometry};
use hitcube_stages::tracks::{Events, Measurements, Plane, Tracker};
use hitcube_truth::tracks::Truth;

use super::{acts, field_map, plain, trackml};
use crate::error::{Error, InFile, Result};
use crate::events::{EventsOfFile, Reader, Record};
use crate::folder::{Listing, TABLE_EXTENSIONS, expand_folders, table_called};
use crate::input::name_of;
use crate::table::{ColumnMap, Frame, Roles, TableSource, Wanted};
use crate::{LengthUnit, Lookup, Message, doublets};

/// What follows an event's name in those of its files. A folder's events are in the first that it has.
const HITS_PARTS: [&str; 2] = ["measurements", "hits"];
const OTHER_PARTS: [&str; 6] =
    ["truth", "labels", "particles", "particles_simulated", "hits", "measurement-simhit-map"];
const SHARED_TABLES: [&str; 2] = ["detectors", "particles"];
/// A hit is far from its layer beyond this many cm, plus this share of its distance from the axis.
const FAR: [f64; 2] = [0.3, 0.03];
/// The fewest hits by which an event is judged to be in another unit or tracker.
const TELLING_HITS: usize = 10;

/// What an event has beside its hits.
#[derive(Debug, Clone, Default)]
pub struct Extra {
    /// Its truth, if the files have any.
    pub truth: Option<Truth>,
    /// Each hit's plane and errors, or none.
    pub(super) planes: Vec<Plane>,
}

/// One event, in the order of its hits' ids.
pub type EventRecord = Record<Extra>;
/// Reads TrackML's files, ACTS's, and plain tables.
pub type EventReader = Reader<Extra>;

/// What the hits' sensors refer to.
pub enum Layers<'a> {
    /// The position of each layer's id, and the tracker if its layers have their places.
    Ids(&'a HashMap<u32, u32>, Option<&'a Tracker>),
    /// Modules of stacked sensors.
    Stacked(&'a Geometry),
}

/// The name of the event that the file at `path` is a part of, as in `event000001000-hits.csv`.
fn event_name(path: &Path) -> Option<String> {
    let name = name_of(path);
    HITS_PARTS.iter().find_map(|part| Some(name.split_once(&format!("-{part}."))?.0.to_owned()))
}

/// The number in that name.
pub(super) fn event_number(path: &Path) -> Option<i64> {
    event_name(path)?.strip_prefix("event")?.parse().ok()
}

/// Another `part` of the same event.
pub(super) fn part_beside(path: &Path, part: &str) -> Option<PathBuf> {
    table_called(path.parent()?, &format!("{}-{part}", event_name(path)?))
}

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    let formats = [
        plain::columns(false, None),
        plain::columns(true, None),
        trackml::HITS,
        acts::MEASUREMENTS,
    ];
    let others = [doublets::MODULE_ROLES, field_map::ROLES];
    Lookup::new(map, &[&formats.map(|columns| ("", columns))[..], &others].concat())
}

/// How events are read.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// Whether hits are in stacked sensors, and so have a detId and no layer.
    pub are_stacked: bool,
    /// That of a plain table's lengths, if it is not cm.
    pub unit: Option<LengthUnit>,
    /// How a table's columns are found.
    pub lookup: Lookup,
}

/// An event that is read only when its turn comes, so that memory stays flat.
fn lazily(
    id: Option<i64>,
    read: impl FnOnce() -> Result<EventRecord> + Send + 'static,
) -> EventsOfFile<Extra> {
    Box::new(std::iter::once_with(move || {
        read().map(|record| Record { id, ..record }).map_err(|error| error.of_event(id))
    }))
}

impl Reading {
    fn plain(&self, are_stacked: bool) -> Wanted {
        self.lookup.wants(plain::columns(are_stacked, self.unit))
    }

    /// The stage's columns among the `names` of a `table` on a device.
    pub fn roles(&self, table: &str, names: &[String]) -> Result<Roles> {
        Roles::find(table, names, &self.plain(self.are_stacked))
    }

    /// Knows a table's format by its columns.
    fn open(
        &self,
        source: TableSource,
        modules: &acts::SharedModules,
    ) -> Result<EventsOfFile<Extra>> {
        let (source, lookup) = (source.rereadable()?, self.lookup.clone());
        let path = source.clone().into_file();
        let id = path.as_deref().and_then(event_number);
        let open_plain = || plain::open(source.clone(), &self.plain(self.are_stacked), self.unit);
        if self.are_stacked || source.has(&self.plain(false)) {
            return open_plain();
        }
        if source.has(&lookup.wants(trackml::TELLING)) {
            return Ok(lazily(id, move || trackml::read(source, &lookup)));
        }
        match path {
            Some(path) if source.has(&lookup.wants(acts::TELLING)) => {
                let modules = modules.clone();
                Ok(lazily(id, move || acts::read(&path, &modules, &lookup)))
            }
            _ => open_plain().map_err(|error| {
                if path.is_some_and(|it| {
                    part_beside(&it, HITS_PARTS[0]).is_some_and(|other| other != it)
                }) {
                    error.with_hint("of an event from ACTS, name the -measurements file")
                } else if source.has(&self.plain(true)) {
                    error.with_hint("hits with a detid need ").option("geometry")
                } else {
                    error
                }
            }),
        }
    }
}

/// Picks one file of each event in a folder. Its other parts, and the tables that events share, are known.
fn choose_events(listing: &mut Listing) {
    let is_part = |file: &Path, part| format!("-{}", name_of(file)).contains(&format!("-{part}"));
    if HITS_PARTS.iter().any(|part| listing.prefer(|file| is_part(file, part))) {
        let events: HashSet<String> =
            listing.files.iter().filter_map(|it| event_name(it)).collect();
        listing.others.retain(|other| {
            let name = name_of(other);
            !name.match_indices('-').any(|(at, _)| events.contains(&name[..at]))
                && !SHARED_TABLES.iter().any(|stem| name.starts_with(&format!("{stem}.")))
        });
    }
}

impl EventReader {
    /// A reader of the files in `paths`, and of the events in its folders.
    pub fn new(paths: &[PathBuf], reading: Reading) -> Result<Self> {
        let files = expand_folders(paths, TABLE_EXTENSIONS, &reading.lookup, choose_events)?;
        let modules = acts::SharedModules::default();
        Ok(Self::over(files, move |path| reading.open(path.into(), &modules)))
    }

    /// A reader of a table in memory.
    pub fn of_frame(frame: Frame, reading: Reading) -> Result<Self> {
        reading
            .open(TableSource::Frame(frame), &acts::SharedModules::default())
            .map(Self::of_events)
    }

    /// The other files of its events, which may be read too.
    pub fn other_files(&self) -> Vec<PathBuf> {
        let of_event = |path: &PathBuf| {
            let shared = SHARED_TABLES.map(|stem| table_called(path.parent()?, stem));
            OTHER_PARTS.map(|part| part_beside(path, part)).into_iter().chain(shared).flatten()
        };
        self.files().iter().flat_map(of_event).collect()
    }

    /// The next event, as the stage takes it.
    pub fn next_event_in(&mut self, layers: &Layers) -> Result<Option<EventRecord>> {
        self.next_checked(|record| {
            match layers {
                Layers::Ids(positions, tracker) => record.place_on(positions, *tracker)?,
                Layers::Stacked(geometry) => {
                    let checked = geometry.check(record.hits.event(), |hit| record.place(hit));
                    checked.map_err(|cause| Error::of_stage(&record.path, &cause))?;
                }
            }
            record.sort_by_id();
            Ok(())
        })
    }
}

/// Each hit's sensor and position.
fn hits_of(event: Event<'_>) -> impl ExactSizeIterator<Item = (u32, [f32; 3])> {
    let axes = event.x().iter().zip(event.y()).zip(event.z());
    event.sensor().iter().zip(axes).map(|(&sensor, ((&x, &y), &z))| (sensor, [x, y, z]))
}

impl EventRecord {
    /// Turns the ids of the hits' layers into their `positions`, and checks the hits.
    fn place_on(&mut self, positions: &HashMap<u32, u32>, tracker: Option<&Tracker>) -> Result<()> {
        let (event, mut layers) = (self.hits.event(), Vec::with_capacity(self.hits.event().len()));
        for run in event.sensor().chunk_by(u32::eq) {
            let (hit, id) = (layers.len(), run[0]);
            let unknown = || {
                let place = self.place(hit);
                let reason = format!("{place}: the detector has no layer {id}; name yours with ");
                Error::new(&self.path, reason).option("detector").at_row(hit)
            };
            layers.resize(hit + run.len(), *positions.get(&id).ok_or_else(unknown)?);
        }
        self.hits = layers.into_iter().zip(hits_of(event).map(|(_, at)| at)).collect();
        Measurements::check(self.hits.event(), positions.len(), |hit| self.place(hit))
            .map_err(|cause| Error::of_stage(&self.path, &cause))?;
        let (count, far) =
            (self.hits.event().len(), tracker.map_or(0, |tracker| self.far_hits(tracker)));
        if count >= TELLING_HITS && 2 * far > count {
            let reason = format!(
                "{far} of {count} hits lie far from their layers; x, y and z must be in cm, or in TrackML's files in mm, unless "
            );
            return Err(Error::new(&self.path, reason)
                .option("length_unit")
                .text(" says otherwise, and ")
                .option("detector")
                .text(" describes the layers"));
        }
        Ok(())
    }

    /// The number of hits that lie far from their layer in `tracker`.
    pub fn far_hits(&self, tracker: &Tracker) -> usize {
        let is_far = |&(layer, position): &(u32, [f32; 3])| {
            let [x, y, z] = position.map(f64::from);
            let r = (x * x + y * y).sqrt();
            tracker.layers()[layer as usize].surface.distance(r, z) > FAR[0] + FAR[1] * r
        };
        hits_of(self.hits.event()).filter(is_far).count()
    }

    /// The stage breaks ties between coincident hits by their order, which must not be the rows'.
    fn sort_by_id(&mut self) {
        let Some(ids) = self.hit_ids.as_mut().filter(|ids| !ids.is_sorted()) else { return };
        let mut order: Vec<usize> = (0..ids.len()).collect();
        order.sort_unstable_by_key(|&hit| ids[hit]);
        fn reorder<T: Copy>(values: &mut Vec<T>, order: &[usize]) {
            *values = order.iter().filter_map(|&hit| values.get(hit).copied()).collect();
        }
        reorder(ids, &order);
        reorder(&mut self.extra.planes, &order);
        if let Some((_, places)) = &mut self.places {
            reorder(places, &order);
        }
        if let Some(truth) = &mut self.extra.truth {
            reorder(&mut truth.owners, &order);
            reorder(&mut truth.weights, &order);
        }
        let hits: Vec<_> = hits_of(self.hits.event()).collect();
        self.hits = order.iter().map(|&hit| hits[hit]).collect();
    }

    /// The stage's input of `records`.
    pub fn join(records: &[Self], tracker: &Tracker) -> Result<Measurements> {
        let hits = Measurements::from(
            records.iter().map(|record| record.hits.event()).collect::<Events>(),
        );
        let Some(first) = records.iter().find(|record| !record.extra.planes.is_empty()) else {
            return Ok(hits);
        };
        let mut planes = Vec::with_capacity(hits.events().hit_count());
        for record in records {
            planes.extend_from_slice(&record.extra.planes);
            let usual = |&layer: &u32| {
                Plane::new(
                    [[0.0; 3]; 2],
                    tracker.layers()[layer as usize].sigmas().map(|it| it as f32),
                )
            };
            planes.extend(
                record.hits.event().sensor()[record.extra.planes.len()..].iter().map(usual),
            );
        }
        hits.with_planes(planes).in_file(&first.path)
    }
}
