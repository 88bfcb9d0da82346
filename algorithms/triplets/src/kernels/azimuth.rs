//! Forwarding and seeding of the methods that go station by station. Each lane makes a search of its own.
//!
//! An *extended* search also knows times, and a parallel beam, in which x stands for the azimuth.

use hitcube_core::prelude::*;

use super::details::{Clock, DetailLanes};
use super::grouping::{AZIMUTH_BIN_BITS, AZIMUTH_BITS};
use super::history::{History, OUTER_RANKS, UNUSED_MIDDLE, UNUSED_OUTER};
use super::hits::{AZIMUTH, Hit, HitLanes, Lines, NONE, SIDE_SHIFT, USED, azimuth, wrapped_x};
use super::stations::{RING_MASK, Stations};
use super::step::{Cuts, INNER, MIDDLE, OUTER, Step};
use crate::config::LEAST_SQUARE;

const BIN_SHIFT: u32 = AZIMUTH_BITS - AZIMUTH_BIN_BITS;

/// The first row of the bin that holds `angle`, or with `next` = 1, of the bin after it.
#[cube]
fn bin_start<N: Size>(
    bins: &[u32],
    first_bin: u32,
    angle: Words<N>,
    #[comptime] next: u32,
) -> Words<N> {
    lanes::gather::<u32, N>(bins, words::<N>(first_bin + next) + (angle >> words::<N>(BIN_SHIFT)))
}

/// Brings a row that is less than a turn past the end of `ring` back into it.
#[cube]
fn wrap<N: Size>(row: Words<N>, ring: Rows) -> Words<N> {
    select_many(row.less_than(&words::<N>(ring.end)), row, row - words::<N>(ring.count()))
}

/// The azimuths from `low` on, and the rows of `station` that may have them.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Window<N: Size> {
    station: Rows,
    first: Words<N>,
    /// The most that any lane has.
    rows: u32,
    low: Words<N>,
    width: Words<N>,
}

/// The lines on which tracks look for their next hit.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Aim<N: Size> {
    lines: Lines<N>,
    /// That of their last hit.
    clock: Clock<N>,
    first_detail: u32,
    #[cube(comptime)]
    is_extended: bool,
}

#[cube]
impl<N: Size> Aim<N> {
    /// The lines through `a` and `b`, which is at `b_row`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    fn new(
        math: &Math,
        cuts: &Cuts,
        step: Step,
        a: HitLanes<N>,
        b: HitLanes<N>,
        b_row: Words<N>,
        records: &[Packed<Hit>],
        #[comptime] is_extended: bool,
    ) -> Aim<N> {
        let (lines, first_detail) = (Lines::<N>::through(a, b), step.plan.first_detail);
        let detail = if comptime![is_extended] {
            DetailLanes::<N>::gather(math, records, b_row + words::<N>(first_detail))
        } else {
            DetailLanes::<N> { time: b.z, var_x: b.z, var_y: b.z, tag: words::<N>(0) }
        };
        Aim::<N> {
            lines,
            clock: Clock::<N>::new(b, detail, lines, cuts.units_per_mm > 0.0),
            first_detail,
            is_extended,
        }
    }

    /// The lanes of `mask` in which the hit at `row` and `z` is in time.
    fn in_time(
        &self,
        math: &Math,
        cuts: &Cuts,
        records: &[Packed<Hit>],
        row: Words<N>,
        z: Number<f32, N>,
        mask: Mask<N>,
    ) -> Mask<N> {
        if comptime![self.is_extended] {
            let mut passes = lanes::ones::<N>(mask);
            if cuts.is_timed == 1 && lanes::any::<N>(mask) {
                let detail =
                    DetailLanes::<N>::gather(math, records, row + words::<N>(self.first_detail));
                passes &= lanes::ones::<N>(self.clock.allows(detail, z, cuts.time_window));
            }
            passes.equal(&words::<N>(1))
        } else {
            mask
        }
    }

    /// The azimuth after `dz`.
    fn key(&self, cuts: &Cuts, dz: Number<f32, N>) -> Words<N> {
        let point = self.lines.after(dz);
        if comptime![self.is_extended] {
            let is_parallel = floats::<N>(cuts.units_per_mm).greater_than(&floats::<N>(0.0));
            select_many(is_parallel, wrapped_x::<N>(point.x, cuts.units_per_mm), azimuth(point))
        } else {
            azimuth(point)
        }
    }
}

