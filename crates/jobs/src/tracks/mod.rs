//! The job of the tracks stage.

mod input;
pub mod library;
mod resident;
mod simulate;
mod summary;

use std::path::PathBuf;
use std::sync::OnceLock;

use hitcube_core::{Engine, Pool, Pooled};
use hitcube_io::doublets::read_geometry;
use hitcube_io::events::Numbering;
use hitcube_io::plot::Figure;
use hitcube_io::settings::Settings;
use hitcube_io::tracks::{Description, EventRecord, Reading, read_field};
use hitcube_io::{Lengths, Message, OutputFile};
use hitcube_stages::doublets::{self, Doublets, Geometry};
use hitcube_stages::tracks::{Config, Field, Reconstruction, Tracker, Tracks};
use hitcube_truth::Figures;
use hitcube_truth::doublets::scenario::default_geometry;
use hitcube_truth::text::counted;
use hitcube_truth::tracks::Score;
use serde::{Deserialize, Serialize};

use input::{Chunk, Input};
pub use simulate::Simulation;
use summary::Tally;

use crate::events::leave_out;
use crate::job::build_once;
use crate::resident::{DeviceResults, DeviceTable};
use crate::study::{PARTICLES, Study};
use crate::tables::Side;
use crate::{
    Auxiliary, ColumnMap, Context, Data, Form, Job, LengthUnit, Lookup, Request, Result, Tables,
};

/// The detector that is used unless the user names one, and that for stacked sensors.
const USUAL_DETECTOR: &str = "trackml";
const STACKED_DETECTOR: &str = "cms";

/// How the input is read, and what else is written. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// `trackml`, `acts`, `its2`, `cms`, or a TOML file. The default is `trackml`, or `cms` if
    /// there is a geometry.
    pub detector: Option<PathBuf>,
    /// The modules of stacked sensors, as for `doublets`. With it, or with the detector `cms`, tracks
    /// are made of mini-doublets.
    pub geometry: Option<PathBuf>,
    /// A table of `r` and `z` in cm and of `bz` and `br` in kilogauss, to replace the detector's field.
    pub field_map: Option<PathBuf>,
    /// Where to write the table of vertices.
    pub vertices: Option<PathBuf>,
    /// Where to write each hit's track, as a submission to TrackML.
    pub submission: Option<PathBuf>,
    /// Where to write the detector as TOML, with the places of any layers that were surveyed.
    pub write_detector: Option<PathBuf>,
    /// Whether an event that has a fault is left out with a warning.
    pub skip_bad_events: bool,
    /// Where to write a row for each particle of the input's truth.
    pub particles: Option<PathBuf>,
    /// The unit of lengths in tables of hits and of results, if it is not cm.
    pub length_unit: Option<LengthUnit>,
    /// The number of the event to draw, if it is not the first that has tracks.
    pub plot_event: Option<i64>,
}

impl Options {
    fn sides(&self) -> [Side<'_>; 3] {
        [
            ("vertices", &self.vertices),
            ("submission", &self.submission),
            (PARTICLES, &self.particles),
        ]
    }
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    description: Description,
    /// That of the user's map.
    field: Option<Field>,
    /// None if each input must be surveyed.
    tracker: Option<Tracker>,
    geometry: Option<Geometry>,
    files: Vec<PathBuf>,
    stage: OnceLock<Pooled<Reconstruction>>,
}

impl StageJob {
    /// The modules, if tracks are made of mini-doublets.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.geometry.as_ref()
    }

    fn reading(&self, lookup: &Lookup) -> Reading {
        Reading {
            are_stacked: self.geometry.is_some(),
            unit: self.options.length_unit,
            lookup: lookup.clone(),
        }
    }

    fn build(&self, engine: &Engine, tracker: &Tracker) -> hitcube_core::Result<Reconstruction> {
        let Some(geometry) = &self.geometry else {
            return Reconstruction::new(engine, &self.config, tracker);
        };
        Reconstruction::after_doublets(
            Doublets::new(engine, &doublets::Config::default(), geometry)?,
            &self.config,
            tracker,
        )
    }
}

