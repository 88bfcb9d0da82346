//! The sums over the neighbours of listed targets, within several radii at once.
//!
//! It is the general form of [`sums`](super::sums), and gives the same bits where that applies. The
//! candidates of a vector of targets are listed once. Each radius, from the largest down, sums the
//! list, and keeps those that the next may need.

use hitcube_core::prelude::*;
use hitcube_primitives::KeyValue;

use super::cells::{Cells, RUNS};
use super::layouts::{Cell, Points, Run, gather_points};
use super::members::Members;
use super::sums::{cell_of, last_of_span, offset_of};
use crate::Config;
use crate::config::MAX_RADII;
use crate::data::device::Targets;
use crate::field::FieldSet;
use crate::kernels::moments::{
    Moments, SUMS, Weighting, WeightingLaunch, squared_length, weight_of,
};
use crate::kernels::real::Real;
use crate::kernels::summary::{Positions, SPREAD_SUMS, Spread, Summary, Sums};

/// The candidates that are listed at a time.
const LIST: u32 = 256;
/// The numbers that each radius keeps between lists.
const STATE: usize = 2 * SUMS + SPREAD_SUMS;

/// One radius. Squares are in the coordinates' unit.
#[record]
pub struct Ball<F> {
    /// The greatest squared distance of a neighbour.
    pub limit: F,
    pub inv_area: F,
}

/// `radii` rise, and the last is the grid's.
pub fn sum_within_radii<F: Real>(
    points: &Buffer<[F::Stored; 4]>,
    cells: &Cells,
    members: &Members,
    targets: &Targets,
    radii: &[f64],
    config: &Config,
) -> Result<Sums<F>> {
    let (engine, largest) = (points.engine(), radii[radii.len() - 1]);
    let (len, block) = (targets.positions.len(), engine.tuning().neighbour_block);
    let positions = Positions::of_pairs(&members.list);
    let sums = Sums::new(len, radii.len(), config, positions)?;
    let balls = radii.iter().flat_map(|&radius| {
        let Ball { limit, inv_area } = F::ball(radius, largest);
        [limit, inv_area]
    });
    let balls = Buffer::from_vec(engine, balls.collect())?;
    // SAFETY: the list holds places of `points`, and the runs hold its entries. Blocks start on
    // whole vectors, and the last vector ends in the padding of a column.
    unsafe {
        SumWithinRadii::<F> {
            weighting: WeightingLaunch::of(config.weight),
            summary: sums.layout(config, targets.are_queries),
            block_length: block as u32,
            len: len as u32,
            cell_count: cells.count,
            radii: radii.len() as u32,
            unit: F::rounded(largest / F::reach(largest)),
            balls: balls.arg(),
            points: points.arg(),
            members: members.list.arg(),
            cells: cells.cells.arg(),
            runs: cells.runs.arg(),
            counts: sums.counts.arg(),
            sums: sums.values.arg(),
            weighted: config.weight != crate::Weight::Constant,
            has_copies: cells.may_have_piles,
            has_spread: config.field_set().meets(FieldSet::SPREAD),
        }
        .launch::<F::Coordinate>(engine, len.div_ceil(block));
    }
    Ok(sums)
}

