//! The straight-line Kalman fit, one track in each lane.
//!
//! The filter carries the covariance's determinant. The update then needs no
//! subtraction, and stays exact to rounding in `f32` from a start of 10 mm.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, Words, floats, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::collect::list_words_per_hit;
use super::hits::{Hits, Lines, Record};
use super::{Arranged, Found};
use crate::Config;
use crate::config::{MIN_SLOPE_SQUARED, START_VARIANCE};
use crate::data::tracks::{FIT_COLUMNS, STATE_COLUMNS};

#[derive(CubeType, CubeLaunch)]
struct Constants {
    hit_variance: f32,
    noise: f32,
    slope_noise: f32,
    end_z: f32,
}

/// Gives [`FIT_COLUMNS`] columns, end to end.
pub fn fit_tracks(arranged: &Arranged, found: &Found, config: &Config) -> Result<Buffer<f32>> {
    let engine = found.lists.engine();
    let fits = Buffer::uninit(engine, FIT_COLUMNS * found.tracks as usize)?;
    let fit = &config.fit;
    let constants =
        ConstantsLaunch::new(1.0 / config.hit_weight, fit.noise, fit.slope_noise, fit.end_z);
    // SAFETY: spare lanes repeat an event's last track, and each lane stays within its
    // track's hits. The offsets end at `found.tracks`, the length of a column.
    unsafe {
        launch_with_lanes!(
            engine,
            arranged.events.count(),
            fit_tracks_kernel(
                engine.math(),
                constants,
                list_words_per_hit(found.entries_per_hit),
                arranged.events.starts().arg(),
                found.offsets.arg(),
                found.lists.arg(),
                arranged.records.arg(),
                fits.arg(),
            )
        );
    }
    Ok(fits)
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Filter<N: Size> {
    x: Floats<N>,
    y: Floats<N>,
    z: Floats<N>,
    tx: Floats<N>,
    ty: Floats<N>,
    var_x: Floats<N>,
    cov_x_tx: Floats<N>,
    var_tx: Floats<N>,
    determinant: Floats<N>,
    chi2: Floats<N>,
}

#[cube]
impl<N: Size> Filter<N> {
    fn new(start: Hits<N>, rough: Lines<N>) -> Filter<N> {
        Filter::<N> {
            x: start.x,
            y: start.y,
            z: start.z,
            tx: rough.tx,
            ty: rough.ty,
            var_x: floats::<N>(START_VARIANCE),
            cov_x_tx: floats::<N>(0.0),
            var_tx: floats::<N>(1.0),
            determinant: floats::<N>(START_VARIANCE),
            chi2: floats::<N>(0.0),
        }
    }

    /// Adds `noise` to the slope's variance, and moves to `z`.
    fn predict(&mut self, math: &Math, noise: Floats<N>, z: Floats<N>) {
        let dz = z - self.z;
        self.var_tx += noise;
        self.determinant += math.mul::<f32, N>(noise, self.var_x);
        let cov_x_tx = self.cov_x_tx + math.mul::<f32, N>(dz, self.var_tx);
        self.var_x += math.mul::<f32, N>(dz, self.cov_x_tx + cov_x_tx);
        self.cov_x_tx = cov_x_tx;
        self.x += math.mul::<f32, N>(self.tx, dz);
        self.y += math.mul::<f32, N>(self.ty, dz);
        self.z = z;
    }

    /// Takes in `hit` in the `active` lanes. The others have no gain and keep their errors.
    fn update(&mut self, math: &Math, hit: Hits<N>, hit_variance: f32, active: Mask<N>) {
        let weight = select_many(
            active,
            math.recip::<f32, N>(self.var_x + floats::<N>(hit_variance)),
            floats::<N>(0.0),
        );
        let shrink =
            select_many(active, math.scale::<f32, N>(weight, hit_variance), floats::<N>(1.0));
        let dx = hit.x - self.x;
        let dy = hit.y - self.y;
        let position_gain = math.mul::<f32, N>(self.var_x, weight);
        let slope_gain = math.mul::<f32, N>(self.cov_x_tx, weight);
        self.x += math.mul::<f32, N>(position_gain, dx);
        self.y += math.mul::<f32, N>(position_gain, dy);
        self.tx += math.mul::<f32, N>(slope_gain, dx);
        self.ty += math.mul::<f32, N>(slope_gain, dy);
        self.chi2 += math.mul::<f32, N>(math.norm_squared::<f32, N>(dx, dy), weight);
        self.var_x = math.mul::<f32, N>(self.var_x, shrink);
        self.cov_x_tx = math.mul::<f32, N>(self.cov_x_tx, shrink);
        self.var_tx =
            math.mul::<f32, N>(self.var_tx, shrink) + math.mul::<f32, N>(self.determinant, weight);
        self.determinant = math.mul::<f32, N>(self.determinant, shrink);
    }

    /// The z at which the line is closest to the z axis.
    fn closest_z(&self, math: &Math) -> Floats<N> {
        let slope_squared = math.norm_squared::<f32, N>(self.tx, self.ty);
        let parallel = slope_squared.less_than(&floats::<N>(MIN_SLOPE_SQUARED));
        let outwards = math.mul::<f32, N>(self.x, self.tx) + math.mul::<f32, N>(self.y, self.ty);
        let dz =
            math.div::<f32, N>(outwards, select_many(parallel, floats::<N>(1.0), slope_squared));
        select_many(parallel, self.z, self.z - dz)
    }

    /// Stores a state in the columns that start with the one of `rows`.
    fn store(&self, fits: &mut [f32], rows: Words<N>, column_length: u32) {
        let mut columns = Sequence::<Floats<N>>::new();
        columns.push(self.x);
        columns.push(self.y);
        columns.push(self.z);
        columns.push(self.tx);
        columns.push(self.ty);
        columns.push(self.var_x);
        columns.push(self.cov_x_tx);
        columns.push(self.var_tx);
        #[unroll]
        for column in 0..STATE_COLUMNS {
            lanes::scatter::<f32, N>(
                fits,
                rows + words::<N>(column_length * column as u32),
                columns[column],
            );
        }
    }
}

#[cube]
fn hits_at<N: Size>(math: &Math, lists: &[u32], records: &[Record], at: Words<N>) -> Hits<N> {
    Hits::<N>::gather(math, records, lanes::gather::<u32, N>(lists, at))
}

#[cube(launch_unchecked)]
fn fit_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    constants: &Constants,
    list_words_per_hit: u32,
    starts: &[u32],
    offsets: &[u32],
    lists: &[u32],
    records: &[Record],
    fits: &mut [f32],
) {
    let team = work.team();
    let column_length = offsets[work.items as usize];
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let ends = words::<N>(rows.start * list_words_per_hit);
        let tracks = Rows::of_segment(offsets, event);
        for first in range_stepped(team.first_row::<N>(), tracks.count(), team.stride::<N>()) {
            let one = words::<N>(1);
            let track = lanes::rows::<N>(first, tracks.count());
            let start =
                lanes::gather::<u32, N>(lists, ends + max(track, one) - one) * min(track, one);
            let last = lanes::gather::<u32, N>(lists, ends + track) - start - one;
            let head_at = ends + words::<N>(rows.count()) + start;
            let head = hits_at::<N>(math, lists, records, head_at);
            let tail = hits_at::<N>(math, lists, records, head_at + last);
            let rough = Lines::<N>::through(math, head, tail);
            let noise = floats::<N>(constants.noise)
                + math.scale::<f32, N>(
                    math.norm_squared::<f32, N>(rough.tx, rough.ty),
                    constants.slope_noise,
                );
            let tail_is_outer = math
                .norm_squared::<f32, N>(tail.x, tail.y)
                .greater_than(&math.norm_squared::<f32, N>(head.x, head.y));
            let row = words::<N>(tracks.start) + track;

            // Pass 0 runs towards the beam, and pass 1 away from it.
            for pass in 0..2u32 {
                let from_tail = lanes::ones::<N>(tail_is_outer).not_equal(&words::<N>(pass));
                let mut filter = Filter::<N>::new(
                    hits_at::<N>(
                        math,
                        lists,
                        records,
                        head_at + select_many(from_tail, last, words::<N>(0)),
                    ),
                    rough,
                );
                for taken in 1..lanes::greatest::<N>(last) + 1 {
                    let active = words::<N>(taken).less_equal(&last);
                    let along = min(words::<N>(taken), last);
                    let hit = hits_at::<N>(
                        math,
                        lists,
                        records,
                        head_at + select_many(from_tail, last - along, along),
                    );
                    filter.predict(math, select_many(active, noise, floats::<N>(0.0)), hit.z);
                    filter.update(math, hit, constants.hit_variance, active);
                }
                let mut z = floats::<N>(constants.end_z);
                if pass == 0 {
                    z = filter.closest_z(math);
                    lanes::scatter::<f32, N>(
                        fits,
                        row + words::<N>(column_length * comptime![FIT_COLUMNS as u32 - 1]),
                        filter.chi2,
                    );
                }
                filter.predict(math, noise, z);
                filter.store(
                    fits,
                    row + words::<N>(column_length * pass * STATE_COLUMNS as u32),
                    column_length,
                );
            }
        }
        event = work.next(event);
    }
}
