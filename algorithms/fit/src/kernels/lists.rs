//! Plans from lists of hits: sorted by layer and radius, with a slot for each hole.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::plan::{HOLE, OUTLINE_COLUMNS, Outline, Plans, Tiled, first_failure};
use super::roads_per_block;
use crate::{Candidates, DeviceCandidates, Status};

const MAX_HITS: u32 = Candidates::MAX_HITS as u32;
/// The layer of a lane that has no more hits.
const NO_LAYER: u32 = u32::MAX;

pub fn resolve_lists(
    input: &DeviceCandidates,
    starts: &Buffer<u32>,
    longest: usize,
    layers: usize,
) -> Result<Plans> {
    let engine = starts.engine();
    // The last slot takes the writes of lanes that have nothing to write.
    let (plans, block) =
        (Plans::new(engine, input.roads, longest + layers + 1)?, roads_per_block(engine));
    // SAFETY: `starts` rises to the number of hits, and a lane without a hit reads the first
    // word. A list of at most `longest` hits fills at most that many slots, and one for each layer.
    unsafe {
        launch_with_lanes!(
            engine,
            input.roads.div_ceil(block),
            resolve_lists_kernel(
                engine.math(),
                block as u32,
                input.roads as u32,
                layers as u32,
                plans.columns as u32,
                starts.arg(),
                input.hits.arg(),
                plans.words.arg(),
            )
        );
    }
    Ok(plans)
}

#[cube(launch_unchecked)]
fn resolve_lists_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    layers: u32,
    columns: u32,
    starts: &[u32],
    hits: &[u32],
    plans: &mut [u32],
) {
    let team = work.team();
    let zero = words::<N>(0);
    let spare = words::<N>(columns - 1);
    let mut layer_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut radius_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut slot_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = Tiled::new(first, columns);
            let roads = lanes::rows::<N>(first, rows.end);
            let start = lanes::gather::<u32, N>(starts, roads);
            let listed = lanes::gather::<u32, N>(starts, roads + words::<N>(1)) - start;
            let is_too_long = listed.greater_than(&words::<N>(MAX_HITS));
            let mut outline = Outline::<N>::empty();
            outline.status = first_failure::<N>(zero, is_too_long, Status::TooManyHits);
            outline.hits = select_many(is_too_long, zero, listed);
            let longest = lanes::greatest::<N>(outline.hits) as usize;

            for hit in 0..longest {
                let exists = words::<N>(hit as u32).less_than(&outline.hits);
                let word =
                    select_many(exists, (start + words::<N>(hit as u32)) << words::<N>(3), zero);
                let x = lanes::from_bits::<N>(lanes::gather::<u32, N>(hits, word + words::<N>(1)));
                let y = lanes::from_bits::<N>(lanes::gather::<u32, N>(hits, word + words::<N>(2)));
                let layer = lanes::gather::<u32, N>(hits, word + words::<N>(7));
                outline.status = first_failure::<N>(
                    outline.status,
                    exists.vec_and(layer.greater_equal(&words::<N>(layers))),
                    Status::BadIndex,
                );
                layer_of[hit] = select_many(
                    exists.vec_and(layer.less_than(&words::<N>(layers))),
                    layer,
                    words::<N>(NO_LAYER),
                );
                radius_of[hit] = lanes::bits::<N>(math.norm_squared::<f32, N>(x, y));
            }
            // For now a hit's slot counts only the hits that lie inside it.
            for hit in 0..longest {
                let mut inside = words::<N>(0);
                for other in 0..longest {
                    let is_nearer =
                        radius_of[other].less_than(&radius_of[hit]).or(radius_of[other]
                            .equal(&radius_of[hit])
                            .vec_and(words::<N>(other as u32).less_than(&words::<N>(hit as u32))));
                    inside += lanes::ones::<N>(
                        layer_of[other]
                            .less_than(&layer_of[hit])
                            .or(layer_of[other].equal(&layer_of[hit]).vec_and(is_nearer)),
                    );
                }
                slot_of[hit] = inside;
            }

            let mut placed = words::<N>(0);
            let mut holes = words::<N>(0);
            let mut layers_hit = words::<N>(0);
            let mut last_layers_slot = words::<N>(0);
            let mut middle_hits_slot = words::<N>(0);
            for layer in 0..layers {
                let mut count = words::<N>(0);
                for hit in 0..longest {
                    let is_here = layer_of[hit].equal(&words::<N>(layer));
                    count += lanes::ones::<N>(is_here);
                    slot_of[hit] += select_many(is_here, holes, zero);
                }
                let has_hits = count.greater_than(&zero);
                let slot = placed + holes;
                let is_hole = count.equal(&zero).vec_and(placed.greater_than(&zero));
                lanes::scatter::<u32, N>(
                    plans,
                    at.words::<N>(select_many(is_hole, slot + words::<N>(OUTLINE_COLUMNS), spare)),
                    words::<N>(HOLE | layer),
                );
                outline.first_layer =
                    select_many(placed.equal(&zero), words::<N>(layer), outline.first_layer);
                outline.seed_inner = select_many(has_hits, outline.seed_middle, outline.seed_inner);
                outline.seed_middle = select_many(has_hits, last_layers_slot, outline.seed_middle);
                last_layers_slot = select_many(has_hits, slot, last_layers_slot);
                outline.last = select_many(has_hits, slot + count - words::<N>(1), outline.last);
                let middle_hit = outline.hits >> words::<N>(1);
                middle_hits_slot = select_many(
                    placed.less_equal(&middle_hit),
                    middle_hit + holes,
                    middle_hits_slot,
                );
                layers_hit += lanes::ones::<N>(has_hits);
                holes += lanes::ones::<N>(is_hole);
                placed += count;
            }
            for hit in 0..longest {
                let column = select_many(
                    layer_of[hit].equal(&words::<N>(NO_LAYER)),
                    spare,
                    slot_of[hit] + words::<N>(OUTLINE_COLUMNS),
                );
                lanes::scatter::<u32, N>(
                    plans,
                    at.words::<N>(column),
                    start + words::<N>(hit as u32),
                );
            }
            let has_few_layers = layers_hit.less_than(&words::<N>(3));
            outline.seed_inner = select_many(has_few_layers, zero, outline.seed_inner);
            outline.seed_middle =
                select_many(has_few_layers, middle_hits_slot, outline.seed_middle);
            outline.store(plans, at);
        }
        block = work.next(block);
    }
}
