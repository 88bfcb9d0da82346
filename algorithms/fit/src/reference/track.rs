//! A track's state, and what a measurement does to it.

use super::smooth::{Measurement, Node};
use crate::constants::{
    MAX_SINE, MIN_PIVOT, RESET_CAP, RESET_FACTOR, RESET_FORWARD_CAP, VACUUM_MARGIN,
};
use crate::data::columns::STATE_COLUMNS;
use crate::{Config, Hit, Status};

pub(super) type Outcome<T = ()> = Result<T, Status>;

/// Beyond this sine, rounding is magnified so much that `f32` may end elsewhere.
const STEEP_SINE: f64 = 0.98;

/// If one measurement shrinks the variance of a slope or of q/pT by more than this, `f32` keeps
/// too few digits of it. A root of the covariance, as in vacuum, bears the square of this.
const STEEP_SHRINKING: f64 = 3e4;

#[derive(Debug, Clone, Default)]
pub(super) struct Track {
    pub alpha: f64,
    pub x: f64,
    /// y, z, snp, tgl and qpt, and their covariance.
    pub p: [f64; 5],
    pub c: [[f64; 5]; 5],
    /// The q/pT that transport and material are computed with.
    pub reference_q: f64,
    /// The curvature for each unit of q/pT, in the field that the track met last.
    pub bending: f64,
    /// The most that a reset makes the variance of q/pT.
    pub q_cap: f64,
    /// The least and the most |q/pT| that material sees.
    pub min_q: f64,
    pub max_q: f64,
    pub is_marginal: bool,
    pub is_vacuum: bool,
    /// Whether the hit at hand is an outlier.
    pub skips_hit: bool,
    /// What has happened at the slot at hand, if the smoother is to know.
    pub node: Option<Box<Node>>,
}

pub(super) fn cosine(sine: f64) -> f64 {
    ((1.0 - sine) * (1.0 + sine)).sqrt()
}

impl Track {
    pub fn check_sine(&mut self, sine: f64) -> Outcome {
        self.is_marginal |= sine.abs() > STEEP_SINE && sine.abs() < 1.01;
        if sine.abs() < MAX_SINE { Ok(()) } else { Err(Status::TooSteep) }
    }

    pub fn set_variances(&mut self, variances: [f64; 5]) {
        self.c = std::array::from_fn(|row| {
            std::array::from_fn(|column| if row == column { variances[row] } else { 0.0 })
        });
    }

    pub fn reset(&mut self, is_tracker: bool) {
        let forward = if is_tracker { RESET_FORWARD_CAP } else { RESET_CAP };
        let caps = [RESET_CAP, forward, RESET_CAP, forward, self.q_cap];
        self.set_variances(std::array::from_fn(|index| {
            (RESET_FACTOR * self.c[index][index].abs()).min(caps[index])
        }));
    }

    /// Takes in `hit`, and gives the χ² that it adds.
    pub fn update(&mut self, hit: &Hit) -> Outcome<f64> {
        let [_, y, z] = hit.position.map(f64::from);
        self.update_along([[1.0, 0.0], [0.0, 1.0]], [y, z], hit.covariance)
    }

    /// Takes in a hit at `y` and `z`, which measures the combinations `u` and `v` of those two with
    /// this `covariance`.
    #[inline(always)]
    pub fn update_along(
        &mut self,
        [u, v]: [[f64; 2]; 2],
        [y, z]: [f64; 2],
        covariance: [f32; 3],
    ) -> Outcome<f64> {
        let [uu, uv, vv] = covariance.map(f64::from);
        // v - f u has an error that is independent of u's.
        let f = uv / uu;
        let rest = [v[0] - f * u[0], v[1] - f * u[1]];
        let (before, old, mut chi2) = ([self.c[2][2], self.c[3][3], self.c[4][4]], self.p, 0.0);
        if !self.skips_hit {
            chi2 = self.measure(u, u[0] * y + u[1] * z, uu)?;
            if vv.is_finite() {
                chi2 += self.measure(rest, rest[0] * y + rest[1] * z, vv - f * uv)?;
            }
        }
        if let Some(node) = &mut self.node {
            node.shift = std::array::from_fn(|index| self.p[index] - old[index]);
            node.hit = Some(Measurement {
                axes: [u, v],
                residual: [u, v].map(|axis| axis[0] * (y - self.p[0]) + axis[1] * (z - self.p[1])),
                covariance: [uu, uv, vv],
                is_dropped: self.skips_hit,
            });
        }
        let most = if self.is_vacuum { STEEP_SHRINKING * STEEP_SHRINKING } else { STEEP_SHRINKING };
        self.is_marginal |= (2..5).any(|index| before[index - 2] > most * self.c[index][index]);
        self.check_sine(self.p[2]).map(|()| chi2)
    }

    #[inline(always)]
    fn measure(&mut self, [of_y, of_z]: [f64; 2], value: f64, variance: f64) -> Outcome<f64> {
        let mut a = [0.0; 5];
        (0..5).for_each(|index| a[index] = of_y * self.c[0][index] + of_z * self.c[1][index]);
        let innovation_var = of_y * a[0] + of_z * a[1] + variance;
        if innovation_var <= 0.0 {
            return Err(Status::NotPositive);
        }
        let (residual, inv_innovation_var) =
            (value - of_y * self.p[0] - of_z * self.p[1], 1.0 / innovation_var);
        for row in 0..5 {
            let gain = a[row] * inv_innovation_var;
            self.p[row] += gain * residual;
            self.c[row].iter_mut().zip(&a).for_each(|(element, other)| *element -= gain * other);
        }
        Ok(residual * residual * inv_innovation_var)
    }

    fn stored_covariance(&self) -> [[f64; 5]; 5] {
        let mut stored = self.c;
        if self.is_vacuum {
            (0..5).for_each(|index| stored[index][index] *= VACUUM_MARGIN);
        }
        stored
    }

    pub fn check_positive(&mut self, config: &Config) -> Outcome {
        let mut rest = self.stored_covariance();
        for pivot in 0..config.measured_parameters() as usize {
            let share = rest[pivot][pivot] / self.c[pivot][pivot].abs();
            self.is_marginal |= !self.is_vacuum && share < 100.0 * MIN_PIVOT;
            if share <= MIN_PIVOT {
                return Err(Status::NotPositive);
            }
            let top = rest[pivot];
            for row in &mut rest[pivot + 1..] {
                let factor = row[pivot] / top[pivot];
                row.iter_mut().zip(top).for_each(|(element, above)| *element -= factor * above);
            }
        }
        Ok(())
    }

    pub fn move_origin(&mut self, [x, y]: [f64; 2]) {
        let (sin, cos) = self.alpha.sin_cos();
        self.x -= x * cos + y * sin;
        self.p[0] -= y * cos - x * sin;
    }

    pub fn row(&self) -> [f64; STATE_COLUMNS] {
        let mut row = [0.0; STATE_COLUMNS];
        (row[0], row[1]) = (self.alpha, self.x);
        row[2..7].copy_from_slice(&self.p);
        for (line, elements) in self.stored_covariance().iter().enumerate() {
            row[7 + line * (line + 1) / 2..][..=line].copy_from_slice(&elements[..=line]);
        }
        row
    }
}
