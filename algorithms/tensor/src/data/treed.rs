//! The input of a search for nearest neighbours on a device.

use std::ops::Range;

use hitcube_core::{Buffer, BufferInternals, Engine, Error, Result, host};

use crate::grid::{Bounds, is_finite};
use crate::kernels::tree::{Located, SNAP, VOID};

/// The greatest coordinate. Within it, the sums of squares are finite in `f32`.
const FARTHEST: f64 = 1e15;

/// A whole cloud on a device, and then any queries.
#[derive(Debug, Clone)]
pub struct TreeCloud {
    pub points: Buffer<Located>,
    /// Those of the finite points.
    pub bounds: Bounds,
    /// Whether any point is not finite.
    pub has_voids: bool,
    /// The coordinates themselves, row by row, for `f64`.
    pub exact: Option<Buffer<f64>>,
}

/// A coordinate as the sum of two floats.
#[inline]
pub fn split(coordinate: f64) -> [f32; 2] {
    let high = coordinate as f32 + SNAP - SNAP;
    [high, (coordinate - f64::from(high)) as f32 + SNAP - SNAP]
}

#[inline]
pub fn located(point: &[f64; 3], position: usize) -> Located {
    let position = position as u32;
    if !is_finite(point) {
        // Far from all others, so that it stretches no box.
        return Located { high: [2.0 * FARTHEST as f32; 3], position, low: [0.0; 3], tag: VOID };
    }
    let [x, y, z] = [split(point[0]), split(point[1]), split(point[2])];
    Located { high: [x[0], y[0], z[0]], position, low: [x[1], y[1], z[1]], tag: 0 }
}

fn is_too_far(point: &[f64; 3]) -> bool {
    is_finite(point) && point.iter().any(|coordinate| coordinate.abs() > FARTHEST)
}

/// Refuses the first of `points` that is too far out. Messages call it `noun`.
pub fn expect_near(points: &[[f64; 3]], noun: &str, first_row: usize) -> Result<()> {
    let Some(row) = points.iter().position(is_too_far) else { return Ok(()) };
    Err(too_far(format!("{noun} {}", first_row + row)).at_row(first_row + row))
}

fn too_far(place: String) -> Error {
    Error::input(
        place,
        format!("a coordinate is beyond {FARTHEST:e}, the limit for nearest neighbours"),
    )
}

impl TreeCloud {
    /// `queries` start at the row `first_query` of all queries.
    pub fn upload(
        engine: &Engine,
        cloud: &[[f64; 3]],
        queries: &[[f64; 3]],
        first_query: usize,
        exact: bool,
    ) -> Result<Self> {
        let fill = |(given, rows, out): (&[[f64; 3]], Range<usize>, &mut [Located])| {
            let (mut bounds, mut has_voids) = (Bounds::default(), false);
            for ((point, position), out) in given.iter().zip(rows).zip(out) {
                *out = located(point, position);
                if out.tag == VOID {
                    has_voids = true;
                } else {
                    bounds = bounds.with(point);
                }
            }
            (bounds, has_voids)
        };
        let (points, found) = Buffer::filled(engine, cloud.len() + queries.len(), |mut all| {
            let mut jobs = Vec::new();
            for (first, given) in [(0, cloud), (cloud.len(), queries)] {
                for part in host::parts(engine, given.len()) {
                    let out = all.split_off_mut(..part.len()).unwrap_or_default();
                    jobs.push((&given[part.clone()], first + part.start..first + part.end, out));
                }
            }
            jobs.retain(|job| !job.0.is_empty());
            host::side_by_side(jobs, fill)
        })?;
        let mut bounds = found.iter().map(|part| part.0).fold(Bounds::default(), Bounds::joined);
        if is_too_far(&bounds.low) || is_too_far(&bounds.high) {
            expect_near(cloud, "point", 0)?;
            expect_near(queries, "query", first_query)?;
        }
        if !is_finite(&bounds.low) {
            bounds = bounds.with(&[0.0; 3]);
        }
        let finite = |point: &[f64; 3]| if is_finite(point) { *point } else { [0.0; 3] };
        let coordinates = || cloud.iter().chain(queries).flat_map(finite).collect();
        let exact = exact.then(|| Buffer::from_vec(engine, coordinates())).transpose()?;
        Ok(Self { points, bounds, has_voids: found.iter().any(|part| part.1), exact })
    }

    /// Finite `points` that are already on the device.
    pub fn adopt(points: Buffer<Located>, bounds: Bounds) -> Result<Self> {
        if is_too_far(&bounds.low) || is_too_far(&bounds.high) {
            return Err(too_far("the cloud".into()));
        }
        Ok(Self { points, bounds, has_voids: false, exact: None })
    }
}
