//! The job of the doublets stage.

pub mod library;
mod simulate;
mod warnings;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hitcube_core::{Pool, Pooled};
use hitcube_io::Message;
use hitcube_io::doublets::{
    CHUNK_HITS, Chunks, EventReader, create_pairs, event_picture, frame_events, read_geometry,
    read_modules, with_efficiency, write_pairs,
};
use hitcube_io::events::Skipped;
use hitcube_io::plot::Figure;
use hitcube_io::table::{Frame, TableSource, TableWriter};
use hitcube_stages::doublets::{Config, Doublets, Events, Geometry, Pairs};
use hitcube_truth::doublets::scenario::default_geometry;
use hitcube_truth::doublets::{Score, Truth};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use simulate::Simulation;
pub(crate) use warnings::UnitCheck;

use crate::events::{Chunk, Opened, after_read, refusals, report_skipped};
use crate::job::build_once;
use crate::{Context, Data, Form, Job, Pace, Request, Result, Source, Workers};

/// The hits of a lent table by which it is judged worth checking in full.
const UNIT_SAMPLE: usize = 1000;

/// How the input is read. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// A folder with the three geometry files of CMS, or a table of modules. The default is the
    /// simulator's tracker.
    pub geometry: Option<PathBuf>,
    /// Whether an event that has a fault is left out with a warning.
    pub skip_bad_events: bool,
}

/// The job.
pub struct StageJob {
    config: Config,
    skips: bool,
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

    /// Whether the start of `events` looks wrong. Checking every hit takes longer than the stage.
    fn is_suspect(&self, events: &Events) -> bool {
        let mut sample = UnitCheck::default();
        let first = events.iter().find(|event| !event.is_empty());
        first.into_iter().for_each(|event| sample.add(&self.geometry, event, UNIT_SAMPLE));
        sample.warning().is_some()
    }
}

/// An opened input.
pub enum Input {
    /// Its events are checked as they are read.
    Checked(Box<Chunks>),
    /// A table in memory, until it has been read.
    Lent(Option<Frame>),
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
            Self::Lent(unread) => {
                Ok(unread.take().map(|it| frame_events(&it)).transpose()?.map(Chunk::Lent))
            }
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
    picture: Figure,
}

impl Job for StageJob {
    type Stage = Doublets;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    type State = Pooled<Doublets>;
    type Results = (Chunk<Option<Truth>>, Arc<Pairs>);
    type Writer = Option<TableWriter>;
    type Tally = Tally;

    const AUXILIARY: (&'static str, Form) = ("geometry", Form::Table);
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, mut options: Options, auxiliary: Option<Data>) -> Result<Self> {
        config.validate()?;
        let given = Data::or_file(auxiliary, &mut options.geometry);
        let (geometry, geometry_files) =
            match given.map(|it| it.into_table("the geometry")).transpose()? {
                None => (default_geometry(), None),
                Some(TableSource::File(path)) => {
                    read_geometry(&path).map(|(it, files)| (it, Some(files)))?
                }
                Some(frame) => (read_modules(frame)?, Some(Vec::new())),
            };
        Ok(Self {
            config,
            skips: options.skip_bad_events,
            geometry,
            geometry_files,
            stage: OnceLock::new(),
        })
    }

    fn open(&self, input: Data, request: &Request) -> Result<Input> {
        let geometry_files = self.geometry_files.iter().flatten();
        match Opened::new(input, self.skips, request, EventReader::new, EventReader::of_frame)? {
            Opened::Checked(reader) => {
                request.keep_apart(
                    reader.files().iter().chain(&reader.truth_files()).chain(geometry_files),
                )?;
                let (geometry, is_built_in) =
                    (self.geometry.clone(), self.geometry_files.is_none());
                Ok(Input::Checked(Box::new(Chunks { reader, geometry, is_built_in })))
            }
            Opened::Lent(frame) => {
                request.keep_apart(geometry_files).map(|()| Input::Lent(Some(frame)))
            }
        }
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        Ok((request.table(|path| create_pairs(path, &self.config))?, Tally::default()))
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
        let pairs = chunk
            .run(stage, self.skips, context, |event, name| self.geometry.check(event, name))?;
        Ok((chunk, Arc::new(pairs)))
    }

    fn record(
        &self,
        (chunk, pairs): Self::Results,
        table: &mut Self::Writer,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let events = chunk.events();
        let first = pairs.iter().next().map_or(0, |pair| pair.event());
        if let Some(hits) =
            events.get(first).filter(|_| context.request.plot.is_some() && tally.pairs == 0)
        {
            tally.picture = event_picture(tally.events + first, hits, pairs.of_event(first));
        }
        if let Some(table) = table {
            write_pairs(table, &self.config, tally.events, &chunk, &pairs)?;
        }
        if matches!(chunk, Chunk::Checked(..)) || self.is_suspect(events) {
            events.iter().for_each(|event| tally.units.add(&self.geometry, event, usize::MAX));
        }
        for (event, record) in chunk.records().iter().enumerate() {
            if let Some(truth) = record.extra.as_ref().filter(|_| context.request.summarises) {
                let (hits, found) = (record.hits.event(), pairs.of_event(event));
                tally.score.add(&self.geometry, hits, truth, found, self.config.pt_cut);
            }
        }
        tally.refused.extend(refusals(chunk.records()));
        tally.events += events.len();
        tally.hits += events.hit_count();
        tally.pairs += pairs.len();
        context.observer.status(&counted(tally.events, "event"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let Tally { events, hits, pairs, units, refused, score, picture } = tally;
        let skipped =
            if let Input::Checked(chunks) = &input { chunks.reader.skipped() } else { &[] };
        let (remark, skipped) = report_skipped(skipped, &refused, context);
        context.warn(units.warning().map(Message::new));
        let picture = with_efficiency(picture, &score);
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
        (figures(lines, values), picture)
    }

    fn simulate(simulation: &Simulation, context: &Context) -> Result<Figures> {
        simulate::write(simulation, context)
    }
}
