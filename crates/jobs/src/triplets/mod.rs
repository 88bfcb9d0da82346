//! The job of the triplets stage.

pub mod library;
mod simulate;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hitcube_core::{Pool, Pooled};
use hitcube_io::Message;
use hitcube_io::events::Skipped;
use hitcube_io::plot::Figure;
use hitcube_io::table::{Frame, TableWriter};
use hitcube_io::triplets::{
    Chunks, EventReader, Extra, HITS_PER_THREAD, create_tracks, event_picture, frame_events,
    read_detector, write_tracks,
};
use hitcube_stages::triplets::{Config, Detector, Tracks, Triplets};
use hitcube_truth::text::counted;
use hitcube_truth::triplets::Score;
use hitcube_truth::{Figures, figures, parts};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use simulate::Simulation;

use crate::events::{Chunk, Opened, after_read, refusals, report_skipped};
use crate::job::build_once;
use crate::{Context, Data, Form, Job, Pace, Request, Result, Source, Workers};

/// With more hits than this for each track, they do not lie on lines within the cuts.
const HITS_PER_TRACK: usize = 100;

/// How the input is read. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// A TOML file that describes the telescope. The default is the one that the input describes,
    /// or else the LHCb VELO.
    pub detector: Option<PathBuf>,
    /// Whether an event that has a fault is left out with a warning.
    pub skip_bad_events: bool,
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    /// The user's, which wins over one that a file describes.
    detector: Option<Detector>,
    /// That, or else the default.
    usual: Detector,
    /// The stage for the usual detector.
    stage: OnceLock<Pooled<Triplets>>,
}

/// An opened input.
pub enum Input {
    /// Its events are checked as they are read.
    Checked(Box<Chunks>),
    /// A table in memory with its detector, until it has been read.
    Lent(Option<(Frame, Detector)>),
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
            Self::Lent(unread) => {
                let Some((frame, detector)) = unread.take() else { return Ok(None) };
                Ok(Some((Chunk::Lent(frame_events(&frame)?), detector)))
            }
        }
    }
}

/// The counts, the score and the picture so far.
#[derive(Default)]
pub struct Tally {
    events: usize,
    hits: usize,
    tracks: usize,
    refused: Vec<Skipped>,
    score: Score,
    picture: Figure,
}

impl Job for StageJob {
    type Stage = Triplets;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    /// Each chunk may have another detector.
    type State = Pool;
    type Results = (Chunk<Extra>, Arc<Tracks>);
    type Writer = Option<TableWriter>;
    type Tally = Tally;

    const AUXILIARY: (&'static str, Form) = ("detector", Form::Settings);
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, mut options: Options, auxiliary: Option<Data>) -> Result<Self> {
        config.validate()?;
        let described = Data::or_file(auxiliary, &mut options.detector);
        let settings = described.map(|it| it.into_settings("the detector")).transpose()?;
        let detector = settings.map(read_detector).transpose()?;
        let usual = detector.clone().unwrap_or_default();
        Ok(Self { config, options, detector, usual, stage: OnceLock::new() })
    }

    fn open(&self, input: Data, request: &Request) -> Result<Input> {
        let (skips, detector) = (self.options.skip_bad_events, self.detector.clone());
        match Opened::new(input, skips, request, EventReader::new, EventReader::of_frame)? {
            Opened::Checked(reader) => {
                request.keep_apart(reader.files().iter().chain(&self.options.detector))?;
                Ok(Input::Checked(Box::new(Chunks::new(reader, detector, self.config.method))))
            }
            Opened::Lent(frame) => {
                request.keep_apart(&self.options.detector)?;
                Ok(Input::Lent(Some((frame, self.usual.clone()))))
            }
        }
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        Ok((request.table(create_tracks)?, Tally::default()))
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
        Ok((chunk, Arc::new(tracks)))
    }

    fn record(
        &self,
        (chunk, tracks): Self::Results,
        table: &mut Self::Writer,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let events = chunk.events();
        let first = tracks.iter().next().map_or(0, |track| track.event());
        if let Some(hits) =
            events.get(first).filter(|_| context.request.plot.is_some() && tally.tracks == 0)
        {
            tally.picture = event_picture(tally.events + first, hits, tracks.of_event(first));
        }
        if let Some(table) = table {
            write_tracks(table, tally.events, &chunk, &tracks)?;
        }
        for (event, record) in chunk.records().iter().enumerate() {
            if let Some(particles) =
                record.extra.particles.as_ref().filter(|_| context.request.summarises)
            {
                tally.score.add(tracks.of_event(event).map(|track| track.hits()), particles);
            }
        }
        tally.refused.extend(refusals(chunk.records()));
        tally.events += events.len();
        tally.hits += events.hit_count();
        tally.tracks += tracks.len();
        context.observer.status(&counted(tally.events, "event"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let Tally { events, hits, tracks, refused, score, picture } = tally;
        let skipped =
            if let Input::Checked(chunks) = &input { chunks.reader.skipped() } else { &[] };
        let (remark, skipped) = report_skipped(skipped, &refused, context);
        context.warn((hits >= 1000 && hits > HITS_PER_TRACK * tracks).then(|| {
            Message::new("the hits make few tracks; are x and y in mm, or are most hits noise?")
        }));
        let (mut lines, score) = parts((score.events > 0).then(|| score.figures(events)));
        let (found, read) = (counted(tracks, "track"), counted(events, "event"));
        lines.insert(0, format!("{found} in {read} of {}{remark}", counted(hits, "hit")));
        let values = json!({
            "method": self.config.method,
            "events": events,
            "skipped_events": skipped,
            "hits": hits,
            "tracks": tracks,
            "score": score,
        });
        (figures(lines, values), picture)
    }

    fn simulate(simulation: &Simulation, context: &Context) -> Result<Figures> {
        simulate::write(simulation, context)
    }
}
