//! The output in host memory.

use half::f16;
use hitcube_core::{Compare, Comparison, host};

use crate::field::FieldSet;
use crate::{Field, Precision};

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

    fn get(&self, index: usize) -> f64 {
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
/// All floats but the tensor's are NaN for a point with fewer than three neighbours, or
/// whose neighbours are all in one place.
#[derive(Debug, Clone, Default)]
pub struct Features {
    pub(crate) radius: f64,
    pub(crate) fields: FieldSet,
    pub(crate) neighbours: Vec<u32>,
    pub(crate) values: Values,
}

impl Features {
    pub(crate) fn zeros(radius: f64, fields: FieldSet, precision: Precision, len: usize) -> Self {
        let floats = len * fields.width();
        let values = match precision {
            Precision::F16 => Values::F16(vec![f16::ZERO; floats]),
            Precision::F32 => Values::F32(host::zeros(floats)),
            Precision::F64 => Values::F64(host::zeros(floats)),
        };
        Self { radius, fields, neighbours: host::zeros(len), values }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.neighbours.len()
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.neighbours.is_empty()
    }

    /// The radius that was given, or chosen.
    pub fn radius(&self) -> f64 {
        self.radius
    }

    /// Each point's number of neighbours, with itself. It is 0 for a point that is not finite.
    pub fn neighbours(&self) -> &[u32] {
        &self.neighbours
    }

    /// The names of the columns of floats.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.fields.iter().flat_map(|field| field.column_names().iter().copied())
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
        let floats = self.len() * self.fields.width();
        match &mut self.values {
            Values::F16(values) => values.truncate(floats),
            Values::F32(values) => values.truncate(floats),
            Values::F64(values) => values.truncate(floats),
        }
    }

    /// The column called `name`, if it was computed.
    pub fn column(&self, name: &str) -> Option<impl ExactSizeIterator<Item = f64> + use<'_>> {
        let (column, width) =
            (self.column_names().position(|other| other == name)?, self.fields.width());
        Some((0..self.len()).map(move |row| self.values.get(row * width + column)))
    }

    /// The absolute value below which a field's floats have an absolute tolerance.
    fn scale(&self, field: Field) -> f64 {
        let area = self.radius * self.radius;
        match field {
            Field::Tensor | Field::Eigenvalues | Field::Omnivariance | Field::EigenvalueSum => area,
            Field::Eigenentropy => area * (1.0 + area.ln().abs()),
            _ => 1.0,
        }
    }
}

impl Compare for Features {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        if (self.len(), self.fields, self.radius) != (other.len(), other.fields, other.radius) {
            comparison
                .add_difference(comparison.rows.max(1), || "the rows, fields or radius".into());
            return comparison;
        }
        let (tolerance, least) = match self.values {
            Values::F16(_) => (1e-3, f64::from(f16::MIN_POSITIVE_SUBNORMAL)),
            Values::F32(_) => (1e-6, 0.0),
            Values::F64(_) => (1e-9, 0.0),
        };
        let scales: Vec<f64> = self
            .fields
            .iter()
            .flat_map(|field| field.column_names().iter().map(move |_| self.scale(field)))
            .collect();
        for (row, (ours, theirs)) in self.neighbours.iter().zip(&other.neighbours).enumerate() {
            if ours != theirs {
                comparison.add_difference(1, || format!("point {row}"));
                continue;
            }
            for (index, scale) in (row * scales.len()..).zip(&scales) {
                let (a, b) = (self.values.get(index), other.values.get(index));
                comparison.add_floats(a, b, tolerance * (a.abs() + scale) + least);
            }
        }
        comparison
    }
}
