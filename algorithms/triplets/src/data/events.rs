//! The input in host memory.

use std::ops::Range;

use hitcube_core::{Error, Result};

/// The hits of one event, as columns. They may come in any order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event<'a> {
    module: &'a [u32],
    x: &'a [f32],
    y: &'a [f32],
    z: &'a [f32],
}

impl<'a> Event<'a> {
    /// An event of hits at (`x`, `y`, `z`) in mm. The columns must be equally long.
    pub fn new(module: &'a [u32], x: &'a [f32], y: &'a [f32], z: &'a [f32]) -> Result<Self> {
        let lengths = [module.len(), x.len(), y.len(), z.len()];
        if lengths != [module.len(); 4] {
            let reason = format!("their lengths must be equal, and are {lengths:?}");
            return Err(Error::input("the columns module, x, y and z", reason));
        }
        Ok(Self { module, x, y, z })
    }

    /// The number of hits.
    pub fn len(&self) -> usize {
        self.module.len()
    }

    /// Whether there are no hits.
    pub fn is_empty(&self) -> bool {
        self.module.is_empty()
    }

    /// Each hit's module.
    pub fn module(&self) -> &'a [u32] {
        self.module
    }

    /// Each hit's x.
    pub fn x(&self) -> &'a [f32] {
        self.x
    }

    /// Each hit's y.
    pub fn y(&self) -> &'a [f32] {
        self.y
    }

    /// Each hit's z.
    pub fn z(&self) -> &'a [f32] {
        self.z
    }
}

/// Any number of events, end to end.
#[derive(Debug, Clone, PartialEq)]
pub struct Events {
    starts: Vec<usize>,
    module: Vec<u32>,
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
}

impl Default for Events {
    fn default() -> Self {
        Self { starts: vec![0], module: Vec::new(), x: Vec::new(), y: Vec::new(), z: Vec::new() }
    }
}

impl Events {
    /// No events yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a copy of `event`.
    pub fn push(&mut self, event: Event<'_>) {
        self.module.extend_from_slice(event.module);
        self.x.extend_from_slice(event.x);
        self.y.extend_from_slice(event.y);
        self.z.extend_from_slice(event.z);
        self.starts.push(self.module.len());
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The hits of all events together.
    pub fn hit_count(&self) -> usize {
        self.module.len()
    }

    /// The event at `index`.
    pub fn get(&self, index: usize) -> Option<Event<'_>> {
        (index < self.len()).then(|| self.joined(index..index + 1))
    }

    /// The events in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        (0..self.len()).map(|index| self.joined(index..index + 1))
    }

    /// The hits of `events`, as if they were one event.
    pub(crate) fn joined(&self, events: Range<usize>) -> Event<'_> {
        let rows = self.starts[events.start]..self.starts[events.end];
        Event {
            module: &self.module[rows.clone()],
            x: &self.x[rows.clone()],
            y: &self.y[rows.clone()],
            z: &self.z[rows],
        }
    }

    /// Where each of `events` starts in [`Events::joined`], and then the total.
    pub(crate) fn starts(&self, events: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.starts[events.start];
        self.starts[events.start..=events.end].iter().map(move |start| start - first)
    }
}

impl<'a> FromIterator<Event<'a>> for Events {
    fn from_iter<I: IntoIterator<Item = Event<'a>>>(events: I) -> Self {
        let mut all = Self::new();
        events.into_iter().for_each(|event| all.push(event));
        all
    }
}
