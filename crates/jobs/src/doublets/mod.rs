//! The job of the doublets stage.

pub mod library;
mod resident;
mod simulate;
mod warnings;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hitcube_core::{Pool, Pooled};
use hitcube_io::doublets::{
    CHUNK_HITS, Chunks, EventReader, event_picture, frame_events, read_geometry, write_pairs,
};
use hitcube_io::events::{Numbering, Skipped};
use hitcube_io::plot::Figure;
use hitcube_io::table::Frame;
use hitcube_io::{Lengths, Message};
use hitcube_stages::doublets::{Config, Doublets, Events, Geometry, Pairs};
use hitcube_truth::doublets::scenario::default_geometry;
use hitcube_truth::doublets::{Score, Truth};
use hitcube_truth::matching::Kinematics;
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use simulate::Simulation;
pub(crate) use warnings::UnitCheck;

use crate::events::{Chunk, Opened, after_read, refusals, report_skipped};
use crate::job::build_once;
use crate::resident::{DeviceResults, DeviceTable};
use crate::study::{PARTICLES, Study};
use crate::{
    Auxiliary, ColumnMap, Context, Data, Form, Job, LengthUnit, Lookup, Pace, Request, Result,
    Source, Tables, Workers,
};

/// The hits of a lent table by which it is judged worth checking in full.
const UNIT_SAMPLE: usize = 1000;

/// How the input is read, and what else is written. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// A folder with the three geometry files of CMS, or a table of modules. The default is the
    /// simulator's tracker.
    pub geometry: Option<PathBuf>,
    /// Whether an event that has a fault is left out with a warning.
    pub skip_bad_events: bool,
    /// Where to write a row for each particle of the input's truth.
    pub particles: Option<PathBuf>,
    /// The unit of lengths in tables of hits and of results, if it is not cm.
    pub length_unit: Option<LengthUnit>,
    /// The number of the event to draw, if it is not the first that has pairs.
    pub plot_event: Option<i64>,
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    geometry: Geometry,
    /// The files of the user's geometry, or none for the built-in one.
    geometry_files: Option<Vec<PathBuf>>,
    stage: OnceLock<Pooled<Doublets>>,
}

impl StageJob {
    /// The user's geometry, or else the default.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    fn lengths(&self) -> Lengths {
        Lengths::new(LengthUnit::Cm, self.options.length_unit)
    }

    /// Whether the start of `events` looks wrong. Checking every hit takes longer than the stage.
    fn is_suspect(&self, events: &Events) -> bool {
        let mut sample = UnitCheck::default();
        let first = events.iter().find(|event| !event.is_empty());
        first.into_iter().for_each(|event| sample.add(&self.geometry, event, UNIT_SAMPLE));
        sample.warning(self.lengths()).is_some()
    }
}

/// An opened input.
pub enum Input {
    /// Its events are checked as they are read.
    Checked(Box<Chunks>),
    /// A table in memory, until it has been read.
    Lent(Option<Frame>, Option<LengthUnit>, Lookup),
}

impl Source for Input {
    type Chunk = Chunk<Option<Truth>>;

    fn pace(&self) -> Pace {
        if let Self::Checked(_) = self { Pace::Streamed } else { Pace::InMemory }
    }

    fn read(&mut self, workers: Workers, context: &Context) -> Result<Option<Self::Chunk>> {
        match self {
            Self::Checked(chunks) => {
                let chunk = chunks.next(CHUNK_HITS * workers.devices);
                let chunk = after_read(chunk, &chunks.reader, context)?;
                Ok(chunk.map(|(records, events)| Chunk::Checked(events, records)))
            }
            Self::Lent(unread, unit, lookup) => Ok(unread
                .take()
                .map(|it| frame_events(&it, *unit, lookup))
                .transpose()?
                .map(Chunk::Lent)),
        }
    }
}

/// The counts, the score and the picture so far.
#[derive(Default)]
pub struct Tally {
    events: usize,
    hits: usize,
    pairs: usize,
    units: UnitCheck,
    refused: Vec<Skipped>,
    score: Score,
    study: Study,
}

