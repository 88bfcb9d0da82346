//! Lists for only those modules that have hits, so that a small event does not pay for the others.
//!
//! Each module of each event has a bit, which its hits set. Its rank among the set bits numbers its
//! lists. There are as many lower lists as hits, and those left over stay empty.

use hitcube_core::prelude::*;
use hitcube_primitives::{exclusive_scan, zeros};

use super::lists::{List, Packet, Run};

const BITS: u32 = u32::BITS;
/// A hit costs about as much as this many empty modules.
const MODULES_PER_HIT: usize = 8;
/// These cost less than the further launches.
const FEW_MODULES: usize = 1 << 16;

/// Whether a batch is quicker so. `all_modules` counts those of each event.
pub fn is_worthwhile(all_modules: usize, hits: usize) -> bool {
    all_modules > FEW_MODULES + MODULES_PER_HIT * hits
}

/// The runs of a batch, and how many each stretch of its rows has.
pub struct Runs<'a> {
    pub runs: &'a Buffer<Run>,
    pub counts: &'a Buffer<u32>,
    pub stretch: usize,
    pub blocks: usize,
}

/// Gives each run its new list, and its offset from that list's entry in `counts`. It returns the
/// former number of each list that has hits.
pub fn renumber_lists(
    engine: &Engine,
    runs: &Runs,
    all_modules: usize,
    counts: &Buffer<u32>,
) -> Result<Buffer<u32>> {
    let words = all_modules.div_ceil(BITS as usize);
    let (marks, mark_counts) = (zeros(engine, words)?, zeros(engine, words)?);
    let (stretch_length, all_modules) = (runs.stretch as u32, all_modules as u32);
    // SAFETY: a list below that of faults is of one of `all_modules`.
    unsafe {
        MarkModules {
            stretch_length,
            all_modules,
            runs: runs.runs.arg(),
            run_counts: runs.counts.arg(),
            marks: marks.arg(),
            mark_counts: mark_counts.arg(),
        }
        .launch(engine, runs.blocks);
    }
    let (mark_starts, names) =
        (exclusive_scan(&mark_counts)?, Buffer::uninit(engine, counts.len())?);
    // SAFETY: likewise, and no more bits are set than there are hits, or lower lists.
    unsafe {
        RankRuns {
            stretch_length,
            all_modules,
            lower_lists: (counts.len() / 2) as u32,
            marks: marks.arg(),
            mark_starts: mark_starts.arg(),
            run_counts: runs.counts.arg(),
            runs: runs.runs.arg(),
            counts: counts.arg(),
            names: names.arg(),
        }
        .launch(engine, runs.blocks);
    }
    Ok(names)
}

/// Gives each packet the module and the event of its list's former number in `names`.
pub fn name_packets(
    engine: &Engine,
    names: &Buffer<u32>,
    lists: &Buffer<List>,
    packets: &Buffer<Packet>,
    modules: usize,
) {
    let block = engine.tuning().medium_block;
    // SAFETY: a packet below the last list's start has been described, and its list has hits.
    unsafe {
        NamePackets {
            block_length: block as u32,
            lane_bits: engine.lanes().ilog2(),
            faults: lists.len() as u32 - 1,
            modules: modules as u32,
            names: names.arg(),
            lists: lists.arg(),
            packets: packets.arg(),
        }
        .launch(engine, packets.len().div_ceil(block));
    }
}

/// Reads the `runs`. Sets their modules' bits in `marks`, and counts each word's in `mark_counts`.
#[kernel]
fn mark_modules_kernel(
    work: &Work,
    stretch_length: u32,
    all_modules: u32,
    runs: &[Packed<Run>],
    run_counts: &[u32],
    marks: &mut [Atomic<u32>],
    mark_counts: &mut [Atomic<u32>],
) {
    let (plane, planes) = (work.team().plane(), work.team().planes());
    let mut block = work.first();
    while block < work.items {
        let stretch = block * planes.width + planes.rank;
        for number in range_stepped(plane.rank, run_counts[stretch as usize], plane.width) {
            let list = Run::load(runs, stretch * stretch_length + number).list;
            if list < 2 * all_modules {
                let module = list % all_modules;
                let (word, bit) = ((module / BITS) as usize, 1u32 << (module % BITS));
                if marks[word].fetch_or(bit) & bit == 0 {
                    mark_counts[word].fetch_add(1u32);
                }
            }
        }
        block = work.next_unshared(block);
    }
}

/// Reads the `marks` and their `mark_starts`. Rewrites the `runs`, adds to each list's entry in
/// `counts`, and writes its former number to `names`.
#[kernel]
fn rank_runs_kernel(
    work: &Work,
    stretch_length: u32,
    all_modules: u32,
    lower_lists: u32,
    marks: &[u32],
    mark_starts: &[u32],
    run_counts: &[u32],
    runs: &mut [u32],
    counts: &mut [Atomic<u32>],
    names: &mut [u32],
) {
    let (plane, planes, run) = (work.team().plane(), work.team().planes(), Run::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let stretch = block * planes.width + planes.rank;
        for number in range_stepped(plane.rank, run_counts[stretch as usize], plane.width) {
            let own = stretch * stretch_length + number;
            let name = run.list.get(&*runs, own);
            let (side, module) = (name / all_modules, name % all_modules);
            let word = (module / BITS) as usize;
            let rank =
                mark_starts[word] + (marks[word] & ((1u32 << (module % BITS)) - 1)).count_ones();
            // The list of faults is module 0 of a third side, whose rank is 0.
            let list = side * lower_lists + rank;
            let offset = counts[list as usize].fetch_add(run.length.get(&*runs, own));
            run.list.set(runs, own, list);
            run.offset.set(runs, own, offset);
            if offset == 0 {
                names[list as usize] = name;
            }
        }
        block = work.next_unshared(block);
    }
}

/// Reads the `names` of the `lists`. Rewrites the module and the event of the `packets`.
#[kernel]
fn name_packets_kernel(
    work: &Work,
    block_length: u32,
    lane_bits: u32,
    faults: u32,
    modules: u32,
    names: &[u32],
    lists: &[Packed<List>],
    packets: &mut [u32],
) {
    let (team, packet) = (work.team(), Packet::rows(0u32));
    let count = List::load(lists, faults).start >> lane_bits;
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for row in range_stepped(own.start + team.rank, own.end, team.width) {
            let name = names[packet.list.get(&*packets, row) as usize];
            packet.module.set(packets, row, name % modules);
            packet.event.set(packets, row, name / modules);
        }
        block = work.next_unshared(block);
    }
}
