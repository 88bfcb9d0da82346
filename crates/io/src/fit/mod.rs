//! The files of the fit.

mod fits;
mod lists;
mod picture;
mod roads;
mod sensors;
mod trackml;
mod truth;

use std::path::{Path, PathBuf};

use hitcube_stages::fit::{Candidates, Detector, Hit, Layer};
use hitcube_truth::fit::{Roads, Truth};
use hitcube_truth::matching::ParticleRow;

pub use fits::Batch;
pub use lists::{ERRORS_NEEDED, ListStream, roles, write_lists};
pub use picture::FitPicture;
pub use roads::write_roads;
pub use trackml::{Selection, TrackMlEvent};

use crate::error::{Error, InFile, Result};
use crate::folder::table_called;
use crate::input::is_folder;
use crate::settings::Settings;
use crate::table::{ColumnMap, TableSource};
use crate::{LengthUnit, Lookup, Message, tracks};

/// The most rows of one table, since they are held in memory.
const MAX_ROWS: usize = 30_000_000;

/// The directions u and v of a sensor.
type Axes = [[f32; 3]; 2];

/// Candidates in the form that their files have.
#[derive(Debug, Clone)]
pub enum Tracks {
    /// Lists of hits, end to end, and the length of each.
    Lists(Vec<Hit>, Vec<usize>),
    /// The same, with the axes of each hit's sensor.
    OnPlanes(Vec<Hit>, Vec<usize>, Vec<Axes>),
    /// Roads of cells.
    Roads(Roads),
}

impl Tracks {
    /// The candidates, `repeat` times over.
    pub fn into_candidates(self, repeat: usize) -> hitcube_core::Result<Candidates> {
        match self {
            Self::Lists(hits, lengths) if repeat == 1 => Candidates::from_hits(hits, &lengths),
            Self::Lists(hits, lengths) => {
                Candidates::from_hits(hits.repeat(repeat), &lengths.repeat(repeat))
            }
            Self::OnPlanes(hits, lengths, axes) => {
                Self::Lists(hits, lengths).into_candidates(repeat)?.with_axes(&axes.repeat(repeat))
            }
            Self::Roads(roads) if repeat == 1 => roads.candidates(),
            Self::Roads(roads) => {
                let mut all = Roads::new(roads.hits.len());
                (0..repeat).for_each(|_| all.append(&roads));
                all.candidates()
            }
        }
    }

    /// All hits, in no order.
    pub fn hits(&self) -> impl Iterator<Item = &Hit> {
        match self {
            Self::Lists(hits, _) | Self::OnPlanes(hits, ..) => std::slice::from_ref(hits),
            Self::Roads(roads) => &roads.hits[..],
        }
        .iter()
        .flatten()
    }
}

/// What the output calls the hits of some candidates.
#[derive(Debug, Clone)]
pub enum HitNames {
    /// Their positions, plus this.
    From(usize),
    /// One for each position.
    Listed(Vec<i64>),
}

/// The particles of some candidates' hits.
#[derive(Debug, Clone, Default)]
pub struct Owners {
    /// One for each hit. Noise has a negative one.
    pub particles: Vec<i64>,
    /// The event of each candidate, or none if there is only one.
    pub events: Vec<i64>,
    /// Its run, likewise.
    pub runs: Vec<i64>,
    /// All particles of that one event, if the files list them.
    pub listed: Vec<ParticleRow>,
}

/// What a fit's input files hold.
#[derive(Debug, Clone)]
pub struct Input {
    /// The candidates.
    pub tracks: Tracks,
    /// What the files call each.
    pub ids: Vec<i64>,
    /// Each one's truth, if the files have any.
    pub truths: Option<Vec<Truth>>,
    /// What they call each hit, in the order of [`Residual::hit`](hitcube_stages::fit::Residual::hit).
    pub hit_ids: HitNames,
    /// Whose each hit is, if they say.
    pub owners: Option<Owners>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// What the user should know of how they were read.
    pub notes: Vec<String>,
}

