//! Hits, and lists of hits, as one stage hands them to the next on the device.
//!
//! A caller may still hold their buffers and change them, so kernels clamp whatever they use of
//! them as an index.

use bytemuck::{Pod, Zeroable};
use hitcube_core::views::expect_rows;
use hitcube_core::{Buffer, Engine, EngineInternals, Result};

use crate::{Segments, SegmentsInternals};

/// The sensor's plane at a hit: two perpendicular unit vectors in it, and the hit's error along each.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Plane {
    u: [f32; 3],
    sigma_u: f32,
    v: [f32; 3],
    sigma_v: f32,
}

impl Plane {
    /// The plane of the global directions `u` and `v`, with a standard deviation along each, in cm.
    /// If both directions are zero, they are those that the hit's layer implies.
    pub fn new([u, v]: [[f32; 3]; 2], [sigma_u, sigma_v]: [f32; 2]) -> Self {
        Self { u, sigma_u, v, sigma_v }
    }

    /// The directions u and v.
    pub fn axes(&self) -> [[f32; 3]; 2] {
        [self.u, self.v]
    }

    /// The standard deviations along them.
    pub fn sigmas(&self) -> [f32; 2] {
        [self.sigma_u, self.sigma_v]
    }
}

/// The hits of a batch of events on a device. Clones share the buffers.
#[derive(Debug, Clone)]
pub struct DeviceHits {
    events: Segments,
    sensor: Buffer<u32>,
    position: [Buffer<f32>; 3],
    planes: Option<Buffer<Plane>>,
    ids: Option<Buffer<u32>>,
    first_event: usize,
}

impl DeviceHits {
    /// Hits at a global x, y and z, each with a `sensor` as in an `Event`. Nothing is copied.
    pub fn new(
        events: &Segments,
        sensor: &Buffer<u32>,
        position: [&Buffer<f32>; 3],
    ) -> Result<Self> {
        expect_column(events, sensor)?;
        position.into_iter().try_for_each(|axis| expect_column(events, axis))?;
        Ok(Self {
            events: events.clone(),
            sensor: sensor.clone(),
            position: position.map(Buffer::clone),
            planes: None,
            ids: None,
            first_event: 0,
        })
    }

    /// The same hits, each with errors of its own for a fit.
    pub fn with_planes(self, planes: &Buffer<Plane>) -> Result<Self> {
        expect_column(&self.events, planes)?;
        Ok(Self { planes: Some(planes.clone()), ..self })
    }

    /// The same hits, each with the number by which results name it. The default is its position
    /// in its event.
    pub fn with_ids(self, ids: &Buffer<u32>) -> Result<Self> {
        expect_column(&self.events, ids)?;
        Ok(Self { ids: Some(ids.clone()), ..self })
    }

    /// The same hits, where errors call the first event `position`. The default is 0.
    #[must_use]
    pub fn starting_at(self, position: usize) -> Self {
        Self { first_event: position, ..self }
    }

    /// The engine whose device holds the hits.
    pub fn engine(&self) -> &Engine {
        self.sensor.engine()
    }

    /// The rows of each event.
    pub fn events(&self) -> &Segments {
        &self.events
    }

    /// Each hit's sensor.
    pub fn sensor(&self) -> &Buffer<u32> {
        &self.sensor
    }

    /// Each hit's x, y and z.
    pub fn position(&self) -> [&Buffer<f32>; 3] {
        self.position.each_ref()
    }

    /// See [`DeviceHits::with_planes`].
    pub fn planes(&self) -> Option<&Buffer<Plane>> {
        self.planes.as_ref()
    }

    /// See [`DeviceHits::with_ids`].
    pub fn ids(&self) -> Option<&Buffer<u32>> {
        self.ids.as_ref()
    }

    /// See [`DeviceHits::starting_at`].
    pub fn first_event(&self) -> usize {
        self.first_event
    }
}

/// Lists of hits on a device, such as track candidates. Clones share the buffers.
#[derive(Debug, Clone)]
pub struct HitLists {
    lists: Segments,
    rows: Buffer<u32>,
}

impl HitLists {
    /// `rows` has the lists end to end. Each value is a row of some [`DeviceHits`].
    pub fn new(lists: &Segments, rows: &Buffer<u32>) -> Result<Self> {
        expect_column(lists, rows)?;
        Ok(Self { lists: lists.clone(), rows: rows.clone() })
    }

    /// Where each list is in [`HitLists::rows`].
    pub fn lists(&self) -> &Segments {
        &self.lists
    }

    /// The hits of all lists.
    pub fn rows(&self) -> &Buffer<u32> {
        &self.rows
    }
}

fn expect_column<T: Pod + Send + Sync>(segments: &Segments, column: &Buffer<T>) -> Result<()> {
    segments.starts().engine().expect_own(column, "a column")?;
    expect_rows(segments.rows(), &[column.len()])
}
