//! The input and output of one batch on a device.

use std::ops::Range;

use hitcube_core::record::Record;
use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{
    Buffer, BufferInternals, Engine, EngineInternals, Result, batch_within, word_of,
};
use hitcube_primitives::{Segments, SegmentsInternals};

use super::candidates::Links;
use super::columns::{NDF, STATUS, column_names, column_step};
use super::fits::{Block, Values};
use super::hit::{Axes, PackedHit};
use super::residuals::{HIT, OUTLIER, ResidualBlock, residual_names};
use super::states::States;
use super::tables::KeptTables;
use crate::{Candidates, Fits};

/// A batch of roads on a device. The kernels check them.
#[derive(Debug, Clone)]
pub struct DeviceCandidates {
    pub(crate) roads: usize,
    /// The hits of the input before these.
    pub(crate) hits_before: usize,
    pub(crate) hits: Buffer<PackedHit>,
    pub(crate) links: DeviceLinks,
    pub(crate) axes: Option<Buffer<Axes>>,
}

/// Hits with global positions, as columns on a device.
#[doc(hidden)]
pub struct GlobalHits {
    pub layer: Buffer<u32>,
    /// Without it, each sensor is taken to face the z axis.
    pub alpha: Option<Buffer<f64>>,
    pub x: Buffer<f64>,
    pub y: Buffer<f64>,
    pub z: Buffer<f32>,
    /// Along y and z of the tracking frame.
    pub errors: [Buffer<f64>; 2],
    /// Whether those are variances, or else standard deviations.
    pub are_variances: bool,
    pub cov_yz: Buffer<f32>,
}

/// As [`Links`], for the batch's roads alone.
#[derive(Debug, Clone)]
pub(crate) enum DeviceLinks {
    Lists { starts: Buffer<u32>, longest: usize },
    Cells { layers: usize, index: Buffer<u32>, roads: Buffer<u32> },
}

impl DeviceCandidates {
    pub(crate) fn upload(
        engine: &Engine,
        input: &Candidates,
        batch: Range<usize>,
        tables: &KeptTables,
    ) -> Result<Self> {
        let batch = batch_within(&batch, input.len(), "road")?;
        let (mut axes, mut hits_before) = (None, 0);
        let (hits, links) = match &input.links {
            Links::Lists(starts) => {
                let starts = &starts[batch.start..=batch.end];
                // The hits go first: once they fit a buffer, their rows fit 32 bits.
                let rows = starts[0]..starts[batch.len()];
                let hits = Buffer::from_rows(engine, &input.hits.0, rows.clone())?;
                hits_before = rows.start;
                axes = input
                    .axes
                    .as_ref()
                    .map(|it| Buffer::from_rows(engine, it, rows))
                    .transpose()?;
                let lengths = starts.windows(2).map(|pair| pair[1] - pair[0]);
                let longest =
                    lengths.filter(|&length| length <= Candidates::MAX_HITS).max().unwrap_or(0);
                let starts = Buffer::from_vec(
                    engine,
                    starts.iter().map(|start| (start - starts[0]) as u32).collect(),
                )?;
                (hits, DeviceLinks::Lists { starts, longest })
            }
            Links::Cells(cells) => {
                let (hits, index) =
                    tables.get(engine, &input.hits.0, &cells.index, batch.end == input.len())?;
                let roads = Buffer::from_rows(
                    engine,
                    &cells.roads,
                    batch.start * cells.levels()..batch.end * cells.levels(),
                )?;
                (hits, DeviceLinks::Cells { layers: cells.layers, index, roads })
            }
        };
        Ok(Self { roads: batch.len(), hits_before, hits, links, axes })
    }

    pub(crate) fn adopt(
        engine: &Engine,
        roads: &Segments,
        layer: &Buffer<u32>,
        alpha: &Buffer<f32>,
        [x, y, z]: [&Buffer<f32>; 3],
        [yy, yz, zz]: [&Buffer<f32>; 3],
    ) -> Result<Self> {
        let columns: [(usize, Buffer<u32>); PackedHit::WORDS as usize] = [
            (word_of!(PackedHit, alpha), alpha.cast()),
            (word_of!(PackedHit, x), x.cast()),
            (word_of!(PackedHit, y), y.cast()),
            (word_of!(PackedHit, z), z.cast()),
            (word_of!(PackedHit, yy), yy.cast()),
            (word_of!(PackedHit, yz), yz.cast()),
            (word_of!(PackedHit, zz), zz.cast()),
            (word_of!(PackedHit, layer), layer.clone()),
        ];
        expect_rows(roads.rows(), &columns.each_ref().map(|(_, column)| column.len()))?;
        engine.expect_own(roads.starts(), "the roads")?;
        let hits = Buffer::<PackedHit>::uninit(engine, roads.rows())?;
        for (word, column) in &columns {
            View::of(column).copy_to(&hits.cast::<u32>(), *word, columns.len())?;
        }
        Ok(Self::of_lists(roads, hits, None))
    }

