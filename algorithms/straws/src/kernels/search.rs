//! Takes each bunch through all steps up to the selection.

use hitcube_core::prelude::*;

use super::candidates::{list_candidates, make_circles};
use super::group::{Bunch, Lists, group_hits};
use super::halves::make_halves;
use super::memory::{Capacity, Memory, Plan, plan};
use super::select::{REJECTED, select_candidate};
use super::skewlets::{list_pairs, make_skewlets};
use super::tables::{ALL_BINS, Setup, Tables};
use super::triplets::make_triplets;
use crate::data::records::{BunchEdges, StepCounts};
use crate::layout::{FIRST_LOWER, FIRST_PIVOT};
use crate::{Counts, DeviceHits};

/// The good tracks of a batch. They are only to be read if the capacity held what was needed.
pub struct Found {
    pub needed: Capacity,
    /// Of the owned bunches.
    pub counts: Counts,
    /// Each bunch's first track, and then the total.
    pub(super) track_starts: Vec<u32>,
    pub(super) record_words: usize,
    /// For each bunch, `stride` words: where each of its records is, in order, and then those.
    pub(super) records: Buffer<u32>,
    pub(super) stride: usize,
}

pub fn search_bunches(
    engine: &Engine,
    input: &DeviceHits,
    tables: &Tables,
    capacity: Capacity,
) -> Result<Found> {
    let bunches = input.bunches.len();
    let tuning = engine.tuning();
    let scratch =
        Scratch::new(engine, LaunchGrid::of_width(bunches, tuning.bunch_width), bunches, 1);
    let teams = scratch.rows;
    let (plan, team_words) =
        plan(input.largest_bunch, capacity, tuning.bunch_width / tuning.plane_width);
    let stride = capacity.candidates as usize + capacity.record_words as usize;
    let memory = Buffer::<u32>::uninit(engine, teams * team_words)?;
    let counters = Buffer::<u32>::uninit(engine, teams * (tables.setup.tubes + ALL_BINS) as usize)?;
    let records = Buffer::uninit(engine, bunches * stride)?;
    let statuses =
        Buffer::<u32>::uninit(engine, bunches * (StepCounts::WORDS + Capacity::WORDS) as usize)?;
    // SAFETY: every hit's tube was checked on upload, and no bunch has more than its plan allows.
    // Each list that can outgrow its capacity is cut off there, and what follows reads only what
    // was written, or masks the lanes past its end.
    unsafe {
        SearchBunches {
            setup: tables.setup_arg(),
            plan,
            scratch_stride: scratch.stride,
            record_capacity: capacity.record_words,
            tables: tables.words.arg(),
            input: input.hits.arg(),
            bunches: input.bunches.arg(),
            counters: counters.arg(),
            memory: memory.arg(),
            records: records.arg(),
            statuses: statuses.arg(),
        }
        .launch_with_lanes(engine, scratch.grid, tuning.straw_lanes);
    }
    let mut found = Found {
        needed: bytemuck::Zeroable::zeroed(),
        counts: Counts::default(),
        track_starts: vec![0],
        record_words: 0,
        records,
        stride,
    };
    statuses.read_in_place(|statuses| {
        let (counts, needs) = statuses.split_at(bunches * StepCounts::WORDS as usize);
        let (counts, needs): (&[StepCounts], &[Capacity]) =
            (bytemuck::cast_slice(counts), bytemuck::cast_slice(needs));
        for (bunch, (counts, needed)) in counts.iter().zip(needs).enumerate() {
            found.needed = found.needed.union(needed);
            found.track_starts.push(found.track_starts[bunch] + counts.good);
            if input.owned.contains(&bunch) {
                found.counts += Counts::of_bunch(counts);
                found.record_words += needed.record_words as usize;
            }
        }
    })?;
    Ok(found)
}

