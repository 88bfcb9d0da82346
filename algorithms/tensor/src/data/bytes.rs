//! Rows of results as bytes, for a job that keeps them on disk.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{Features, Values};

#[doc(hidden)]
impl Features {
    /// Results of the same scales and fields, for `len` points that have none yet.
    pub fn blank(&self, len: usize) -> Self {
        Self::new(&self.layouts(), len, true)
    }

    /// The counts and the floats of some `rows`, scale by scale.
    pub fn save_rows(&self, rows: Range<usize>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for scale in self.scales() {
            let values: &[u8] = match &scale.values {
                Values::F16(values) => cast_slice(values),
                Values::F32(values) => cast_slice(values),
                Values::F64(values) => cast_slice(values),
            };
            for all in [cast_slice(&scale.neighbours), values] {
                let size = all.len() / self.len().max(1);
                bytes.extend_from_slice(&all[rows.start * size..rows.end * size]);
            }
        }
        bytes
    }

    /// Puts what [`Self::save_rows`] gave into `rows`.
    pub fn restore_rows(&mut self, rows: &[u32], mut bytes: &[u8]) {
        let len = self.len().max(1);
        for scale in 0..=self.further.len() {
            let Self { neighbours, values, .. } = self.scale_mut(scale);
            let values: &mut [u8] = match values {
                Values::F16(values) => cast_slice_mut(values),
                Values::F32(values) => cast_slice_mut(values),
                Values::F64(values) => cast_slice_mut(values),
            };
            for all in [cast_slice_mut(neighbours), values] {
                let size = all.len() / len;
                for &row in rows {
                    let (own, rest) = bytes.split_at(size);
                    all[row as usize * size..][..size].copy_from_slice(own);
                    bytes = rest;
                }
            }
        }
    }
}
