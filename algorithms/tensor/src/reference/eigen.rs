//! Cyclic Jacobi rotations.

use super::{Arithmetic, Number, number};

/// The falling eigenvalues of the matrix xx, xy, yy, xz, yz, zz, each with its vector.
pub(super) fn solve<F: Number>(matrix: [F; 6], arithmetic: &Arithmetic) -> [(F, [F; 3]); 3] {
    let (zero, one) = (F::zero(), F::one());
    let largest = matrix.iter().fold(number(1e-30f32), |most: F, value| most.max(value.abs()));
    let [xx, xy, yy, xz, yz, zz] = matrix.map(|value| value * largest.recip());
    let (mut values, mut across) = ([xx, yy, zz], [yz, xz, xy]);
    let mut vectors = [[one, zero, zero], [zero, one, zero], [zero, zero, one]];
    for _ in 0..arithmetic.sweeps {
        for (i, j) in [(0, 1), (0, 2), (1, 2)] {
            let entry = std::mem::replace(&mut across[3 - i - j], zero);
            if entry.abs() <= number(arithmetic.negligible) {
                continue;
            }
            let half_gap = (values[j] - values[i]) * number(0.5);
            let signed = if half_gap < zero { -entry } else { entry };
            let tangent = signed / (half_gap.abs() + (half_gap * half_gap + entry * entry).sqrt());
            let cosine = (one + tangent * tangent).sqrt().recip();
            let sine = tangent * cosine;
            let turn = |a: F, b: F| (cosine * a - sine * b, sine * a + cosine * b);
            (values[i], values[j]) = (values[i] - tangent * entry, values[j] + tangent * entry);
            (across[j], across[i]) = turn(across[j], across[i]);
            let turned = [0, 1, 2].map(|axis| turn(vectors[i][axis], vectors[j][axis]));
            (vectors[i], vectors[j]) = (turned.map(|pair| pair.0), turned.map(|pair| pair.1));
        }
    }
    let mut pairs = [0, 1, 2].map(|index| ((values[index] * largest).max(zero), vectors[index]));
    pairs.sort_by(|a, b| b.0.partial_cmp(&a.0).expect("eigenvalues are finite"));
    pairs
}
