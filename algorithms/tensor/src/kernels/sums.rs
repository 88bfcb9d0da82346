//! The sums over each point's neighbours, and the tensor that they give.
//!
//! Each lane has a point of its own, and all lanes try the same candidate. A lane adds its
//! neighbours in the order of their places and zero for all else, so its sums are the same
//! to the bit whatever points share its vector.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::cells::{Cell, RUNS, Run};
use super::moments::{Moments, Weighing, WeighingLaunch};
use super::{Cells, Real, splat};
use crate::{Centre, Config, DeviceCloud, Weight};

/// The points of a work item for each lane of a team: few, since a crowded place is slow.
const ROUNDS: usize = 32;
/// The cells along x, after the first, whose points are summed together.
const MAX_SPAN: u32 = 2;

/// For each place.
pub struct Sums<F> {
    pub neighbours: Buffer<u32>,
    /// The tensor's six components in squared radii, in columns like the upload's.
    pub tensors: Buffer<F>,
}

pub fn sum_neighbours<F: Real>(
    input: &DeviceCloud,
    points: &Buffer<F::Stored>,
    cells: &Cells,
    config: &Config,
) -> Result<Sums<F>> {
    let engine = points.engine();
    let len = input.fragment.len();
    let block =
        if engine.team_width() == 1 { ROUNDS * engine.lanes() } else { engine.team_width() };
    let sums = Sums {
        neighbours: Buffer::uninit(engine, len)?,
        tensors: Buffer::uninit(engine, 6 * input.column)?,
    };
    let area = F::reach(input.fragment.grid.radius).powi(2);
    let (power, reach, [first, second, third]) =
        config.weight.spline().map_or((0, 0.0, [0.0; 3]), |it| (it.power, it.reach, it.factors));
    let weighing = WeighingLaunch::new(
        power,
        reach,
        first,
        second,
        third,
        u32::from(config.weight == Weight::InverseSquare),
    );
    // SAFETY: cells and runs hold places up to `len`. Blocks start on whole vectors, and
    // the last vector ends in the padding of a buffer or a column.
    unsafe {
        launch_with_lanes!(
            engine,
            len.div_ceil(block),
            sum_neighbours_kernel::<F, F::Coordinate>(
                engine.math(),
                weighing,
                block as u32,
                len as u32,
                input.column as u32,
                cells.count,
                u32::from(config.centre == Centre::Centroid),
                F::rounded(area * F::STRETCH),
                F::rounded(1.0 / area),
                points.arg(),
                cells.cells.arg(),
                cells.runs.arg(),
                sums.neighbours.arg(),
                sums.tensors.arg(),
                config.weight != Weight::Constant,
            )
        );
    }
    Ok(sums)
}

/// The last cell that starts at or before `place`.
#[cube]
fn cell_of(cells: &[Cell], count: u32, place: u32) -> u32 {
    let mut low = 0u32;
    let mut high = count;
    while low + 1 < high {
        let middle = (low + high) / 2;
        let starts_later = cells[middle as usize].extract(0usize) > place;
        low = select(starts_later, low, middle);
        high = select(starts_later, middle, high);
    }
    low
}

/// The last cell that is summed together with `first`: they share a row, are close along
/// it, and start before `end`.
#[cube]
fn last_of_span(cells: &[Cell], first: u32, end: u32) -> u32 {
    let own = cells[first as usize];
    let mut last = first;
    #[unroll]
    for ahead in 1..comptime![MAX_SPAN + 1] {
        let next = cells[(first + ahead) as usize];
        let is_close = (next.extract(2usize) == own.extract(2usize))
            & (next.extract(1usize) <= own.extract(1usize) + MAX_SPAN);
        last += u32::cast_from(is_close & (next.extract(0usize) < end));
    }
    last
}

#[cube(launch_unchecked)]
fn sum_neighbours_kernel<F: Float + LaunchArg, C: Numeric, N: Size>(
    work: &Work,
    math: &Math,
    weighing: &Weighing,
    block_length: u32,
    len: u32,
    column: u32,
    cell_count: u32,
    about_centroid: u32,
    limit: F,
    per_area: F,
    points: &[C],
    cells: &[Cell],
    runs: &[Run],
    neighbours: &mut [Words<N>],
    tensors: &mut [Vector<F, N>],
    #[comptime] weighted: bool,
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        let mut cell = cell_of(cells, cell_count, places.start + team.first_row::<N>());
        for first in
            range_stepped(places.start + team.first_row::<N>(), places.end, team.stride::<N>())
        {
            let end = min(first + lanes::count::<N>(), places.end);
            let place = lanes::rows::<N>(first, places.end);
            let at = place * words::<N>(3);
            let own_x = lanes::gather::<C, N>(points, at);
            let own_y = lanes::gather::<C, N>(points, at + words::<N>(1));
            let own_z = lanes::gather::<C, N>(points, at + words::<N>(2));
            let mut moments = Moments::<F, N>::new();
            let mut done = first;
            while done < end {
                while cells[cell as usize + 1].extract(0usize) <= done {
                    cell += 1;
                }
                let last = last_of_span(cells, cell, end);
                let span_end = cells[last as usize + 1].extract(0usize);
                let in_span = place
                    .greater_equal(&words::<N>(done))
                    .vec_and(place.less_than(&words::<N>(span_end)));
                let reach =
                    select_many(in_span, Vector::<F, N>::new(limit), splat::<F, N>(-1.0f32));
                let mut room = moments.room(in_span);
                for run in 0..RUNS {
                    let mut from = runs[(cell * RUNS + run) as usize].extract(0usize);
                    let to = runs[(last * RUNS + run) as usize].extract(1usize);
                    while from < to {
                        let stop = min(to, from + room);
                        for other in from as usize..stop as usize {
                            let dx = Vector::<F, N>::cast_from(
                                Vector::<C, N>::new(points[3 * other]) - own_x,
                            );
                            let dy = Vector::<F, N>::cast_from(
                                Vector::<C, N>::new(points[3 * other + 1]) - own_y,
                            );
                            let dz = Vector::<F, N>::cast_from(
                                Vector::<C, N>::new(points[3 * other + 2]) - own_z,
                            );
                            moments.add(math, weighing, (dx, dy, dz), reach, per_area, weighted);
                        }
                        room -= stop - from;
                        if room == 0 {
                            moments.bank_full_lanes();
                            room = moments.room(in_span);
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
            for component in 0..6usize {
                tensors[(vector + column / lanes::count::<N>() * component as u32) as usize] =
                    math.scale::<F, N>(tensor[component], per_area);
            }
        }
        block = work.next(block);
    }
}
