//! The input of a search by radius on a device.

use std::ops::Range;

use hitcube_core::{Buffer, BufferInternals, Engine, Error, Result, host};

use super::steps::{STEP_COLUMNS, fill_steps};
use crate::grid::Bounds;
use crate::kernels::grid::place_on_lattice;
use crate::regions::Region;

/// A region on a device.
#[derive(Debug, Clone)]
pub struct GridCloud {
    pub(crate) region: Region,
    /// The columns of [`Steps`](crate::kernels::grid::layouts::Steps), `stride` apart.
    pub(crate) steps: Buffer<u32>,
    pub(crate) stride: usize,
    /// The coordinates themselves, in three such columns, for `f64`.
    pub(crate) exact: Option<Buffer<f64>>,
    /// The position after the halo's points, from which its queries stand.
    pub(crate) halo_end: usize,
}

impl GridCloud {
    pub(crate) fn upload(
        engine: &Engine,
        cloud: &[[f64; 3]],
        region: &Region,
        halo_end: usize,
        exact: bool,
    ) -> Result<Self> {
        let mismatch = || Error::input("the fragment", "it was cut from another cloud");
        if region.cloud_len != cloud.len() {
            return Err(mismatch());
        }
        let stride = region.len().next_multiple_of(hitcube_core::lanes::MAX_LANES);
        let (steps, all_inside) = Buffer::filled(engine, STEP_COLUMNS * stride, |steps| {
            let mut columns: Vec<&mut [u32]> = steps.chunks_mut(stride.max(1)).collect();
            columns.resize_with(STEP_COLUMNS, Default::default);
            let job = |positions: Range<usize>| {
                let part = std::array::from_fn(|word| {
                    columns[word].split_off_mut(..positions.len()).unwrap_or_default()
                });
                (positions, part)
            };
            let jobs = host::parts(engine, region.len()).into_iter().map(job);
            let fill = |(positions, part)| fill_steps(cloud, region, positions, part);
            !host::side_by_side(jobs, fill).contains(&false)
        })?;
        if !all_inside {
            return Err(mismatch());
        }
        let coordinate = |at: usize| {
            if at % stride < region.len() {
                cloud[region.row(at % stride)][at / stride]
            } else {
                0.0
            }
        };
        let exact =
            exact.then(|| Buffer::from_vec(engine, (0..3 * stride).map(coordinate).collect()));
        Ok(Self { region: region.clone(), steps, stride, exact: exact.transpose()?, halo_end })
    }

    pub(crate) fn adopt(position: [&Buffer<f32>; 3], bounds: Bounds, radius: f64) -> Result<Self> {
        let (engine, len) = (position[0].engine(), position[0].len());
        let region = Region::of_bounds(len, bounds, radius)?;
        let stride = len.next_multiple_of(hitcube_core::lanes::MAX_LANES);
        let steps = place_on_lattice(engine, position, &region, stride)?;
        Ok(Self { region, steps, stride, exact: None, halo_end: len })
    }
}
