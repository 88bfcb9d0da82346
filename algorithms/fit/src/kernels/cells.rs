//! Plans from roads of cells. A layer's slot is its number.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch_with_lanes};

use super::plan::{HOLE, OUTLINE_COLUMNS, Outline, Plans, Tiled, first_failure};
use super::roads_per_block;
use crate::data::candidates::EMPTY;
use crate::{DeviceCandidates, Status};

pub fn resolve_cells(
    input: &DeviceCandidates,
    layers: usize,
    index: &Buffer<u32>,
    roads: &Buffer<u32>,
    detector_layers: usize,
) -> Result<Plans> {
    let engine = roads.engine();
    let (plans, block) = (Plans::new(engine, input.roads, layers)?, roads_per_block(engine));
    // SAFETY: the index's header is ours, and every position is held against it before use.
    // A lane without one reads the index's first word.
    unsafe {
        launch_with_lanes!(
            engine,
            input.roads.div_ceil(block),
            resolve_cells_kernel(
                block as u32,
                input.roads as u32,
                layers as u32,
                detector_layers as u32,
                index.arg(),
                roads.arg(),
                plans.words.arg(),
            )
        );
    }
    Ok(plans)
}

#[cube(launch_unchecked)]
fn resolve_cells_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    road_count: u32,
    layers: u32,
    detector_layers: u32,
    index: &[u32],
    roads: &[u32],
    plans: &mut [u32],
) {
    let team = work.team();
    let zero = words::<N>(0);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = Tiled::new(first, OUTLINE_COLUMNS + layers);
            let own_slots = lanes::rows::<N>(first, rows.end) * words::<N>(layers - 2);
            let mut outline = Outline::<N>::empty();
            // The positions that the cells so far give this layer and the next two, and how
            // many of those three they cover.
            let mut here = words::<N>(0);
            let mut next = words::<N>(0);
            let mut after_next = words::<N>(0);
            let mut covered = words::<N>(0);
            for layer in 0..layers {
                let header = 3 * layer as usize;
                if layer + 2 < layers {
                    let cell = lanes::gather::<u32, N>(roads, own_slots + words::<N>(layer));
                    let exists =
                        cell.less_than(&words::<N>((index[header + 5] - index[header + 2]) / 3));
                    outline.status = first_failure::<N>(
                        outline.status,
                        lanes::not::<N>(exists).vec_and(cell.not_equal(&words::<N>(EMPTY))),
                        Status::BadIndex,
                    );
                    let start = select_many(
                        exists,
                        words::<N>(index[header + 2]) + cell * words::<N>(3),
                        zero,
                    );
                    here = select_many(exists, lanes::gather::<u32, N>(index, start), here);
                    next = select_many(
                        exists,
                        lanes::gather::<u32, N>(index, start + words::<N>(1)),
                        next,
                    );
                    after_next = lanes::gather::<u32, N>(index, start + words::<N>(2));
                    covered = select_many(exists, words::<N>(3), covered);
                }
                let has_hit = covered.greater_than(&zero);
                let is_listed = here
                    .less_than(&words::<N>(index[header + 4] - index[header + 1]))
                    .vec_and(has_hit);
                let hit = lanes::gather::<u32, N>(
                    index,
                    select_many(is_listed, words::<N>(index[header + 1]) + here, zero),
                );
                let exists = is_listed.vec_and(hit.less_than(&words::<N>(select(
                    layer < detector_layers,
                    index[header + 3] - index[header],
                    0u32,
                ))));
                outline.status = first_failure::<N>(
                    outline.status,
                    has_hit.vec_and(lanes::not::<N>(exists)),
                    Status::BadIndex,
                );
                at.store::<N>(
                    plans,
                    OUTLINE_COLUMNS + layer,
                    select_many(exists, words::<N>(index[header]) + hit, words::<N>(HOLE | layer)),
                );

                outline.first =
                    select_many(outline.hits.equal(&zero), words::<N>(layer), outline.first);
                outline.last = select_many(has_hit, words::<N>(layer), outline.last);
                outline.hits += lanes::ones::<N>(has_hit);
                covered -= lanes::ones::<N>(has_hit);
                here = next;
                next = after_next;
            }
            outline.first_layer = outline.first;
            outline.seed_inner = outline.last - words::<N>(2);
            outline.seed_middle = outline.last - words::<N>(1);
            outline.store(plans, at);
        }
        block = work.next(block);
    }
}
