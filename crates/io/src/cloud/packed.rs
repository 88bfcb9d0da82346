//! Attributes as plain bytes, which is how the binary formats have them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float16Type;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, ListArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::Attribute;
use super::scalar::Scalar;
use crate::table::decimals_as_text;

/// How many numbers each point has.
#[derive(Debug, Clone)]
pub(super) enum Shape {
    Fixed(usize),
    /// Where each point's numbers start, and then their total.
    List(Vec<usize>),
}

#[derive(Debug, Clone)]
pub(super) struct Packed {
    pub name: String,
    pub scalar: Scalar,
    pub shape: Shape,
    pub bytes: Vec<u8>,
}

/// The numbers of `array` with their type. Missing ones make it `f64`, with NaN for them.
fn flat(array: &dyn Array) -> Option<(Scalar, Vec<u8>)> {
    if let Some(digits) = decimals_as_text(array) {
        let value = |cell: Option<&str>| cell.and_then(|it| it.parse().ok()).unwrap_or(f64::NAN);
        return Some((
            Scalar::F64,
            digits.iter().flat_map(|cell| value(cell).to_le_bytes()).collect(),
        ));
    }
    let (scalar, bytes): (Scalar, Vec<u8>) = match array.data_type() {
        DataType::Boolean => {
            (Scalar::U8, array.as_boolean().values().iter().map(u8::from).collect())
        }
        DataType::Float16 => (
            Scalar::F32,
            array
                .as_primitive::<Float16Type>()
                .values()
                .iter()
                .flat_map(|value| value.to_f32().to_le_bytes())
                .collect(),
        ),
        other => {
            let scalar = *Scalar::ALL.iter().find(|scalar| scalar.data_type() == *other)?;
            let data = array.to_data();
            (
                scalar,
                data.buffers()[0][data.offset() * scalar.size()..][..array.len() * scalar.size()]
                    .to_vec(),
            )
        }
    };
    // The whole column's buffer decides, so that all of its chunks get one type.
    if array.nulls().is_none() {
        return Some((scalar, bytes));
    }
    let value = |(row, bytes)| if array.is_null(row) { f64::NAN } else { scalar.read(bytes) };
    Some((
        Scalar::F64,
        bytes
            .chunks(scalar.size())
            .enumerate()
            .flat_map(|cell| value(cell).to_le_bytes())
            .collect(),
    ))
}

impl Packed {
    pub fn new(name: impl Into<String>, scalar: Scalar, shape: Shape) -> Self {
        Self { name: name.into(), scalar, shape, bytes: Vec::new() }
    }

    /// `attribute`, if it is numbers.
    pub fn of(attribute: &Attribute) -> Option<Self> {
        let values = &attribute.values;
        let (shape, (scalar, bytes)) = match values.data_type() {
            &DataType::FixedSizeList(_, count) => {
                (Shape::Fixed(count as usize), flat(values.as_fixed_size_list().values())?)
            }
            DataType::List(_) => {
                let (lists, starts) =
                    (values.as_list::<i32>(), values.as_list::<i32>().value_offsets());
                let items = lists
                    .values()
                    .slice(starts[0] as usize, (starts[starts.len() - 1] - starts[0]) as usize);
                (
                    Shape::List(starts.iter().map(|start| (start - starts[0]) as usize).collect()),
                    flat(&items)?,
                )
            }
            _ => (Shape::Fixed(1), flat(values)?),
        };
        Some(Self { name: attribute.name.clone(), scalar, shape, bytes })
    }

    pub fn into_attribute(self) -> Result<Attribute, String> {
        self.with_nulls(None)
    }

    /// The same, where `nulls` says which of the numbers are missing.
    pub fn with_nulls(self, nulls: Option<NullBuffer>) -> Result<Attribute, String> {
        let item = Arc::new(Field::new_list_field(self.scalar.data_type(), nulls.is_some()));
        let numbers = self.scalar.array(&self.bytes, nulls);
        let too_long = || format!("`{}` has too many values", self.name);
        let values: ArrayRef = match &self.shape {
            Shape::Fixed(1) => numbers,
            &Shape::Fixed(count) => Arc::new(
                FixedSizeListArray::try_new(item, count as i32, numbers, None)
                    .map_err(|_| too_long())?,
            ),
            Shape::List(starts) => {
                let starts = starts
                    .iter()
                    .map(|&start| i32::try_from(start))
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|_| too_long())?;
                Arc::new(ListArray::new(item, OffsetBuffer::new(starts.into()), numbers, None))
            }
        };
        Ok(Attribute::of(self.name, values))
    }

    pub fn is_single(&self) -> bool {
        matches!(self.shape, Shape::Fixed(1))
    }

    /// Whether it is PCD's colour, whose bits hold the channels.
    pub fn is_packed_colour(&self) -> bool {
        self.has_name_of_colour() && self.scalar.size() == 4
    }

    pub fn has_name_of_colour(&self) -> bool {
        ["rgb", "rgba"].contains(&&*self.name)
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.bytes.chunks_exact(self.scalar.size()).map(|bytes| self.scalar.read(bytes))
    }

    /// Which of the numbers are those of `row`.
    #[inline]
    pub fn items(&self, row: usize) -> Range<usize> {
        match &self.shape {
            Shape::Fixed(count) => row * count..(row + 1) * count,
            Shape::List(starts) => starts[row]..starts[row + 1],
        }
    }

    /// The bytes of `row`.
    #[inline]
    pub fn cell(&self, row: usize) -> &[u8] {
        let items = self.items(row);
        &self.bytes[items.start * self.scalar.size()..items.end * self.scalar.size()]
    }

    /// Adds the numbers of `row` as text, each followed by a space.
    pub fn print(&self, row: usize, text: &mut Vec<u8>) {
        for number in self.cell(row).chunks(self.scalar.size()) {
            self.scalar.print(number, text);
            text.push(b' ');
        }
    }

    /// An array as one attribute for each of its numbers, called `name_0` and so on.
    pub fn unravelled(self) -> Vec<Self> {
        let Shape::Fixed(count @ 2..) = self.shape else { return vec![self] };
        let part = |part: usize| Self {
            bytes: self
                .bytes
                .chunks(self.scalar.size())
                .skip(part)
                .step_by(count)
                .flatten()
                .copied()
                .collect(),
            ..Self::new(format!("{}_{part}", self.name), self.scalar, Shape::Fixed(1))
        };
        (0..count).map(part).collect()
    }

    pub fn converted(self, scalar: Scalar) -> Self {
        self.mapped(scalar, |number| number)
    }

    /// The `value` of each of its numbers, as `scalar`.
    pub fn mapped(self, scalar: Scalar, value: impl Fn(f64) -> f64) -> Self {
        let mut bytes = Vec::new();
        self.numbers().for_each(|number| scalar.push(value(number), &mut bytes));
        Self { scalar, bytes, ..self }
    }
}