/// Reads the `input` hits of each of `bunches`, and the `tables`. `counters` and `memory` are scratch.
/// Writes the good candidates' `records`. `statuses` gets each bunch's [`StepCounts`], and then the
/// [`Capacity`] that each needed.
#[kernel]
fn search_bunches_kernel<N: Size>(
    work: &Work,
    math: &Math,
    setup: &Setup,
    plan: &Plan,
    scratch_stride: u32,
    record_capacity: u32,
    tables: &[u32],
    input: &[u32],
    bunches: &[Packed<BunchEdges>],
    counters: &mut [Atomic<u32>],
    memory: &mut [u32],
    records: &mut [u32],
    statuses: &mut [u32],
) {
    let team = work.team();
    let (plane, planes) = (team.plane(), team.planes());
    let mut lists = Lists::new();
    let listed = Counter::new(team);
    let allocator = Counter::new(team);
    let mut counts = lanes::local::<u32>(StepCounts::WORDS as usize);
    let count_of = StepCounts::rows(0u32);
    let mut item = work.first();
    while item < work.items {
        let (edges, slot) =
            (BunchEdges::load(bunches, item), team.scratch_row(item, scratch_stride));
        let bunch = Bunch {
            first: edges.start,
            hits: edges.end - edges.start,
            core: Rows { start: edges.core_start - edges.start, end: edges.core_end - edges.start },
            counters: slot * (setup.tubes + ALL_BINS),
            memory: Memory::new(plan, slot * plan.words, planes.rank),
        };
        let order = item * (plan.candidate_rows + record_capacity);
        let first_word = order + plan.candidate_rows;
        for word in 0..StepCounts::WORDS as usize {
            counts[word] = 0;
        }
        listed.reset();
        allocator.reset();

        group_hits(team, setup, &bunch, tables, input, counters, memory, &mut lists);
        for row in 0..3u32 {
            counts[count_of.triplets.at(row).index(0u32) as usize] = make_triplets::<N>(
                team,
                math,
                setup,
                &bunch,
                lists.of(FIRST_PIVOT + row),
                tables,
                input,
                &*counters,
                memory,
            );
        }
        for layer in 0..4u32 {
            counts[count_of.half_skewlets.at(layer).index(0u32) as usize] = make_halves::<N>(
                team,
                math,
                setup,
                &bunch,
                layer,
                lists.of(FIRST_LOWER + layer),
                tables,
                input,
                &*counters,
                memory,
            );
        }
        team.sync();
        for range in 0..3u32 {
            counts[count_of.skewlet_pairs.index(0u32) as usize] += list_pairs::<N>(
                team,
                setup,
                &bunch,
                lists.of(FIRST_LOWER + range),
                lists.of(FIRST_LOWER + range + 1),
                &listed,
                memory,
            );
        }
        let pairs = listed.total();
        make_skewlets::<N>(
            team,
            math,
            setup,
            &bunch,
            min(pairs, plan.pair_rows),
            tables,
            counters,
            memory,
            &mut counts,
        );

        // Planes count their candidates first, so as to list them in order.
        let mut own_candidates = 0u32;
        if comptime![team.width > 1] {
            own_candidates = list_candidates::<N>(
                team,
                math,
                setup,
                &bunch,
                &lists,
                0u32,
                0u32,
                tables,
                memory,
                &mut counts,
            );
        }
        let first_slot =
            collective::sum_by_plane(team, select(plane.rank == 0, own_candidates, 0u32)).before;
        own_candidates = list_candidates::<N>(
            team,
            math,
            setup,
            &bunch,
            &lists,
            first_slot,
            plan.candidate_rows,
            tables,
            memory,
            &mut counts,
        );
        let all_candidates = team.sum(select(plane.rank == 0, own_candidates, 0u32)).total;
        let candidates = min(all_candidates, plan.candidate_rows);
        make_circles::<N>(team, math, &bunch, candidates, memory);
        team.sync();

        let mut longest_road = 0u32;
        for candidate in range_stepped(planes.rank, candidates, planes.width) {
            let (address, crossed) = select_candidate::<N>(
                plane,
                math,
                setup,
                &bunch,
                Rows { start: first_word, end: first_word + record_capacity },
                &allocator,
                candidate,
                tables,
                &*counters,
                memory,
                records,
            );
            if plane.rank == 0 {
                bunch.memory.candidates.record.set(memory, candidate, address);
            }
            longest_road = max(longest_road, crossed + 1);
        }
        team.sync();

        let own = team.share(Rows { start: 0, end: candidates });
        let mut good = 0u32;
        for candidate in own.start..own.end {
            good +=
                u32::cast_from(bunch.memory.candidates.record.get(&*memory, candidate) != REJECTED);
        }
        counts[count_of.good.index(0u32) as usize] = good;
        let mut next = order + collective::sum(team, good).before;
        for candidate in own.start..own.end {
            let address = bunch.memory.candidates.record.get(&*memory, candidate);
            if address != REJECTED {
                records[next as usize] = address;
                next += 1;
            }
        }

        for word in 0..StepCounts::WORDS {
            let total = collective::total(team, counts[word as usize]);
            if team.rank == 0 {
                statuses[(item * StepCounts::WORDS + word) as usize] = total;
            }
        }
        let needed = Capacity {
            pairs,
            candidates: all_candidates,
            record_words: allocator.total(),
            road_tubes: collective::greatest(team, longest_road),
        };
        if team.rank == 0 {
            Capacity::rows(work.items * StepCounts::WORDS).set(statuses, item, needed);
        }
        item = work.next(item);
    }
}
