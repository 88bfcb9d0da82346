//! What each format makes of a cloud's attributes and its new fields.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int8Array, Int16Array, Int32Array, PrimitiveArray, RecordBatch,
    UInt32Array, types,
};
use hitcube_stages::tensor::{Features, Values};

use super::colours::Colours;
use super::names::NORMALS;
use super::packed::{Packed, Shape};
use super::scalar::Scalar;
use super::{Attribute, CloudFile, CloudFormat, Content, Extras};
use crate::Message;
use crate::table::{TableFormat, fits_text};

/// The most decimals of a ratio that fit one byte.
pub(super) const BYTE_DECIMALS: u8 = 2;

/// A cloud, or a piece of one, on its way into one format.
pub(super) struct Job<'a> {
    pub source: &'a CloudFile,
    pub features: Option<&'a Features>,
    pub format: CloudFormat,
    /// The decimals of the ratios among the new fields, if they are stored as integers.
    pub decimals: Option<u8>,
    /// How colours are converted, if they are.
    pub colours: Option<Colours>,
    pub warnings: &'a mut Vec<Message>,
    pub progress: &'a dyn Fn(usize),
}

pub(super) type Written<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One column of `values`. With `decimals` it counts steps, and the least integer stands for NaN.
fn strided<T: ArrowPrimitiveType<Native: Into<f64>>>(
    values: &[T::Native],
    column: usize,
    width: usize,
    rows: &Range<usize>,
    decimals: Option<u8>,
) -> ArrayRef {
    let values = rows.clone().map(|row| values[row * width + column]);
    let Some(decimals) = decimals else {
        return Arc::new(PrimitiveArray::<T>::from_iter_values(values));
    };
    let per_unit = 10f64.powi(decimals.into());
    let steps =
        values.map(|value| Some((value.into() * per_unit).round()).filter(|it| !it.is_nan()));
    match decimals {
        ..=BYTE_DECIMALS => {
            Arc::new(Int8Array::from_iter_values(steps.map(|it| it.map_or(i8::MIN, |it| it as i8))))
        }
        _ => Arc::new(Int16Array::from_iter_values(
            steps.map(|it| it.map_or(i16::MIN, |it| it as i16)),
        )),
    }
}

impl Job<'_> {
    /// The new fields of some points.
    pub fn fields(&self, rows: Range<usize>) -> Vec<Attribute> {
        let Some(features) = self.features else { return Vec::new() };
        let mut fields = Vec::new();
        for scale in features.scales() {
            let (width, suffix) = (scale.column_names().count(), scale.suffix());
            let (name, counts) =
                (format!("neighbours{suffix}"), scale.neighbours()[rows.clone()].iter());
            fields.push(match self.format {
                CloudFormat::Ply => {
                    Attribute::new(name, Int32Array::from_iter_values(counts.map(|&it| it as i32)))
                }
                _ => Attribute::new(name, UInt32Array::from_iter_values(counts.copied())),
            });
            let columns = scale.fields().flat_map(|(field, is_ratio)| {
                field.column_names().iter().map(move |&name| (name, is_ratio))
            });
            for (column, (name, is_ratio)) in columns.enumerate() {
                let in_pcd = NORMALS
                    .iter()
                    .find(|(short, _)| *short == name && self.format == CloudFormat::Pcd);
                let decimals = self.decimals.filter(|_| is_ratio);
                let values = match scale.values() {
                    Values::F16(values) => {
                        strided::<types::Float16Type>(values, column, width, &rows, decimals)
                    }
                    Values::F32(values) => {
                        strided::<types::Float32Type>(values, column, width, &rows, decimals)
                    }
                    Values::F64(values) => {
                        strided::<types::Float64Type>(values, column, width, &rows, decimals)
                    }
                    _ => unreachable!("the stage has no other precision"),
                };
                fields.push(Attribute::of(
                    format!("{}{suffix}", in_pcd.map_or(name, |it| it.1)),
                    values,
                ));
            }
        }
        fields
    }

    /// Converts any colours among `columns`, which are all attributes of some points.
    pub fn convert_colours(&mut self, columns: &mut Vec<Attribute>) {
        if self.colours.is_some_and(|colours| !colours.convert(columns)) {
            self.warn(
                "colours that are missing become 0, and those beyond their range are cut off"
                    .to_owned(),
            );
        }
    }

    /// The attributes that are kept of some points.
    pub fn attributes(&mut self, rows: Range<usize>) -> Vec<Attribute> {
        let (mut columns, fields) = (self.source.rows(rows), self.fields(0..0));
        columns.iter_mut().for_each(|column| column.origin = Some(column.name.clone()));
        self.name_axes(&mut columns);
        self.convert_colours(&mut columns);
        columns.retain(|column| !self.replaces(&column.name, &fields));
        columns
    }

    fn all_columns(&mut self, rows: Range<usize>) -> Vec<Attribute> {
        (self.progress)(rows.start);
        [self.attributes(rows.clone()), self.fields(rows)].concat()
    }

    /// The type in which PLY gets a `scalar`. It has no 64-bit integers, and Open3D skips some others.
    fn type_in_ply(&self, scalar: Scalar) -> Scalar {
        match scalar {
            Scalar::I64 | Scalar::U64 => Scalar::F64,
            _ if matches!(self.source.content, Content::Table(_, Extras::Ply(_))) => scalar,
            Scalar::I8 | Scalar::I16 => Scalar::I32,
            Scalar::U32 => Scalar::F64,
            _ => scalar,
        }
    }

    /// `columns` as a binary format holds them.
    pub fn pack(&mut self, columns: &[Attribute]) -> Vec<Packed> {
        let (mut packed, is_ply) = (Vec::new(), self.format == CloudFormat::Ply);
        for column in columns {
            let numbers =
                Packed::of(column).filter(|it| is_ply || matches!(it.shape, Shape::Fixed(_)));
            let Some(mut numbers) = numbers else {
                self.warn_of_loss(format!("the attribute `{}`", column.name));
                continue;
            };
            if let Some(scalar) =
                Some(self.type_in_ply(numbers.scalar)).filter(|&it| is_ply && it != numbers.scalar)
            {
                numbers = numbers.converted(scalar);
            }
            self.warn_of_numbers(column, &numbers);
            self.warn_of_blanks(column);
            match self.format {
                CloudFormat::Pcd => packed.push(numbers),
                _ => packed.extend(numbers.unravelled()),
            }
        }
        self.settle_names(packed.iter_mut().map(|column| &mut column.name));
        self.warn_of_names(&packed);
        self.warn_of_arrays(&packed);
        packed
    }

    pub fn packed_rows(&mut self, rows: Range<usize>) -> Vec<Packed> {
        let columns = self.all_columns(rows);
        self.pack(&columns)
    }

    /// Some rows as a table of `format`, and what the input calls each of its columns.
    pub fn batch(
        &mut self,
        rows: Range<usize>,
        format: TableFormat,
    ) -> Written<(RecordBatch, Vec<Option<String>>)> {
        let mut columns = self.all_columns(rows);
        if format != TableFormat::Parquet {
            for column in columns.extract_if(.., |column| !fits_text(&column.values.slice(0, 0))) {
                self.warn_of_loss(format!("the attribute `{}`", column.name));
            }
            columns.iter().for_each(|column| self.warn_of_blanks(column));
        }
        self.settle_names(columns.iter_mut().map(|column| &mut column.name));
        let origins = columns.iter().map(|column| column.origin.clone()).collect();
        let columns = columns.into_iter().map(|column| (column.name, column.values, true));
        Ok((RecordBatch::try_from_iter_with_nullable(columns)?, origins))
    }
}
