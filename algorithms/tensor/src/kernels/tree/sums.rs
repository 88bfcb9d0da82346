//! The sums over each target's nearest sites, nearest first. Each k takes a prefix of the one list.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::index::Index;
use super::lists::NO_NEIGHBOUR;
use super::located::{Located, Spot};
use super::search::{Found, list_entry};
use crate::data::treed::TreeCloud;
use crate::kernels::moments::{Moments, squared_length};
use crate::kernels::real::Real;
use crate::kernels::summary::{MEAN, Positions, Spread, Summary, Sums, positive_or_one};
use crate::{Centre, Config};

/// `ks` rise, and none is above that of `found`.
pub fn sum_nearest<F: Real>(
    input: &TreeCloud,
    index: &Index,
    found: &Found,
    ks: &Buffer<u32>,
    at_queries: bool,
    config: &Config,
) -> Result<Sums<F>> {
    let (engine, len) = (ks.engine(), found.targets.len());
    let (block, step) = (engine.tuning().search_block, Located::WORDS as usize);
    let first = found.targets.start * step + word_of!(Located, position);
    let positions = Positions { words: index.points.cast(), first, step };
    let sums = Sums::new(len, ks.len(), config, positions)?;
    // With `best_k`, a short list is no sign that the radius was the limit.
    let radius = config.radius.filter(|_| !config.best_k);
    // SAFETY: the lists hold rows of the index, whose positions are those of the upload. Blocks
    // start on whole vectors, and the last vector ends in the padding of a column.
    unsafe {
        SumNearest::<F> {
            summary: sums.layout(config, at_queries),
            block_length: block as u32,
            first_target: found.targets.start as u32,
            len: len as u32,
            k: found.k,
            scales: ks.len() as u32,
            least_area: F::rounded(radius.map_or(0.0, |radius| radius * radius)),
            ks: ks.arg(),
            points: index.points.arg(),
            exact: input.exact.as_ref().map_or_else(|| input.points.arg(), Buffer::arg),
            lists: found.lists.arg(),
            counts: sums.counts.arg(),
            sums: sums.values.arg(),
            is_exact: input.exact.is_some(),
            is_about_nearest: at_queries && config.centre == Centre::Centroid,
        }
        .launch(engine, len.div_ceil(block));
    }
    Ok(sums)
}

/// The sites of one entry of the lists, and the lanes that have one. The others get their `target`.
#[cube]
pub fn listed_sites<N: Size>(
    math: &Math,
    points: &[Quad],
    entry: Words<N>,
    target: Words<N>,
) -> (Spot<N>, Mask<N>) {
    let is_listed = entry.not_equal(&words::<N>(NO_NEIGHBOUR));
    (Spot::<N>::gather(math, points, select_many(is_listed, entry, target)), is_listed)
}

/// The way from `origin` to `site`.
#[cube]
fn offset_of<F: Float, N: Size>(
    math: &Math,
    exact: &[F],
    site: &Spot<N>,
    origin: &Spot<N>,
    #[comptime] is_exact: bool,
) -> Sequence<Number<F, N>> {
    let mut offset = Sequence::<Number<F, N>>::new();
    #[unroll]
    for axis in 0..3usize {
        offset.push(if comptime![is_exact] {
            let (step, column) = (words::<N>(3), words::<N>(axis as u32));
            math.number::<F, N>(lanes::gather::<F, N>(exact, site.position * step + column))
                - math.number::<F, N>(lanes::gather::<F, N>(exact, origin.position * step + column))
        } else {
            math.number::<F, N>(Vector::<F, N>::cast_from(site.past(math, origin, axis).lanes))
        });
    }
    offset
}

/// Reads the `lists`, and their `points` or else their `exact` coordinates. Writes each target's
/// `counts` and `sums` for each of `ks`. A list that is short has the radius of `least_area`.
///
/// A covariance about a distant query would be a small difference of large sums. So its moments are
/// taken about the nearest site.
#[kernel]
fn sum_nearest_kernel<F: Float + LaunchArg, N: Size>(
    work: &Work,
    math: &Math,
    summary: &Summary,
    block_length: u32,
    first_target: u32,
    len: u32,
    k: u32,
    scales: u32,
    least_area: F,
    ks: &[u32],
    points: &[Quad],
    exact: &[F],
    lists: &[Words<N>],
    counts: &mut [Words<N>],
    sums: &mut [Vector<F, N>],
    #[comptime] is_exact: bool,
    #[comptime] is_about_nearest: bool,
) {
    let team = work.team();
    let one = math.splat::<F, N>(F::new(1.0f32));
    let mut block = work.first();
    while block < work.items {
        let targets = Rows::of_block(block, block_length, len);
        for first in
            range_stepped(targets.start + team.first_row::<N>(), targets.end, team.stride::<N>())
        {
            let target = words::<N>(first_target) + lanes::rows::<N>(first, targets.end);
            let own = Spot::<N>::gather(math, points, target);
            let (nearest, _) =
                listed_sites::<N>(math, points, lists[list_entry::<N>(first, k, 0u32)], target);
            let (mut moments, mut spread) = (Moments::<F, N>::new(math), Spread::<F, N>::new(math));
            let mut farthest = one.constant(0.0f64);
            let mut done = 0u32;
            for scale in 0..scales {
                let end = ks[scale as usize];
                for rank in done..end {
                    let entry = lists[list_entry::<N>(first, k, rank)];
                    let (site, is_listed) = listed_sites::<N>(math, points, entry, target);
                    let offset = offset_of::<F, N>(math, exact, &site, &own, is_exact);
                    let squared = squared_length::<F, N>(&offset);
                    farthest = farthest.at_least(squared);
                    if comptime![is_about_nearest] {
                        moments.add_unweighted(
                            &offset_of::<F, N>(math, exact, &site, &nearest, is_exact),
                            is_listed,
                        );
                    } else {
                        moments.add_unweighted(&offset, is_listed);
                    }
                    if summary.has_spread() {
                        spread.add(&offset, squared, is_listed, one);
                    }
                }
                done = end;
                let is_short = moments.count.less_than(&words::<N>(end));
                let area = farthest.at_least(math.splat::<F, N>(least_area).or_zero(is_short));
                let tensor = moments.tensor(math, summary.about_centroid != 0, false);
                let inv_area = positive_or_one::<F, N>(area).recip();
                counts[summary.count_at::<N>(scale, first)] = moments.count;
                summary.store_tensor::<F, N>(sums, scale, first, &tensor, inv_area, area);
                if summary.has_spread() {
                    let total = moments.total(math, false);
                    summary.store_spread::<F, N>(
                        sums, scale, first, &moments, &spread, total, one, one,
                    );
                    if comptime![is_about_nearest] {
                        let shift = offset_of::<F, N>(math, exact, &nearest, &own, is_exact);
                        #[unroll]
                        for axis in 0..3usize {
                            let at = summary.value_at::<N>(scale, MEAN + axis as u32, first);
                            sums[at] = (one.with(sums[at]) + shift.index(axis).copy()).lanes;
                        }
                    }
                }
            }
        }
        block = work.next_unshared(block);
    }
}
