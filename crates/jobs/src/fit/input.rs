//! The fit's options, and its input.

use std::path::PathBuf;

use hitcube_io::fit::{self as io, ListStream, Selection};
use hitcube_io::table::TableSource;
use hitcube_stages::fit::Detector;
use serde::{Deserialize, Serialize};

use super::StageJob;
use crate::study::PARTICLES;
use crate::tables::Side;
use crate::{ColumnMap, Context, Data, LengthUnit, Lookup, Pace, Result, Source, Workers};

pub(super) const TRACKS: &str = "the tracks";

/// How the input is read, and what else is written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// A TOML file of the layers' radii and material. The default is the ITS2 of ALICE, or for a
    /// TrackML event its barrel. It may also be a whole tracker, as for `tracks`.
    pub detector: Option<PathBuf>,
    /// Which candidates of a TrackML event to fit. It is an error to set it for another input.
    pub trackml: Option<TrackMl>,
    /// Where to write a row for each hit of each road. It turns the smoother on.
    pub residuals: Option<PathBuf>,
    /// Where to write a row for each particle of the input's truth.
    pub particles: Option<PathBuf>,
    /// The unit of lengths in tables of hits and of results, if it is not cm.
    pub length_unit: Option<LengthUnit>,
}

impl Options {
    pub(super) fn sides(&self) -> [Side<'_>; 2] {
        [("residuals", &self.residuals), (PARTICLES, &self.particles)]
    }
}

/// Which candidates of a TrackML event to fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TrackMl {
    /// A table of `hit_id` and `track_id`. Without it, each true particle is a candidate.
    pub candidates: Option<PathBuf>,
    /// The table of modules, if it is not the one called `detectors` beside the event.
    pub modules: Option<PathBuf>,
    /// How many of the innermost barrel layers to use, if not all.
    pub layers: Option<usize>,
    /// The fewest hits that a candidate must have on those layers. The default is 3.
    pub min_hits: usize,
    /// The least true pT at the first hit, in GeV.
    pub min_pt: Option<f64>,
    /// The greatest true |pz/pT| at the first hit.
    pub max_tgl: Option<f64>,
}

impl Default for TrackMl {
    fn default() -> Self {
        Self {
            candidates: None,
            modules: None,
            layers: None,
            min_hits: 3,
            min_pt: None,
            max_tgl: None,
        }
    }
}

/// An opened input.
pub struct Input {
    /// One that is read whole, until it has been.
    unread: Option<io::Source>,
    stream: Option<ListStream>,
    pace: Pace,
    pub(super) detector: Detector,
    options: Options,
    selection: Selection,
    lookup: Lookup,
}

impl Input {
    /// Unless it `streams`, its first chunk is all of it.
    pub(super) fn open(
        job: &StageJob,
        input: Data,
        lookup: &Lookup,
        streams: bool,
    ) -> Result<Self> {
        let options = &job.options;
        let (source, name, pace) = match input.into_table(TRACKS)? {
            TableSource::File(path) => (io::Source::of(&path, lookup)?, path, Pace::Whole),
            frame => (io::Source::Lists(frame), TRACKS.into(), Pace::InMemory),
        };
        let Selection { candidates, modules, .. } = &job.selection;
        let is_for_trackml = options.trackml.is_some() || candidates.is_some() || modules.is_some();
        if is_for_trackml && !matches!(source, io::Source::TrackMl(_)) {
            let reason = "an option for TrackML is given, but this is no TrackML event, whose hits have volume_id, layer_id and module_id";
            return Err(hitcube_io::Error::new(&name, reason).into());
        }
        let stream = match &source {
            io::Source::Lists(TableSource::File(path)) if streams => {
                ListStream::open(path, options.length_unit, lookup)?
            }
            _ => None,
        };
        Ok(Self {
            detector: job.detector.clone().unwrap_or_else(|| source.usual_detector()),
            unread: stream.is_none().then_some(source),
            pace: if stream.is_some() { Pace::Streamed } else { pace },
            stream,
            options: options.clone(),
            selection: job.selection.clone(),
            lookup: lookup.clone(),
        })
    }
}

impl Source for Input {
    type Chunk = io::Input;

    fn pace(&self) -> Pace {
        self.pace
    }

    fn read(&mut self, _: Workers, context: &Context) -> Result<Option<Self::Chunk>> {
        let input = match (self.unread.take(), &mut self.stream) {
            (Some(source), _) => {
                context.observer.status("reading");
                Some(source.read(
                    &self.detector,
                    &self.selection,
                    self.options.length_unit,
                    &self.lookup,
                )?)
            }
            (None, Some(stream)) => stream.next_part(&self.detector)?,
            (None, None) => None,
        };
        let Some(input) = input else { return Ok(None) };
        // Only now is it known which files a folder or an event stands for.
        context
            .request
            .with_sides(&self.options.sides())
            .keep_apart(input.files.iter().chain(&self.options.detector))?;
        Ok(Some(input))
    }
}
