//! The straight-line Kalman fit.

use super::{Hit, Line};
use crate::Config;
use crate::config::{LEAST_SQUARE, MIN_SLOPE_SQUARED, START_VARIANCE};
use crate::data::columns::{self, FIT_COLUMNS, StateColumns};

struct Filter {
    position: [f32; 2],
    z: f32,
    slope: [f32; 2],
    var_x: f32,
    cov_x_tx: f32,
    var_tx: f32,
    determinant: f32,
    chi2: f32,
}

fn dot(a: [f32; 2], b: [f32; 2]) -> f32 {
    a[0] * b[0] + a[1] * b[1]
}

impl Filter {
    fn over(hits: &[Hit], from_tail: bool, slope: [f32; 2], noise: f32, hit_variance: f32) -> Self {
        let hit = |taken: usize| &hits[if from_tail { hits.len() - 1 - taken } else { taken }];
        let mut filter = Self {
            position: [hit(0).x, hit(0).y],
            z: hit(0).z,
            slope,
            var_x: START_VARIANCE,
            cov_x_tx: 0.0,
            var_tx: 1.0,
            determinant: START_VARIANCE,
            chi2: 0.0,
        };
        for hit in (1..hits.len()).map(hit) {
            filter.predict(noise, hit.z);
            filter.update([hit.x, hit.y], hit_variance);
        }
        filter
    }

    fn predict(&mut self, noise: f32, z: f32) {
        let dz = z - self.z;
        self.var_tx += noise;
        self.determinant += noise * self.var_x;
        let cov_x_tx = self.cov_x_tx + dz * self.var_tx;
        self.var_x += dz * (self.cov_x_tx + cov_x_tx);
        self.cov_x_tx = cov_x_tx;
        self.position = [0, 1].map(|axis| self.position[axis] + self.slope[axis] * dz);
        self.z = z;
    }

    fn update(&mut self, measured: [f32; 2], hit_variance: f32) {
        let weight = 1.0 / (self.var_x + hit_variance);
        let shrink = weight * hit_variance;
        let residual = [0, 1].map(|axis| measured[axis] - self.position[axis]);
        self.position =
            [0, 1].map(|axis| self.position[axis] + self.var_x * weight * residual[axis]);
        self.slope = [0, 1].map(|axis| self.slope[axis] + self.cov_x_tx * weight * residual[axis]);
        self.chi2 += dot(residual, residual) * weight;
        self.var_x *= shrink;
        self.cov_x_tx *= shrink;
        self.var_tx = self.var_tx * shrink + self.determinant * weight;
        self.determinant *= shrink;
    }

    fn closest_z(&self) -> f32 {
        let slope_squared = dot(self.slope, self.slope);
        if slope_squared < MIN_SLOPE_SQUARED {
            self.z
        } else {
            self.z - dot(self.position, self.slope) / slope_squared
        }
    }

    fn state(&self) -> StateColumns {
        let ([x, y], [tx, ty]) = (self.position, self.slope);
        let Self { z, var_x, cov_x_tx, var_tx, .. } = *self;
        StateColumns { x, y, z, tx, ty, var_x, cov_x_tx, var_tx }
    }
}

pub(super) fn fit(hits: &[Hit], config: &Config) -> [f32; FIT_COLUMNS] {
    let (head, tail) = (hits[0], hits[hits.len() - 1]);
    let Line { tx, ty, .. } = Line::through(head, tail);
    let noise = config.fit.noise + dot([tx, ty], [tx, ty]) * config.fit.slope_noise;
    let radius_squared = |hit: Hit| dot([hit.x, hit.y], [hit.x, hit.y]);
    let tail_is_outer = radius_squared(tail) > radius_squared(head).max(LEAST_SQUARE);
    let filter =
        |from_tail| Filter::over(hits, from_tail, [tx, ty], noise, 1.0 / config.hit_weight);

    let (mut beam, mut end) = (filter(tail_is_outer), filter(!tail_is_outer));
    beam.predict(noise, beam.closest_z());
    end.predict(noise, config.fit.end_z);
    columns::row(beam.state(), end.state(), beam.chi2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The textbook filter in `f64`, in x alone: position, slope, covariance and χ² at `z`.
    fn textbook(hits: &[Hit], slope: f64, noise: f64, z: f64) -> [f64; 6] {
        let (mut x, mut at, mut tx, mut chi2) =
            (f64::from(hits[0].x), f64::from(hits[0].z), slope, 0.0);
        let (mut c00, mut c01, mut c11) = (100.0, 0.0, 1.0);
        let stops = hits[1..].iter().map(|hit| (f64::from(hit.z), Some(f64::from(hit.x))));
        for (z, measured) in stops.chain([(z, None)]) {
            let dz = z - at;
            c11 += noise;
            (x, at) = (x + tx * dz, z);
            (c00, c01) = (c00 + 2.0 * dz * c01 + dz * dz * c11, c01 + dz * c11);
            if let Some(measured) = measured {
                let (residual, total) = (measured - x, c00 + 1.0 / 6400.0);
                let (k0, k1) = (c00 / total, c01 / total);
                (x, tx, chi2) =
                    (x + k0 * residual, tx + k1 * residual, chi2 + residual * residual / total);
                (c00, c01, c11) = (c00 - k0 * c00, c01 - k0 * c01, c11 - k1 * c01);
            }
        }
        [x, tx, c00, c01, c11, chi2]
    }

    #[test]
    fn the_fit_matches_the_textbook_filter_in_double_precision() {
        let smears = [0.011, -0.02, 0.004, 0.017, -0.009, 0.0];
        let hit = |(step, smear): (usize, f32)| {
            let z = 250.0 - 25.0 * step as f32;
            Hit { x: 0.1 * (z - 30.0) + smear, z, ..Hit::default() }
        };
        let mut hits: Vec<Hit> = smears.into_iter().enumerate().map(hit).collect();
        let found = fit(&hits, &Config::default()).map(f64::from);
        let slope = f64::from(Line::through(hits[0], hits[5]).tx);
        let noise = 1e-8 + 7e-6 * slope * slope;
        let beam = textbook(&hits, slope, noise, found[2]);
        hits.reverse();
        let end = textbook(&hits, slope, noise, 770.0);

        assert!((found[2] - 30.0).abs() < 0.5 && found[0].abs() < 1e-5, "{found:?}");
        assert!((found[16] / beam[5] - 1.0).abs() < 1e-3);
        for (state, exact) in [(&found[..8], beam), (&found[8..], end)] {
            assert!((state[0] - exact[0]).abs() < 1e-3 * exact[2].sqrt());
            assert!((state[3] - exact[1]).abs() < 1e-3 * exact[4].sqrt());
            assert!((0..3).all(|term| (state[5 + term] / exact[2 + term] - 1.0).abs() < 1e-5));
        }
    }
}
