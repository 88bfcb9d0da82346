//! Sorts the free hits of each segment into a grid whose cells suit their number.

use std::f32::consts::TAU;

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::helix::{Real, ln, turns};
use super::layers::Layers;
use super::memory::{Grid, Hit, HitLanes, SPARE_CELLS, Shape};
use super::tables::whole;
use super::{Memory, Tables};
use crate::constants::{CELLS_PER_HIT, CROWD, MAX_WORK, MIN_COLUMNS, NONE, ROW_HEIGHT};
use crate::layout::Layout;

pub fn index_hits(
    engine: &Engine,
    memory: &mut Memory,
    layout: &Layout,
    tables: &Tables,
    pass: usize,
) -> Result<()> {
    // SAFETY: a segment's places are below `hit_count`, and its free hits go to the first of them. Its
    // grid has at most a row for each hit and one more, and `SPARE_CELLS` beyond those for its hits.
    unsafe {
        IndexHits {
            shape: memory.shape(pass),
            layers: layout.layers.len() as u32,
            pass: pass as u32,
            tables: tables.records.arg(),
            old: memory.hits.arg(),
            hits: memory.spare_hits.arg(),
            index: memory.index.arg(),
            lists: memory.lists.arg(),
            counts: memory.counts.arg(),
        }
        .launch(engine, LaunchGrid::of_width(memory.segments, engine.tuning().layer_width));
    }
    std::mem::swap(&mut memory.hits, &mut memory.spare_hits);
    Ok(())
}

#[cube]
pub fn as_real<N: Size>(like: Real<N>, count: Words<N>) -> Real<N> {
    like.with(Floats::<N>::cast_from(Vector::<i32, N>::reinterpret(count)))
}

/// The grid of `count` hits of `segment`, from the place `first` on.
#[cube]
fn plan_grid<N: Size>(
    shape: &Shape,
    layer: Layers<N>,
    segment: u32,
    first: u32,
    count: u32,
) -> Grid {
    let (low, length) = (layer.extent.low, layer.extent.high - layer.extent.low);
    let around = layer.either(layer.extent.position, low + length * 0.5f32) * TAU;
    let spacing = (around * length / as_real::<N>(low, words::<N>(count + 1))).sqrt();
    let rows = max(
        whole::<N>(length / (spacing * ROW_HEIGHT), words::<N>(count / MIN_COLUMNS + 1)),
        words::<N>(1),
    );
    let row_count = rows.extract(0usize);
    Grid {
        first,
        count,
        rows: row_count,
        columns: max(CELLS_PER_HIT * (count + 1) / row_count, MIN_COLUMNS),
        rows_per_cm: (as_real::<N>(low, rows) / length).lanes.extract(0usize),
        low: low.lanes.extract(0usize),
        cells: shape.cells + CELLS_PER_HIT * first + SPARE_CELLS * segment,
        densities: shape.densities + first + segment,
    }
}

/// Adds 1 to a count, and gives what it was. A team of one needs no atomic for that.
#[cube]
fn count_up(team: Team, count: &Atomic<u32>) -> u32 {
    if comptime![team.width > 1] {
        count.fetch_add(1)
    } else {
        let before = count.load();
        count.store(before + 1);
        before
    }
}

/// Before the first pass, nothing has been written to say so.
#[cube]
fn is_taken(shape: &Shape, index: &[u32], pass: u32, place: u32) -> bool {
    let mut flag = 0u32;
    if pass > 0 {
        flag = shape.columns().is_taken.get(index, place);
    }
    (flag & 1) != 0
}

/// The order within a cell, which does not depend on that of the input unless two hits coincide.
#[cube]
fn precedes(one: Hit, other: Hit) -> bool {
    let by_y = select(one.y == other.y, one.row < other.row, one.y < other.y);
    select(one.z == other.z, select(one.x == other.x, by_y, one.x < other.x), one.z < other.z)
}

