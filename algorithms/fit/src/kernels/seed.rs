//! The first guess, from the circle through three hits. It needs no centre, and so holds
//! for a straight track too.

use hitcube_core::prelude::*;

use super::field::bending_at;
use super::hits::Hits;
use super::params::{Model, Params, param};
use super::track::{Track, TrackExpand, cosine};
use super::transport::{arc_over_chord, turn_between};
use crate::Status;
use crate::constants::*;

/// The x and y of `hit` in the frame `alpha`.
#[cube]
fn in_frame<F: Float, N: Size>(
    hit: Hits<F, N>,
    alpha: Number<F, N>,
) -> (Number<F, N>, Number<F, N>) {
    let (sin, cos) = turn_between::<F, N>(alpha, hit.alpha).sin_cos();
    (hit.x * cos - hit.y * sin, hit.x * sin + hit.y * cos)
}

/// A variance of the seed by its `terms`, and no less than its hits leave. See [`SEED_EXCESS`].
#[cube]
fn variance<F: Float, N: Size>(
    #[comptime] terms: SeedVariance,
    q_squared: Number<F, N>,
    scattered: Number<F, N>,
    from_hits: Number<F, N>,
    is_short: Mask<N>,
) -> Number<F, N> {
    let growth = q_squared.constant(comptime![terms.growth]);
    let usual = q_squared * growth + q_squared.constant(comptime![terms.base]);
    is_short.select(from_hits * SEED_EXCESS + scattered * growth, usual.at_least(from_hits))
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Starts a blank track at `inner`. Its road has `hits`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn seed(
        &mut self,
        math: &Math,
        params: &[F],
        inner: Hits<F, N>,
        middle: Hits<F, N>,
        outer: Hits<F, N>,
        hits: Words<N>,
        #[comptime] model: Model,
    ) {
        let config = Params::<F>::rows(0u32);
        let has_three_layers =
            middle.layer.not_equal(&inner.layer).vec_and(middle.layer.not_equal(&outer.layer));
        let (middle_x, middle_y) = in_frame::<F, N>(middle, inner.alpha);
        let (outer_x, outer_y) = in_frame::<F, N>(outer, inner.alpha);
        let (ux, uy, vx, vy) =
            (middle_x - inner.x, middle_y - inner.y, outer_x - middle_x, outer_y - middle_y);
        let u = (ux.square() + uy.square()).sqrt();
        let v = (vx.square() + vy.square()).sqrt();
        let w = ((outer_x - inner.x).square() + (outer_y - inner.y).square()).sqrt();
        self.fail(
            u.less_than(MIN_CHORD).or(v.less_than(MIN_CHORD)).or(w.less_than(MIN_CHORD)),
            Status::CoincidentHits,
        );

        self.bending = param::<F, N>(math, params, config.bending);
        if comptime![model.field_varies] {
            let (along_x, along_y, along_beam) =
                bending_at::<F, N>(math, params, inner.alpha, middle_x, middle_y, middle.z, model);
            self.bending = along_beam;
            if comptime![model.is_tracker] {
                // A forward track is also bent by the field across the beam.
                let (wx, wy) = (outer_x - inner.x, outer_y - inner.y);
                let crossed = (outer.z - inner.z) * (along_x * wx + along_y * wy) / w.square();
                let is_weaker = (crossed * along_beam).less_than(along_beam.square() * 0.9f64);
                self.bending -= crossed.or_zero(is_weaker);
            }
        }
        let measures_q = param::<F, N>(math, params, config.measures_q).greater_than(0.0f64);
        let arm = u.clamp_max(v);
        let lever = self.bending * arm * w;
        let is_definite = has_three_layers
            .or((lever.square() * VAGUE_Q_VARIANCE).greater_than(inner.yy * 8.0f64));
        let curvature =
            ((ux * vy - uy * vx) * 2.0f64 / (u * v * w)).or_zero(measures_q.vec_and(is_definite));
        let half_turn = (curvature * u * 0.5f64).at_most(1.0f64).at_least(comptime![-1.0f64]);
        let half_cosine = cosine::<F, N>(half_turn);
        let c = ux * half_cosine + uy * half_turn;
        let q = measures_q
            .select(curvature / self.bending, param::<F, N>(math, params, config.assumed_q));
        let s = (uy * half_cosine - ux * half_turn) / u;
        self.z = inner.z;
        self.q = q;
        if comptime![model.is_tracker] {
            // The frame is along the track, which may cross a disk in any direction.
            let c = c / u;
            self.alpha = inner.alpha + s.atan2(c);
            self.x = inner.x * c + inner.y * s;
            self.y = inner.y * c - inner.x * s;
            self.t = (middle.z - inner.z) / (u * arc_over_chord::<F, N>(half_turn));
            self.yy = inner.yy.at_least(SEED_POSITION_VARIANCE);
            self.zz = inner.zz.at_least(SEED_POSITION_VARIANCE) * (self.t.square() + 1.0f64);
        } else {
            self.fail(lanes::not::<N>(c.greater_than(0.0f64)), Status::TurnedBack);
            self.check_sine(s);
            self.alpha = inner.alpha;
            self.x = inner.x;
            self.y = inner.y;
            self.s = s;
            let outer_half_turn = (curvature * v * 0.5f64).abs().at_most(1.0f64);
            self.t = (outer.z - inner.z)
                / (u * arc_over_chord::<F, N>(half_turn)
                    + v * arc_over_chord::<F, N>(outer_half_turn));
            self.yy = inner.yy;
            self.zz = inner.zz;
        }
        let is_bare = lanes::not::<N>(has_three_layers).or(hits.equal(&words::<N>(3)));
        self.max_q = is_bare.select(q.constant(BARE_ROAD_Q), q.constant(1e18f64));
        self.q_cap = is_definite.select(q.constant(RESET_Q_CAP), q.constant(VAGUE_Q_VARIANCE));
        let q_from_hits = inner.yy * 8.0f64 / lever.square().at_least(1e-20f64);
        // A curvature that is 0 by chance would otherwise mean no scattering.
        self.min_q =
            q_from_hits.at_most(VAGUE_Q_VARIANCE).sqrt().or_zero(measures_q).at_least(MIN_Q);

        let material = param::<F, N>(math, params, config.has_material);
        let is_short = hits.equal(&words::<N>(
            comptime![if model.is_tracker || model.is_vacuum { 0u32 } else { 3u32 }].runtime(),
        ));
        let scattered = q.square() * material;
        let mut capped_q_squared = q.square().at_most(VACUUM_Q_SQUARED).at_least(scattered);
        if comptime![model.is_tracker] {
            capped_q_squared = capped_q_squared * TRACKER_SLOPE_SHARE;
        }
        self.ss = variance::<F, N>(
            SEED_SLOPE_VARIANCE,
            capped_q_squared,
            scattered,
            inner.yy * 8.0f64 / arm.square(),
            is_short,
        );
        self.tt = variance::<F, N>(
            SEED_SLOPE_VARIANCE,
            capped_q_squared,
            scattered,
            if comptime![model.is_tracker] {
                q.constant(0.0f64)
            } else {
                inner.zz * 2.0f64 / w.square()
            },
            is_short,
        );
        if comptime![model.is_tracker] {
            // Long strips may leave the slope far less certain than scattering does.
            self.tt += (inner.zz + middle.zz) / u.square();
            self.tt *= self.t.square() + 1.0f64;
        }
        let mut if_definite = variance::<F, N>(
            SEED_Q_VARIANCE,
            q.square(),
            scattered,
            q_from_hits
                + scattered * SEED_KINK_VARIANCE * 4.0f64
                    / (self.bending * w).square().at_least(1e-20f64),
            is_short,
        );
        if comptime![model.is_vacuum && !model.field_varies] {
            let worst = inner.yy.at_least(middle.yy).at_least(outer.yy);
            if_definite =
                if_definite.clamp_max(q_from_hits * (worst / inner.yy) * EXACT_SEED_EXCESS);
        }
        self.qq =
            is_definite.select(if_definite, self.q_cap).clamp_max(self.q_cap).or_zero(measures_q);
        self.take_root();
    }
}
