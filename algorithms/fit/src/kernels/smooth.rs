//! The smoother, and the choice of outliers (Frühwirth, NIM A 262 (1987) 444).
//!
//! One filter runs inwards over the nodes, and one outwards. Together, and without a slot's own hit,
//! they give its unbiased residual. With the hit they give the smoothed state.

use bytemuck::Pod;
use hitcube_core::prelude::*;
use hitcube_primitives::{exclusive_scan, reduce};

use super::information::{Information, NEXT, RIGHT, S, Y, Z};
use super::nodes::{NODE_WORDS, Node, Nodes, OneNode};
use super::resolved::{DROPPED, HOLE, HeaderLanes, ON_TRIAL, ROW, Resolved, TRIED, Tiled};
use crate::Config;
use crate::data::columns::{NDF, StateColumns};
use crate::data::residuals::{OUTLIER, RESIDUAL_COLUMNS, ResidualColumns, SMOOTHED_STATE};

/// A row for each hit of each road whose hits exist.
#[derive(Debug, Clone)]
pub struct Smoothed<F> {
    pub starts: Buffer<u32>,
    pub marks: Buffer<u32>,
    pub values: Buffer<F>,
    /// 1 for each road that the next round must smooth.
    pub unsettled: Buffer<u32>,
}

impl<F: Float + Pod> Smoothed<F> {
    pub fn new(engine: &Engine, roads: usize, resolved: &Resolved) -> Result<Self> {
        let (counts, unsettled) = (Buffer::uninit(engine, roads)?, Buffer::uninit(engine, roads)?);
        let block = engine.tuning().road_block;
        // SAFETY: there is a header for each road, and the last vectors end in the padding.
        unsafe {
            CountHits {
                block_length: block as u32,
                road_count: roads as u32,
                slot_count: resolved.slots,
                resolved: resolved.words.arg(),
                counts: counts.arg(),
                unsettled: unsettled.arg(),
            }
            .launch(engine, roads.div_ceil(block));
        }
        let (rows, starts) = (reduce(&counts)?.sum as usize, exclusive_scan(&counts)?);
        let (marks, values) =
            (Buffer::uninit(engine, rows)?, Buffer::uninit(engine, rows * RESIDUAL_COLUMNS)?);
        Ok(Self { starts, marks, values, unsettled })
    }

    /// Smooths the roads that have been fitted anew, and drops the worst hit of each if it is past
    /// the `limit`. It says whether any road must be fitted again. Without a limit, the fitted roads stay unsettled.
    pub fn round(
        &self,
        resolved: &Resolved,
        outcomes: &Buffer<u32>,
        nodes: &Buffer<F>,
        config: &Config,
        limit: Option<f64>,
    ) -> Result<bool> {
        let (engine, roads) = (outcomes.engine(), outcomes.len());
        let block = engine.tuning().road_block;
        // SAFETY: the fit has written the nodes of every slot that a fitted road spans. A road has
        // as many hits in its slots as it has rows.
        unsafe {
            SmoothRoads {
                block_length: block as u32,
                road_count: roads as u32,
                slot_count: resolved.slots,
                row_count: self.marks.len() as u32,
                nan_bits: f32::NAN.to_bits(),
                measures_q: (config.bz != 0.0).into(),
                drops_hits: limit.is_some().into(),
                limit: limit.map_or(f32::MAX, |limit| limit as f32),
                resolved: resolved.words.arg(),
                outcomes: outcomes.arg(),
                nodes: nodes.arg(),
                starts: self.starts.arg(),
                marks: self.marks.arg(),
                values: self.values.arg(),
                unsettled: self.unsettled.arg(),
            }
            .launch::<F>(engine, roads.div_ceil(block));
        }
        Ok(limit.is_some() && reduce(&self.unsettled)?.greatest > 0)
    }
}

/// Reads the `resolved` roads. Writes the `counts` of their hits, and makes each `unsettled`.
#[kernel]
fn count_hits_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    road_count: u32,
    slot_count: u32,
    resolved: &[u32],
    counts: &mut [Words<N>],
    unsettled: &mut [Words<N>],
) {
    let (team, none) = (work.team(), words::<N>(0));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let header = Tiled::new(first, slot_count).load_header::<N>(resolved);
            let vector = (first / lanes::count::<N>()) as usize;
            counts[vector] = select_many(header.status.equal(&none), header.hits, none);
            unsettled[vector] = words::<N>(1);
        }
        block = work.next_unshared(block);
    }
}

