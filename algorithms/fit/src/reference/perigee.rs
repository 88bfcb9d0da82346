//! The beam state in the parameters of the perigee.

use super::track::Track;
use super::transport::not_zero;

/// If the variance of q/p is below this share of what q/pT alone gives it, `f32` keeps too few digits
/// of it. That happens to a track that is measured over half a turn.
const LEAST_SHARE: f64 = 0.4;

impl Track {
    /// Whether the terms of the variance of q/p cancel so far.
    pub fn momentum_variance_cancels(&self) -> bool {
        let ([_, _, _, t, q], c) = (self.p, &self.c);
        let by_t = -q * t / (1.0 + t * t);
        c[4][4] + by_t * (2.0 * c[4][3] + by_t * c[3][3]) < LEAST_SHARE * c[4][4]
    }

    /// The columns of the perigee of a beam state.
    pub fn perigee_row(&self) -> Vec<f64> {
        let [y, z, _, t, q] = self.p;
        let (w, g) = (1.0 + t * t, 1.0 / not_zero(1.0 + self.bending * q * y));
        let jacobian = [
            [1.0, 0.0, 0.0, 0.0, 0.0],
            [0.0, 1.0, -t * y * g, 0.0, 0.0],
            [0.0, 0.0, g, 0.0, 0.0],
            [0.0, 0.0, 0.0, -1.0 / w, 0.0],
            [0.0, 0.0, 0.0, -q * t / (w * w.sqrt()), 1.0 / w.sqrt()],
        ];
        let dot = |a: &[f64; 5], b: &[f64; 5]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let half = jacobian.map(|row| self.c.map(|column| dot(&row, &column)));
        let charge = if q < 0.0 { -1.0 } else { 1.0 };
        let mut row = vec![
            y,
            z,
            self.alpha,
            1f64.atan2(t),
            q / w.sqrt(),
            1.0 / not_zero(q).abs(),
            t.asinh(),
            charge,
        ];
        for (line, left) in half.iter().enumerate() {
            row.extend(jacobian[..=line].iter().map(|right| dot(left, right)));
        }
        row
    }
}
