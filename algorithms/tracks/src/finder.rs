//! The finder as a stage: it cuts the input into batches, and sequences the launches.

use std::ops::Range;
use std::sync::Arc;

use hitcube_core::{Engine, EngineInternals, Error, Result, Stage, batches_by_weight, halves};
use hitcube_primitives::DeviceHits;
use tracing::debug_span;

use crate::data::measurements::name_bad_hit;
use crate::kernels::{self, Memory, Tables, Totals};
use crate::layout::Layout;
use crate::{Config, DeviceFound, Found, Measurements, Tracker, reference};

/// The claims for each hit that a batch has memory for at first. TrackML's events need about one.
const CLAIMS_PER_HIT: usize = 3;
/// The most events of a batch, whose positions have 24 bits.
const MAX_BATCH_EVENTS: usize = 1 << 20;

/// The track finder alone, made ready for one engine, config and tracker. Its input on the device
/// is [`DeviceHits`] whose sensors are the positions of their layers.
#[derive(Debug, Clone)]
pub struct Finder {
    engine: Engine,
    layout: Arc<Layout>,
    tables: Tables,
}

impl Finder {
    /// Checks `config`, works out which layers follow which, and uploads that. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, tracker: &Tracker) -> Result<Self> {
        let layout = Layout::new(config, tracker)?;
        Ok(Self {
            engine: engine.clone(),
            tables: Tables::new(engine, &layout)?,
            layout: Arc::new(layout),
        })
    }

    /// The stage's tracker.
    pub fn tracker(&self) -> &Tracker {
        &self.layout.tracker
    }

    /// Makes all passes, with memory for so many `claims` in each.
    fn search(&self, input: &DeviceHits, claims: usize) -> Result<(Memory, Totals)> {
        let Self { engine, layout, tables } = self;
        let grouped = engine.step(debug_span!("group_hits"), || {
            kernels::group_hits(engine, input, layout, tables)
        })?;
        let is_sound = grouped.starts.last() == Some(&(input.sensor().len() as u32));
        if !is_sound || input.events().longest() > Measurements::MAX_EVENT_HITS {
            return Err(name_bad_hit(input, layout.layers.len())?);
        }
        let blocks = kernels::seed_blocks(engine, &grouped.starts)?;
        let mut memory = Memory::new(layout, grouped, claims)?;
        for pass in 0..layout.plans.len() {
            engine.step(debug_span!("index_hits"), || {
                kernels::index_hits(engine, &mut memory, layout, tables, pass)
            })?;
            engine.step(debug_span!("find_seeds"), || {
                kernels::find_seeds(engine, &memory, &blocks, layout, tables, pass)
            })?;
            engine.step(debug_span!("follow_seeds"), || {
                kernels::follow_seeds(engine, &memory, layout, tables, pass)
            })?;
            engine.step(debug_span!("arbitrate"), || {
                kernels::arbitrate(engine, &memory, layout, pass)
            })?;
        }
        let totals = memory.totals(layout.plans.len())?;
        Ok((memory, totals))
    }
}

/// The error for the event at `position`, on which a pass would take too long.
pub(crate) fn too_crowded(position: usize) -> Error {
    let reason = "its hits are too crowded: one pass would weigh more than 268 million pairs, or as much in other work; \
                  check their unit and layers, and leave out noisy modules";
    Error::input(format!("event {position}"), reason).in_event(position)
}

impl Stage for Finder {
    const NAME: &'static str = "finder";

    type Input = Measurements;
    type Output = Found;
    /// The positions of the batch's events.
    type Batch = Range<usize>;
    type DeviceInput = DeviceHits;
    type DeviceOutput = DeviceFound;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Measurements) -> Result<Vec<Range<usize>>> {
        // Even an empty event takes memory, for a grid on each layer.
        let weights = input.events().iter().map(|event| event.len() + self.layout.layers.len());
        Ok(batches_by_weight(&self.engine, weights, self.engine.tuning().tracks_batch))
    }

    fn split(&self, _input: &Measurements, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        halves(batch)
    }

    fn lone_event(&self, batch: &Range<usize>) -> Option<usize> {
        hitcube_core::lone_item(batch)
    }

    fn share(&self, input: &Measurements, batch: &Range<usize>) -> f64 {
        hitcube_core::events::share_of_batch(
            input.events(),
            batch,
            self.engine.tuning().tracks_batch,
        )
    }

    fn upload(&self, input: &Measurements, batch: &Range<usize>) -> Result<DeviceHits> {
        self.engine.directly(|| input.upload(&self.engine, batch.clone()))
    }

    fn process(&self, input: &DeviceHits) -> Result<DeviceFound> {
        self.engine.directly(|| {
            let engine = &self.engine;
            engine.expect_own(input.sensor(), "the batch")?;
            if input.events().count() > MAX_BATCH_EVENTS {
                return Err(Error::out_of_memory(format!(
                    "a batch may have at most {MAX_BATCH_EVENTS} events"
                )));
            } else if input.events().count() == 0 {
                return kernels::no_tracks(engine, input);
            }
            let mut claims = CLAIMS_PER_HIT * input.sensor().len();
            loop {
                match self.search(input, claims)? {
                    (memory, Totals::Found(totals)) => {
                        return engine.step(debug_span!("collect_tracks"), || {
                            kernels::collect_tracks(engine, input, &memory, &totals)
                        });
                    }
                    (_, Totals::Crowded(event)) => {
                        return Err(too_crowded(input.first_event() + event));
                    }
                    (_, Totals::Overflow(needed)) => claims = 2 * needed,
                }
            }
        })
    }

    fn download(&self, results: &DeviceFound, output: &mut Found) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Measurements) -> Result<Found> {
        reference::find_tracks(input, &self.layout)
    }
}
