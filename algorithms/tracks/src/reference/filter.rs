//! A Kalman filter (Frühwirth, NIM A 262 (1987) 444) in the track's own frame.

use std::array::from_fn;

use super::helix::{Errors, Point, Residual, Turn, square};
use crate::constants::LOSS_ERROR;

/// The parameters: the offsets to the left and in z on the upright plane across the track, the
/// azimuth, the slope, and the curvature in the central field.
pub const A: usize = 0;
pub const B: usize = 1;
pub const PHI: usize = 2;
pub const T: usize = 3;
pub const K: usize = 4;

#[derive(Debug, Clone)]
pub struct State {
    pub point: Point,
    pub k: f32,
    /// The covariance.
    pub c: [[f32; 5]; 5],
}

impl State {
    /// The state at the `second` hit of a pair. `by_k` is what the curvature does to the azimuth there.
    pub fn of_pair(
        point: Point,
        [first, second]: [Errors; 2],
        inverse_arc: f32,
        k: f32,
        k_variance: f32,
        by_k: f32,
    ) -> Self {
        let (both, per_arc2) = (first.plus(second.aa, second.ab, second.bb), square(inverse_arc));
        let mut state = Self { point, k, c: [[0.0; 5]; 5] };
        for (row, column, value) in [
            (A, A, second.aa),
            (A, B, second.ab),
            (B, B, second.bb),
            (A, PHI, second.aa * inverse_arc),
            (B, PHI, second.ab * inverse_arc),
            (A, T, second.ab * inverse_arc),
            (B, T, second.bb * inverse_arc),
            (PHI, PHI, both.aa * per_arc2 + square(by_k) * k_variance),
            (PHI, T, both.ab * per_arc2),
            (T, T, both.bb * per_arc2),
            (PHI, K, by_k * k_variance),
            (K, K, k_variance),
        ] {
            state.set(row, column, value);
        }
        state
    }

    fn set(&mut self, row: usize, column: usize, value: f32) {
        (self.c[row][column], self.c[column][row]) = (value, value);
    }

    /// Adds scattering by an angle of this `variance`, and the error that stands for energy loss.
    pub fn scatter(&mut self, variance: f32) {
        let (t, k) = (self.point.t, self.k);
        let w = square(t) + 1.0;
        self.c[PHI][PHI] += variance * w;
        self.c[T][T] += variance * square(w);
        self.set(T, K, self.c[T][K] + variance * w * t * k);
        self.c[K][K] += (variance * square(t) + square(LOSS_ERROR)) * square(k);
    }

    /// Moves along `turn`, whose curvature is `bend` times k.
    pub fn transport(&mut self, turn: Turn, bend: f32) {
        let Turn { e, arc, ahead, aside, sin, cos } = turn;
        let tilt = -self.point.t * e;
        let b_by_k = tilt * bend * arc * square(arc) * (1.0 / 6.0);
        let jacobian_times = |[a, b, phi, t, k]: [f32; 5]| {
            [
                cos * a + ahead * phi + bend * aside * k,
                b + arc * t + (tilt * ahead * a + tilt * aside * phi + b_by_k * k),
                -e * sin * a + cos * phi + bend * ahead * k,
                t,
                k,
            ]
        };
        // J C J' is symmetric only up to rounding. This order picks the half that the kernels compute.
        const ORDER: [usize; 5] = [A, PHI, B, T, K];
        let c_jt = self.c.map(jacobian_times);
        for (rank, &column) in ORDER.iter().enumerate() {
            let values = jacobian_times(c_jt.map(|row| row[column]));
            ORDER[..=rank].iter().for_each(|&row| self.set(row, column, values[row]));
        }
        self.point = self.point.after(turn);
    }

    /// Takes in a hit with these `errors`, and then multiplies the covariance by `scale`.
    pub fn update(&mut self, miss: Residual, errors: Errors, scale: f32) {
        // The rows of H are a + ahead φ, and b + ahead t.
        let ahead = miss.ahead;
        let c_ht = self.c.map(|row| [row[A] + ahead * row[PHI], row[B] + ahead * row[T]]);
        let weights = errors
            .plus(
                c_ht[A][0] + ahead * c_ht[PHI][0],
                c_ht[B][0] + ahead * c_ht[T][0],
                c_ht[B][1] + ahead * c_ht[T][1],
            )
            .inverse();
        let gain =
            c_ht.map(|[a, b]| [a * weights.aa + b * weights.ab, a * weights.ab + b * weights.bb]);
        let gain_times = |row: usize, [a, b]: [f32; 2]| gain[row][0] * a + gain[row][1] * b;
        for (row, column) in (0..5).flat_map(|row| (row..5).map(move |column| (row, column))) {
            self.set(row, column, (self.c[row][column] - gain_times(row, c_ht[column])) * scale);
        }

        let [left, up, angle, t, k] = from_fn(|row| gain_times(row, [miss.a, miss.b]));
        // With the tangent of half the angle, the direction stays a unit vector.
        let half_angle = angle * 0.5;
        let norm = 1.0 / (square(half_angle) + 1.0);
        self.point = self
            .point
            .shifted(left)
            .turned((1.0 - square(half_angle)) * norm, 2.0 * half_angle * norm);
        self.point.z += up;
        self.point.t += t;
        self.k += k;
    }
}
