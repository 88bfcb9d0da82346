//! The fit: inwards from the seed, outwards, inwards again, and on to the beam line.
//!
//! The four passes are turns of one loop, so that the step is compiled once.

use std::f64::consts::TAU;

use bytemuck::Pod;
use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Record, Words, words};
use hitcube_core::maths::{Math, Number};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::hits::{check_hits, errors, places, spans};
use super::plan::{HOLE, OUTLINE_COLUMNS, Outline, Plans, Tiled, first_failure};
use super::roads_per_block;
use super::terms::*;
use super::track::{Outputs, Track, TrackExpand};
use crate::constants::FIRST_CUT_HIT;
use crate::data::detector::FIRST_LAYER_SHELL;
use crate::data::fits::{COLUMNS, STATE_COLUMNS, column_step};
use crate::{Config, DeviceCandidates, Status};

const FROM_SEED: u32 = 0;
const OUTWARD: u32 = 1;
const INWARD: u32 = 2;
const TO_BEAM: u32 = 3;

const STATE: u32 = STATE_COLUMNS as u32;
const ALL_COLUMNS: u32 = COLUMNS as u32;

/// Fills `outcomes`, and gives the floats of all roads.
pub fn fit_roads<F: Float + Pod>(
    input: &DeviceCandidates,
    plans: &Plans,
    config: &Config,
    terms: &Buffer<F>,
    outcomes: &Buffer<u32>,
) -> Result<Buffer<F>> {
    let engine = terms.engine();
    let (step, block) = (column_step(input.roads), roads_per_block(engine));
    let values = Buffer::uninit(engine, step * COLUMNS)?;
    // SAFETY: slots are read only within a plan that has no status. They hold rows of hits
    // and layers of the detector, as those hits do. Other lanes read hit 0, which may be
    // padding, and shell 0. The last vector of each output ends in its padding.
    unsafe {
        launch_with_lanes!(
            engine,
            input.roads.div_ceil(block),
            fit_roads_kernel::<F>(
                engine.math(),
                block as u32,
                input.roads as u32,
                plans.columns as u32,
                step as u32,
                config.measured_parameters(),
                f32::NAN.to_bits(),
                input.hits.arg(),
                plans.words.arg(),
                terms.arg(),
                outcomes.arg(),
                values.arg(),
                config.field_polynomial.is_some(),
            )
        );
    }
    Ok(values)
}

/// What a pass has added up, and the first cut that the road has failed in any.
#[derive(CubeType)]
struct Tally<F: Float, N: Size> {
    chi2: Number<F, N>,
    hits: Words<N>,
    cut: Words<N>,
}

#[cube]
impl<F: Float, N: Size> Tally<F, N> {
    fn apply_cut(
        &mut self,
        value: Number<F, N>,
        limit: Number<F, N>,
        mask: Mask<N>,
        #[comptime] status: Status,
    ) {
        self.cut = first_failure::<N>(
            self.cut,
            mask.vec_and(lanes::not::<N>(limit.exceeds(value))),
            status,
        );
    }
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Takes the lanes of `takes_part` to their `entry`, a hit or a shell without one, and through it.
    #[allow(clippy::too_many_arguments, reason = "a kernel's buffers cannot be bundled")]
    fn advance(
        &mut self,
        math: &Math,
        terms: &[F],
        hits: &[Record],
        entry: Words<N>,
        takes_part: Mask<N>,
        is_outward: bool,
        tally: &mut Tally<F, N>,
        #[comptime] field_varies: bool,
    ) {
        let has_hit = takes_part.vec_and(entry.less_than(&words::<N>(HOLE)));
        let is_hole = takes_part.vec_and(entry.greater_equal(&words::<N>(HOLE)));
        let rows = select_many(has_hit, entry, words::<N>(0));
        let (hit, hit_errors) =
            (places::<F, N>(math, hits, rows), errors::<F, N>(math, hits, rows));
        let shell = select_many(
            has_hit,
            hit_errors.layer + words::<N>(FIRST_LAYER_SHELL),
            entry - words::<N>(HOLE),
        );

        let mut alpha = hit.alpha.now();
        let mut x = hit.x.now();
        let mut moves = lanes::ones::<N>(has_hit);
        if lanes::any::<N>(is_hole) {
            let radius = shell_term::<F, N>(math, terms, shell, is_hole, RADIUS);
            let (crossing, reaches) = self.crossing(radius);
            alpha = crossing.or_else(is_hole, alpha);
            x = radius.or_else(is_hole, x);
            moves |= lanes::ones::<N>(is_hole.vec_and(reaches));
        }
        let moved = moves.greater_than(&words::<N>(0));
        // A pass starts on the plane where the last one ended.
        let is_elsewhere =
            alpha.lanes.not_equal(&self.alpha.lanes).or(x.lanes.not_equal(&self.x.lanes));
        if lanes::any::<N>(moved.vec_and(is_elsewhere)) {
            self.step_to_plane(math, terms, alpha, x, moved.vec_and(is_elsewhere), field_varies);
        }

        if lanes::any::<N>(has_hit) {
            let added = self.update(hit, hit_errors, has_hit);
            tally.chi2 += added;
            tally.hits += lanes::ones::<N>(has_hit);
            let is_cut = has_hit.vec_and(tally.hits.greater_equal(&words::<N>(FIRST_CUT_HIT)));
            tally.apply_cut(
                added,
                term::<F, N>(math, terms, HIT_CHI2_CUT),
                is_cut,
                Status::HitChi2Cut,
            );
        }
        let thickness = shell_term::<F, N>(math, terms, shell, moved, THICKNESS);
        let mut density = shell_term::<F, N>(math, terms, shell, moved, DENSITY);
        if lanes::any::<N>((thickness + density).above(0.0f64)) {
            if is_outward {
                density = -density;
            }
            self.pass_material(math, terms, thickness, density);
        }
    }