/// The closest hit so far, and its squared distance.
#[derive(CubeType)]
struct Best<N: Size> {
    row: Words<N>,
    scatter: Number<f32, N>,
}

#[cube]
impl<N: Size> Best<N> {
    /// Tries the hits in `window`. Each is in `hits`, at the bits of its row that `mask` has.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    fn improve(
        &mut self,
        math: &Math,
        cuts: &Cuts,
        window: Window<N>,
        aim: Aim<N>,
        records: &[Packed<Hit>],
        hits: &[Packed<Hit>],
        #[comptime] mask: u32,
        #[comptime] vetoed: u32,
    ) {
        // A lane whose bins are done walks on, but what it meets fails the window.
        for offset in 0..window.rows {
            let row = wrap::<N>(window.first + words::<N>(offset), window.station);
            let met = HitLanes::<N>::gather(math, hits, row & words::<N>(mask));
            let scatter = aim.lines.residuals(met).norm_squared().at_least(LEAST_SQUARE);
            let in_window = ((met.tag - window.low) & words::<N>(comptime![AZIMUTH | vetoed]))
                .less_equal(&window.width);
            let is_closer = in_window.vec_and(scatter.less_than(self.scatter));
            let better = aim.in_time(math, cuts, records, row, met.z, is_closer);
            self.row = select_many(better, row, self.row);
            self.scatter = better.select(scatter, self.scatter);
        }
    }
}

/// The hit of the step's station that lies closest to each line, among those within
/// the window around the line's azimuth after `dz`, and whose squared distance is
/// below `limit`. Gives its row, or [`NONE`], and the new limit. Hits with a tag bit
/// of `vetoed` are skipped.
#[cube]
fn search<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    aim: Aim<N>,
    dz: Number<f32, N>,
    limit: Number<f32, N>,
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
    #[comptime] vetoed: u32,
) -> (Words<N>, Number<f32, N>) {
    let station = step.rows(bins, INNER);
    let low = (aim.key(cuts, dz) - words::<N>(cuts.window)) & words::<N>(AZIMUTH);
    let width = words::<N>(2 * cuts.window);
    let high = (low + width) & words::<N>(AZIMUTH);
    let first = bin_start::<N>(bins, step.first_bin(INNER), low, 0u32);
    let turn = select_many(high.less_than(&low), words::<N>(station.count()), words::<N>(0));
    let end = bin_start::<N>(bins, step.first_bin(INNER), high, 1u32) + turn;

    let window =
        Window::<N> { station, first, rows: lanes::greatest::<N>(end - first), low, width };
    let mut best = Best::<N> { row: words::<N>(NONE), scatter: limit };
    if comptime![stations.has_ring].runtime() && stations.reaches(station.end) {
        best.improve(math, cuts, window, aim, records, &stations.ring, RING_MASK, vetoed);
    } else {
        best.improve(math, cuts, window, aim, records, records, 0xffff_ffffu32, vetoed);
    }
    (best.row, best.scatter)
}

/// The row that continues each track that ends in the hits at `a_row` and `b_row`, or [`NONE`].
#[cube]
pub fn next_hits<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    a_row: Words<N>,
    b_row: Words<N>,
    module_z: &[f32],
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
    #[comptime] vetoed: u32,
    #[comptime] is_extended: bool,
) -> Words<N> {
    let (a, b) =
        (stations.gather::<N>(math, records, a_row), stations.gather::<N>(math, records, b_row));
    let module = step.group << step.plan.side_bits;
    let same_side_z = select_many(
        (a.tag & words::<N>(1 << SIDE_SHIFT)).equal(&words::<N>(0)),
        floats::<N>(module_z[module as usize]),
        floats::<N>(module_z[(module + step.plan.side_bits) as usize]),
    );
    let (best, _) = search::<N>(
        math,
        cuts,
        step,
        Aim::<N>::new(math, cuts, step, a, b, b_row, records, is_extended),
        math.number(same_side_z) - a.z,
        math.splat::<f32, N>(cuts.max_scatter),
        bins,
        stations,
        records,
        vetoed,
    );
    best
}

/// The first row of `station` whose azimuth is at least `angle`, going round.
#[cube]
fn first_at_or_after<N: Size>(
    math: &Math,
    angle: Words<N>,
    station: Rows,
    first_bin: u32,
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
) -> Words<N> {
    let end = bin_start::<N>(bins, first_bin, angle, 1u32);
    let mut row = bin_start::<N>(bins, first_bin, angle, 0u32);
    for _ in 0..lanes::greatest::<N>(end - row) {
        let met =
            stations.gather::<N>(math, records, wrap::<N>(row, station)).tag & words::<N>(AZIMUTH);
        row += lanes::ones::<N>(met.less_than(&angle).vec_and(row.less_than(&end)));
    }
    wrap::<N>(row, station)
}

