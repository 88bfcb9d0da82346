//! Cutting a cloud into the fragments of a search by radius, so that each fits a device.
//!
//! Cuts run between cells. A fragment owns the points of a box of cells, and borrows a
//! halo of one cell around it, which holds every neighbour of those.

use std::sync::Arc;

use hitcube_core::host::{parts, side_by_side};
use hitcube_core::{Engine, Error, Result};

use crate::grid::{Bounds, CELL_STEPS, Grid, is_finite};

/// The cells between a fragment's own and the edge of its keys: one of halo, and an
/// empty one, so that every point has cells all around it.
pub(crate) const MARGIN: u32 = 2;

/// The most cells along one axis of a fragment. Within it, its steps are exact in `f64`.
const MAX_SIDE: f64 = (1u32 << 24) as f64;
/// The most rows of cells in a fragment, whose numbers are 32-bit keys.
const MAX_ROWS: f64 = u32::MAX as f64;
/// The most cuts that are made because a cloud is too wide for its radius.
const MAX_CUTS_FOR_SPREAD: usize = 4096;
const MAX_SLABS: usize = 16;
const CUT_SAMPLES: usize = 4096;

/// A box of cells with its halo.
#[derive(Debug, Clone)]
pub struct Region {
    pub(crate) grid: Grid,
    pub(crate) cloud_len: usize,
    /// Whether the cloud has points that are in no fragment, since they are not finite.
    pub(crate) cloud_has_gaps: bool,
    /// The rising rows of its own points and then those of its halo, or nothing if it is
    /// the whole cloud. A cell is all own or all halo, so its points keep the cloud's
    /// order, which is the order of the sums.
    pub(crate) rows: Option<Arc<Vec<u32>>>,
    pub(crate) owned: usize,
    /// The first and last cell of its own points on each axis.
    cells: [[f64; 2]; 3],
}

/// What one thread finds of one slab.
#[derive(Default)]
struct Slab {
    own: Vec<u32>,
    halo: Vec<u32>,
    bounds: Bounds,
}

fn cells_of(grid: Grid, bounds: Bounds) -> [[f64; 2]; 3] {
    let ends = |axis| [bounds.low, bounds.high].map(|end| grid.cell(end[axis], axis));
    [0, 1, 2].map(|axis| if bounds.low[axis] <= bounds.high[axis] { ends(axis) } else { [0.0; 2] })
}

impl Region {
    fn whole(engine: &Engine, cloud: &[[f64; 3]], grid: Grid) -> Self {
        let bounds_of = |rows: std::ops::Range<usize>| {
            let finite = cloud[rows].iter().filter(|point| is_finite(point));
            finite.fold((0, Bounds::default()), |(count, bounds), point| {
                (count + 1, bounds.with(point))
            })
        };
        let found = side_by_side(parts(engine, cloud.len()), bounds_of);
        let owned: usize = found.iter().map(|part| part.0).sum();
        let cloud_has_gaps = owned < cloud.len();
        let finite = || {
            Arc::new(
                (0..cloud.len() as u32).filter(|&row| is_finite(&cloud[row as usize])).collect(),
            )
        };
        let cells =
            cells_of(grid, found.iter().map(|part| part.1).fold(Bounds::default(), Bounds::joined));
        Self {
            grid,
            cloud_len: cloud.len(),
            cloud_has_gaps,
            rows: cloud_has_gaps.then(finite),
            owned,
            cells,
        }
    }

    /// All of a cloud that is not on the host, and has `len` points within `bounds`.
    pub(crate) fn of_bounds(len: usize, bounds: Bounds, radius: f64) -> Result<Self> {
        let grid = Grid::new(&[bounds.low], radius);
        let cells = cells_of(grid, bounds);
        let whole =
            Self { grid, cloud_len: len, cloud_has_gaps: false, rows: None, owned: len, cells };
        let reason = || {
            format!(
                "its points are too far apart to be one fragment at a radius of {radius:e}; cut it, or run it from the host"
            )
        };
        whole.has_keys().then_some(whole).ok_or_else(|| Error::input("the cloud", reason()))
    }

    /// Its points, with the halo.
    pub(crate) fn len(&self) -> usize {
        self.rows.as_ref().map_or(self.owned, |rows| rows.len())
    }

    /// The first of its own points, and the first of its halo, whose row is at least `row`.
    pub(crate) fn positions_from(&self, row: usize) -> [usize; 2] {
        let Some(rows) = &self.rows else { return [row.min(self.owned), self.owned] };
        let before = |rows: &[u32]| rows.partition_point(|&other| (other as usize) < row);
        [before(&rows[..self.owned]), self.owned + before(&rows[self.owned..])]
    }

