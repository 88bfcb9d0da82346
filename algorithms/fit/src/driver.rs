//! The stage: cuts the input into batches, and sequences the launches.

use std::ops::Range;

use bytemuck::Pod;
use cubecl::prelude::Float;
use hitcube_core::{Buffer, Engine, EngineInternals, Error, Result, Stage, even_batches, halves};
use hitcube_primitives::{DeviceHits, HitLists, Segments};
use tracing::debug_span;

use crate::data::candidates::Links;
use crate::data::device::{DeviceLinks, DeviceResiduals, DeviceValues};
use crate::data::states::States;
use crate::data::tables::KeptTables;
use crate::kernels::{self, Fitting, Resolved, Smoothed};
use crate::{
    Candidates, Config, Detector, DeviceCandidates, DeviceFits, Fits, Precision, reference,
};

/// The smoother takes about this many times the memory of the fit.
const SMOOTHER_WEIGHT: usize = 16;

/// The track fit, made ready for one engine, config and detector.
#[derive(Debug, Clone)]
pub struct Fit {
    engine: Engine,
    config: Config,
    detector: Detector,
    params: DeviceValues,
    /// The shells in single precision, so that both precisions find the same holes.
    shells: Buffer<f32>,
    tables: KeptTables,
}

impl Fit {
    /// Checks `config` and uploads the geometry. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, detector: &Detector) -> Result<Self> {
        config.validate()?;
        if detector.tracker().is_some() && config.field_polynomial.is_some() {
            let reason = "is for a barrel; a tracker has a field of its own";
            return Err(Error::config("field_polynomial", reason));
        }
        let shells = kernels::pack_shells(config, detector).into_iter().map(|it| it as f32);
        let params = kernels::pack_params(config, detector);
        let params = match config.precision {
            Precision::F32 => DeviceValues::Single(Buffer::from_vec(
                engine,
                params.iter().map(|&value| value as f32).collect(),
            )?),
            Precision::F64 => {
                engine.expect_f64()?;
                DeviceValues::Double(Buffer::from_vec(engine, params)?)
            }
        };
        Ok(Self {
            engine: engine.clone(),
            config: config.clone(),
            detector: detector.clone(),
            params,
            shells: Buffer::from_vec(engine, shells.collect())?,
            tables: KeptTables::default(),
        })
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The stage's detector.
    pub fn detector(&self) -> &Detector {
        &self.detector
    }

    /// Makes a batch of lists of hits that are already on the device, with a column for each
    /// number of a [`Hit`](crate::Hit). They are copied there, and a bad hit fails its road.
    pub fn adopt(
        &self,
        roads: &Segments,
        layer: &Buffer<u32>,
        alpha: &Buffer<f32>,
        position: [&Buffer<f32>; 3],
        covariance: [&Buffer<f32>; 3],
    ) -> Result<DeviceCandidates> {
        DeviceCandidates::adopt(&self.engine, roads, layer, alpha, position, covariance)
    }

    /// [`Fit::adopt`] for hits with global positions. The device must have `f64`.
    #[doc(hidden)]
    pub fn adopt_global(
        &self,
        roads: &Segments,
        hits: &crate::GlobalHits,
    ) -> Result<DeviceCandidates> {
        // The kernel overwrites the columns that z stands in for.
        let z = &hits.z;
        let batch = self.adopt(roads, &hits.layer, z, [z; 3], [z, &hits.cov_yz, z])?;
        kernels::turn_hits(&self.engine, hits, &batch.hits).map(|()| batch)
    }

    /// Makes a batch of `lists` of `hits`, whose sensors are the positions of their layers in a
    /// [`Tracker`](crate::Tracker). A hit without a plane gets its layer's resolution.
    pub fn adopt_lists(&self, hits: &DeviceHits, lists: &HitLists) -> Result<DeviceCandidates> {
        self.check_form(false, true)?;
        self.engine.expect_own(hits.sensor(), "the hits")?;
        self.engine.expect_own(lists.rows(), "the lists")?;
        self.engine.step(debug_span!("gather_hits"), || {
            kernels::gather_hits(
                &self.engine,
                hits,
                lists,
                &self.shells,
                self.detector.layers().len(),
            )
        })
    }

    /// The same in plain Rust. Each hit has its layer, its global position and perhaps its plane.
    #[doc(hidden)]
    pub fn candidates_of(
        &self,
        lists: impl Iterator<
            Item = impl Iterator<Item = (u32, [f32; 3], Option<hitcube_primitives::Plane>)>,
        >,
    ) -> Result<Candidates> {
        reference::gather_hits(lists, &self.detector)
    }

    fn usual_batch(&self) -> usize {
        self.engine.tuning().fit_batch / if self.config.smooths() { SMOOTHER_WEIGHT } else { 1 }
    }

