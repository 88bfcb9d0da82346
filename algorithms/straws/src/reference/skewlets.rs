//! Half-skewlets, skewlets, and those on a road.

use super::association::Road;
use super::{Grouped, TimeSpan};
use crate::config::{MAX_SLANT, MIN_OUTWARD, STEPS_PER_CM};
use crate::data::tubes::{MIDDLE_Z, SECTORS};
use crate::layout::{BINS, FAN, FIRST_LOWER, LAYERS, RANGES, Sheet};
use crate::{Counts, Skewlet, SkewletSearch};

/// Two hits on touching tubes of a double layer.
#[derive(Debug, Clone, Copy)]
struct Half {
    hits: [u32; 2],
    u: f32,
    ends: [f32; 2],
    sector: usize,
    span: TimeSpan,
}

#[derive(Debug, Clone, Copy)]
struct Crossing {
    x: f32,
    y: f32,
    span: TimeSpan,
    /// The positions of its halves in their layers.
    halves: [u32; 2],
}

pub(super) struct Skewlets {
    halves: [Vec<Half>; LAYERS],
    /// Where each bin starts in `by_bin`.
    starts: Vec<usize>,
    by_bin: Vec<Crossing>,
}

/// A layer's halves, in the order of their hits.
fn halves(hits: &Grouped, layer: usize) -> Vec<Half> {
    let mut halves = Vec::new();
    for &lower in &hits.by_role[FIRST_LOWER as usize + layer] {
        let [a, b] = [0, 1].map(|link| hits.pick(hits.links(lower)[link], hits.instant(lower)));
        for upper in [a.min(b), a.max(b)].into_iter().flatten() {
            let (own, other) = (hits.skewed_place(lower), hits.skewed_place(upper));
            let (ends, span) = (
                [own.low_z.max(other.low_z), own.high_z.min(other.high_z)],
                hits.instant(lower).with(hits.instant(upper)),
            );
            if ends[0] <= ends[1] {
                halves.push(Half {
                    hits: [lower, upper],
                    u: 0.5 * (own.u + other.u),
                    ends,
                    sector: own.sector as usize,
                    span,
                });
            }
        }
    }
    halves
}

fn crossing_z(inner: &Half, outer: &Half, sheet: &Sheet) -> f32 {
    MIDDLE_Z as f32 + (outer.u - inner.u) * sheet.z_per_offset
}

impl Skewlets {
    pub fn new(hits: &Grouped, counts: &mut Counts) -> Self {
        let (config, layout) = (hits.config, hits.layout);
        let halves: [Vec<Half>; LAYERS] = std::array::from_fn(|layer| halves(hits, layer));
        let is_counted = |half: &Half| u64::from(hits.core.contains(&half.hits[0]));
        counts.half_skewlets = halves.each_ref().map(|layer| layer.iter().map(is_counted).sum());

        let mut binned = Vec::new();
        for range in 0..RANGES {
            let (inners, outers) =
                (&halves[range], (0..).zip(&halves[range + 1]).collect::<Vec<(u32, _)>>());
            for (a, inner) in (0..).zip(inners) {
                for &(b, outer) in
                    hits.near_in_time(&outers, |(_, half)| half.hits[0], inner.hits[0])
                {
                    let span = inner.span.with(outer.span);
                    if inner.sector != outer.sector
                        || span.length() > hits.window()
                        || (inner.u - outer.u).abs() > config.max_skewlet_offset
                    {
                        continue;
                    }
                    counts.skewlet_pairs += is_counted(inner);
                    let sheet = &layout.sheets[range][inner.sector];
                    let (z, u) = (crossing_z(inner, outer, sheet), 0.5 * (inner.u + outer.u));
                    if z >= inner.ends[0].max(outer.ends[0]) - config.skewlet_margin
                        && z <= inner.ends[1].min(outer.ends[1]) + config.skewlet_margin
                    {
                        counts.skewlets[range] += is_counted(inner);
                        let bin = (((u - layout.first_bin_u) * layout.bins_per_cm) as usize)
                            .min(BINS - 1);
                        let (x, y) = (
                            sheet.v * sheet.cos - u * sheet.sin,
                            sheet.v * sheet.sin + u * sheet.cos,
                        );
                        binned.push((
                            (range * SECTORS + inner.sector) * BINS + bin,
                            Crossing { x, y, span, halves: [a, b] },
                        ));
                    }
                }
            }
        }

        let mut starts = vec![0; RANGES * SECTORS * BINS + 2];
        binned.iter().for_each(|&(bin, _)| starts[bin + 2] += 1);
        for bin in 2..starts.len() {
            starts[bin] += starts[bin - 1];
        }
        let mut by_bin: Vec<Crossing> = binned.iter().map(|&(_, crossing)| crossing).collect();
        for (bin, crossing) in binned {
            by_bin[starts[bin + 1]] = crossing;
            starts[bin + 1] += 1;
        }
        Self { halves, starts, by_bin }
    }

