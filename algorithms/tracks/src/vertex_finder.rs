//! The vertex finder as a stage.

use std::ops::Range;

use hitcube_core::{Engine, EngineInternals, Result, Stage, batches_by_weight, halves};
use hitcube_fit::DeviceFits;
use hitcube_primitives::Segments;
use hitcube_vertices::{Selection, find_vertices, reference_vertices};
use tracing::debug_span;

use crate::{Config, DevicePerigees, DeviceVertices, Perigees, Vertices};

/// The least sum of weights of a vertex, which two tracks reach.
const MIN_VERTEX_WEIGHT: f32 = 1.8;

/// The finder of primary vertices alone, made ready for one engine and config.
#[derive(Debug, Clone)]
pub struct VertexFinder {
    engine: Engine,
    selection: Selection,
}

impl VertexFinder {
    /// Checks `config`. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config) -> Result<Self> {
        config.validate()?;
        let max_error = config.vertices.max_z0_error;
        let selection = Selection {
            min_ndf: 2 * config.vertices.min_hits - 5,
            max_z_variance: (max_error * max_error) as f32,
            min_weight: MIN_VERTEX_WEIGHT,
            min_distance: 0.0,
            beam_variance: (config.beam_width * config.beam_width) as f32,
            beam: config.beam.map(|it| it as f32),
            centimetre: 1.0,
        };
        Ok(Self { engine: engine.clone(), selection })
    }

    /// Makes a batch of `fits` in `f32` that are already on the device. `events` says which are whose.
    pub fn adopt(&self, events: &Segments, fits: &DeviceFits) -> Result<DevicePerigees> {
        DevicePerigees::adopt(&self.engine, events, fits)
    }
}

impl Stage for VertexFinder {
    const NAME: &'static str = "vertices";

    type Input = Perigees;
    type Output = Vertices;
    /// The positions of the batch's events.
    type Batch = Range<usize>;
    type DeviceInput = DevicePerigees;
    type DeviceOutput = DeviceVertices;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, input: &Perigees) -> Result<Vec<Range<usize>>> {
        let weights = input.events().map(|tracks| tracks.len() + 1);
        Ok(batches_by_weight(&self.engine, weights, self.engine.tuning().fit_batch))
    }

    fn split(&self, _input: &Perigees, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        halves(batch)
    }

    fn lone_event(&self, batch: &Range<usize>) -> Option<usize> {
        hitcube_core::lone_item(batch)
    }

    fn upload(&self, input: &Perigees, batch: &Range<usize>) -> Result<DevicePerigees> {
        self.engine.directly(|| input.upload(&self.engine, batch))
    }

    fn process(&self, input: &DevicePerigees) -> Result<DeviceVertices> {
        self.engine.directly(|| {
            self.engine.expect_own(&input.tracks, "the batch")?;
            self.engine.step(debug_span!("find_vertices"), || {
                find_vertices(&self.engine, &input.events, &input.tracks, &self.selection)
            })
        })
    }

    fn download(&self, results: &DeviceVertices, output: &mut Vertices) -> Result<()> {
        results.append_to(output)
    }

    fn reference(&self, input: &Perigees) -> Result<Vertices> {
        reference_vertices(input.events(), &self.selection, input.are_approximate)
    }
}
