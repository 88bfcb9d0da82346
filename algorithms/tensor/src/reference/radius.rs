//! The search by radius.

use std::collections::HashMap;

use super::fields::{Neighbourhood, Recipe};
use super::sums::{Sums, squared_length, weight_of};
use super::{Arithmetic, Number, Task, number};
use crate::grid::{Grid, is_finite};
use crate::kernels::grid::PILE;
use crate::{Features, Weight};

/// A cell's z, y and x, and the row of a point in it.
type Entry = ([f64; 3], usize);
/// A point's coordinates, and how many points it stands for.
type Site = ([f64; 3], u32);

fn by_cell(points: &[[f64; 3]], grid: Grid) -> Vec<Entry> {
    let finite = points.iter().enumerate().filter(|(_, point)| is_finite(point));
    let mut order: Vec<Entry> = finite
        .map(|(row, point)| ([2, 1, 0].map(|axis| grid.cell(point[axis], axis)), row))
        .collect();
    order.sort_unstable_by(|a, b| a.partial_cmp(b).expect("cells are finite"));
    order
}

/// How many points each of `order` stands for. The first of a pile stands for all.
fn copies(cloud: &[[f64; 3]], grid: Grid, order: &[Entry]) -> Vec<u32> {
    let mut copies = Vec::with_capacity(order.len());
    let key = |entry: &Entry| {
        [0, 1, 2].map(|axis| (grid.steps(cloud[entry.1][axis], axis) + 0.0).to_bits())
    };
    for cell in order.chunk_by(|a, b| a.0 == b.0) {
        if cell.len() < PILE as usize {
            copies.resize(copies.len() + cell.len(), 1);
            continue;
        }
        let mut piles = HashMap::<_, u32>::new();
        cell.iter().for_each(|entry| *piles.entry(key(entry)).or_default() += 1);
        piles.retain(|_, size| *size >= PILE);
        copies
            .extend(cell.iter().map(|entry| piles.get_mut(&key(entry)).map_or(1, std::mem::take)));
    }
    copies
}

pub fn search<F: Number>(
    task: &Task,
    grid: Grid,
    arithmetic: &Arithmetic,
    features: &mut Features,
) {
    let (cloud, targets, config) = (task.cloud, task.targets(), task.config);
    let coordinates = |point: &[f64; 3]| match arithmetic.is_exact {
        true => *point,
        false => [0, 1, 2].map(|axis| grid.steps(point[axis], axis)),
    };
    let order = by_cell(cloud, grid);
    let (cells, sites): (Vec<[f64; 3]>, Vec<Site>) =
        (order.iter().zip(copies(cloud, grid, &order)))
            .filter(|&(_, copies)| copies > 0)
            .map(|(&(cell, row), copies)| (cell, (coordinates(&cloud[row]), copies)))
            .unzip();
    let order = task.queries.map_or(order, |queries| by_cell(queries, grid));

    let recipe = Recipe::new(task, arithmetic, Some(grid));
    let (empty, width, mut row) = (Sums::<F>::new(config), config.field_set().width(), Vec::new());
    // With `min_radius`, the one radius bears on every scale.
    let shared = features.scales().count() / task.radii.len();
    let balls: Vec<[F; 2]> = arithmetic.balls.iter().map(|ball| ball.map(number)).collect();
    let mut cursors = [0; 9];
    for cell in order.chunk_by(|a, b| a.0 == b.0) {
        let [z, y, x] = cell[0].0;
        let runs: [&[Site]; 9] = std::array::from_fn(|run| {
            let (dz, dy) = ((run / 3) as f64 - 1.0, (run % 3) as f64 - 1.0);
            // Cells are compared by their differences, which stay right where a cell's
            // number is too large to have 1 added.
            let offset = |at: usize| cells.get(at).map(|[oz, oy, ox]| [oz - z, oy - y, ox - x]);
            while offset(cursors[run]).is_some_and(|offset| offset < [dz, dy, -1.0]) {
                cursors[run] += 1;
            }
            let length = (cursors[run]..)
                .take_while(|&at| offset(at).is_some_and(|offset| offset <= [dz, dy, 1.0]))
                .count();
            &sites[cursors[run]..][..length]
        });
        for &(_, own) in cell {
            for (ball, (&radius, &[limit, inv_area])) in task.radii.iter().zip(&balls).enumerate() {
                let sums = sum_within(
                    empty.clone(),
                    coordinates(&targets[own]),
                    &runs,
                    [limit, inv_area],
                    config.weight,
                );
                let (area, unit) = (number(radius.powi(2)), number(arithmetic.unit));
                row.clear();
                recipe.push_row(
                    &mut row,
                    own,
                    &Neighbourhood { sums: &sums, inv_area, area, unit },
                );
                for scale in ball * shared..(ball + 1) * shared {
                    let output = features.scale_mut(scale);
                    if sums.count > output.neighbours[own] {
                        output.neighbours[own] = sums.count;
                        output.values.store(own * width, &row);
                    }
                }
            }
        }
    }
}

fn sum_within<F: Number>(
    mut sums: Sums<F>,
    own: [f64; 3],
    runs: &[&[Site]],
    [limit, inv_area]: [F; 2],
    weight: Weight,
) -> Sums<F> {
    for run in runs {
        for &(other, copies) in *run {
            let offset: [F; 3] = std::array::from_fn(|axis| number(other[axis] - own[axis]));
            let squared = squared_length(offset);
            if squared <= limit {
                let each = if weight == Weight::Constant {
                    F::one()
                } else {
                    weight_of(weight, squared * inv_area)
                };
                sums.add(
                    offset,
                    if copies == 1 { each } else { number::<F>(copies) * each },
                    copies,
                );
                sums.close_full_batch();
            }
        }
    }
    sums
}