/// Reads the `old` hits and which of them are taken. Writes the free ones and their grids to `hits`,
/// their columns, cells and densities to `index`, and empty `lists` for them.
#[kernel]
fn index_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    shape: &Shape,
    layers: u32,
    pass: u32,
    tables: &[Quad],
    old: &[Quad],
    hits: &mut [Quad],
    index: &mut [u32],
    lists: &mut [Atomic<u32>],
    counts: &mut [Atomic<u32>],
) {
    let (team, column, heads) = (work.team(), shape.columns(), shape.heads());
    let mut segment = work.first();
    while segment < work.items {
        let (before, event) = (Grid::load(old, shape.hit_count + segment), segment / layers);
        // The hits of an event that was given up may be incomplete, so it keeps none.
        let is_given_up =
            collective::greatest(team, u32::cast_from(shape.is_crowded(&*counts, event))) != 0;
        let (first, old_end) =
            (before.first, before.first + select(is_given_up, 0u32, before.count));
        let mut free = 0u32;
        for place in range_stepped(first + team.rank, old_end, team.width) {
            free += u32::cast_from(!is_taken(shape, &*index, pass, place));
        }
        let layer = Layers::<N>::broadcast(math, tables, segment % layers);
        let grid = plan_grid::<N>(shape, layer, segment, first, collective::total(team, free));
        let (cells, cell_counts) =
            (grid.rows * grid.columns, grid.cells - shape.cells + shape.cell_counts);
        for cell in range_stepped(team.rank, cells + 1, team.width) {
            lists[(cell_counts + cell) as usize].store(0);
        }
        for start in range_stepped(first + team.first_row::<N>(), old_end, team.stride::<N>()) {
            let places = lanes::rows::<N>(start, old_end);
            let hit = HitLanes::<N>::gather(math, old, places);
            let row = whole::<N>(
                (layer.either(hit.z, hit.r) - grid.low) * grid.rows_per_cm,
                words::<N>(grid.rows - 1),
            );
            let around = turns::<N>(hit.x, hit.y) * as_real::<N>(hit.x, words::<N>(grid.columns));
            let cell =
                row * words::<N>(grid.columns) + whole::<N>(around, words::<N>(grid.columns - 1));
            column.cell.scatter::<N>(index, places, cell);
        }
        team.sync();

        // A taken hit adds to a count past the last cell, which nothing reads.
        for place in range_stepped(first + team.rank, old_end, team.width) {
            let cell = select(
                is_taken(shape, &*index, pass, place),
                cells,
                column.cell.get(&*index, place),
            );
            column.cell.set(index, place, cell);
            column.turn.set(index, place, count_up(team, &lists[(cell_counts + cell) as usize]));
        }
        team.sync();
        let (plane, own_cells) = (team.plane(), team.planes().share(Rows { start: 0, end: cells }));
        let mut own_hits = 0u32;
        if comptime![team.width > 1] {
            for cell in range_stepped(own_cells.start + plane.rank, own_cells.end, plane.width) {
                own_hits += lists[(cell_counts + cell) as usize].load();
            }
        }
        let mut next = first + collective::sum_by_plane(team, own_hits).before;
        for turn in range_stepped(own_cells.start, own_cells.end, plane.width) {
            let (cell, has_cell) = plane.row(turn, own_cells.end);
            let sum = collective::sum(
                plane,
                select(has_cell, lists[(cell_counts + cell) as usize].load(), 0u32),
            );
            if has_cell {
                index[(grid.cells + cell) as usize] = next + sum.before;
            }
            next += sum.total;
        }
        if team.rank == 0 {
            index[(grid.cells + cells) as usize] = first + grid.count;
            grid.store(hits, shape.hit_count + segment);
        }
        team.sync();

        for place in range_stepped(first + team.rank, old_end, team.width) {
            let cell = column.cell.get(&*index, place);
            if cell < cells {
                let to = index[(grid.cells + cell) as usize] + column.turn.get(&*index, place);
                column.source.set(index, to, place);
            }
        }
        // A row's density is that of itself and its two neighbours.
        for start in range_stepped(team.first_row::<N>(), grid.rows, team.stride::<N>()) {
            let (rows, one, like) =
                (lanes::rows::<N>(start, grid.rows), words::<N>(1), layer.extent.low);
            let (low, high) =
                (max(rows, one) - one, min(rows + words::<N>(2), words::<N>(grid.rows)));
            let from = lanes::gather::<u32, N>(
                &*index,
                words::<N>(grid.cells) + low * words::<N>(grid.columns),
            );
            let to = lanes::gather::<u32, N>(
                &*index,
                words::<N>(grid.cells) + high * words::<N>(grid.columns),
            );
            let middle = as_real::<N>(like, low + high) * 0.5f32 / grid.rows_per_cm + grid.low;
            let area =
                as_real::<N>(like, high - low) * layer.either(layer.extent.position, middle) * TAU;
            let density = ln::<N>(as_real::<N>(like, to - from + one) * grid.rows_per_cm / area);
            lanes::scatter::<u32, N>(
                index,
                words::<N>(grid.densities) + rows,
                lanes::bits::<N>(density.lanes),
            );
        }
        team.sync();

        for place in range_stepped(first + team.rank, first + grid.count, team.width) {
            let source = column.source.get(&*index, place);
            let (hit, cell) = (Hit::load(old, source), column.cell.get(&*index, source));
            let mates = Rows::of_segment(&*index, grid.cells + cell);
            let mut to = mates.start;
            let mut end = mates.end;
            if mates.count() > CROWD {
                // A cell that is sure to use up the work does so at once.
                let cost =
                    select(mates.count() > comptime![MAX_WORK.isqrt()], MAX_WORK, mates.count());
                shape.charge(&*counts, event, cost);
                if shape.is_crowded(&*counts, event) {
                    end = mates.start;
                }
            }
            if mates.count() > 1 {
                for mate in mates.start..end {
                    to += u32::cast_from(precedes(
                        Hit::load(old, column.source.get(&*index, mate)),
                        hit,
                    ));
                }
            }
            let density = f32::reinterpret(index[(grid.densities + cell / grid.columns) as usize]);
            Hit {
                x: hit.x,
                y: hit.y,
                z: hit.z,
                r: hit.r,
                bend: hit.bend,
                density,
                row: hit.row,
                segment: hit.segment,
            }
            .store(hits, to);
            column.x.set(index, to, hit.x);
            column.y.set(index, to, hit.y);
            column.z.set(index, to, hit.z);
            column.r.set(index, to, hit.r);
            column.is_taken.set(index, place, 0u32);
            lists[heads.seed.index(place) as usize].store(NONE);
            lists[heads.claim.index(place) as usize].store(NONE);
            lists[heads.kept.index(place) as usize].store(0);
        }
        segment = work.next(segment);
    }
}
