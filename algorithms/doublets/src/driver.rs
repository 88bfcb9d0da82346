//! The stage: cuts the input into batches, and sequences the launches.

use std::ops::Range;
use std::sync::Arc;

use hitcube_core::{
    Buffer, Engine, EngineInternals, Error, Result, Stage, batches_by_weight, halves,
};
use hitcube_primitives::Segments;
use tracing::debug_span;

use crate::data::terms::Terms;
use crate::kernels::{self, Status, Tables};
use crate::{
    Config, DeviceEvents, DevicePairs, Events, Geometry, Module, Pairs, Placement, reference,
};

/// The mini-doublet selection, made ready for one engine, config and geometry.
#[derive(Debug, Clone)]
pub struct Doublets {
    engine: Engine,
    config: Config,
    geometry: Geometry,
    terms: Arc<[Terms]>,
    tables: Tables,
}

impl Doublets {
    /// Checks `config` and uploads the geometry. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, geometry: &Geometry) -> Result<Self> {
        config.validate()?;
        let is_too_deep = |module: &&Module| {
            module.placement == Placement::Endcap && module.gap >= config.endcap_z_window
        };
        if let Some(Module { lower, gap, .. }) = geometry.modules().iter().find(is_too_deep) {
            let reason = format!(
                "is {}, so the endcap module {lower}, whose gap is {gap} cm, could have no pair",
                config.endcap_z_window
            );
            return Err(Error::config("endcap_z_window", reason));
        }
        let terms: Arc<[Terms]> =
            geometry.modules().iter().map(|module| Terms::new(module, config)).collect();
        Ok(Self {
            engine: engine.clone(),
            config: config.clone(),
            geometry: geometry.clone(),
            tables: Tables::new(engine, config, geometry, &terms)?,
            terms,
        })
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The stage's geometry.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// Makes a batch of hits that are already on the device: their `detid`, and x, y and z.
    /// They are copied there, and [`Stage::process`] checks them.
    pub fn adopt(
        &self,
        events: &Segments,
        detid: &Buffer<u32>,
        position: [&Buffer<f32>; 3],
    ) -> Result<DeviceEvents> {
        DeviceEvents::adopt(&self.engine, events, detid, position)
    }
}

impl Stage for Doublets {
    const NAME: &'static str = "doublets";

    type Input = Events;
    type Output = Pairs;
    /// The positions of the batch's events.
    type Batch = Range<usize>;
    type DeviceInput = DeviceEvents;
    type DeviceOutput = DevicePairs;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Events) -> Result<Vec<Range<usize>>> {
        let budget = self.engine.tuning().doublets_batch;
        let weights = input.iter().map(|event| self.geometry.weight(event.len()));
        Ok(batches_by_weight(&self.engine, weights, budget))
    }

    fn split(&self, _input: &Events, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        halves(batch)
    }

    fn lone_event(&self, batch: &Range<usize>) -> Option<usize> {
        hitcube_core::lone_item(batch)
    }

    fn share(&self, input: &Events, batch: &Range<usize>) -> f64 {
        hitcube_core::events::share_of_batch(input, batch, self.engine.tuning().doublets_batch)
    }

    fn upload(&self, input: &Events, batch: &Range<usize>) -> Result<DeviceEvents> {
        self.engine.directly(|| DeviceEvents::upload(&self.engine, input, batch.clone()))
    }

    fn process(&self, input: &DeviceEvents) -> Result<DevicePairs> {
        self.engine.directly(|| {
            let Self { engine, config, tables, .. } = self;
            engine.expect_own(&input.hits, "the batch")?;
            let grouped = engine
                .step(debug_span!("group_hits"), || kernels::group_hits(engine, input, tables))?;
            let arranged = engine.step(debug_span!("arrange_hits"), || {
                kernels::arrange_hits(engine, input, grouped, tables, config)
            })?;
            let counted = engine.step(debug_span!("count_pairs"), || {
                kernels::count_pairs(engine, &arranged, tables, config)
            })?;
            let ranges = engine.step(debug_span!("scan_counts"), || {
                kernels::find_ranges(engine, &arranged, &counted)
            })?;
            let event_starts = match ranges.read_status()? {
                Status::Counted(event_starts) => event_starts,
                Status::TooManyPairs => {
                    return Err(Error::out_of_memory("more than 2³² pairs are selected"));
                }
                Status::BadHit => {
                    input.check_on_host(&self.geometry)?;
                    return Err(Error::input(
                        "the batch",
                        "the device refused a hit that is valid",
                    ));
                }
            };
            let count = event_starts[input.event_count()] as usize;
            let columns = engine.step(debug_span!("list_pairs"), || {
                kernels::list_pairs(
                    engine,
                    &arranged,
                    &counted,
                    &ranges.packet_starts,
                    count,
                    tables,
                    config,
                )
            })?;
            let groups = config.groups();
            engine.step(debug_span!("describe_pairs"), || {
                kernels::describe_pairs(engine, input, &arranged, &columns, count, &groups, tables);
                Ok(())
            })?;
            Ok(DevicePairs { event_starts, modules: self.terms.len(), groups, columns })
        })
    }

    fn download(&self, results: &DevicePairs, output: &mut Pairs) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Events) -> Result<Pairs> {
        reference::find_pairs(input, &self.config, &self.geometry, &self.terms)
    }
}
