//! The fit: inwards from the seed, outwards, inwards again, and on to the beam line.
//!
//! The four passes are turns of one loop, so that the step is compiled once.

use std::f64::consts::TAU;

use bytemuck::Pod;
use hitcube_core::Tuning;
use hitcube_core::prelude::*;

use super::hits::{Hits, RoadHits, check_hits};
use super::nodes::{NODE_WORDS, Node, Nodes, SLOT_WORDS};
use super::params::{Model, Params, SHELLS, Shell, of_shell, param};
use super::planes::{Sensors, check_axes};
use super::resolved::{DROPPED, HOLE, ON_TRIAL, OVERLAPPED, ROW, Resolved, Tiled, first_failure};
use super::track::{Outputs, Track, TrackExpand};
use crate::constants::{FIRST_CUT_HIT, MAX_PATH};
use crate::data::TILE;
use crate::data::columns::{NDF, column_step};
use crate::data::detector::FIRST_LAYER_SHELL;
use crate::data::hit::{Axes, PackedHit};
use crate::data::states::{States, Written};
use crate::{Config, DeviceCandidates, Status};

const FROM_SEED: u32 = 0;
const OUTWARD: u32 = 1;
const INWARD: u32 = 2;
const TO_BEAM: u32 = 3;

/// What the fit writes.
pub struct Fitting<F> {
    pub outcomes: Buffer<u32>,
    pub values: Buffer<F>,
    /// Empty unless the smoother follows.
    pub nodes: Buffer<F>,
}

impl<F: Float + Pod> Fitting<F> {
    pub fn new(
        engine: &Engine,
        roads: usize,
        resolved: &Resolved,
        config: &Config,
    ) -> Result<Self> {
        let columns = States::of(&config.states).columns().count();
        let slots = if config.smooths() { resolved.slots as usize } else { 0 };
        Ok(Self {
            outcomes: Buffer::uninit(engine, roads)?,
            values: Buffer::uninit(engine, column_step(roads) * columns)?,
            nodes: Buffer::uninit(
                engine,
                roads.next_multiple_of(TILE) * slots * SLOT_WORDS as usize,
            )?,
        })
    }
}

/// With `retraced`, it only makes the nodes anew, along the smoothed track of each road that has a 1
/// there. One that cannot be followed gets a 0.
pub fn fit_roads<F: Float + Pod>(
    engine: &Engine,
    input: &DeviceCandidates,
    resolved: &Resolved,
    config: &Config,
    params: &Buffer<F>,
    Fitting { outcomes, values, nodes }: &Fitting<F>,
    retraced: Option<&Buffer<u32>>,
) -> Result<()> {
    let (step, block) = (column_step(input.roads), engine.tuning().road_block);
    let states = States::of(&config.states);
    let is_tracker = resolved.is_tracker;
    let no_axes = || Buffer::from_vec(engine, vec![bytemuck::Zeroable::zeroed()]);
    let axes = input.axes.clone().map_or_else(no_axes, Ok)?;
    // SAFETY: hits without axes all read the one record of zeros. Slots are read only within a road that has no status. They hold rows of hits
    // and layers of the detector, as those hits do. Other lanes read hit 0, which may be
    // padding, and shell 0. The last vector of each output ends in its padding.
    unsafe {
        FitRoads {
            block_length: block as u32,
            road_count: input.roads as u32,
            slot_count: resolved.slots,
            column_step: step as u32,
            measured_parameters: config.measured_parameters(),
            nan_bits: f32::NAN.to_bits(),
            axes_step: input.axes.is_some().into(),
            retraces: retraced.is_some().into(),
            written: states.arg(),
            hits: input.hits.arg(),
            axes: axes.arg(),
            resolved: resolved.words.arg(),
            params: params.arg(),
            outcomes: retraced.unwrap_or(outcomes).arg(),
            values: values.arg(),
            nodes: nodes.arg(),
            model: Model {
                field_varies: is_tracker || config.field_polynomial.is_some(),
                is_tracker,
                is_vacuum: !config.material,
                smooths: config.smooths(),
            },
        }
        .launch::<F>(engine, input.roads.div_ceil(block));
    }
    Ok(())
}

/// What a pass has added up, and the first cut that the road has failed in any.
#[derive(CubeType)]
struct PassTotals<F: Float, N: Size> {
    chi2: Number<F, N>,
    hits: Words<N>,
    cut: Words<N>,
}

