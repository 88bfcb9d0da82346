//! Resolves lists of hits: sorted by layer and radius, with a slot for each hole.

use hitcube_core::prelude::*;

use super::resolved::{HOLE, HeaderLanes, Resolved, Tiled, first_failure};
use crate::data::hit::PackedHit;
use crate::{Candidates, DeviceCandidates, Status};

const MAX_HITS: u32 = Candidates::MAX_HITS as u32;
/// The layer of a lane that has no more hits.
const NO_LAYER: u32 = u32::MAX;

pub fn resolve_lists(
    engine: &Engine,
    input: &DeviceCandidates,
    starts: &Buffer<u32>,
    longest: usize,
    layers: usize,
) -> Result<Resolved> {
    // The last slot takes the writes of lanes that have nothing to write.
    let (resolved, block) =
        (Resolved::new(engine, input.roads, longest + layers + 1)?, engine.tuning().road_block);
    // SAFETY: `starts` rises to the number of hits, and a lane without a hit reads the first
    // hit, or the padding. A list of at most `longest` hits fills at most that many slots, and one for each layer.
    unsafe {
        ResolveLists {
            block_length: block as u32,
            road_count: input.roads as u32,
            layers: layers as u32,
            slots: resolved.slots,
            starts: starts.arg(),
            hits: input.hits.arg(),
            resolved: resolved.words.arg(),
        }
        .launch(engine, input.roads.div_ceil(block));
    }
    Ok(resolved)
}

/// Reads the `hits` of each road from its entry in `starts`. Writes the `resolved` roads.
#[kernel]
fn resolve_lists_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    road_count: u32,
    layers: u32,
    slots: u32,
    starts: &[u32],
    hits: &[u32],
    resolved: &mut [u32],
) {
    let team = work.team();
    let fields = PackedHit::rows(0u32);
    let zero = words::<N>(0);
    let spare = words::<N>(slots - 1);
    let mut layer_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut radius_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut slot_of = lanes::local::<Words<N>>(Candidates::MAX_HITS);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, road_count);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = Tiled::new(first, slots);
            let roads = lanes::rows::<N>(first, rows.end);
            let start = lanes::gather::<u32, N>(starts, roads);
            let listed = lanes::gather::<u32, N>(starts, roads + words::<N>(1)) - start;
            let is_too_long = listed.greater_than(&words::<N>(MAX_HITS));
            let mut header = HeaderLanes::<N>::empty();
            header.status = first_failure::<N>(zero, is_too_long, Status::TooManyHits);
            header.hits = select_many(is_too_long, zero, listed);
            let longest = lanes::greatest::<N>(header.hits) as usize;

            for hit in 0..longest {
                let exists = words::<N>(hit as u32).less_than(&header.hits);
                let row = select_many(exists, start + words::<N>(hit as u32), zero);
                let x = math.number::<f32, N>(fields.x.gather::<N>(hits, row));
                let y = math.number::<f32, N>(fields.y.gather::<N>(hits, row));
                let layer = fields.layer.gather::<N>(hits, row);
                header.status = first_failure::<N>(
                    header.status,
                    exists.vec_and(layer.greater_equal(&words::<N>(layers))),
                    Status::BadIndex,
                );
                layer_of[hit] = select_many(
                    exists.vec_and(layer.less_than(&words::<N>(layers))),
                    layer,
                    words::<N>(NO_LAYER),
                );
                radius_of[hit] = lanes::bits::<N>((x * x + y * y).lanes);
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
                    resolved,
                    at.slot_words::<N>(select_many(is_hole, slot, spare)),
                    words::<N>(HOLE | layer),
                );
                header.first_layer =
                    select_many(placed.equal(&zero), words::<N>(layer), header.first_layer);
                header.seed_inner = select_many(has_hits, header.seed_middle, header.seed_inner);
                header.seed_middle = select_many(has_hits, last_layers_slot, header.seed_middle);
                last_layers_slot = select_many(has_hits, slot, last_layers_slot);
                header.last = select_many(has_hits, slot + count - words::<N>(1), header.last);
                let middle_hit = header.hits >> words::<N>(1);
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
                let slot =
                    select_many(layer_of[hit].equal(&words::<N>(NO_LAYER)), spare, slot_of[hit]);
                lanes::scatter::<u32, N>(
                    resolved,
                    at.slot_words::<N>(slot),
                    start + words::<N>(hit as u32),
                );
            }
            let has_few_layers = layers_hit.less_than(&words::<N>(3));
            header.seed_inner = select_many(has_few_layers, zero, header.seed_inner);
            header.seed_middle = select_many(has_few_layers, middle_hits_slot, header.seed_middle);
            at.store_header::<N>(resolved, &mut header);
        }
        block = work.next_unshared(block);
    }
}
