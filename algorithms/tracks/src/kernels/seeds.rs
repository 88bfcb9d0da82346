//! Finds the seeds of a block of first hits.
//!
//! A unit goes through its hits' windows until it has a pair for each of its lanes, and then weighs
//! those. So the costly part runs with full vectors on a CPU, and with full warps on a GPU.

use hitcube_core::lanes::{MAX_LANES, Quad};
use hitcube_core::prelude::*;

use super::layers::Layers;
use super::memory::{Grid, GridLanes, HitLanes, Seed, SeedLanes, Shape};
use super::pairs::{Reach, ReachLanes, reach_of};
use super::search::{Window, first_lane, is_spent};
use super::tables::{Cuts, Route, SeedLink, Setup};
use super::triplets::{Linked, weigh_pairs};
use super::{Memory, Tables};
use crate::constants::{CROWD, PAIR_WORK};
use crate::layout::Layout;

/// One of the equal `parts` of a segment's free hits.
#[record]
pub struct Block {
    pub segment: u32,
    pub part: u32,
    pub parts: u32,
}

/// The pairs that a unit weighs before it adds them to its event's work.
const UNBILLED_PAIRS: u32 = 4096;

/// The blocks of the segments that start at `starts`.
pub fn seed_blocks(engine: &Engine, starts: &[u32]) -> Result<Buffer<Block>> {
    let blocks = (0..).zip(starts.windows(2)).flat_map(|(segment, own)| {
        let parts = (own[1] - own[0]).div_ceil(engine.tuning().seed_block as u32);
        (0..parts).map(move |part| Block { segment, part, parts })
    });
    Buffer::from_vec(engine, blocks.collect())
}

pub fn find_seeds(
    engine: &Engine,
    memory: &Memory,
    blocks: &Buffer<Block>,
    layout: &Layout,
    tables: &Tables,
    pass: usize,
) -> Result<()> {
    // SAFETY: windows are held to their grids, whose cells hold places of free hits. A vector that starts
    // at one ends in the columns' padding. A hit has `keep` slots, and each is listed at most once.
    unsafe {
        FindSeeds {
            setup: tables.setup(layout),
            cuts: tables.cuts(layout, pass),
            shape: memory.shape(pass),
            blocks: blocks.cast::<u32>().arg(),
            tables: tables.records.arg(),
            hits: memory.hits.arg(),
            index: memory.index.arg(),
            seeds: memory.seeds.arg(),
            lists: memory.lists.arg(),
            counts: memory.counts.arg(),
        }
        .launch(engine, blocks.len());
    }
    Ok(())
}

/// Whether the seed of `worth` and `place` is better than the other. The places are those of the
/// hits in which the two differ.
#[cube]
pub fn is_better(worth: f32, place: u32, other_worth: f32, other_place: u32) -> bool {
    select(worth == other_worth, place < other_place, worth > other_worth)
}

/// Keeps the seed in `lane`, if it is among the best `keep` of its first hit.
#[cube]
fn offer<N: Size>(
    shape: &Shape,
    keep: u32,
    seeds: &mut [Quad],
    lists: &[Atomic<u32>],
    all: SeedLanes<N>,
    lane: usize,
) {
    let seed = Seed {
        inner: all.inner.extract_dynamic(lane),
        outer: all.outer.extract_dynamic(lane),
        k: all.k.lanes.extract_dynamic(lane),
        k_variance: all.k_variance.lanes.extract_dynamic(lane),
        prior: all.prior.lanes.extract_dynamic(lane),
        worth: all.worth.lanes.extract_dynamic(lane),
        next: 0u32,
        unused: 0u32,
    };
    let (first, count) = (seed.inner * keep, shape.heads().kept.index(seed.inner) as usize);
    let kept = lists[count].load();
    if kept < keep {
        seed.store(seeds, first + kept);
        lists[count].store(kept + 1);
    } else {
        let mut worst = first;
        for slot in first + 1..first + keep {
            let (one, other) = (Seed::load(&*seeds, worst), Seed::load(&*seeds, slot));
            worst = select(is_better(one.worth, one.outer, other.worth, other.outer), slot, worst);
        }
        let rival = Seed::load(&*seeds, worst);
        if is_better(seed.worth, seed.outer, rival.worth, rival.outer) {
            seed.store(seeds, worst);
        }
    }
}