#[cube]
impl<F: Float, N: Size> PassTotals<F, N> {
    fn apply_cut(
        &mut self,
        value: Number<F, N>,
        limit: Number<F, N>,
        mask: Mask<N>,
        #[comptime] status: Status,
    ) {
        self.cut = first_failure::<N>(
            self.cut,
            mask.vec_and(lanes::not::<N>(limit.greater_than(value))),
            status,
        );
    }
}

#[cube]
impl<F: Float, N: Size> Track<F, N> {
    /// Takes the lanes of `takes_part` to the `entry` of `slot`, a hit or a shell without one, and through it.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    fn advance(
        &mut self,
        math: &Math,
        params: &[F],
        hits: &[Packed<PackedHit>],
        road_hits: &RoadHits,
        axes: &[Packed<Axes>],
        axes_step: u32,
        slot: u32,
        entry: Words<N>,
        takes_part: Mask<N>,
        is_outward: bool,
        is_retracing: bool,
        totals: &mut PassTotals<F, N>,
        #[comptime] model: Model,
    ) {
        let config = Params::<F>::rows(0u32);
        let shells = Shell::<F>::rows(SHELLS);
        let has_hit = takes_part.vec_and(entry.less_than(&words::<N>(HOLE)));
        let is_hole = takes_part.vec_and(entry.greater_equal(&words::<N>(HOLE)));
        let rows = select_many(has_hit, entry & words::<N>(ROW), words::<N>(0));
        let hit = road_hits.get::<F, N>(
            math,
            hits,
            rows,
            select_many(has_hit, words::<N>(slot), words::<N>(HOLE)),
        );
        let shell = select_many(
            has_hit,
            hit.layer + words::<N>(FIRST_LAYER_SHELL),
            entry - words::<N>(HOLE),
        );

        self.node.clear();
        let mut alpha = hit.alpha.copy();
        let mut x = hit.x.copy();
        let mut moves = lanes::ones::<N>(has_hit);
        let is_disk = if comptime![model.is_tracker] {
            of_shell::<F, N>(math, params, shells.is_disk, shell, takes_part).greater_than(0.0f64)
        } else {
            has_hit.vec_and(is_hole)
        };
        let mut sensor = Sensors::<F, N>::of_barrel(hit);
        if comptime![model.is_tracker] {
            sensor.gather(math, axes, rows * words::<N>(axes_step), is_disk);
            let (frame, plane) = self.aim_at(&mut sensor, hit);
            alpha = frame;
            x = plane;
        }
        if lanes::any::<N>(is_hole) {
            let position = of_shell::<F, N>(math, params, shells.position, shell, is_hole);
            let (crossing, reaches) = self.crossing(position);
            let is_cylinder = is_hole.vec_and(lanes::not::<N>(is_disk));
            alpha = is_hole.select(crossing, alpha);
            x = is_hole.select(position, x);
            moves |= lanes::ones::<N>(is_cylinder.vec_and(reaches));
            if comptime![model.is_tracker] {
                let (frame, plane, reaches) = self.disk_crossing(position);
                let is_missed_disk = is_hole.vec_and(is_disk);
                alpha = is_missed_disk.select(frame, alpha);
                x = is_missed_disk.select(plane, x);
                moves |= lanes::ones::<N>(is_missed_disk.vec_and(reaches));
            }
        }
        let moved = moves.greater_than(&words::<N>(0));
        // A barrel's pass starts on the plane where the last one ended. A tracker's does so only up to
        // rounding, which must not decide whether the field is read again.
        let steps = if comptime![model.is_tracker] {
            moved
        } else {
            moved.vec_and(alpha.not_equal(self.alpha).or(x.not_equal(self.x)))
        };
        if lanes::any::<N>(steps) {
            self.step_to_plane(math, params, alpha, x, steps, model);
        }

        // The path through a plane of constant x, over that through the sensor.
        let mut facing = x.constant(1.0f64);
        if comptime![model.is_tracker] {
            facing = is_disk.select(self.t.abs().at_least(comptime![1.0 / MAX_PATH]), facing);
        }
        if lanes::any::<N>(has_hit) {
            let is_used = if comptime![model.smooths] {
                let unused =
                    (entry & words::<N>(DROPPED)) | words::<N>(select(is_retracing, 1u32, 0u32));
                has_hit.vec_and(unused.equal(&words::<N>(0)))
            } else {
                has_hit
            };
            let (y, z) = (self.y.copy(), self.z.copy());
            let (s, t, q) = (self.s.copy(), self.t.copy(), self.q.copy());
            let added = if comptime![model.is_tracker] {
                let (chi2, of_sensor) = self.update_on_plane(&sensor, hit, has_hit, is_used);
                facing = has_hit.select(of_sensor, facing);
                chi2
            } else {
                self.update(hit, is_used)
            };
            let node = Node::<F>::rows(0u32);
            self.node.set(node.shift_y, self.y - y);
            self.node.set(node.shift_z, self.z - z);
            self.node.set(node.shift_s, self.s - s);
            self.node.set(node.shift_t, self.t - t);
            self.node.set(node.shift_q, self.q - q);
            totals.chi2 += added;
            totals.hits += lanes::ones::<N>(is_used);
            let is_cut = is_used.vec_and(totals.hits.greater_equal(&words::<N>(FIRST_CUT_HIT)));
            totals.apply_cut(
                added,
                param::<F, N>(math, params, config.hit_chi2_cut),
                is_cut,
                Status::HitChi2Cut,
            );
        }
        let crosses = moved.vec_and((entry & words::<N>(OVERLAPPED)).equal(&words::<N>(0)));
        let mut thickness = of_shell::<F, N>(math, params, shells.thickness, shell, crosses);
        let mut density = of_shell::<F, N>(math, params, shells.density, shell, crosses);
        if comptime![model.is_tracker] {
            let stretch = facing.recip().or_zero(crosses);
            thickness *= stretch;
            density *= stretch;
        }
        if comptime![!model.is_vacuum].runtime()
            && lanes::any::<N>((thickness + density).greater_than(0.0f64))
        {
            if is_outward {
                density = -density;
            }
            self.pass_material(math, params, thickness, density);
        }
        self.note_state();
    }

    /// Puts the lanes of `has_hit` on the smoothed track, which is in the `nodes` of `slot`.
    fn take_smoothed(&mut self, nodes: &[Vector<F, N>], at: Nodes, slot: u32, has_hit: Mask<N>) {
        let node = Node::<F>::rows(0u32);
        let y = has_hit.select(self.y.with(nodes[at.index::<N>(slot, NODE_WORDS)]), self.y);
        let z = has_hit.select(self.y.with(nodes[at.index::<N>(slot, NODE_WORDS + 1)]), self.z);
        let s = has_hit.select(self.y.with(nodes[at.index::<N>(slot, NODE_WORDS + 2)]), self.s);
        let t = has_hit.select(self.y.with(nodes[at.index::<N>(slot, NODE_WORDS + 3)]), self.t);
        let q = has_hit.select(self.y.with(nodes[at.index::<N>(slot, NODE_WORDS + 4)]), self.q);
        let (u, v) = (self.node.get(node.u) - (y - self.y), self.node.get(node.v) - (z - self.z));
        self.node.set(node.u, u);
        self.node.set(node.v, v);
        self.node.set(node.shift_y, y - self.y);
        self.node.set(node.shift_z, z - self.z);
        self.node.set(node.shift_s, s - self.s);
        self.node.set(node.shift_t, t - self.t);
        self.node.set(node.shift_q, q - self.q);
        self.y = y;
        self.z = z;
        self.s = s;
        self.t = t;
        self.q = q;
        self.reference_q = has_hit.select(q, self.reference_q);
        self.check_sine(s);
        self.note_state();
    }

    fn move_origin_to_beam(&mut self, math: &Math, params: &[F]) {
        let config = Params::<F>::rows(0u32);
        let (sin, cos) = self.alpha.sin_cos();
        let (x, y) = (
            param::<F, N>(math, params, config.beam_x),
            param::<F, N>(math, params, config.beam_y),
        );
        self.x -= x * cos + y * sin;
        self.y -= y * cos - x * sin;
    }
}