    fn move_origin_to_beam(&mut self, math: &Math, terms: &[F]) {
        let (sin, cos) = self.alpha.sin_cos();
        let (x, y) = (term::<F, N>(math, terms, BEAM_X), term::<F, N>(math, terms, BEAM_Y));
        self.x -= x * cos + y * sin;
        self.y -= y * cos - x * sin;
    }
}

/// The row of the hit in each lane's own `slot`, or 0 in a lane that has failed.
#[cube]
fn hit_in<N: Size>(plans: &[u32], at: Tiled, slot: Words<N>, is_alive: Mask<N>) -> Words<N> {
    let column = select_many(is_alive, slot + words::<N>(OUTLINE_COLUMNS), words::<N>(0));
    select_many(is_alive, lanes::gather::<u32, N>(plans, at.words::<N>(column)), words::<N>(0))
}

#[cube(launch_unchecked)]
fn fit_roads_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    plan_columns: u32,
    column_step: u32,
    measured_parameters: u32,
    nan_bits: u32,
    hits: &[Record],
    plans: &[u32],
    terms: &[F],
    outcomes: &mut [Words<N>],
    values: &mut [Vector<F, N>],
    #[comptime] field_varies: bool,
) {
    let team = work.team();
    let none = words::<N>(0);
    let zero = Number::<F, N>::new(math, lanes::splat::<F, N>(0.0f32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let (plan, out) = (Tiled::new(first, plan_columns), Outputs { first, column_step });
            let outline = Outline::<N>::load(plans, plan);
            let is_sound = outline.status.equal(&none);
            let slots =
                lanes::greatest::<N>(select_many(is_sound, outline.last + words::<N>(1), none));
            let shells_inside = outline.first_layer + words::<N>(FIRST_LAYER_SHELL);
            let ndf = outline.hits + outline.hits - words::<N>(measured_parameters);

            let mut track = Track::<F, N>::blank(
                zero,
                check_hits::<N>(math, hits, plans, plan, &outline, slots),
            );
            let seed_inner = hit_in::<N>(plans, plan, outline.seed_inner, is_sound);
            let seed_middle = hit_in::<N>(plans, plan, outline.seed_middle, is_sound);
            let seed_outer = hit_in::<N>(plans, plan, outline.last, is_sound);
            let inner_errors = errors::<F, N>(math, hits, seed_inner);
            let middle_layer = errors::<F, N>(math, hits, seed_middle).layer;
            let has_three_layers = middle_layer
                .not_equal(&inner_errors.layer)
                .vec_and(middle_layer.not_equal(&errors::<F, N>(math, hits, seed_outer).layer));
            track.seed(
                math,
                terms,
                places::<F, N>(math, hits, seed_inner),
                inner_errors,
                places::<F, N>(math, hits, seed_middle),
                places::<F, N>(math, hits, seed_outer),
                has_three_layers,
                outline.hits,
                field_varies,
            );

            let mut tally = Tally::<F, N> { chi2: zero, hits: none, cut: none };
            let mut overflows = words::<N>(0);
            for pass in 0..4u32 {
                track.reference_q = track.q.now();
                tally.chi2 = zero;
                tally.hits = none;
                let steps = select(
                    pass == TO_BEAM,
                    lanes::greatest::<N>(select_many(is_sound, shells_inside, none)),
                    slots,
                );
                for step in 0..steps {
                    let position = select(pass == OUTWARD, step, steps - 1 - step);
                    let mut entry = words::<N>(HOLE | position);
                    let mut takes_part = lanes::ones::<N>(track.is_alive());
                    if pass != TO_BEAM {
                        let stored = plan.load::<N>(plans, OUTLINE_COLUMNS + position);
                        entry = stored
                            + select_many(
                                stored.less_than(&words::<N>(HOLE)),
                                none,
                                words::<N>(FIRST_LAYER_SHELL),
                            );
                        let end = select_many(
                            words::<N>(pass).equal(&words::<N>(FROM_SEED)),
                            outline.seed_inner,
                            words::<N>(slots),
                        );
                        takes_part &= lanes::ones::<N>(
                            spans::<N>(&outline, position)
                                .vec_and(words::<N>(position).less_than(&end)),
                        );
                    } else if position == 0 {
                        track.move_origin_to_beam(math, terms);
                    } else {
                        let is_inside =
                            words::<N>(position).less_than(&shells_inside).vec_and(is_sound);
                        let matter = shell_term::<F, N>(
                            math,
                            terms,
                            words::<N>(position),
                            is_inside,
                            THICKNESS,
                        ) + shell_term::<F, N>(
                            math,
                            terms,
                            words::<N>(position),
                            is_inside,
                            DENSITY,
                        );
                        takes_part &= lanes::ones::<N>(matter.above(0.0f64));
                    }
                    let mask = takes_part.greater_than(&none);
                    if lanes::any::<N>(mask) {
                        track.advance(
                            math,
                            terms,
                            hits,
                            entry,
                            mask,
                            pass == OUTWARD,
                            &mut tally,
                            field_varies,
                        );
                    }
                }

                if pass == TO_BEAM {
                    track.alpha -= zero
                        .with((track.alpha * comptime![1.0 / TAU] + 0.5f64).lanes.floor())
                        * TAU;
                } else if pass != FROM_SEED {
                    track.check_positive(term::<F, N>(math, terms, MEASURES_Q).above(0.0f64));
                }
                if pass != FROM_SEED {
                    let state = select(pass == INWARD, 0u32, select(pass == OUTWARD, 1u32, 2u32));
                    overflows |= lanes::ones::<N>(track.store(values, out, state * STATE));
                }
                if pass == INWARD {
                    let (chi2, everywhere) = (tally.chi2.now(), none.equal(&none));
                    values[out.vector::<N>(ALL_COLUMNS - 1) as usize] = chi2.lanes;
                    overflows |=
                        lanes::ones::<N>(chi2.size_bits().greater_equal(&words::<N>(0x7f80_0000)));
                    tally.apply_cut(
                        chi2 / zero.with(Vector::<F, N>::cast_from(max(ndf, words::<N>(1)))),
                        term::<F, N>(math, terms, CHI2_PER_NDF_CUT),
                        everywhere,
                        Status::Chi2Cut,
                    );
                    tally.apply_cut(
                        track.q.abs(),
                        term::<F, N>(math, terms, QPT_CUT),
                        everywhere,
                        Status::QptCut,
                    );
                } else if pass != TO_BEAM {
                    track.reset();
                }
            }

            track.fail(overflows.greater_than(&none), Status::NotFinite);
            let is_fitted = track.is_alive();
            outcomes[(first / lanes::count::<N>()) as usize] =
                select_many(is_fitted, tally.cut | (ndf << words::<N>(8)), track.status);
            if lanes::any::<N>(lanes::not::<N>(is_fitted)) {
                // WGSL refuses a NaN that it can see, so the bits come from outside.
                let nan = Vector::<F, N>::cast_from(lanes::from_bits::<N>(words::<N>(nan_bits)));
                for column in 0..ALL_COLUMNS {
                    let index = out.vector::<N>(column) as usize;
                    values[index] = select_many(is_fitted, values[index], nan);
                }
            }
        }
        block = work.next(block);
    }
}
