//! The input and output of one batch on a device.

use std::ops::Range;

use hitcube_core::views::{Element, View, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, Error, Result, events, host};
use hitcube_primitives::{Segments, SegmentsInternals};

use super::columns;
use crate::{Detector, Event, Events, Method, Tracks};

/// A batch of events on a device, checked for one detector and method.
#[derive(Debug, Clone)]
pub struct DeviceEvents {
    pub(crate) checked_for: (Detector, Method),
    pub(crate) events: Segments,
    pub(crate) module: Buffer<u32>,
    pub(crate) x: Buffer<f32>,
    pub(crate) y: Buffer<f32>,
    pub(crate) z: Buffer<f32>,
}

impl DeviceEvents {
    pub(crate) fn upload(
        engine: &Engine,
        input: &Events,
        batch: Range<usize>,
        checked_for: (Detector, Method),
    ) -> Result<Self> {
        let ([module, x, y, z], starts) = events::lend(input, batch)?;
        let rows = starts[starts.len() - 1] as usize;
        let module = Buffer::from_columns(engine, rows, [module].into_iter())?;
        let [x, y, z] =
            [x, y, z].map(|axis| Buffer::from_columns(engine, rows, [axis].into_iter()));
        let (x, y, z) = (x?, y?, z?);
        let events = Segments::new(engine, starts)?;
        Ok(Self { checked_for, events, module, x, y, z })
    }

    /// Reads back an `event` that the device has refused, to say what is wrong with it.
    pub(crate) fn explain(&self, event: usize) -> Error {
        let check = || {
            let rows = self
                .events
                .starts()
                .read_in_place(|starts| starts[event] as usize..starts[event + 1] as usize)?;
            let module = self.module.read_in_place(|all| all[rows.clone()].to_vec())?;
            let [x, y, z] = [&self.x, &self.y, &self.z]
                .map(|axis| axis.read_in_place(|all| all[rows.clone()].to_vec()));
            let (detector, method) = &self.checked_for;
            detector.check(Event::new(&module, &x?, &y?, &z?)?, *method, |hit| {
                format!("event {event}, hit {hit}")
            })
        };
        check()
            .err()
            .unwrap_or_else(|| Error::input(format!("event {event}"), "the device refused it"))
            .in_event(event)
    }
}

/// The tracks of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceTracks {
    /// Each event's first track, and then the total. It came with the batch's status.
    pub(crate) event_starts: Vec<u32>,
    /// Where each track's hits end.
    pub(crate) hit_ends: Buffer<u32>,
    pub(crate) hits: Buffer<u32>,
    /// The [`columns`] of floats, end to end.
    pub(crate) fits: Buffer<f32>,
}

impl DeviceTracks {
    /// A column of the results, in a buffer of its own on the device.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `event_ends` | `u32` | Event: where its tracks end |
    /// | `hit_ends` | `u32` | Track: where its hits end |
    /// | `hits` | `u32` | Hit of a track: its position in its event |
    /// | Those of [`Tracks::columns`] | `f32` | Track |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let event_ends = Buffer::from_slice(self.hits.engine(), &self.event_starts[1..])?;
        let count = self.hit_ends.len();
        let mut views = vec![
            ("event_ends", View::of(&event_ends)),
            ("hit_ends", View::of(&self.hit_ends)),
            ("hits", View::of(&self.hits)),
        ];
        views.extend(
            (0..)
                .zip(columns::names())
                .map(|(column, name)| (name, View::strided(&self.fits, column * count, 1, count))),
        );
        named_column(&views, name)
    }

    pub(crate) fn append_to(&self, output: &mut Tracks) -> Result<()> {
        let (tracks_before, hits_before) = (output.len(), output.hits.len());
        let count = self.hit_ends.len();
        // Nested, so that nothing is added unless all three can be read.
        self.hit_ends.read_in_place(|hit_ends| {
            self.hits.read_in_place(|hits| {
                self.fits.read_in_place(|fits| {
                    let event_ends = self.event_starts[1..].iter();
                    output.event_starts.extend(event_ends.map(|&end| tracks_before + end as usize));
                    output
                        .hit_starts
                        .extend(hit_ends.iter().map(|&end| hits_before + end as usize));
                    host::append_columns(self.fits.engine(), [(&mut output.hits, hits)]);
                    let columns = output.fits.iter_mut().zip(fits.chunks(count.max(1)));
                    host::append_columns(self.fits.engine(), columns);
                })
            })
        })??
    }
}
