//! The methods that go station by station. In a parallel beam, x stands for the azimuth.

use std::f32::consts::FRAC_PI_4;

use super::details::Details;
use super::{Candidate, Groups, Hit, Line, Search};
use crate::Event;
use crate::config::{LEAST_NEGATIVE, LEAST_SQUARE, MOST_UNITS, ON_AXIS, UNITS_PER_RADIAN};
use crate::setup::Setup;

pub(super) struct Azimuth<'a> {
    pub setup: &'a Setup,
    pub details: &'a Details<'a>,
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
        self.setup.z_at(station * self.setup.detector.modules_per_station() + usize::from(side))
    }

    fn key(&self, x: f32, y: f32) -> i16 {
        match self.setup.cuts.units_per_mm {
            0.0 => azimuth(x, y),
            units => (x * units).clamp(-MOST_UNITS, MOST_UNITS) as i32 as i16,
        }
    }

    fn continuation(
        &self,
        groups: &Groups,
        group: usize,
        [a, b]: [Hit; 2],
        skip_used: bool,
    ) -> Option<usize> {
        let (dz, mut least) = (self.module_z(group, a.side) - a.z, self.setup.cuts.max_scatter);
        self.search(groups, group, (&Line::through(a, b), &b), dz, skip_used, &mut least)
    }

    /// The row of the hit of `group` closest to `line`, if it is below `least`,
    /// which is then lowered.
    #[inline(always)]
    fn search(
        &self,
        groups: &Groups,
        group: usize,
        (line, last): (&Line, &Hit),
        dz: f32,
        skip_used: bool,
        least: &mut f32,
    ) -> Option<usize> {
        let rows = groups.rows(group);
        let (station, azimuths) = (&groups.hits[rows.clone()], &groups.azimuths[rows.clone()]);
        let window = self.setup.cuts.window as u16;
        let (x, y) = line.after(dz);
        let low = self.key(x, y).wrapping_sub_unsigned(window);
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
            if scatter < *least
                && !(skip_used && hit.used)
                && self.details.is_in_time(last, line, hit)
            {
                (*least, best) = (scatter, Some(rows.start + at));
            }
            at += 1;
        }
        best
    }

    /// Adds the seeds whose hits are in these three groups.
    fn seed_from(
        &self,
        groups: &Groups,
        [first, middle, group]: [usize; 3],
        live: &mut Vec<Candidate>,
    ) {
        let cuts = &self.setup.cuts;
        let tries =
            if group + 3 == groups.searched { cuts.first_candidates } else { cuts.candidates };
        let outer = &groups.hits[groups.rows(first)];
        let outer_azimuths = &groups.azimuths[groups.rows(first)];
        let dz = self.module_z(group, 0) - self.module_z(first, 0);
        for b_row in
            groups.rows(middle).filter(|&row| !groups.hits[row].used && !groups.hits[row].has_seed)
        {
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
                let line = Line::through(outer[a], b);
                if line.tx.abs().max(line.ty.abs()) <= cuts.max_slope
                    && self.details.is_in_time(&b, &line, &outer[a])
                    && let Some(c) = self.search(groups, group, (&line, &b), dz, true, &mut least)
                {
                    best = Some([groups.starts[first] + a, b_row, c]);
                }
            }
            live.extend(best.map(|triplet| Candidate::new(b_row, triplet)));
        }
    }
}

impl Search for Azimuth<'_> {
    fn stride(&self) -> usize {
        1
    }

    fn sort(&self, event: Event<'_>) -> Groups {
        let mut groups = Groups::new(event, self.setup, self.setup.detector.modules_per_station());
        groups.hits.iter_mut().for_each(|hit| hit.azimuth = self.key(hit.x, hit.y));
        for station in 0..groups.count() {
            let rows = groups.rows(station);
            groups.hits[rows]
                .sort_unstable_by_key(|hit| i64::from(hit.azimuth) << 32 | i64::from(hit.position));
        }
        groups.azimuths = groups.hits.iter().map(|hit| hit.azimuth).collect();
        groups
    }

    fn next_hit(&self, groups: &Groups, group: usize, a: Hit, b: Hit) -> Option<usize> {
        self.continuation(groups, group, [a, b], false)
    }

    fn seed(&self, groups: &mut Groups, group: usize, live: &mut Vec<Candidate>) {
        for gap in 0..=(self.setup.cuts.seed_gaps as usize).min(groups.searched - group - 3) {
            for middle in group + 1..=group + 1 + gap {
                let before = live.len();
                self.seed_from(groups, [group + 2 + gap, middle, group], live);
                live[before..].iter().for_each(|track| groups.hits[track.seed].has_seed = true);
            }
        }
    }

    fn extend_upwards(&self, groups: &mut Groups, tracks: &mut [Candidate]) {
        let mut extended = Vec::new();
        let is_kept = |it: &&mut Candidate| {
            it.rows.len() > 3 || it.rows.iter().all(|&row| !groups.hits[row].used)
        };
        for Candidate { rows, .. } in
            tracks.iter_mut().filter(|_| self.setup.cuts.both_ways).filter(is_kept)
        {
            for group in 3..groups.searched {
                let lowest = group.saturating_sub(self.setup.config.max_misses() as usize + 1);
                if (groups.starts[lowest]..groups.starts[group]).contains(&rows[0])
                    && let Some(row) = self.continuation(
                        groups,
                        group,
                        [1, 0].map(|it| groups.hits[rows[it]]),
                        true,
                    )
                {
                    rows.insert(0, row);
                    extended.extend_from_slice(rows);
                }
            }
        }
        extended.into_iter().for_each(|row| groups.hits[row].used = true);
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
        (in_x + in_y) * self.setup.config.hit_weight * 0.5 < self.setup.cuts.max_three_hit_chi2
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
