//! The formats that clouds are written in, and what each makes of attributes and new fields.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int8Array, Int16Array, PrimitiveArray, RecordBatch, UInt32Array,
    types,
};
use arrow_schema::DataType;
use hitcube_stages::tensor::{Features, Values};

use super::las::MAX_NAME_BYTES;
use super::packed::{Packed, Shape};
use super::scalar::Scalar;
use super::{Attribute, CRS_NOTE, CloudFile, Content, Extras, TIME_NOTE};
use crate::error::{Error, Result};
use crate::input::extension;
use crate::table::{TableFormat, fits_text, passes_for};

/// A format that clouds are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloudFormat {
    /// `.las`, or compressed `.laz`.
    Las {
        /// Whether it is LAZ.
        compressed: bool,
    },
    /// `.ply`.
    Ply,
    /// `.pcd`.
    Pcd,
    /// Text or Parquet.
    Table(TableFormat),
}

impl CloudFormat {
    /// The name of the output for the cloud at `input`: its own, if that names a format to write.
    pub fn name_for(input: &Path) -> PathBuf {
        let own = Path::new(input.file_name().unwrap_or_default());
        let unpacked = Some(own.with_extension("")).filter(|_| extension(own).1);
        let mut names = [own.to_owned()].into_iter().chain(unpacked);
        names
            .find(|name| Self::of(name).is_ok())
            .unwrap_or_else(|| own.with_added_extension("parquet"))
    }

    /// The format that the extension of `path` asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let (extension, gzipped) = extension(path);
        Ok(match (&*extension, gzipped) {
            ("las" | "laz", false) => Self::Las { compressed: extension == "laz" },
            ("ply", false) => Self::Ply,
            ("pcd", false) => Self::Pcd,
            ("xyz" | "txt", _) => Self::Table(TableFormat::Text { separator: b' ', gzipped }),
            _ => Self::Table(TableFormat::of(path).map_err(|_| {
                Error::new(path, "a cloud's name must end in .las, .laz, .ply, .pcd, .xyz, .txt, .csv, .csv.gz or .parquet")
            })?),
        })
    }
}

/// The names that mean the same in PLY and in PCD.
const NORMALS: [(&str, &str); 3] = [("nx", "normal_x"), ("ny", "normal_y"), ("nz", "normal_z")];

/// The most decimals of a ratio that fit one byte.
const BYTE_DECIMALS: u8 = 2;

/// A cloud, or a piece of one, on its way into one format.
pub(super) struct Job<'a> {
    pub source: &'a CloudFile,
    pub features: Option<&'a Features>,
    pub format: CloudFormat,
    /// The decimals of the ratios among the new fields, if they are stored as integers.
    pub decimals: Option<u8>,
    pub warnings: &'a mut BTreeSet<String>,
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

/// Whether `name`, in a header of text, would be read as a second x, y or z, as a unit, or as none.
fn misleads(name: &str, separator: u8) -> bool {
    let bare = name.trim().trim_matches('"');
    ["x", "y", "z"].iter().any(|&axis| name != axis && passes_for(bare, axis))
        || separator == b' ' && bare.starts_with(['(', '['])
        || bare.is_empty() && !name.is_empty()
}

