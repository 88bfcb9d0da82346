//! The job of the tensor stage.

pub mod library;
mod summary;
mod warnings;

use std::path::PathBuf;

use hitcube_core::{Engine, Pool, Pooled, Stage};
use hitcube_io::Message;
use hitcube_io::cloud::{CloudFile, CloudWriter};
use hitcube_io::plot::Figure;
use hitcube_io::tensor::cloud_picture;
use hitcube_stages::tensor::{Cloud, Config, Features, Tensor};
use hitcube_truth::tensor::scenario::{Scenario, samples};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures};
use serde::{Deserialize, Serialize};
use serde_json::json;

use summary::Neighbours;

use crate::{
    Context, Data, Error, Form, Job, Kept, Pace, Request, Result, Source, Workers, Writer,
};

/// A cloud that takes the same kernels as any other.
const WARM_UP: [[f64; 3]; 2] = [[0.0; 3], [1.0; 3]];

/// How the input is read. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The LAS classes whose points are no one's neighbours. Their rows are kept.
    pub exclude_classes: Vec<u8>,
}

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    /// Further points that are only neighbours.
    halo: Cloud,
}

/// An opened input. It is read whole.
pub struct Input {
    /// The file, or else the points, until they have been read.
    path: Option<PathBuf>,
    points: Option<Cloud>,
    exclude_classes: Vec<u8>,
    /// The radius, if the user is to be warned of a bad one before the stage runs.
    radius_to_check: Option<f64>,
}

/// A cloud that has been read.
pub struct Tile {
    /// Its points.
    pub points: Cloud,
    file: Option<CloudFile>,
}

impl Source for Input {
    type Chunk = Tile;

    fn pace(&self) -> Pace {
        if self.path.is_some() { Pace::Whole } else { Pace::InMemory }
    }

    fn read(&mut self, _: Workers, context: &Context) -> Result<Option<Tile>> {
        context.observer.status("reading");
        let file = self.path.take().map(|path| CloudFile::read(&path)).transpose()?;
        let read = file.as_ref().map(|file| file.points(&self.exclude_classes)).transpose()?;
        let Some(points) = read.or(self.points.take()) else { return Ok(None) };
        context.warn(warnings::degrees(file.as_ref(), &points));
        context
            .warn(self.radius_to_check.and_then(|radius| warnings::large_radius(&points, radius)));
        Ok(Some(Tile { points, file }))
    }
}

/// The cloud's new file, and what goes into it.
pub struct Output {
    writer: Option<CloudWriter>,
    file: Option<CloudFile>,
    features: Features,
}

impl Writer for Output {
    /// The file needs the features, so they are given only once it is written.
    fn take(&mut self) -> Kept {
        Kept::Nothing
    }

    fn finish(self, context: &Context) -> hitcube_io::Result<(Kept, Vec<(&'static str, Kept)>)> {
        if let Some((writer, file)) = self.writer.zip(self.file) {
            context.observer.status("written");
            let progress = |done| context.observer.progress(done, file.len(), "points");
            let losses = writer.write(&file, Some(&self.features), &progress)?;
            context.warn(losses.into_iter().map(Message::new));
        }
        let kept = if context.request.keeps_results {
            Kept::Features(self.features)
        } else {
            Kept::Nothing
        };
        Ok((kept, Vec::new()))
    }
}

impl Job for StageJob {
    type Stage = Tensor;
    type Config = Config;
    type Options = Options;
    type Simulation = Scenario;
    type Source = Input;
    type State = Pooled<Tensor>;
    type Results = (Tile, Features);
    type Writer = Output;
    type Tally = (Figures, Figure);

    const AUXILIARY: (&'static str, Form) = ("halo", Form::Points);
    const GROUP: Option<&'static str> = None;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, options: Options, auxiliary: Option<Data>) -> Result<Self> {
        config.validate()?;
        let halo = match auxiliary {
            None => Cloud::new(),
            Some(Data::Points(halo)) => halo,
            Some(_) => {
                return Err(Message::default().option("halo").text(" must be points").into());
            }
        };
        Ok(Self { config, options, halo })
    }

    fn open(&self, input: Data, request: &Request) -> Result<Input> {
        request.keep_apart(input.files())?;
        let exclude_classes = self.options.exclude_classes.clone();
        let (path, points) = match input {
            Data::Files(mut paths) if paths.len() == 1 => (paths.pop(), None),
            Data::Points(points) if request.output.is_none() && exclude_classes.is_empty() => {
                (None, Some(points))
            }
            Data::Points(_) => {
                let options =
                    Message::default().option("output").text(" and ").option("exclude_classes");
                return Err(options.text(" are for a cloud that is given as a file").into());
            }
            other => return Err(other.mismatch("the cloud", "an array of points")),
        };
        let radius_to_check = self.config.radius.filter(|_| request.summarises);
        Ok(Input { path, points, exclude_classes, radius_to_check })
    }

    fn create(&self, _: &Input, request: &Request) -> Result<(Output, Self::Tally)> {
        let writer = request.output.as_deref().map(CloudWriter::create).transpose()?;
        Ok((Output { writer, file: None, features: Features::default() }, Default::default()))
    }

    fn begin(&self, _: &Input, pool: &Pool) -> Result<Self::State> {
        Ok(pool.build(|engine| Tensor::new(engine, &self.config))?)
    }

    fn warm_up(&self, engine: &Engine) -> hitcube_core::Result<()> {
        Tensor::new(engine, &self.config)?.run(&WARM_UP).map(drop)
    }

    fn compute(
        &self,
        stage: &mut Self::State,
        mut tile: Tile,
        context: &Context,
    ) -> Result<Self::Results> {
        context.observer.status("");
        let own = tile.points.len();
        tile.points.extend(&self.halo);
        let progress = |done, all| context.observer.progress(done, all, "fragments");
        let mut features =
            context.run(stage, &tile.points, progress)?.map_err(|cause| match &tile.file {
                Some(file) => Error::on_input(file.path().display(), cause),
                None => cause.into(),
            })?;
        tile.points.truncate(own);
        features.truncate(own);
        Ok((tile, features))
    }

    fn record(
        &self,
        (Tile { points, file }, features): Self::Results,
        output: &mut Output,
        (summary, picture): &mut Self::Tally,
        context: &Context,
    ) -> Result<()> {
        let neighbours = Neighbours::of(&features);
        if context.request.summarises {
            *summary = summary::summarise(&self.config, file.as_ref(), &features, &neighbours);
        } else if let Some(radius) = self.config.radius.filter(|_| neighbours.are_many()) {
            context.warn(warnings::large_radius(&points, radius));
        }
        context.warn(warnings::small_radius(&neighbours));
        if context.request.plot.is_some() {
            *picture = cloud_picture(&points, &features);
        }
        (output.file, output.features) = (file, features);
        Ok(())
    }

    fn conclude(&self, _: Input, tally: Self::Tally, _: &Context) -> (Figures, Figure) {
        tally
    }

    fn simulate(scenario: &Scenario, context: &Context) -> Result<Figures> {
        context.request.keep_apart([])?;
        let output = context.request.needed_output()?;
        let writer = CloudWriter::create(output)?;
        let cloud = CloudFile::simulated(&samples(scenario)?);
        writer
            .write(&cloud, None, &|done| context.observer.progress(done, cloud.len(), "points"))?;
        let text = format!("{}, in {}", counted(cloud.len(), "point"), output.display());
        Ok(figures(vec![text], json!({ "points": cloud.len(), "seed": scenario.seed })))
    }
}