    pub(crate) fn of_lists(
        roads: &Segments,
        hits: Buffer<PackedHit>,
        axes: Option<Buffer<Axes>>,
    ) -> Self {
        let (starts, longest) = (roads.starts().clone(), roads.longest().min(Candidates::MAX_HITS));
        Self {
            roads: roads.count(),
            hits_before: 0,
            hits,
            links: DeviceLinks::Lists { starts, longest },
            axes,
        }
    }
}

/// The fits of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceFits {
    pub(crate) outcomes: Buffer<u32>,
    pub(crate) values: DeviceValues,
    pub(crate) states: States,
    pub(crate) residuals: Option<DeviceResiduals>,
}

/// As [`ResidualBlock`].
#[derive(Debug, Clone)]
pub(crate) struct DeviceResiduals {
    pub hits_before: usize,
    pub starts: Buffer<u32>,
    pub marks: Buffer<u32>,
    pub values: DeviceValues,
}

#[derive(Debug, Clone)]
pub(crate) enum DeviceValues {
    Single(Buffer<f32>),
    Double(Buffer<f64>),
}

impl DeviceValues {
    fn view(&self, first: usize, len: usize) -> View {
        match self {
            Self::Single(values) => View::strided(values, first, 1, len),
            Self::Double(values) => View::strided(values, first, 1, len),
        }
    }

    fn to_host(&self) -> Result<Values> {
        Ok(match self {
            Self::Single(values) => Values::Single(values.to_host()?),
            Self::Double(values) => Values::Double(values.to_host()?),
        })
    }
}

impl DeviceFits {
    /// A column of the results with a row for each road, in a buffer of its own on the device.
    ///
    /// | Name | Type |
    /// |---|---|
    /// | `status`, a position in [`Status::ALL`](crate::Status::ALL); `ndf` | `u32` |
    /// | Those of [`Fits::column_names`] | The config's precision |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views(), name)
    }

    /// A column of the smoother's results, likewise.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `hit_ends` | `u32` | Road: where its hits end |
    /// | `hit`, a position in the batch; `outlier` | `u32` | Hit of a road |
    /// | The floats of the command's `--residuals` | The config's precision | Hit of a road |
    pub fn residual_column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let unset = || hitcube_core::Error::config("smooth", "is off, so there are no residuals");
        let DeviceResiduals { starts, marks, values, .. } =
            self.residuals.as_ref().ok_or_else(unset)?;
        let mut views = vec![
            ("hit_ends", View::strided(starts, 1, 1, self.outcomes.len())),
            ("hit", View::of(marks).bits(HIT)),
            ("outlier", View::of(marks).bits(OUTLIER)),
        ];
        let floats = |(column, &name)| (name, values.view(column * marks.len(), marks.len()));
        views.extend(residual_names().iter().enumerate().map(floats));
        named_column(&views, name)
    }

    /// The columns of [`DeviceFits::column`], without copies.
    #[doc(hidden)]
    pub fn views(&self) -> Vec<(&'static str, View)> {
        let (outcomes, roads) = (View::of(&self.outcomes), self.outcomes.len());
        let step = column_step(roads);
        let floats = |column: usize| self.values.view(column * step, roads);
        let mut views =
            vec![("status", outcomes.clone().bits(STATUS)), ("ndf", outcomes.bits(NDF))];
        views.extend(
            self.states
                .columns()
                .enumerate()
                .map(|(at, column)| (&*column_names()[column], floats(at))),
        );
        views
    }

    pub(crate) fn append_to(&self, output: &mut Fits) -> Result<()> {
        let on_host = |it: &DeviceResiduals| -> Result<_> {
            let (starts, marks) = (it.starts.to_host()?, it.marks.to_host()?);
            Ok(ResidualBlock {
                hits_before: it.hits_before,
                starts,
                marks,
                values: it.values.to_host()?,
            })
        };
        output.push(Block {
            outcomes: self.outcomes.to_host()?,
            values: self.values.to_host()?,
            states: self.states,
            residuals: self.residuals.as_ref().map(on_host).transpose()?,
        });
        Ok(())
    }
}
