//! The input and output of one fragment on a device.

use std::ops::Range;

use half::f16;
use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, EngineInternals, Error, Result, host};
use hitcube_primitives::extent;

use super::steps::{STEP_COLUMNS, fill_steps};
use crate::field::FieldSet;
use crate::grid::Bounds;
use crate::{Features, Fragment, Precision, Values, kernels};

/// A fragment of a cloud on a device.
#[derive(Debug, Clone)]
pub struct DeviceCloud {
    pub(crate) fragment: Fragment,
    /// The columns of [`Steps`](kernels::layouts::Steps), `stride` apart.
    pub(crate) steps: Buffer<u32>,
    pub(crate) stride: usize,
    /// The coordinates themselves, in three such columns, for `f64`.
    pub(crate) exact: Option<Buffer<f64>>,
}

impl DeviceCloud {
    pub(crate) fn upload(
        engine: &Engine,
        cloud: &[[f64; 3]],
        fragment: &Fragment,
        exact: bool,
    ) -> Result<Self> {
        let mismatch = || Error::input("the fragment", "it was cut from another cloud");
        if fragment.cloud_len != cloud.len() {
            return Err(mismatch());
        }
        let stride = fragment.len().next_multiple_of(hitcube_core::lanes::MAX_LANES);
        let (steps, all_inside) = Buffer::filled(engine, STEP_COLUMNS * stride, |steps| {
            let mut columns: Vec<&mut [u32]> = steps.chunks_mut(stride.max(1)).collect();
            columns.resize_with(STEP_COLUMNS, Default::default);
            let job = |positions: Range<usize>| {
                let part = std::array::from_fn(|word| {
                    columns[word].split_off_mut(..positions.len()).unwrap_or_default()
                });
                (positions, part)
            };
            let jobs = host::parts(engine, fragment.len()).into_iter().map(job);
            let fill = |(positions, part)| fill_steps(cloud, fragment, positions, part);
            !host::side_by_side(jobs, fill).contains(&false)
        })?;
        if !all_inside {
            return Err(mismatch());
        }
        let coordinate = |at: usize| {
            if at % stride < fragment.len() {
                cloud[fragment.row(at % stride)][at / stride]
            } else {
                0.0
            }
        };
        let exact =
            exact.then(|| Buffer::from_vec(engine, (0..3 * stride).map(coordinate).collect()));
        Ok(Self { fragment: fragment.clone(), steps, stride, exact: exact.transpose()? })
    }

    pub(crate) fn adopt(engine: &Engine, position: [&Buffer<f32>; 3], radius: f64) -> Result<Self> {
        let (len, mut bounds) = (position[0].len(), Bounds::default());
        expect_rows(len, &position.map(Buffer::len))?;
        position.iter().try_for_each(|axis| engine.expect_own(axis, "a column"))?;
        // The caller may change its buffers between the check and their use.
        let [x, y, z] = position.map(|axis| View::of(axis).to_buffer::<f32>(engine));
        let position = [&x?, &y?, &z?];
        for (axis, coordinates) in position.into_iter().enumerate() {
            let ends = if len == 0 { [0.0; 2] } else { extent(coordinates)?.map(f64::from) };
            if !ends.iter().all(|end| end.is_finite()) {
                let row = coordinates
                    .read_in_place(|all| all.iter().take_while(|it| it.is_finite()).count())?;
                return Err(Error::input(
                    format!("point {row}"),
                    "the coordinates of a cloud on a device must be finite",
                )
                .at_row(row));
            }
            [bounds.low[axis], bounds.high[axis]] = ends;
        }
        let (fragment, stride) = (
            Fragment::of_bounds(len, bounds, radius)?,
            len.next_multiple_of(hitcube_core::lanes::MAX_LANES),
        );
        let steps = kernels::place_on_lattice(engine, position, &fragment, stride)?;
        Ok(Self { fragment, steps, stride, exact: None })
    }
}

