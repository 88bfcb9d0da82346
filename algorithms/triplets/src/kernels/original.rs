//! Forwarding and seeding of the original method. Each lane has a track or a first
//! hit of its own, and all lanes try the same candidate.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, Words, floats, ones, words};
use hitcube_core::maths::Math;
use hitcube_core::team::Rows;

use super::find::{Cuts, Step};
use super::history::History;
use super::hits::{Hits, Lines, NONE, Record, is_used};
use crate::config::MIN_Z_STEP;

#[cube]
fn within_tolerance<N: Size>(cuts: &Cuts, dx: Floats<N>, dy: Floats<N>) -> Mask<N> {
    let tolerance = floats::<N>(cuts.tolerance);
    dx.abs().less_than(&tolerance).vec_and(dy.abs().less_than(&tolerance))
}

/// The squared kink of a line that misses by (`dx`, `dy`) after `dz`.
#[cube]
fn scatter<N: Size>(math: &Math, dx: Floats<N>, dy: Floats<N>, dz: Floats<N>) -> Floats<N> {
    let per_z = math.recip::<f32, N>(dz);
    math.mul::<f32, N>(math.mul::<f32, N>(math.norm_squared::<f32, N>(dx, dy), per_z), per_z)
}

/// The row that continues each track that ends in `a` and `b`, or [`NONE`].
#[cube]
pub fn next_hits<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    a: Hits<N>,
    b: Hits<N>,
    bins: &[u32],
    records: &[Record],
) -> Words<N> {
    let lines = Lines::<N>::through(math, a, b);
    let module = step.rows(bins, 0u32);
    let mut best = words::<N>(NONE);
    let mut least = floats::<N>(cuts.max_scatter);
    for row in module.start..module.end {
        let c = Hits::<N>::broadcast(records, row);
        let (dx, dy) = lines.residuals(math, c);
        let dz = c.z - b.z;
        // The two modules of a station may stand at one z.
        let near = within_tolerance::<N>(cuts, dx, dy)
            .vec_and(dz.abs().greater_equal(&floats::<N>(MIN_Z_STEP)));
        if lanes::any::<N>(near) {
            let kink = scatter::<N>(math, dx, dy, select_many(near, dz, floats::<N>(1.0)));
            let better = near.vec_and(kink.less_than(&least));
            best = select_many(better, words::<N>(row), best);
            least = select_many(better, kink, least);
        }
    }
    best
}

/// Writes, for each hit of the middle module, the rows of its third hits: their start
/// to list 1, and their end to list 2.
#[cube]
fn find_windows<N: Size>(
    math: &Math,
    cuts: &Cuts,
    step: Step,
    history: &History,
    module_z: &[f32],
    bins: &[u32],
    records: &[Record],
    scratch: &mut [u32],
) {
    let team = history.team;
    let middle = step.rows(bins, 1u32);
    let inner = step.rows(bins, 0u32);
    let outer_z = floats::<N>(module_z[step.group(2u32) as usize]);
    let span = floats::<N>(module_z[step.group as usize]) - outer_z;
    let margin = floats::<N>(cuts.window_margin);
    for first in range_stepped(middle.start + team.first_row::<N>(), middle.end, team.stride::<N>())
    {
        let rows = lanes::rows::<N>(first, middle.end);
        let b = Hits::<N>::gather(math, records, rows);
        let reach = math.scale::<f32, N>((b.z - outer_z).abs(), cuts.max_slope);
        let extended = math.mul::<f32, N>(reach, math.div::<f32, N>(span, b.z - outer_z));
        let low = b.x + reach - extended - margin;
        let high = b.x - reach + extended + margin;
        let mut start = words::<N>(inner.start);
        let mut end = words::<N>(inner.start);
        for row in inner.start..inner.end {
            let x = Hits::<N>::broadcast(records, row).x;
            start += ones::<N>(x.less_equal(&low));
            end += ones::<N>(x.less_equal(&high));
        }
        // The first hit past `low` is tried even if it is past `high` too.
        end = min(max(end, start + words::<N>(1)), words::<N>(inner.end));
        let offset = rows - words::<N>(middle.start);
        lanes::scatter::<u32, N>(scratch, words::<N>(history.list(1u32)) + offset, start);
        lanes::scatter::<u32, N>(scratch, words::<N>(history.list(2u32)) + offset, end);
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
    records: &[Record],
    scratch: &mut [u32],
) {
    let team = history.team;
    let middle = step.rows(bins, 1u32);
    find_windows::<N>(math, cuts, step, history, module_z, bins, records, scratch);
    let unused = history.list_unused(scratch, records, step.rows(bins, 2u32), 0u32, false);
    let seeds = select(enabled && middle.count() > 0, unused, 0);

    for first in range_stepped(team.first_row::<N>(), seeds, team.stride::<N>()) {
        let a_row = lanes::gather::<u32, N>(
            &*scratch,
            words::<N>(history.list(0u32)) + lanes::rows::<N>(first, seeds),
        );
        let a = Hits::<N>::gather(math, records, a_row);
        let y_reach = math.scale::<f32, N>(
            (Hits::<N>::broadcast(records, middle.start).z - a.z).abs(),
            cuts.max_slope,
        );
        let mut best_b = words::<N>(NONE);
        let mut best_c = words::<N>(NONE);
        let mut least = floats::<N>(cuts.max_scatter);
        // Only the first run of hits within the x slope counts: 0 before it, 1 in it, 2 after.
        let mut run = words::<N>(0);
        for b_row in middle.start..middle.end {
            let b = Hits::<N>::broadcast(records, b_row);
            let in_slope = (b.x - a.x)
                .abs()
                .less_than(&math.scale::<f32, N>((b.z - a.z).abs(), cuts.max_slope));
            run = select_many(in_slope, max(run, words::<N>(1)), min(run + run, words::<N>(2)));
            let open = run.equal(&words::<N>(1)).vec_and((b.y - a.y).abs().less_than(&y_reach));
            if lanes::any::<N>(open) && !is_used(records, b_row) {
                let per_z = math.recip::<f32, N>(b.z - a.z);
                let offset = b_row - middle.start;
                let window = Rows {
                    start: scratch[(history.list(1u32) + offset) as usize],
                    end: scratch[(history.list(2u32) + offset) as usize],
                };
                for c_row in window.start..window.end {
                    let c = Hits::<N>::broadcast(records, c_row);
                    let stretch = math.mul::<f32, N>(c.z - a.z, per_z);
                    let dx = a.x + math.mul::<f32, N>(b.x - a.x, stretch) - c.x;
                    let dy = a.y + math.mul::<f32, N>(b.y - a.y, stretch) - c.y;
                    let near = open.vec_and(within_tolerance::<N>(cuts, dx, dy));
                    if lanes::any::<N>(near) {
                        let kink = scatter::<N>(math, dx, dy, c.z - b.z);
                        let better = near.vec_and(kink.less_than(&least));
                        best_b = select_many(better, words::<N>(b_row), best_b);
                        best_c = select_many(better, words::<N>(c_row), best_c);
                        least = select_many(better, kink, least);
                    }
                }
            }
        }
        history.start::<N>(scratch, lanes::filled::<N>(first, seeds), a_row, a_row, best_b, best_c);
    }
}
