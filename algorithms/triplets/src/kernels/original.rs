//! Forwarding and seeding of the original method. Each lane has a track or a first
//! hit of its own, and all lanes try the same candidate.

use hitcube_core::prelude::*;

use super::history::{History, UNUSED_OUTER, WINDOW_ENDS, WINDOW_STARTS};
use super::hits::{Hit, HitLanes, Lines, NONE};
use super::step::{Cuts, INNER, MIDDLE, OUTER, Step};
use crate::config::{LEAST_SQUARE, MIN_Z_STEP};

#[cube]
fn within_tolerance<N: Size>(cuts: &Cuts, residual: Vec2<N>) -> Mask<N> {
    residual.x.abs().less_than(cuts.tolerance).vec_and(residual.y.abs().less_than(cuts.tolerance))
}

/// The squared kink of a line that misses by `residual` after `dz`.
#[cube]
fn scatter<N: Size>(residual: Vec2<N>, dz: Number<f32, N>) -> Number<f32, N> {
    let inv_dz = dz.recip();
    residual.norm_squared().at_least(LEAST_SQUARE) * inv_dz * inv_dz
}

/// The row that continues each track that ends in `a` and `b`, or [`NONE`].
#[cube]
pub fn next_hits<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    a: HitLanes<N>,
    b: HitLanes<N>,
    bins: &[u32],
    records: &[Packed<Hit>],
) -> Words<N> {
    let lines = Lines::<N>::through(a, b);
    let module = step.rows(bins, INNER);
    let mut best = words::<N>(NONE);
    let mut least = math.splat::<f32, N>(cuts.max_scatter);
    for row in module.start..module.end {
        let c = HitLanes::<N>::broadcast(math, records, row);
        let residual = lines.residuals(c);
        let dz = c.z - b.z;
        // The two modules of a station may stand at one z.
        let near =
            within_tolerance::<N>(cuts, residual).vec_and(dz.abs().greater_equal(MIN_Z_STEP));
        if lanes::any::<N>(near) {
            let kink = scatter::<N>(residual, near.select(dz, dz.constant(1.0f64)));
            let better = near.vec_and(kink.less_than(least));
            best = select_many(better, words::<N>(row), best);
            least = better.select(kink, least);
        }
    }
    best
}

/// Writes, for each hit of the middle module, where the rows of its third hits start and end.
#[cube]
fn find_windows<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    history: &History,
    module_z: &[f32],
    bins: &[u32],
    records: &[Packed<Hit>],
    scratch: &mut [u32],
) {
    let team = history.team;
    let middle = step.rows(bins, MIDDLE);
    let inner = step.rows(bins, INNER);
    let outer_z = math.splat::<f32, N>(module_z[step.group(OUTER) as usize]);
    let span = math.splat::<f32, N>(module_z[step.group as usize]) - outer_z;
    let margin = cuts.window_margin;
    for first in range_stepped(middle.start + team.first_row::<N>(), middle.end, team.stride::<N>())
    {
        let rows = lanes::rows::<N>(first, middle.end);
        let b = HitLanes::<N>::gather(math, records, rows);
        let reach = (b.z - outer_z).abs() * cuts.max_slope;
        let extended = reach * (span / (b.z - outer_z));
        let low = b.x + reach - extended - margin;
        let high = b.x - reach + extended + margin;
        let mut start = words::<N>(inner.start);
        let mut end = words::<N>(inner.start);
        for row in inner.start..inner.end {
            let x = HitLanes::<N>::broadcast(math, records, row).x;
            start += lanes::ones::<N>(x.less_equal(low));
            end += lanes::ones::<N>(x.less_equal(high));
        }
        // The first hit past `low` is tried even if it is past `high` too.
        end = min(max(end, start + words::<N>(1)), words::<N>(inner.end));
        let offset = rows - words::<N>(middle.start);
        lanes::scatter::<u32, N>(scratch, words::<N>(history.list(WINDOW_STARTS)) + offset, start);
        lanes::scatter::<u32, N>(scratch, words::<N>(history.list(WINDOW_ENDS)) + offset, end);
    }
}

/// Makes at most one seed of each unused hit of the outer module. It is a barrier.
#[cube]
pub fn seed<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    history: &History,
    enabled: bool,
    module_z: &[f32],
    bins: &[u32],
    records: &[Packed<Hit>],
    scratch: &mut [u32],
) {
    let team = history.team;
    let middle = step.rows(bins, MIDDLE);
    find_windows::<N>(math, cuts, step, history, module_z, bins, records, scratch);
    let unused =
        history.list_unused(scratch, records, step.rows(bins, OUTER), UNUSED_OUTER, false, false);
    team.sync();
    let seeds = select(enabled && middle.count() > 0, unused, 0);

    for first in range_stepped(team.first_row::<N>(), seeds, team.stride::<N>()) {
        let a_row = lanes::gather::<u32, N>(
            &*scratch,
            words::<N>(history.list(UNUSED_OUTER)) + lanes::rows::<N>(first, seeds),
        );
        let a = HitLanes::<N>::gather(math, records, a_row);
        let y_reach =
            (HitLanes::<N>::broadcast(math, records, middle.start).z - a.z).abs() * cuts.max_slope;
        let mut best_b = words::<N>(NONE);
        let mut best_c = words::<N>(NONE);
        let mut least = math.splat::<f32, N>(cuts.max_scatter);
        // Only the first run of hits within the x slope counts: 0 before it, 1 in it, 2 after.
        let mut run = words::<N>(0);
        for b_row in middle.start..middle.end {
            let b = HitLanes::<N>::broadcast(math, records, b_row);
            let in_slope = (b.x - a.x).abs().less_than((b.z - a.z).abs() * cuts.max_slope);
            run = select_many(in_slope, max(run, words::<N>(1)), min(run + run, words::<N>(2)));
            let open = run.equal(&words::<N>(1)).vec_and((b.y - a.y).abs().less_than(y_reach));
            if lanes::any::<N>(open) && !history.is_used(records, b_row) {
                let inv_dz = (b.z - a.z).recip();
                let offset = b_row - middle.start;
                let window = Rows {
                    start: scratch[(history.list(WINDOW_STARTS) + offset) as usize],
                    end: scratch[(history.list(WINDOW_ENDS) + offset) as usize],
                };
                for c_row in window.start..window.end {
                    let c = HitLanes::<N>::broadcast(math, records, c_row);
                    let stretch = (c.z - a.z) * inv_dz;
                    let residual = Vec2::<N> {
                        x: a.x + (b.x - a.x) * stretch - c.x,
                        y: a.y + (b.y - a.y) * stretch - c.y,
                    };
                    let near = open.vec_and(within_tolerance::<N>(cuts, residual));
                    if lanes::any::<N>(near) {
                        let kink = scatter::<N>(residual, c.z - b.z);
                        let better = near.vec_and(kink.less_than(least));
                        best_b = select_many(better, words::<N>(b_row), best_b);
                        best_c = select_many(better, words::<N>(c_row), best_c);
                        least = better.select(kink, least);
                    }
                }
            }
        }
        history.start::<N>(scratch, lanes::filled::<N>(first, seeds), a_row, a_row, best_b, best_c);
    }
}
