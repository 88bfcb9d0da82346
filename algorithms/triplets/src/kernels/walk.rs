//! Running the filter along tracks, and the smoother: the state at any z, from one filter that comes
//! down to it and one that comes up.

use hitcube_core::prelude::*;

use super::details::DetailLanes;
use super::hits::{Hit, HitLanes, Lines, NONE};
use super::kalman::{Axis, Filter, Stop};
use super::lists::EventList;
use crate::data::columns::MODULE;
use crate::data::planes::PlaneRecord;
use crate::setup::Setup;

/// This bit of a listed row marks an outlier.
pub const DROPPED: u32 = 1 << 31;

#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Model {
    hit_variance: f32,
    noise: f32,
    slope_noise: f32,
    /// See [`Setup::crossed_modules`].
    crossed_modules: u32,
    pub first_detail: u32,
    pub is_parallel: u32,
}

pub fn model(setup: &Setup, hits: usize) -> ModelLaunch {
    let config = &setup.config;
    ModelLaunch {
        hit_variance: 1.0 / config.hit_weight,
        noise: config.fit.noise,
        slope_noise: config.fit.slope_noise,
        crossed_modules: setup.crossed_modules(),
        first_detail: hits as u32,
        is_parallel: (config.method == crate::Method::Parallel).into(),
    }
}

/// A track in each lane. Its hits are listed from its *head*, which has the highest module, to its *tail*.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Walk<N: Size> {
    model: Model,
    /// The hits of the event's earlier tracks.
    pub start: Words<N>,
    /// The word of the head in the lists.
    pub head_at: Words<N>,
    pub count: Words<N>,
    pub head: HitLanes<N>,
    pub tail: HitLanes<N>,
    pub chord: Lines<N>,
    noise: Number<f32, N>,
    /// Whether hits have details, and may be outliers.
    #[cube(comptime)]
    is_detailed: bool,
}

#[cube]
impl<N: Size> Walk<N> {
    pub fn new(
        math: &Math,
        model: Model,
        list: EventList,
        track: Words<N>,
        lists: &[u32],
        records: &[Packed<Hit>],
        #[comptime] is_detailed: bool,
    ) -> Walk<N> {
        let (one, ends, row_bits) =
            (words::<N>(1), words::<N>(list.hit_ends), words::<N>(DROPPED - 1));
        let start = lanes::gather::<u32, N>(lists, ends + max(track, one) - one) * min(track, one);
        let count = lanes::gather::<u32, N>(lists, ends + track) - start;
        let head_at = words::<N>(list.rows) + start;
        let head = HitLanes::<N>::gather(
            math,
            records,
            lanes::gather::<u32, N>(lists, head_at) & row_bits,
        );
        let tail_row = lanes::gather::<u32, N>(lists, head_at + count - one) & row_bits;
        let tail = HitLanes::<N>::gather(math, records, tail_row);
        let chord = Lines::<N>::through(head, tail);
        let noise = (chord.tx * chord.tx + chord.ty * chord.ty) * model.slope_noise + model.noise;
        Walk::<N> { model, start, head_at, count, head, tail, chord, noise, is_detailed }
    }

    fn noise_of(&self, planes: &[u32], module: Words<N>) -> Number<f32, N> {
        let own = self.noise.with(PlaneRecord::rows(0u32).noise.gather::<N>(planes, module));
        own.less_than(0.0f32).select(self.noise, own)
    }

    /// The hit at `position` from the head.
    pub fn stop(
        &self,
        math: &Math,
        lists: &[u32],
        records: &[Packed<Hit>],
        planes: &[u32],
        position: Words<N>,
    ) -> Stop<N> {
        let listed = lanes::gather::<u32, N>(lists, self.head_at + position);
        let is_used = listed.less_than(&words::<N>(DROPPED));
        if comptime![self.is_detailed] {
            let row = listed & words::<N>(DROPPED - 1);
            let hit = HitLanes::<N>::gather(math, records, row);
            let detail =
                DetailLanes::<N>::gather(math, records, row + words::<N>(self.model.first_detail));
            let module = MODULE.get_lanes::<N>(detail.tag);
            let (var_x, var_y, noise) = (detail.var_x, detail.var_y, self.noise_of(planes, module));
            Stop::<N> { x: hit.x, y: hit.y, z: hit.z, var_x, var_y, noise, module, is_used }
        } else {
            let hit = HitLanes::<N>::gather(math, records, listed);
            let variance = math.splat::<f32, N>(self.model.hit_variance);
            let (noise, module) = (self.noise, words::<N>(0));
            Stop::<N> {
                x: hit.x,
                y: hit.y,
                z: hit.z,
                var_x: variance,
                var_y: variance,
                noise,
                module,
                is_used,
            }
        }
    }

