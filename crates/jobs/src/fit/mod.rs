//! The job of the fit.

mod input;
pub mod library;
mod matching;
mod resident;
mod simulate;
mod summary;

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Engine, Pool, Pooled, Stage};
use hitcube_io::Lengths;
use hitcube_io::fit::{Selection, read_detector};
use hitcube_io::plot::Figure;
use hitcube_io::settings::Settings;
use hitcube_stages::fit::{Candidates, Config, Detector, Fit, Hit};
use hitcube_truth::Figures;
use serde::Deserialize;

pub use input::{Input, Options, TrackMl};
pub use simulate::Simulation;
use summary::{FarHits, Fitted, Tally};

use crate::job::read_config;
use crate::resident::{DeviceResults, DeviceTable};
use crate::study::Study;
use crate::{
    Auxiliary, Context, Data, Form, Job, LengthUnit, Lookup, Request, Result, Silent, Source,
    Tables, Workers,
};

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    /// The user's, which wins over the input's usual one.
    detector: Option<Detector>,
    /// Of a TrackML event's candidates.
    selection: Selection,
}

impl StageJob {
    /// Its config. A tracker's field takes the place of the default one.
    pub fn config_in_use(&self) -> &Config {
        &self.config
    }

    /// All candidates at `path` at once, and the detector that their layers refer to.
    pub fn read_whole(
        &self,
        path: &Path,
        request: &Request,
    ) -> Result<(hitcube_io::fit::Input, Detector)> {
        let input = Data::Files(vec![path.to_owned()]);
        let mut source = Input::open(self, input, &self.lookup.fork(), false)?;
        let read = source.read(Workers::ONE, &Context::new(request, &Silent))?;
        Ok((read.expect("the input has not been read before"), source.detector))
    }
}

impl Job for StageJob {
    type Stage = Fit;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    type State = (Pooled<Fit>, Detector);
    type Results = Fitted;
    type Writer = Tables;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] =
        &[("detector", Form::Settings), ("candidates", Form::Table), ("modules", Form::Table)];
    const GROUP: Option<&'static str> = Some("track");

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    /// A TrackML event has a field of its own, which holds unless the settings state one.
    fn config(settings: Option<&Settings>, input: Option<(&Data, &Options)>) -> Result<Config> {
        #[derive(Deserialize)]
        struct Stated {
            bz: Option<f64>,
        }
        let mut config = read_config::<Self>(settings)?;
        if let Some(([path], options)) = input.map(|(data, options)| (data.files(), options))
            && let Some(usual) =
                hitcube_io::fit::Source::of(path, &hitcube_io::fit::lookup(&options.columns)?)?
                    .usual_field()
        {
            let stated = settings.map(Settings::read::<Stated>).transpose()?;
            config.bz = stated.and_then(|stated| stated.bz).unwrap_or(usual);
        }
        Ok(config)
    }

    fn new(mut config: Config, mut options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.smooth |= options.residuals.is_some();
        config.validate()?;
        let lookup = hitcube_io::fit::lookup(&options.columns)?;
        let detector = auxiliary.detector(&mut options.detector)?.map(read_detector).transpose()?;
        if let Some(tracker) = detector
            .as_ref()
            .and_then(Detector::tracker)
            .filter(|_| config.bz == Config::default().bz)
        {
            config.bz = tracker.field().bz;
        }
        let mut trackml = options.trackml.clone().unwrap_or_default();
        let selection = Selection {
            candidates: auxiliary.table("candidates", "the candidates", &mut trackml.candidates)?,
            modules: auxiliary.table("modules", "the modules", &mut trackml.modules)?,
            layers: trackml.layers,
            min_hits: trackml.min_hits,
            min_pt: trackml.min_pt,
            max_tgl: trackml.max_tgl,
        };
        Ok(Self { config, options, lookup, detector, selection })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, _: &Request) -> Result<Input> {
        Input::open(self, input, lookup, true)
    }

    fn create(&self, input: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        let lengths = Lengths::new(LengthUnit::Cm, self.options.length_unit);
        let mut tables = Tables::create(request, lengths, &self.options.sides())?;
        let mut tally = Tally::new(
            Study::new(request, &[], self.options.particles.is_some(), None),
            &input.detector,
            lengths,
        );
        tally.add(
            Fitted::none(&self.config),
            &mut tables,
            &self.config,
            &Context::new(request, &Silent),
        )?;
        Ok((tables, tally))
    }

    fn begin(&self, Input { detector, .. }: &Input, pool: &Pool) -> Result<Self::State> {
        Ok((pool.build(|engine| Fit::new(engine, &self.config, detector))?, detector.clone()))
    }

    fn warm_up(&self, engine: &Engine) -> hitcube_core::Result<()> {
        let road = Candidates::from_lists([[Hit::new(0, 0.0, [1.0; 3], [1.0; 3])]]);
        Fit::new(engine, &self.config, &self.detector.clone().unwrap_or_else(Detector::its2))?
            .run(&road)
            .map(drop)
    }

    fn compute(
        &self,
        (stage, detector): &mut Self::State,
        input: hitcube_io::fit::Input,
        context: &Context,
    ) -> Result<Self::Results> {
        let hitcube_io::fit::Input { tracks, ids, truths, hit_ids, owners, mut notes, .. } = input;
        let own_field =
            detector.tracker().map(|tracker| tracker.field().bz).filter(|&bz| bz != self.config.bz);
        notes.extend(own_field.map(|bz| format!("the detector's own field is {bz} kG")));
        let far_hits = FarHits::of(&tracks, detector);
        let candidates = tracks.into_candidates(1)?;
        let fits = Arc::new(context.run(stage, &candidates, |_, _| ())??);
        Ok(Fitted {
            fits,
            candidates,
            ids,
            hit_ids,
            truths,
            owners,
            notes,
            far_hits,
            is_last: false,
        })
    }

    /// Any road may be of any particle, so those are written last.
    fn flush(&self, _: Self::State) -> Result<Option<Fitted>> {
        Ok(Some(Fitted { is_last: true, ..Fitted::none(&self.config) }))
    }

    fn record(
        &self,
        fitted: Fitted,
        tables: &mut Tables,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        tally.add(fitted, tables, &self.config, context)
    }

    fn conclude(&self, _: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        tally.conclude(&self.config, context)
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
