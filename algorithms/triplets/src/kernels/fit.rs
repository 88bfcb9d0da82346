//! The straight-line Kalman fit (Frühwirth, NIM A 262 (1987) 444), one track in each lane.
//!
//! The filter carries the covariance's determinant. The update then needs no
//! subtraction, and stays exact to rounding in `f32` from a start of 10 mm.

use hitcube_core::prelude::*;
use hitcube_primitives::SegmentsInternals;

use super::arrange::Arranged;
use super::hits::{Hit, HitLanes, Lines};
use super::lists::{Counts, EventList, Found, list_words_per_hit, share_of_event};
use crate::Config;
use crate::config::{LEAST_SQUARE, MIN_SLOPE_SQUARED, START_VARIANCE};
use crate::data::columns::{
    BEAM_STATE, CHI2, END_STATE, FIT_COLUMNS, StateColumns, StateColumnsLanes,
};

#[derive(CubeType, CubeLaunch)]
struct Constants {
    hit_variance: f32,
    noise: f32,
    slope_noise: f32,
    end_z: f32,
}

/// Gives [`FIT_COLUMNS`] columns, end to end.
pub fn fit_tracks(
    engine: &Engine,
    arranged: &Arranged,
    found: &Found,
    config: &Config,
) -> Result<Buffer<f32>> {
    let fits = Buffer::uninit(engine, FIT_COLUMNS * found.tracks as usize)?;
    let fit = &config.fit;
    let constants = ConstantsLaunch {
        hit_variance: 1.0 / config.hit_weight,
        noise: fit.noise,
        slope_noise: fit.slope_noise,
        end_z: fit.end_z,
    };
    // SAFETY: spare lanes repeat an event's last track, and each lane stays within its
    // track's hits. The offsets end at `found.tracks`, the length of a column.
    unsafe {
        FitTracks {
            constants,
            column_length: found.tracks,
            list_words_per_hit: list_words_per_hit(found.entries_per_hit),
            starts: arranged.events.starts().arg(),
            offsets: found.offsets.arg(),
            lists: found.lists.arg(),
            records: arranged.records.arg(),
            fits: fits.arg(),
        }
        .launch(engine, arranged.events.count());
    }
    Ok(fits)
}

/// x and y are fitted apart with the same errors, so one covariance serves both.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Filter<N: Size> {
    x: Number<f32, N>,
    y: Number<f32, N>,
    z: Number<f32, N>,
    tx: Number<f32, N>,
    ty: Number<f32, N>,
    var_x: Number<f32, N>,
    cov_x_tx: Number<f32, N>,
    var_tx: Number<f32, N>,
    determinant: Number<f32, N>,
    chi2: Number<f32, N>,
}

#[cube]
impl<N: Size> Filter<N> {
    fn new(start: HitLanes<N>, chord: Lines<N>) -> Filter<N> {
        Filter::<N> {
            x: start.x,
            y: start.y,
            z: start.z,
            tx: chord.tx,
            ty: chord.ty,
            var_x: start.x.with(floats::<N>(START_VARIANCE)),
            cov_x_tx: start.x.constant(0.0f64),
            var_tx: start.x.constant(1.0f64),
            determinant: start.x.with(floats::<N>(START_VARIANCE)),
            chi2: start.x.constant(0.0f64),
        }
    }

    /// The prediction: adds the process `noise` to the slope's variance, and moves to `z`.
    fn predict(&mut self, noise: Number<f32, N>, z: Number<f32, N>) {
        let dz = z - self.z;
        self.var_tx += noise;
        self.determinant += noise * self.var_x;
        let cov_x_tx = self.cov_x_tx + dz * self.var_tx;
        self.var_x += dz * (self.cov_x_tx + cov_x_tx);
        self.cov_x_tx = cov_x_tx;
        self.x += self.tx * dz;
        self.y += self.ty * dz;
        self.z = z;
    }

