//! The links between the parts of the chain.

use std::collections::HashMap;

use hitcube_core::{Chain, EngineInternals, Link, Result, Stage};
use hitcube_doublets::{DeviceEvents, DevicePairs, Doublets, Pairs};
use hitcube_fit::{Candidates, DeviceCandidates, DeviceFits, Fit, Fits};
use hitcube_primitives::DeviceHits;
use tracing::debug_span;

use crate::kernels::{self, AnchorTables};
use crate::{
    DeviceFound, DevicePerigees, Events, Finder, Found, Measurements, Perigees, Tracker,
    VertexFinder, reference,
};

/// The [`Link`] from the [`Finder`] to a fit in the same tracker.
#[derive(Debug, Clone, Copy, Default)]
pub struct ToFit;

impl Link<Finder, Fit> for ToFit {
    fn on_device(
        &self,
        fit: &Fit,
        hits: &DeviceHits,
        found: &DeviceFound,
    ) -> Result<DeviceCandidates> {
        fit.adopt_lists(hits, found.lists())
    }

    fn on_host(&self, fit: &Fit, input: &Measurements, found: &Found) -> Result<Box<Candidates>> {
        let lists = input.with_first_rows().enumerate().flat_map(|(position, (event, first))| {
            let ids = input.ids.as_ref().map(|ids| &ids[first..][..event.len()]);
            let by_id: Option<HashMap<u32, usize>> =
                ids.map(|ids| ids.iter().copied().zip(0..).collect());
            found.of_event(position).map(move |candidate| {
                let hit = |&id: &u32| {
                    let hit = by_id.as_ref().map_or(id as usize, |rows| rows[&id]);
                    let position = [event.x()[hit], event.y()[hit], event.z()[hit]];
                    (
                        event.sensor()[hit],
                        position,
                        input.planes().map(|planes| planes[first + hit]),
                    )
                };
                candidate.hits().iter().map(hit).collect::<Vec<_>>().into_iter()
            })
        });
        fit.candidates_of(lists).map(Box::new)
    }
}

/// The [`Link`] from the finder and its fit to the [`VertexFinder`].
#[derive(Debug, Clone, Copy, Default)]
pub struct ToVertices;

impl<L: Link<Finder, Fit>> Link<Chain<Finder, Fit, L>, VertexFinder> for ToVertices {
    fn on_device(
        &self,
        next: &VertexFinder,
        _: &DeviceHits,
        (found, fits): &(DeviceFound, DeviceFits),
    ) -> Result<DevicePerigees> {
        next.engine().step(debug_span!("gather_perigees"), || next.adopt(found.events(), fits))
    }

    fn on_host(
        &self,
        _: &VertexFinder,
        _: &Measurements,
        (found, fits): &(Found, Fits),
    ) -> Result<Box<Perigees>> {
        let mut perigees =
            Perigees::new(fits, (0..found.event_count()).map(|event| found.of_event(event).len()))?;
        perigees.are_approximate = true;
        Ok(Box::new(perigees))
    }
}

/// The [`Link`] from [`Doublets`] to the [`Finder`], or to a chain that starts with it.
///
/// The finder's hits are the anchors of the pairs, each once. Each is on the layer that is nearest to
/// it, has the plane of its module, and keeps its position in its event as its name.
#[derive(Debug, Clone)]
pub struct Anchors {
    tables: AnchorTables,
}

impl Anchors {
    /// For the modules of `doublets`, which lie on the layers of `tracker`.
    pub fn new(doublets: &Doublets, tracker: &Tracker) -> Result<Self> {
        AnchorTables::new(doublets, tracker).map(|tables| Self { tables })
    }
}

impl<B: Stage<Input = Measurements, DeviceInput = DeviceHits>> Link<Doublets, B> for Anchors {
    fn on_device(&self, next: &B, input: &DeviceEvents, pairs: &DevicePairs) -> Result<DeviceHits> {
        next.engine().step(debug_span!("select_anchors"), || {
            kernels::select_anchors(next.engine(), &self.tables, &input.hits()?, pairs)
        })
    }

    fn on_host(&self, _: &B, input: &Events, pairs: &Pairs) -> Result<Box<Measurements>> {
        reference::select_anchors(input, pairs, &self.tables.modules, &self.tables.layers)
            .map(Box::new)
    }
}
