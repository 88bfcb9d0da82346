//! The job of the tensor stage.

mod coordinates;
mod halo;
mod input;
pub mod library;
mod options;
mod output;
mod parts;
mod resident;
mod rounding;
mod search;
mod summary;
mod tiles;
mod warnings;

use std::path::PathBuf;
use std::sync::Arc;

use hitcube_core::{Engine, Pool, Stage};
use hitcube_io::cloud::{CloudFile, CloudWriter, QUERIES};
use hitcube_io::plot::Figure;
use hitcube_io::{Message, Spill};
use hitcube_stages::tensor::{
    Cloud, Config, Features, TYPICAL_NEIGHBOURS, Tensor, suggest_radius_for_parts,
};
use hitcube_truth::tensor::scenario::{Scenario, samples};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures};
use serde_json::json;

pub use input::{Input, Tile, asks_for_folder};
pub use options::{Options, parse_memory};
pub use output::Output;
use parts::Parts;
use search::Search;
pub use search::Targets;
use summary::Tally;
use tiles::{Overlaps, Spilled};

use crate::resident::{DeviceResults, DeviceTable};
use crate::{Auxiliary, Context, Data, Form, Job, Lookup, Request, Result};

/// A cloud that takes the same kernels as any other.
const WARM_UP: [[f64; 3]; 2] = [[0.0; 3], [1.0; 3]];

/// The job.
pub struct StageJob {
    config: Config,
    options: Options,
    lookup: Lookup,
    /// Further points that are only neighbours.
    halo: Cloud,
    /// The queries and sensors that were given in memory.
    targets: Targets,
}

/// What computing keeps from tile to tile.
pub struct State {
    pool: Pool,
    /// The job's, with the one radius that was chosen for all parts.
    config: Config,
    scratch: Option<PathBuf>,
    overlaps: Overlaps,
}

/// The results of one file.
pub enum Results {
    /// In memory.
    Held(Box<(Tile, Features)>),
    /// On disk.
    Spilled(Box<Spilled>),
}

impl StageJob {
    /// That of a search by radius.
    fn largest_radius(&self) -> Option<f64> {
        let Config { knn, radii, radius, min_radius, .. } = &self.config;
        radii
            .iter()
            .copied()
            .chain(if knn.is_empty() { *radius } else { *min_radius })
            .reduce(f64::max)
    }

    fn compute_in_parts(
        state: &mut State,
        tile: Tile,
        (parts, file): (Arc<Parts>, usize),
        context: &Context,
    ) -> Result<Results> {
        let State { pool, config, scratch, overlaps } = state;
        if config.chooses_radius() {
            config.radius = Some(suggest_radius_for_parts(TYPICAL_NEIGHBOURS, |visit| {
                parts
                    .parts
                    .iter()
                    .try_for_each(|part| parts.points(part).map(|points| visit(&points)))
            })?);
        }
        let search = Search { pool, config, context, path: None, shows_fragments: false };
        let is_last = tile.targets.queries.is_some() || file + 1 == parts.files.len();
        let results = if let Some(queries) = &tile.targets.queries {
            let features = tiles::at_queries(
                &search,
                &parts,
                queries,
                tile.targets.sensors.as_deref(),
                overlaps,
            )?;
            Results::Held(Box::new((tile, features)))
        } else {
            let spill =
                Spill::new(scratch.as_deref().expect("a cloud in parts has a folder for them"))?;
            Results::Spilled(Box::new(Spilled::compute(
                &search,
                Arc::clone(&parts),
                file,
                spill,
                overlaps,
            )?))
        };
        if let Some(pair) = overlaps.first().filter(|_| is_last) {
            let [one, other] = pair.map(|file| parts.files[file].path.display());
            let pairs = counted(overlaps.len(), "pair");
            let fact = format!(
                "tiles overlap in {pairs}, such as {one} and {other}; each shared point counts once"
            );
            context.warn([Message::new(fact)]);
        }
        Ok(results)
    }

    fn record_in_parts(
        &self,
        results: &Spilled,
        output: &mut Output,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let parts = &results.parts;
        let mut writer = output.start(results.file)?.map(|it| it.with_brightest(parts.brightest));
        let (total, mut done) = (parts.files[results.file].pieces.iter().sum(), 0);
        tally.parted = Some([parts.files.len(), parts.parts.len()]);
        results.for_each_piece(|piece, features| {
            context.go_on()?;
            if parts.files.len() == 1 {
                context.observer.status("written");
                context.observer.progress(done, total, "points");
            }
            done += piece.len();
            tally.add(Some(&piece), &features, context.request.summarises);
            if context.request.plot.is_some() {
                tally.picture.add(&piece.points(&self.options.exclude_classes)?, &features);
            }
            writer
                .as_mut()
                .map_or(Ok(()), |writer| writer.add(&piece, Some(&features), total, &|_| ()))?;
            output.tiles.iter_mut().zip([features]).for_each(|(all, features)| all.push(features));
            Ok(())
        })?;
        output.warn(writer.map_or(Ok(Vec::new()), CloudWriter::finish)?, context);
        Ok(())
    }
}