    /// Fits, and fits again while the smoother drops hits. A road has one trial, and each other round drops a hit, so this ends.
    fn fit<F: Float + Pod>(
        &self,
        input: &DeviceCandidates,
        resolved: &Resolved,
        params: &Buffer<F>,
        wrap: fn(Buffer<F>) -> DeviceValues,
    ) -> Result<DeviceFits> {
        let Self { engine, config, .. } = self;
        let fitting = Fitting::new(engine, input.roads, resolved, config)?;
        let fit = |retraced| {
            engine.step(debug_span!("fit_roads"), || {
                kernels::fit_roads(engine, input, resolved, config, params, &fitting, retraced)
            })
        };
        let smooth = |smoothed: &Smoothed<F>, limit| {
            engine.step(debug_span!("smooth_roads"), || {
                smoothed.round(resolved, &fitting.outcomes, &fitting.nodes, config, limit)
            })
        };
        fit(None)?;
        let mut smoothed =
            config.smooths().then(|| Smoothed::new(engine, input.roads, resolved)).transpose()?;
        if let Some(smoothed) = &mut smoothed {
            while smooth(smoothed, config.outliers)? {
                fit(None)?;
            }
            // A soft track's kinks put it too far from the filter's for one linear model.
            if !resolved.is_tracker {
                if config.outliers.is_some() {
                    smoothed.unsettled = Buffer::from_vec(engine, vec![1; input.roads])?;
                    smooth(smoothed, None)?;
                }
                fit(Some(&smoothed.unsettled))?;
                smooth(smoothed, None)?;
            }
        }
        let residuals = smoothed.map(|Smoothed { starts, marks, values, .. }| DeviceResiduals {
            hits_before: input.hits_before,
            starts,
            marks,
            values: wrap(values),
        });
        let (outcomes, values) = (fitting.outcomes, wrap(fitting.values));
        Ok(DeviceFits { outcomes, values, states: States::of(&config.states), residuals })
    }

    fn check_form(&self, has_cells: bool, needs_tracker: bool) -> Result<()> {
        let reason = match self.detector.tracker() {
            Some(_) if has_cells => "they are cells, and a tracker takes lists of hits",
            None if needs_tracker => {
                "their hits may be on any plane, which needs a tracker as the detector"
            }
            _ => return Ok(()),
        };
        Err(Error::input("the roads", reason))
    }

    fn check(&self, input: &Candidates) -> Result<()> {
        self.check_form(matches!(input.links, Links::Cells(_)), input.axes.is_some())?;
        match (&input.links, self.detector.layers().len()) {
            (Links::Cells(cells), layers) if cells.layers > layers => Err(Error::input(
                "the roads",
                format!("they have {} layers, and the detector has {layers}", cells.layers),
            )),
            _ => Ok(()),
        }
    }
}

impl Stage for Fit {
    const NAME: &'static str = "fit";

    type Input = Candidates;
    type Output = Fits;
    /// The positions of the batch's roads.
    type Batch = Range<usize>;
    type DeviceInput = DeviceCandidates;
    type DeviceOutput = DeviceFits;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Candidates) -> Result<Vec<Range<usize>>> {
        self.check(input)?;
        self.tables.forget();
        Ok(even_batches(&self.engine, 0..input.len(), self.usual_batch()))
    }

    fn split(&self, _input: &Candidates, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        // It may be their upload that did not fit.
        self.tables.forget();
        halves(batch)
    }

    fn share(&self, _input: &Candidates, batch: &Range<usize>) -> f64 {
        batch.len() as f64 / self.usual_batch() as f64
    }

    fn upload(&self, input: &Candidates, batch: &Range<usize>) -> Result<DeviceCandidates> {
        self.engine
            .directly(|| DeviceCandidates::upload(&self.engine, input, batch.clone(), &self.tables))
    }

    fn process(&self, input: &DeviceCandidates) -> Result<DeviceFits> {
        self.engine.directly(|| {
            let engine = &self.engine;
            engine.expect_own(&input.hits, "the batch")?;
            self.check_form(
                matches!(input.links, DeviceLinks::Cells { .. }),
                input.axes.is_some(),
            )?;
            let resolved = engine.step(debug_span!("resolve_roads"), || {
                kernels::resolve_roads(engine, input, &self.detector, &self.shells)
            })?;
            match &self.params {
                DeviceValues::Single(params) => {
                    self.fit(input, &resolved, params, DeviceValues::Single)
                }
                DeviceValues::Double(params) => {
                    self.fit(input, &resolved, params, DeviceValues::Double)
                }
            }
        })
    }

    fn download(&self, results: &DeviceFits, output: &mut Fits) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Candidates) -> Result<Fits> {
        self.check(input)?;
        Ok(reference::fit_roads(input, &self.config, &self.detector))
    }
}
