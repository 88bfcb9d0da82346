//! Events of the TrackML challenge. Their files are in mm.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hitcube_stages::fit::{Detector, Hit, Layer};
use hitcube_truth::fit::Truth;
use hitcube_truth::matching::{Kinematics, ParticleRow};

use super::sensors::{MODULE_KEYS, barrel_hits, tracker_hits};
use super::{HitNames, Input, MAX_ROWS, Owners, Tracks, group_rows};
use crate::counted;
use crate::error::{Error, Result};
use crate::events::EVENT_NAMES;
use crate::folder::{Listing, TABLE_EXTENSIONS, table_called};
use crate::input::{is_folder, is_standard_input, name_of};
use crate::lookup::{Lookup, TableRoles};
use crate::table::{Column, Kind, Table, TableSource};

pub(super) const HITS: &[Column] = &[
    Column::required("hit_id", Kind::Integer),
    Column::required("x", Kind::MM),
    Column::required("y", Kind::MM),
    Column::required("z", Kind::MM),
    MODULE_KEYS[0],
    MODULE_KEYS[1],
    MODULE_KEYS[2],
];
const TRUTH: &[Column] = &[
    HITS[0],
    Column::required("particle_id", Kind::Integer),
    Column::required("tx", Kind::MM),
    Column::required("ty", Kind::MM),
    Column::required("tz", Kind::MM),
    Column::required("tpx", Kind::Real("GeV")),
    Column::required("tpy", Kind::Real("GeV")),
    Column::required("tpz", Kind::Real("GeV")),
];
const PARTICLES: &[Column] = &[TRUTH[1], Column::required("q", Kind::FLOAT)];
const SUBMISSION: &[Column] = &[
    HITS[0],
    Column::required("track_id", Kind::Integer),
    Column::optional(EVENT_NAMES, Kind::Integer),
];

pub(super) const CANDIDATES: TableRoles = ("candidates", SUBMISSION);

/// Each barrel volume, with its layers' radii and its hits' standard deviations, in cm.
pub(super) const BARREL: [(i64, &[f64], [f64; 2]); 3] = [
    (8, &[3.2, 7.2, 11.6, 17.2], [4.5e-4, 17e-4]),
    (13, &[26.1, 36.1, 50.1, 66.1], [18e-4, 233e-4]),
    (17, &[82.1, 102.0], [37e-4, 0.2918]),
];
const THICKNESS: f64 = 0.015;
/// Below this cosine, a fit in a tracker may give its state in another frame than the hit's.
const TURNED_COSINE: f64 = 0.6;

/// Which candidates of an event to fit.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The table of modules, if it is not the one called `detectors` beside the event.
    pub modules: Option<TableSource>,
    /// A table of `hit_id` and `track_id`. Without it, each true particle is a candidate.
    pub candidates: Option<TableSource>,
    /// How many of the innermost layers to use, if not all.
    pub layers: Option<usize>,
    /// The fewest hits on those layers.
    pub min_hits: usize,
    /// The least true pT at the first hit, in GeV.
    pub min_pt: Option<f64>,
    /// The limit on the true |pz/pT| there.
    pub max_tgl: Option<f64>,
}

/// The files of one event.
#[derive(Debug, Clone)]
pub struct TrackMlEvent {
    hits: PathBuf,
    /// What the event's files' names start with.
    prefix: String,
}

/// The row of each value of `name`. A value that two rows have is an error.
fn rows_by(table: &Table, name: &str) -> Result<HashMap<i64, usize>> {
    let mut rows = HashMap::with_capacity(table.len());
    for (row, &id) in table.integers(name).iter().enumerate() {
        if rows.insert(id, row).is_some() {
            return Err(table.fault(row, format!("an earlier row has the same `{name}`, {id}")));
        }
    }
    Ok(rows)
}

impl TrackMlEvent {
    /// The field at the centre, in kilogauss. The files do not have it.
    pub const FIELD: f64 = 20.0;

