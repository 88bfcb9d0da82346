//! Lists the cells that have points, and finds the nine runs of points around each.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, compact};

use super::layouts::{Cell, Run, X, Y, Z};
use super::piles::PILE;
use super::sort::{Order, cells_along};
use crate::data::gridded::GridCloud;

/// The rows around a cell's, with its own.
pub const RUNS: u32 = 9;
/// The cells of a run. As many entries follow the last cell, each with the end of the
/// points for its first place, and a row past all others.
const RUN_CELLS: u32 = 3;
const PAST_ALL: u32 = u32::MAX;

pub struct Cells {
    pub count: u32,
    /// In order.
    pub cells: Buffer<Cell>,
    /// [`RUNS`] for each cell, by rising row.
    pub runs: Buffer<Run>,
    /// Whether a cell may hold as many points as a [`PILE`].
    pub may_have_piles: bool,
}

impl Cells {
    /// Waits for the number of cells.
    pub fn find(engine: &Engine, input: &GridCloud, order: &Order) -> Result<Self> {
        let (len, block) = (input.region.len(), engine.tuning().light_block);
        let (stride, y_side) = (input.stride as u32, input.region.sides()[1] as u32);

        let (flags, crowded) =
            (Buffer::uninit(engine, len)?, Buffer::from_vec(engine, vec![0u32])?);
        // SAFETY: places stay below `len`, and the order holds positions below it.
        unsafe {
            MarkCells {
                block_length: block as u32,
                len: len as u32,
                stride,
                key_lacks_x: u32::from(!order.has_x),
                steps: input.steps.arg(),
                pairs: order.pairs.arg(),
                flags: flags.arg(),
                crowded: crowded.arg(),
            }
            .launch(engine, len.div_ceil(block));
        }
        let starts = compact(&flags)?;
        let count = starts.count.read_in_place(|count| count[0])?;
        let may_have_piles = crowded.read_in_place(|crowded| crowded[0] != 0)?;

        // Cells take more work each than points, and there are fewer of them.
        let block = engine.tuning().medium_block;
        let cells = Buffer::uninit(engine, (count + RUN_CELLS) as usize)?;
        // SAFETY: the first `count` starts are places, and the entries after those read nothing.
        unsafe {
            ListCells {
                block_length: block as u32,
                count,
                len: len as u32,
                stride,
                y_side,
                steps: input.steps.arg(),
                pairs: order.pairs.arg(),
                starts: starts.positions.arg(),
                cells: cells.arg(),
            }
            .launch(engine, cells.len().div_ceil(block));
        }
        let runs = Buffer::uninit(engine, count as usize * RUNS as usize)?;
        // SAFETY: a search ends at `count` at the latest, and `RUN_CELLS` entries stand there.
        unsafe {
            FindRuns {
                block_length: block as u32,
                count,
                y_side,
                cells: cells.arg(),
                runs: runs.arg(),
            }
            .launch(engine, (count as usize).div_ceil(block));
        }
        Ok(Self { count, cells, runs, may_have_piles })
    }
}

/// The cell along `axis` of the point at `place`.
#[cube]
fn cell_at(steps: &[u32], stride: u32, pairs: &[u32], place: u32, #[comptime] axis: u32) -> u32 {
    cells_along::<Const<1>>(
        steps,
        stride,
        words::<Const<1>>(KeyValue::rows(0u32).value.get(pairs, place)),
        axis,
    )
    .extract(0usize)
}