/// Reads the `points` of the `members` in the `runs` around each of `cells`. Writes each target's
/// `counts` and `sums` for each of the `balls`.
#[kernel]
fn sum_within_radii_kernel<F: Float + LaunchArg, C: Numeric, N: Size>(
    work: &Work,
    math: &Math,
    weighting: &Weighting,
    summary: &Summary,
    block_length: u32,
    len: u32,
    cell_count: u32,
    radii: u32,
    unit: F,
    balls: &[F],
    points: &[Points<C>],
    members: &[Packed<KeyValue>],
    cells: &[Packed<Cell>],
    runs: &[Packed<Run>],
    counts: &mut [Words<N>],
    sums: &mut [Vector<F, N>],
    #[comptime] weighted: bool,
    #[comptime] has_copies: bool,
    #[comptime] has_spread: bool,
) {
    let has_weights = comptime![weighted || has_copies];
    work.allow_registers(comptime![hitcube_core::Tuning::SUM_REGISTERS[1]]);
    let (team, ball) = (work.team(), Ball::<F>::rows(0u32));
    let zero = math.splat::<F, N>(F::new(0.0f32));
    let mut list = lanes::local::<u32>(LIST as usize);
    let mut states = lanes::local::<Vector<F, N>>(comptime![MAX_RADII * STATE]);
    // For each radius, the sites that were added, and then their copies.
    let mut tallies = lanes::local::<Words<N>>(comptime![MAX_RADII * 2]);
    let mut block = work.first();
    while block < work.items {
        let targets = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(targets.start + team.first_row::<N>(), targets.end, team.stride::<N>())
        {
            let mut place = words::<N>(0);
            #[unroll]
            for lane in 0..N::value() {
                place.insert(
                    lane,
                    KeyValue::load(members, min(first + lane as u32, targets.end - 1)).key,
                );
            }
            let own = gather_points::<C, N>(points, place);
            let (mut moments, mut spread) = (Moments::<F, N>::new(math), Spread::<F, N>::new(math));
            for scale in 0..radii as usize {
                moments.save(&mut states, scale * STATE);
                spread.save(&mut states, scale * STATE + 2 * SUMS);
                tallies[2 * scale] = words::<N>(0);
                tallies[2 * scale + 1] = words::<N>(0);
            }
            let end = lanes::greatest::<N>(place) + 1;
            let mut done = place.extract(0usize);
            while done < end {
                let cell = cell_of(cells, cell_count, done);
                let last = last_of_span(cells, cell, end);
                let is_later = place.greater_equal(&words::<N>(Cell::load(cells, last + 1).first));
                let in_span =
                    place.greater_equal(&words::<N>(done)).vec_and(lanes::not::<N>(is_later));
                let mut run = 0u32;
                let mut from = 0u32;
                let mut to = 0u32;
                while (run < RUNS) | (from < to) {
                    let mut listed = 0u32;
                    while (listed < LIST) & ((run < RUNS) | (from < to)) {
                        if from >= to {
                            from = Run::load(runs, cell * RUNS + run).start;
                            to = Run::load(runs, last * RUNS + run).end;
                            run += 1;
                        }
                        while (from < to) & (listed < LIST) {
                            list[listed as usize] = from;
                            listed += 1;
                            from += 1;
                        }
                    }
                    let mut left = radii;
                    while (left > 0) & (listed > 0) {
                        left -= 1;
                        let scale = left as usize;
                        let reach_of = math.splat::<F, N>(ball.limit.get(balls, left));
                        let reach = in_span.select(reach_of, zero - 1.0f32);
                        let next = math.splat::<F, N>(ball.limit.get(balls, max(left, 1) - 1));
                        let next_reach = in_span.select(next, zero - 1.0f32);
                        let inv_area = math.splat::<F, N>(ball.inv_area.get(balls, left));
                        moments.restore(&states, scale * STATE, tallies[2 * scale]);
                        spread.restore(&states, scale * STATE + 2 * SUMS);
                        let mut count = tallies[2 * scale + 1];
                        let mut kept = 0u32;
                        let mut start = 0u32;
                        while start < listed {
                            let stop = min(listed, start + moments.free_slots(in_span));
                            for entry in start..stop {
                                let member = list[entry as usize];
                                let site = KeyValue::load(members, member);
                                let offset = offset_of::<F, C, N>(math, points, site.key, &own);
                                let squared = squared_length::<F, N>(&offset);
                                let near = squared.less_equal(reach);
                                let copies = if comptime![has_copies] {
                                    count +=
                                        select_many(near, words::<N>(site.value), words::<N>(0));
                                    math.splat::<F, N>(F::cast_from(site.value))
                                } else {
                                    zero.constant(1.0f64)
                                };
                                if comptime![weighted] {
                                    let share = squared.or_zero(near) * inv_area;
                                    let weight = weight_of::<F, N>(math, weighting, share);
                                    moments.add_weighted(&offset, near, copies * weight);
                                } else if comptime![has_copies] {
                                    moments.add_weighted(&offset, near, copies);
                                } else {
                                    moments.add_unweighted(&offset, near);
                                }
                                if comptime![has_spread] {
                                    spread.add(&offset, squared, near, copies);
                                }
                                list[kept as usize] = member;
                                let is_kept = lanes::any::<N>(squared.less_equal(next_reach));
                                kept += u32::cast_from(is_kept);
                            }
                            moments.flush_full_lanes();
                            start = stop;
                        }
                        moments.save(&mut states, scale * STATE);
                        spread.save(&mut states, scale * STATE + 2 * SUMS);
                        tallies[2 * scale] = moments.count;
                        tallies[2 * scale + 1] =
                            if comptime![has_copies] { count } else { moments.count };
                        listed = kept;
                    }
                }
                done = lanes::least::<N>(select_many(is_later, place, words::<N>(end)));
            }
            for scale in 0..radii {
                let state = scale as usize * STATE;
                moments.restore(&states, state, tallies[2 * scale as usize]);
                counts[summary.count_at::<N>(scale, first)] = tallies[2 * scale as usize + 1];
                let tensor = moments.tensor(math, summary.about_centroid != 0, has_weights);
                let inv_area = math.splat::<F, N>(ball.inv_area.get(balls, scale));
                summary.store_tensor::<F, N>(sums, scale, first, &tensor, inv_area, zero);
                if comptime![has_spread] {
                    spread.restore(&states, state + 2 * SUMS);
                    let own_weight = if comptime![weighted] {
                        weight_of::<F, N>(math, weighting, zero)
                    } else {
                        zero + 1.0f32
                    };
                    let (total, step) =
                        (moments.total(math, has_weights), math.splat::<F, N>(unit));
                    summary.store_spread::<F, N>(
                        sums, scale, first, &moments, &spread, total, own_weight, step,
                    );
                }
            }
        }
        block = work.next_unshared(block);
    }
}
