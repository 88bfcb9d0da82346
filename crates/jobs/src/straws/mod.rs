//! The job of the straws stage.

pub mod library;
mod resident;
mod simulate;
mod tally;

use std::path::PathBuf;
use std::sync::OnceLock;

use hitcube_core::{Pool, Pooled};
use hitcube_io::plot::Figure;
use hitcube_io::straws::{HitReader, Places, StreamPicture, read_tubes};
use hitcube_io::{Lengths, Message};
use hitcube_stages::straws::{Config, Hits, Selection, Straws, Stream, Tracks, Tubes};
use hitcube_truth::Figures;
use hitcube_truth::straws::{Piece, Scorer};
use hitcube_truth::text::counted;
use serde::{Deserialize, Serialize};

pub use simulate::Simulation;
use tally::Tally;

use crate::events::HITS;
use crate::job::build_once;
use crate::resident::{DeviceResults, DeviceTable};
use crate::study::{PARTICLES, Study};
use crate::{
    Auxiliary, ColumnMap, Context, Data, Error, Form, Job, LengthUnit, Lookup, Pace, Request,
    Result, Source, Tables, Workers,
};

/// A named selection of tracks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Fewer ghosts where events overlap.
    Tuned,
    /// By the number of hits alone.
    Plain,
}

impl Preset {
    /// The selection that replaces the config's.
    pub fn selection(self) -> Selection {
        match self {
            Self::Tuned => Selection::default(),
            Self::Plain => Selection::plain(),
        }
    }
}

/// How the input is read, and what else is written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// A table of tubes. The default is a tracker like PANDA's, but with ids of its own.
    pub tubes: Option<PathBuf>,
    /// For a table of `detID`, `EvtNum` and `isochrone`, which has no times: the ns between events.
    pub event_gap: Option<i64>,
    /// Whether the rows of a file may be in any order. The file is then read whole, not streamed.
    pub any_order: bool,
    /// Where to write a row for each particle of the input's truth.
    pub particles: Option<PathBuf>,
    /// The unit of lengths in tables of hits and of results, if it is not cm.
    pub length_unit: Option<LengthUnit>,
    /// The number of the event whose time to draw, if the input has truth.
    pub plot_event: Option<i64>,
    /// For callers that give keys. Rust sets the config's selection instead.
    preset: Option<Preset>,
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    tubes: Tubes,
    /// What messages call the user's tubes, or none for the built-in ones.
    tubes_name: Option<String>,
    stage: OnceLock<Pooled<Straws>>,
}

impl StageJob {
    /// The user's tubes, or else the default.
    pub fn tubes(&self) -> &Tubes {
        &self.tubes
    }
}

/// An opened input.
pub struct Input {
    reader: HitReader,
    is_in_memory: bool,
}

impl Source for Input {
    type Chunk = (Piece, Places);

    fn pace(&self) -> Pace {
        if self.is_in_memory { Pace::InMemory } else { Pace::Streamed }
    }

    fn read(&mut self, _: Workers, _: &Context) -> Result<Option<Self::Chunk>> {
        Ok(self.reader.next_piece()?)
    }
}

/// The search of one input.
pub struct Search {
    stage: Pooled<Straws>,
    stream: Stream,
    is_in_order: bool,
    input: String,
}

impl Search {
    /// A table that is not in order of time comes whole, and is searched whole.
    fn whole(&self, piece: &Piece, places: &Places) -> hitcube_core::Result<Hits> {
        let tubes = self.stage.first().tubes();
        if let Some(hit) = piece.tubes.iter().position(|&tube| tubes.get(tube).is_none()) {
            let reason = format!("the tube {} is not in the detector", piece.tubes[hit]);
            return Err(hitcube_core::Error::input(places.name(hit), reason).at_row(hit));
        }
        Hits::new(&piece.tubes, &piece.times)
    }
}

/// Some hits, and the tracks that became final with them.
pub struct Found {
    piece: Piece,
    tracks: Tracks,
    /// The time before which all tracks have been given.
    done_until: i64,
}

