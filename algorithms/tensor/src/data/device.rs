//! The input and output of one fragment on a device.

use std::ops::Range;

use cubecl::prelude::BufferArg;
use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, EngineInternals, Error, Result};
use hitcube_primitives::extent;

use super::features::Layout;
use super::gridded::GridCloud;
use super::treed::TreeCloud;
use crate::Precision;
use crate::fragment::Destination;
use crate::grid::Bounds;
use crate::kernels::Viewpoints;
use crate::kernels::tree::DeviceLists;

/// A fragment of a cloud on a device.
#[derive(Debug, Clone)]
pub struct DeviceCloud {
    pub(crate) points: DevicePoints,
    pub(crate) targets: Targets,
    pub(crate) destination: Destination,
    /// Where each target's normal is to point, unless a grid's kernel sees to that.
    pub(crate) viewpoints: Option<Viewpoints>,
}

#[derive(Debug, Clone)]
pub(crate) enum DevicePoints {
    Grid(GridCloud),
    Tree(TreeCloud),
}

/// The points of an upload that get results.
#[derive(Debug, Clone)]
pub(crate) struct Targets {
    pub positions: Range<usize>,
    /// Whether they are queries, which are no one's neighbours.
    pub are_queries: bool,
}

/// Copies of a caller's columns, which it may change between a check and their use, with their bounds.
pub(crate) fn checked_columns(
    engine: &Engine,
    position: [&Buffer<f32>; 3],
) -> Result<([Buffer<f32>; 3], Bounds)> {
    let (len, mut bounds) = (position[0].len(), Bounds::default());
    expect_rows(len, &position.map(Buffer::len))?;
    position.iter().try_for_each(|axis| engine.expect_own(axis, "a column"))?;
    let [x, y, z] = position.map(|axis| View::of(axis).to_buffer::<f32>(engine));
    let position = [x?, y?, z?];
    for (axis, coordinates) in position.iter().enumerate() {
        let ends = if len == 0 { [0.0; 2] } else { extent(coordinates)?.map(f64::from) };
        if !ends.iter().all(|end| end.is_finite()) {
            let row = coordinates
                .read_in_place(|all| all.iter().take_while(|it| it.is_finite()).count())?;
            let reason = "the coordinates of a cloud on a device must be finite";
            return Err(Error::input(format!("point {row}"), reason).at_row(row));
        }
        [bounds.low[axis], bounds.high[axis]] = ends;
    }
    Ok((position, bounds))
}

#[derive(Debug, Clone)]
pub(crate) enum DeviceValues {
    F32(Buffer<f32>),
    F64(Buffer<f64>),
}

impl DeviceValues {
    pub fn arg(&self) -> BufferArg {
        match self {
            Self::F32(values) => values.arg(),
            Self::F64(values) => values.arg(),
        }
    }
}

/// The results of one scale, with a row for each target.
#[derive(Debug, Clone)]
pub(crate) struct DeviceScale {
    pub neighbours: Buffer<u32>,
    pub values: DeviceValues,
}

impl DeviceScale {
    pub fn new(engine: &Engine, layout: &Layout, rows: usize) -> Result<Self> {
        let floats = rows * layout.fields.width();
        let values = match layout.precision {
            Precision::F64 => DeviceValues::F64(Buffer::uninit(engine, floats)?),
            _ => DeviceValues::F32(Buffer::uninit(engine, floats)?),
        };
        Ok(Self { neighbours: Buffer::uninit(engine, rows)?, values })
    }
}

/// The results of a fragment's own points on a device.
#[derive(Debug, Clone)]
pub struct DeviceFeatures {
    pub(crate) destination: Destination,
    /// Those of the whole output.
    pub(crate) layouts: Vec<Layout>,
    pub(crate) scales: Vec<DeviceScale>,
    pub(crate) lists: Option<DeviceLists>,
    /// Whether the one scale is that of the least radius. It then replaces, at every scale of the
    /// output, the rows that have fewer neighbours.
    pub(crate) is_floor: bool,
}

impl DeviceFeatures {
    /// A column of the results, in a buffer of its own on the device. It has a row for each of
    /// the fragment's own points: for an adopted cloud, all of them in order.
    ///
    /// | Name | Type |
    /// |---|---|
    /// | `neighbours` | `u32` |
    /// | Those of [`Features::column_names`](crate::Features::column_names) | `f32`, or `f64` in that precision |
    /// | `indices`, as [`Features::indices`](crate::Features::indices) | `u32`, k for each row |
    /// | `distances`, likewise | `f32`, k for each row |
    ///
    /// With several scales, the names in the first two lines end in each scale's
    /// [suffix](crate::Features::suffix).
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views(), name)
    }

    /// Each scale's radius, k and suffix.
    #[doc(hidden)]
    pub fn scales(&self) -> impl Iterator<Item = (f64, Option<u32>, &str)> {
        self.layouts.iter().map(|layout| (layout.radius, layout.k, &*layout.suffix))
    }

    /// The columns of [`DeviceFeatures::column`], without copies.
    #[doc(hidden)]
    pub fn views(&self) -> Vec<(String, View)> {
        let mut views = Vec::new();
        for (scale, Layout { fields, suffix, .. }) in self.scales.iter().zip(&self.layouts) {
            let (width, points) = (fields.width(), scale.neighbours.len());
            let floats = |column: usize| match &scale.values {
                DeviceValues::F32(values) => View::strided(values, column, width, points),
                DeviceValues::F64(values) => View::strided(values, column, width, points),
            };
            let names = fields.iter().flat_map(|field| field.column_names()).enumerate();
            views.push((format!("neighbours{suffix}"), View::of(&scale.neighbours)));
            views.extend(names.map(|(column, name)| (format!("{name}{suffix}"), floats(column))));
        }
        if let Some(DeviceLists { indices, distances }) = &self.lists {
            views.push(("indices".into(), View::of(indices)));
            views.push(("distances".into(), View::of(distances)));
        }
        views
    }
}