/// What kind of input a path names.
#[derive(Debug, Clone)]
pub enum Source {
    /// A folder of clusters, cells and roads.
    Roads(PathBuf),
    /// A table with a row for each hit of each candidate.
    Lists(TableSource),
    /// An event of the TrackML challenge.
    TrackMl(TrackMlEvent),
}

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    let inputs = [lists::COLUMNS, roads::CLUSTERS, trackml::HITS].map(|columns| ("", columns));
    Lookup::new(map, &[&inputs[..], &[trackml::CANDIDATES], &sensors::ROLES].concat())
}

impl Source {
    /// Knows a file by its columns, and a folder by the names of its files.
    pub fn of(path: &Path, lookup: &Lookup) -> Result<Self> {
        if is_folder(path) && table_called(path, "roads").is_some() {
            Ok(Self::Roads(path.to_owned()))
        } else if let Some(event) = TrackMlEvent::find(path, lookup)? {
            Ok(Self::TrackMl(event))
        } else if is_folder(path) {
            Err(Error::new(
                path,
                "the folder has neither the tables clusters, cells and roads, nor a TrackML event's -hits table",
            ))
        } else {
            Ok(Self::Lists(path.into()))
        }
    }

    /// The field in kilogauss that this kind of input has, where it has its own.
    pub fn usual_field(&self) -> Option<f64> {
        matches!(self, Self::TrackMl(_)).then_some(TrackMlEvent::FIELD)
    }

    /// The detector that it has, unless the user says otherwise.
    pub fn usual_detector(&self) -> Detector {
        if let Self::TrackMl(_) = self { TrackMlEvent::detector() } else { Detector::its2() }
    }

    /// Reads the candidates. `selection` is for TrackML alone, and `unit` for the others.
    pub fn read(
        &self,
        detector: &Detector,
        selection: &Selection,
        unit: Option<LengthUnit>,
        lookup: &Lookup,
    ) -> Result<Input> {
        match self {
            Self::Roads(folder) if detector.tracker().is_some() => Err(Error::new(
                folder,
                "roads of cells need a barrel, which has no [field]; its2 is the default",
            )),
            Self::Roads(folder) => roads::read_roads(folder, detector, unit, lookup),
            Self::Lists(table) => lists::read_lists(table.clone(), detector, unit, lookup),
            Self::TrackMl(event) => event.read(detector, selection, lookup),
        }
    }
}

/// Reads a detector from settings with `[[layers]]`, and perhaps a `[pipe]`; or a tracker, which
/// has a `[field]` or the name of one that is built in.
pub fn read_detector(settings: impl Into<Settings>) -> Result<Detector> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Description {
        #[serde(default, rename = "format_version")]
        _version: hitcube_core::FormatVersion,
        layers: Vec<Layer>,
        pipe: Option<Layer>,
    }
    let settings = settings.into();
    let is_built_in =
        matches!(&settings, Settings::File(name) if tracks::Description::built_in(name).is_some());
    if is_built_in || settings.read::<toml::Table>()?.contains_key("field") {
        return Ok(Detector::of_tracker(&tracks::Description::read(&settings)?.tracker(None)?));
    }
    let Description { layers, pipe, .. } = settings.read()?;
    Detector::new(layers, pipe).in_file(settings.path())
}

/// The rows of each id, in the order of the ids' first rows.
fn group_rows(ids: impl Iterator<Item = (usize, i64)>) -> (Vec<i64>, Vec<Vec<usize>>) {
    let (mut order, mut groups, mut positions) =
        (Vec::new(), Vec::<Vec<usize>>::new(), std::collections::HashMap::new());
    for (row, id) in ids {
        let position = *positions.entry(id).or_insert_with(|| {
            order.push(id);
            groups.push(Vec::new());
            order.len() - 1
        });
        groups[position].push(row);
    }
    (order, groups)
}
