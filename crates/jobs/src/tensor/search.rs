//! One run of the stage within a job.

use std::path::Path;
use std::sync::Arc;

use hitcube_core::{Engine, Pool};
use hitcube_stages::tensor::{Cloud, Config, Features, Tensor};

use crate::{Context, Error, Result};

/// The points that get results, if they are not the cloud's own, and where they are seen from.
#[derive(Clone, Default)]
pub struct Targets {
    /// The queries, if there are any.
    pub queries: Option<Arc<Cloud>>,
    /// A sensor for each row of the results.
    pub sensors: Option<Arc<Cloud>>,
}

impl Targets {
    /// The stage for these targets.
    pub fn stage(&self, engine: &Engine, config: &Config) -> hitcube_core::Result<Tensor> {
        let mut stage = Tensor::new(engine, config)?;
        if let Some(queries) = &self.queries {
            stage = stage.at(Arc::clone(queries))?;
        }
        self.sensors.as_ref().map_or(Ok(stage.clone()), |sensors| stage.facing(Arc::clone(sensors)))
    }
}

/// Where and how the stage runs.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub pool: &'a Pool,
    pub config: &'a Config,
    pub context: &'a Context<'a>,
    /// The file that errors name.
    pub path: Option<&'a Path>,
    pub shows_fragments: bool,
}

impl Search<'_> {
    /// The features of the `targets` of `points`, with `halo` as further neighbours.
    pub fn run(
        &self,
        points: &mut Cloud,
        halo: &[[f64; 3]],
        targets: &Targets,
    ) -> Result<Features> {
        let (own, mut targets) = (points.len(), targets.clone());
        let rows = targets.queries.as_ref().map_or(own, |queries| queries.len());
        if let Some(sensors) =
            targets.sensors.as_mut().filter(|it| targets.queries.is_none() && it.len() == own)
        {
            Arc::make_mut(sensors).extend(halo);
        }
        let stage = self.pool.build(|engine| targets.stage(engine, self.config))?;
        let progress = |done, all| {
            if self.shows_fragments {
                self.context.observer.progress(done, all, "fragments");
            }
        };
        points.reserve_exact(halo.len());
        points.extend(halo);
        let found = self.context.run(&stage, points, progress);
        points.truncate(own);
        let mut features = found?.map_err(|cause| match self.path {
            Some(path) => Error::on_input(path.display(), cause),
            None => cause.into(),
        })?;
        features.truncate(rows);
        Ok(features)
    }
}