impl Job for StageJob {
    type Stage = Tensor;
    type Config = Config;
    type Options = Options;
    type Simulation = Scenario;
    type Source = Input;
    type State = State;
    type Results = Results;
    type Writer = Output;
    type Tally = Tally;

    const AUXILIARY: &'static [(&'static str, Form)] =
        &[("halo", Form::Points), ("at", Form::Points), ("sensor", Form::Points)];
    const GROUP: Option<&'static str> = None;

    fn validate(config: &Config) -> hitcube_core::Result<()> {
        config.validate()
    }

    fn new(config: Config, options: Options, mut auxiliary: Auxiliary) -> Result<Self> {
        config.validate()?;
        let lookup = hitcube_io::cloud::lookup(&options.columns)?;
        options.validate()?;
        let mut take = |name| {
            let own = if name == QUERIES { lookup.of(name) } else { Lookup::default() };
            auxiliary.take(name).map(|data| data.into_points(name, &own)).transpose()
        };
        let targets = Targets {
            queries: take(QUERIES)?.map(Arc::new),
            sensors: take("sensor")?.map(Arc::new),
        };
        let halo = take("halo")?.unwrap_or_default();
        Ok(Self { config, options, lookup, halo, targets })
    }

    fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    fn open(&self, input: Data, lookup: &Lookup, request: &Request) -> Result<Input> {
        Input::open(self, input, lookup, request)
    }

    fn create(&self, input: &Input, request: &Request) -> Result<(Output, Tally)> {
        Ok((Output::create(input, &self.options, request)?, Tally::default()))
    }

    fn begin(&self, input: &Input, pool: &Pool) -> Result<State> {
        // A config that does not suit the device or the options fails before anything is read.
        let Options { at, sensor, file_viewpoint, .. } = &self.options;
        let [queries, sensors] =
            [at.is_some(), sensor.is_some() || *file_viewpoint].map(|it| it.then(Arc::default));
        pool.build(|engine| {
            Targets { queries: queries.clone(), sensors: sensors.clone() }
                .stage(engine, &self.config)
        })?;
        Ok(State {
            pool: pool.clone(),
            config: self.config.clone(),
            scratch: input.scratch.clone(),
            overlaps: Overlaps::new(),
        })
    }

    fn warm_up(&self, engine: &Engine) -> hitcube_core::Result<()> {
        Tensor::new(engine, &self.config)?.run(&WARM_UP).map(drop)
    }

    fn compute(&self, state: &mut State, mut tile: Tile, context: &Context) -> Result<Results> {
        context.observer.status("");
        if let Some(parts) = tile.parts.clone() {
            return Self::compute_in_parts(state, tile, parts, context);
        }
        let path =
            tile.file.as_ref().filter(|_| tile.targets.queries.is_none()).map(CloudFile::path);
        let search = Search {
            pool: &state.pool,
            config: &self.config,
            context,
            path,
            shows_fragments: true,
        };
        let features = search.run(&mut tile.points, &self.halo, &tile.targets)?;
        Ok(Results::Held(Box::new((tile, features))))
    }

    fn record(
        &self,
        results: Results,
        output: &mut Output,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let (Tile { points, targets, file, parts }, features) = match results {
            Results::Held(held) => *held,
            Results::Spilled(results) => {
                return self.record_in_parts(&results, output, tally, context);
            }
        };
        tally.add(file.as_ref(), &features, context.request.summarises);
        tally.parted = parts.map(|(parts, _)| [parts.files.len(), parts.parts.len()]);
        tally.at_queries = targets.queries.is_some();
        let is_unchecked =
            !context.request.summarises && tally.scales.last().is_some_and(|it| it.are_many());
        if let Some(radius) =
            self.largest_radius().filter(|_| is_unchecked && tally.parted.is_none())
        {
            context.warn(warnings::large_radius(&points, radius));
        }
        if context.request.plot.is_some() {
            tally.picture.add(targets.queries.as_deref().unwrap_or(&points), &features);
        }
        output.held = Some((file, features));
        Ok(())
    }

    fn conclude(&self, _: Input, tally: Tally, context: &Context) -> (Figures, Figure) {
        let config = &self.config;
        context.warn(warnings::few_neighbours(&tally.scales, config));
        context.warn((config.lists && !context.request.keeps_results).then(|| {
            Message::new("`lists` is passed over, since only Python and Rust can take the lists")
        }));
        let first = tally.scales.first().filter(|_| context.request.plot.is_some());
        let picture =
            first.map(|scale| tally.picture.draw(&scale.describe(config))).unwrap_or_default();
        (tally.summarise(config), picture)
    }

    fn run_resident(
        &self,
        pool: &Pool,
        table: &dyn DeviceTable,
        lookup: &Lookup,
    ) -> Result<DeviceResults> {
        resident::run(self, pool, table, lookup)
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
