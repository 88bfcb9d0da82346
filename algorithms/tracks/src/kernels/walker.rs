//! A *walker* follows one seed: outwards from its second hit, and then inwards from its first.

use hitcube_core::lanes::{MAX_LANES, Quad};
use hitcube_core::prelude::*;

use super::filter::State;
use super::helix::{Point, Real, Residual, Turn, arc_over, inverse, ln, penalty};
use super::layers::{Incidence, Layers, Next};
use super::memory::{EVENT, GridLanes, HitLanes, LAYER, SeedLanes, Shape};
use super::pooled::nearest_in_plane;
use super::search::{DepthsLanes, Goal, ProbeLanes, nearest};
use super::tables::{Cuts, ROUTES, RouteLanes, Setup};
use super::triplets::end_of_arc;
use crate::constants::*;

/// What a lane is doing. At the end of a direction, it is `ENDED` plus that direction.
pub const IDLE: u32 = 0;
pub const OUTWARD: u32 = 1;
pub const INWARD: u32 = 2;
pub const ENDED: u32 = 4;

/// A walker in each lane. The fields that start with `kept` are as at the last checkpoint.
#[derive(CubeType)]
pub struct Walkers<N: Size> {
    pub phase: Words<N>,
    /// Its seed's slot, and that seed's rank among those of its second hit.
    pub seed: Words<N>,
    pub rank: Words<N>,
    pub event: Words<N>,
    layer: Words<N>,
    /// The place of its hit on that layer, or `NONE`.
    hit: Words<N>,
    bend: Real<N>,
    steps: Words<N>,
    /// The holes since the last checkpoint.
    holes: Words<N>,
    quality: Real<N>,
    hits: Words<N>,
    layers: Words<N>,
    kept_quality: Real<N>,
    pub kept_hits: Words<N>,
    pub kept_layers: Words<N>,
    kept_k: Real<N>,
    kept_k_variance: Real<N>,
    /// The hits that it found outwards.
    pub outward_hits: Words<N>,
    /// The places of its hits: the first of each lane, then the second of each, and so on.
    pub trail: Box<[u32]>,
}

#[cube]
impl<N: Size> Walkers<N> {
    pub fn idle(like: Real<N>) -> Walkers<N> {
        let (none, zero) = (words::<N>(0), like.constant(0.0f64));
        Walkers::<N> {
            phase: words::<N>(IDLE),
            seed: none,
            rank: none,
            event: none,
            layer: none,
            hit: words::<N>(NONE),
            bend: zero,
            steps: none,
            holes: none,
            quality: zero,
            hits: none,
            layers: none,
            kept_quality: zero,
            kept_hits: none,
            kept_layers: none,
            kept_k: zero,
            kept_k_variance: zero,
            outward_hits: none,
            trail: lanes::local::<u32>(comptime![(MAX_HITS as usize + 1) * MAX_LANES]),
        }
    }

    pub fn is_in(&self, #[comptime] phase: u32) -> Mask<N> {
        self.phase.equal(&words::<N>(phase))
    }

    pub fn is_walking(&self) -> Mask<N> {
        self.is_in(OUTWARD).or(self.is_in(INWARD))
    }

    /// Ends the direction of the lanes of `mask` that are walking.
    pub fn stop(&mut self, mask: Mask<N>) {
        self.phase +=
            select_many(mask.vec_and(self.is_walking()), words::<N>(ENDED), words::<N>(0));
    }

    /// The quality at the last checkpoint, less one hole if any came after it.
    pub fn final_quality(&self) -> Real<N> {
        self.kept_quality
            - self
                .quality
                .constant(comptime![f64::from(HOLE_COST)])
                .or_zero(self.holes.greater_than(&words::<N>(0)))
    }

    fn add_hit(&mut self, mask: Mask<N>, place: Words<N>) {
        // The other lanes write past their last hit.
        lanes::scatter::<u32, N>(
            &mut self.trail,
            self.hits * words::<N>(lanes::count::<N>()) + lanes::numbers::<N>(),
            place,
        );
        self.hits += lanes::ones::<N>(mask);
    }

    /// Whether another hit fits, with one left for the start of the way in.
    fn has_capacity(&self) -> Mask<N> {
        self.hits.less_than(&words::<N>(MAX_HITS - 1))
    }

