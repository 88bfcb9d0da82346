//! Follows the seeds to candidates.
//!
//! A lane that has finished one seed takes the next at once, so lanes and warps stay full although
//! some seeds end after one layer and others after twenty.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::candidates::{Candidate, Claim, Pool};
use super::filter::State;
use super::memory::{EVENT, Grid, Hit, Seed, Shape};
use super::search::first_lane;
use super::seeds::is_better;
use super::tables::{Cuts, Setup, whole};
use super::walker::{ENDED, IDLE, INWARD, OUTWARD, Walkers, WalkersExpand};
use super::{Memory, Tables};
use crate::constants::{GRADES_PER_UNIT, LOWEST_QUALITY, NONE};
use crate::layout::Layout;

/// A typical pass has a seed for every so many hits, and a GPU's unit should get at least one.
const HITS_PER_UNIT: usize = 8;

pub fn follow_seeds(
    engine: &Engine,
    memory: &Memory,
    layout: &Layout,
    tables: &Tables,
    pass: usize,
) -> Result<()> {
    let units = memory.hit_count.div_ceil(HITS_PER_UNIT).min(engine.tuning().follow_units);
    let teams = engine.threads().unwrap_or(units.div_ceil(engine.team_width()));
    // SAFETY: a walker's layer and event are always those of some segment, and its searches are held to
    // that one's grid. An event has a slot for the candidate of each seed, and claims are written only
    // within their capacity.
    unsafe {
        FollowSeeds {
            setup: tables.setup(layout),
            cuts: tables.cuts(layout, pass),
            shape: memory.shape(pass),
            layout: memory.pool_shape(),
            tables: tables.records.arg(),
            hits: memory.hits.arg(),
            index: memory.index.arg(),
            seeds: memory.seeds.arg(),
            pool: memory.pool.arg(),
            lists: memory.lists.arg(),
            counts: memory.counts.arg(),
        }
        .launch(engine, teams);
    }
    Ok(())
}

/// How many seeds that end at the same hit are better than `seed`, counting up to `keep`.
#[cube]
fn rank_of(shape: &Shape, keep: u32, seeds: &[Quad], lists: &[Atomic<u32>], seed: Seed) -> u32 {
    let mut rank = 0u32;
    let mut slot = lists[shape.heads().seed.index(seed.outer) as usize].load();
    while slot != NONE && rank < keep {
        let rival = Seed::load(seeds, slot);
        rank += u32::cast_from(is_better(rival.worth, rival.inner, seed.worth, seed.inner));
        slot = rival.next;
    }
    rank
}

#[cube]
impl<N: Size> Walkers<N> {
    /// Makes a candidate of the walker in each lane of `is_good`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    fn submit(
        &self,
        setup: &Setup,
        shape: &Shape,
        layout: &Pool,
        hits: &[Quad],
        pool: &mut [u32],
        lists: &[Atomic<u32>],
        counts: &[Atomic<u32>],
        is_good: Mask<N>,
    ) {
        let quality = self.final_quality();
        let grades = whole::<N>((quality - LOWEST_QUALITY) * GRADES_PER_UNIT, words::<N>(NONE));
        let mut waiting = lanes::as_bits::<N>(is_good);
        while waiting != 0 {
            let lane = first_lane::<N>(waiting);
            waiting &= waiting - 1;
            let (length, outward) = (
                self.kept_hits.extract_dynamic(lane as usize),
                self.outward_hits.extract_dynamic(lane as usize),
            );
            let first = counts[shape.pass().claims.index(0u32) as usize].fetch_add(length);
            if first < layout.claim_capacity && first + length <= layout.claim_capacity {
                let event = self.event.extract_dynamic(lane as usize);
                let earlier = counts[shape.events().candidates.index(event) as usize].fetch_add(1);
                let candidate = Grid::load(hits, shape.hit_count + event * setup.layers).first
                    * layout.keep
                    + earlier;
                let record = Candidate {
                    first,
                    length,
                    quality: quality.lanes.extract_dynamic(lane as usize),
                    grade: grades.extract_dynamic(lane as usize),
                    number: self.trail[lane as usize] * layout.keep
                        + self.rank.extract_dynamic(lane as usize),
                    is_open: 1u32,
                    wins: 0u32,
                };
                Candidate::rows(0u32).set(pool, candidate, record);
                for number in 0..length {
                    // The hits of the way in come first, in reverse.
                    let step = select(
                        number + outward < length,
                        length - 1 - number,
                        number + outward - length,
                    );
                    let place = self.trail[(step * lanes::count::<N>() + lane) as usize];
                    let next =
                        lists[shape.heads().claim.index(place) as usize].exchange(first + number);
                    layout.claims(shape).set(
                        pool,
                        first + number,
                        Claim { place, candidate, next },
                    );
                }
            }
        }
    }
}