/// Adds the seeds of the hit at `place` to those to follow, and each to the list of its second hit.
#[cube]
fn publish(
    shape: &Shape,
    keep: u32,
    seeds: &mut [Quad],
    lists: &[Atomic<u32>],
    counts: &[Atomic<u32>],
    place: u32,
) {
    let kept = lists[shape.heads().kept.index(place) as usize].load();
    if kept > 0 {
        let first = counts[shape.pass().seeds.index(0u32) as usize].fetch_add(kept);
        for number in 0..kept {
            let slot = place * keep + number;
            let mut seed = Seed::load(&*seeds, slot);
            seed.next = lists[shape.heads().seed.index(seed.outer) as usize].exchange(slot);
            seed.store(seeds, slot);
            lists[(shape.pending + first + number) as usize].store(slot);
        }
    }
}

/// Reads the `hits` of the `blocks`, and the `index`. Writes the best `seeds` of each hit, and puts
/// them on the `lists`.
#[kernel]
fn find_seeds_kernel<N: Size>(
    work: &Work,
    math: &Math,
    setup: &Setup,
    cuts: &Cuts,
    shape: &Shape,
    blocks: &[u32],
    tables: &[Quad],
    hits: &[Quad],
    index: &[u32],
    seeds: &mut [Quad],
    lists: &mut [Atomic<u32>],
    counts: &mut [Atomic<u32>],
) {
    let (team, width) = (work.team(), lanes::count::<N>());
    let handed_out = Counter::new(team);
    let (windows, reaches) =
        (Window::columns(0u32, width), Reach::columns(Window::WORDS * width, width));
    let mut memory =
        lanes::local::<u32>(comptime![(Window::WORDS + Reach::WORDS) as usize * MAX_LANES]);
    // The pairs that wait, as their inner and their outer places.
    let mut inner = lanes::local::<u32>(comptime![2 * MAX_LANES]);
    let mut outer = lanes::local::<u32>(comptime![2 * MAX_LANES]);
    let mut item = work.first();
    while item < work.items {
        let block = Block::rows(0u32).get(blocks, item);
        let (grid, event, layer) = (
            Grid::load(hits, shape.hit_count + block.segment),
            block.segment / setup.layers,
            block.segment % setup.layers,
        );
        let part = Rows::of_block(block.part, grid.count.div_ceil(block.parts), grid.count);
        let own = Rows { start: grid.first + part.start, end: grid.first + part.end };
        let route = Route::load(tables, cuts.links + layer);
        for number in route.first..route.first + route.barrels {
            let link = SeedLink::load(tables, number);
            let (from, to) = (
                Layers::<N>::broadcast(math, tables, layer),
                Layers::<N>::broadcast(math, tables, link.layer),
            );
            handed_out.reset();
            team.sync();
            // Where the unit is: a vector of first hits, the lanes of it that wait, the present lane's
            // runs, and the places of the present run.
            let mut first = 0u32;
            let mut waiting = 0u32;
            let mut lane = 0u32;
            let mut run = 0u32;
            let mut runs = 0u32;
            let mut place = 0u32;
            let mut end = 0u32;
            let mut tested = 0u32;
            let mut queued = 0u32;
            let mut unbilled = 0u32;
            let mut is_done = shape.is_crowded(&*counts, event);
            loop {
                while queued < width && !is_done {
                    if place >= end {
                        if run >= runs {
                            while waiting == 0 && !is_done {
                                first = own.start + handed_out.take(width);
                                is_done = first >= own.end;
                                if !is_done {
                                    let hit = HitLanes::<N>::gather(
                                        math,
                                        hits,
                                        lanes::rows::<N>(first, own.end),
                                    );
                                    let along = from.either(hit.z, hit.r);
                                    let is_linked = lanes::is_filled::<N>(first, own.end)
                                        .vec_and(along.greater_equal(link.low))
                                        .vec_and(along.less_equal(link.high));
                                    if lanes::any::<N>(is_linked) {
                                        let cells = GridLanes::<N>::broadcast(
                                            math,
                                            hits,
                                            shape.hit_count + event * setup.layers + link.layer,
                                        );
                                        let (reach, window, is_near) =
                                            reach_of::<N>(setup, cuts, hit, from, to, cells);
                                        window.store(windows, &mut memory, 0u32);
                                        reach.store(reaches, &mut memory, 0u32);
                                        waiting = lanes::as_bits::<N>(is_linked.vec_and(is_near));
                                    }
                                }
                            }
                            if is_done {
                                break;
                            }
                            lane = first_lane::<N>(waiting);
                            waiting &= waiting - 1;
                            run = 0;
                            tested = 0;
                            runs = windows.get(&memory, lane).runs();
                        }
                        let rows = windows.get(&memory, lane).run(index, run);
                        place = rows.start;
                        end = rows.end;
                        run += 1;
                        // A crowded window takes time even if it has no pair.
                        tested += rows.count();
                        if tested > CROWD && run == runs {
                            shape.charge(&*counts, event, tested);
                            is_done = shape.is_crowded(&*counts, event);
                        }
                    }
                    let reach = ReachLanes::<N>::broadcast(math, reaches, &memory, lane);
                    let is_inside =
                        (words::<N>(place) + lanes::numbers::<N>()).less_than(&words::<N>(end));
                    let mut found = 0u32;
                    if !is_spent::<N>(place, end) {
                        found = lanes::as_bits::<N>(
                            is_inside.vec_and(reach.pairs_with(shape, cuts, index, place, to)),
                        );
                    }
                    while found != 0 {
                        inner[queued as usize] = first + lane;
                        outer[queued as usize] = place + found.trailing_zeros();
                        found &= found - 1;
                        queued += 1;
                    }
                    place += width;
                }
                if queued == 0 {
                    break;
                }
                let taken = min(queued, width);
                queued -= taken;
                let is_live = lanes::numbers::<N>().less_than(&words::<N>(taken));
                let of_inner = select_many(
                    is_live,
                    lanes::load_unaligned::<u32, N>(&inner, queued),
                    words::<N>(inner[0]),
                );
                let of_outer = select_many(
                    is_live,
                    lanes::load_unaligned::<u32, N>(&outer, queued),
                    words::<N>(outer[0]),
                );
                let linked = Linked { event, inner: layer, outer: link.layer };
                let (weighed, passes) = weigh_pairs::<N>(
                    math, setup, cuts, shape, tables, hits, index, &*counts, linked, of_inner,
                    of_outer, is_live,
                );
                let mut passed = lanes::as_bits::<N>(passes);
                while passed != 0 {
                    offer::<N>(
                        shape,
                        cuts.keep,
                        seeds,
                        &*lists,
                        weighed,
                        first_lane::<N>(passed) as usize,
                    );
                    passed &= passed - 1;
                }
                unbilled += taken;
                if unbilled >= UNBILLED_PAIRS {
                    shape.charge(&*counts, event, unbilled * PAIR_WORK);
                    unbilled = 0;
                }
                is_done |= shape.is_crowded(&*counts, event);
            }
            if unbilled > 0 {
                shape.charge(&*counts, event, unbilled * PAIR_WORK);
            }
            team.sync();
        }
        if route.barrels > 0 {
            for place in range_stepped(own.start + team.rank, own.end, team.width) {
                publish(shape, cuts.keep, seeds, &*lists, &*counts, place);
            }
        }
        item = work.next(item);
    }
}
