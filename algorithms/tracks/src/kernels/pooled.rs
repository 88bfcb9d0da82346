//! A search in which the members of a plane pool their windows.
//!
//! Most windows have a few hits and some have hundreds, so a warp whose units each searched their
//! own would mostly wait. Here the runs of all members are laid end to end, and dealt out evenly.

use hitcube_core::prelude::*;

use super::memory::Shape;
use super::search::{HUGE_BITS, Nearest, Probe, ProbeLanes, Window, WindowLanes};
use crate::constants::{CROWD, NONE};

/// One member's run, among those of its plane.
#[record]
struct Share {
    /// The hits of its run and of those of lower rank.
    end: u32,
    /// What turns a position among all hits into a place.
    offset: u32,
}

/// [`nearest`](super::search::nearest) for the hit of least χ², where each member has one lane. All
/// members of a plane must call it.
#[cube]
#[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
pub fn nearest_in_plane<N: Size>(
    team: Team,
    math: &Math,
    shape: &Shape,
    index: &[u32],
    counts: &[Atomic<u32>],
    window: WindowLanes<N>,
    probe: ProbeLanes<N>,
    is_live: bool,
) -> Nearest<N> {
    let (plane, width) = (team.plane(), comptime![team.width].runtime());
    let mut memory = team.memory(comptime![((Probe::WORDS + Share::WORDS) * team.width) as usize]);
    let (probes, shares) =
        (Probe::columns(0u32, width), Share::columns(Probe::WORDS * width, width));
    // χ² and then the place, so that the least is the best hit.
    let best = Shared::<[Atomic<u64>]>::new_slice(comptime![team.width as usize]);
    probe.store(probes, &mut memory, team.rank);
    best[team.rank as usize].store(joined(HUGE_BITS, NONE));

    let cells = Window {
        cell: window.cell.extract(0usize),
        columns: window.columns.extract(0usize),
        rows: window.rows.extract(0usize),
        from: window.from.extract(0usize),
        to: window.to.extract(0usize),
    };
    let runs = select(is_live, cells.runs(), 0u32);
    let mut tested = 0u32;
    for number in 0..collective::greatest(plane, runs) {
        let mut run = Rows { start: 0, end: 0 };
        if number < runs {
            let own = cells.run(index, number);
            run.start = own.start;
            run.end = own.end;
        }
        tested += run.count();
        let hits = collective::sum(plane, run.count());
        let share = Share { end: hits.before + run.count(), offset: run.start - hits.before };
        shares.set(&mut memory, team.rank, share);
        plane.sync_shared();
        for position in range_stepped(plane.rank, hits.total, plane.width) {
            let mut owner = team.rank - plane.rank;
            #[unroll]
            for round in 1..comptime![plane.width.ilog2() + 1] {
                let step = comptime![plane.width >> round];
                owner += select(shares.end.get(&memory, owner + step - 1) <= position, step, 0u32);
            }
            let place = position + shares.offset.get(&memory, owner);
            let chi2 =
                ProbeLanes::<N>::broadcast(math, probes, &memory, owner).chi2(shape, index, place);
            best[owner as usize].fetch_min(joined(chi2.extract(0usize), place));
        }
        plane.sync_shared();
    }
    if tested > CROWD {
        shape.charge(counts, probe.event.extract(0usize), tested);
    }
    let found = best[team.rank as usize].load();
    Nearest::<N> {
        chi2: probe.x.with(lanes::from_bits::<N>(words::<N>(u32::cast_from(found >> 32)))),
        place: words::<N>(u32::cast_from(found)),
    }
}

#[cube]
fn joined(high: u32, low: u32) -> u64 {
    u64::cast_from(high) << 32 | u64::cast_from(low)
}
