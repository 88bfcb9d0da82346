//! The worth of a pair: the log odds that it and its best third hit are a track.

use std::f32::consts::{PI, TAU};

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::helix::{Point, Real, Turn, arc_over, ln, penalty, polynomial};
use super::layers::{Layers, Next};
use super::memory::{GridLanes, HitLanes, SeedLanes, Shape};
use super::search::{DepthsLanes, Goal, ProbeLanes, nearest};
use super::tables::{Cuts, RouteLanes, SEED_ROUTES, Setup};
use crate::constants::*;

/// The point at `to` of the arc of curvature `e` from `from`, whose chord is 1 / `inverse_chord` long.
#[cube]
pub fn end_of_arc<N: Size>(
    from: HitLanes<N>,
    to: HitLanes<N>,
    e: Real<N>,
    chord: Real<N>,
    inverse_chord: Real<N>,
    t: Real<N>,
) -> Point<N> {
    let sin = (e * chord * 0.5f32).at_most(0.95f32).at_least(comptime![-0.95f32]);
    let (cos, dx, dy) = ((-sin.square() + 1.0f32).sqrt(), to.x - from.x, to.y - from.y);
    Point::<N> {
        x: to.x,
        y: to.y,
        z: to.z,
        c: (dx * cos - dy * sin) * inverse_chord,
        s: (dy * cos + dx * sin) * inverse_chord,
        t,
    }
}

/// The two layers of a link in one event.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Linked {
    pub event: u32,
    pub inner: u32,
    pub outer: u32,
}

