//! The input and output of one fragment on a device.

use hitcube_core::{Buffer, Engine, Error, Result};

use crate::field::FieldSet;
use crate::fragments::MARGIN;
use crate::grid::CELL_STEPS;
use crate::{Features, Fragment, Precision, Values};

/// A fragment of a cloud on a device.
#[derive(Debug, Clone)]
pub struct DeviceCloud {
    pub(crate) fragment: Fragment,
    /// The low words of the steps in x, y and z from the edge of the fragment's keys,
    /// and then the high words: six columns of `column` words.
    pub(crate) steps: Buffer<u32>,
    pub(crate) column: usize,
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
        let column = fragment.len().next_multiple_of(hitcube_core::lanes::MAX_LANES);
        Buffer::<u32>::check_fits(engine, 6 * column)?;
        let mut steps = vec![0; 6 * column];
        let (corner, sides) = (fragment.corner().map(|cell| cell * CELL_STEPS), fragment.sides());
        let mut inside = true;
        for position in 0..fragment.len() {
            let point = &cloud[fragment.row(position)];
            for axis in 0..3 {
                let from_edge = fragment.grid.steps(point[axis], axis) - corner[axis]
                    + f64::from(MARGIN) * CELL_STEPS;
                inside &=
                    (from_edge >= CELL_STEPS) & (from_edge < (sides[axis] - 1.0) * CELL_STEPS);
                let whole = from_edge as i64;
                steps[axis * column + position] = whole as u32;
                steps[(3 + axis) * column + position] = (whole >> 32) as u32;
            }
        }
        if !inside {
            return Err(mismatch());
        }
        let coordinate = |at: usize| {
            if at % column < fragment.len() {
                cloud[fragment.row(at % column)][at / column]
            } else {
                0.0
            }
        };
        let exact =
            exact.then(|| Buffer::from_vec(engine, (0..3 * column).map(coordinate).collect()));
        Ok(Self {
            fragment: fragment.clone(),
            steps: Buffer::from_vec(engine, steps)?,
            column,
            exact: exact.transpose()?,
        })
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
    pub(crate) fn store_in(&self, output: &mut Features) -> Result<()> {
        self.neighbours.read(|neighbours| match &self.values {
            DeviceValues::F32(values)
                if self.fragment.rows.is_none() && self.precision == Precision::F32 =>
            {
                let (radius, values) = (self.fragment.grid.radius, Values::F32(values.to_vec()?));
                *output = Features {
                    radius,
                    fields: self.fields,
                    neighbours: neighbours.to_vec(),
                    values,
                };
                Ok(())
            }
            DeviceValues::F32(values) => {
                values.read(|values| self.spread(neighbours, values, output))
            }
            DeviceValues::F64(values) => {
                values.read(|values| self.spread(neighbours, values, output))
            }
        })?
    }

    /// Copies each point's results to its row in the cloud.
    fn spread<T: Copy + Into<f64>>(&self, neighbours: &[u32], values: &[T], output: &mut Features) {
        let Fragment { grid, cloud_len, .. } = self.fragment;
        if (output.len(), output.fields, output.radius) != (cloud_len, self.fields, grid.radius) {
            *output = Features::blank(grid.radius, self.fields, self.precision, cloud_len);
        }
        let width = self.fields.width();
        for (position, &count) in neighbours.iter().enumerate() {
            let row = self.fragment.row(position);
            output.neighbours[row] = count;
            output.values.store(row * width, &values[position * width..][..width]);
        }
    }
}
