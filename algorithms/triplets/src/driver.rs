//! The stage: cuts the input into batches, and sequences the launches.

use std::ops::Range;

use hitcube_core::views::{View, expect_rows};
use hitcube_core::{
    Buffer, Engine, EngineInternals, Error, Result, Stage, batch_within, batches_by_weight, halves,
};
use hitcube_primitives::{Segments, SegmentsInternals, exclusive_scan};
use tracing::debug_span;

use crate::data::planes::PlaneRecord;
use crate::kernels::{self, Arranged, Found, Grouping};
use crate::setup::Setup;
use crate::{
    Config, Detector, DeviceEvents, DeviceTracks, DeviceVertices, Events, Method, Tracks, reference,
};

/// The triplet track finder, made ready for one engine, config and detector.
#[derive(Debug, Clone)]
pub struct Triplets {
    engine: Engine,
    setup: Setup,
    grouping: Grouping,
    planes: Buffer<PlaneRecord>,
    /// The z of the modules, by their places.
    module_z: Buffer<f32>,
}

impl Triplets {
    /// Checks `config` and uploads the geometry. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, detector: &Detector) -> Result<Self> {
        let setup = Setup::new(config, detector)?;
        let module_z = setup.planes.iter().map(|plane| setup.planes[plane.placed as usize].z);
        Ok(Self {
            engine: engine.clone(),
            grouping: Grouping::new(&setup),
            planes: Buffer::from_slice(engine, &setup.planes)?,
            module_z: Buffer::from_vec(engine, module_z.collect())?,
            setup,
        })
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.setup.config
    }

    /// The stage's detector.
    pub fn detector(&self) -> &Detector {
        &self.setup.detector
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
            checked_for: (self.detector().clone(), self.config().method),
            events: events.clone(),
            module: View::of(module).to_buffer(&self.engine)?,
            x: x?,
            y: y?,
            z: z?,
            time: None,
            errors: None,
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
                .map_or(Ok(()), |event| self.detector().check(event, self.config().method, name));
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
    fn search(&self, input: &DeviceEvents) -> Result<(Arranged, Found)> {
        let Self { engine, setup, grouping, planes, module_z } = self;
        let align = || {
            engine.step(debug_span!("align_hits"), || kernels::align_hits(engine, input, planes))
        };
        let aligned = setup.moves_hits().then(align).transpose()?;
        let aligned = aligned.as_ref().unwrap_or(input);
        let order = engine
            .step(debug_span!("sort_hits"), || kernels::sort_hits(engine, aligned, *grouping))?;
        let has_details = setup.is_extended() || setup.is_detailed(input.errors.is_some());
        let mut entries_per_hit = if setup.config.method == Method::Original { 6 } else { 3 };
        loop {
            // The search marks its records as used, so each try needs fresh ones.
            let arranged = engine.step(debug_span!("arrange_hits"), || {
                let arranged =
                    kernels::arrange_hits(engine, aligned, &order, *grouping, has_details)?;
                if has_details {
                    kernels::describe_hits(engine, input, &arranged, planes);
                }
                Ok(arranged)
            })?;
            let (lists, counts) = engine.step(debug_span!("find_tracks"), || {
                kernels::find_tracks(engine, &arranged, setup, *grouping, module_z, entries_per_hit)
            })?;
            let offsets = engine.step(debug_span!("scan_counts"), || exclusive_scan(&counts))?;
            if let Some(found) = Found::read_status(lists, entries_per_hit, offsets)? {
                return Ok((arranged, found));
            }
            entries_per_hit *= 3;
        }
    }

    fn find_vertices(&self, tracks: &DeviceTracks) -> Result<Option<DeviceVertices>> {
        let (engine, Some(selection)) = (&self.engine, self.setup.vertex_selection()) else {
            return Ok(None);
        };
        engine.step(debug_span!("find_vertices"), || {
            let perigees =
                kernels::make_perigees(engine, &tracks.fits, &tracks.outcomes, &selection)?;
            let events = Segments::new(engine, tracks.event_starts.clone())?;
            hitcube_vertices::find_vertices(engine, &events, &perigees, &selection).map(Some)
        })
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
                (self.detector().clone(), self.config().method),
            )
        })
    }

    fn process(&self, input: &DeviceEvents) -> Result<DeviceTracks> {
        self.engine.directly(|| {
            let (detector, method) = &input.checked_for;
            self.engine.expect_own(&input.x, "the batch")?;
            if (detector, *method) != (self.detector(), self.config().method) {
                return Err(Error::input(
                    "the batch",
                    "it was uploaded for another detector or method",
                ));
            }
            let Self { engine, setup, grouping, planes, .. } = self;
            let (arranged, found) = self.search(input)?;
            let (hit_ends, hits) = engine.step(debug_span!("collect_tracks"), || {
                kernels::collect_tracks(engine, &arranged, &found)
            })?;
            let smooth =
                || kernels::smooth_tracks(engine, &arranged, &found, setup, *grouping, planes);
            let residuals = setup
                .smooths()
                .then(|| engine.step(debug_span!("smooth_tracks"), smooth))
                .transpose()?;
            let own_errors = input.errors.is_some();
            let (fits, outcomes) = engine.step(debug_span!("fit_tracks"), || {
                kernels::fit_tracks(engine, &arranged, &found, setup, planes, own_errors)
            })?;
            let tracks = DeviceTracks {
                event_starts: found.event_starts,
                hit_ends,
                hits,
                fits,
                outcomes,
                has_y: setup.has_y_errors(own_errors),
                residuals: residuals.map(|words| (words, setup.tested)),
                vertices: None,
            };
            Ok(DeviceTracks { vertices: self.find_vertices(&tracks)?, ..tracks })
        })
    }

    fn download(&self, results: &DeviceTracks, output: &mut Tracks) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Events) -> Result<Tracks> {
        self.check(input, 0..input.len())?;
        reference::find_tracks(input, &self.setup)
    }
}
