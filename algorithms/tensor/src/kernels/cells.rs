//! Lists the cells that have points, and finds the nine runs of points around each.

use cubecl::prelude::*;
use hitcube_core::lanes::words;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch};
use hitcube_primitives::{block_length, compact};

use super::sort::{Order, cells_along};
use crate::DeviceCloud;

/// A cell's first place, its x and its row.
pub type Cell = Vector<u32, Const<4>>;
/// The first place of a run, and the one after its last.
pub type Run = Vector<u32, Const<2>>;

/// The rows around a cell's, with its own.
pub const RUNS: u32 = 9;
/// The cells of a run. As many entries follow the last cell, each with the end of the
/// points for its first place, and a row past all others.
const RUN_CELLS: u32 = 3;

pub struct Cells {
    pub count: u32,
    /// A [`Cell`] for each, in order.
    pub cells: Buffer<[u32; 4]>,
    /// [`RUNS`] for each cell, by rising row.
    pub runs: Buffer<[u32; 2]>,
}

impl Cells {
    /// Reads the number of cells, the one thing that the host waits for in a fragment.
    pub fn find(input: &DeviceCloud, order: &Order) -> Result<Self> {
        let engine = input.steps.engine();
        let (len, block) = (input.fragment.len(), block_length(engine));
        let (column, y_side) = (input.column as u32, input.fragment.sides()[1] as u32);

        let flags = Buffer::uninit(engine, len)?;
        // SAFETY: places stay below `len`, and the order holds positions below it.
        unsafe {
            launch!(
                engine,
                len.div_ceil(block),
                mark_cells_kernel(
                    block as u32,
                    len as u32,
                    column,
                    u32::from(!order.has_x),
                    input.steps.arg(),
                    order.pairs.arg(),
                    flags.arg(),
                )
            );
        }
        let starts = compact(&flags)?;
        let count = starts.count.read(|count| count[0])?;

        // Cells take more work each than points, and there are fewer of them.
        let block = block / 8;
        let cells = Buffer::uninit(engine, (count + RUN_CELLS) as usize)?;
        // SAFETY: the first `count` starts are places, and the entries after those read nothing.
        unsafe {
            launch!(
                engine,
                cells.len().div_ceil(block),
                list_cells_kernel(
                    block as u32,
                    count,
                    len as u32,
                    column,
                    y_side,
                    input.steps.arg(),
                    order.pairs.arg(),
                    starts.positions.arg(),
                    cells.arg(),
                )
            );
        }
        let runs = Buffer::uninit(engine, count as usize * RUNS as usize)?;
        // SAFETY: a search ends at `count` at the latest, and `RUN_CELLS` entries stand there.
        unsafe {
            launch!(
                engine,
                (count as usize).div_ceil(block),
                find_runs_kernel(block as u32, count, y_side, cells.arg(), runs.arg(),)
            );
        }
        Ok(Self { count, cells, runs })
    }
}

/// The cell along `axis` of the point at `place`.
#[cube]
fn cell_at(steps: &[u32], column: u32, pairs: &[u32], place: u32, #[comptime] axis: u32) -> u32 {
    cells_along::<Const<1>>(steps, column, words::<Const<1>>(pairs[2 * place as usize + 1]), axis)
        .extract(0usize)
}

#[cube(launch_unchecked)]
fn mark_cells_kernel(
    work: &Work,
    block_length: u32,
    len: u32,
    column: u32,
    key_lacks_x: u32,
    steps: &[u32],
    pairs: &[u32],
    flags: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let places = Rows::of_block(block, block_length, len);
        for place in range_stepped(places.start + team.rank, places.end, team.width) {
            let before = max(place, 1) - 1;
            let mut change = (pairs[2 * place as usize] ^ pairs[2 * before as usize])
                | u32::cast_from(place == 0);
            if key_lacks_x != 0 {
                change |= cell_at(steps, column, pairs, place, 0u32)
                    ^ cell_at(steps, column, pairs, before, 0u32);
            }
            flags[place as usize] = change;
        }
        block = work.next(block);
    }
}

#[cube(launch_unchecked)]
fn list_cells_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    len: u32,
    column: u32,
    y_side: u32,
    steps: &[u32],
    pairs: &[u32],
    starts: &[u32],
    cells: &mut [Cell],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let entries = Rows::of_block(block, block_length, count + RUN_CELLS);
        for index in range_stepped(entries.start + team.rank, entries.end, team.width) {
            let mut cell = Cell::new(0xffff_ffffu32);
            cell.insert(0usize, len);
            if index < count {
                let place = starts[index as usize];
                cell.insert(0usize, place);
                cell.insert(1usize, cell_at(steps, column, pairs, place, 0u32));
                cell.insert(
                    2usize,
                    cell_at(steps, column, pairs, place, 2u32) * y_side
                        + cell_at(steps, column, pairs, place, 1u32),
                );
            }
            cells[index as usize] = cell;
        }
        block = work.next(block);
    }
}

#[cube]
fn is_before(cell: Cell, row: u32, x: u32) -> bool {
    (cell.extract(2usize) < row) | ((cell.extract(2usize) == row) & (cell.extract(1usize) < x))
}

/// The first cell from `from` that is not before (`row`, `x`). Steps double, so a cell
/// that is close by is found at once.
#[cube]
fn seek(cells: &[Cell], count: u32, from: u32, row: u32, x: u32) -> u32 {
    let mut low = from + u32::cast_from(is_before(cells[from as usize], row, x));
    let mut high = low;
    let mut step = 1u32;
    while is_before(cells[high as usize], row, x) {
        low = high + 1;
        high = min(high + step, count);
        step *= 2;
    }
    while low < high {
        let middle = (low + high) / 2;
        let before = is_before(cells[middle as usize], row, x);
        low = select(before, middle + 1, low);
        high = select(before, high, middle);
    }
    low
}

#[cube(launch_unchecked)]
fn find_runs_kernel(
    work: &Work,
    block_length: u32,
    count: u32,
    y_side: u32,
    cells: &[Cell],
    runs: &mut [Run],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let part = team.share(Rows::of_block(block, block_length, count));
        for run in 0..RUNS {
            // The fragment's margin keeps this from wrapping.
            let row_offset = (run / 3) * y_side + run % 3 - y_side - 1;
            let mut first = 0u32;
            for index in part.start..part.end {
                let x = cells[index as usize].extract(1usize);
                let row = cells[index as usize].extract(2usize) + row_offset;
                first = seek(cells, count, first, row, x - 1);
                let mut end = first;
                #[unroll]
                for ahead in 0..RUN_CELLS {
                    end += u32::cast_from(is_before(cells[(first + ahead) as usize], row, x + 2));
                }
                let mut places = Run::new(cells[first as usize].extract(0usize));
                places.insert(1usize, cells[end as usize].extract(0usize));
                runs[(index * RUNS + run) as usize] = places;
            }
        }
        block = work.next(block);
    }
}
