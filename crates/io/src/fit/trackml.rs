//! Events of the TrackML challenge. Their files are in mm.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hitcube_stages::fit::{Detector, Hit, Layer};
use hitcube_truth::fit::Truth;

use super::{Input, MAX_ROWS, Tracks, group_rows};
use crate::counted;
use crate::error::{Error, Result};
use crate::events::EVENT_NAMES;
use crate::input::{TABLE_EXTENSIONS, expand_folders, name_of, table_called};
use crate::table::{Column, Kind, Table};

const MODULE_KEYS: [&str; 3] = ["volume_id", "layer_id", "module_id"];
const HITS: &[Column] = &[
    Column::required("hit_id", Kind::Integer),
    Column::required("x", Kind::MM),
    Column::required("y", Kind::MM),
    Column::required("z", Kind::MM),
    Column::required(MODULE_KEYS[0], Kind::Integer),
    Column::required(MODULE_KEYS[1], Kind::Integer),
    Column::required(MODULE_KEYS[2], Kind::Integer),
];
const MODULES: &[Column] = &[
    HITS[4],
    HITS[5],
    HITS[6],
    Column::required("rot_xw", Kind::FLOAT),
    Column::required("rot_yw", Kind::FLOAT),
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

/// Each barrel volume, with its layers' radii and its hits' standard deviations, in cm.
const BARREL: [(i64, &[f64], [f64; 2]); 3] = [
    (8, &[3.2, 7.2, 11.6, 17.2], [4.5e-4, 17e-4]),
    (13, &[26.1, 36.1, 50.1, 66.1], [18e-4, 233e-4]),
    (17, &[82.1, 102.0], [37e-4, 0.2918]),
];
const THICKNESS: f64 = 0.015;

/// Which candidates of an event to fit.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The table of modules, if it is not the one called `detectors` beside the event.
    pub modules: Option<PathBuf>,
    /// A table of `hit_id` and `track_id`. Without it, each true particle is a candidate.
    pub candidates: Option<PathBuf>,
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

/// The layer, counted through the barrel's volumes, of a hit that is in the barrel.
fn barrel_layer(volume: i64, layer: i64) -> Option<usize> {
    let mut layers = BARREL.iter().flat_map(|&(volume, radii, _)| {
        (1..=radii.len() as i64).map(move |layer| (volume, 2 * layer))
    });
    layers.position(|known| known == (volume, layer))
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
    pub(super) fn find(path: &Path) -> Result<Option<Self>> {
        let event = |hits: PathBuf| {
            let prefix = name_of(&hits)
                .split_once("-hits.")
                .filter(|(prefix, _)| prefix.starts_with("event"))?
                .0
                .to_owned();
            Some(Self { hits, prefix })
        };
        if !path.is_dir() {
            let by_prefix = || table_called(path.parent()?, &format!("{}-hits", name_of(path)));
            return Ok(
                if path.exists() { Some(path.to_owned()) } else { by_prefix() }.and_then(event)
            );
        }
        let mut events: Vec<Self> = expand_folders(&[path.to_owned()], TABLE_EXTENSIONS)?
            .into_iter()
            .filter_map(event)
            .collect();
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

    fn beside(&self, stem: &str) -> Option<PathBuf> {
        table_called(self.hits.parent()?, stem)
    }

    /// Each row of `table` as a hit, unless it is outside the first `layers` of the barrel.
    fn barrel_hits(
        table: &Table,
        modules: &Table,
        detector: &Detector,
        layers: usize,
    ) -> Result<Vec<Option<Hit>>> {
        let keys = |table: &Table| {
            let columns = MODULE_KEYS.map(|name| table.integers(name));
            (0..table.len()).map(|row| columns.map(|column| column[row])).collect::<Vec<_>>()
        };
        let normals: HashMap<[i64; 3], (f64, f64)> = keys(modules)
            .into_iter()
            .zip(modules.floats("rot_xw").iter().zip(modules.floats("rot_yw").iter()))
            .collect();
        let axes = ["x", "y", "z"].map(|name| table.floats(name));
        let hit = |(row, key): (usize, [i64; 3])| {
            let Some(layer) = barrel_layer(key[0], key[1]).filter(|&layer| layer < layers) else {
                return Ok(None);
            };
            let missing = || {
                table.fault(
                    row,
                    format!(
                        "module {} of volume {}, layer {} is not in the table of modules",
                        key[2], key[0], key[1]
                    ),
                )
            };
            let (&(x, y), position) =
                (normals.get(&key).ok_or_else(missing)?, axes.map(|axis| axis.at(row) / 10.0));
            let outward = (x * position[0] + y * position[1]).signum();
            let unknown = || {
                table.fault(
                    row,
                    format!("the hit is on layer {layer}, which has no resolution in the detector"),
                )
            };
            let [across, along] = detector.layers()[layer].resolution.ok_or_else(unknown)?;
            Ok(Some(Hit::from_global(
                layer as u32,
                Some((outward * y).atan2(outward * x)),
                position,
                [across * across, 0.0, along * along].map(|it| it as f32),
            )))
        };
        keys(table).into_iter().enumerate().map(hit).collect()
    }

    pub(super) fn read(&self, detector: &Detector, selection: &Selection) -> Result<Input> {
        let refuse = |reason: &str| Error::new(&self.hits, reason);
        let modules = selection.modules.clone().or_else(|| self.beside("detectors"));
        let modules = modules.ok_or_else(|| {
            refuse("there is no table called detectors beside it; name one with ").option("modules")
        })?;
        let table = Table::read(&self.hits, HITS, MAX_ROWS)?;
        let layers = selection.layers.unwrap_or(usize::MAX).min(detector.layers().len());
        let hits = Self::barrel_hits(
            &table,
            &Table::read(&modules, MODULES, MAX_ROWS)?,
            detector,
            layers,
        )?;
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
            .as_deref()
            .map(|path| Table::read(path, SUBMISSION, MAX_ROWS))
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
            (_, Some(EventTruth { hits, .. })) => (
                hits,
                group_rows(
                    hits.integers("particle_id")
                        .iter()
                        .copied()
                        .enumerate()
                        .filter(|&(_, id)| id != 0),
                ),
            ),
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
        for (&id, group) in ids.iter().zip(&groups) {
            let mut own = Vec::new();
            for &link in group {
                let row = rows.get(&hit_ids[link]).ok_or_else(|| {
                    links.fault(link, format!("the event has no hit {}", hit_ids[link]))
                })?;
                own.extend(hits[*row].map(|hit| (hit_ids[link], hit)));
            }
            outside += group.len() - own.len();
            let known = truth.as_ref().and_then(|truth| truth.of(&own));
            let is_wanted =
                selection.min_pt.is_none_or(|least| known.is_some_and(|(_, pt)| pt > least))
                    && selection
                        .max_tgl
                        .is_none_or(|most| known.is_some_and(|(truth, _)| truth.0[3].abs() < most));
            if is_wanted && own.len() >= selection.min_hits {
                lists.push(own.into_iter().map(|(_, hit)| hit).collect::<Vec<_>>());
                kept_ids.push(id);
                truths.push(known.map_or(Truth::UNKNOWN, |(truth, _)| truth));
            }
        }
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
            Some(modules),
            truth_file,
            particle_file,
            selection.candidates.clone(),
        ];
        Ok(Input {
            tracks: Tracks::Lists(lists.concat(), lists.iter().map(Vec::len).collect()),
            ids: kept_ids,
            truths: truth.is_some().then_some(truths),
            files: files.into_iter().flatten().collect(),
            notes: notes.into_iter().flatten().collect(),
        })
    }

    /// The rows of a submission that are of this event: all, unless it has several events.
    fn own_rows(&self, submission: &Table) -> Result<Vec<usize>> {
        let (events, number) = (
            submission.integers("event"),
            self.prefix.trim_start_matches("event").parse::<i64>().ok(),
        );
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

    /// The truth and the pT at a candidate's first hit, if that one's particle has most of its hits.
    fn of(&self, hits: &[(i64, Hit)]) -> Option<(Truth, f64)> {
        let particle = |id: &i64| {
            self.rows
                .get(id)
                .map(|&row| self.hits.integers("particle_id")[row])
                .filter(|&particle| particle != 0)
        };
        let (first_id, first) = hits.iter().min_by_key(|(_, hit)| hit.outward_key())?;
        let owner = particle(first_id).filter(|&owner| {
            2 * hits.iter().filter(|(id, _)| particle(id) == Some(owner)).count() > hits.len()
        })?;
        let [x, y, z, px, py, pz] = ["tx", "ty", "tz", "tpx", "tpy", "tpz"]
            .map(|name| self.hits.floats(name).at(self.rows[first_id]));
        let ((sin, cos), pt, mut truth) =
            (f64::from(first.alpha).sin_cos(), px.hypot(py), Truth::UNKNOWN);
        let charge = self.charges.get(&owner).unwrap_or(&f64::NAN);
        truth.0[..5].copy_from_slice(&[
            (y * cos - x * sin) / 10.0,
            z / 10.0,
            (py * cos - px * sin) / pt,
            pz / pt,
            charge / pt,
        ]);
        Some((truth, pt))
    }
}
