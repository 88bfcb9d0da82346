//! The free hits of each layer, in a grid whose cells suit their number.

use std::f32::consts::TAU;
use std::ops::{Range, RangeInclusive};

use super::helix::{ln, square, turns};
use super::{Outcome, Work};
use crate::Event;
use crate::constants::{CELLS_PER_HIT, MAX_HALF_WIDTH, MIN_BEND, MIN_COLUMNS, ROW_HEIGHT};
use crate::layout::{Layer, Layout};

/// A hit, with the origin on the beam line.
#[derive(Debug, Clone, Copy)]
pub struct Hit {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub r: f32,
    /// The bend of a track from the origin at the hit.
    pub bend: f32,
    pub layer: usize,
    /// Its position in its event.
    pub row: usize,
}

impl Hit {
    pub fn new(event: Event<'_>, row: usize, layout: &Layout) -> Self {
        let (x, y, z) =
            (event.x()[row] - layout.beam[0], event.y()[row] - layout.beam[1], event.z()[row]);
        let r = (square(x) + square(y)).max(1e-6).sqrt();
        let [along, outward] = layout.field(r, z);
        Self {
            x,
            y,
            z,
            r,
            bend: (along - z * outward).max(MIN_BEND),
            layer: event.sensor()[row] as usize,
            row,
        }
    }
}

/// A hit's *place* is its position in `hits`. Every tie is broken by it.
pub struct Index {
    /// In the order of layer, cell, z, x, y and row.
    pub hits: Vec<Hit>,
    /// One for each layer.
    pub grids: Vec<Grid>,
}

impl Index {
    pub fn new(free: &[Hit], layout: &Layout, work: &Work) -> Outcome<Self> {
        let mut by_layer = vec![Vec::new(); layout.layers.len()];
        free.iter().for_each(|hit| by_layer[hit.layer].push(*hit));
        let mut index = Self { hits: Vec::new(), grids: Vec::new() };
        for (layer, hits) in layout.layers.iter().zip(by_layer) {
            let mut grid = Grid::for_hits(layer, hits.len());
            let mut cells = vec![Vec::new(); grid.rows * grid.columns];
            hits.into_iter().for_each(|hit| cells[grid.cell_of(layer, &hit)].push(hit));
            for mut cell in cells {
                // The kernels sort a cell by comparing each of its hits with all.
                cell.iter().try_for_each(|_| work.look_at(cell.len()))?;
                let key = |hit: &Hit| (hit.z, hit.x, hit.y, hit.row);
                cell.sort_by(|one, other| {
                    key(one).partial_cmp(&key(other)).expect("hits are finite")
                });
                grid.starts.push(index.hits.len());
                index.hits.extend(cell);
            }
            grid.starts.push(index.hits.len());
            grid.densities = (0..grid.rows).map(|row| grid.density_around(layer, row)).collect();
            index.grids.push(grid);
        }
        Ok(index)
    }
}

/// A layer's cells: rows along the layer, and columns of azimuth.
pub struct Grid {
    rows: usize,
    columns: usize,
    /// Where the first row starts along the layer.
    low: f32,
    rows_per_cm: f32,
    /// The first place of each cell, row by row, and then the end of the last.
    starts: Vec<usize>,
    /// The log of the hits per cm² around each row.
    densities: Vec<f32>,
}

impl Grid {
    /// The shape that suits `count` hits. It has no cells yet.
    fn for_hits(layer: &Layer, count: usize) -> Self {
        let (low, length) = (layer.low, layer.high - layer.low);
        let around = layer.either(layer.position, low + length * 0.5) * TAU;
        let spacing = (around * length / (count + 1) as f32).sqrt();
        let rows =
            ((length / (spacing * ROW_HEIGHT)) as usize).clamp(1, count / MIN_COLUMNS as usize + 1);
        let columns = (CELLS_PER_HIT as usize * (count + 1) / rows).max(MIN_COLUMNS as usize);
        Self {
            rows,
            columns,
            low,
            rows_per_cm: rows as f32 / length,
            starts: Vec::new(),
            densities: Vec::new(),
        }
    }

    fn row_at(&self, along: f32) -> usize {
        (((along - self.low) * self.rows_per_cm) as usize).min(self.rows - 1)
    }

    fn cell_of(&self, layer: &Layer, hit: &Hit) -> usize {
        let column = ((turns(hit.x, hit.y) * self.columns as f32) as usize).min(self.columns - 1);
        self.row_at(layer.either(hit.z, hit.r)) * self.columns + column
    }

    /// That of a row and its two neighbours, with one hit more than they have.
    fn density_around(&self, layer: &Layer, row: usize) -> f32 {
        let (low, high) = (row.saturating_sub(1), (row + 2).min(self.rows));
        let hits = self.starts[high * self.columns] - self.starts[low * self.columns];
        let middle = (low + high) as f32 * 0.5 / self.rows_per_cm + self.low;
        let area = (high - low) as f32 * layer.either(layer.position, middle) * TAU;
        ln((hits + 1) as f32 * self.rows_per_cm / area)
    }

    /// The log of the free hits per cm² at a position `along` the layer.
    pub fn density(&self, along: f32) -> f32 {
        self.densities[self.row_at(along)]
    }

    /// The places of all its hits.
    pub fn places(&self) -> Range<usize> {
        self.starts[0]..self.starts[self.rows * self.columns]
    }

    /// The cells from `low` to `high` along the layer, within `angle` of the azimuth of `x` and `y`.
    pub fn window(&self, x: f32, y: f32, angle: f32, low: f32, high: f32) -> Window<'_> {
        let half = if angle > 0.0 { (angle * (1.0 / TAU)).min(MAX_HALF_WIDTH) } else { 0.0 };
        // One more turn keeps the columns positive.
        let middle = turns(x, y) + 1.0;
        let column = |turns: f32| (turns * self.columns as f32) as usize;
        let (first_row, first) = (self.row_at(low), column(middle - half).min(2 * self.columns));
        let last = column(middle + half).clamp(first, first + self.columns - 1);
        Window {
            grid: self,
            rows: first_row..=self.row_at(high).max(first_row),
            columns: first..=last,
        }
    }
}

/// Some cells of a grid. Its columns wrap around.
pub struct Window<'a> {
    grid: &'a Grid,
    rows: RangeInclusive<usize>,
    columns: RangeInclusive<usize>,
}

impl Window<'_> {
    /// The places of its hits. Looking at them is charged to `work`.
    pub fn places(&self, work: &Work) -> Outcome<Vec<usize>> {
        let (Grid { columns, starts, .. }, mut places) = (self.grid, Vec::new());
        for row in self.rows.clone() {
            for cell in self.columns.clone().map(|column| row * columns + column % columns) {
                places.extend(starts[cell]..starts[cell + 1]);
            }
        }
        work.look_at(places.len()).map(|()| places)
    }
}
