//! The job of the fit.

mod input;
pub mod library;
mod simulate;
mod summary;

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Engine, Pool, Pooled, Stage};
use hitcube_io::fit::{create_fits, read_detector, write_fits};
use hitcube_io::plot::Figure;
use hitcube_io::settings::Settings;
use hitcube_io::table::TableWriter;
use hitcube_stages::fit::{Candidates, Config, Detector, Fit, Hit};
use hitcube_truth::Figures;
use hitcube_truth::text::counted;
use serde::Deserialize;

pub use input::{Input, Options, TrackMl};
pub use simulate::Simulation;
use summary::{FarHits, Fitted, Tally};

use crate::job::read_config;
use crate::{Context, Data, Form, Job, Request, Result, Silent, Source, Workers};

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

    /// All candidates at `path` at once, and the detector that their layers refer to.
    pub fn read_whole(
        &self,
        path: &Path,
        request: &Request,
    ) -> Result<(hitcube_io::fit::Input, Detector)> {
        let input = Data::Files(vec![path.to_owned()]);
        let mut source = Input::open(input, &self.options, self.detector.clone(), false)?;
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
    type Writer = Option<TableWriter>;
    type Tally = Tally;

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
        Input::open(input, &self.options, self.detector.clone(), true)
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Self::Writer, Tally)> {
        Ok((request.table(|path| create_fits(path, &self.config))?, Tally::default()))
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
        let hitcube_io::fit::Input { tracks, ids, truths, mut notes, .. } = input;
        let own_field =
            detector.tracker().map(|tracker| tracker.field().bz).filter(|&bz| bz != self.config.bz);
        notes.extend(own_field.map(|bz| format!("the detector's own field is {bz} kG")));
        let far_hits = FarHits::of(&tracks, detector);
        let fits = Arc::new(context.run(stage, &tracks.into_candidates(1)?, |_, _| ())??);
        Ok(Fitted { fits, ids, truths, notes, far_hits })
    }

    fn record(
        &self,
        fitted: Fitted,
        table: &mut Self::Writer,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        if let Some(table) = table {
            let progress = |done| context.observer.status(&counted(tally.roads + done, "road"));
            write_fits(table, self.config.precision, &fitted.ids, &fitted.fits, progress)?;
        }
        tally.add(fitted, context.request);
        Ok(())
    }

    fn conclude(&self, _: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        tally.conclude(&self.config, context)
    }

    fn simulate(simulation: &Simulation, context: &Context) -> Result<Figures> {
        simulate::write(simulation, context)
    }
}