    /// The best skewlet of each range. Its hits count from `first_hit`.
    pub fn on_road(
        &self,
        hits: &Grouped,
        road: &Road,
        span: TimeSpan,
        first_hit: u64,
    ) -> Vec<Skewlet> {
        let (from, to) = (span.1 - hits.window(), span.0 + hits.window());
        let best_in = |range: usize| {
            let mut best: Option<((u32, [u32; 2]), &Crossing)> = None;
            let mut visit = |bins: std::ops::Range<usize>| {
                for crossing in self.by_bin[self.starts[bins.start]..self.starts[bins.end]]
                    .iter()
                    .filter(|it| it.span.0 >= from && it.span.1 <= to)
                {
                    let key = road
                        .distance(crossing.x, crossing.y)
                        .map(|distance| ((STEPS_PER_CM * distance) as u32, crossing.halves));
                    best = key
                        .filter(|key| best.is_none_or(|(least, _)| *key < least))
                        .map(|key| (key, crossing))
                        .or(best);
                }
            };
            for sheet in range * SECTORS..(range + 1) * SECTORS {
                let bins = sheet * BINS..(sheet + 1) * BINS;
                if hits.config.skewlet_search == SkewletSearch::All {
                    visit(bins);
                } else if self.starts[bins.start] < self.starts[bins.end]
                    && road.may_reach(&hits.layout.bins[bins.start / FAN..bins.end / FAN])
                {
                    for first in bins.step_by(FAN) {
                        road.patches(&hits.layout.bins[first / FAN])
                            .for_each(|member| visit(first + member..first + member + 1));
                    }
                }
            }
            best.map(|(_, crossing)| self.measurement(hits, road, range, crossing, first_hit))
        };
        (0..RANGES).filter_map(best_in).collect()
    }

    fn measurement(
        &self,
        hits: &Grouped,
        road: &Road,
        range: usize,
        &Crossing { x, y, halves, .. }: &Crossing,
        first_hit: u64,
    ) -> Skewlet {
        let (inner, outer) =
            (&self.halves[range][halves[0] as usize], &self.halves[range + 1][halves[1] as usize]);
        let sheet = &hits.layout.sheets[range][inner.sector];
        let (dx, dy) =
            (road.direction[0] - road.curvature * y, road.direction[1] + road.curvature * x);
        let slant =
            (sheet.cos * dy - sheet.sin * dx) / (sheet.cos * dx + sheet.sin * dy).max(MIN_OUTWARD);
        Skewlet {
            range: range as u32,
            position: [
                x,
                y,
                crossing_z(inner, outer, sheet)
                    - slant.clamp(-MAX_SLANT, MAX_SLANT) * sheet.z_per_slant,
            ],
            hits: [inner.hits[0], inner.hits[1], outer.hits[0], outer.hits[1]]
                .map(|hit| first_hit + u64::from(hit)),
        }
    }
}
