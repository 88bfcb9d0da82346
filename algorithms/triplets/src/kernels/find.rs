//! The search. A team walks one event's groups from the highest z down: it forwards
//! the live tracks into the group, and then seeds new ones that end there.
//!
//! Forwarding never reads which hits are used, and seeding never marks any. So the
//! work within each half of a step is independent, and may be shared out in any way.

use cubecl::prelude::*;
use hitcube_core::lanes;
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch_with_lanes};

use super::collect::list_words_per_hit;
use super::history::{History, words_per_hit};
use super::hits::Record;
use super::{Arranged, Grouping, azimuth, filter, original};
use crate::{Config, Method};

/// The cuts of the chosen method. See [`Config`].
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Cuts {
    pub max_scatter: f32,
    pub max_misses: u32,
    pub window: u32,
    pub candidates: u32,
    pub first_candidates: u32,
    pub hit_weight: f32,
    pub max_three_hit_chi2: f32,
    pub max_slope: f32,
    pub tolerance: f32,
    pub window_margin: f32,
    pub unseeded_groups: u32,
}

/// The sizes of a launch. See [`Grouping`].
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Plan {
    pub groups: u32,
    pub stride: u32,
    pub side_bits: u32,
    bin_bits: u32,
    longest_event: u32,
    entries_per_hit: u32,
    scratch_words_per_hit: u32,
    list_words_per_hit: u32,
}

/// One step of one event.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Step {
    pub plan: Plan,
    /// The group that tracks are extended into, and that seeds end in.
    pub group: u32,
    /// Where the event's bins start.
    index: u32,
}

#[cube]
impl Step {
    /// The group of a seed's third hit for `back` = 0, its second for 1, its first for 2.
    pub fn group(&self, #[comptime] back: u32) -> u32 {
        self.group + self.plan.stride * back
    }

    /// Where the bins of that group start.
    pub fn first_bin(&self, #[comptime] back: u32) -> u32 {
        self.index + (self.group(back) << self.plan.bin_bits)
    }

    /// The rows of that group.
    pub fn rows(&self, bins: &[u32], #[comptime] back: u32) -> Rows {
        let first = self.first_bin(back);
        Rows {
            start: bins[first as usize],
            end: bins[(first + (1u32 << self.plan.bin_bits)) as usize],
        }
    }
}

/// Gives each event's track lists (see [`Found`](super::Found)), and three runs of one
/// count an event: its tracks, their hits, and 1 if its history ran out of room.
pub fn find_tracks(
    arranged: &Arranged,
    config: &Config,
    grouping: Grouping,
    module_z: &Buffer<f32>,
    entries_per_hit: u32,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let engine = module_z.engine();
    let events = &arranged.events;
    let (scratch_words, list_words) =
        (words_per_hit(entries_per_hit), list_words_per_hit(entries_per_hit));
    let scratch = Buffer::<u32>::uninit(
        engine,
        engine.scratch_rows(events.rows(), events.longest()) * scratch_words as usize,
    )?;
    let lists = Buffer::uninit(engine, events.rows() * list_words as usize)?;
    let counts = Buffer::uninit(engine, 3 * events.count())?;
    let Grouping { method, groups, stride, side_bits } = grouping;
    let plan = PlanLaunch::new(
        groups,
        stride,
        side_bits,
        grouping.key_layout().1,
        events.longest() as u32,
        entries_per_hit,
        scratch_words,
        list_words,
    );
    // SAFETY: rows come from the event's bins and stay within their group. No step is
    // taken unless its entries fit the history, which also bounds the lists.
    unsafe {
        launch_with_lanes!(
            engine,
            events.count(),
            find_tracks_kernel(
                engine.math(),
                cuts(config, module_z.len()),
                plan,
                events.starts().arg(),
                module_z.arg(),
                arranged.bins.arg(),
                arranged.records.arg(),
                scratch.arg(),
                lists.arg(),
                counts.arg(),
                method,
            )
        );
    }
    Ok((lists, counts))
}

fn cuts(config: &Config, modules: usize) -> CutsLaunch {
    let Config { azimuth, original, .. } = config;
    let (max_scatter, unseeded_groups) = match config.method {
        Method::Azimuth => (azimuth.max_scatter, 0),
        Method::Original => (original.max_scatter, original.unseeded(modules)),
    };
    CutsLaunch::new(
        max_scatter,
        config.max_misses(),
        azimuth.window_units(),
        azimuth.candidates,
        azimuth.first_candidates,
        config.hit_weight,
        azimuth.max_three_hit_chi2,
        original.max_slope,
        original.tolerance,
        original.window_margin,
        unseeded_groups,
    )
}

#[cube(launch_unchecked)]
fn find_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    cuts: &Cuts,
    plan: Plan,
    starts: &[u32],
    module_z: &[f32],
    bins: &[u32],
    records: &mut [Record],
    scratch: &mut [u32],
    lists: &mut [u32],
    counts: &mut [u32],
    #[comptime] method: Method,
) {
    let team = work.team();
    let steps = plan.groups - 2 * plan.stride;
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let base = team.scratch_row(rows.start, plan.longest_event) * plan.scratch_words_per_hit;
        let history = History::new(team, rows, base, scratch);
        let index = event * ((plan.groups << plan.bin_bits) + 1);
        let mut live_start = 0u32;
        let mut live_end = 0u32;
        let mut fits = true;
        for taken in 0..steps {
            let step = Step { plan, group: steps - 1 - taken, index };
            // An event that has run out of room idles through its steps, since all
            // barriers must be reached. The host sees its flag and launches again.
            let most_seeds = max(step.rows(bins, 1u32).count(), step.rows(bins, 2u32).count());
            fits = fits
                && 2 * live_end - live_start + most_seeds <= rows.count() * plan.entries_per_hit;
            let live = Rows { start: live_start, end: select(fits, live_end, live_start) };
            forward::<N>(
                math, cuts, step, &history, live, module_z, bins, records, scratch, method,
            );
            team.sync();
            let seeding = fits && step.group >= cuts.unseeded_groups;
            if comptime![method == Method::Azimuth] {
                azimuth::seed::<N>(
                    math, cuts, step, &history, seeding, module_z, bins, &*records, scratch,
                );
            } else {
                original::seed::<N>(
                    math, cuts, step, &history, seeding, module_z, bins, &*records, scratch,
                );
            }
            live_start = live_end;
            live_end = history.entries();
        }
        let list = rows.start * plan.list_words_per_hit;
        let (tracks, hits) =
            filter::list_tracks(math, cuts, &history, &*records, &*scratch, list, lists, method);
        if team.rank + 1 == team.width {
            counts[event as usize] = tracks;
            counts[(work.items + event) as usize] = hits;
            counts[(2 * work.items + event) as usize] = u32::cast_from(!fits);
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
    records: &mut [Record],
    scratch: &mut [u32],
    #[comptime] method: Method,
) {
    let team = history.team;
    for first in range_stepped(live.start + team.first_row::<N>(), live.end, team.stride::<N>()) {
        let (a, b) =
            history.ends::<N>(math, &*scratch, &*records, lanes::rows::<N>(first, live.end));
        let next = if comptime![method == Method::Azimuth] {
            azimuth::next_hits::<N>(math, cuts, step, a, b, module_z, bins, &*records)
        } else {
            original::next_hits::<N>(math, cuts, step, a, b, bins, &*records)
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