    /// The ten barrel layers, with errors measured on one event and a thickness tuned on it.
    pub fn detector() -> Detector {
        let layers = BARREL.iter().flat_map(|&(_, radii, resolution)| {
            radii.iter().map(move |&radius| {
                let mut layer = Layer::new(radius, THICKNESS);
                layer.resolution = Some(resolution);
                layer
            })
        });
        Detector::new(layers.collect(), None).expect("the layers are in order")
    }

    /// The event that `path` names: by its table of hits, by what its files' names start
    /// with, or by a folder that has no other.
    pub(super) fn find(path: &Path, lookup: &Lookup) -> Result<Option<Self>> {
        let event = |hits: PathBuf| {
            let name = name_of(&hits);
            let prefix =
                name.split_once("-hits.").or(name.split_once('.')).map_or(&*name, |it| it.0);
            Self { prefix: prefix.into(), hits }
        };
        if !path.exists() && !is_standard_input(path) {
            return Ok(path
                .parent()
                .and_then(|it| table_called(it, &format!("{}-hits", name_of(path))))
                .map(event));
        } else if !is_folder(path) {
            let has = |columns| TableSource::from(path).has(&lookup.wants(columns));
            return Ok((has(&MODULE_KEYS) && !has(&super::lists::COLUMNS[..2]))
                .then(|| event(path.into())));
        }
        let files = Listing::of(path, TABLE_EXTENSIONS)?.files.into_iter();
        let mut events: Vec<Self> =
            files.filter(|it| name_of(it).contains("-hits.")).map(event).collect();
        if events.len() > 1 {
            return Err(Error::new(
                path,
                format!(
                    "the folder has {} TrackML events; name one, such as {}",
                    events.len(),
                    events[0].hits.display()
                ),
            ));
        }
        Ok(events.pop())
    }

    fn number(&self) -> Option<i64> {
        self.prefix.trim_start_matches("event").parse().ok()
    }

    fn beside(&self, stem: &str) -> Option<PathBuf> {
        table_called(self.hits.parent()?, stem)
    }