impl Job for StageJob {
    type Stage = Straws;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    type State = Search;
    type Results = Found;
    type Writer = Tables;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] = &[("tubes", Form::Table)];
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(mut config: Config, mut options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.selection = options.preset.map_or(config.selection, Preset::selection);
        config.validate()?;
        let lookup = hitcube_io::straws::lookup(&options.columns)?;
        if options.event_gap.is_some_and(|gap| gap < 0) {
            return Err(Message::default().option("event_gap").text(" must be 0 or more").into());
        }
        let table = auxiliary.table("tubes", "the tubes", &mut options.tubes)?;
        let tubes_name = table.as_ref().map(|table| table.path().display().to_string());
        let tubes = table.map(|it| read_tubes(it, &lookup)).transpose()?.unwrap_or_default();
        Ok(Self { config, options, lookup, tubes, tubes_name, stage: OnceLock::new() })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Input> {
        request
            .with_sides(&[(PARTICLES, &self.options.particles)])
            .keep_apart(input.files().iter().chain(&self.options.tubes))?;
        let is_in_memory = matches!(input, Data::Table(_));
        let open = if request.summarises { HitReader::open } else { HitReader::open_without_truth };
        let mut reader = open(
            input.into_table(HITS)?,
            self.options.event_gap,
            self.options.length_unit,
            lookup,
        )?;
        if self.options.event_gap.is_some() && self.tubes_name.is_none() {
            let reason = "its tube ids are a real detector's, and not those of the built-in one; name its table with ";
            return Err(hitcube_io::Error::new(reader.path(), reason).option("tubes").into());
        }
        if is_in_memory || self.options.any_order {
            reader.read_whole();
        }
        Ok(Input { reader, is_in_memory })
    }

    fn create(&self, input: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        let is_scored = request.summarises && input.reader.has_truth();
        let Options { particles, length_unit, plot_event, .. } = &self.options;
        let lengths = Lengths::new(LengthUnit::Cm, *length_unit);
        let mut tables = Tables::create(request, lengths, &[(PARTICLES, particles)])?;
        let mut tally = Tally::new(
            Study::new(request, Scorer::PARTICLE_COLUMNS, particles.is_some(), *plot_event),
            request.plot.as_ref().map(|_| StreamPicture::new(*plot_event, lengths)),
            is_scored.then(|| Scorer::new(&self.tubes).in_field(self.config.fit.bz.into())),
        );
        tally.add(
            &self.tubes,
            &Found { piece: Piece::default(), tracks: Tracks::default(), done_until: i64::MIN },
            &mut tables,
        )?;
        Ok((tables, tally))
    }

    fn begin(&self, Input { reader, .. }: &Input, pool: &Pool) -> Result<Search> {
        let tubes = self.tubes_name.as_deref().unwrap_or("the built-in tubes");
        let stage =
            build_once(&self.stage, pool, |engine| Straws::new(engine, &self.config, &self.tubes))
                .map_err(|cause| Error::on_input(tubes, cause))?;
        let (stream, input) = (Stream::new(stage.clone()), reader.path().display().to_string());
        Ok(Search { stage, stream, is_in_order: reader.is_in_order(), input })
    }

    fn compute(
        &self,
        search: &mut Search,
        (piece, places): (Piece, Places),
        context: &Context,
    ) -> Result<Found> {
        let tracks = match search.is_in_order {
            true => search.stream.push_named(&piece.tubes, &piece.times, |hit| places.name(hit)),
            false => match search.whole(&piece, &places) {
                Ok(hits) => context.run(&search.stage, &hits, |_, _| ())?,
                Err(cause) => Err(cause),
            },
        };
        let tracks = tracks.map_err(|cause| Error::on_input(&search.input, cause))?;
        Ok(Found { piece, tracks, done_until: search.stream.done_until() })
    }

    fn flush(&self, Search { stream, input, .. }: Search) -> Result<Option<Found>> {
        let tracks = stream.finish().map_err(|cause| Error::on_input(input, cause))?;
        Ok(Some(Found { piece: Piece::default(), tracks, done_until: i64::MAX }))
    }

    fn record(
        &self,
        found: Found,
        tables: &mut Tables,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        tally.add(&self.tubes, &found, tables)?;
        context.observer.status(&counted(tally.hits, "hit"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        context.warn(tally.warnings(&input.reader, &self.tubes, &self.config));
        tally.finish(&self.tubes, context)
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