#[derive(Debug, Clone)]
pub(crate) enum DeviceValues {
    F32(Buffer<f32>),
    F64(Buffer<f64>),
}

/// The results of a fragment's own points on a device.
#[derive(Debug, Clone)]
pub struct DeviceFeatures {
    pub(crate) fragment: Fragment,
    pub(crate) fields: FieldSet,
    pub(crate) precision: Precision,
    pub(crate) neighbours: Buffer<u32>,
    pub(crate) values: DeviceValues,
}

impl DeviceFeatures {
    /// A column of the results, in a buffer of its own on the device. It has a row for each of
    /// the fragment's own points: for an adopted cloud, all of them in order.
    ///
    /// | Name | Type |
    /// |---|---|
    /// | `neighbours` | `u32` |
    /// | Those of [`Features::column_names`] | `f32`, or `f64` in that precision |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let (width, points) = (self.fields.width(), self.fragment.owned);
        let floats = |column: usize| match &self.values {
            DeviceValues::F32(values) => View::strided(values, column, width, points),
            DeviceValues::F64(values) => View::strided(values, column, width, points),
        };
        let names = self.fields.iter().flat_map(|field| field.column_names());
        let mut views = vec![("neighbours", View::of(&self.neighbours))];
        views.extend(names.enumerate().map(|(column, &name)| (name, floats(column))));
        named_column(&views, name)
    }

    pub(crate) fn store_in(&self, output: &mut Features) -> Result<()> {
        self.neighbours.read_in_place(|counts| match &self.values {
            DeviceValues::F32(values) => {
                values.read_in_place(|values| self.store_rows(counts, values, output))
            }
            DeviceValues::F64(values) => {
                values.read_in_place(|values| self.store_rows(counts, values, output))
            }
        })?
    }

    fn store_rows<T: Copy + Sync + Into<f64>>(
        &self,
        counts: &[u32],
        values: &[T],
        output: &mut Features,
    ) {
        let Fragment { grid, cloud_len, cloud_has_gaps, .. } = self.fragment;
        if (output.len(), output.fields, output.radius) != (cloud_len, self.fields, grid.radius) {
            *output = Features::zeros(grid.radius, self.fields, self.precision, cloud_len);
            if cloud_has_gaps {
                output.values.fill_with_nan();
            }
        }
        let width = self.fields.width();
        self.scatter_rows(counts, 1, &mut output.neighbours, |count| count);
        match &mut output.values {
            Values::F16(all) => {
                self.scatter_rows(values, width, all, |value| f16::from_f32(value.into() as f32))
            }
            Values::F32(all) => self.scatter_rows(values, width, all, |value| value.into() as f32),
            Values::F64(all) => self.scatter_rows(values, width, all, T::into),
        }
    }

    /// Copies each point's `width` values to its row in the cloud. Rows rise, so each
    /// thread has a stretch of `all` to itself.
    fn scatter_rows<T: Copy + Sync, U: Send>(
        &self,
        values: &[T],
        width: usize,
        mut all: &mut [U],
        convert: impl Fn(T) -> U + Sync,
    ) {
        let fragment = &self.fragment;
        let parts = host::parts(self.neighbours.engine(), fragment.owned);
        let jobs =
            parts.into_iter().rev().filter(|positions| !positions.is_empty()).map(|positions| {
                let first_row = fragment.row(positions.start);
                (positions, first_row, all.split_off_mut(first_row * width..).unwrap_or_default())
            });
        host::side_by_side(jobs, |(positions, first_row, stretch)| {
            if fragment.is_whole() {
                let values = &values[positions.start * width..positions.end * width];
                return stretch
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, &value)| *to = convert(value));
            }
            for position in positions {
                let row = &mut stretch[(fragment.row(position) - first_row) * width..][..width];
                row.iter_mut()
                    .zip(&values[position * width..])
                    .for_each(|(to, &value)| *to = convert(value));
            }
        });
    }
}