    pub(super) fn read(
        &self,
        detector: &Detector,
        selection: &Selection,
        lookup: &Lookup,
    ) -> Result<Input> {
        let refuse = |reason: &str| Error::new(&self.hits, reason);
        let modules =
            selection.modules.clone().or_else(|| self.beside("detectors").map(TableSource::File));
        let table = Table::read(&self.hits, lookup.wants(HITS), MAX_ROWS)?;
        let layers = selection.layers.unwrap_or(usize::MAX).min(detector.layers().len());
        let (hits, axes) = match (detector.tracker(), &modules) {
            (Some(_), _) if selection.layers.is_some() => {
                return Err(refuse("")
                    .option("layers")
                    .text(" counts the layers of a barrel, and this detector is a whole tracker"));
            }
            (Some(tracker), _) => tracker_hits(&table, modules.as_ref(), tracker, lookup)?,
            (None, Some(modules)) => {
                (barrel_hits(&table, modules, detector, layers, lookup)?, Vec::new())
            }
            (None, None) => {
                return Err(refuse("there is no table called detectors beside it; name one with ")
                    .option("modules"));
            }
        };
        let [truth_file, particle_file] =
            ["truth", "particles"].map(|part| self.beside(&format!("{}-{part}", self.prefix)));
        let truth = truth_file
            .as_deref()
            .map(|path| EventTruth::read(path, particle_file.as_deref()))
            .transpose()?;
        if truth.is_none() && (selection.min_pt.is_some() || selection.max_tgl.is_some()) {
            return Err(refuse("")
                .option("min_pt")
                .text(" and ")
                .option("max_tgl")
                .text(" need the event's -truth table beside it"));
        }

        let submission = selection
            .candidates
            .clone()
            .map(|source| Table::read(source, lookup.of(CANDIDATES.0).wants(SUBMISSION), MAX_ROWS))
            .transpose()?;
        let (links, (ids, groups)) = match (&submission, &truth) {
            (Some(links), _) => (
                links,
                group_rows(
                    self.own_rows(links)?
                        .into_iter()
                        .map(|row| (row, links.integers("track_id")[row])),
                ),
            ),
            (_, Some(truth)) => (&truth.hits, truth.particles()),
            _ => {
                return Err(refuse(
                    "there is no -truth table beside it; name your candidates with ",
                )
                .option("candidates"));
            }
        };
        let (rows, hit_ids) = (rows_by(&table, "hit_id")?, links.integers("hit_id"));
        let (mut lists, mut kept_ids, mut truths, mut outside) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        let (mut kept_axes, mut kept_hits) = (Vec::new(), Vec::new());
        // A candidate's truth, and whether it is selected.
        let judge = |own: &[(i64, Hit)]| {
            let known =
                truth.as_ref().and_then(|truth| truth.of(own, detector.tracker().is_some()));
            let is_wanted = selection
                .min_pt
                .is_none_or(|least| known.is_some_and(|(_, it)| f64::from(it.pt) > least))
                && selection
                    .max_tgl
                    .is_none_or(|most| known.is_some_and(|(truth, _)| truth.0[3].abs() < most));
            (known, is_wanted && own.len() >= selection.min_hits)
        };
        for (&id, group) in ids.iter().zip(&groups) {
            let mut own = Vec::new();
            for &link in group {
                let row = rows.get(&hit_ids[link]).ok_or_else(|| {
                    links.fault(link, format!("the event has no hit {}", hit_ids[link]))
                })?;
                own.extend(hits[*row].map(|hit| (hit_ids[link], hit)));
            }
            outside += group.len() - own.len();
            if let (known, true) = judge(&own) {
                kept_hits.extend(own.iter().map(|&(id, _)| id));
                kept_axes.extend(own.iter().filter_map(|(id, _)| axes.get(rows[id])));
                lists.push(own.into_iter().map(|(_, hit)| hit).collect::<Vec<_>>());
                kept_ids.push(id);
                truths.push(known.map_or(Truth::UNKNOWN, |(truth, _)| truth));
            }
        }
        let owners = truth.as_ref().map(|truth| {
            let particle = |(id, group): (i64, Vec<usize>)| {
                let ids = group.into_iter().map(|row| truth.hits.integers("hit_id")[row]);
                let own: Vec<_> = ids.filter_map(|id| Some((id, hits[*rows.get(&id)?]?))).collect();
                let (known, is_selected) = judge(&own);
                Some(ParticleRow {
                    id,
                    hits: own.len() as u32,
                    kinematics: known?.1,
                    is_selected,
                    ..ParticleRow::default()
                })
            };
            let (ids, groups) = truth.particles();
            Owners {
                particles: kept_hits.iter().map(|id| truth.owner(id).unwrap_or(-1)).collect(),
                events: vec![self.number().unwrap_or(0); kept_ids.len()],
                runs: Vec::new(),
                listed: ids.into_iter().zip(groups).filter_map(particle).collect(),
            }
        });
        let notes = [
            (outside > 0).then(|| {
                format!(
                    "left out: {} outside the first {layers} barrel layers",
                    counted(outside, "hit")
                )
            }),
            (ids.len() > lists.len()).then(|| {
                format!(
                    "left out: {} with too few hits there, or outside the selection",
                    counted(ids.len() - lists.len(), "candidate")
                )
            }),
        ];
        let files = [
            Some(self.hits.clone()),
            modules.and_then(TableSource::into_file),
            truth_file,
            particle_file,
            selection.candidates.clone().and_then(TableSource::into_file),
        ];
        let (hits, lengths) = (lists.concat(), lists.iter().map(Vec::len).collect());
        Ok(Input {
            tracks: if axes.is_empty() {
                Tracks::Lists(hits, lengths)
            } else {
                Tracks::OnPlanes(hits, lengths, kept_axes)
            },
            ids: kept_ids,
            hit_ids: HitNames::Listed(kept_hits),
            owners,
            truths: truth.is_some().then_some(truths),
            files: files.into_iter().flatten().collect(),
            notes: notes.into_iter().flatten().collect(),
        })
    }