    /// The update by `hit`, whose variance is V, in the `active` lanes. The others have no gain.
    /// The innovation variance is S = var_x + V, and the gain is K = (var_x, cov_x_tx) / S.
    fn update(&mut self, hit: HitLanes<N>, hit_variance: f32, active: Mask<N>) {
        let inv_innovation_var = (self.var_x + hit_variance).recip().or_zero(active);
        let one_minus_gain =
            active.select(inv_innovation_var * hit_variance, hit.x.constant(1.0f64));
        let (dx, dy) = (hit.x - self.x, hit.y - self.y);
        let position_gain = self.var_x * inv_innovation_var;
        let slope_gain = self.cov_x_tx * inv_innovation_var;
        self.x += position_gain * dx;
        self.y += position_gain * dy;
        self.tx += slope_gain * dx;
        self.ty += slope_gain * dy;
        self.chi2 += (dx * dx + dy * dy) * inv_innovation_var;
        self.var_x *= one_minus_gain;
        self.cov_x_tx *= one_minus_gain;
        self.var_tx = self.var_tx * one_minus_gain + self.determinant * inv_innovation_var;
        self.determinant *= one_minus_gain;
    }

    /// The z at which the line is closest to the z axis.
    fn closest_z(&self) -> Number<f32, N> {
        let slope_squared = self.tx * self.tx + self.ty * self.ty;
        let is_parallel = slope_squared.less_than(MIN_SLOPE_SQUARED);
        let dz = (self.x * self.tx + self.y * self.ty)
            / is_parallel.select(self.z.constant(1.0f64), slope_squared);
        is_parallel.select(self.z, self.z - dz)
    }

    fn state(&self) -> StateColumnsLanes<N> {
        StateColumnsLanes::<N> {
            x: self.x,
            y: self.y,
            z: self.z,
            tx: self.tx,
            ty: self.ty,
            var_x: self.var_x,
            cov_x_tx: self.cov_x_tx,
            var_tx: self.var_tx,
        }
    }
}

#[cube]
fn hits_at<N: Size>(
    math: &Math,
    lists: &[u32],
    records: &[Packed<Hit>],
    at: Words<N>,
) -> HitLanes<N> {
    HitLanes::<N>::gather(math, records, lanes::gather::<u32, N>(lists, at))
}

/// Reads the events' `lists`, their `offsets` and the sorted `records`. Writes the columns of `fits`.
#[kernel]
fn fit_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    constants: &Constants,
    column_length: u32,
    list_words_per_hit: u32,
    starts: &[u32],
    offsets: &[u32],
    lists: &[u32],
    records: &[Packed<Hit>],
    fits: &mut [u32],
) {
    let team = work.team();
    let counts = Counts::columns(0u32, work.items);
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let list = EventList::new(rows, list_words_per_hit);
        let ends = words::<N>(list.hit_ends);
        let tracks = share_of_event(offsets, counts.tracks, event);
        for first in range_stepped(team.first_row::<N>(), tracks.count(), team.stride::<N>()) {
            let one = words::<N>(1);
            let track = lanes::rows::<N>(first, tracks.count());
            let start =
                lanes::gather::<u32, N>(lists, ends + max(track, one) - one) * min(track, one);
            let last = lanes::gather::<u32, N>(lists, ends + track) - start - one;
            let head_at = words::<N>(list.rows) + start;
            let head = hits_at::<N>(math, lists, records, head_at);
            let tail = hits_at::<N>(math, lists, records, head_at + last);
            let chord = Lines::<N>::through(head, tail);
            let noise = (chord.tx * chord.tx + chord.ty * chord.ty) * constants.slope_noise
                + constants.noise;
            let tail_is_outer = (tail.x * tail.x + tail.y * tail.y)
                .greater_than((head.x * head.x + head.y * head.y).at_least(LEAST_SQUARE));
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
                    chord,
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
                    filter.predict(noise.or_zero(active), hit.z);
                    filter.update(hit, constants.hit_variance, active);
                }
                let mut z = math.splat::<f32, N>(constants.end_z);
                if pass == 0 {
                    z = filter.closest_z();
                    let chi2_at = row + words::<N>(column_length * CHI2 as u32);
                    lanes::scatter::<u32, N>(fits, chi2_at, lanes::bits::<N>(filter.chi2.lanes));
                }
                filter.predict(noise, z);
                let first_column = select(pass == 0, BEAM_STATE as u32, END_STATE as u32);
                let columns = StateColumns::columns(first_column * column_length, column_length);
                filter.state().scatter(columns, fits, row);
            }
        }
        event = work.next_unshared(event);
    }
}
