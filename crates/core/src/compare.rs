//! Comparing two outputs of a stage.

/// An output that can be compared with another from the same input.
pub trait Compare {
    /// How `self` differs from `other`.
    fn compare(&self, other: &Self) -> Comparison;
}

/// Rows that must be equal, one by one.
impl<T: PartialEq> Compare for Vec<T> {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison =
            Comparison { rows: self.len().max(other.len()), ..Comparison::default() };
        for row in (0..comparison.rows).filter(|&row| self.get(row) != other.get(row)) {
            comparison.add_difference(1, || format!("row {row}"));
        }
        comparison
    }
}

/// How two outputs differ.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The rows of the longer output.
    pub rows: usize,
    /// The rows that only one output has, or that stand in another order.
    pub differing_rows: usize,
    /// Where the first of those is.
    pub first_difference: Option<String>,
    /// Further rows that differ from a reference in `f64`, and that it found to lie within
    /// rounding of a cut. They do not count against agreement. But if they are more than ten,
    /// and more than one row in twenty, they count as differing rows instead.
    pub marginal_rows: usize,
    /// The largest difference between floats of matching rows, as a fraction of the
    /// stage's documented tolerance.
    pub float_error: f64,
}

impl Comparison {
    /// Whether all decisions are the same, and all floats within tolerance.
    pub fn agrees(&self) -> bool {
        self.differing_rows == 0 && self.float_error <= 1.0
    }

    /// Counts `rows` that differ at `place`.
    pub fn add_difference(&mut self, rows: usize, place: impl FnOnce() -> String) {
        self.differing_rows += rows;
        self.first_difference.get_or_insert_with(place);
    }

    /// Takes in a pair of floats that should be within `tolerance` of each other.
    pub fn add_floats(&mut self, a: f64, b: f64, tolerance: f64) {
        if a != b && !(a.is_nan() && b.is_nan()) {
            let error = (a - b).abs() / tolerance;
            self.float_error = self.float_error.max(if error.is_nan() { f64::MAX } else { error });
        }
    }
}

/// Counts marginal rows as differences if there are too many, so that a reference that excuses
/// every row cannot hide a fault.
pub fn bound_marginal_rows(mut comparison: Comparison) -> Comparison {
    if comparison.marginal_rows > (comparison.rows / 20).max(10) {
        let rows = std::mem::take(&mut comparison.marginal_rows);
        comparison.add_difference(rows, || "the rows near a cut, of which too many differ".into());
    }
    comparison
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_rows_may_be_marginal() {
        let agrees = |rows, marginal_rows| {
            bound_marginal_rows(Comparison { rows, marginal_rows, ..Comparison::default() })
                .agrees()
        };
        assert!(agrees(20, 10) && agrees(1000, 50));
        assert!(!agrees(20, 11) && !agrees(1000, 51));
    }

    #[test]
    fn a_lone_nan_or_a_float_past_its_tolerance_disagrees() {
        let agrees = |a, b| {
            let mut comparison = Comparison::default();
            comparison.add_floats(a, b, 0.5);
            comparison.agrees()
        };
        assert!(agrees(1.0, 1.5) && agrees(f64::NAN, f64::NAN));
        assert!(!agrees(1.0, 1.6) && !agrees(1.0, f64::NAN) && !agrees(f64::INFINITY, 1.0));
    }
}
