//! The stage: cuts the cloud into fragments, and sequences the launches.

use hitcube_core::{Buffer, Engine, EngineInternals, Error, Result, Stage};
use tracing::debug_span;

use crate::data::device::DeviceValues;
use crate::grid::Grid;
use crate::kernels::{self, Cells, Real};
use crate::{
    Config, DeviceCloud, DeviceFeatures, Features, Fragment, Precision, TYPICAL_NEIGHBOURS,
    fragments, reference, suggest_radius,
};

/// The neighbourhood tensors of a point cloud, made ready for one engine and config.
#[derive(Debug, Clone)]
pub struct Tensor {
    engine: Engine,
    config: Config,
}

impl Tensor {
    /// Checks `config`, also against the device. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config) -> Result<Self> {
        config.validate()?;
        if config.precision == Precision::F64 {
            engine.expect_f64()?;
        }
        Ok(Self { engine: engine.clone(), config: config.clone() })
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Makes one fragment of a whole cloud whose x, y and z are already on the device. They must
    /// be finite, and the config must have a radius and compute in `f32`.
    pub fn adopt(&self, position: [&Buffer<f32>; 3]) -> Result<DeviceCloud> {
        match (self.config.radius, self.config.precision) {
            (None, _) => Err(Error::config("radius", "must be given for a cloud on a device")),
            (_, Precision::F64) => {
                Err(Error::config("precision", "is f64, and a cloud on a device is in f32"))
            }
            (Some(radius), _) => DeviceCloud::adopt(&self.engine, position, radius),
        }
    }

    fn grid(&self, cloud: &[[f64; 3]]) -> Grid {
        Grid::new(
            cloud,
            self.config.radius.unwrap_or_else(|| suggest_radius(cloud, TYPICAL_NEIGHBOURS)),
        )
    }

    /// The steps that depend on the precision. `coordinates` has three columns to take differences of.
    fn describe<F: Real>(
        &self,
        input: &DeviceCloud,
        coordinates: &Buffer<F::Stored>,
    ) -> Result<(Buffer<u32>, Buffer<F>)> {
        let (engine, config) = (&self.engine, &self.config);
        let order =
            engine.step(debug_span!("sort_points"), || kernels::sort_points(engine, input))?;
        let cells =
            engine.step(debug_span!("find_cells"), || Cells::find(engine, input, &order))?;
        let points = engine.step(debug_span!("arrange_points"), || {
            kernels::arrange_points::<F>(engine, input, coordinates, &order)
        })?;
        let sums = engine.step(debug_span!("sum_neighbours"), || {
            kernels::sum_neighbours::<F>(engine, input, &points, &cells, config)
        })?;
        engine.step(debug_span!("derive_features"), || {
            kernels::derive_features(engine, input, &order, &sums, config)
        })
    }
}

impl Stage for Tensor {
    const NAME: &'static str = "tensor";

    type Input = [[f64; 3]];
    type Output = Features;
    type Batch = Fragment;
    type DeviceInput = DeviceCloud;
    type DeviceOutput = DeviceFeatures;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, cloud: &[[f64; 3]]) -> Result<Vec<Fragment>> {
        let _span = debug_span!("cut_fragments").entered();
        let suited = self.engine.tuning().tensor_batch;
        let budget = self.engine.options().batch_size.map_or(suited, |most| most.get().min(suited));
        fragments::plan(&self.engine, cloud, self.grid(cloud), budget)
    }

    fn split(&self, cloud: &[[f64; 3]], fragment: &Fragment) -> Option<[Fragment; 2]> {
        let is_divisible = fragment.cloud_len == cloud.len() && fragment.owned > 1;
        is_divisible.then(|| fragment.slabs(&self.engine, cloud, 2))??.try_into().ok()
    }

    fn share(&self, _cloud: &[[f64; 3]], batch: &Fragment) -> f64 {
        batch.owned as f64 / self.engine.tuning().tensor_batch as f64
    }

    fn upload(&self, cloud: &[[f64; 3]], fragment: &Fragment) -> Result<DeviceCloud> {
        self.engine.directly(|| {
            DeviceCloud::upload(
                &self.engine,
                cloud,
                fragment,
                self.config.precision == Precision::F64,
            )
        })
    }

    fn process(&self, input: &DeviceCloud) -> Result<DeviceFeatures> {
        self.engine.directly(|| {
            let Config { precision, radius, ref fields, .. } = self.config;
            self.engine.expect_own(&input.steps, "the fragment")?;
            if input.exact.is_some() != (precision == Precision::F64)
                || radius.is_some_and(|radius| radius != input.fragment.grid.radius)
            {
                return Err(Error::input(
                    "the fragment",
                    "it was uploaded for another radius or precision",
                ));
            }
            let (neighbours, values) = match &input.exact {
                Some(exact) => self
                    .describe(input, exact)
                    .map(|(counts, values)| (counts, DeviceValues::F64(values)))?,
                None => self
                    .describe(input, &input.steps)
                    .map(|(counts, values)| (counts, DeviceValues::F32(values)))?,
            };
            let fields = fields.iter().copied().collect();
            Ok(DeviceFeatures {
                fragment: input.fragment.clone(),
                fields,
                precision,
                neighbours,
                values,
            })
        })
    }

    fn download(&self, results: &DeviceFeatures, output: &mut Features) -> Result<()> {
        results.store_in(output)
    }

    fn reference(&self, cloud: &[[f64; 3]]) -> Result<Features> {
        Ok(reference::features(cloud, self.grid(cloud), &self.config))
    }
}