    /// The rows of a submission that are of this event: all, unless it has several events.
    fn own_rows(&self, submission: &Table) -> Result<Vec<usize>> {
        let (events, number) = (submission.integers("event"), self.number());
        if events.iter().all(|event| *event == events[0]) {
            return Ok((0..submission.len()).collect());
        }
        let own: Vec<usize> =
            (0..events.len()).filter(|&row| Some(events[row]) == number).collect();
        if own.is_empty() {
            Err(submission
                .fault(0, format!("the table has several events, and none is {}", self.prefix)))
        } else {
            Ok(own)
        }
    }
}

struct EventTruth {
    hits: Table,
    rows: HashMap<i64, usize>,
    charges: HashMap<i64, f64>,
}

impl EventTruth {
    fn read(path: &Path, particles: Option<&Path>) -> Result<Self> {
        let hits = Table::read(path, TRUTH, MAX_ROWS)?;
        let particles = particles.map(|path| Table::read(path, PARTICLES, MAX_ROWS)).transpose()?;
        let charges = particles
            .iter()
            .flat_map(|table| {
                table.integers("particle_id").iter().copied().zip(table.floats("q").iter())
            })
            .collect();
        Ok(Self { rows: rows_by(&hits, "hit_id")?, hits, charges })
    }

    /// The particles, and the rows of each.
    fn particles(&self) -> (Vec<i64>, Vec<Vec<usize>>) {
        group_rows(
            self.hits
                .integers("particle_id")
                .iter()
                .copied()
                .enumerate()
                .filter(|&(_, id)| id != 0),
        )
    }

    fn owner(&self, hit: &i64) -> Option<i64> {
        self.rows
            .get(hit)
            .map(|&row| self.hits.integers("particle_id")[row])
            .filter(|&particle| particle != 0)
    }

    /// The truth at a candidate's first hit, if that one's particle has most of its hits.
    fn of(&self, hits: &[(i64, Hit)], is_in_tracker: bool) -> Option<(Truth, Kinematics)> {
        let (first_id, first) = hits.iter().min_by_key(|(_, hit)| {
            let (layer, radius) = hit.outward_key();
            (if is_in_tracker { 0 } else { layer }, radius)
        })?;
        let owner = self.owner(first_id).filter(|&owner| {
            2 * hits.iter().filter(|(id, _)| self.owner(id) == Some(owner)).count() > hits.len()
        })?;
        let [x, y, z, px, py, pz] = ["tx", "ty", "tz", "tpx", "tpy", "tpz"]
            .map(|name| self.hits.floats(name).at(self.rows[first_id]));
        let ((sin, cos), pt, mut truth) =
            (f64::from(first.alpha).sin_cos(), px.hypot(py), Truth::UNKNOWN);
        let charge = self.charges.get(&owner).unwrap_or(&f64::NAN);
        // A tracker's states are on planes that face the axis, which its sensors need not.
        let (along, across) = (px * cos + py * sin, py * cos - px * sin);
        let step = if is_in_tracker {
            (f64::from(first.position[0]) - (x * cos + y * sin) / 10.0) / along
        } else {
            0.0
        };
        truth.0[..5].copy_from_slice(&[
            (y * cos - x * sin) / 10.0 + step * across,
            z / 10.0 + step * pz,
            across / pt,
            pz / pt,
            charge / pt,
        ]);
        if is_in_tracker && along < TURNED_COSINE * pt {
            truth.0[..3].fill(f64::NAN);
        }
        Some((truth, Kinematics::of([pt, (pz / pt).asinh(), py.atan2(px), *charge])))
    }
}