impl Job<'_> {
    pub fn warn_of_loss(&mut self, what: impl std::fmt::Display) {
        self.warnings.insert(format!("the output's format cannot hold {what}"));
    }

    /// Warns if the NaN of a new field becomes an integer, which some readers take for a value.
    pub fn warn_of_marks(&mut self) {
        let Some((features, decimals)) = self.features.zip(self.decimals) else { return };
        let has_nan = |scale: &Features| {
            let ratio = scale.fields().find(|it| it.1).map(|it| it.0.column_names()[0]);
            ratio.and_then(|name| scale.column(name)).is_some_and(|mut all| all.any(f64::is_nan))
        };
        if features.scales().any(has_nan) {
            let least = if decimals <= BYTE_DECIMALS { i8::MIN.into() } else { i16::MIN };
            let mark = f64::from(least) / 10f64.powi(decimals.into());
            self.warnings.insert(format!(
                "points without features hold the no-data value {mark}, which laspy and PDAL read as a number"
            ));
        }
    }

    pub fn warn_of_extras(&mut self) {
        let is_parquet = self.format == CloudFormat::Table(TableFormat::Parquet);
        let is_las = matches!(self.format, CloudFormat::Las { .. });
        let mut lost = Vec::new();
        match &self.source.content {
            Content::Las(las) if !is_las => {
                lost.extend(
                    (las.has_crs() && !(is_parquet && las.crs_wkt().is_some()))
                        .then(|| "the coordinate system".into()),
                );
                lost.extend(
                    (las.has_standard_time() && !is_parquet)
                        .then(|| "that gps_time is adjusted standard time".into()),
                );
                lost.extend(las.other_records().map(|names| format!("the LAS records {names}")));
            }
            Content::Table(_, Extras::Ply(ply)) if self.format != CloudFormat::Ply => {
                lost.extend(ply.elements.iter().map(|name| format!("the PLY element `{name}`")));
                lost.extend((!ply.comments.is_empty()).then(|| "the PLY comments".into()));
            }
            Content::Table(_, Extras::Pcd(pcd)) if self.format != CloudFormat::Pcd => {
                lost.extend(
                    pcd.image.map(|_| "the width and height of the organised cloud".into()),
                );
                lost.extend(pcd.viewpoint.as_ref().map(|_| "the viewpoint".into()));
            }
            Content::Table(_, Extras::Notes(notes)) if !is_parquet => {
                let keys = notes
                    .iter()
                    .map(|(key, _)| key)
                    .filter(|key| !(is_las && [CRS_NOTE, TIME_NOTE].contains(&key.as_str())));
                lost.extend(keys.map(|key| format!("the Parquet metadata `{key}`")));
            }
            _ => {}
        }
        lost.into_iter().for_each(|what: String| self.warn_of_loss(what));
    }

    /// The new fields of some points.
    pub fn fields(&self, rows: Range<usize>) -> Vec<Attribute> {
        let Some(features) = self.features else { return Vec::new() };
        let mut fields = Vec::new();
        for scale in features.scales() {
            let (width, suffix) = (scale.column_names().count(), scale.suffix());
            let counts = UInt32Array::from(scale.neighbours()[rows.clone()].to_vec());
            fields.push(Attribute::new(format!("neighbours{suffix}"), counts));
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
                fields.push(Attribute {
                    name: format!("{}{suffix}", in_pcd.map_or(name, |it| it.1)),
                    values,
                });
            }
        }
        fields
    }

    /// Whether a new field takes the place of the attribute called `name`.
    pub fn replaces(&mut self, name: &str) -> bool {
        let is_alias = |field: &Attribute| {
            NORMALS.iter().any(|&(short, long)| {
                [short, long].contains(&name) && [short, long].contains(&&*field.name)
            })
        };
        let replaced =
            self.fields(0..0).iter().any(|field| field.is_called(name) || is_alias(field));
        self.warnings
            .extend(replaced.then(|| format!("the input's `{name}` is replaced by the new one")));
        replaced
    }

    /// The attributes that are kept of some points.
    pub fn attributes(&mut self, rows: Range<usize>) -> Vec<Attribute> {
        let mut columns = self.source.rows(rows);
        columns.retain(|column| !self.replaces(&column.name));
        let keeps_names = matches!(
            (&self.source.content, self.format),
            (Content::Table(_, Extras::Pcd(_)), CloudFormat::Pcd)
        );
        for axis in ["x", "y", "z"].into_iter().filter(|_| !keeps_names) {
            columns
                .iter_mut()
                .find(|column| column.is_called(axis))
                .into_iter()
                .for_each(|column| column.name = axis.into());
        }
        columns
    }

    fn all_columns(&mut self, rows: Range<usize>) -> Vec<Attribute> {
        (self.progress)(rows.start);
        [self.attributes(rows.clone()), self.fields(rows)].concat()
    }

    /// `columns` as a binary format holds them.
    pub fn pack(&mut self, columns: &[Attribute]) -> Vec<Packed> {
        let mut packed = Vec::new();
        for column in columns {
            if *column.values.data_type() == DataType::Float16 {
                self.warn_of_loss("f16, so those values are stored as f32");
            }
            let numbers = Packed::of(column);
            let is_wide = matches!(column.values.data_type(), DataType::Int64 | DataType::UInt64);
            let is_rounded = |numbers: &Packed| {
                let becomes_float = is_wide && numbers.scalar == Scalar::F64
                    || self.format == CloudFormat::Ply && numbers.scalar.ply_names().is_empty();
                becomes_float && numbers.numbers().any(|number| number.abs() >= 2f64.powi(53))
            };
            if numbers.as_ref().is_some_and(is_rounded) {
                self.warn_of_loss(format!("all digits of `{}`, so it is rounded", column.name));
            }
            match (numbers, self.format) {
                (Some(numbers @ Packed { shape: Shape::Fixed(_), .. }), CloudFormat::Pcd) => {
                    packed.push(numbers)
                }
                (Some(numbers), CloudFormat::Ply) if numbers.scalar.ply_names().is_empty() => {
                    packed.extend(numbers.converted(Scalar::F64).unravelled());
                }
                (Some(numbers), CloudFormat::Ply)
                | (Some(numbers @ Packed { shape: Shape::Fixed(_), .. }), _) => {
                    packed.extend(numbers.unravelled())
                }
                _ => self.warn_of_loss(format!("the attribute `{}`", column.name)),
            }
        }
        self.settle_names(packed.iter_mut().map(|column| &mut column.name));
        packed
    }

    /// Makes `names` fit the format, and makes them differ.
    fn settle_names<'a>(&mut self, names: impl Iterator<Item = &'a mut String>) {
        let ends_at_space = matches!(self.format, CloudFormat::Ply | CloudFormat::Pcd);
        let longest = if matches!(self.format, CloudFormat::Las { .. }) {
            MAX_NAME_BYTES
        } else {
            usize::MAX
        };
        let mut taken = HashSet::new();
        for name in names {
            let tidy = name.replace(
                |letter: char| letter.is_control() || letter.is_whitespace() && ends_at_space,
                "_",
            );
            let tidy = match self.format {
                CloudFormat::Table(TableFormat::Text { separator, .. })
                    if misleads(&tidy, separator) =>
                {
                    format!("source_{tidy}")
                }
                _ => tidy,
            };
            let numbered = |number: usize| {
                let suffix = if number > 1 || tidy.is_empty() {
                    format!("_{number}")
                } else {
                    String::new()
                };
                format!("{}{suffix}", &tidy[..tidy.floor_char_boundary(longest - suffix.len())])
            };
            // Readers find the coordinates in any letter case.
            let key = |name: &String| {
                if ["X", "Y", "Z"].contains(&&**name) { name.to_lowercase() } else { name.clone() }
            };
            let settled =
                (1..).map(numbered).find(|name| taken.insert(key(name))).unwrap_or_default();
            if settled != *name {
                self.warn_of_loss(format!("the name `{name}`, so it is `{settled}`"));
                *name = settled;
            }
        }
    }

    pub fn packed_rows(&mut self, rows: Range<usize>) -> Vec<Packed> {
        let columns = self.all_columns(rows);
        self.pack(&columns)
    }

    /// Some rows as a table of `format`.
    pub fn batch(&mut self, rows: Range<usize>, format: TableFormat) -> Written<RecordBatch> {
        let mut columns = self.all_columns(rows);
        for column in columns
            .extract_if(.., |column| format != TableFormat::Parquet && !fits_text(&column.values))
        {
            self.warn_of_loss(format!("the attribute `{}`", column.name));
        }
        self.settle_names(columns.iter_mut().map(|column| &mut column.name));
        let columns = columns.into_iter().map(|column| (column.name, column.values, true));
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}
