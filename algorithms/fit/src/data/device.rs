//! The input and output of one batch on a device.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use hitcube_core::{Buffer, Engine, Error, Lent, Result};

use super::candidates::Links;
use super::fits::{Block, Values};
use super::hit::Packed;
use crate::{Candidates, Fits};

/// A batch of roads on a device. The kernels check them.
#[derive(Debug, Clone)]
pub struct DeviceCandidates {
    pub(crate) roads: usize,
    pub(crate) hits: Buffer<Packed>,
    pub(crate) links: DeviceLinks,
}

/// As [`Links`], for the batch's roads alone.
#[derive(Debug, Clone)]
pub(crate) enum DeviceLinks {
    Lists { starts: Buffer<u32>, longest: usize },
    Cells { layers: usize, index: Buffer<u32>, roads: Buffer<u32> },
}

fn upload<T: Pod + Send + Sync>(
    engine: &Engine,
    column: &Arc<Vec<T>>,
    rows: Range<usize>,
) -> Result<Buffer<T>> {
    Buffer::from_columns(engine, rows.len(), [Lent::new(column, rows).into_bytes()].into_iter())
}

impl DeviceCandidates {
    pub(crate) fn upload(engine: &Engine, input: &Candidates, batch: Range<usize>) -> Result<Self> {
        let batch = if batch.is_empty() { 0..0 } else { batch };
        if batch.end > input.len() {
            return Err(Error::input(format!("road {}", batch.end - 1), "it is not in the input"));
        }
        let (hits, links) = match &input.links {
            Links::Lists(starts) => {
                let starts = &starts[batch.start..=batch.end];
                // The hits go first: once they fit a buffer, their rows fit 32 bits.
                let hits = upload(engine, &input.hits, starts[0]..starts[batch.len()])?;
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
                let index = upload(engine, &cells.index, 0..cells.index.len())?;
                let roads = upload(
                    engine,
                    &cells.roads,
                    batch.start * cells.levels()..batch.end * cells.levels(),
                )?;
                (
                    upload(engine, &input.hits, 0..input.hits.len())?,
                    DeviceLinks::Cells { layers: cells.layers, index, roads },
                )
            }
        };
        Ok(Self { roads: batch.len(), hits, links })
    }
}

/// The fits of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceFits {
    pub(crate) outcomes: Buffer<u32>,
    pub(crate) values: DeviceValues,
}

#[derive(Debug, Clone)]
pub(crate) enum DeviceValues {
    Single(Buffer<f32>),
    Double(Buffer<f64>),
}

impl DeviceFits {
    pub(crate) fn append_to(&self, output: &mut Fits) -> Result<()> {
        let values = match &self.values {
            DeviceValues::Single(values) => Values::Single(values.to_host()?),
            DeviceValues::Double(values) => Values::Double(values.to_host()?),
        };
        output.push(Block { outcomes: self.outcomes.to_host()?, values });
        Ok(())
    }
}