impl Job for StageJob {
    type Stage = Reconstruction;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    /// The pool, and the stage of a surveyed tracker.
    type State = (Pool, OnceLock<Pooled<Reconstruction>>);
    type Results = (Chunk, Tracks);
    type Writer = Tables;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] =
        &[("detector", Form::Settings), ("geometry", Form::Table), ("field_map", Form::Table)];
    const IS_WORTH_KEEPING: bool = true;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, mut options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.validate()?;
        let lookup = hitcube_io::tracks::lookup(&options.columns)?;
        let modules = auxiliary.table("geometry", "the geometry", &mut options.geometry)?;
        let field = auxiliary.table("field_map", "the field map", &mut options.field_map)?;
        let usual = if modules.is_some() { STACKED_DETECTOR } else { USUAL_DETECTOR };
        let given = auxiliary.detector(&mut options.detector)?;
        let description = Description::read(&given.unwrap_or_else(|| Settings::from(usual)))?;
        let (geometry, mut files) = match modules {
            Some(table) => {
                read_geometry(table, &lookup).map(|(geometry, files)| (Some(geometry), files))?
            }
            None => (
                (description.path().as_os_str() == STACKED_DETECTOR).then(default_geometry),
                Vec::new(),
            ),
        };
        if geometry.is_some() && description.needs_survey() {
            return Err(hitcube_io::Error::new(
                description.path(),
                "layers of stacked sensors cannot be surveyed; give each a `position`",
            )
            .into());
        }
        files.extend(options.detector.iter().chain(&options.field_map).cloned());
        let field = field.map(|it| read_field(it, &lookup)).transpose()?;
        let tracker = (!description.needs_survey())
            .then(|| description.tracker(field.as_ref()))
            .transpose()?;
        tracker.as_ref().map(|tracker| config.field_in(tracker)).transpose()?;
        Ok(Self {
            config,
            options,
            lookup,
            description,
            field,
            tracker,
            geometry,
            files,
            stage: OnceLock::new(),
        })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Input> {
        let input = Input::open(self, input, lookup)?;
        let request =
            request.with_sides(&self.options.sides()).also_writing(&self.options.write_detector);
        let writes =
            request.output.is_some() || request.plot.is_some() || !request.also_written.is_empty();
        let others = if writes { input.reader.other_files() } else { Vec::new() };
        request.keep_apart(input.reader.files().iter().chain(&others).chain(&self.files))?;
        Ok(input)
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Tables, Tally)> {
        let (options, lengths) =
            (&self.options, Lengths::new(LengthUnit::Cm, self.options.length_unit));
        let mut tables = Tables::create(request, lengths, &options.sides())?;
        if let Some(path) = &options.write_detector {
            tables.text = Some((OutputFile::create(path)?, self.description.to_text()?));
        }
        let mut tally = Tally::new(
            Study::new(
                request,
                Score::PARTICLE_COLUMNS,
                options.particles.is_some(),
                options.plot_event,
            ),
            lengths,
        );
        tally.write(&mut tables, Numbering::POSITIONS, &Tracks::default(), &[])?;
        Ok((tables, tally))
    }

    fn begin(&self, _: &Input, pool: &Pool) -> Result<Self::State> {
        Ok((pool.clone(), OnceLock::new()))
    }

    fn compute(
        &self,
        (pool, surveyed): &mut Self::State,
        mut chunk: Chunk,
        context: &Context,
    ) -> Result<Self::Results> {
        let kept = if self.tracker.is_some() { &self.stage } else { &*surveyed };
        let stage = build_once(kept, pool, |engine| self.build(engine, &chunk.tracker))?;
        loop {
            match context.run(&stage, &chunk.hits, |_, _| ())? {
                Ok(tracks) => return Ok((chunk, tracks)),
                Err(cause) => leave_out(&mut chunk.records, cause, self.options.skip_bad_events)?,
            }
            chunk.hits = EventRecord::join(&chunk.records, &chunk.tracker)?;
        }
    }

    fn record(
        &self,
        (chunk, tracks): Self::Results,
        tables: &mut Tables,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        if let (Some((_, text)), Some(surveyed)) = (&mut tables.text, &chunk.surveyed) {
            *text = surveyed.to_text()?;
        }
        tally.add(&chunk, &tracks, self.geometry(), tables, context.request)?;
        context.observer.status(&counted(tally.events, "event"));
        Ok(())
    }

    fn conclude(&self, input: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let (own, mapped) = (self.description.bz(), self.field.as_ref().map(|field| field.bz));
        context.warn(mapped.filter(|bz| self.config.bz.is_none() && (bz / own - 1.0).abs() > 0.1).map(|bz| {
            Message::new(format!("the map has {bz:.2} at the origin, and the detector {own} kG; a map must be in kilogauss, unless "))
                .option("bz")
                .text(" scales it")
        }));
        tally.conclude(
            self.config.bz.or(mapped).unwrap_or(own),
            self.geometry.is_some(),
            input.reader.skipped(),
            context,
        )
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
