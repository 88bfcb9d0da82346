//! The first guess, from the circle through three hits. It needs no centre, and so holds
//! for a straight track too.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Words, words};
use hitcube_core::maths::{Math, Number};

use super::hits::{Errors, Places};
use super::terms::{ASSUMED_Q, BENDING, HAS_MATERIAL, MEASURES_Q, term};
use super::track::{Track, TrackExpand, cosine};
use super::transport::{bending_at, turn_between};
use crate::Status;
use crate::constants::*;

/// The x and y of `hit` in the frame `alpha`.
#[cube]
fn in_frame<F: Float, N: Size>(
    hit: Places<F, N>,
    alpha: Number<F, N>,
) -> (Number<F, N>, Number<F, N>) {
    let (sin, cos) = turn_between::<F, N>(alpha, hit.alpha).sin_cos();
    (hit.x * cos - hit.y * sin, hit.x * sin + hit.y * cos)
}

/// A variance of the seed by its `terms`, or in the lanes of `is_short` by its hits, if that is less.
#[cube]
fn variance<F: Float, N: Size>(
    #[comptime] terms: [f64; 2],
    q_squared: Number<F, N>,
    scattered: Number<F, N>,
    from_hits: Number<F, N>,
    is_short: Mask<N>,
) -> Number<F, N> {
    let growth = q_squared.constant(comptime![terms[1]]);
    let usual = q_squared * growth + q_squared.constant(comptime![terms[0]]);
    usual.lesser(from_hits * SEED_EXCESS + scattered * growth).or_else(is_short, usual)
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Starts a blank track at `inner`, which has `errors`. Its road has `hits`.
    #[allow(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
    pub fn seed(
        &mut self,
        math: &Math,
        terms: &[F],
        inner: Places<F, N>,
        errors: Errors<F, N>,
        middle: Places<F, N>,
        outer: Places<F, N>,
        has_three_layers: Mask<N>,
        hits: Words<N>,
        #[comptime] field_varies: bool,
    ) {
        let (middle_x, middle_y) = in_frame::<F, N>(middle, inner.alpha);
        let (outer_x, outer_y) = in_frame::<F, N>(outer, inner.alpha);
        let (ux, uy, vx, vy) =
            (middle_x - inner.x, middle_y - inner.y, outer_x - middle_x, outer_y - middle_y);
        let u = (ux.square() + uy.square()).sqrt();
        let v = (vx.square() + vy.square()).sqrt();
        let w = ((outer_x - inner.x).square() + (outer_y - inner.y).square()).sqrt();
        self.fail(
            u.below(MIN_CHORD).or(v.below(MIN_CHORD)).or(w.below(MIN_CHORD)),
            Status::CoincidentHits,
        );

        self.bending = term::<F, N>(math, terms, BENDING);
        if field_varies {
            let (sin, cos) = inner.alpha.sin_cos();
            let (_, _, along_beam) =
                bending_at::<F, N>(math, terms, sin, cos, middle_x, middle_y, middle.z);
            self.bending = along_beam;
        }
        let measures_q = term::<F, N>(math, terms, MEASURES_Q).above(0.0f64);
        let arm = u.lesser(v);
        let lever = self.bending * arm * w;
        let is_definite =
            has_three_layers.or((lever.square() * VAGUE_Q_VARIANCE).exceeds(errors.yy * 8.0f64));
        let curvature =
            ((ux * vy - uy * vx) * 2.0f64 / (u * v * w)).or_zero(measures_q.vec_and(is_definite));
        let half_turn = (curvature * u * 0.5f64).at_most(1.0f64).at_least(comptime![-1.0f64]);
        let half_cosine = cosine::<F, N>(half_turn);
        self.fail(
            lanes::not::<N>((ux * half_cosine + uy * half_turn).above(0.0f64)),
            Status::TurnedBack,
        );

        let q =
            (curvature / self.bending).or_else(measures_q, term::<F, N>(math, terms, ASSUMED_Q));
        let s = (uy * half_cosine - ux * half_turn) / u;
        self.check_sine(s);
        self.alpha = inner.alpha;
        self.x = inner.x;
        self.y = inner.y;
        self.z = inner.z;
        self.s = s;
        self.t = ((middle.z - inner.z) / u + (outer.z - middle.z) / v) * 0.5f64;
        self.q = q;
        self.yy = errors.yy;
        self.zz = errors.zz;
        let is_bare = lanes::not::<N>(has_three_layers).or(hits.equal(&words::<N>(3)));
        self.most_q = q.constant(BARE_ROAD_Q).or_else(is_bare, q.constant(1e18f64));
        self.q_cap = q.constant(RESET_Q_CAP).or_else(is_definite, q.constant(VAGUE_Q_VARIANCE));
        self.least_q =
            q.constant(MIN_Q).or_else(is_definite, q.constant(comptime![VAGUE_Q_VARIANCE.sqrt()]));

        let material = term::<F, N>(math, terms, HAS_MATERIAL);
        let is_short = (hits + lanes::ones::<N>(material.above(0.0f64)))
            .less_equal(&words::<N>(SHORT_ROAD_HITS));
        // The slope along the beam is taken over chords, which are shorter than the arcs.
        let shortfall = self.t * (curvature * w).square() * comptime![1.0f64 / 24.0];
        let scattered = q.square() * material;
        let held = q.square().at_most(VACUUM_Q_SQUARED).greater(scattered);
        self.ss = variance::<F, N>(
            SEED_SLOPE_VARIANCE,
            held,
            scattered,
            errors.yy * 8.0f64 / arm.square(),
            is_short,
        );
        self.tt = variance::<F, N>(
            SEED_SLOPE_VARIANCE,
            held,
            scattered,
            errors.zz * 2.0f64 / arm.square() + shortfall.square(),
            is_short,
        );
        let if_definite = variance::<F, N>(
            SEED_Q_VARIANCE,
            q.square(),
            scattered,
            errors.yy * 8.0f64 / lever.square().at_least(1e-20f64),
            is_short,
        );
        self.qq = if_definite.or_else(is_definite, self.q_cap).or_zero(measures_q);
    }
}