    /// Sends the lanes of `is_new` outwards on their seeds, and those of `turns` inwards.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn start(
        &mut self,
        state: &mut State<N>,
        math: &Math,
        tables: &[Quad],
        hits: &[Quad],
        seeds: &[Quad],
        is_new: Mask<N>,
        turns: Mask<N>,
    ) {
        let (starts, zero) = (is_new.or(turns), words::<N>(0));
        // The other lanes read what one of these reads.
        let any_seed = lanes::greatest::<N>(select_many(starts, self.seed, zero));
        let seed = SeedLanes::<N>::gather(
            math,
            seeds,
            select_many(starts, self.seed, words::<N>(any_seed)),
        );
        let place = select_many(turns, seed.inner, seed.outer);
        let (from, to) = (
            HitLanes::<N>::gather(math, hits, select_many(turns, seed.outer, seed.inner)),
            HitLanes::<N>::gather(math, hits, place),
        );

        // Inwards, the curvature is the mean of the seed's and the one found outwards.
        let found_variance = self.kept_k_variance.at_least(0.0f32)
            + (self.kept_k * comptime![2.0 * LOSS_ERROR]).square();
        let share = seed.k_variance / (found_variance + seed.k_variance);
        let k = turns.select(-(seed.k + (self.kept_k - seed.k) * share), seed.k);
        let k_variance = turns.select(found_variance * share, seed.k_variance);

        let bend = (from.bend + to.bend) * 0.5f32;
        let chord = ((to.x - from.x).square() + (to.y - from.y).square()).at_least(1e-8f32).sqrt();
        let arc = arc_over::<N>(chord, k * bend);
        let inverse_all = (chord * arc * to.r).recip();
        let (inverse_arc, inverse_r) = (inverse_all * chord * to.r, inverse_all * chord * arc);
        let point = end_of_arc::<N>(
            from,
            to,
            k * bend,
            chord,
            inverse_all * arc * to.r,
            (to.z - from.z) * inverse_arc,
        );
        let (cos, sin) = (point.forward() * inverse_r, -point.leftward() * inverse_r);
        let first = Layers::<N>::gather(math, tables, LAYER.get_lanes::<N>(from.segment))
            .errors(cos, sin, point.t);
        let second = Layers::<N>::gather(math, tables, LAYER.get_lanes::<N>(to.segment))
            .errors(cos, sin, point.t);
        state.start(starts, point, first, second, inverse_arc, k, k_variance, bend * arc * 0.5f32);

        self.quality = is_new.select(seed.prior, turns.select(self.final_quality(), self.quality));
        self.kept_quality = starts.select(self.quality, self.kept_quality);
        self.phase = select_many(
            is_new,
            words::<N>(OUTWARD),
            select_many(turns, words::<N>(INWARD), self.phase),
        );
        self.event = select_many(starts, EVENT.get_lanes::<N>(to.segment), self.event);
        self.layer = select_many(starts, LAYER.get_lanes::<N>(to.segment), self.layer);
        self.hit = select_many(starts, place, self.hit);
        self.bend = starts.select(to.bend, self.bend);
        self.steps = select_many(starts, zero, self.steps);
        self.holes = select_many(starts, zero, self.holes);
        self.outward_hits = select_many(turns, self.kept_hits, self.outward_hits);
        self.hits = select_many(is_new, zero, select_many(turns, self.kept_hits, self.hits));
        self.layers = select_many(is_new, zero, select_many(turns, self.kept_layers, self.layers))
            + lanes::ones::<N>(starts);
        self.add_hit(starts, place);
    }

    fn grid(&self, math: &Math, setup: &Setup, shape: &Shape, hits: &[Quad]) -> GridLanes<N> {
        GridLanes::<N>::gather(
            math,
            hits,
            words::<N>(shape.hit_count) + self.event * words::<N>(setup.layers) + self.layer,
        )
    }

    /// Takes more hits on the present layer, sets a checkpoint, and passes the layer's material.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn leave_layer(
        &mut self,
        state: &mut State<N>,
        math: &Math,
        setup: &Setup,
        shape: &Shape,
        tables: &[Quad],
        hits: &[Quad],
        index: &[u32],
        counts: &[Atomic<u32>],
    ) {
        let (layer, here) = (Layers::<N>::gather(math, tables, self.layer), state.point());
        let (at, w, has_hit) = (
            layer.incidence(here),
            here.t.square() + 1.0f32,
            self.hit.not_equal(&words::<N>(NONE)),
        );
        let scattering = setup.scattering::<N>(state.k.square() + state.kk.at_least(0.0f32), w)
            * layer.sensor.scattering
            * at.inverse_facing;
        if lanes::any::<N>(has_hit) {
            // An overlap may be anywhere in the layer's depth, so the search is centred on that.
            let depth = layer.extent.position - layer.either(at.r, here.z);
            let ahead = layer.either(at.cos, here.t).less_than(0.0f32).select(-depth, depth)
                * at.inverse_facing;
            let gap2 = (layer.extent.half * at.inverse_facing).square();
            let errors = layer.errors(at.cos, at.sin, here.t).plus(
                scattering * w * gap2,
                w.constant(0.0f64),
                scattering * w.square() * gap2,
            );
            let (column, limit) = (shape.columns(), w.constant(comptime![f64::from(OVERLAP_CHI2)]));
            let depth_column = select_many(
                layer.is_barrel(),
                words::<N>(column.r.index(0u32)),
                words::<N>(column.z.index(0u32)),
            );
            let own_depth = lanes::gather::<u32, N>(
                index,
                depth_column + select_many(has_hit, self.hit, words::<N>(0)),
            );
            let mut depths = DepthsLanes::<N>::none(w);
            depths.column = depth_column;
            depths.first = w.with(lanes::from_bits::<N>(own_depth));
            let centre = nudged::<N>(here, state.k * self.bend, ahead);
            let widest =
                errors.plus(state.aa + gap2 * state.pp, state.ab, state.bb + gap2 * state.tt);
            let moved = Incidence::<N> {
                r: at.r + ahead * at.cos,
                inverse_r: at.inverse_r,
                cos: at.cos,
                sin: at.sin,
                facing: at.facing,
                inverse_facing: at.inverse_facing,
            };
            let window =
                self.grid(math, setup, shape, hits).window_at(layer, centre, moved, widest, limit);
            let mut goes_on = lanes::ones::<N>(has_hit);
            for _ in 0..MAX_OVERLAPS {
                let e = state.k * self.bend;
                let total =
                    errors.plus(state.aa + gap2 * state.pp, state.ab, state.bb + gap2 * state.tt);
                let inverse_determinant = total.inverse_determinant();
                let probe = ProbeLanes::<N>::new(
                    nudged::<N>(state.point(), e, ahead),
                    e,
                    total,
                    inverse_determinant,
                    self.event,
                );
                let searches = goes_on.greater_than(&words::<N>(0)).vec_and(self.has_capacity());
                let best = nearest::<N>(
                    math,
                    shape,
                    index,
                    counts,
                    window,
                    probe,
                    depths,
                    searches,
                    Goal::Overlap,
                );
                let is_near = best.chi2.less_than(limit);
                if !lanes::any::<N>(is_near) {
                    break;
                }
                let hit = HitLanes::<N>::gather(
                    math,
                    hits,
                    select_many(is_near, best.place, words::<N>(0)),
                );
                let peak = ln::<N>(at.facing.square() * inverse_determinant) * 0.5f32
                    - LN_TAU
                    - hit.density;
                let gain = peak + LN_OVERLAP_CHANCE - penalty::<N>(best.chi2);
                let is_taken = is_near.vec_and(gain.greater_than(0.0f32));
                let miss = probe.point().residual(probe.half_e, hit.x, hit.y, hit.z);
                state.update(
                    is_taken,
                    Residual::<N> { a: miss.a, b: miss.b, ahead: miss.ahead + ahead },
                    errors,
                    w.constant(1.0f64),
                );
                self.quality += gain.or_zero(is_taken);
                self.add_hit(is_taken, best.place);
                depths.third = depths.second.copy();
                depths.second = layer.either(hit.r, hit.z);
                goes_on = lanes::ones::<N>(is_taken);
            }
        }

        let is_checkpoint =
            has_hit.vec_and(self.quality.greater_than(self.kept_quality - HOLE_COST));
        self.kept_quality = is_checkpoint.select(self.quality, self.kept_quality);
        self.kept_hits = select_many(is_checkpoint, self.hits, self.kept_hits);
        self.kept_layers = select_many(is_checkpoint, self.layers, self.kept_layers);
        self.kept_k = is_checkpoint.select(state.k, self.kept_k);
        self.kept_k_variance = is_checkpoint.select(state.kk, self.kept_k_variance);
        self.holes = select_many(is_checkpoint, words::<N>(0), self.holes);
        state.scatter(scattering);
    }

    /// Goes to the next layer, and takes its best hit or counts a hole. All members of a plane must call it.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn enter_layer(
        &mut self,
        team: Team,
        state: &mut State<N>,
        math: &Math,
        setup: &Setup,
        cuts: &Cuts,
        shape: &Shape,
        tables: &[Quad],
        hits: &[Quad],
        index: &[u32],
        counts: &[Atomic<u32>],
    ) {
        let (from, is_inward, one) = (state.point(), self.is_in(INWARD), state.k.constant(1.0f64));
        let way = lanes::ones::<N>(is_inward) * words::<N>(2)
            + lanes::ones::<N>(from.t.less_than(0.0f32));
        let route = RouteLanes::<N>::gather(
            math,
            tables,
            words::<N>(ROUTES) + self.layer * words::<N>(4) + way,
        );
        let may_step = self.is_walking().vec_and(self.steps.less_than(&words::<N>(MAX_STEPS)));
        let e = state.k * self.bend;
        let next = Next::<N>::find(
            math,
            tables,
            route,
            from,
            e,
            is_inward.select(-one, one),
            may_step,
            false,
        );
        self.layer = select_many(next.exists(), next.layer, self.layer);
        self.steps += words::<N>(1);
        let (layer, guess) =
            (Layers::<N>::gather(math, tables, self.layer), next.arc.or_zero(next.exists()));

        // The field half way bends the track, and its part across the beam also tilts it.
        let middle = from.after(Turn::<N>::new(e, guess * 0.5f32));
        let field = setup.field::<N>(math, tables, middle.r2().sqrt(), middle.z);
        let (bend, w) =
            (field.along - from.t * field.outward * middle.forward(), from.t.square() + 1.0f32);
        let tilt = -state.k * guess * field.outward * middle.leftward();
        let doubt = ((-bend + 1.0f32) * state.k * FIELD_ERROR).square();
        state.t += tilt * w * 0.5f32;
        let arc = layer.either(guess, (layer.extent.position - from.z) * inverse::<N>(state.t));
        let e = state.k * bend;
        let arrives = next
            .exists()
            .vec_and(arc.greater_than(0.0f32))
            .vec_and((arc * e).abs().less_equal(2.0f32));
        state.kk += doubt;
        state.tt += doubt * w * (guess * 0.5f32).square();
        state.transport(Turn::<N>::new(e, arc.or_zero(arrives)), bend);
        state.t += tilt * w * 0.5f32;
        state.k *= state.t * tilt + 1.0f32;
        self.bend = bend;

        let point = state.point();
        let at = layer.incidence(point);
        let errors = layer.errors(at.cos, at.sin, point.t);
        let mut total = errors.plus(state.aa, state.ab, state.bb);
        let mut left = one.constant(0.0f64);
        if lanes::any::<N>(is_inward) {
            let scattering = setup.scattering::<N>(state.k.square(), w)
                * layer.sensor.scattering
                * at.inverse_facing;
            let origin = scattering * w * at.r.square() * INNER_MATERIAL
                + one.with(floats::<N>(cuts.d0)).square();
            let (shift, narrowing, is_prompt) = towards_beam::<N>(&*state, e, at.r, origin);
            let narrows = is_inward.vec_and(is_prompt);
            left = shift.or_zero(narrows);
            total.aa -= narrowing.or_zero(narrows);
            total.ab = narrows.select(errors.ab, total.ab);
        }
        let aim = Point::<N> {
            x: point.x - point.s * left,
            y: point.y + point.c * left,
            z: point.z,
            c: point.c,
            s: point.s,
            t: point.t,
        };
        let (grid, along) = (self.grid(math, setup, shape, hits), layer.either(point.z, at.r));
        let inverse_determinant = total.inverse_determinant();
        let peak = ln::<N>(at.facing.square() * inverse_determinant) * 0.5f32
            - LN_TAU
            - grid.density(index, along);
        let searches = arrives
            .vec_and(total.aa.greater_than(0.0f32))
            .vec_and(total.determinant().greater_than(0.0f32))
            .vec_and(peak.greater_than(MIN_GAIN))
            .vec_and(self.has_capacity());
        let limit = one.constant(comptime![f64::from(HIT_CHI2)]);
        let probe = ProbeLanes::<N>::new(aim, e, total, inverse_determinant, self.event);
        let window = grid.window_at(layer, aim, at, total, limit);
        let best = if comptime![team.plane_width > 1] {
            nearest_in_plane::<N>(
                team,
                math,
                shape,
                index,
                counts,
                window,
                probe,
                searches.extract(0usize),
            )
        } else {
            nearest::<N>(
                math,
                shape,
                index,
                counts,
                window,
                probe,
                DepthsLanes::<N>::none(one),
                searches,
                Goal::Hit,
            )
        };

        let gain = peak - penalty::<N>(best.chi2);
        let has_hit = best.chi2.less_than(limit).vec_and(gain.greater_than(MIN_GAIN));
        let hit =
            HitLanes::<N>::gather(math, hits, select_many(has_hit, best.place, words::<N>(0)));
        let miss = aim.residual(probe.half_e, hit.x, hit.y, hit.z);
        // A far hit says that the track has scattered more than usual.
        let scale =
            ((best.chi2 + TAIL_DEGREES) * comptime![1.0 / (TAIL_DEGREES + 2.0)]).at_least(1.0f32);
        state.update(
            has_hit,
            Residual::<N> { a: miss.a + left, b: miss.b, ahead: miss.ahead },
            errors,
            scale,
        );
        self.hit = select_many(has_hit, best.place, words::<N>(NONE));
        self.layers += lanes::ones::<N>(has_hit);
        self.add_hit(has_hit, best.place);

        let inside = (along - layer.extent.low).at_most(layer.extent.high - along);
        let blur = layer.extent.half * layer.either(point.t.abs(), one)
            + total.bb.at_least(0.0f32).sqrt() * 2.0f32;
        let is_at_edge = inside.less_than(layer.either(blur, blur * at.inverse_facing) + EDGE);
        let is_missed = searches.vec_and(lanes::not::<N>(has_hit));
        let is_hole = is_missed.vec_and(lanes::not::<N>(is_at_edge));
        let cost = is_at_edge.select(one * EDGE_COST, one * HOLE_COST);
        self.quality += has_hit.select(gain, -cost.or_zero(is_missed));
        self.holes += lanes::ones::<N>(is_hole);
        let gives_up = is_hole.vec_and(
            self.holes
                .greater_equal(&words::<N>(MAX_HOLES))
                .or(self.quality.less_than(MIN_QUALITY)),
        );
        self.stop(lanes::not::<N>(searches).or(gives_up));
    }
}

