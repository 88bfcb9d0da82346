//! Forwarding and seeding of the azimuth method. Each lane makes a search of its own.

use hitcube_core::prelude::*;

use super::grouping::{AZIMUTH_BIN_BITS, AZIMUTH_BITS};
use super::history::{History, OUTER_RANKS, UNUSED_MIDDLE, UNUSED_OUTER};
use super::hits::{AZIMUTH, Hit, HitLanes, Lines, NONE, SIDE_SHIFT, USED, azimuth};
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

/// The closest hit so far, and its squared distance.
#[derive(CubeType)]
struct Best<N: Size> {
    row: Words<N>,
    scatter: Number<f32, N>,
}

#[cube]
impl<N: Size> Best<N> {
    /// Tries the hits in `window`. Each is in `hits`, at the bits of its row that `mask` has.
    fn improve(
        &mut self,
        math: &Math,
        window: Window<N>,
        lines: Lines<N>,
        hits: &[Packed<Hit>],
        #[comptime] mask: u32,
        #[comptime] vetoed: u32,
    ) {
        // A lane whose bins are done walks on, but what it meets fails the window.
        for offset in 0..window.rows {
            let row = wrap::<N>(window.first + words::<N>(offset), window.station);
            let met = HitLanes::<N>::gather(math, hits, row & words::<N>(mask));
            let scatter = lines.residuals(met).norm_squared().at_least(LEAST_SQUARE);
            let in_window = ((met.tag - window.low) & words::<N>(comptime![AZIMUTH | vetoed]))
                .less_equal(&window.width);
            let better = in_window.vec_and(scatter.less_than(self.scatter));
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
    lines: Lines<N>,
    dz: Number<f32, N>,
    limit: Number<f32, N>,
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
    #[comptime] vetoed: u32,
) -> (Words<N>, Number<f32, N>) {
    let station = step.rows(bins, INNER);
    let low = (azimuth(lines.after(dz)) - words::<N>(cuts.window)) & words::<N>(AZIMUTH);
    let width = words::<N>(2 * cuts.window);
    let high = (low + width) & words::<N>(AZIMUTH);
    let first = bin_start::<N>(bins, step.first_bin(INNER), low, 0u32);
    let turn = select_many(high.less_than(&low), words::<N>(station.count()), words::<N>(0));
    let end = bin_start::<N>(bins, step.first_bin(INNER), high, 1u32) + turn;

    let window =
        Window::<N> { station, first, rows: lanes::greatest::<N>(end - first), low, width };
    let mut best = Best::<N> { row: words::<N>(NONE), scatter: limit };
    if comptime![stations.has_ring].runtime() && stations.reaches(station.end) {
        best.improve(math, window, lines, &stations.ring, RING_MASK, vetoed);
    } else {
        best.improve(math, window, lines, records, 0xffff_ffffu32, vetoed);
    }
    (best.row, best.scatter)
}

/// The row that continues each track that ends in `a` and `b`, or [`NONE`].
#[cube]
pub fn next_hits<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    a: HitLanes<N>,
    b: HitLanes<N>,
    module_z: &[f32],
    bins: &[u32],
    stations: &Stations,
    records: &[Packed<Hit>],
) -> Words<N> {
    let module = step.group << step.plan.side_bits;
    let same_side_z = select_many(
        (a.tag & words::<N>(1 << SIDE_SHIFT)).equal(&words::<N>(0)),
        floats::<N>(module_z[module as usize]),
        floats::<N>(module_z[(module + step.plan.side_bits) as usize]),
    );
    let lines = Lines::<N>::through(a, b);
    let (best, _) = search::<N>(
        math,
        cuts,
        step,
        lines,
        math.number(same_side_z) - a.z,
        math.splat::<f32, N>(cuts.max_scatter),
        bins,
        stations,
        records,
        0u32,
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

/// Makes at most one seed of each unused hit of the middle station. It is a barrier.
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
) {
    let team = history.team;
    let outer = step.rows(bins, OUTER);
    let partners =
        Rows { start: 0, end: history.list_unused(scratch, records, outer, UNUSED_OUTER, true) };
    let unused =
        history.list_unused(scratch, records, step.rows(bins, MIDDLE), UNUSED_MIDDLE, false);
    team.sync();
    let middles = select(enabled && partners.end > 0, unused, 0);
    let is_first_step = step.group(OUTER) + 1 == step.plan.groups;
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

            let lines = Lines::<N>::through(stations.gather::<N>(math, records, a_row), b);
            let (c_row, scatter) = search::<N>(
                math,
                cuts,
                step,
                lines,
                math.splat::<f32, N>(dz),
                least,
                bins,
                stations,
                records,
                USED,
            );
            let better = c_row.not_equal(&words::<N>(NONE));
            best_a = select_many(better, a_row, best_a);
            best_c = select_many(better, c_row, best_c);
            least = scatter;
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