/// The index of an element of the triangle that a slot keeps.
#[cube]
fn kept<N: Size>(at: Nodes, slot: u32, row: usize, column: usize) -> usize {
    at.index::<N>(slot, NODE_WORDS + ((row - S) * 6 + column - S) as u32)
}

/// The column of an [`Information`] that has a state's parameter.
#[cube]
fn column_of(parameter: usize) -> usize {
    S + (parameter + 3) % 5
}

/// The row of results that is being made.
#[derive(CubeType)]
struct Row<F: Float, N: Size> {
    values: Box<[Vector<F, N>]>,
    nan: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Row<F, N> {
    fn set(&mut self, field: Field<F, F>, value: Number<F, N>) {
        self.values[field.index(0u32) as usize] = value.lanes;
    }

    /// `solved` has the positions from the other hits, in the lanes where they are `enough`.
    fn set_residuals(&mut self, solved: &Information<F, N>, node: &OneNode<F, N>, enough: Mask<N>) {
        let (it, own, nan) =
            (Node::<F>::rows(0u32), ResidualColumns::<F>::rows(0u32), self.nan.copy());
        let (y, z) = (solved.get(Y, RIGHT), solved.get(Z, RIGHT));
        let (a, b, d) = (solved.get(Y, Y), solved.get(Y, Z), solved.get(Z, Z));
        let (u_y, u_z) = (node.get(it.u_y), node.get(it.u_z));
        let (v_y, v_z) = (node.get(it.v_y), node.get(it.v_z));
        let u = node.get(it.u) - (u_y * y + u_z * z);
        let v = node.get(it.v) - (v_y * y + v_z * z);
        let sigma_u = ((u_y * a).square() + (u_y * b + u_z * d).square() + node.get(it.uu)).sqrt();
        let sigma_v = ((v_y * a).square() + (v_y * b + v_z * d).square() + node.get(it.vv)).sqrt();
        let has_v = enough.vec_and(node.get(it.measures_v).greater_than(0.0f64));
        self.set(own.residual_y, enough.select(u, nan));
        self.set(own.residual_z, has_v.select(v, nan));
        self.set(own.sigma_residual_y, enough.select(sigma_u, nan));
        self.set(own.sigma_residual_z, has_v.select(sigma_v, nan));
        self.set(own.pull_y, enough.select(u / sigma_u, nan));
        self.set(own.pull_z, has_v.select(v / sigma_v, nan));
    }

    /// `solved` has the whole deviation.
    fn set_state(&mut self, solved: &Information<F, N>, node: &OneNode<F, N>, measures_q: u32) {
        let (it, state) = (Node::<F>::rows(0u32), StateColumns::<F>::rows(SMOOTHED_STATE as u32));
        self.set(state.alpha, node.get(it.alpha));
        self.set(state.x, node.get(it.x));
        self.set(state.y, node.get(it.y) + solved.get(column_of(0usize), RIGHT));
        self.set(state.z, node.get(it.z) + solved.get(column_of(1usize), RIGHT));
        self.set(state.snp, node.get(it.s) + solved.get(column_of(2usize), RIGHT));
        self.set(state.tgl, node.get(it.t) + solved.get(column_of(3usize), RIGHT));
        self.set(state.qpt, node.get(it.q) + solved.get(column_of(4usize), RIGHT));
        let mut element = state.c0.index(0u32) as usize;
        for row in 0..5usize {
            for column in 0..row + 1 {
                self.values[element] = solved.covariance(column_of(row), column_of(column)).lanes;
                element += 1;
            }
        }
        if measures_q == 0 {
            self.set(state.c14, self.nan.constant(0.0f64));
        }
    }
}

/// Gives the lanes of `drops` a seed of their first, middle and last hit that is left.
#[cube]
fn choose_seed<N: Size>(
    header: &mut HeaderLanes<N>,
    resolved: &[u32],
    at: Tiled,
    slots: u32,
    drops: Mask<N>,
) {
    let (none, middle) = (words::<N>(0), header.hits >> words::<N>(1));
    let mut rank = words::<N>(0);
    for slot in 0..slots {
        let flags = at.load_slot::<N>(resolved, slot) & words::<N>(HOLE | DROPPED);
        let (is_left, here) =
            (drops.vec_and(header.spans(slot)).vec_and(flags.equal(&none)), words::<N>(slot));
        header.seed_inner =
            select_many(is_left.vec_and(rank.equal(&none)), here, header.seed_inner);
        header.seed_middle =
            select_many(is_left.vec_and(rank.equal(&middle)), here, header.seed_middle);
        header.seed_outer = select_many(is_left, here, header.seed_outer);
        rank += lanes::ones::<N>(is_left);
    }
}

/// Reads the `nodes` and `outcomes` of the roads that are `unsettled`. Writes their rows, from their
/// `starts`, to `marks` and `values`. A road that drops a hit, or starts or ends its trial, has that noted in `resolved`, and stays
/// `unsettled`.
#[kernel]
fn smooth_roads_kernel<F: Float, N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    slot_count: u32,
    row_count: u32,
    nan_bits: u32,
    measures_q: u32,
    drops_hits: u32,
    limit: f32,
    resolved: &mut [u32],
    outcomes: &[Words<N>],
    nodes: &mut [Vector<F, N>],
    starts: &[u32],
    marks: &mut [u32],
    values: &mut [F],
    unsettled: &mut [Words<N>],
) {
    let (team, none, one) = (work.team(), words::<N>(0), words::<N>(1));
    let zero = math.splat::<F, N>(F::new(0.0f32));
    // WGSL refuses a NaN that it can see, so the bits come from outside.
    let nan = zero.with(Vector::<F, N>::cast_from(lanes::from_bits::<N>(words::<N>(nan_bits))));
    let mut row = Row::<F, N> { values: lanes::local::<Vector<F, N>>(RESIDUAL_COLUMNS), nan };
    let mut node = OneNode::<F, N>::new(zero, true);
    let mut filter = Information::<F, N>::new(zero);
    let mut both = Information::<F, N>::new(zero);
    let mut spare = Information::<F, N>::new(zero);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let vector = (first / lanes::count::<N>()) as usize;
            let (at, place) = (Tiled::new(first, slot_count), Nodes::new(first, slot_count));
            let mut header = at.load_header::<N>(&*resolved);
            let is_due = header.status.equal(&none).vec_and(unsettled[vector].equal(&one));
            let ndf = NDF.get_lanes::<N>(outcomes[vector]);
            let is_fitted = is_due.vec_and(ndf.greater_than(&none));
            let slots = lanes::greatest::<N>(select_many(is_due, header.last + one, none));

            for back in 0..slots {
                let slot = slots - 1 - back;
                if lanes::any::<N>(is_fitted.vec_and(header.spans(slot))) {
                    node.load(&*nodes, place, slot);
                    spare.copy_from(&filter);
                    filter.step(&spare, &node, true);
                    filter.restart(header.last.equal(&words::<N>(slot)));
                    for line in S..RIGHT {
                        for column in S..RIGHT + 1 {
                            nodes[kept::<N>(place, slot, line, column)] =
                                filter.get(line, column).lanes;
                        }
                    }
                    let flags = at.load_slot::<N>(&*resolved, slot) & words::<N>(HOLE | DROPPED);
                    filter.measure(&node, flags.equal(&none));
                }
            }

            let mut next_row = lanes::gather::<u32, N>(starts, lanes::rows::<N>(first, rows.end));
            let mut worst = math.splat::<F, N>(F::cast_from(limit));
            let mut worst_slot = words::<N>(HOLE);
            let mut worst_coordinates = words::<N>(0);
            for slot in 0..slots {
                let entry = at.load_slot::<N>(&*resolved, slot);
                let is_hit =
                    is_due.vec_and(header.spans(slot)).vec_and(entry.less_than(&words::<N>(HOLE)));
                let is_used = (entry & words::<N>(HOLE | DROPPED)).equal(&none);
                if lanes::any::<N>(is_fitted.vec_and(header.spans(slot))) {
                    node.load(&*nodes, place, slot);
                    filter.clear(header.first.equal(&words::<N>(slot)));
                    if lanes::any::<N>(is_hit) {
                        both.copy_from(&filter);
                        for line in S..RIGHT {
                            for column in line..RIGHT + 1 {
                                both.set(
                                    NEXT,
                                    column,
                                    zero.with(nodes[kept::<N>(place, slot, line, column)]),
                                );
                            }
                            both.absorb(line);
                        }
                        let measures_v = node.get(Node::<F>::rows(0u32).measures_v);
                        let coordinates = one + lanes::ones::<N>(measures_v.greater_than(0.0f64));
                        spare.solve(&both, Y);
                        let enough = ndf.greater_equal(&coordinates).or(lanes::not::<N>(is_used));
                        row.set_residuals(&spare, &node, enough);
                        spare.copy_from(&both);
                        let chi2 = spare.measure(&node, is_hit);
                        row.set(ResidualColumns::<F>::rows(0u32).chi2, chi2);
                        both.measure(&node, is_used);
                        spare.solve(&both, S);
                        row.set_state(&spare, &node, measures_q);
                        let smoothed_y =
                            StateColumns::<F>::rows(SMOOTHED_STATE as u32).y.index(0u32);
                        for parameter in 0..5u32 {
                            nodes[place.index::<N>(slot, NODE_WORDS + parameter)] =
                                row.values[(smoothed_y + parameter) as usize];
                        }

                        let is_worse = is_hit.vec_and(is_used).vec_and(chi2.greater_than(worst));
                        worst = is_worse.select(chi2, worst);
                        worst_slot = select_many(is_worse, words::<N>(slot), worst_slot);
                        worst_coordinates = select_many(is_worse, coordinates, worst_coordinates);
                    }
                    filter.measure(&node, is_used);
                    spare.copy_from(&filter);
                    filter.step(&spare, &node, false);
                }
                let mark = (entry & words::<N>(ROW))
                    | OUTLIER.pack_lanes::<N>(lanes::ones::<N>(lanes::not::<N>(is_used)));
                let has_row = lanes::ones::<N>(is_hit);
                for lane in 0..lanes::filled::<N>(first, rows.end) {
                    if has_row.extract_dynamic(lane) == 1 {
                        let to = next_row.extract_dynamic(lane);
                        marks[to as usize] = mark.extract_dynamic(lane);
                        for column in 0..RESIDUAL_COLUMNS {
                            let value = select_many(is_fitted, row.values[column], nan.lanes);
                            values[column * row_count as usize + to as usize] =
                                value.extract_dynamic(lane);
                        }
                    }
                }
                next_row += has_row;
            }

            let drops = is_fitted
                .vec_and(worst_slot.not_equal(&words::<N>(HOLE)))
                .vec_and(header.hits.greater_than(&words::<N>(3)))
                .vec_and(ndf.greater_than(&worst_coordinates));
            let has_failed =
                is_due.vec_and(ndf.equal(&none)).vec_and(words::<N>(drops_hits).equal(&one));
            let starts_trial = has_failed
                .vec_and(header.trial.equal(&none))
                .vec_and(header.hits.greater_than(&words::<N>(3)));
            let ends_trial = is_due.vec_and(header.trial.equal(&words::<N>(ON_TRIAL)));
            let changes = drops.or(starts_trial).or(ends_trial);
            unsettled[vector] = lanes::ones::<N>(
                changes.or(is_fitted.vec_and(words::<N>(drops_hits).equal(&none))),
            );
            if lanes::any::<N>(changes) {
                header.trial = select_many(
                    starts_trial,
                    words::<N>(ON_TRIAL),
                    select_many(ends_trial, words::<N>(TRIED), header.trial),
                );
                let word = at.slot_words::<N>(select_many(drops, worst_slot, none));
                let entry = lanes::gather::<u32, N>(&*resolved, word);
                let marked = select_many(drops, entry | words::<N>(DROPPED), entry);
                lanes::scatter::<u32, N>(resolved, word, marked);
                header.hits -= lanes::ones::<N>(drops);
                header.strips -= lanes::ones::<N>(drops.vec_and(worst_coordinates.equal(&one)));
                choose_seed::<N>(&mut header, &*resolved, at, slots, drops);
                at.update_header::<N>(resolved, &header);
            }
        }
        block = work.next_unshared(block);
    }
}