/// The point a short way `ahead` of `point`, on a track of curvature `e`.
#[cube]
fn nudged<N: Size>(point: Point<N>, e: Real<N>, ahead: Real<N>) -> Point<N> {
    let angle = e * ahead;
    let half_angle = angle * 0.5f32;
    Point::<N> {
        x: point.x + ahead * (point.c - point.s * half_angle),
        y: point.y + ahead * (point.s + point.c * half_angle),
        z: point.z + ahead * point.t,
        c: point.c - point.s * angle,
        s: point.s + point.c * angle,
        t: point.t,
    }
}

/// What knowing that a track at `r` comes from the beam line, with the variance `origin`, does to a:
/// its shift, and what its variance loses. It also gives the lanes whose track agrees with that.
#[cube]
fn towards_beam<N: Size>(
    state: &State<N>,
    e: Real<N>,
    r: Real<N>,
    origin: Real<N>,
) -> (Real<N>, Real<N>, Mask<N>) {
    let (by_p, by_k) =
        (r * (-(e * r * 0.5f32).square() + 1.0f32).at_least(0.01f32).sqrt(), r.square() * 0.5f32);
    let miss = -(state.point().leftward() + e * by_k);
    let with_a = state.aa + by_p * state.ap + by_k * state.ak;
    let with_p = state.ap + by_p * state.pp + by_k * state.pk;
    let with_k = state.ak + by_p * state.pk + by_k * state.kk;
    let variance = (with_a + by_p * with_p + by_k * with_k + origin).at_least(1e-12f32);
    let gain = with_a / variance;
    (gain * miss, gain * with_a, miss.square().less_than(variance * 9.0f32))
}
