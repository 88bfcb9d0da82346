//! The stage: cuts the input into batches, and sequences the launches.

use std::ops::Range;

use hitcube_core::views::{View, expect_rows};
use hitcube_core::{
    Buffer, Engine, EngineInternals, Error, Result, Stage, batch_within, batches_by_weight, halves,
};
use hitcube_primitives::{Pair, Segments, SegmentsInternals, exclusive_scan};
use tracing::debug_span;

use crate::kernels::{self, Arranged, Found, Grouping};
use crate::{Config, Detector, DeviceEvents, DeviceTracks, Events, Method, Tracks, reference};

/// The triplet track finder, made ready for one engine, config and detector.
#[derive(Debug, Clone)]
pub struct Triplets {
    engine: Engine,
    config: Config,
    detector: Detector,
    grouping: Grouping,
    module_z: Buffer<f32>,
}

impl Triplets {
    /// Checks `config` and uploads the geometry. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, detector: &Detector) -> Result<Self> {
        config.validate()?;
        Ok(Self {
            engine: engine.clone(),
            config: config.clone(),
            detector: detector.clone(),
            grouping: Grouping::new(detector, config.method),
            module_z: Buffer::from_slice(engine, detector.module_z())?,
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

    /// Makes a batch of hits that are already on the device: their `module`, and x, y and z.
    /// They are copied and checked there.
    pub fn adopt(
        &self,
        events: &Segments,
        module: &Buffer<u32>,
        position: [&Buffer<f32>; 3],
    ) -> Result<DeviceEvents> {
        expect_rows(
            events.rows(),
            &[module.len(), position[0].len(), position[1].len(), position[2].len()],
        )?;
        self.engine.expect_own(events.starts(), "the events")?;
        self.engine.expect_own(module, "a column")?;
        position.iter().try_for_each(|axis| self.engine.expect_own(axis, "a column"))?;
        let [x, y, z] = position.map(|axis| View::of(axis).to_buffer(&self.engine));
        let batch = DeviceEvents {
            checked_for: (self.detector.clone(), self.config.method),
            events: events.clone(),
            module: View::of(module).to_buffer(&self.engine)?,
            x: x?,
            y: y?,
            z: z?,
        };
        match kernels::first_bad_event(&self.engine, &batch)? {
            None => Ok(batch),
            Some(event) => Err(batch.explain(event)),
        }
    }

    fn check(&self, input: &Events, events: Range<usize>) -> Result<()> {
        let events = batch_within(&events, input.len(), "event")?;
        let check = |index: usize| {
            let name = |hit| format!("event {index}, hit {hit}");
            let checked = input
                .get(index)
                .map_or(Ok(()), |event| self.detector.check(event, self.config.method, name));
            checked.map_err(|error| error.in_event(index))
        };
        let [first, end] =
            [events.start, events.end].map(|event| hitcube_core::events::hits_before(input, event));
        let count = hitcube_core::host::parts(&self.engine, end - first).len();
        let edge = |part: usize| events.start + events.len() * part / count;
        let parts = (0..count).map(|part| edge(part)..edge(part + 1));
        hitcube_core::host::side_by_side(parts, |mut part| part.try_for_each(check))
            .into_iter()
            .collect()
    }

    /// Searches with a growing history until no event overflows. A hit seeds at most
    /// one track, which takes at most one entry a step, so this ends.
    fn search(&self, input: &DeviceEvents, order: &Buffer<Pair>) -> Result<(Arranged, Found)> {
        let Self { engine, config, grouping, module_z, .. } = self;
        let mut entries_per_hit = match config.method {
            Method::Azimuth => 3,
            Method::Original => 6,
        };
        loop {
            // The search marks its records as used, so each try needs fresh ones.
            let arranged = engine.step(debug_span!("arrange_hits"), || {
                kernels::arrange_hits(engine, input, order, *grouping)
            })?;
            let (lists, counts) = engine.step(debug_span!("find_tracks"), || {
                kernels::find_tracks(
                    engine,
                    &arranged,
                    config,
                    *grouping,
                    module_z,
                    entries_per_hit,
                )
            })?;
            let offsets = engine.step(debug_span!("scan_counts"), || exclusive_scan(&counts))?;
            if let Some(found) = Found::read_status(lists, entries_per_hit, offsets)? {
                return Ok((arranged, found));
            }
            entries_per_hit *= 3;
        }
    }
}

impl Stage for Triplets {
    const NAME: &'static str = "triplets";

    type Input = Events;
    type Output = Tracks;
    /// The positions of the batch's events.
    type Batch = Range<usize>;
    type DeviceInput = DeviceEvents;
    type DeviceOutput = DeviceTracks;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Events) -> Result<Vec<Range<usize>>> {
        let budget = self.engine.tuning().triplets_batch;
        // Even an empty event takes memory, for its bins.
        let least = self.grouping.bins_per_event() / 4;
        let weights = input.iter().map(|event| event.len().max(least));
        Ok(batches_by_weight(&self.engine, weights, budget))
    }

    fn split(&self, _input: &Events, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        halves(batch)
    }

    fn lone_event(&self, batch: &Range<usize>) -> Option<usize> {
        hitcube_core::lone_item(batch)
    }

    fn share(&self, input: &Events, batch: &Range<usize>) -> f64 {
        hitcube_core::events::share_of_batch(input, batch, self.engine.tuning().triplets_batch)
    }

    fn upload(&self, input: &Events, batch: &Range<usize>) -> Result<DeviceEvents> {
        self.engine.directly(|| {
            self.check(input, batch.clone())?;
            DeviceEvents::upload(
                &self.engine,
                input,
                batch.clone(),
                (self.detector.clone(), self.config.method),
            )
        })
    }

    fn process(&self, input: &DeviceEvents) -> Result<DeviceTracks> {
        self.engine.directly(|| {
            let (detector, method) = &input.checked_for;
            self.engine.expect_own(&input.x, "the batch")?;
            if (detector, *method) != (&self.detector, self.config.method) {
                return Err(Error::input(
                    "the batch",
                    "it was uploaded for another detector or method",
                ));
            }
            let engine = &self.engine;
            let order = engine.step(debug_span!("sort_hits"), || {
                kernels::sort_hits(engine, input, self.grouping)
            })?;
            let (arranged, found) = self.search(input, &order)?;
            let (hit_ends, hits) = engine.step(debug_span!("collect_tracks"), || {
                kernels::collect_tracks(engine, &arranged, &found)
            })?;
            let fits = engine.step(debug_span!("fit_tracks"), || {
                kernels::fit_tracks(engine, &arranged, &found, &self.config)
            })?;
            Ok(DeviceTracks { event_starts: found.event_starts, hit_ends, hits, fits })
        })
    }

    fn download(&self, results: &DeviceTracks, output: &mut Tracks) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Events) -> Result<Tracks> {
        self.check(input, 0..input.len())?;
        Ok(reference::find_tracks(input, &self.config, &self.detector))
    }
}