/// Makes at most one seed of each unused hit of the middle station that has none yet. It is a barrier.
#[cube]
pub fn seed<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    history: &History,
    enabled: bool,
    module_z: &[f32],
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
    scratch: &mut [u32],
    #[comptime] is_extended: bool,
) {
    let team = history.team;
    let outer = step.rows(bins, OUTER);
    let partners = Rows {
        start: 0,
        end: history.list_unused(scratch, records, outer, UNUSED_OUTER, true, false),
    };
    let unused = history.list_unused(
        scratch,
        records,
        step.rows(bins, MIDDLE),
        UNUSED_MIDDLE,
        false,
        is_extended,
    );
    team.sync();
    let middles = select(enabled && partners.end > 0, unused, 0);
    let is_first_step = step.group + 3 == step.plan.searched;
    let tries = min(select(is_first_step, cuts.first_candidates, cuts.candidates), partners.end);
    let side_bits = step.plan.side_bits;
    let dz = module_z[(step.group << side_bits) as usize]
        - module_z[(step.group(OUTER) << side_bits) as usize];

    for first in range_stepped(team.first_row::<N>(), middles, team.stride::<N>()) {
        let b_row = lanes::gather::<u32, N>(
            &*scratch,
            words::<N>(history.list(UNUSED_MIDDLE)) + lanes::rows::<N>(first, middles),
        );
        let b = stations.gather::<N>(math, records, b_row);
        let centre = first_at_or_after::<N>(
            math,
            b.tag & words::<N>(AZIMUTH),
            outer,
            step.first_bin(OUTER),
            bins,
            stations,
            records,
        );

        // Two cursors move away from the centre through the unused hits. Taking the
        // nearer each time visits them in the order centre, +1, -1, +2, and so on.
        let back = words::<N>(partners.end - 1);
        let rank = lanes::gather::<u32, N>(
            &*scratch,
            centre + words::<N>(history.list(OUTER_RANKS) - outer.start),
        );
        let mut up = wrap::<N>(rank, partners);
        let mut down = wrap::<N>(up + back, partners);
        let mut best_a = words::<N>(NONE);
        let mut best_c = words::<N>(NONE);
        let mut least = math.splat::<f32, N>(cuts.max_scatter);
        for _ in 0..tries {
            let above =
                lanes::gather::<u32, N>(&*scratch, words::<N>(history.list(UNUSED_OUTER)) + up);
            let below =
                lanes::gather::<u32, N>(&*scratch, words::<N>(history.list(UNUSED_OUTER)) + down);
            let turn = words::<N>(outer.count());
            let rise = select_many(above.less_than(&centre), above + turn, above) - centre;
            let fall = select_many(below.less_than(&centre), centre, centre + turn) - below;
            let upwards = rise.less_equal(&fall);
            let a_row = select_many(upwards, above, below);
            up = wrap::<N>(up + lanes::ones::<N>(upwards), partners);
            down = select_many(upwards, down, wrap::<N>(down + back, partners));

            let a = stations.gather::<N>(math, records, a_row);
            let aim = Aim::<N>::new(math, cuts, step, a, b, b_row, records, is_extended);
            let limit = if comptime![is_extended] {
                let is_flat = aim
                    .lines
                    .tx
                    .abs()
                    .less_equal(cuts.max_slope)
                    .vec_and(aim.lines.ty.abs().less_equal(cuts.max_slope));
                least.or_zero(aim.in_time(math, cuts, records, a_row, a.z, is_flat))
            } else {
                least.copy()
            };
            let (c_row, scatter) = search::<N>(
                math,
                cuts,
                step,
                aim,
                math.splat::<f32, N>(dz),
                limit,
                bins,
                stations,
                records,
                USED,
            );
            let better = c_row.not_equal(&words::<N>(NONE));
            best_a = select_many(better, a_row, best_a);
            best_c = select_many(better, c_row, best_c);
            least = if comptime![is_extended] { better.select(scatter, least) } else { scatter };
        }
        history.start::<N>(
            scratch,
            lanes::filled::<N>(first, middles),
            b_row,
            best_a,
            b_row,
            best_c,
        );
    }
}
