//! Cutting a cloud into fragments that fit a device.
//!
//! Cuts run between cells. A fragment owns the points of a box of cells, and borrows a
//! halo of one cell around it, which holds every neighbour of those.

use hitcube_core::{Error, Result};

use crate::grid::{Grid, is_finite};

/// The most cells along one axis of a fragment. Within it, its steps are exact in `f64`.
const MAX_SIDE: f64 = (1u32 << 24) as f64;
/// The most rows of cells in a fragment, whose numbers are 32-bit keys.
const MAX_ROWS: f64 = u32::MAX as f64;
/// The most cuts that are made because a cloud is too wide for its radius.
const MAX_CUTS_FOR_SPREAD: usize = 4096;
const MAX_SLABS: usize = 16;
const CUT_SAMPLES: usize = 4096;

/// A part of a cloud that goes through the device at once.
#[derive(Debug, Clone)]
pub struct Fragment {
    pub(crate) grid: Grid,
    pub(crate) cloud_len: usize,
    /// The rows of its own points and then of its halo, or nothing if it is the whole cloud.
    pub(crate) rows: Option<Vec<u32>>,
    pub(crate) owned: usize,
    /// The first and last cell of its own points on each axis.
    cells: [[f64; 2]; 3],
}

/// The least and greatest coordinates of `points`. NaN is passed over.
pub(crate) fn bounds<'a>(points: impl Iterator<Item = &'a [f64; 3]>) -> ([f64; 3], [f64; 3]) {
    points.fold(([f64::INFINITY; 3], [f64::NEG_INFINITY; 3]), |(low, high), point| {
        (
            [0, 1, 2].map(|axis| if point[axis] < low[axis] { point[axis] } else { low[axis] }),
            [0, 1, 2].map(|axis| if point[axis] > high[axis] { point[axis] } else { high[axis] }),
        )
    })
}

impl Fragment {
    fn new(cloud: &[[f64; 3]], grid: Grid, rows: Option<Vec<u32>>, owned: usize) -> Self {
        let (low, high) = match &rows {
            None => bounds(cloud.iter()),
            Some(rows) => bounds(rows[..owned].iter().map(|&row| &cloud[row as usize])),
        };
        let cells = [0, 1, 2].map(|axis| {
            if owned == 0 { [0.0; 2] } else { [low, high].map(|end| grid.cell(end[axis], axis)) }
        });
        Self { grid, cloud_len: cloud.len(), rows, owned, cells }
    }

    /// Its points, with the halo.
    pub(crate) fn len(&self) -> usize {
        self.rows.as_ref().map_or(self.owned, Vec::len)
    }

    /// The row in the cloud of the point at `position`.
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

    fn longest_axis(&self) -> usize {
        let sides = self.sides();
        [2, 1, 0].into_iter().max_by(|&a, &b| sides[a].total_cmp(&sides[b])).unwrap_or(0)
    }

    /// About `count` slabs of equally many points, or nothing if all are in one cell.
    pub(crate) fn slabs(&self, cloud: &[[f64; 3]], count: usize) -> Option<Vec<Self>> {
        let axis = self.longest_axis();
        let [first, last] = self.cells[axis];
        let sampled = (0..self.owned).step_by(self.owned.div_ceil(CUT_SAMPLES).max(1));
        let mut cells: Vec<f64> =
            sampled.map(|at| self.grid.cell(cloud[self.row(at)][axis], axis)).collect();
        cells.sort_by(f64::total_cmp);
        let after_first = (first + 1.0).max(first.next_up());
        let starts = (1..count).map(|slab| cells[slab * cells.len() / count].max(after_first));
        (first < last).then(|| {
            let mut starts: Vec<f64> = starts.collect();
            starts.dedup();
            self.cut(cloud, axis, &starts)
        })
    }

    /// Cuts across `axis` before each of the rising cells `starts`.
    fn cut(&self, cloud: &[[f64; 3]], axis: usize, starts: &[f64]) -> Vec<Self> {
        let cell = crate::grid::CELL_STEPS;
        let starts: Vec<f64> = starts.iter().map(|start| start * cell).collect();
        let mut slabs: Vec<[Vec<u32>; 2]> = vec![Default::default(); starts.len() + 1];
        for position in 0..self.len() {
            let row = self.row(position);
            let steps = self.grid.steps(cloud[row][axis], axis);
            let slab = starts.partition_point(|&start| start <= steps);
            slabs[slab][usize::from(position >= self.owned)].push(row as u32);
            if slab > 0 && steps - starts[slab - 1] < cell {
                slabs[slab - 1][1].push(row as u32);
            }
            if slab < starts.len() && starts[slab] - steps <= cell {
                slabs[slab + 1][1].push(row as u32);
            }
        }
        let slabs = slabs.into_iter().filter(|[own, _]| !own.is_empty());
        slabs.map(|[own, halo]| self.with_points(cloud, own, halo)).collect()
    }

    /// A fragment of the same cloud. Of `halo` it keeps what touches its own box of cells.
    fn with_points(&self, cloud: &[[f64; 3]], own: Vec<u32>, mut halo: Vec<u32>) -> Self {
        let owned = own.len();
        let mut fragment = Self::new(cloud, self.grid, Some(own), owned);
        halo.retain(|&row| {
            fragment.cells.iter().enumerate().all(|(axis, [first, last])| {
                let cell = self.grid.cell(cloud[row as usize][axis], axis);
                first - cell <= 1.0 && cell - last <= 1.0
            })
        });
        // A cell's points must keep the cloud's order, since that is the order of the sums.
        halo.sort_unstable();
        fragment.rows.iter_mut().for_each(|rows| rows.append(&mut halo));
        fragment
    }
}

/// The cells between a fragment's own and the edge of its keys: one of halo, and an
/// empty one, so that every point has cells all around it.
pub(crate) const MARGIN: u32 = 2;

/// Fragments that own at most `budget` points each, unless a single cell has more.
/// There is at least one.
pub(crate) fn plan(cloud: &[[f64; 3]], grid: Grid, budget: usize) -> Result<Vec<Fragment>> {
    if cloud.len() > u32::MAX as usize {
        return Err(Error::input(
            "the cloud",
            format!("it has more than {} points, which is the limit", u32::MAX),
        ));
    }
    let finite = || {
        (0..cloud.len() as u32).filter(|&row| is_finite(&cloud[row as usize])).collect::<Vec<_>>()
    };
    let rows = (!cloud.iter().all(is_finite)).then(finite);
    let owned = rows.as_ref().map_or(cloud.len(), Vec::len);
    let (mut waiting, mut ready) = (vec![Fragment::new(cloud, grid, rows, owned)], Vec::new());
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
            let middle = (first / 2.0 + last / 2.0).ceil().max(first.next_up());
            waiting.extend(fragment.cut(cloud, axis, &[middle]));
        } else if fragment.owned > budget
            && let Some(slabs) =
                fragment.slabs(cloud, fragment.owned.div_ceil(budget).min(MAX_SLABS))
        {
            waiting.extend(slabs);
        } else {
            ready.push(fragment);
        }
    }
    Ok(ready)
}