/// The seeds of the pairs of places `inner` and `outer`, and the lanes of `is_live` that pass the cut.
#[cube]
#[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
pub fn weigh_pairs<N: Size>(
    math: &Math,
    setup: &Setup,
    cuts: &Cuts,
    shape: &Shape,
    tables: &[Quad],
    hits: &[Quad],
    index: &[u32],
    counts: &[Atomic<u32>],
    link: Linked,
    inner: Words<N>,
    outer: Words<N>,
    is_live: Mask<N>,
) -> (SeedLanes<N>, Mask<N>) {
    let (a, b) =
        (HitLanes::<N>::gather(math, hits, inner), HitLanes::<N>::gather(math, hits, outer));
    let (of_a, of_b) = (
        Layers::<N>::broadcast(math, tables, link.inner),
        Layers::<N>::broadcast(math, tables, link.outer),
    );
    let chord = ((b.x - a.x).square() + (b.y - a.y).square()).at_least(1e-8f32).sqrt();
    // The circle through both hits and the origin.
    let inverse_all = (chord * a.r * b.r).recip();
    let (inverse_radii, e) = (inverse_all * chord, (a.x * b.y - a.y * b.x) * inverse_all * 2.0f32);
    let (inverse_a, inverse_b) = (inverse_radii * b.r, inverse_radii * a.r);
    let (arc, to_a) = (arc_over::<N>(chord, e), arc_over::<N>(a.r, e));
    let inverse_both = (arc * a.bend).recip();
    let (inverse_arc, inverse_bend) = (inverse_both * a.bend, inverse_both * arc);
    let (k, t) = (e * inverse_bend, (b.z - a.z) * inverse_arc);
    let (z0, w, lever) = (a.z - t * to_a, t.square() + 1.0f32, to_a * inverse_arc);

    let (upright, slope) = (
        (-(e * b.r * 0.5f32).square() + 1.0f32).at_least(0.01f32).sqrt(),
        t.abs().at_least(MIN_FACING),
    );
    let (facing_a, facing_b) = (of_a.either(upright, slope), of_b.either(upright, slope));
    let k2 = k.square() + (inverse_radii * cuts.d0 * 2.0f32).square() + 1e-7f32;
    let scattering = setup.scattering::<N>(k2, w) * w / (facing_a * facing_b);
    // The variances of the azimuth that each layer adds.
    let (bend_a, bend_b) = (
        scattering * facing_b * of_a.sensor.scattering,
        scattering * facing_a * of_b.sensor.scattering,
    );
    let (z_a, z_b) = (of_a.radial_variance(t), of_b.radial_variance(t));
    let z_variance = z_a * (lever + 1.0f32).square()
        + z_b * lever.square()
        + bend_a * w * to_a.square()
        + cuts.z_variance;
    let d0 = t.with(floats::<N>(cuts.d0));
    let of_origin =
        (d0.square() + of_a.sensor.uu * (b.r * inverse_arc).square()) * inverse_a.square();
    let e_variance = (bend_a * INNER_MATERIAL + of_origin + of_b.sensor.uu * inverse_arc.square())
        * inverse_b.square()
        * 4.0f32;

    // Curvatures have Cauchy's distribution, and origins a normal one. This is the square of their
    // density at the second hit.
    let typical = t.with(floats::<N>(cuts.typical_curvature));
    let spread2 = (typical.square() + k.square()).square();
    let inverse_spreads = (spread2 * z_variance).recip();
    let pull2 = z0.square() * inverse_spreads * spread2;
    let density2 = (lever * inverse_arc * inverse_b * facing_b * typical).square()
        * inverse_spreads
        * comptime![4.0 / (PI * PI * TAU)];
    let prior = (ln::<N>(density2) - pull2) * 0.5f32 - b.density;
    let is_pair = is_live.vec_and(pull2.less_than(comptime![Z_SIGMAS * Z_SIGMAS]));

    let start = end_of_arc::<N>(a, b, e, chord, inverse_all * a.r * b.r, t);
    let (onward, route) =
        (k * b.bend, RouteLanes::<N>::broadcast(math, tables, SEED_ROUTES + link.outer));
    let next =
        Next::<N>::find(math, tables, route, start, onward, t.constant(1.0f64), is_pair, true);
    let (third, further) = (
        select_many(next.exists(), next.layer, words::<N>(link.outer)),
        next.arc.or_zero(next.exists()),
    );
    let layer = Layers::<N>::gather(math, tables, third);
    let grid = GridLanes::<N>::gather(
        math,
        hits,
        words::<N>(shape.hit_count + link.event * setup.layers) + third,
    );
    let point = start.after(Turn::<N>::new(onward, further));
    let (at, ratio, whole_arc) = (layer.incidence(point), further * inverse_arc, arc + further);
    let (of_second, of_first, sag) =
        ((ratio + 1.0f32).square(), ratio.square(), further * whole_arc * 0.5f32);
    let scattered = bend_b * further.square();
    let errors = layer.errors(at.cos, at.sin, t).plus(
        of_b.sensor.uu * of_second
            + of_a.sensor.uu * of_first
            + e_variance * sag.square()
            + scattered,
        t.constant(0.0f64),
        z_b * of_second
            + z_a * of_first
            + scattered * w
            + e_variance * (t * e * sag * whole_arc * comptime![1.0f32 / 3.0]).square(),
    );
    let inverse_determinant = errors.inverse_determinant();
    let peak = prior + ln::<N>(at.facing.square() * inverse_determinant) * 0.5f32
        - LN_TAU
        - grid.density(index, layer.either(point.z, at.r));

    // The cut becomes a limit on χ², so that many pairs need no search.
    let excess = (peak - cuts.cut) * comptime![1.0 / TAIL_POWER];
    let limit = (polynomial::<N>(excess, GROWTH) * TAIL_DEGREES).at_most(SEED_CHI2);
    let searches = next.exists().vec_and(excess.greater_than(0.0f32));
    let window = grid.window_at(layer, point, at, errors, limit);
    let probe =
        ProbeLanes::<N>::new(point, onward, errors, inverse_determinant, words::<N>(link.event));
    let best = nearest::<N>(
        math,
        shape,
        index,
        counts,
        window,
        probe,
        DepthsLanes::<N>::none(t),
        searches,
        Goal::Chi2,
    );
    let seed = SeedLanes::<N> {
        inner,
        outer,
        k,
        k_variance: e_variance * inverse_bend.square(),
        prior,
        worth: peak - penalty::<N>(best.chi2),
        next: inner,
        unused: inner,
    };
    (seed, searches.vec_and(best.chi2.less_than(limit)))
}
