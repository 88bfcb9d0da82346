//! The job of the fit.

mod input;
pub mod library;
mod simulate;
mod summary;

use std::sync::Arc;

use hitcube_core::{Engine, Pool, Stage};
use hitcube_io::fit::{create_fits, read_detector, write_fits};
use hitcube_io::plot::Figure;
use hitcube_io::settings::Settings;
use hitcube_io::table::TableWriter;
use hitcube_stages::fit::{Candidates, Config, Detector, Fit, Hit};
use hitcube_truth::Figures;
use serde::Deserialize;

pub use input::{Input, Options, TrackMl};
pub use simulate::Simulation;
use summary::{Fitted, unit_warning};

use crate::job::read_config;
use crate::{Context, Data, Form, Job, Request, Result};

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    /// The user's, which wins over the input's usual one.
    detector: Option<Detector>,
}

impl StageJob {
    /// Its config. A tracker's field takes the place of the default one.
    pub fn config_in_use(&self) -> &Config {
        &self.config
    }
}

impl Job for StageJob {
    type Stage = Fit;
    type Config = Config;
    type Options = Options;
    type Simulation = Simulation;
    type Source = Input;
    type State = Pool;
    /// The fits, and what the input calls each road.
    type Results = (Fitted, Vec<i64>);
    type Writer = Option<TableWriter>;
    type Tally = Fitted;

    const AUXILIARY: (&'static str, Form) = ("detector", Form::Settings);
    const GROUP: Option<&'static str> = Some("track");

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    /// A TrackML event has a field of its own, which holds unless the settings state one.
    fn config(settings: Option<&Settings>, input: Option<&Data>) -> Result<Config> {
        #[derive(Deserialize)]
        struct Stated {
            bz: Option<f64>,
        }
        let mut config = read_config::<Self>(settings)?;
        if let Some([path]) = input.map(Data::files)
            && let Some(usual) = hitcube_io::fit::Source::of(path)?.usual_field()
        {
            let stated = settings.map(Settings::read::<Stated>).transpose()?;
            config.bz = stated.and_then(|stated| stated.bz).unwrap_or(usual);
        }
        Ok(config)
    }

    fn new(mut config: Config, mut options: Options, auxiliary: Option<Data>) -> Result<Self> {
        config.validate()?;
        let described = Data::or_file(auxiliary, &mut options.detector);
        let settings = described.map(|it| it.into_settings("the detector")).transpose()?;
        let detector = settings.map(read_detector).transpose()?;
        if let Some(tracker) = detector
            .as_ref()
            .and_then(Detector::tracker)
            .filter(|_| config.bz == Config::default().bz)
        {
            config.bz = tracker.field().bz;
        }
        Ok(Self { config, options, detector })
    }

    fn open(&self, input: Data, _: &Request) -> Result<Input> {
        Input::open(input, &self.options, self.detector.clone())
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Fitted)> {
        Ok((request.table(|path| create_fits(path, self.config.precision))?, Fitted::default()))
    }

    fn begin(&self, _: &Input, pool: &Pool) -> Result<Pool> {
        Ok(pool.clone())
    }

    fn warm_up(&self, engine: &Engine) -> hitcube_core::Result<()> {
        let road = Candidates::from_lists([[Hit::new(0, 0.0, [1.0; 3], [1.0; 3])]]);
        Fit::new(engine, &self.config, &self.detector.clone().unwrap_or_else(Detector::its2))?
            .run(&road)
            .map(drop)
    }

    fn compute(
        &self,
        pool: &mut Pool,
        (input, detector): (hitcube_io::fit::Input, Detector),
        context: &Context,
    ) -> Result<Self::Results> {
        context.observer.status("fitting");
        let hitcube_io::fit::Input { tracks, ids, truths, mut notes, .. } = input;
        let own_field =
            detector.tracker().map(|tracker| tracker.field().bz).filter(|&bz| bz != self.config.bz);
        notes.extend(own_field.map(|bz| format!("the detector's own field is {bz} kG")));
        context.warn(unit_warning(&tracks, &detector, context.request));
        let stage = pool.build(|engine| Fit::new(engine, &self.config, &detector))?;
        let fits = Arc::new(stage.run(&tracks.into_candidates(1)?)?);
        Ok((Fitted { fits, truths, notes }, ids))
    }

    fn record(
        &self,
        (fitted, ids): Self::Results,
        table: &mut Self::Writer,
        tally: &mut Fitted,
        context: &Context,
    ) -> Result<()> {
        if let Some(table) = table {
            context.observer.status("written");
            let progress = |done| context.observer.progress(done, ids.len(), "roads");
            write_fits(table, self.config.precision, &ids, &fitted.fits, progress)?;
        }
        *tally = fitted;
        Ok(())
    }

    fn conclude(&self, _: Input, fitted: Fitted, context: &Context) -> (Figures, Figure) {
        fitted.conclude(&self.config, context)
    }

    fn simulate(simulation: &Simulation, context: &Context) -> Result<Figures> {
        simulate::write(simulation, context)
    }
}