/// Reads the `seeds` on the `lists`, the `hits` and their `index`. Writes the candidates and their
/// claims to `pool`, and puts the claims on the `lists`.
#[kernel]
fn follow_seeds_kernel<N: Size>(
    work: &Work,
    math: &Math,
    setup: &Setup,
    cuts: &Cuts,
    shape: &Shape,
    layout: &Pool,
    tables: &[Quad],
    hits: &[Quad],
    index: &[u32],
    seeds: &[Quad],
    pool: &mut [u32],
    lists: &mut [Atomic<u32>],
    counts: &mut [Atomic<u32>],
) {
    let (one, total) =
        (math.splat::<f32, N>(1.0f32), counts[shape.pass().seeds.index(0u32) as usize].load());
    let team = work.team();
    let mut state = State::<N>::idle(one);
    let mut walkers = Walkers::<N>::idle(one);
    // The unit's seeds that no lane has yet. The first round asks for some, unless there is no work.
    let mut next = select(work.items > 0, 0u32, total);
    let mut end = next;
    loop {
        let mut idle = lanes::as_bits::<N>(
            walkers.is_in(IDLE).or(walkers.is_in(comptime![ENDED + INWARD])).or(walkers
                .is_in(comptime![ENDED + OUTWARD])
                .vec_and(walkers.kept_layers.less_equal(&words::<N>(1)))),
        );
        let turns = walkers
            .is_in(comptime![ENDED + OUTWARD])
            .vec_and(walkers.kept_layers.greater_than(&words::<N>(1)));
        walkers.phase = select_many(walkers.is_walking(), walkers.phase, words::<N>(IDLE));
        let mut new = words::<N>(0);
        while idle != 0 && next < total {
            if next == end {
                next = counts[shape.pass().followed.index(0u32) as usize]
                    .fetch_add(lanes::count::<N>());
                end = next + lanes::count::<N>();
            }
            if next < total {
                let slot = lists[(shape.pending + next) as usize].load();
                let seed = Seed::load(seeds, slot);
                let rank = rank_of(shape, cuts.keep, seeds, &*lists, seed);
                next += 1;
                if rank < cuts.keep
                    && !shape.is_crowded(&*counts, EVENT.get(Hit::load(hits, seed.outer).segment))
                {
                    let is_own = lanes::numbers::<N>().equal(&words::<N>(first_lane::<N>(idle)));
                    walkers.seed = select_many(is_own, words::<N>(slot), walkers.seed);
                    walkers.rank = select_many(is_own, words::<N>(rank), walkers.rank);
                    new |= lanes::ones::<N>(is_own);
                    idle &= idle - 1;
                }
            }
        }
        let is_new = new.greater_than(&words::<N>(0));
        if lanes::any::<N>(is_new.or(turns)) {
            walkers.start(&mut state, math, tables, hits, seeds, is_new, turns);
        }
        if collective::ballot(team.plane(), lanes::any::<N>(walkers.is_walking())) == 0 {
            break;
        }
        walkers.leave_layer(&mut state, math, setup, shape, tables, hits, index, &*counts);
        walkers
            .enter_layer(team, &mut state, math, setup, cuts, shape, tables, hits, index, &*counts);
        let is_good = walkers
            .is_in(comptime![ENDED + INWARD])
            .vec_and(walkers.kept_layers.greater_equal(&words::<N>(cuts.layers)))
            .vec_and(walkers.final_quality().greater_than(cuts.quality));
        if lanes::any::<N>(is_good) {
            walkers.submit(setup, shape, layout, hits, pool, &*lists, &*counts, is_good);
        }
    }
}
