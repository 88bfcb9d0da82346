//! The input and output of one batch on a device.

use std::ops::Range;

use hitcube_core::lanes::MAX_LANES;
use hitcube_core::record::Record;
use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, Result, column_stride, events, host, word_of};
use hitcube_primitives::{DeviceHits, Segments, SegmentsInternals};

use super::columns::{InputHit, KEY_COLUMNS, Keys, MODULE};
use crate::{Event, Events, Field, Geometry, Pairs, kernels};

/// A batch of events on a device. The kernels check its hits.
#[derive(Debug, Clone)]
pub struct DeviceEvents {
    pub(crate) first_event: usize,
    /// Each event's first row, and then the total.
    pub(crate) event_starts: Vec<u32>,
    pub(crate) event_starts_on_device: Buffer<u32>,
    /// The columns of [`InputHit`].
    pub(crate) hits: Buffer<u32>,
}

impl DeviceEvents {
    pub(crate) fn upload(engine: &Engine, input: &Events, batch: Range<usize>) -> Result<Self> {
        let first_event = batch.start;
        let (columns, event_starts) = events::lend(input, batch)?;
        let rows = event_starts[event_starts.len() - 1] as usize;
        Ok(Self {
            first_event,
            event_starts_on_device: Buffer::from_slice(engine, &event_starts)?,
            event_starts,
            hits: Buffer::from_columns(engine, rows, columns.into_iter())?,
        })
    }

    pub(crate) fn adopt(
        engine: &Engine,
        events: &Segments,
        detid: &Buffer<u32>,
        [x, y, z]: [&Buffer<f32>; 3],
    ) -> Result<Self> {
        expect_rows(events.rows(), &[detid.len(), x.len(), y.len(), z.len()])?;
        let (stride, event_starts) = (column_stride(events.rows()), events.starts().to_vec()?);
        // A vector may be read from any row.
        let hits = Buffer::uninit(engine, InputHit::WORDS as usize * stride + MAX_LANES)?;
        for (number, column) in [
            (word_of!(InputHit, detid), detid.clone()),
            (word_of!(InputHit, x), x.cast()),
            (word_of!(InputHit, y), y.cast()),
            (word_of!(InputHit, z), z.cast()),
        ] {
            View::of(&column).copy_to(&hits, number * stride, 1)?;
        }
        Ok(Self {
            first_event: 0,
            event_starts_on_device: Buffer::from_slice(engine, &event_starts)?,
            event_starts,
            hits,
        })
    }

    /// The hits in buffers of their own, for a stage that follows. A hit's sensor is its detId.
    pub fn hits(&self) -> Result<DeviceHits> {
        let (engine, rows) = (self.hits.engine(), self.hit_count());
        let column = |number: usize| {
            View::strided(&self.hits, number * column_stride(rows), 1, rows)
                .to_buffer::<u32>(engine)
        };
        let [x, y, z] = [word_of!(InputHit, x), word_of!(InputHit, y), word_of!(InputHit, z)]
            .map(|number| column(number).map(|axis| axis.cast::<f32>()));
        let events = Segments::new(engine, self.event_starts.clone())?;
        let hits = DeviceHits::new(&events, &column(word_of!(InputHit, detid))?, [&x?, &y?, &z?])?;
        Ok(hits.starting_at(self.first_event))
    }

    pub(crate) fn event_count(&self) -> usize {
        self.event_starts.len() - 1
    }

    pub(crate) fn hit_count(&self) -> usize {
        self.event_starts[self.event_count()] as usize
    }

    /// Names the first bad hit, after the kernels have found that there is one.
    pub(crate) fn check_on_host(&self, geometry: &Geometry) -> Result<()> {
        let stride = column_stride(self.hit_count());
        self.hits.read_in_place(|columns| {
            (self.first_event..).zip(self.event_starts.windows(2)).try_for_each(|(index, rows)| {
                let column =
                    |number: usize| &columns[number * stride..][rows[0] as usize..rows[1] as usize];
                let [x, y, z] =
                    [word_of!(InputHit, x), word_of!(InputHit, y), word_of!(InputHit, z)]
                        .map(|number| bytemuck::cast_slice(column(number)));
                let event = Event::new(column(word_of!(InputHit, detid)), x, y, z)?;
                geometry
                    .check(event, |hit| format!("event {index}, hit {hit}"))
                    .map_err(|error| error.in_event(index))
            })
        })?
    }
}

