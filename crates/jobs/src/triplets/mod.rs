//! The job of the triplets stage.

pub mod library;
mod resident;
mod simulate;
mod tally;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hitcube_core::{Pool, Pooled};
use hitcube_io::events::Numbering;
use hitcube_io::plot::Figure;
use hitcube_io::table::Frame;
use hitcube_io::triplets::{
    Chunks, EventReader, Extra, HITS_PER_THREAD, Promised, Reading, read_detector,
};
use hitcube_io::{Lengths, Message};
use hitcube_stages::triplets::{Config, Detector, Plane, Tracks, Triplets};
use hitcube_truth::Figures;
use hitcube_truth::text::counted;
use hitcube_truth::triplets::Category;
use serde::{Deserialize, Serialize};

pub use simulate::{Described, Simulation};
use tally::Tally;

use crate::events::{Chunk, Opened, after_read};
use crate::job::build_once;
use crate::resident::{DeviceResults, DeviceTable};
use crate::study::{PARTICLES, Study};
use crate::tables::Side;
use crate::{
    Auxiliary, ColumnMap, Context, Data, Form, Job, LengthUnit, Lookup, Pace, Request, Result,
    Source, Tables, Workers,
};

/// A hit under test may be this many standard deviations from its track.
const MATCH_SIGMAS: f32 = 3.0;

/// How the input is read, and what else is written. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// A TOML file that describes the telescope. The default is the one that the input describes,
    /// or else the LHCb VELO.
    pub detector: Option<PathBuf>,
    /// Whether an event that has a fault is left out with a warning.
    pub skip_bad_events: bool,
    /// Where to write a row for each hit of each track. It turns the smoother on.
    pub residuals: Option<PathBuf>,
    /// Where to write the primary vertices. It turns their search on.
    pub vertices: Option<PathBuf>,
    /// Where to write a row for each particle of the input's truth.
    pub particles: Option<PathBuf>,
    /// The unit of lengths in tables of hits and of results, if it is not mm.
    pub length_unit: Option<LengthUnit>,
    /// The number of the event to draw, if it is not the first that has tracks.
    pub plot_event: Option<i64>,
}

impl Options {
    fn sides(&self) -> [Side<'_>; 3] {
        [("residuals", &self.residuals), ("vertices", &self.vertices), (PARTICLES, &self.particles)]
    }
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    /// The user's, which wins over one that a file describes.
    detector: Option<Detector>,
    /// That, or else the default.
    usual: Detector,
    /// The stage for the usual detector.
    stage: OnceLock<Pooled<Triplets>>,
}

impl StageJob {
    fn smooths(&self) -> bool {
        let has_tests = self.usual.planes().iter().any(|plane| plane.under_test);
        self.config.smooth || self.config.outliers.is_some() || has_tests
    }
}

/// An opened input.
pub enum Input {
    /// Its events are checked as they are read.
    Checked(Box<Chunks>),
    /// A table in memory with its detector, until it has been read.
    Lent(Option<(Frame, Detector)>, Reading),
}

impl Source for Input {
    type Chunk = (Chunk<Extra>, Detector);

    fn pace(&self) -> Pace {
        if let Self::Checked(_) = self { Pace::Streamed } else { Pace::InMemory }
    }

    fn read(&mut self, workers: Workers, context: &Context) -> Result<Option<Self::Chunk>> {
        match self {
            Self::Checked(chunks) => {
                let chunk = chunks.next(HITS_PER_THREAD * workers.threads);
                let chunk = after_read(chunk, &chunks.reader, context)?;
                Ok(chunk.map(|it| (Chunk::Checked(it.events, it.records), it.detector)))
            }
            Self::Lent(unread, reading) => {
                let Some((frame, detector)) = unread.take() else { return Ok(None) };
                Ok(Some((Chunk::Lent(reading.frame_events(&frame)?), detector)))
            }
        }
    }
}

impl Job for StageJob {
    type Stage = Triplets;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    /// Each chunk may have another detector.
    type State = Pool;
    type Results = ((Chunk<Extra>, Detector), Arc<Tracks>);
    type Writer = Tables;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] = &[("detector", Form::Settings)];
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(mut config: Config, mut options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.smooth |= options.residuals.is_some();
        config.vertices.find |= options.vertices.is_some();
        config.validate()?;
        let lookup = hitcube_io::triplets::lookup(&options.columns)?;
        let detector = auxiliary.detector(&mut options.detector)?.map(read_detector).transpose()?;
        let usual = detector.clone().unwrap_or_default();
        Ok(Self { config, options, lookup, detector, usual, stage: OnceLock::new() })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Input> {
        let (skips, detector) = (self.options.skip_bad_events, self.detector.clone());
        let reading = Reading {
            unit: self.options.length_unit,
            time_window: self.config.time_window,
            lookup: lookup.clone(),
        };
        let request = &request.with_sides(&self.options.sides());
        match Opened::new(
            input,
            skips,
            request,
            |it| reading.can_lend(it),
            |it| EventReader::new(it, reading.clone()),
            |it| EventReader::of_frame(it, reading.clone()),
        )? {
            Opened::Checked(reader) => {
                request.keep_apart(reader.files().iter().chain(&self.options.detector))?;
                Ok(Input::Checked(Box::new(Chunks::new(reader, detector, self.config.method))))
            }
            Opened::Lent(frame) => {
                request.keep_apart(&self.options.detector)?;
                Ok(Input::Lent(Some((frame, self.usual.clone())), reading))
            }
        }
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        let (options, lengths) =
            (&self.options, Lengths::new(LengthUnit::Mm, self.options.length_unit));
        let mut tables = Tables::create(request, lengths, &options.sides())?;
        let mut tally = Tally::new(
            Study::new(request, Category::COLUMNS, options.particles.is_some(), options.plot_event),
            lengths,
            Promised { is_smoothed: self.smooths(), has_vertices: self.config.vertices.find },
        );
        tally.write(&mut tables, Numbering::POSITIONS, &Arc::default())?;
        Ok((tables, tally))
    }

    fn begin(&self, _: &Input, pool: &Pool) -> Result<Pool> {
        Ok(pool.clone())
    }

    fn compute(
        &self,
        pool: &mut Pool,
        (mut chunk, detector): (Chunk<Extra>, Detector),
        context: &Context,
    ) -> Result<Self::Results> {
        let build = |engine: &_| Triplets::new(engine, &self.config, &detector);
        let stage = match detector == self.usual {
            true => build_once(&self.stage, pool, build)?,
            false => pool.build(build)?,
        };
        let tracks = chunk.run(&stage, self.options.skip_bad_events, context, |event, name| {
            detector.check(event, self.config.method, name)
        })?;
        Ok(((chunk, detector), Arc::new(tracks)))
    }

    fn record(
        &self,
        (chunk, tracks): Self::Results,
        tables: &mut Tables,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        tally.add(&chunk, &tracks, tables, &self.config, context.request)?;
        context.observer.status(&counted(tally.events, "event"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let skipped =
            if let Input::Checked(chunks) = &input { chunks.reader.skipped() } else { &[] };
        let is_coarse = |plane: &Plane| {
            plane.under_test
                && plane
                    .resolution
                    .into_iter()
                    .flatten()
                    .any(|it| MATCH_SIGMAS * it > self.config.match_distance)
        };
        context.warn(self.usual.planes().iter().position(is_coarse).map(|module| {
            Message::new(format!("module {module} will miss hits of its own tracks; raise the config's `match_distance` to {MATCH_SIGMAS} times its resolution or more"))
        }));
        tally.conclude(&self.config, skipped, context)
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
