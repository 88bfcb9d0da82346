//! The stage: cuts the input into batches, and sequences the launches.

use std::ops::Range;

use hitcube_core::{Buffer, Engine, EngineInternals, Error, Result, Stage, even_batches, halves};
use hitcube_primitives::Segments;
use tracing::debug_span;

use crate::data::candidates::Links;
use crate::data::device::DeviceValues;
use crate::kernels;
use crate::{
    Candidates, Config, Detector, DeviceCandidates, DeviceFits, Fits, Precision, reference,
};

/// The track fit, made ready for one engine, config and detector.
#[derive(Debug, Clone)]
pub struct Fit {
    engine: Engine,
    config: Config,
    detector: Detector,
    params: DeviceValues,
}

impl Fit {
    /// Checks `config` and uploads the geometry. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, detector: &Detector) -> Result<Self> {
        config.validate()?;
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

    fn check(&self, input: &Candidates) -> Result<()> {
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
        Ok(even_batches(&self.engine, 0..input.len(), self.engine.tuning().fit_batch))
    }

    fn split(&self, _input: &Candidates, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        halves(batch)
    }

    fn upload(&self, input: &Candidates, batch: &Range<usize>) -> Result<DeviceCandidates> {
        DeviceCandidates::upload(&self.engine, input, batch.clone())
    }

    fn process(&self, input: &DeviceCandidates) -> Result<DeviceFits> {
        let Self { engine, config, .. } = self;
        engine.expect_own(&input.hits, "the batch")?;
        let resolved = engine.step(debug_span!("resolve_roads"), || {
            kernels::resolve_roads(engine, input, self.detector.layers().len())
        })?;
        engine.step(debug_span!("fit_roads"), || {
            let outcomes = Buffer::uninit(engine, input.roads)?;
            let values = match &self.params {
                DeviceValues::Single(params) => DeviceValues::Single(kernels::fit_roads(
                    engine, input, &resolved, config, params, &outcomes,
                )?),
                DeviceValues::Double(params) => DeviceValues::Double(kernels::fit_roads(
                    engine, input, &resolved, config, params, &outcomes,
                )?),
            };
            Ok(DeviceFits { outcomes, values })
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
