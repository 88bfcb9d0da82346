//! Copying a fragment's results to their rows in the output.

use half::f16;
use hitcube_core::{Buffer, BufferInternals, Engine, HostValues, Result, host};

use super::device::{DeviceFeatures, DeviceScale, DeviceValues};
use crate::{Features, Values};

enum Read {
    F32(HostValues<f32>),
    F64(HostValues<f64>),
}

impl DeviceFeatures {
    pub(crate) fn store_in(&self, output: &mut Features) -> Result<()> {
        // An error must leave the output as it was, so everything is read first.
        let read = |scale: &DeviceScale| match &scale.values {
            DeviceValues::F32(values) => {
                Ok((scale.neighbours.lend_to_host()?, Read::F32(values.lend_to_host()?)))
            }
            DeviceValues::F64(values) => {
                Ok((scale.neighbours.lend_to_host()?, Read::F64(values.lend_to_host()?)))
            }
        };
        let scales: Vec<_> = self.scales.iter().map(read).collect::<Result<_>>()?;
        let indices = self.lists.as_ref().map(|it| it.indices.lend_to_host()).transpose()?;
        let distances =
            self.lists.as_ref().map(|it| &it.distances).map(Buffer::lend_to_host).transpose()?;

        let total = self.destination.total;
        if output.len() != total || output.layouts() != self.layouts {
            *output = Features::new(&self.layouts, total, self.destination.has_gaps);
        }
        for scale in 0..self.layouts.len() {
            let (counts, values) = &scales[if self.is_floor { 0 } else { scale }];
            match values {
                Read::F32(singles) => self.store_scale(counts, singles, output.scale_mut(scale)),
                Read::F64(doubles) => self.store_scale(counts, doubles, output.scale_mut(scale)),
            }
        }
        if let Some((indices, distances)) = indices.zip(distances) {
            let width = output.layout.listed;
            self.scatter_rows(&indices, width, &mut output.indices, |index| index);
            self.scatter_rows(&distances, width, &mut output.distances, |distance| distance);
        }
        Ok(())
    }

    fn engine(&self) -> &Engine {
        self.scales[0].neighbours.engine()
    }

    fn store_scale<T: Copy + Sync + Into<f64>>(
        &self,
        counts: &[u32],
        values: &[T],
        output: &mut Features,
    ) {
        let width = output.layout.fields.width();
        if self.is_floor {
            for (target, &count) in counts.iter().enumerate() {
                let row = self.destination.row(target);
                if count > output.neighbours[row] {
                    output.neighbours[row] = count;
                    output.values.store(row * width, &values[target * width..][..width]);
                }
            }
            return;
        }
        self.scatter_rows(counts, 1, &mut output.neighbours, |count| count);
        match &mut output.values {
            Values::F16(all) => {
                self.scatter_rows(values, width, all, |value| f16::from_f32(value.into() as f32))
            }
            Values::F32(all) => self.scatter_rows(values, width, all, |value| value.into() as f32),
            Values::F64(all) => self.scatter_rows(values, width, all, T::into),
        }
    }

    /// Copies each target's `width` values to its row in the output. Rows rise, so each
    /// thread has a stretch of `all` to itself.
    fn scatter_rows<T: Copy + Sync, U: Send>(
        &self,
        values: &[T],
        width: usize,
        mut all: &mut [U],
        convert: impl Fn(T) -> U + Sync,
    ) {
        let destination = &self.destination;
        let parts = host::parts(self.engine(), self.scales[0].neighbours.len());
        let jobs = parts.into_iter().rev().filter(|targets| !targets.is_empty()).map(|targets| {
            let first_row = destination.row(targets.start);
            (targets, first_row, all.split_off_mut(first_row * width..).unwrap_or_default())
        });
        host::side_by_side(jobs, |(targets, first_row, stretch)| {
            if destination.rows.is_none() {
                let values = &values[targets.start * width..targets.end * width];
                return stretch
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, &value)| *to = convert(value));
            }
            for target in targets {
                let row = &mut stretch[(destination.row(target) - first_row) * width..][..width];
                row.iter_mut()
                    .zip(&values[target * width..])
                    .for_each(|(to, &value)| *to = convert(value));
            }
        });
    }
}
