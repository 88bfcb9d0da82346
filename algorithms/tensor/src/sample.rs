//! Samples of a cloud that depend on its points alone, and not on their order.

use std::collections::BTreeMap;

use crate::grid::is_finite;

/// The distinct finite points of least hash among those that were offered, each with a value.
#[derive(Debug, Clone)]
pub struct Sample<T> {
    size: usize,
    kept: BTreeMap<u64, ([f64; 3], T)>,
    /// No greater hash is kept.
    bound: u64,
}

#[inline]
fn hash(point: &[f64; 3]) -> u64 {
    let mix = |state: u64, coordinate: &f64| {
        // Adding 0 makes -0 positive.
        let product = u128::from(state ^ (coordinate + 0.0).to_bits()) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    point.iter().fold(0x2545_f491_4f6c_dd1d, mix).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl<T> Sample<T> {
    /// A sample of at most `size` points.
    pub fn new(size: usize) -> Self {
        Self { size, kept: BTreeMap::new(), bound: u64::MAX }
    }

    /// Offers `points`. `value` is asked for the rows that are kept.
    pub fn add(&mut self, points: &[[f64; 3]], mut value: impl FnMut(usize) -> T) {
        for (row, point) in points.iter().enumerate() {
            let hash = hash(point);
            if hash <= self.bound && is_finite(point) {
                self.kept.entry(hash).or_insert_with(|| (*point, value(row)));
                if self.kept.len() > self.size {
                    self.bound = self.kept.pop_last().map_or(0, |(hash, _)| hash.saturating_sub(1));
                }
            }
        }
    }

    /// The points and their values, in an order that looks random.
    pub fn iter(&self) -> impl Iterator<Item = &([f64; 3], T)> {
        self.kept.values()
    }
}
