//! What both searches leave of each neighbourhood, for the fields to be derived from.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair};

use super::array::Numbers;
use super::grid::layouts::Z;
use super::moments::{COMPONENTS, Moments};
use super::real::Real;
use crate::field::FieldSet;
use crate::{Centre, Config};

/// The first columns are the tensor's [`COMPONENTS`], in units of this one: the square of the
/// neighbourhood's radius. All that follow are in the cloud's unit, and are written only for the
/// fields of [`FieldSet::SPREAD`].
pub const AREA: u32 = 6;
/// The three components of the offset to the centroid.
pub const MEAN: u32 = 7;
/// The neighbours' weight, over their weight without the point itself.
pub const WEIGHT_RATIO: u32 = 10;
pub const DISTANCE_SUM: u32 = 11;
pub const FARTHEST: u32 = 12;
pub const HEIGHT_RANGE: u32 = 13;

/// The neighbourhoods of `len` targets, at one scale after the other.
pub struct Sums<F> {
    pub len: usize,
    /// The distance between columns.
    pub stride: usize,
    /// The columns of `values` that each scale has.
    pub width: usize,
    pub counts: Buffer<u32>,
    pub values: Buffer<F>,
    pub positions: Positions,
}

/// Where each target's position in the upload is: in `words`, from `first` on and `step` apart.
pub struct Positions {
    pub words: Buffer<u32>,
    pub first: usize,
    pub step: usize,
}

impl Positions {
    /// The values of `pairs`.
    pub fn of_pairs(pairs: &Buffer<Pair>) -> Self {
        Self {
            words: pairs.cast(),
            first: word_of!(KeyValue, value),
            step: KeyValue::WORDS as usize,
        }
    }
}

impl<F: Real> Sums<F> {
    pub fn new(len: usize, scales: usize, config: &Config, positions: Positions) -> Result<Self> {
        let engine = positions.words.engine();
        let last = if config.field_set().meets(FieldSet::SPREAD) { HEIGHT_RANGE } else { AREA };
        let (stride, width) = (len.next_multiple_of(lanes::MAX_LANES), last as usize + 1);
        let counts = Buffer::uninit(engine, scales * stride)?;
        let values = Buffer::uninit(engine, scales * width * stride)?;
        Ok(Self { len, stride, width, counts, values, positions })
    }

    /// `at_queries` says that the targets are not among their own neighbours.
    pub fn layout(&self, config: &Config, at_queries: bool) -> SummaryLaunch {
        SummaryLaunch {
            stride: self.stride as u32,
            width: self.width as u32,
            about_centroid: u32::from(config.centre == Centre::Centroid),
            has_own_point: u32::from(!at_queries),
        }
    }
}

/// The layout of [`Sums`], and how they are taken.
#[derive(CubeType, CubeLaunch)]
pub struct Summary {
    pub stride: u32,
    pub width: u32,
    pub about_centroid: u32,
    pub has_own_point: u32,
}

/// The distances and heights of the neighbours so far.
#[derive(CubeType)]
pub struct Spread<F: Float, N: Size> {
    values: Numbers<F, N>,
}

const DISTANCES: usize = 0;
const LARGEST_SQUARE: usize = 1;
const LOWEST: usize = 2;
const HIGHEST: usize = 3;
/// The numbers in a [`Spread`].
pub const SPREAD_SUMS: usize = 4;

#[cube]
impl<F: Float, N: Size> Spread<F, N> {
    pub fn new(math: &Math) -> Spread<F, N> {
        let mut values = Numbers::<F, N>::zeros(math, SPREAD_SUMS);
        let far = values.get(0usize).constant(1e37f64);
        values.set(LOWEST, far);
        values.set(HIGHEST, -far);
        Spread::<F, N> { values }
    }

