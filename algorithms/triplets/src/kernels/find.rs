//! The search, after Cámpora Pérez, Neufeld and Riscos Núñez, J. Comput. Sci. 54 (2021) 101422.
//!
//! A team walks one event's groups from the highest z down: it forwards
//! the live tracks into the group, and then seeds new ones that end there.
//!
//! Forwarding never reads which hits are used, and seeding never marks any. So the
//! work within each half of a step is independent, and may be shared out in any way.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;
use hitcube_primitives::SegmentsInternals;

use super::arrange::Arranged;
use super::grouping::Grouping;
use super::history::{History, words_per_hit};
use super::hits::Hit;
use super::lists::{Counts, EventList, list_words_per_hit};
use super::stations::Stations;
use super::step::{Cuts, CutsLaunch, INNER, MIDDLE, OUTER, Plan, PlanLaunch, Step};
use super::{azimuth, filter, original, upwards};
use crate::Method;
use crate::setup::Setup;

/// Gives each event's [`EventList`], and the columns of [`Counts`].
pub fn find_tracks(
    engine: &Engine,
    arranged: &Arranged,
    setup: &Setup,
    grouping: Grouping,
    module_z: &Buffer<f32>,
    entries_per_hit: u32,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let events = &arranged.events;
    let (scratch_words, list_words) =
        (words_per_hit(entries_per_hit), list_words_per_hit(entries_per_hit));
    let layout = Scratch::new(engine, events.count(), events.rows(), events.longest());
    let scratch = Buffer::<u32>::uninit(engine, layout.rows * scratch_words as usize)?;
    let lists = Buffer::uninit(engine, events.rows() * list_words as usize)?;
    // A cube's marks follow the counts, since a kernel has no binding to spare.
    let count_words = Counts::WORDS as usize * events.count();
    let marks = if engine.team_width() > 1 { events.rows() } else { 0 };
    let counts = Buffer::<u32>::uninit(engine, count_words + marks)?;
    let Grouping { method, groups, searched, stride, side_bits, .. } = grouping;
    let plan = PlanLaunch {
        groups,
        searched,
        first_detail: events.rows() as u32,
        stride,
        side_bits,
        bin_bits: grouping.key_layout().1,
        scratch_stride: layout.stride,
        entries_per_hit,
        scratch_words_per_hit: scratch_words,
        list_words_per_hit: list_words,
    };
    // SAFETY: rows come from the event's bins and stay within their group. No step is
    // taken unless its entries fit the history, which also bounds the lists.
    unsafe {
        FindTracks {
            cuts: cuts(setup),
            plan,
            starts: events.starts().arg(),
            module_z: module_z.arg(),
            bins: arranged.bins.arg(),
            records: arranged.records.arg(),
            scratch: scratch.arg(),
            lists: lists.arg(),
            counts: counts.arg(),
            is_original: method == Method::Original,
            is_extended: setup.is_extended(),
        }
        .launch(engine, layout.grid);
    }
    Ok((lists, counts.first(count_words)))
}

fn cuts(Setup { config, cuts, planes, .. }: &Setup) -> CutsLaunch {
    let original = &config.original;
    let (max_scatter, max_slope, unseeded_groups) = match config.method {
        Method::Original => {
            (original.max_scatter, original.max_slope, original.unseeded(planes.len()))
        }
        _ => (cuts.max_scatter, cuts.max_slope, 0),
    };
    CutsLaunch {
        max_scatter,
        max_misses: config.max_misses(),
        window: cuts.window,
        candidates: cuts.candidates,
        first_candidates: cuts.first_candidates,
        hit_weight: config.hit_weight,
        max_three_hit_chi2: cuts.max_three_hit_chi2,
        max_slope,
        tolerance: original.tolerance,
        window_margin: original.window_margin,
        unseeded_groups,
        min_hits: config.min_hits,
        units_per_mm: cuts.units_per_mm,
        seed_gaps: cuts.seed_gaps,
        both_ways: cuts.both_ways.into(),
        is_timed: config.time_window.is_some().into(),
        time_window: config.time_window.unwrap_or(0.0),
    }
}

