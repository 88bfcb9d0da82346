//! Quantiles of any number of values, in bounded memory.

use std::collections::BTreeMap;

/// The bits of an `f32` that a bin ignores. Its middle is then within 0.2% of all its values.
const IGNORED_BITS: u32 = 15;

/// Counts in bins that are narrow near 0 and wide far from it, so it needs no scale.
#[derive(Debug, Clone, Default)]
pub(super) struct Histogram {
    bins: BTreeMap<i32, u64>,
}

impl Histogram {
    /// Counts `value`, if it is finite.
    pub fn add(&mut self, value: f64) {
        let value = value as f32;
        if value.is_finite() {
            let bin = (value.abs().to_bits() >> IGNORED_BITS) as i32;
            *self.bins.entry(if value < 0.0 { -bin } else { bin }).or_default() += 1;
        }
    }

    pub fn count(&self) -> u64 {
        self.bins.values().sum()
    }

    /// The middle of the bin of the value that has `rank` values below it.
    fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut seen = 0;
        let (&bin, _) = self.bins.iter().find(|&(_, &count)| {
            seen += count;
            seen > rank
        })?;
        let size = f32::from_bits((bin.unsigned_abs() << IGNORED_BITS) | (1 << (IGNORED_BITS - 1)));
        Some(f64::from(size) * f64::from(bin.signum()))
    }

    /// The value below which `share` of the values lie.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let count =
            Some(self.count()).filter(|&count| count >= crate::text::LEAST_SAMPLE as u64)?;
        let place = share * (count - 1) as f64;
        let (below, above) = (self.at_rank(place as u64)?, self.at_rank(place.ceil() as u64)?);
        Some(below + place.fract() * (above - below))
    }

    /// Half the interval that holds the central 68% of the values, which tails do not move.
    pub fn central_width(&self) -> Option<f64> {
        Some((self.quantile(0.84)? - self.quantile(0.16)?) / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_right_at_any_scale() {
        for scale in [1e-7, 1.0, 1e5] {
            let mut histogram = Histogram::default();
            histogram.add(f64::NAN);
            (-500..=500).for_each(|step| histogram.add(scale * f64::from(step)));
            assert_eq!((histogram.count(), histogram.quantile(0.5)), (1001, Some(0.0)));
            assert!((histogram.central_width().unwrap() / (340.0 * scale) - 1.0).abs() < 0.002);
        }
        assert_eq!(Histogram::default().central_width(), None);
    }
}