    /// Adds `copies` neighbours at `offset`, in the lanes that are `near`.
    pub fn add(
        &mut self,
        offset: &Sequence<Number<F, N>>,
        squared: Number<F, N>,
        near: Mask<N>,
        copies: Number<F, N>,
    ) {
        let height = offset.index(Z as usize).copy();
        let (lowest, highest) = (self.values.get(LOWEST), self.values.get(HIGHEST));
        self.values.increase(DISTANCES, squared.or_zero(near).sqrt() * copies);
        let largest = self.values.get(LARGEST_SQUARE).max(squared.or_zero(near));
        self.values.set(LARGEST_SQUARE, largest);
        self.values.set(LOWEST, near.select(lowest.min(height), lowest));
        self.values.set(HIGHEST, near.select(highest.max(height), highest));
    }

    pub fn save(&self, memory: &mut [Vector<F, N>], first: usize) {
        self.values.save(memory, first, SPREAD_SUMS);
    }

    pub fn restore(&mut self, memory: &[Vector<F, N>], first: usize) {
        self.values.restore(memory, first, SPREAD_SUMS);
    }
}

#[cube]
impl Summary {
    /// The vector that holds the counts of the targets from `first`.
    pub fn count_at<N: Size>(&self, scale: u32, first: u32) -> usize {
        ((scale * self.stride + first) / lanes::count::<N>()) as usize
    }

    /// The vector that holds their `column`.
    pub fn value_at<N: Size>(&self, scale: u32, column: u32, first: u32) -> usize {
        self.count_at::<N>(scale * self.width + column, first)
    }

    pub fn has_spread(&self) -> bool {
        self.width > HEIGHT_RANGE
    }

    /// Stores the tensor times `inv_area`, and the `area` in the cloud's unit.
    pub fn store_tensor<F: Float, N: Size>(
        &self,
        values: &mut [Vector<F, N>],
        scale: u32,
        first: u32,
        tensor: &Numbers<F, N>,
        inv_area: Number<F, N>,
        area: Number<F, N>,
    ) {
        #[unroll]
        for component in 0..comptime![COMPONENTS.len()] {
            values[self.value_at::<N>(scale, component as u32, first)] =
                (tensor.get(component) * inv_area).lanes;
        }
        values[self.value_at::<N>(scale, AREA, first)] = area.lanes;
    }

    /// Stores the other columns. `unit` is the length of a step of the coordinates.
    #[allow(clippy::too_many_arguments, reason = "kernels take no closures or tuples")]
    pub fn store_spread<F: Float, N: Size>(
        &self,
        values: &mut [Vector<F, N>],
        scale: u32,
        first: u32,
        moments: &Moments<F, N>,
        spread: &Spread<F, N>,
        total_weight: Number<F, N>,
        own_weight: Number<F, N>,
        unit: Number<F, N>,
    ) {
        let inv_total = positive_or_one::<F, N>(total_weight).recip();
        #[unroll]
        for axis in 0..3usize {
            values[self.value_at::<N>(scale, MEAN + axis as u32, first)] =
                (moments.first_moment(axis) * inv_total * unit).lanes;
        }
        let others = total_weight - own_weight * f32::cast_from(self.has_own_point);
        let height = spread.values.get(HIGHEST) - spread.values.get(LOWEST);
        values[self.value_at::<N>(scale, WEIGHT_RATIO, first)] =
            (total_weight / positive_or_one::<F, N>(others)).lanes;
        values[self.value_at::<N>(scale, DISTANCE_SUM, first)] =
            (spread.values.get(DISTANCES) * unit).lanes;
        values[self.value_at::<N>(scale, FARTHEST, first)] =
            (spread.values.get(LARGEST_SQUARE).sqrt() * unit).lanes;
        values[self.value_at::<N>(scale, HEIGHT_RANGE, first)] = (height.max(0.0f32) * unit).lanes;
    }
}

/// A safe divisor.
#[cube]
pub fn positive_or_one<F: Float, N: Size>(value: Number<F, N>) -> Number<F, N> {
    value.greater_than(0.0f32).select(value, value.constant(1.0f64))
}
