//! The sums over each point's neighbours, and the tensor that they give.
//!
//! Each lane has a point of its own, and all lanes try the same candidate. A lane adds its
//! neighbours in the order of their places and zero for all else, so its sums are the same
//! to the bit whatever points share its vector.

use hitcube_core::prelude::*;

use super::cells::{Cells, RUNS};
use super::layouts::{Cell, Points, Run, gather_points, load_point};
use super::moments::{COMPONENTS, Moments, Weighting, WeightingLaunch};
use super::real::Real;
use crate::{Centre, Config, DeviceCloud, Weight};

/// The cells along x, after the first, whose points are summed together.
const MAX_SPAN: u32 = 2;

/// For each place.
pub struct Sums<F> {
    pub neighbours: Buffer<u32>,
    /// The tensor's six components in squared radii, in columns like the upload's.
    pub tensors: Buffer<F>,
}

pub fn sum_neighbours<F: Real>(
    engine: &Engine,
    input: &DeviceCloud,
    points: &Buffer<[F::Stored; 4]>,
    cells: &Cells,
    config: &Config,
) -> Result<Sums<F>> {
    let len = input.fragment.len();
    let block = engine.tuning().neighbour_block;
    let sums = Sums {
        neighbours: Buffer::uninit(engine, len)?,
        tensors: Buffer::uninit(engine, COMPONENTS.len() * input.stride)?,
    };
    let area = F::reach(input.fragment.grid.radius).powi(2);
    let (power, reach, [first, second, third]) =
        config.weight.spline().map_or((0, 0.0, [0.0; 3]), |it| (it.power, it.reach, it.factors));
    let weighting = WeightingLaunch {
        power,
        reach,
        first,
        second,
        third,
        is_inverse: u32::from(config.weight == Weight::InverseSquare),
    };
    // SAFETY: cells and runs hold places up to `len`. Blocks start on whole vectors, and
    // the last vector ends in the padding of a buffer or a column.
    unsafe {
        SumNeighbours::<F> {
            weighting,
            block_length: block as u32,
            len: len as u32,
            stride: input.stride as u32,
            cell_count: cells.count,
            about_centroid: u32::from(config.centre == Centre::Centroid),
            limit: F::rounded(area * F::STRETCH),
            inv_area: F::rounded(1.0 / area),
            points: points.arg(),
            cells: cells.cells.arg(),
            runs: cells.runs.arg(),
            neighbours: sums.neighbours.arg(),
            tensors: sums.tensors.arg(),
            weighted: config.weight != Weight::Constant,
        }
        .launch::<F::Coordinate>(engine, len.div_ceil(block));
    }
    Ok(sums)
}

/// The last cell that starts at or before `place`.
#[cube]
fn cell_of(cells: &[Packed<Cell>], count: u32, place: u32) -> u32 {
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
fn last_of_span(cells: &[Packed<Cell>], first: u32, end: u32) -> u32 {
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
                            let candidate = load_point::<C, N>(points, other);
                            let mut offset = Sequence::<Number<F, N>>::new();
                            #[unroll]
                            for axis in 0..3usize {
                                let difference = candidate[axis] - own[axis];
                                offset.push(
                                    math.number::<F, N>(Vector::<F, N>::cast_from(difference)),
                                );
                            }
                            moments.add(math, weighting, &offset, reach, scale, weighted);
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