    /// The row in the cloud of the point at `position`.
    #[inline]
    pub(crate) fn row(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position] as usize)
    }

    /// The first cell of its own points.
    pub(crate) fn corner(&self) -> [f64; 3] {
        self.cells.map(|[first, _]| first)
    }

    /// Its cells along each axis, with [`MARGIN`] on either side.
    pub(crate) fn sides(&self) -> [f64; 3] {
        self.cells.map(|[first, last]| last - first + f64::from(1 + 2 * MARGIN))
    }

    fn has_keys(&self) -> bool {
        let [x, y, z] = self.sides();
        x.max(y).max(z) <= MAX_SIDE && y * z <= MAX_ROWS
    }

    /// About `count` slabs of equally many points, or nothing if all are in one cell.
    pub(crate) fn slabs(
        &self,
        engine: &Engine,
        cloud: &[[f64; 3]],
        count: usize,
    ) -> Option<Vec<Self>> {
        let sides = self.sides();
        let axis = (0..3).max_by(|&a, &b| sides[a].total_cmp(&sides[b]))?;
        let [first, last] = self.cells[axis];
        let sampled = (0..self.owned).step_by(self.owned.div_ceil(CUT_SAMPLES).max(1));
        let mut cells: Vec<f64> =
            sampled.map(|at| self.grid.cell(cloud[self.row(at)][axis], axis)).collect();
        cells.sort_by(f64::total_cmp);
        let after_first = (first + 1.0).max(first.next_up());
        (first < last).then(|| {
            let mut starts: Vec<f64> =
                (1..count).map(|slab| cells[slab * cells.len() / count].max(after_first)).collect();
            starts.dedup();
            self.cut(engine, cloud, axis, &starts)
        })
    }

    /// Cuts across `axis` before each of the rising cells `starts`.
    fn cut(&self, engine: &Engine, cloud: &[[f64; 3]], axis: usize, starts: &[f64]) -> Vec<Self> {
        let borders =
            [f64::NEG_INFINITY].into_iter().chain(starts.iter().map(|start| start * CELL_STEPS));
        let borders: Vec<f64> = borders.chain([f64::INFINITY]).collect();
        let sort_out = |positions: std::ops::Range<usize>| {
            let mut slabs: Vec<Slab> = borders[1..].iter().map(|_| Slab::default()).collect();
            let mut slab = 0;
            for position in positions {
                let row = self.row(position);
                let steps = self.grid.steps(cloud[row][axis], axis);
                // Neighbours in a file are mostly neighbours in space.
                if !(borders[slab]..borders[slab + 1]).contains(&steps) {
                    slab = borders.partition_point(|&border| border <= steps) - 1;
                }
                let Slab { own, halo, bounds } = &mut slabs[slab];
                if position < self.owned {
                    own.push(row as u32);
                    *bounds = bounds.with(&cloud[row]);
                } else {
                    halo.push(row as u32);
                }
                if steps - borders[slab] < CELL_STEPS {
                    slabs[slab - 1].halo.push(row as u32);
                }
                if borders[slab + 1] - steps <= CELL_STEPS {
                    slabs[slab + 1].halo.push(row as u32);
                }
            }
            slabs
        };
        let found = side_by_side(parts(engine, self.len()), sort_out);
        let slabs = (0..=starts.len()).map(|slab| {
            self.joined(cloud, &found.iter().map(|part| &part[slab]).collect::<Vec<_>>())
        });
        slabs.filter(|slab| slab.owned > 0).collect()
    }

    /// The fragment of a slab's `pieces`. Of their halo it keeps what touches its own cells.
    fn joined(&self, cloud: &[[f64; 3]], pieces: &[&Slab]) -> Self {
        let cells = cells_of(
            self.grid,
            pieces.iter().map(|piece| piece.bounds).fold(Bounds::default(), Bounds::joined),
        );
        let touches = |row: &u32| {
            cells.iter().enumerate().all(|(axis, [first, last])| {
                let cell = self.grid.cell(cloud[*row as usize][axis], axis);
                first - cell <= 1.0 && cell - last <= 1.0
            })
        };
        let mut halo: Vec<u32> =
            pieces.iter().flat_map(|piece| piece.halo.iter().copied()).filter(touches).collect();
        halo.sort_unstable();
        let lists: Vec<&[u32]> =
            pieces.iter().map(|piece| &piece.own[..]).chain([&halo[..]]).collect();
        let rows = lists.concat();
        Self { owned: rows.len() - halo.len(), rows: Some(Arc::new(rows)), cells, ..*self }
    }
}

/// Fragments that own about `budget` points each at most, unless a single cell has more.
/// There is at least one.
pub(crate) fn plan(
    engine: &Engine,
    cloud: &[[f64; 3]],
    grid: Grid,
    budget: usize,
) -> Result<Vec<Region>> {
    if cloud.len() > u32::MAX as usize {
        return Err(Error::input(
            "the cloud",
            format!("it has more than {} points, which is the limit", u32::MAX),
        ));
    }
    let (mut waiting, mut ready) = (vec![Region::whole(engine, cloud, grid)], Vec::new());
    let mut cuts_for_spread = 0;
    while let Some(fragment) = waiting.pop() {
        if !fragment.has_keys() {
            cuts_for_spread += 1;
            if cuts_for_spread > MAX_CUTS_FOR_SPREAD {
                let reason = format!(
                    "its points are so far apart, for a radius of {:e}, that it needs more than \
                     {MAX_CUTS_FOR_SPREAD} fragments, which is the limit; choose a larger radius",
                    grid.radius
                );
                return Err(Error::input("the cloud", reason));
            }
            let sides = fragment.sides();
            let axis = if sides[0] > MAX_SIDE { 0 } else { 1 + usize::from(sides[2] > sides[1]) };
            let [first, last] = fragment.cells[axis];
            let middle = first.midpoint(last).ceil().max(first.next_up());
            waiting.extend(fragment.cut(engine, cloud, axis, &[middle]));
        } else if fragment.owned > budget
            // Cuts come from a sample, so slabs are aimed a little short of the budget.
            && let Some(slabs) = fragment.slabs(engine, cloud, (fragment.owned + fragment.owned / 8).div_ceil(budget).min(MAX_SLABS))
        {
            waiting.extend(slabs);
        } else {
            ready.push(fragment);
        }
    }
    Ok(ready)
}
