//! After the last step, extends each track beyond its seed, towards higher z.
//!
//! A track's *top* is the entry whose `parent` and `before` are its two highest hits. At first that
//! is its seed. Each new hit adds an entry, whose `last` is the top before it.

use hitcube_core::prelude::*;

use super::azimuth::next_hits;
use super::history::{History, LATEST, TOPS};
use super::hits::{Hit, NONE, USED};
use super::stations::Stations;
use super::step::{Cuts, INNER, Plan, Step};

/// Extends the event's `tracks` with unused hits, and says whether their entries fit. It is a barrier.
#[cube]
pub fn extend<N: Size>(
    math: &Math,
    cuts: &Cuts,
    plan: Plan,
    index: u32,
    history: &History,
    tracks: u32,
    module_z: &[f32],
    bins: &[u32],
    stations: &mut Stations,
    records: &mut [Packed<Hit>],
    scratch: &mut [u32],
) -> bool {
    let (team, fields) = (history.team, history.fields());
    let (latest, tops) = (history.list(LATEST), history.list(TOPS));
    for track in range_stepped(team.rank, tracks, team.width) {
        let mut entry = scratch[(latest + track) as usize];
        let length = history.length(&*scratch, entry);
        for _ in 3..length {
            entry = fields.parent.get(&*scratch, entry);
        }
        let is_lost = length == 3 && history.has_used_hit(&*records, &*scratch, entry);
        scratch[(tops + track) as usize] = select(is_lost, NONE, entry);
    }
    let mut fits = true;
    for group in 3..select(cuts.both_ways == 1, plan.searched, 0u32) {
        let step = Step::new(plan, index, group);
        let station = step.rows(bins, INNER);
        let lowest =
            Step::new(plan, index, group - min(group, cuts.max_misses + 1)).rows(bins, INNER).start;
        stations.tag_used(history, records, station);
        team.sync();
        let entries = history.entries();
        fits = fits && history.holds(entries + tracks);
        let live = select(fits, tracks, 0u32);
        for first in range_stepped(team.first_row::<N>(), live, team.stride::<N>()) {
            let top = lanes::gather::<u32, N>(
                &*scratch,
                words::<N>(tops) + lanes::rows::<N>(first, live),
            );
            let is_kept = top.not_equal(&words::<N>(NONE));
            // The first entry of all is a seed.
            let entry = select_many(is_kept, top, words::<N>(0));
            let (a_row, b_row) = (
                fields.before.gather::<N>(&*scratch, entry),
                fields.parent.gather::<N>(&*scratch, entry),
            );
            let is_near = is_kept
                .vec_and(b_row.less_than(&words::<N>(station.start)))
                .vec_and(b_row.greater_equal(&words::<N>(lowest)));
            if lanes::any::<N>(is_near) {
                let next = next_hits::<N>(
                    math, cuts, step, a_row, b_row, module_z, bins, &*stations, &*records, USED,
                    true,
                );
                let taken = select_many(is_near, next, words::<N>(NONE));
                for lane in 0..lanes::filled::<N>(first, live) {
                    let row = taken.extract_dynamic(lane);
                    if row != NONE {
                        let higher = history.add_top(scratch, entry.extract_dynamic(lane), row);
                        scratch[(tops + first) as usize + lane] = higher;
                    }
                }
            }
        }
    }
    team.sync();
    for track in range_stepped(team.rank, tracks, team.width) {
        let mut entry = scratch[(tops + track) as usize];
        let added = history.hits_above(&*scratch, track);
        for _ in 0..added {
            history.mark_used(records, fields.parent.get(&*scratch, entry));
            entry = fields.last.get(&*scratch, entry);
        }
        if added > 0 {
            history.mark_seed(records, &*scratch, entry);
        }
    }
    team.sync();
    fits
}
