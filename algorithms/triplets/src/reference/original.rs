//! The original method.

use super::{Candidate, Groups, Hit, Line, Search};
use crate::config::LEAST_SQUARE;
use crate::config::MIN_Z_STEP;
use crate::setup::Setup;
use crate::{Event, OriginalConfig};

pub(super) struct Original<'a> {
    pub cuts: &'a OriginalConfig,
    pub setup: &'a Setup,
}

impl Original<'_> {
    /// Whether a miss by (`dx`, `dy`) after `dz` passes and is below `least`, which is then lowered.
    fn improves(&self, (dx, dy): (f32, f32), dz: f32, least: &mut f32) -> bool {
        if dx.abs() >= self.cuts.tolerance || dy.abs() >= self.cuts.tolerance {
            return false;
        }
        let per_z = 1.0 / dz;
        let scatter = (dx * dx + dy * dy).max(LEAST_SQUARE) * per_z * per_z;
        let better = scatter < *least;
        *least = least.min(scatter);
        better
    }

    /// The rows of `group` that are tried as the third hit after `b`.
    fn window(&self, groups: &Groups, group: usize, b: &Hit) -> std::ops::Range<usize> {
        let outer_z = self.setup.z_at(group + 2 * self.stride());
        let reach = (b.z - outer_z).abs() * self.cuts.max_slope;
        let extended = reach * ((self.setup.z_at(group) - outer_z) / (b.z - outer_z));
        let low = b.x + reach - extended - self.cuts.window_margin;
        let high = b.x - reach + extended + self.cuts.window_margin;
        let rows = groups.rows(group);
        let past = |x| rows.start + groups.hits[rows.clone()].partition_point(|hit| hit.x <= x);
        let start = past(low);
        start..past(high).max(start + 1).min(rows.end)
    }
}

impl Search for Original<'_> {
    fn stride(&self) -> usize {
        self.setup.detector.modules_per_station()
    }

    fn sort(&self, event: Event<'_>) -> Groups {
        let mut groups = Groups::new(event, self.setup, 1);
        for module in 0..groups.count() {
            let rows = groups.rows(module);
            // Adding zero makes the two zeros equal.
            groups.hits[rows].sort_by(|a, b| (a.x + 0.0).total_cmp(&(b.x + 0.0)));
        }
        groups
    }

    fn next_hit(&self, groups: &Groups, group: usize, a: Hit, b: Hit) -> Option<usize> {
        let line = Line::through(a, b);
        let (mut least, mut best) = (self.cuts.max_scatter, None);
        for row in groups.rows(group) {
            let c = &groups.hits[row];
            let dz = c.z - b.z;
            if dz.abs() >= MIN_Z_STEP && self.improves(line.residuals(c), dz, &mut least) {
                best = Some(row);
            }
        }
        best
    }

    fn seed(&self, groups: &mut Groups, group: usize, live: &mut Vec<Candidate>) {
        let groups = &*groups;
        let (hits, max_slope) = (&groups.hits, self.cuts.max_slope);
        let middle = groups.rows(group + self.stride());
        if group < self.cuts.unseeded(groups.count()) as usize || middle.is_empty() {
            return;
        }
        let windows: Vec<_> =
            hits[middle.clone()].iter().map(|b| self.window(groups, group, b)).collect();
        for a_row in groups.rows(group + 2 * self.stride()).filter(|&row| !hits[row].used) {
            let a = hits[a_row];
            let in_slope =
                |&row: &usize| (hits[row].x - a.x).abs() < (hits[row].z - a.z).abs() * max_slope;
            let y_reach = (hits[middle.start].z - a.z).abs() * max_slope;
            let (mut least, mut best) = (self.cuts.max_scatter, None);
            for b_row in middle.clone().skip_while(|row| !in_slope(row)).take_while(in_slope) {
                let b = hits[b_row];
                if b.used || (b.y - a.y).abs() >= y_reach {
                    continue;
                }
                let per_z = 1.0 / (b.z - a.z);
                for c_row in windows[b_row - middle.start].clone() {
                    let c = &hits[c_row];
                    let stretch = (c.z - a.z) * per_z;
                    let miss =
                        (a.x + (b.x - a.x) * stretch - c.x, a.y + (b.y - a.y) * stretch - c.y);
                    if self.improves(miss, c.z - b.z, &mut least) {
                        best = Some([a_row, b_row, c_row]);
                    }
                }
            }
            live.extend(best.map(|triplet| Candidate::new(a_row, triplet)));
        }
    }

    fn keeps_triplet(&self, _hits: [Hit; 3]) -> bool {
        true
    }
}
