//! The input and output of one batch on a device.

use std::ops::Range;

use hitcube_core::views::{Element, View, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, Error, Result, events, host};
use hitcube_primitives::{Segments, SegmentsInternals};
use hitcube_vertices::DeviceVertices;

use super::columns::{
    self, BACKWARD, FITTED_HITS, MODULE, NDF, OUTLIER, RESIDUAL_COLUMNS, RESIDUAL_FLOATS,
    UNDER_TEST,
};
use super::tracks::Form;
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
    pub(crate) time: Option<Buffer<f32>>,
    pub(crate) errors: Option<[Buffer<f32>; 2]>,
}

impl DeviceEvents {
    pub(crate) fn upload(
        engine: &Engine,
        input: &Events,
        batch: Range<usize>,
        checked_for: (Detector, Method),
    ) -> Result<Self> {
        let ([module, x, y, z], starts) = events::lend(input, batch.clone())?;
        let rows = starts[starts.len() - 1] as usize;
        let module = Buffer::from_columns(engine, rows, [module].into_iter())?;
        let [x, y, z] =
            [x, y, z].map(|axis| Buffer::from_columns(engine, rows, [axis].into_iter()));
        let (x, y, z) = (x?, y?, z?);
        let events = Segments::new(engine, starts)?;
        let [time, sigma_x, sigma_y] = events::lend_details(input, &batch).map(|column| {
            column.map(|it| Buffer::from_columns(engine, rows, [it].into_iter())).transpose()
        });
        let (time, errors) = (time?, sigma_x?.zip(sigma_y?).map(Into::into));
        Ok(Self { checked_for, events, module, x, y, z, time, errors })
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
    pub(crate) outcomes: Buffer<u32>,
    /// Whether those include the errors in y.
    pub(crate) has_y: bool,
    /// The columns of residuals, end to end, and the number of stations under test.
    pub(crate) residuals: Option<(Buffer<u32>, usize)>,
    pub(crate) vertices: Option<DeviceVertices>,
}

impl DeviceTracks {
    /// A column of the results, in a buffer of its own on the device.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `event_ends` | `u32` | Event: where its tracks end |
    /// | `hit_ends` | `u32` | Track: where its hits end |
    /// | `hits` | `u32` | Hit of a track: its position in its event |
    /// | `n_hits`, `ndf`, `backward` | `u32` | Track |
    /// | Those of [`Tracks::columns`] | `f32` | Track |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views()?, name)
    }

    /// The columns of [`DeviceTracks::column`], without copies.
    #[doc(hidden)]
    pub fn views(&self) -> Result<Vec<(&'static str, View)>> {
        let event_ends = Buffer::from_slice(self.hits.engine(), &self.event_starts[1..])?;
        let count = self.hit_ends.len();
        let mut views = vec![
            ("event_ends", View::of(&event_ends)),
            ("hit_ends", View::of(&self.hit_ends)),
            ("hits", View::of(&self.hits)),
            ("n_hits", View::of(&self.outcomes).bits(FITTED_HITS)),
            ("ndf", View::of(&self.outcomes).bits(NDF)),
            ("backward", View::of(&self.outcomes).bits(BACKWARD)),
        ];
        views.extend(
            (0..)
                .zip(columns::names(self.has_y))
                .map(|(column, name)| (name, View::strided(&self.fits, column * count, 1, count))),
        );
        Ok(views)
    }

    /// A column of the smoother's results, likewise. Its rows are those of
    /// [`Track::residuals`](crate::Track::residuals), track after track.
    ///
    /// | Name | Type |
    /// |---|---|
    /// | `hit`, which is `u32::MAX` for none; `module`, `outlier`, `under_test` | `u32` |
    /// | The floats of the command's `--residuals` | `f32` |
    pub fn residual_column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let unset = || Error::config("smooth", "is off, so there are no residuals");
        let (words, _) = self.residuals.as_ref().ok_or_else(unset)?;
        let (floats, rows) = (words.cast::<f32>(), words.len() / RESIDUAL_COLUMNS);
        let marks = |field| View::strided(words, rows, 1, rows).bits(field);
        let mut views = vec![
            ("hit", View::strided(words, 0, 1, rows)),
            ("module", marks(MODULE)),
            ("outlier", marks(OUTLIER)),
            ("under_test", marks(UNDER_TEST)),
        ];
        let columns = (RESIDUAL_FLOATS..).zip(columns::residual_names());
        views.extend(
            columns.map(|(column, name)| (name, View::strided(&floats, column * rows, 1, rows))),
        );
        named_column(&views, name)
    }

    /// The primary vertices, if [they are wanted](crate::VertexConfig::find).
    pub fn vertices(&self) -> Option<&DeviceVertices> {
        self.vertices.as_ref()
    }

    pub(crate) fn append_to(&self, output: &mut Tracks) -> Result<()> {
        let (tracks_before, hits_before) = (output.len(), output.hits.len());
        let (engine, count) = (self.fits.engine(), self.hit_ends.len());
        let form =
            Form { has_y: self.has_y, tested: self.residuals.as_ref().map(|(_, tested)| *tested) };
        if output.event_count() > 0 && output.form != form {
            return Err(Error::input("the output", "it has tracks with other columns"));
        }
        let outcomes = self.outcomes.lend_to_host()?;
        let residuals =
            self.residuals.as_ref().map(|(words, _)| words.lend_to_host()).transpose()?;
        // Nested, so that nothing is added unless all can be read.
        self.hit_ends.read_in_place(|hit_ends| {
            self.hits.read_in_place(|hits| {
                self.fits.read_in_place(|fits| {
                    self.vertices.iter().try_for_each(|it| it.append_to(&mut output.vertices))?;
                    output.form = form;
                    let event_ends = self.event_starts[1..].iter();
                    output.event_starts.extend(event_ends.map(|&end| tracks_before + end as usize));
                    host::append_offsets(engine, &mut output.hit_starts, hit_ends, hits_before);
                    host::append_columns(
                        engine,
                        [(&mut output.hits, hits), (&mut output.outcomes, &outcomes[..])],
                    );
                    host::append_columns(
                        engine,
                        output.fits.iter_mut().zip(fits.chunks(count.max(1))),
                    );
                    if let Some(words) = &residuals {
                        let columns = words.chunks((words.len() / RESIDUAL_COLUMNS).max(1));
                        host::append_columns(engine, output.residuals.iter_mut().zip(columns));
                    }
                    Ok(())
                })
            })
        })???
    }
}
