//! Resolves roads of cells. A layer's slot is its number.

use hitcube_core::prelude::*;

use super::resolved::{HOLE, HeaderLanes, Resolved, Tiled, first_failure};
use crate::data::candidates::{Cell, CellLanes, EMPTY, LayerStarts};
use crate::{DeviceCandidates, Status};

pub fn resolve_cells(
    engine: &Engine,
    input: &DeviceCandidates,
    layers: usize,
    index: &Buffer<u32>,
    roads: &Buffer<u32>,
    detector_layers: usize,
) -> Result<Resolved> {
    let (resolved, block) =
        (Resolved::new(engine, input.roads, layers)?, engine.tuning().road_block);
    // SAFETY: the index's header is ours, and every position is checked against it before use.
    // A lane without one reads the index's first word, or at most one cell past its end,
    // which is in the padding of a column.
    unsafe {
        ResolveCells {
            block_length: block as u32,
            road_count: input.roads as u32,
            layers: layers as u32,
            detector_layers: detector_layers as u32,
            index: index.arg(),
            cells: index.arg(),
            roads: roads.arg(),
            resolved: resolved.words.arg(),
        }
        .launch(engine, input.roads.div_ceil(block));
    }
    Ok(resolved)
}

/// Reads the cells of `roads` and looks them up in `index`, of which `cells` is a second view.
/// Writes the `resolved` roads.
#[kernel]
fn resolve_cells_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    layers: u32,
    detector_layers: u32,
    index: &[u32],
    cells: &[Packed<Cell>],
    roads: &[u32],
    resolved: &mut [u32],
) {
    let team = work.team();
    let zero = words::<N>(0);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = Tiled::new(first, layers);
            let own_slots = lanes::rows::<N>(first, rows.end) * words::<N>(layers - 2);
            let mut header = HeaderLanes::<N>::empty();
            // The positions that the cells so far give this layer and the next two, and how
            // many of those three they cover.
            let mut here = words::<N>(0);
            let mut next = words::<N>(0);
            let mut after_next = words::<N>(0);
            let mut covered = words::<N>(0);
            for layer in 0..layers {
                let (starts, ends) = (
                    LayerStarts::rows(0u32).get(index, layer),
                    LayerStarts::rows(0u32).get(index, layer + 1),
                );
                if layer + 2 < layers {
                    let cell = lanes::gather::<u32, N>(roads, own_slots + words::<N>(layer));
                    let exists =
                        cell.less_than(&words::<N>((ends.cells - starts.cells) / Cell::WORDS));
                    header.status = first_failure::<N>(
                        header.status,
                        lanes::not::<N>(exists).vec_and(cell.not_equal(&words::<N>(EMPTY))),
                        Status::BadIndex,
                    );
                    // A lane without a cell reads the words after the level's start, or the padding.
                    let row =
                        words::<N>(starts.cells / Cell::WORDS) + select_many(exists, cell, zero);
                    let found = CellLanes::<N>::gather(math, cells, row);
                    here = select_many(exists, found.inner, here);
                    next = select_many(exists, found.middle, next);
                    after_next = found.outer;
                    covered = select_many(exists, words::<N>(3), covered);
                }
                let has_hit = covered.greater_than(&zero);
                let is_listed =
                    here.less_than(&words::<N>(ends.sorted - starts.sorted)).vec_and(has_hit);
                let hit = lanes::gather::<u32, N>(
                    index,
                    select_many(is_listed, words::<N>(starts.sorted) + here, zero),
                );
                let exists = is_listed.vec_and(hit.less_than(&words::<N>(select(
                    layer < detector_layers,
                    ends.hits - starts.hits,
                    0u32,
                ))));
                header.status = first_failure::<N>(
                    header.status,
                    has_hit.vec_and(lanes::not::<N>(exists)),
                    Status::BadIndex,
                );
                at.store_slot::<N>(
                    resolved,
                    layer,
                    select_many(exists, words::<N>(starts.hits) + hit, words::<N>(HOLE | layer)),
                );

                header.first =
                    select_many(header.hits.equal(&zero), words::<N>(layer), header.first);
                header.last = select_many(has_hit, words::<N>(layer), header.last);
                header.hits += lanes::ones::<N>(has_hit);
                covered -= lanes::ones::<N>(has_hit);
                here = next;
                next = after_next;
            }
            header.first_layer = header.first;
            header.seed_inner = header.last - words::<N>(2);
            header.seed_middle = header.last - words::<N>(1);
            at.store_header::<N>(resolved, &mut header);
        }
        block = work.next_unshared(block);
    }
}