impl Job for StageJob {
    type Stage = Doublets;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    type State = Pooled<Doublets>;
    type Results = (Chunk<Option<Truth>>, Arc<Pairs>);
    type Writer = Tables;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] = &[("geometry", Form::Table)];
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, mut options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.validate()?;
        let lookup = hitcube_io::doublets::lookup(&options.columns)?;
        let given = auxiliary.table("geometry", "the geometry", &mut options.geometry)?;
        let (geometry, geometry_files) =
            given.map(|it| read_geometry(it, &lookup)).transpose()?.unzip();
        let geometry = geometry.unwrap_or_else(default_geometry);
        Ok(Self { config, options, lookup, geometry, geometry_files, stage: OnceLock::new() })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Input> {
        let geometry_files = self.geometry_files.iter().flatten();
        let (skips, unit) = (self.options.skip_bad_events, self.options.length_unit);
        let request = &request.with_sides(&[(PARTICLES, &self.options.particles)]);
        match Opened::new(
            input,
            skips,
            request,
            |_| true,
            |it| EventReader::new(it, unit, lookup),
            |it| EventReader::of_frame(it, unit, lookup),
        )? {
            Opened::Checked(reader) => {
                request.keep_apart(
                    reader.files().iter().chain(&reader.truth_files()).chain(geometry_files),
                )?;
                let (geometry, is_built_in) =
                    (self.geometry.clone(), self.geometry_files.is_none());
                Ok(Input::Checked(Box::new(Chunks { reader, geometry, is_built_in })))
            }
            Opened::Lent(frame) => request
                .keep_apart(geometry_files)
                .map(|()| Input::Lent(Some(frame), unit, lookup.clone())),
        }
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        let Options { particles, plot_event, .. } = &self.options;
        let mut tables = Tables::create(request, self.lengths(), &[(PARTICLES, particles)])?;
        let mut study =
            Study::new(request, Score::PARTICLE_COLUMNS, particles.is_some(), *plot_event);
        study.write(&mut tables, |table, _| {
            write_pairs(table, &self.config, Numbering::POSITIONS, &Arc::default(), None)
        })?;
        Ok((tables, Tally { study, ..Tally::default() }))
    }

    fn begin(&self, _: &Input, pool: &Pool) -> Result<Self::State> {
        Ok(build_once(&self.stage, pool, |engine| {
            Doublets::new(engine, &self.config, &self.geometry)
        })?)
    }

    fn compute(
        &self,
        stage: &mut Self::State,
        mut chunk: Chunk<Option<Truth>>,
        context: &Context,
    ) -> Result<Self::Results> {
        let pairs = chunk.run(stage, self.options.skip_bad_events, context, |event, name| {
            self.geometry.check(event, name)
        })?;
        Ok((chunk, Arc::new(pairs)))
    }

    fn record(
        &self,
        (chunk, pairs): Self::Results,
        tables: &mut Tables,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let (events, numbering) =
            (chunk.events(), Numbering { first_event: tally.events, names: &chunk });
        if matches!(chunk, Chunk::Checked(..)) || self.is_suspect(events) {
            events.iter().for_each(|event| tally.units.add(&self.geometry, event, usize::MAX));
        }
        for (position, event) in events.iter().enumerate() {
            let (own, name, study) =
                (pairs.of_event(position), numbering.of(position), &mut tally.study);
            let truth = chunk
                .records()
                .get(position)
                .and_then(|it| it.extra.as_ref())
                .filter(|_| context.request.summarises);
            let asked = (self.config.pt_cut, study.wants_particles());
            let matching = truth
                .map(|truth| tally.score.add(&self.geometry, event, truth, own.clone(), asked));
            study.offer_event(name.id, own.len(), || {
                event_picture(name.id, event, own.clone(), matching.as_ref(), self.lengths())
            });
            let anchor = |hit: usize| [event.x(), event.y(), event.z()].map(|axis| axis[hit]);
            let directions =
                own.map(|pair| Kinematics::default().or_along(anchor(pair.anchor() as usize)));
            study.add_event(name, event.len(), directions, matching);
        }
        tally.study.write(tables, |table, matches| {
            write_pairs(table, &self.config, numbering, &pairs, matches)
        })?;
        tally.refused.extend(refusals(chunk.records()));
        tally.events += events.len();
        tally.hits += events.hit_count();
        tally.pairs += pairs.len();
        context.observer.status(&counted(tally.events, "event"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let Tally { events, hits, pairs, units, refused, score, study } = tally;
        let skipped =
            if let Input::Checked(chunks) = &input { chunks.reader.skipped() } else { &[] };
        let (remark, skipped) = report_skipped(skipped, &refused, context);
        context.warn(units.warning(self.lengths()).map(Message::new));
        let (mut lines, score) = parts((score.events > 0).then(|| score.figures()));
        let (found, read, pt_cut) =
            (counted(pairs, "pair"), counted(events, "event"), self.config.pt_cut);
        lines.insert(
            0,
            format!("{found} above {pt_cut} GeV in {read} of {}{remark}", counted(hits, "hit")),
        );
        let values = json!({
            "pt_cut": pt_cut,
            "events": events,
            "skipped_events": skipped,
            "hits": hits,
            "pairs": pairs,
            "score": score,
        });
        (figures(lines, values), study.finish(context))
    }

    fn run_resident(
        &self,
        pool: &Pool,
        table: &dyn DeviceTable,
        lookup: &Lookup,
    ) -> Result<DeviceResults> {
        resident::run(self, pool, table, lookup)
    }

    fn simulate(simulation: &Simulation, context: &Context) -> Result<Figures> {
        simulate::write(simulation, context)
    }
}
