//! The sums over each point's neighbours, and the tensor that they give.
//!
//! Each lane has a point of its own, and all lanes try the same candidate. A lane adds its
//! neighbours in the order of their places and zero for all else, so its sums are the same
//! to the bit whatever points share its vector.

use hitcube_core::prelude::*;

use super::cells::{Cells, RUNS};
use super::layouts::{Cell, Points, Run, gather_points, load_point};
use super::sort::Order;
use crate::data::gridded::GridCloud;
use crate::kernels::moments::{
    COMPONENTS, Moments, Weighting, WeightingLaunch, squared_length, weight_of,
};
use crate::kernels::real::Real;
use crate::kernels::summary::{Positions, Sums};
use crate::{Centre, Config, Weight};

/// The cells along x, after the first, whose points are summed together.
const MAX_SPAN: u32 = 2;

/// The quickest case: one radius, every point both a target and a site, and only the tensor.
pub fn sum_neighbours<F: Real>(
    input: &GridCloud,
    order: &Order,
    points: &Buffer<[F::Stored; 4]>,
    cells: &Cells,
    config: &Config,
) -> Result<Sums<F>> {
    let (engine, len, radius) = (points.engine(), input.region.len(), input.region.grid.radius);
    let (block, ball) = (engine.tuning().neighbour_block, F::ball(radius, radius));
    let sums = Sums::new(len, 1, config, Positions::of_pairs(&order.pairs))?;
    // SAFETY: cells and runs hold places up to `len`. Blocks start on whole vectors, and
    // the last vector ends in the padding of a buffer or a column.
    unsafe {
        SumNeighbours::<F> {
            weighting: WeightingLaunch::of(config.weight),
            block_length: block as u32,
            len: len as u32,
            stride: sums.stride as u32,
            cell_count: cells.count,
            about_centroid: u32::from(config.centre == Centre::Centroid),
            limit: ball.limit,
            inv_area: ball.inv_area,
            points: points.arg(),
            cells: cells.cells.arg(),
            runs: cells.runs.arg(),
            neighbours: sums.counts.arg(),
            tensors: sums.values.arg(),
            weighted: config.weight != Weight::Constant,
        }
        .launch::<F::Coordinate>(engine, len.div_ceil(block));
    }
    Ok(sums)
}

/// The last cell that starts at or before `place`.
#[cube]
pub fn cell_of(cells: &[Packed<Cell>], count: u32, place: u32) -> u32 {
    let mut low = 0u32;
    let mut high = count;
    while low + 1 < high {
        let middle = (low + high) / 2;
        let starts_later = Cell::load(cells, middle).first > place;
        low = select(starts_later, low, middle);
        high = select(starts_later, middle, high);
    }
    low
}

/// The last cell that is summed together with `first`: they share a row, are close along
/// it, and start before `end`.
#[cube]
pub fn last_of_span(cells: &[Packed<Cell>], first: u32, end: u32) -> u32 {
    let own = Cell::load(cells, first);
    let mut last = first;
    #[unroll]
    for ahead in 1..comptime![MAX_SPAN + 1] {
        let next = Cell::load(cells, first + ahead);
        let is_close = (next.row == own.row) & (next.x <= own.x + MAX_SPAN);
        last += u32::cast_from(is_close & (next.first < end));
    }
    last
}

/// The offset from each lane's `own` point to the one at `place`.
#[cube]
pub fn offset_of<F: Float, C: Numeric, N: Size>(
    math: &Math,
    points: &[Points<C>],
    place: u32,
    own: &Sequence<Vector<C, N>>,
) -> Sequence<Number<F, N>> {
    let candidate = load_point::<C, N>(points, place);
    let mut offset = Sequence::<Number<F, N>>::new();
    #[unroll]
    for axis in 0..3usize {
        offset.push(math.number::<F, N>(Vector::<F, N>::cast_from(candidate[axis] - own[axis])));
    }
    offset
}

/// Reads the `points` in the `runs` around each of `cells`. Writes each place's number of
/// `neighbours`, and the columns of `tensors`.
#[kernel]
fn sum_neighbours_kernel<F: Float + LaunchArg, C: Numeric, N: Size>(
    work: &Work,
    math: &Math,
    weighting: &Weighting,
    block_length: u32,
    len: u32,
    stride: u32,
    cell_count: u32,
    about_centroid: u32,
    limit: F,
    inv_area: F,
    points: &[Points<C>],
    cells: &[Packed<Cell>],
    runs: &[Packed<Run>],
    neighbours: &mut [Words<N>],
    tensors: &mut [Vector<F, N>],
    #[comptime] weighted: bool,
) {
    work.allow_registers(comptime![hitcube_core::Tuning::SUM_REGISTERS[0]]);
    let team = work.team();
    let scale = math.splat::<F, N>(inv_area);
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        let mut cell = cell_of(cells, cell_count, places.start + team.first_row::<N>());
        for first in
            range_stepped(places.start + team.first_row::<N>(), places.end, team.stride::<N>())
        {
            let end = min(first + lanes::count::<N>(), places.end);
            let place = lanes::rows::<N>(first, places.end);
            let own = gather_points::<C, N>(points, place);
            let mut moments = Moments::<F, N>::new(math);
            let mut done = first;
            while done < end {
                while Cell::load(cells, cell + 1).first <= done {
                    cell += 1;
                }
                let last = last_of_span(cells, cell, end);
                let span_end = Cell::load(cells, last + 1).first;
                let in_span = place
                    .greater_equal(&words::<N>(done))
                    .vec_and(place.less_than(&words::<N>(span_end)));
                let reach =
                    in_span.select(math.splat::<F, N>(limit), scale.constant(comptime![-1.0f64]));
                let mut free_slots = moments.free_slots(in_span);
                for run in 0..RUNS {
                    let mut from = Run::load(runs, cell * RUNS + run).start;
                    let to = Run::load(runs, last * RUNS + run).end;
                    while from < to {
                        let stop = min(to, from + free_slots);
                        for other in from..stop {
                            let offset = offset_of::<F, C, N>(math, points, other, &own);
                            let squared = squared_length::<F, N>(&offset);
                            let near = squared.less_equal(reach);
                            if comptime![weighted] {
                                let weight = weight_of::<F, N>(
                                    math,
                                    weighting,
                                    squared.or_zero(near) * scale,
                                );
                                moments.add_weighted(&offset, near, weight);
                            } else {
                                moments.add_unweighted(&offset, near);
                            }
                        }
                        free_slots -= stop - from;
                        if free_slots == 0 {
                            moments.flush_full_lanes();
                            free_slots = moments.free_slots(in_span);
                        }
                        from = stop;
                    }
                }
                done = span_end;
            }
            let vector = first / lanes::count::<N>();
            let tensor = moments.tensor(math, about_centroid != 0, weighted);
            neighbours[vector as usize] = moments.count;
            #[unroll]
            for component in 0..comptime![COMPONENTS.len()] {
                tensors[(vector + stride / lanes::count::<N>() * component as u32) as usize] =
                    (tensor.get(component) * scale).lanes;
            }
        }
        block = work.next_unshared(block);
    }
}
