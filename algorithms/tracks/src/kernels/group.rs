//! Checks the hits of a batch, and sorts them into segments.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;
use hitcube_primitives::{DeviceHits, KeyValue, Pair, SegmentsInternals, sort};

use super::Tables;
use super::memory::{EVENT, Grid, Hit, HitLanes, LAYER, Thread};
use super::tables::Setup;
use crate::Measurements;
use crate::constants::MIN_BEND;
use crate::layout::Layout;

const MAX_COORDINATE_BITS: u32 = Measurements::MAX_COORDINATE.to_bits();
const MIN_DISTANCE_BITS: u32 = Measurements::MIN_DISTANCE.to_bits();

pub struct Grouped {
    /// The hits by segment, and then a [`Grid`] of each segment that has only its places.
    pub hits: Buffer<Hit>,
    /// A [`Thread`] of no track for each hit.
    pub threads: Buffer<u32>,
    /// Each segment's first place, and then the total. That is less than the hits if one is bad.
    pub starts: Vec<u32>,
}

pub fn group_hits(
    engine: &Engine,
    input: &DeviceHits,
    layout: &Layout,
    tables: &Tables,
) -> Result<Grouped> {
    let (count, events, block) =
        (input.sensor().len(), input.events().count(), engine.tuning().medium_block);
    let (segments, [x, y, z]) = (events * layout.layers.len(), input.position());
    let keys = Buffer::<Pair>::uninit(engine, count)?;
    let threads = Buffer::uninit(engine, Thread::WORDS as usize * count)?;
    // SAFETY: rows stay below `count`, which the events' starts rise to.
    unsafe {
        KeyHits {
            block_length: block as u32,
            count: count as u32,
            events: events as u32,
            layers: layout.layers.len() as u32,
            starts: input.events().starts().arg(),
            layer: input.sensor().arg(),
            x: x.arg(),
            y: y.arg(),
            z: z.arg(),
            keys: keys.cast::<u32>().arg(),
            threads: threads.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    let sorted = sort(&keys, usize::BITS - segments.leading_zeros())?;
    let (hits, starts) =
        (Buffer::<Hit>::uninit(engine, count + segments)?, Buffer::uninit(engine, segments + 1)?);
    // SAFETY: the sorted values are rows below `count`. `hits` has a record for each, and for each segment.
    unsafe {
        ArrangeHits {
            setup: tables.setup(layout),
            count: count as u32,
            beam_x: layout.beam[0],
            beam_y: layout.beam[1],
            sorted: sorted.cast::<u32>().arg(),
            x: x.arg(),
            y: y.arg(),
            z: z.arg(),
            tables: tables.records.arg(),
            hits: hits.cast::<u32>().arg(),
            starts: starts.arg(),
        }
        .launch(engine, segments);
    }
    Ok(Grouped { hits, threads, starts: starts.to_vec()? })
}

/// Reads the hits. Writes each one's segment and row to `keys`, and a length of 0 to its `threads`.
/// A bad hit gets the segment after the last.
#[kernel]
fn key_hits_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    count: u32,
    events: u32,
    layers: u32,
    starts: &[u32],
    layer: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    keys: &mut [u32],
    threads: &mut [u32],
) {
    let (team, pair) = (work.team(), KeyValue::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let across = max(
                lanes::abs_bits::<N>(lanes::gather::<f32, N>(x, rows)),
                lanes::abs_bits::<N>(lanes::gather::<f32, N>(y, rows)),
            );
            let farthest = max(across, lanes::abs_bits::<N>(lanes::gather::<f32, N>(z, rows)));
            let layer = lanes::gather::<u32, N>(layer, rows);
            let is_sound = layer
                .less_than(&words::<N>(layers))
                .vec_and(farthest.less_equal(&words::<N>(MAX_COORDINATE_BITS)))
                .vec_and(across.greater_equal(&words::<N>(MIN_DISTANCE_BITS)));
            let segment = Rows::segment_of::<N>(starts, events, rows) * words::<N>(layers) + layer;
            pair.key.scatter::<N>(
                keys,
                rows,
                select_many(is_sound, segment, words::<N>(events * layers)),
            );
            pair.value.scatter::<N>(keys, rows, rows);
            Thread::columns(0u32, count).length.scatter::<N>(threads, rows, words::<N>(0));
        }
        block = work.next_unshared(block);
    }
}

/// The number of the `count` sorted pairs whose key is below `key`.
#[cube]
fn pairs_below(sorted: &[u32], count: u32, key: u32) -> u32 {
    let mut low = 0u32;
    let mut high = count;
    while low < high {
        let middle = (low + high) / 2;
        let is_below = KeyValue::rows(0u32).key.get(sorted, middle) < key;
        low = select(is_below, middle + 1, low);
        high = select(is_below, high, middle);
    }
    low
}

/// Reads the hits in the `sorted` order, a segment at a time. Writes them to `hits`, with the origin
/// on the beam line, and each segment's first place to `starts`.
#[kernel]
fn arrange_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    setup: &Setup,
    count: u32,
    beam_x: f32,
    beam_y: f32,
    sorted: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    tables: &[Quad],
    hits: &mut [u32],
    starts: &mut [u32],
) {
    let team = work.team();
    let mut segment = work.first();
    while segment < work.items {
        let own = Rows {
            start: pairs_below(sorted, count, segment),
            end: pairs_below(sorted, count, segment + 1),
        };
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let places = lanes::rows::<N>(first, own.end);
            let row = KeyValue::rows(0u32).value.gather::<N>(sorted, places);
            let z = math.number::<f32, N>(lanes::gather::<f32, N>(z, row));
            let x = z.with(lanes::gather::<f32, N>(x, row)) - beam_x;
            let y = z.with(lanes::gather::<f32, N>(y, row)) - beam_y;
            let r = (x.square() + y.square()).at_least(1e-6f32).sqrt();
            let field = setup.field::<N>(math, tables, r, z);
            let hit = HitLanes::<N> {
                x,
                y,
                z,
                r,
                bend: (field.along - z * field.outward).at_least(MIN_BEND),
                density: z.constant(0.0f64),
                row,
                segment: words::<N>(
                    EVENT.pack(segment / setup.layers) | LAYER.pack(segment % setup.layers),
                ),
            };
            hit.scatter(Hit::rows(0u32), hits, places);
        }
        if team.rank == 0 {
            let grid = Grid::rows(count * Hit::WORDS);
            let places = Grid {
                first: own.start,
                count: own.count(),
                rows: 0u32,
                columns: 0u32,
                rows_per_cm: 0.0f32,
                low: 0.0f32,
                cells: 0u32,
                densities: 0u32,
            };
            grid.set(hits, segment, places);
            starts[segment as usize] = own.start;
            if segment + 1 == work.items {
                starts[work.items as usize] = own.end;
            }
        }
        segment = work.next_unshared(segment);
    }
}
