//! The output in host memory.

use std::mem::take;

use half::f16;
use hitcube_core::{Compare, Comparison, host};

use crate::field::FieldSet;
use crate::{Config, Convention, Field, NO_NEIGHBOUR, Precision};

/// The floats of [`Features`], row by row. It is hidden, since it shows their layout and a type of `half`.
#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Values {
    /// For [`Precision::F16`].
    F16(Vec<f16>),
    /// For [`Precision::F32`].
    F32(Vec<f32>),
    /// For [`Precision::F64`].
    F64(Vec<f64>),
}

impl Default for Values {
    fn default() -> Self {
        Self::F32(Vec::new())
    }
}

impl Values {
    pub(crate) fn fill_with_nan(&mut self) {
        match self {
            Self::F16(values) => values.fill(f16::NAN),
            Self::F32(values) => values.fill(f32::NAN),
            Self::F64(values) => values.fill(f64::NAN),
        }
    }

    pub(crate) fn get(&self, index: usize) -> f64 {
        match self {
            Self::F16(values) => values[index].into(),
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    /// Stores `row` from `start`, rounded to the precision.
    #[inline]
    pub(crate) fn store<T: Copy + Into<f64>>(&mut self, start: usize, row: &[T]) {
        fn store<T: Copy + Into<f64>, U>(to: &mut [U], row: &[T], round: impl Fn(f64) -> U) {
            to.iter_mut().zip(row).for_each(|(to, &value)| *to = round(value.into()));
        }
        match self {
            Self::F16(values) => {
                store(&mut values[start..], row, |value| f16::from_f32(value as f32))
            }
            Self::F32(values) => store(&mut values[start..], row, |value| value as f32),
            Self::F64(values) => store(&mut values[start..], row, |value| value),
        }
    }
}

/// The results for each point of a cloud, in the cloud's order.
///
/// The fields that need eigenvalues are NaN for a point with fewer than three neighbours, or whose
/// neighbours are all in one place. With several [scales](Features::scales), these are the results
/// of the smallest.
#[derive(Debug, Clone, Default)]
pub struct Features {
    pub(crate) layout: Layout,
    pub(crate) neighbours: Vec<u32>,
    pub(crate) values: Values,
    /// The larger scales.
    pub(crate) further: Vec<Features>,
    pub(crate) indices: Vec<u32>,
    pub(crate) distances: Vec<f32>,
}

/// What the results of one scale are.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Layout {
    pub radius: f64,
    pub k: Option<u32>,
    pub suffix: String,
    pub fields: FieldSet,
    pub convention: Convention,
    pub precision: Precision,
    /// The entries of each list of neighbours. Only the first scale has any.
    pub listed: usize,
}

impl Layout {
    /// Those of all scales. `radii` are the radii of a config without `knn`.
    pub fn all(config: &Config, radii: &[f64]) -> Vec<Self> {
        let (ks, Config { convention, precision, .. }) = (config.ks(), config.clone());
        let of = |radius, k, suffix| Self {
            radius,
            k,
            suffix,
            fields: config.field_set(),
            convention,
            precision,
            listed: 0,
        };
        let mut all: Vec<Self> = match ks.len() {
            0 => radii.iter().map(|&radius| of(radius, None, format!("_r{radius}"))).collect(),
            count => ks[if config.best_k { count - 1 } else { 0 }..]
                .iter()
                .map(|&k| of(config.radius.unwrap_or(f64::INFINITY), Some(k), format!("_k{k}")))
                .collect(),
        };
        if let [only] = &mut all[..] {
            only.suffix.clear();
        }
        all[0].listed = ks.last().filter(|_| config.lists).map_or(0, |&k| k as usize);
        all
    }
}

impl Features {
    /// Results of `len` points for each of `layouts`. If they `have_gaps`, no point has any yet.
    pub(crate) fn new(layouts: &[Layout], len: usize, have_gaps: bool) -> Self {
        let (layout, floats) = (layouts[0].clone(), len * layouts[0].fields.width());
        let mut features = Self {
            neighbours: host::zeros(len),
            values: match layout.precision {
                Precision::F16 => Values::F16(vec![f16::ZERO; floats]),
                Precision::F32 => Values::F32(host::zeros(floats)),
                Precision::F64 => Values::F64(host::zeros(floats)),
            },
            further: layouts[1..].chunks(1).map(|it| Self::new(it, len, have_gaps)).collect(),
            indices: host::zeros(len * layout.listed),
            distances: host::zeros(len * layout.listed),
            layout,
        };
        if have_gaps {
            features.values.fill_with_nan();
            features.indices.fill(NO_NEIGHBOUR);
            features.distances.fill(f32::INFINITY);
        }
        features
    }

    pub(crate) fn layouts(&self) -> Vec<Layout> {
        self.scales().map(|scale| scale.layout.clone()).collect()
    }

    pub(crate) fn scale_mut(&mut self, scale: usize) -> &mut Self {
        if scale == 0 { self } else { &mut self.further[scale - 1] }
    }

    /// The results of each scale, from the smallest. The first is this one.
    pub fn scales(&self) -> impl Iterator<Item = &Features> {
        std::iter::once(self).chain(&self.further)
    }

    /// What files add to the names of this scale's columns, such as `_r1.5` or `_k20`. It is empty if
    /// there is only one scale.
    pub fn suffix(&self) -> &str {
        &self.layout.suffix
    }

    /// The most nearest neighbours that a point has at this scale, unless the search was by radius.
    pub fn k(&self) -> Option<u32> {
        self.layout.k
    }

    /// With [`Config::lists`], the rows of each point's neighbours, nearest first. Each point has as
    /// many entries as the largest k, and those without a neighbour are [`NO_NEIGHBOUR`].
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The distance of each of the [`indices`](Self::indices), or infinity where there is no neighbour.
    pub fn distances(&self) -> &[f32] {
        &self.distances
    }