/// The pairs of a batch on a device.
#[derive(Debug, Clone)]
pub struct DevicePairs {
    /// Each event's first pair, and then the total. It came with the batch's status.
    pub(crate) event_starts: Vec<u32>,
    pub(crate) modules: usize,
    pub(crate) groups: Vec<Field>,
    /// The columns of [`Keys`], and then the bits of each group's columns.
    pub(crate) columns: Buffer<u32>,
}

impl DevicePairs {
    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.event_starts[self.event_starts.len() - 1] as usize
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each event's first pair, and then the total.
    #[doc(hidden)]
    pub fn event_starts(&self) -> Result<Buffer<u32>> {
        Buffer::from_slice(self.columns.engine(), &self.event_starts)
    }

    /// A column of the results, in a buffer of its own on the device.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `event_ends` | `u32` | Event: where its pairs end |
    /// | `module_ends` | `u32` | Module of each event in turn: where its pairs end |
    /// | `module`, `lower`, `upper`, `detid` | `u32` | Pair, as in [`Pair`](crate::Pair) |
    /// | Those of [`Pairs::columns`] | `f32` | Pair |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views(name)?, name)
    }

    /// Those columns without copies. `module_ends` has its values only if it is `wanted`.
    #[doc(hidden)]
    pub fn views(&self, wanted: &str) -> Result<Vec<(&'static str, View)>> {
        let event_ends = Buffer::from_slice(self.columns.engine(), &self.event_starts[1..])?;
        let (stride, floats) = (column_stride(self.len()), self.columns.cast::<f32>());
        let key = |number: usize| View::strided(&self.columns, number * stride, 1, self.len());
        let module_ends = match wanted {
            "module_ends" => {
                kernels::find_module_ends(&self.event_starts()?, &self.columns, self.modules)?
            }
            _ => event_ends.clone(),
        };
        let mut views = vec![
            ("event_ends", View::of(&event_ends)),
            ("module_ends", View::of(&module_ends)),
            ("module", key(word_of!(Keys, module)).bits(MODULE)),
            ("lower", key(word_of!(Keys, lower))),
            ("upper", key(word_of!(Keys, upper))),
            ("detid", key(word_of!(Keys, detid))),
        ];
        let names = self.groups.iter().flat_map(|group| group.column_names());
        views.extend(
            (KEY_COLUMNS..).zip(names).map(|(number, &name)| {
                (name, View::strided(&floats, number * stride, 1, self.len()))
            }),
        );
        Ok(views)
    }

    /// The first batch's columns are taken over, which on the CPU is no copy.
    pub(crate) fn append_to(&self, output: &mut Pairs) -> Result<()> {
        output.expect_groups(&self.groups)?;
        let (engine, before) = (self.columns.engine(), output.len());
        let words =
            if before == 0 { self.columns.to_host()? } else { self.columns.lend_to_host()? };
        let rows = |number: usize| {
            let start = number * column_stride(self.len());
            start..start + self.len()
        };
        let floats = output.floats.iter_mut().map(|(_, column)| column);
        if before == 0 {
            (0..)
                .zip(&mut output.keys)
                .for_each(|(number, column)| *column = words.column(rows(number)));
            (KEY_COLUMNS..)
                .zip(floats)
                .for_each(|(number, column)| *column = words.column(rows(number)));
        } else {
            // All room is made first, so that a failure leaves the output as it was.
            let keys = output.keys.iter_mut().map(|column| column.with_room(engine, self.len()));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            let floats = floats
                .map(|column| column.with_room(engine, self.len()))
                .collect::<Result<Vec<_>>>()?;
            let column = |number| &words[rows(number)];
            host::append_columns(engine, keys.into_iter().zip((0..).map(column)));
            let more = (KEY_COLUMNS..).map(|number| bytemuck::cast_slice(column(number)));
            host::append_columns(engine, floats.into_iter().zip(more));
        }
        output.event_starts.extend(self.event_starts[1..].iter().map(|&end| before + end as usize));
        Ok(())
    }
}