/// Reads the sorted `pairs`, and `steps` if the keys lack x. Sets `flags` where a new cell starts,
/// and `crowded` if half a [`PILE`] of places share a key.
#[kernel]
fn mark_cells_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    stride: u32,
    key_lacks_x: u32,
    steps: &[u32],
    pairs: &[u32],
    flags: &mut [u32],
    crowded: &mut [Atomic<u32>],
) {
    let (team, key) = (work.team(), KeyValue::rows(0u32).key);
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let before = max(place, 1) - 1;
            let mut change =
                (key.get(pairs, place) ^ key.get(pairs, before)) | u32::cast_from(place == 0);
            if key_lacks_x != 0 {
                change |= cell_at(steps, stride, pairs, place, X)
                    ^ cell_at(steps, stride, pairs, before, X);
            }
            flags[place as usize] = change;
        }
        // A pile holds two neighbouring multiples of half its size.
        let half = comptime![PILE / 2];
        let multiples = places.start.div_ceil(half) * half + team.rank * half;
        for place in range_stepped(multiples, places.end, team.width * half) {
            if (place + half < len)
                & (key.get(pairs, place) == key.get(pairs, min(place + half, len - 1)))
            {
                crowded[0].fetch_max(1);
            }
        }
        block = work.next_unshared(block);
    }
}

/// Reads the cells' `starts`, and their first points' `steps`. Writes `cells`.
#[kernel]
fn list_cells_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    len: u32,
    stride: u32,
    y_side: u32,
    steps: &[u32],
    pairs: &[u32],
    starts: &[u32],
    cells: &mut [Packed<Cell>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let entries = Rows::of_block(block, block_length, count + RUN_CELLS);
        for index in range_stepped(entries.start + team.rank, entries.end, team.width) {
            if index < count {
                let first = starts[index as usize];
                let x = cell_at(steps, stride, pairs, first, X);
                let row = cell_at(steps, stride, pairs, first, Z) * y_side
                    + cell_at(steps, stride, pairs, first, Y);
                Cell { first, x, row, padding: 0u32 }.store(cells, index);
            } else {
                Cell { first: len, x: PAST_ALL, row: PAST_ALL, padding: 0u32 }.store(cells, index);
            }
        }
        block = work.next_unshared(block);
    }
}

#[cube]
fn is_before(cell: Cell, row: u32, x: u32) -> bool {
    (cell.row < row) | ((cell.row == row) & (cell.x < x))
}

/// The first cell from `from` that is not before (`row`, `x`). Steps double, so a cell
/// that is close by is found at once.
#[cube]
fn seek(cells: &[Packed<Cell>], count: u32, from: u32, row: u32, x: u32) -> u32 {
    let mut low = from + u32::cast_from(is_before(Cell::load(cells, from), row, x));
    let mut high = low;
    let mut step = 1u32;
    while is_before(Cell::load(cells, high), row, x) {
        low = high + 1;
        high = min(high + step, count);
        step *= 2;
    }
    while low < high {
        let middle = (low + high) / 2;
        let before = is_before(Cell::load(cells, middle), row, x);
        low = select(before, middle + 1, low);
        high = select(before, high, middle);
    }
    low
}

/// Reads `cells`, and writes the `runs` around each.
#[kernel]
fn find_runs_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    y_side: u32,
    cells: &[Packed<Cell>],
    runs: &mut [Packed<Run>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let block_cells = Rows::of_block(block, block_length, count);
        let own_first = block_cells.start + team.rank;
        // Rows rise with the run, so each search starts where this member's first cell had its last.
        let mut lowest = 0u32;
        for run in 0..RUNS {
            // The fragment's margin keeps this from wrapping.
            let row_offset = (run / 3) * y_side + run % 3 - y_side - 1;
            let mut first = lowest;
            for index in range_stepped(own_first, block_cells.end, team.width) {
                let x = Cell::load(cells, index).x;
                let row = Cell::load(cells, index).row + row_offset;
                first = seek(cells, count, first, row, x - 1);
                lowest = select(index == own_first, first, lowest);
                let mut end = first;
                #[unroll]
                for ahead in 0..RUN_CELLS {
                    end += u32::cast_from(is_before(Cell::load(cells, first + ahead), row, x + 2));
                }
                let places = Run {
                    start: Cell::load(cells, first).first,
                    end: Cell::load(cells, end).first,
                };
                places.store(runs, index * RUNS + run);
            }
        }
        block = work.next_unshared(block);
    }
}
