//! Chooses the tracks among an event's candidates: the best first, if all its hits are free.
//!
//! That rule is applied in rounds. A candidate wins if no better one that is still open claims one
//! of its hits, and one that has lost a hit to a winner is closed.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::Memory;
use super::candidates::{Candidate, Pool};
use super::memory::{EventCounts, Grid, Hit, Shape, Thread};
use crate::constants::NONE;
use crate::layout::Layout;

pub fn arbitrate(engine: &Engine, memory: &Memory, layout: &Layout, pass: usize) -> Result<()> {
    // SAFETY: only candidates and claims that were written are counted or listed, and they hold places
    // of this pass. A hit's row is below `hit_count`.
    unsafe {
        Arbitrate {
            shape: memory.shape(pass),
            layout: memory.pool_shape(),
            layers: layout.layers.len() as u32,
            pass: pass as u32,
            hits: memory.hits.arg(),
            index: memory.index.arg(),
            pool: memory.pool.arg(),
            threads: memory.threads.arg(),
            lists: memory.lists.arg(),
            counts: memory.counts.arg(),
        }
        .launch(engine, LaunchGrid::of_width(memory.events, engine.tuning().event_width));
    }
    Ok(())
}

/// Whether no better candidate that is open claims a hit of the candidate `own`.
#[cube]
fn is_unrivalled(
    shape: &Shape,
    layout: &Pool,
    pool: &[u32],
    lists: &[Atomic<u32>],
    own: u32,
) -> bool {
    let (all, claims) = (Candidate::rows(0u32), layout.claims(shape));
    let (grade, number) = (all.grade.get(pool, own), all.number.get(pool, own));
    let mut claim = all.first.get(pool, own);
    let end = claim + all.length.get(pool, own);
    let mut is_best = true;
    while claim < end && is_best {
        let mut other =
            lists[shape.heads().claim.index(claims.place.get(pool, claim)) as usize].load();
        while other != NONE && is_best {
            let rival = claims.candidate.get(pool, other);
            let rival_grade = all.grade.get(pool, rival);
            let is_better = select(
                rival_grade == grade,
                all.number.get(pool, rival) < number,
                rival_grade > grade,
            );
            is_best = !(is_better & (all.is_open.get(pool, rival) != 0));
            other = claims.next.get(pool, other);
        }
        claim += 1;
    }
    is_best
}

/// Reads the candidates in `pool` and the `lists` of their claims. Marks the tracks' hits as taken in
/// `index`, joins them in `threads`, and adds to each event's `counts`.
#[kernel]
fn arbitrate_kernel(
    work: &Work,
    shape: &Shape,
    layout: &Pool,
    layers: u32,
    pass: u32,
    hits: &[Quad],
    index: &mut [u32],
    pool: &mut [u32],
    threads: &mut [u32],
    lists: &mut [Atomic<u32>],
    counts: &mut [Atomic<u32>],
) {
    let (team, all, claims) = (work.team(), Candidate::rows(0u32), layout.claims(shape));
    let (is_taken, thread, totals) =
        (shape.columns().is_taken, Thread::columns(0u32, shape.hit_count), EventCounts::rows(0u32));
    let open = Counter::new(team);
    let mut event = work.first();
    while event < work.items {
        let first = Grid::load(hits, shape.hit_count + event * layers).first * layout.keep;
        let end = first + counts[shape.events().candidates.index(event) as usize].load();
        let mut tracks = 0u32;
        let mut taken = 0u32;
        let mut longest = 0u32;
        loop {
            open.reset();
            for own in range_stepped(first + team.rank, end, team.width) {
                if all.is_open.get(&*pool, own) != 0 {
                    let wins = is_unrivalled(shape, layout, &*pool, &*lists, own);
                    all.wins.set(pool, own, u32::cast_from(wins));
                }
            }
            team.sync();
            for own in range_stepped(first + team.rank, end, team.width) {
                let it = all.get(&*pool, own);
                if (it.is_open & it.wins) != 0 {
                    let mut head = NONE.runtime();
                    let mut length = 0u32;
                    for back in 0..it.length {
                        let place = claims.place.get(&*pool, it.first + it.length - 1 - back);
                        // A track may have come upon one hit on both its ways.
                        if is_taken.get(&*index, place) == 0 {
                            let row = Hit::load(hits, place).row;
                            is_taken.set(index, place, 1u32);
                            thread.next.set(threads, row, head);
                            head = row;
                            length += 1;
                        }
                    }
                    thread.length.set(threads, head, length);
                    thread.quality.set(threads, head, it.quality);
                    thread.pass.set(threads, head, pass);
                    all.is_open.set(pool, own, 0u32);
                    tracks += 1;
                    taken += length;
                    longest = max(longest, length);
                }
            }
            team.sync();
            for own in range_stepped(first + team.rank, end, team.width) {
                let it = all.get(&*pool, own);
                if it.is_open != 0 {
                    let mut lost = 0u32;
                    for claim in it.first..it.first + it.length {
                        lost |= is_taken.get(&*index, claims.place.get(&*pool, claim));
                    }
                    all.is_open.set(pool, own, 1 - lost);
                    open.take(1 - lost);
                }
            }
            if open.total() == 0 {
                break;
            }
        }
        let (new_tracks, new_hits, most) = (
            collective::total(team, tracks),
            collective::total(team, taken),
            collective::greatest(team, longest),
        );
        if team.rank == 0 {
            counts[totals.tracks.index(event) as usize].fetch_add(new_tracks);
            counts[totals.hits.index(event) as usize].fetch_add(new_hits);
            let word = totals.longest.index(event) as usize;
            counts[word].store(max(counts[word].load(), most));
        }
        event = work.next(event);
    }
}
