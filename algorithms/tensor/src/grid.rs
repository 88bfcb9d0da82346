//! The integer lattice that points are put on.
//!
//! A cell is a little wider than the radius, and has 2²⁸ steps a side. Differences of
//! steps are exact, so a cloud's distance from the origin costs no digits. The lattice depends on
//! the radius alone, so a tile with its halo has the same neighbours as it has in the whole cloud.

/// The bits of a coordinate within a cell.
pub const CELL_BITS: u32 = 28;
pub const CELL_STEPS: f64 = (1u32 << CELL_BITS) as f64;
/// The radius in steps. It is short of a cell, so rounding never hides a neighbour.
pub const RADIUS_STEPS: f64 = CELL_STEPS * (1.0 - 1.0 / 4096.0);

/// Quantised clouds have many pairs at exactly a round radius. Its square is stretched
/// by more than rounding can add, so that all of those count.
pub const STRETCH: f64 = 1.0 + 1.0 / (1u32 << 21) as f64;
/// The same for `f64`, where the coordinates' own rounding is what matters.
pub const STRETCH_F64: f64 = 1.0 + 1.0 / (1u32 << 26) as f64;

/// Coordinates are clamped to this many steps, which keeps all arithmetic finite.
const FARTHEST: f64 = 1e300;
/// Fewer steps than this fit an `i64`.
const NEAR: f64 = 4e18;
/// The low bits of a float that are cut off, so that its product with a scale is exact.
const SCALE_BITS: u32 = 32;
const ORIGIN_SAMPLES: usize = 255;

/// Whether all coordinates are.
#[inline]
pub fn is_finite(point: &[f64; 3]) -> bool {
    point[0].is_finite() & point[1].is_finite() & point[2].is_finite()
}

/// Evenly spread finite points of `cloud`, at most `count`.
fn sample(cloud: &[[f64; 3]], count: usize) -> impl Iterator<Item = &[f64; 3]> {
    cloud
        .chunks(cloud.len().div_ceil(count).max(1))
        .filter_map(|chunk| chunk.iter().find(|point| is_finite(point)))
}

/// The least and greatest coordinates of some points.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The least.
    pub low: [f64; 3],
    /// The greatest.
    pub high: [f64; 3],
}

impl Default for Bounds {
    fn default() -> Self {
        Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] }
    }
}

impl Bounds {
    /// NaN is passed over.
    #[inline]
    pub fn with(self, point: &[f64; 3]) -> Self {
        self.joined(Self { low: *point, high: *point })
    }

    /// Whether `point` is within them.
    #[inline]
    pub fn holds(&self, point: &[f64; 3]) -> bool {
        (0..3).all(|axis| (self.low[axis]..=self.high[axis]).contains(&point[axis]))
    }

    /// The square of their distance from `other`. It is infinite if either holds nothing.
    #[inline]
    pub fn squared_gap(&self, other: &Self) -> f64 {
        let gap = |axis: usize| {
            (self.low[axis] - other.high[axis]).max(other.low[axis] - self.high[axis])
        };
        (0..3).map(|axis| gap(axis).max(0.0).powi(2)).sum()
    }

    /// The cube that reaches `reach` from `point` along each axis.
    #[inline]
    pub fn around(point: &[f64; 3], reach: f64) -> Self {
        Self { low: point.map(|it| it - reach), high: point.map(|it| it + reach) }
    }

    /// The bounds of both.
    #[inline]
    pub fn joined(self, other: Self) -> Self {
        let pick = |ours: f64, theirs: f64, is_beyond: bool| if is_beyond { theirs } else { ours };
        Self {
            low: std::array::from_fn(|axis| {
                pick(self.low[axis], other.low[axis], other.low[axis] < self.low[axis])
            }),
            high: std::array::from_fn(|axis| {
                pick(self.high[axis], other.high[axis], other.high[axis] > self.high[axis])
            }),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    pub radius: f64,
    /// The corner of a cell near the cloud, in steps.
    pub origin: [f64; 3],
    /// It has only [`SCALE_BITS`] bits.
    steps_per_unit: f64,
}

impl Grid {
    /// A grid around the middle of `cloud`, which outliers do not move.
    pub fn new(cloud: &[[f64; 3]], radius: f64) -> Self {
        let median = |axis: usize| {
            let mut values: Vec<f64> =
                sample(cloud, ORIGIN_SAMPLES).map(|point| point[axis]).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(0.0)
        };
        let spare_bits = f64::MANTISSA_DIGITS - SCALE_BITS;
        let steps_per_unit =
            f64::from_bits((RADIUS_STEPS / radius).to_bits() >> spare_bits << spare_bits);
        let corner = |axis| {
            let steps = (median(axis) * steps_per_unit).clamp(-FARTHEST / 4.0, FARTHEST / 4.0);
            (steps / CELL_STEPS).floor() * CELL_STEPS
        };
        Self { radius, origin: [0, 1, 2].map(corner), steps_per_unit }
    }

    /// The steps in one unit, as an integer and the power of two that it is multiplied by.
    pub fn scale(&self) -> (u32, i32) {
        let (mantissa, exponent, _) = num_traits::Float::integer_decode(self.steps_per_unit);
        let spare_bits = f64::MANTISSA_DIGITS - SCALE_BITS;
        ((mantissa >> spare_bits) as u32, i32::from(exponent) + spare_bits as i32)
    }

    /// A coordinate's steps from 0, as two exact products.
    #[inline(always)]
    fn scaled(&self, coordinate: f64) -> (f64, f64) {
        let head = f64::from_bits(coordinate.to_bits() >> SCALE_BITS << SCALE_BITS);
        (head * self.steps_per_unit, (coordinate - head) * self.steps_per_unit)
    }

    /// [`Self::steps`] without branches, for vector instructions. It says whether that is right.
    #[inline(always)]
    pub fn near_steps(&self, coordinate: f64, axis: usize) -> (f64, bool) {
        let (most, rest) = self.scaled(coordinate);
        let whole = most.trunc();
        ((whole - self.origin[axis]) + (most - whole + rest).trunc(), most.abs() < NEAR)
    }

    /// A coordinate's whole steps from 0, less those of the origin.
    #[inline]
    pub fn steps(&self, coordinate: f64, axis: usize) -> f64 {
        let (most, rest) = self.scaled(coordinate);
        if most.abs() < NEAR {
            // A cast is much quicker than `trunc`.
            let whole = most as i64 as f64;
            (whole - self.origin[axis]) + (most - whole + rest) as i64 as f64
        } else if most.abs() < FARTHEST / 4.0 {
            (most - self.origin[axis]) + rest.trunc()
        } else {
            FARTHEST.copysign(most)
        }
    }

    /// The number of a coordinate's cell, which may be too large for any integer.
    pub fn cell(&self, coordinate: f64, axis: usize) -> f64 {
        (self.steps(coordinate, axis) / CELL_STEPS).floor()
    }
}