/// The hit in each lane's own `slot`, or the first of all in a lane that has failed.
#[cube]
fn hit_in<F: Float, N: Size>(
    math: &Math,
    hits: &[Packed<PackedHit>],
    road_hits: &RoadHits,
    resolved: &[u32],
    at: Tiled,
    slot: Words<N>,
    is_alive: Mask<N>,
) -> Hits<F, N> {
    let word = select_many(is_alive, at.slot_words::<N>(slot), words::<N>(0));
    let row = lanes::gather::<u32, N>(resolved, word) & words::<N>(ROW);
    let (row, slot) =
        (select_many(is_alive, row, words::<N>(0)), select_many(is_alive, slot, words::<N>(HOLE)));
    road_hits.get::<F, N>(math, hits, row, slot)
}

/// Reads the `resolved` roads, their `hits` with their `axes`, and the `params`. Writes each road's outcome to
/// `outcomes`, and its `written` states and χ² to the columns of `values`. For the smoother, it writes the `nodes`.
#[kernel]
fn fit_roads_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    slot_count: u32,
    column_step: u32,
    measured_parameters: u32,
    nan_bits: u32,
    axes_step: u32,
    retraces: u32,
    written: &Written,
    hits: &[Packed<PackedHit>],
    axes: &[Packed<Axes>],
    resolved: &[u32],
    params: &[F],
    outcomes: &mut [Words<N>],
    values: &mut [Vector<F, N>],
    nodes: &mut [Vector<F, N>],
    #[comptime] model: Model,
) {
    let bits = F::size_bits();
    if comptime![bits == 32 && !model.field_varies] {
        work.allow_registers(comptime![
            Tuning::FIT_REGISTERS[if model.smooths { 2 } else { usize::from(model.is_vacuum) }]
        ]);
    }
    let team = work.team();
    let (config, shells) = (Params::<F>::rows(0u32), Shell::<F>::rows(SHELLS));
    let none = words::<N>(0);
    let zero = math.splat::<F, N>(F::new(0.0f32));
    let mut road_hits = RoadHits::new::<N>();
    let is_retracing = comptime![model.smooths && !model.is_tracker].runtime() && retraces == 1;
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let (at, out) = (Tiled::new(first, slot_count), Outputs { first, column_step });
            let header = at.load_header::<N>(resolved);
            let is_valid = header.status.equal(&none);
            let slots =
                lanes::greatest::<N>(select_many(is_valid, header.last + words::<N>(1), none));
            let shells_inside = header.first_layer + words::<N>(FIRST_LAYER_SHELL);
            let ndf = header.hits + header.hits - header.strips - words::<N>(measured_parameters);

            let status = check_hits::<N>(
                math,
                hits,
                &mut road_hits,
                resolved,
                at,
                &header,
                slots,
                comptime![model.is_tracker],
            );
            let mut track = Track::<F, N>::blank(zero, status, model);
            if comptime![model.is_tracker] {
                track.fail(
                    check_axes::<N>(math, axes, resolved, at, &header, slots * axes_step),
                    Status::BadHit,
                );
            }
            let outcome = (first / lanes::count::<N>()) as usize;
            if is_retracing {
                track.fail(outcomes[outcome].equal(&none), Status::NotFinite);
            }
            track.seed(
                math,
                params,
                hit_in::<F, N>(math, hits, &road_hits, resolved, at, header.seed_inner, is_valid),
                hit_in::<F, N>(math, hits, &road_hits, resolved, at, header.seed_middle, is_valid),
                hit_in::<F, N>(math, hits, &road_hits, resolved, at, header.seed_outer, is_valid),
                header.hits,
                model,
            );

            let mut totals = PassTotals::<F, N> { chi2: zero, hits: none, cut: none };
            let mut overflows = words::<N>(0);
            for pass in
                select(is_retracing, INWARD, FROM_SEED)..select(is_retracing, TO_BEAM, TO_BEAM + 1)
            {
                track.reference_q = track.q.copy();
                totals.chi2 = zero;
                totals.hits = none;
                // On the way to the beam line, which is position 0, a barrel's positions are its
                // shells, and a tracker's are one more than the slots before its first hit.
                let before_first = if comptime![model.is_tracker] {
                    header.first + words::<N>(1)
                } else {
                    shells_inside
                };
                let steps = select(
                    pass == TO_BEAM,
                    lanes::greatest::<N>(select_many(is_valid, before_first, none)),
                    slots,
                );
                for step in 0..steps {
                    let position = select(pass == OUTWARD, step, steps - 1 - step);
                    let mut entry = words::<N>(HOLE | position);
                    let mut takes_part = lanes::ones::<N>(track.is_alive());
                    if pass != TO_BEAM {
                        let stored = at.load_slot::<N>(resolved, position);
                        entry = stored
                            + select_many(
                                stored.less_than(&words::<N>(HOLE)),
                                none,
                                words::<N>(FIRST_LAYER_SHELL),
                            );
                        let end = select_many(
                            words::<N>(pass).equal(&words::<N>(FROM_SEED)),
                            header.seed_inner,
                            words::<N>(slots),
                        );
                        takes_part &= lanes::ones::<N>(
                            header.spans(position).vec_and(words::<N>(position).less_than(&end)),
                        );
                        if comptime![model.smooths && !model.is_tracker].runtime() && pass != INWARD
                        {
                            let is_early = words::<N>(position).less_than(&header.seed_inner);
                            takes_part &= lanes::ones::<N>(lanes::not::<N>(
                                is_early.vec_and(header.trial.equal(&words::<N>(ON_TRIAL))),
                            ));
                        }
                    } else if position == 0 {
                        track.move_origin_to_beam(math, params);
                    } else if comptime![model.is_tracker] {
                        entry = at.load_slot::<N>(resolved, position - 1)
                            + words::<N>(FIRST_LAYER_SHELL);
                        takes_part &=
                            lanes::ones::<N>(words::<N>(position).less_than(&before_first));
                    } else {
                        let is_inside =
                            words::<N>(position).less_than(&shells_inside).vec_and(is_valid);
                        let matter = of_shell::<F, N>(
                            math,
                            params,
                            shells.thickness,
                            words::<N>(position),
                            is_inside,
                        ) + of_shell::<F, N>(
                            math,
                            params,
                            shells.density,
                            words::<N>(position),
                            is_inside,
                        );
                        takes_part &= lanes::ones::<N>(matter.greater_than(0.0f64));
                    }
                    let mask = takes_part.greater_than(&none);
                    if lanes::any::<N>(mask) {
                        track.advance(
                            math,
                            params,
                            hits,
                            &road_hits,
                            axes,
                            axes_step,
                            position,
                            entry,
                            mask,
                            pass == OUTWARD,
                            is_retracing,
                            &mut totals,
                            model,
                        );
                        if comptime![model.smooths].runtime() && pass == INWARD {
                            let has_hit = mask.vec_and(entry.less_than(&words::<N>(HOLE)));
                            if is_retracing && lanes::any::<N>(has_hit) {
                                track.take_smoothed(
                                    &*nodes,
                                    Nodes::new(first, slot_count),
                                    position,
                                    has_hit,
                                );
                            }
                            track.node.store(nodes, Nodes::new(first, slot_count), position);
                        }
                    }
                }

                if is_retracing {
                    break;
                }
                track.square_root();
                if pass == TO_BEAM {
                    track.alpha -= (track.alpha * comptime![1.0 / TAU] + 0.5f64).floor() * TAU;
                    overflows |=
                        lanes::ones::<N>(track.store_perigee(values, out, written.perigee));
                } else if pass != FROM_SEED {
                    track.check_positive(
                        param::<F, N>(math, params, config.measures_q).greater_than(0.0f64),
                    );
                }
                if pass != FROM_SEED {
                    let state = select(
                        pass == INWARD,
                        written.inner,
                        select(pass == OUTWARD, written.outer, written.beam),
                    );
                    overflows |= lanes::ones::<N>(track.store(values, out, state));
                }
                if pass == INWARD {
                    let (chi2, everywhere) = (totals.chi2.copy(), none.equal(&none));
                    values[out.vector::<N>(written.chi2) as usize] = chi2.lanes;
                    overflows |= lanes::ones::<N>(
                        chi2.abs_bits().greater_equal(&words::<N>(lanes::INFINITY_BITS)),
                    );
                    totals.apply_cut(
                        chi2 / zero.with(Vector::<F, N>::cast_from(max(ndf, words::<N>(1)))),
                        param::<F, N>(math, params, config.chi2_per_ndf_cut),
                        everywhere,
                        Status::Chi2Cut,
                    );
                    totals.apply_cut(
                        track.q.abs(),
                        param::<F, N>(math, params, config.qpt_cut),
                        everywhere,
                        Status::QptCut,
                    );
                } else if pass != TO_BEAM {
                    track.reset(comptime![model.is_tracker]);
                }
            }

            track.fail(overflows.greater_than(&none), Status::NotFinite);
            let is_fitted = track.is_alive();
            outcomes[outcome] = if is_retracing {
                lanes::ones::<N>(is_fitted)
            } else {
                select_many(is_fitted, totals.cut | NDF.pack_lanes::<N>(ndf), track.status)
            };
            if !is_retracing && lanes::any::<N>(lanes::not::<N>(is_fitted)) {
                // WGSL refuses a NaN that it can see, so the bits come from outside.
                let nan = Vector::<F, N>::cast_from(lanes::from_bits::<N>(words::<N>(nan_bits)));
                for column in 0..written.count {
                    let index = out.vector::<N>(column) as usize;
                    values[index] = select_many(is_fitted, values[index], nan);
                }
            }
        }
        block = work.next_unshared(block);
    }
}