    /// Takes the `active` lanes of `filter` to `z`, through any modules on the way, up to the module `until`.
    pub fn travel(
        &self,
        filter: &mut Filter<N>,
        planes: &[u32],
        z: Number<f32, N>,
        until: Words<N>,
        rises: Mask<N>,
        active: Mask<N>,
    ) {
        if comptime![self.is_detailed] {
            loop {
                let next = filter.module + select_many(rises, words::<N>(1), words::<N>(NONE));
                let exists = next
                    .less_than(&words::<N>(self.model.crossed_modules))
                    .vec_and(next.not_equal(&until));
                let module = select_many(exists, next, filter.module);
                let plane_z = z.with(PlaneRecord::rows(0u32).z.gather::<N>(planes, module));
                let is_ahead =
                    lanes::ones::<N>(plane_z.less_than(z)).equal(&lanes::ones::<N>(rises));
                let crosses = active.vec_and(exists).vec_and(is_ahead);
                if !lanes::any::<N>(crosses) {
                    break;
                }
                filter.predict(plane_z, crosses, true);
                filter.noise = crosses.select(self.noise_of(planes, module), filter.noise);
                filter.module = select_many(crosses, module, filter.module);
            }
        }
        filter.predict(z, active, comptime![self.is_detailed]);
    }

    /// Filters `count` hits, from the tail where it `rises` and else from the head, but for the one
    /// at `skipped`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn filter(
        &self,
        math: &Math,
        lists: &[u32],
        records: &[Packed<Hit>],
        planes: &[u32],
        rises: Mask<N>,
        count: Words<N>,
        skipped: Words<N>,
    ) -> Filter<N> {
        let (none, last) = (words::<N>(0), self.count - words::<N>(1));
        let position = select_many(rises, last, none);
        let first = self.stop(math, lists, records, planes, position);
        let starts =
            count.greater_than(&none).vec_and(first.is_used).vec_and(position.not_equal(&skipped));
        let mut filter = Filter::<N> {
            x: Axis::<N>::new(first.x, self.chord.tx, first.var_x),
            y: Axis::<N>::new(first.y, self.chord.ty, first.var_y),
            z: first.z,
            chi2: first.z.constant(0.0f64),
            noise: first.noise,
            module: first.module,
            hits: lanes::ones::<N>(starts),
        };
        for taken in 1..lanes::greatest::<N>(count) {
            let (active, along) =
                (words::<N>(taken).less_than(&count), min(words::<N>(taken), last));
            let position = select_many(rises, last - along, along);
            let stop = self.stop(math, lists, records, planes, position);
            self.travel(&mut filter, planes, stop.z, stop.module, rises, active);
            if comptime![self.is_detailed] {
                let is_taken = active.vec_and(stop.is_used).vec_and(position.not_equal(&skipped));
                let chi2 = filter.update(stop, is_taken.vec_and(filter.hits.greater_than(&none)));
                filter.chi2 += chi2;
                let is_first = is_taken.vec_and(filter.hits.equal(&none));
                filter.x.replace(Axis::<N>::new(stop.x, self.chord.tx, stop.var_x), is_first);
                filter.y.replace(Axis::<N>::new(stop.y, self.chord.ty, stop.var_y), is_first);
                filter.noise = active.select(stop.noise, filter.noise);
                filter.module = select_many(active, stop.module, filter.module);
                filter.hits += lanes::ones::<N>(is_taken);
            } else {
                let chi2 = filter.update(stop, active);
                filter.chi2 += chi2;
                filter.hits = count;
            }
        }
        filter
    }

    /// The number of hits, from the head on, that are not below `z`.
    pub fn above(
        &self,
        math: &Math,
        lists: &[u32],
        records: &[Packed<Hit>],
        planes: &[u32],
        z: Number<f32, N>,
    ) -> Words<N> {
        let mut above = words::<N>(0);
        let mut goes_on = lanes::ones::<N>(self.head.z.greater_equal(z));
        while lanes::greatest::<N>(goes_on) > 0 {
            above += goes_on;
            let next =
                self.stop(math, lists, records, planes, min(above, self.count - words::<N>(1)));
            goes_on &=
                lanes::ones::<N>(above.less_than(&self.count).vec_and(next.z.greater_equal(z)));
        }
        above
    }

    /// The state just below `z`, from all hits but the one at `skipped`. So many are `above` it.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn smoothed(
        &self,
        math: &Math,
        lists: &[u32],
        records: &[Packed<Hit>],
        planes: &[u32],
        z: Number<f32, N>,
        above: Words<N>,
        skipped: Words<N>,
    ) -> Filter<N> {
        let (none, nothing) = (words::<N>(0), words::<N>(NONE));
        let (all, below) = (none.equal(&none), self.count - above);
        let mut rising = self.filter(math, lists, records, planes, all, below, skipped);
        let mut falling =
            self.filter(math, lists, records, planes, lanes::not::<N>(all), above, skipped);
        let lowest_above = select_many(above.greater_than(&none), falling.module, nothing);
        let highest_below = select_many(below.greater_than(&none), rising.module, nothing);
        self.travel(&mut rising, planes, z, lowest_above, all, all);
        let has_above = falling.hits.greater_than(&none);
        if lanes::any::<N>(has_above) {
            self.travel(&mut falling, planes, z, highest_below, lanes::not::<N>(all), all);
            let has_both = has_above.vec_and(rising.hits.greater_than(&none));
            let (x, y) = (rising.x.joined(falling.x), rising.y.joined(falling.y));
            rising.replace(falling, has_above);
            rising.x.replace(x, has_both);
            rising.y.replace(y, has_both);
        }
        rising
    }
}