/// Reads the sorted `records` and their `bins`, and marks the used ones. Keeps each history in
/// `scratch`. Writes the tracks to `lists`, and their `counts`.
#[kernel]
fn find_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    plan: Plan,
    starts: &[u32],
    module_z: &[f32],
    bins: &[u32],
    records: &mut [Packed<Hit>],
    scratch: &mut [u32],
    lists: &mut [u32],
    counts: &mut [Atomic<u32>],
    #[comptime] is_original: bool,
    #[comptime] is_extended: bool,
) {
    work.allow_registers(comptime![
        Tuning::TRIPLETS_REGISTERS[if is_extended { 2 } else { usize::from(is_original) }]
    ]);
    let team = work.team();
    let steps = plan.searched - 2 * plan.stride;
    // The original method's groups are not neighbours, and all its lanes read the same hit.
    let mut stations = Stations::new(team, comptime![!is_original]);
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let base = team.scratch_row(rows.start, plan.scratch_stride) * plan.scratch_words_per_hit;
        let history = History::new(
            team,
            rows,
            base,
            plan.entries_per_hit,
            scratch,
            counts,
            Counts::WORDS * work.items,
        );
        stations.clear(rows);
        let index = event * ((plan.groups << plan.bin_bits) + 1);
        let mut live_start = 0u32;
        let mut live_end = 0u32;
        let mut fits = true;
        for taken in 0..steps {
            let step = Step::new(plan, index, steps - 1 - taken);
            let gaps =
                if comptime![is_extended] { min(cuts.seed_gaps, taken) } else { 0u32.runtime() };
            // An event whose history is full idles through its steps, since all
            // barriers must be reached. The host sees its flag and launches again.
            let middles = Step::new(plan, index, step.group + gaps).rows(bins, MIDDLE).end
                - step.rows(bins, MIDDLE).start;
            let most_seeds = max(middles, step.rows(bins, OUTER).count());
            fits = fits && history.holds(2 * live_end - live_start + most_seeds);
            let live = Rows { start: live_start, end: select(fits, live_end, live_start) };
            stations.load(&*records, step.rows(bins, INNER).start);
            forward::<N>(
                math,
                cuts,
                step,
                &history,
                live,
                module_z,
                bins,
                &stations,
                records,
                scratch,
                is_original,
                is_extended,
            );
            team.sync();
            let seeding = fits && step.group >= cuts.unseeded_groups;
            if comptime![!is_original] {
                stations.tag_used(&history, records, step.rows(bins, INNER));
                // Seeds that skip fewer stations come first.
                for gap in 0..gaps + 1 {
                    for below in 0..gap + 1 {
                        let skipping = Step {
                            plan,
                            group: step.group,
                            middle: step.middle + below,
                            outer: step.outer + gap,
                            index,
                        };
                        azimuth::seed::<N>(
                            math,
                            cuts,
                            skipping,
                            &history,
                            seeding,
                            module_z,
                            bins,
                            &stations,
                            &*records,
                            scratch,
                            is_extended,
                        );
                        if comptime![is_extended] {
                            team.sync();
                        }
                    }
                }
            } else {
                original::seed::<N>(
                    math, cuts, step, &history, seeding, module_z, bins, &*records, scratch,
                );
            }
            live_start = live_end;
            live_end = history.entries();
        }
        let list = EventList::new(rows, plan.list_words_per_hit);
        let count = history.list_latest(scratch);
        if comptime![is_extended] {
            let has_room = upwards::extend::<N>(
                math,
                cuts,
                plan,
                index,
                &history,
                count,
                module_z,
                bins,
                &mut stations,
                records,
                scratch,
            );
            fits = fits && has_room;
        }
        let (tracks, hits) = filter::list_tracks(
            math,
            cuts,
            &history,
            count,
            &*records,
            scratch,
            list,
            lists,
            is_original,
            is_extended,
        );
        if team.rank + 1 == team.width {
            let columns = Counts::columns(0u32, work.items);
            counts[columns.tracks.index(event) as usize].store(tracks);
            counts[columns.hits.index(event) as usize].store(hits);
            counts[columns.overflows.index(event) as usize].store(u32::cast_from(!fits));
        }
        event = work.next(event);
    }
}

/// Extends the tracks of the `live` entries into the step's group, one in each lane.
#[cube]
fn forward<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    history: &History,
    live: Rows,
    module_z: &[f32],
    bins: &[u32],
    stations: &Stations,
    records: &mut [Packed<Hit>],
    scratch: &mut [u32],
    #[comptime] is_original: bool,
    #[comptime] is_extended: bool,
) {
    let (team, fields) = (history.team, history.fields());
    for first in range_stepped(live.start + team.first_row::<N>(), live.end, team.stride::<N>()) {
        let entries = lanes::rows::<N>(first, live.end);
        let (a, b) = (
            fields.before.gather::<N>(&*scratch, entries),
            fields.last.gather::<N>(&*scratch, entries),
        );
        let next = if comptime![is_original] {
            let (a, b) = (
                stations.gather::<N>(math, &*records, a),
                stations.gather::<N>(math, &*records, b),
            );
            original::next_hits::<N>(math, cuts, step, a, b, bins, &*records)
        } else {
            azimuth::next_hits::<N>(
                math,
                cuts,
                step,
                a,
                b,
                module_z,
                bins,
                stations,
                &*records,
                0u32,
                is_extended,
            )
        };
        for lane in 0..lanes::filled::<N>(first, live.end) {
            history.extend(
                scratch,
                records,
                first + lane as u32,
                next.extract_dynamic(lane),
                cuts.max_misses,
            );
        }
    }
}
