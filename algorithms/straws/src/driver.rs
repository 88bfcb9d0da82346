//! The stage: cuts the input into batches, and sequences the launches.

use std::sync::{Arc, Mutex, PoisonError};

use hitcube_core::{Buffer, Engine, EngineInternals, Error, Result, Stage, even_batches, halves};
use tracing::debug_span;

use crate::bunches::Span;
use crate::kernels::{self, Capacity, Found, Tables};
use crate::layout::Layout;
use crate::{Config, DeviceHits, DeviceTracks, Hits, Stream, Tracks, Tubes, bunches, reference};

/// The straw-tube track finder, made ready for one engine, config and detector.
#[derive(Debug, Clone)]
pub struct Straws {
    engine: Engine,
    config: Config,
    tubes: Tubes,
    layout: Arc<Layout>,
    tables: Tables,
    /// The first guess for the next batch.
    capacity: Arc<Mutex<Capacity>>,
}

impl Straws {
    /// Checks `config` against `tubes`, and uploads those. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, tubes: &Tubes) -> Result<Self> {
        config.validate()?;
        let layout = Layout::new(tubes, config)?;
        Ok(Self {
            engine: engine.clone(),
            config: config.clone(),
            tubes: tubes.clone(),
            tables: Tables::new(engine, &layout, config)?,
            layout: Arc::new(layout),
            capacity: Arc::default(),
        })
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The stage's detector.
    pub fn tubes(&self) -> &Tubes {
        &self.tubes
    }

    /// Starts a stream that comes piece by piece.
    pub fn stream(&self) -> Stream {
        Stream::new(self.clone().into())
    }

    /// Makes a batch of hits that are already on the device, where they are copied and checked.
    /// They must be in order of time and then tube, with times below 2²⁹ ns. A hit's row is its
    /// position among them.
    pub fn adopt(&self, tubes: &Buffer<u32>, times: &Buffer<u32>) -> Result<DeviceHits> {
        DeviceHits::adopt(&self.engine, tubes, times, (self.config.clone(), self.tubes.clone()))
    }

    /// Searches with the capacity that earlier batches needed, or if the device has not so much, afresh.
    fn search(&self, input: &DeviceHits) -> Result<Found> {
        let guess = || self.capacity.lock().unwrap_or_else(PoisonError::into_inner);
        let mut capacity = std::mem::take(&mut *guess());
        let found = match self.search_from(input, capacity) {
            Err(Error::OutOfMemory { .. }) if !Capacity::default().holds(&capacity) => {
                capacity = Capacity::default();
                self.search_from(input, capacity)
            }
            found => found,
        }?;
        *guess() = capacity.after(&found.needed);
        Ok(found)
    }

    /// Searches with a growing capacity until no bunch overflows. Each try learns the true size
    /// of at least one more list, so this ends.
    fn search_from(&self, input: &DeviceHits, mut capacity: Capacity) -> Result<Found> {
        loop {
            let found = self.engine.step(debug_span!("search_bunches"), || {
                kernels::search_bunches(&self.engine, input, &self.tables, capacity)
            })?;
            if capacity.holds(&found.needed) {
                return Ok(found);
            }
            capacity = capacity.for_retry(&found.needed);
        }
    }
}

impl Stage for Straws {
    const NAME: &'static str = "straws";

    type Input = Hits;
    type Output = Tracks;
    /// The positions, in the order of the stream, of the hits whose tracks the batch gives.
    type Batch = Span;
    type DeviceInput = DeviceHits;
    type DeviceOutput = DeviceTracks;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Hits) -> Result<Vec<Span>> {
        let usual = self.engine.tuning().straws_batch;
        Ok(even_batches(&self.engine, input.owned.clone(), usual))
    }

    fn split(&self, _input: &Hits, batch: &Span) -> Option<[Span; 2]> {
        halves(batch)
    }

    fn share(&self, _input: &Hits, batch: &Span) -> f64 {
        batch.len() as f64 / self.engine.tuning().straws_batch as f64
    }

    fn upload(&self, input: &Hits, batch: &Span) -> Result<DeviceHits> {
        self.engine.directly(|| {
            let (hits, bunches) = bunches::cut(input, batch, &self.config, &self.tubes)?;
            DeviceHits::upload(
                &self.engine,
                input,
                hits,
                &bunches,
                (self.config.clone(), self.tubes.clone()),
            )
        })
    }

    fn process(&self, input: &DeviceHits) -> Result<DeviceTracks> {
        self.engine.directly(|| {
            let (engine, (config, tubes)) = (&self.engine, &input.checked_for);
            engine.expect_own(&input.hits, "the batch")?;
            if (config, tubes) != (&self.config, &self.tubes) {
                return Err(Error::input(
                    "the batch",
                    "it was uploaded for another detector or config",
                ));
            }
            let found = self.search(input)?;
            let good = engine.step(debug_span!("join_bunches"), || {
                kernels::join_bunches(engine, input, &found)
            })?;
            let sizes = engine.step(debug_span!("mark_clones"), || {
                kernels::mark_clones(engine, input, &found, &good, config)
            })?;
            let collected = engine.step(debug_span!("collect_tracks"), || {
                kernels::collect_tracks(engine, input, &found, &good, &sizes)
            })?;
            engine.step(debug_span!("fit_tracks"), || {
                kernels::fit_tracks(engine, input, &collected, &self.tables, config);
                Ok(())
            })?;
            let (source, hits) = (input.source.clone(), input.hits.clone());
            Ok(DeviceTracks {
                source,
                hits,
                counts: found.counts,
                sizes,
                records: collected.records,
                table: Default::default(),
            })
        })
    }

    fn download(&self, results: &DeviceTracks, output: &mut Tracks) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Hits) -> Result<Tracks> {
        let (_, bunches) = bunches::cut(input, &input.owned, &self.config, &self.tubes)?;
        Ok(reference::find_tracks(input, &bunches, &self.config, &self.layout))
    }
}
