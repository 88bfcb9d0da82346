//! The azimuth method.

use std::f32::consts::FRAC_PI_4;

use super::{Candidate, Groups, Hit, Line, Search};
use crate::config::{LEAST_NEGATIVE, LEAST_SQUARE, ON_AXIS, UNITS_PER_RADIAN};
use crate::{Config, Detector, Event};

pub(super) struct Azimuth<'a> {
    pub config: &'a Config,
    pub detector: &'a Detector,
    pub window: u16,
}

fn azimuth(x: f32, y: f32) -> i16 {
    let (height, size) = (y.abs(), x.abs() + y.abs());
    if size < ON_AXIS {
        return 0;
    }
    let (diagonal, lean) =
        if x > 0.0 { (FRAC_PI_4, x - height) } else { (3.0 * FRAC_PI_4, x + height) };
    let angle = diagonal - lean / size * FRAC_PI_4;
    ((if y < LEAST_NEGATIVE { -angle } else { angle }) * UNITS_PER_RADIAN) as i32 as i16
}

impl Azimuth<'_> {
    fn module_z(&self, station: usize, side: u8) -> f32 {
        self.detector.module_z()[station * self.detector.modules_per_station() + usize::from(side)]
    }

    /// The row of the hit of `group` closest to `line`, if it is below `least`,
    /// which is then lowered.
    #[inline(always)]
    fn search(
        &self,
        groups: &Groups,
        group: usize,
        line: &Line,
        dz: f32,
        skip_used: bool,
        least: &mut f32,
    ) -> Option<usize> {
        let rows = groups.rows(group);
        let (station, azimuths) = (&groups.hits[rows.clone()], &groups.azimuths[rows.clone()]);
        let window = self.window;
        let (x, y) = line.after(dz);
        let low = azimuth(x, y).wrapping_sub_unsigned(window);
        let mut at = azimuths.partition_point(|&azimuth| azimuth < low);
        let mut best = None;
        for _ in 0..station.len() {
            at = if at == station.len() { 0 } else { at };
            let hit = &station[at];
            if hit.azimuth.wrapping_sub(low) as u16 > 2 * window {
                break;
            }
            let (dx, dy) = line.residuals(hit);
            let scatter = (dx * dx + dy * dy).max(LEAST_SQUARE);
            if scatter < *least && !(skip_used && hit.used) {
                (*least, best) = (scatter, Some(rows.start + at));
            }
            at += 1;
        }
        best
    }
}

impl Search for Azimuth<'_> {
    fn stride(&self) -> usize {
        1
    }

    fn sort(&self, event: Event<'_>) -> Groups {
        let mut groups = Groups::new(event, self.detector, self.detector.modules_per_station());
        groups.hits.iter_mut().for_each(|hit| hit.azimuth = azimuth(hit.x, hit.y));
        for station in 0..groups.count() {
            let rows = groups.rows(station);
            groups.hits[rows]
                .sort_unstable_by_key(|hit| i64::from(hit.azimuth) << 32 | i64::from(hit.position));
        }
        groups.azimuths = groups.hits.iter().map(|hit| hit.azimuth).collect();
        groups
    }

    fn next_hit(&self, groups: &Groups, group: usize, a: Hit, b: Hit) -> Option<usize> {
        let dz = self.module_z(group, a.side) - a.z;
        let mut least = self.config.azimuth.max_scatter;
        self.search(groups, group, &Line::through(a, b), dz, false, &mut least)
    }

    fn seed(&self, groups: &Groups, group: usize, live: &mut Vec<Candidate>) {
        let cuts = &self.config.azimuth;
        let tries =
            if group + 3 == groups.count() { cuts.first_candidates } else { cuts.candidates };
        let outer = &groups.hits[groups.rows(group + 2)];
        let outer_azimuths = &groups.azimuths[groups.rows(group + 2)];
        let dz = self.module_z(group, 0) - self.module_z(group + 2, 0);
        for b_row in groups.rows(group + 1).filter(|&row| !groups.hits[row].used) {
            let b = groups.hits[b_row];
            let centre = outer_azimuths.partition_point(|&azimuth| azimuth < b.azimuth);
            let outwards = (0..outer.len()).map(|visit| {
                let distance = visit.div_ceil(2);
                let at = if visit % 2 == 1 {
                    centre + distance
                } else {
                    centre + outer.len() - distance
                };
                let at = if at >= outer.len() { at - outer.len() } else { at };
                if at == outer.len() { 0 } else { at }
            });
            let (mut least, mut best) = (cuts.max_scatter, None);
            for a in outwards.filter(|&at| !outer[at].used).take(tries as usize) {
                if let Some(c) =
                    self.search(groups, group, &Line::through(outer[a], b), dz, true, &mut least)
                {
                    best = Some([groups.starts[group + 2] + a, b_row, c]);
                }
            }
            live.extend(best.map(|triplet| Candidate::new(b_row, triplet)));
        }
    }

    fn keeps_triplet(&self, hits: [Hit; 3]) -> bool {
        let centred = |values: [f32; 3]| {
            let mean = (values[0] + values[1] + values[2]) * (1.0 / 3.0);
            values.map(|value| value - mean)
        };
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let z = centred(hits.map(|hit| hit.z));
        let [in_x, in_y] = [hits.map(|hit| hit.x), hits.map(|hit| hit.y)].map(|values| {
            let values = centred(values);
            let slope = dot(z, values) / dot(z, z);
            let residuals = [0, 1, 2].map(|hit| values[hit] - slope * z[hit]);
            dot(residuals, residuals)
        });
        (in_x + in_y) * self.config.hit_weight * 0.5 < self.config.azimuth.max_three_hit_chi2
    }
}

#[cfg(test)]
mod tests {
    use super::azimuth;

    #[test]
    fn azimuth_is_defined_on_the_axes() {
        assert_eq!(azimuth(0.0, 0.0), 0);
        for (x, y, units) in
            [(5.0, 0.0, 0), (0.0, 5.0, 16_384), (0.0, -5.0, -16_384), (-5.0, 0.0, i16::MIN)]
        {
            // The angle is rounded before it is truncated, so it may fall one unit short.
            assert!(azimuth(x, y).wrapping_sub(units).abs() <= 1, "({x}, {y})");
        }
        assert_eq!(azimuth(-5.0, -0.0), azimuth(-5.0, 0.0));
    }
}