    /// The fields that were computed, each with whether it is a [ratio](Field::is_ratio).
    #[doc(hidden)]
    pub fn fields(&self) -> impl Iterator<Item = (Field, bool)> + use<> {
        let Layout { fields, convention, .. } = self.layout;
        fields.iter().map(move |field| (field, field.is_ratio(convention)))
    }

    /// Takes out the larger scales, the indices and the distances.
    #[doc(hidden)]
    pub fn take_rest(&mut self) -> (Vec<Features>, Vec<u32>, Vec<f32>) {
        self.layout.listed = 0;
        (take(&mut self.further), take(&mut self.indices), take(&mut self.distances))
    }

    /// The entries of each list of neighbours, or 0 without lists.
    #[doc(hidden)]
    pub fn list_len(&self) -> usize {
        self.layout.listed
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.neighbours.len()
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.neighbours.is_empty()
    }

    /// The radius that was given, or chosen. It is infinite for nearest neighbours without a radius.
    pub fn radius(&self) -> f64 {
        self.layout.radius
    }

    /// Each point's number of neighbours, with itself. It is 0 for a point that is not finite.
    pub fn neighbours(&self) -> &[u32] {
        &self.neighbours
    }

    /// The names of the columns of floats.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.layout.fields.iter().flat_map(|field| field.column_names().iter().copied())
    }

    /// The floats of all rows.
    #[doc(hidden)]
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The neighbours and the floats, without a copy.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Vec<u32>, Values) {
        (self.neighbours, self.values)
    }

    /// Keeps the first `len` points, such as a tile's own without its halo.
    pub fn truncate(&mut self, len: usize) {
        self.neighbours.truncate(len);
        self.further.iter_mut().for_each(|scale| scale.truncate(len));
        self.indices.truncate(self.len() * self.layout.listed);
        self.distances.truncate(self.indices.len());
        let floats = self.len() * self.layout.fields.width();
        match &mut self.values {
            Values::F16(values) => values.truncate(floats),
            Values::F32(values) => values.truncate(floats),
            Values::F64(values) => values.truncate(floats),
        }
    }

    /// The column called `name`, if it was computed. With a scale's [suffix](Self::suffix), it is
    /// that scale's column.
    pub fn column(&self, name: &str) -> Option<impl ExactSizeIterator<Item = f64> + use<'_>> {
        let names = self.scales().filter_map(|it| Some((it, name.strip_suffix(it.suffix())?)));
        let (scale, column) =
            [(self, name)].into_iter().chain(names).find_map(|(scale, name)| {
                Some((scale, scale.column_names().position(|other| other == name)?))
            })?;
        let width = scale.layout.fields.width();
        Some((0..self.len()).map(move |row| scale.values.get(row * width + column)))
    }

    /// The absolute value below which the floats of a column have an absolute tolerance.
    fn magnitude(&self, field: Field, name: &str) -> f64 {
        let Layout { radius, k, convention, .. } = self.layout;
        let (area, is_plain) = (radius * radius, k.is_none() && convention == Convention::Standard);
        match field {
            _ if field.is_ratio(convention) => 1.0,
            Field::Tensor | Field::Eigenvalues | Field::Omnivariance | Field::EigenvalueSum
                if is_plain =>
            {
                area
            }
            Field::Eigenentropy if is_plain => area * (1.0 + area.ln().abs()),
            _ => {
                let values = self.column(name).into_iter().flatten();
                values.filter(|it| it.is_finite()).fold(0.0, |most, value| value.abs().max(most))
            }
        }
    }
}

impl Compare for Features {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        let shape = |it: &Self| {
            let layouts = it.layouts().into_iter();
            (
                it.len(),
                layouts.map(|it| Layout { precision: Precision::F32, ..it }).collect::<Vec<_>>(),
            )
        };
        if shape(self) != shape(other) {
            comparison
                .add_difference(comparison.rows.max(1), || "the rows, fields or radius".into());
            return comparison;
        }
        let (tolerance, least) = match self.values {
            Values::F16(_) => (1e-3, f64::from(f16::MIN_POSITIVE_SUBNORMAL)),
            Values::F32(_) => (1e-6, 0.0),
            Values::F64(_) => (1e-9, 0.0),
        };
        let magnitudes = |scale: &Self| -> Vec<f64> {
            let of = |field: Field| {
                field.column_names().iter().map(move |name| scale.magnitude(field, name))
            };
            scale.layout.fields.iter().flat_map(of).collect()
        };
        let scales: Vec<_> =
            self.scales().zip(other.scales()).map(|(a, b)| (a, b, magnitudes(a))).collect();
        for row in 0..self.len() {
            let list = row * self.layout.listed..(row + 1) * self.layout.listed;
            if scales.iter().any(|(a, b, _)| a.neighbours[row] != b.neighbours[row])
                || self.indices[list.clone()] != other.indices[list.clone()]
            {
                comparison.add_difference(1, || format!("point {row}"));
                continue;
            }
            for entry in list.filter(|&entry| self.indices[entry] != NO_NEIGHBOUR) {
                let (a, b) = (f64::from(self.distances[entry]), f64::from(other.distances[entry]));
                comparison.add_floats(a, b, 1e-6 * a);
            }
            for (ours, theirs, magnitudes) in &scales {
                for (index, magnitude) in (row * magnitudes.len()..).zip(magnitudes) {
                    let (a, b) = (ours.values.get(index), theirs.values.get(index));
                    comparison.add_floats(a, b, tolerance * (a.abs() + magnitude) + least);
                }
            }
        }
        comparison
    }
}
