//! The sums over one neighbourhood.

use super::{Number, number};
use crate::field::FieldSet;
use crate::kernels::moments::{BATCH, COINCIDENT, COMPONENTS, FIRST, SUMS, WEIGHT};
use crate::{Centre, Config, Weight};

pub fn weight_of<F: Number>(weight: Weight, squared: F) -> F {
    let (zero, one) = (F::zero(), F::one());
    match (weight, weight.spline()) {
        (_, Some(spline)) => {
            let reach: F = number(spline.reach);
            let left = reach - reach * squared.sqrt();
            let term = |factor: f32, base: F| {
                (0..spline.power).fold(number(factor), |product: F, _| product * base.max(zero))
            };
            let [first, second, third] = spline.factors;
            term(first, left) + term(second, left - one) + term(third, left - one - one)
        }
        (Weight::InverseSquare, _) if squared < number(COINCIDENT) => zero,
        (Weight::InverseSquare, _) => one / squared,
        (Weight::Quadratic, _) => (one - squared).max(zero),
        _ => one,
    }
}

pub fn squared_length<F: Number>([x, y, z]: [F; 3]) -> F {
    x * x + y * y + z * z
}

pub fn positive_or_one<F: Number>(value: F) -> F {
    if value > F::zero() { value } else { F::one() }
}

#[derive(Clone)]
pub struct Sums<F> {
    pub count: u32,
    /// The offset to the point that the moments are about.
    pub origin: [F; 3],
    /// The sites that were added. A pile is one.
    sites: u32,
    recent: [F; SUMS],
    partial: [F; SUMS],
    /// Whether `distances`, `largest_square` and `heights` are needed.
    has_spread: bool,
    pub distances: F,
    pub largest_square: F,
    pub heights: [F; 2],
}

impl<F: Number> Sums<F> {
    pub fn new(config: &Config) -> Self {
        let zero = F::zero();
        Self {
            count: 0,
            origin: [zero; 3],
            sites: 0,
            recent: [zero; SUMS],
            partial: [zero; SUMS],
            has_spread: !config.knn.is_empty() || config.field_set().meets(FieldSet::SPREAD),
            distances: zero,
            largest_square: zero,
            heights: [F::infinity(), F::neg_infinity()],
        }
    }

    /// Adds `copies` neighbours at an offset, which have `weight` together.
    #[inline(always)]
    pub fn add(&mut self, offset: [F; 3], weight: F, copies: u32) {
        self.add_about_origin(offset, offset, weight, copies);
    }

    /// The same, for neighbours that are at the second offset from [`Sums::origin`].
    #[inline(always)]
    pub fn add_about_origin(
        &mut self,
        offset: [F; 3],
        [dx, dy, dz]: [F; 3],
        weight: F,
        copies: u32,
    ) {
        let (wx, wy, wz) = (weight * dx, weight * dy, weight * dz);
        let terms = [wx * dx, wx * dy, wy * dy, wx * dz, wy * dz, wz * dz, wx, wy, wz, weight];
        self.recent = std::array::from_fn(|sum| self.recent[sum] + terms[sum]);
        self.count += copies;
        if self.has_spread {
            let squared = squared_length(offset);
            self.distances = self.distances + squared.sqrt() * number(copies);
            self.largest_square = self.largest_square.max(squared);
            self.heights = [self.heights[0].min(offset[2]), self.heights[1].max(offset[2])];
        }
    }

    /// A search by radius calls this after each site.
    #[inline(always)]
    pub fn close_full_batch(&mut self) {
        self.sites += 1;
        if self.sites.is_multiple_of(BATCH) {
            self.partial = std::array::from_fn(|sum| self.sum(sum));
            self.recent = [F::zero(); SUMS];
        }
    }

    fn sum(&self, sum: usize) -> F {
        self.partial[sum] + self.recent[sum]
    }

    pub fn weight(&self) -> F {
        self.sum(WEIGHT)
    }

    /// The offset to the centroid.
    pub fn centroid(&self) -> [F; 3] {
        [0, 1, 2].map(|axis| self.mean()[axis] + self.origin[axis])
    }

    fn mean(&self) -> [F; 3] {
        [0, 1, 2].map(|axis| self.sum(FIRST + axis) * positive_or_one(self.weight()).recip())
    }

    pub fn tensor(&self, centre: Centre) -> [F; 6] {
        let mean = if centre == Centre::Centroid { self.mean() } else { [F::zero(); 3] };
        let share = positive_or_one(self.weight()).recip();
        std::array::from_fn(|at| {
            self.sum(at) * share - mean[COMPONENTS[at].0] * mean[COMPONENTS[at].1]
        })
    }
}
