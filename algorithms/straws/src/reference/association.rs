//! A candidate's circle, and the axial hits on its road.

use super::{Grouped, TimeSpan};
use crate::TubeSearch;
use crate::config::PATCH_SLACK;
use crate::layout::{FAN, Layout, PatchBlock, TubeBlock};

pub(super) struct Road {
    /// At the origin.
    pub direction: [f32; 2],
    pub curvature: f32,
    width: f32,
}

impl Road {
    /// The circle through the origin, `p` and `q`.
    pub fn new([px, py]: [f32; 2], [qx, qy]: [f32; 2], width: f32) -> Self {
        let (p2, q2) = (px * px + py * py, qx * qx + qy * qy);
        let (x, y) = (px * q2 - qx * p2, py * q2 - qy * p2);
        let length = (x * x + y * y).sqrt().max(1e-10);
        let (x, y) = (x / length, y / length);
        Self { direction: [x, y], curvature: 2.0 * (x * qy - y * qx) / q2.max(1e-10), width }
    }

    /// How far a point is from the circle, to first order, and how far ahead of the origin.
    fn locate(&self, x: f32, y: f32) -> (f32, f32) {
        let [tx, ty] = self.direction;
        ((tx * y - ty * x - 0.5 * self.curvature * (x * x + y * y)).abs(), tx * x + ty * y)
    }

    /// A point's distance from the circle, if it is on the road.
    pub fn distance(&self, x: f32, y: f32) -> Option<f32> {
        let (distance, ahead) = self.locate(x, y);
        (distance < self.width && ahead > 0.0).then_some(distance)
    }

    /// The members of a block of patches that may have a point on the road.
    pub fn patches<'a>(&'a self, block: &'a PatchBlock) -> impl Iterator<Item = usize> + 'a {
        let (bend, limit) = (self.curvature.abs(), self.width + PATCH_SLACK);
        (0..FAN).filter(move |&member| {
            let [x, y, radius] = [block.x[member], block.y[member], block.radius[member]];
            let (distance, ahead) = self.locate(x, y);
            distance < limit + radius * (1.0 + bend * (self.width + 0.5 * radius))
                && ahead + radius > -PATCH_SLACK
        })
    }

    /// Whether either end of a straight row of patches is ahead of the origin.
    pub fn may_reach(&self, row: &[PatchBlock]) -> bool {
        [(&row[0], 0), (&row[row.len() - 1], FAN - 1)].into_iter().any(|(block, member)| {
            let [x, y, radius] = [block.x[member], block.y[member], block.radius[member]];
            self.locate(x, y).1 + radius > -PATCH_SLACK
        })
    }

    /// Puts the road's hits in `found`, and gives the number of its tubes.
    pub fn axial_hits(&self, hits: &Grouped, span: TimeSpan, found: &mut Vec<u32>) -> u32 {
        found.clear();
        let (Layout { coarse, fine, axial: tubes, .. }, mut crossed) = (hits.layout, 0);
        let mut visit = |TubeBlock { x, y, id: ids }: &TubeBlock| {
            for member in (0..FAN).filter(|&member| self.distance(x[member], y[member]).is_some()) {
                crossed += 1;
                found.extend(hits.pick(ids[member], span));
            }
        };
        if hits.config.tube_search == TubeSearch::All {
            tubes.iter().for_each(visit);
        } else {
            for (top, block) in coarse.iter().enumerate() {
                for middle in self.patches(block).map(|member| FAN * top + member) {
                    self.patches(&fine[middle])
                        .for_each(|member| visit(&tubes[FAN * middle + member]));
                }
            }
        }
        keep_one_event(hits, found);
        crossed
    }
}

/// Keeps the most hits that lie within the time spread; of equally many, the earliest.
fn keep_one_event(hits: &Grouped, found: &mut Vec<u32>) {
    let spread = hits.config.selection.time_spread as i32;
    let Some(span) = found.iter().map(|&hit| hits.instant(hit)).reduce(TimeSpan::with) else {
        return;
    };
    if span.length() > spread {
        let is_within =
            |start: i32, hit: &u32| (start..=start + spread).contains(&hits.times[*hit as usize]);
        let starts = found.iter().map(|&hit| hits.times[hit as usize]);
        let best = starts.max_by_key(|&start| {
            (found.iter().filter(|hit| is_within(start, hit)).count(), -start)
        });
        found.retain(|hit| best.is_some_and(|start| is_within(start, hit)));
    }
}
