//! Writing a cloud with its new fields, in the format that the path asks for.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, RecordBatch, UInt32Array, types};
use arrow_schema::DataType;
use hitcube_stages::tensor::{Features, Values};

use super::las::{LasFile, MAX_NAME_BYTES};
use super::packed::{Packed, Shape};
use super::scalar::Scalar;
use super::{Attribute, CRS_NOTE, CloudFile, Content, Extras, TIME_NOTE, chunks, pcd, ply};
use crate::error::{Error, InFile, Result};
use crate::input::extension;
use crate::output::OutputFile;
use crate::table::{TableFormat, TableWriter, fits_text, passes_for};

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

/// A cloud's file that appears at its path only once it is complete.
pub struct CloudWriter {
    format: CloudFormat,
    file: OutputFile,
}

/// One cloud on its way into one format.
pub(super) struct Job<'a> {
    source: &'a CloudFile,
    features: Option<&'a Features>,
    format: CloudFormat,
    pub warnings: BTreeSet<String>,
    pub progress: &'a dyn Fn(usize),
}

impl CloudWriter {
    /// Starts the file, so that a bad path is found before the work is done.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { format: CloudFormat::of(path)?, file: OutputFile::create(path)? })
    }

    /// Writes `source` with `features` after its attributes, and tells `progress` the
    /// points done. Gives a warning for all that the format could not hold.
    pub fn write(
        self,
        source: &CloudFile,
        features: Option<&Features>,
        progress: &dyn Fn(usize),
    ) -> Result<Vec<String>> {
        let _span = tracing::info_span!("write").entered();
        let Self { format, mut file } = self;
        let path = file.path().to_owned();
        let mut job = Job { source, features, format, warnings: BTreeSet::new(), progress };
        job.warn_of_extras();
        let written = match (format, &source.content) {
            (CloudFormat::Table(format), _) => return job.write_table(file, format),
            (CloudFormat::Las { compressed }, Content::Las(las)) => {
                las.write(&mut file, compressed, &mut job)
            }
            (CloudFormat::Las { compressed }, _) => LasFile::from_table(source, &mut job)
                .and_then(|las| las.write(&mut file, compressed, &mut job)),
            (CloudFormat::Ply, Content::Table(_, Extras::Ply(extras))) => {
                job.write_ply(&mut file, extras)
            }
            (CloudFormat::Ply, _) => job.write_ply(&mut file, &ply::Extras::default()),
            (CloudFormat::Pcd, Content::Table(_, Extras::Pcd(extras))) => {
                job.write_pcd(&mut file, extras)
            }
            (CloudFormat::Pcd, _) => job.write_pcd(&mut file, &pcd::Extras::default()),
        };
        written.in_file(&path)?;
        file.finish()?;
        Ok(job.warnings.into_iter().collect())
    }
}

pub(super) type Written<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn strided<T: ArrowPrimitiveType>(
    values: &[T::Native],
    column: usize,
    width: usize,
    rows: &Range<usize>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter_values(
        rows.clone().map(|row| values[row * width + column]),
    ))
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

    fn warn_of_extras(&mut self) {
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
        let width = features.column_names().count();
        let field = |(column, name): (usize, &str)| {
            let in_pcd =
                NORMALS.iter().find(|(short, _)| *short == name && self.format == CloudFormat::Pcd);
            let values = match features.values() {
                Values::F16(values) => strided::<types::Float16Type>(values, column, width, &rows),
                Values::F32(values) => strided::<types::Float32Type>(values, column, width, &rows),
                Values::F64(values) => strided::<types::Float64Type>(values, column, width, &rows),
                _ => unreachable!("the stage has no other precision"),
            };
            Attribute { name: in_pcd.map_or(name, |(_, long)| long).into(), values }
        };
        let counts = Attribute::new(
            "neighbours",
            UInt32Array::from(features.neighbours()[rows.clone()].to_vec()),
        );
        [counts].into_iter().chain(features.column_names().enumerate().map(field)).collect()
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

    fn packed_rows(&mut self, rows: Range<usize>) -> Vec<Packed> {
        let columns = self.all_columns(rows);
        self.pack(&columns)
    }

    fn write_ply(&mut self, file: &mut OutputFile, extras: &ply::Extras) -> Written {
        file.write_all(&extras.start(&self.packed_rows(0..0), self.source.len()))?;
        for rows in chunks(self.source.len()) {
            file.write_all(&extras.rows(&self.packed_rows(rows.clone()), rows.len()))?;
        }
        Ok(file.write_all(extras.end())?)
    }

    fn write_pcd(&mut self, file: &mut OutputFile, extras: &pcd::Extras) -> Written {
        let len = self.source.len();
        let mut columns = |rows| {
            let mut columns = self.packed_rows(rows);
            extras.restore(&mut columns);
            columns
        };
        file.write_all(extras.header(&columns(0..0), len).as_bytes())?;
        if extras.encoding == pcd::Encoding::Compressed {
            return Ok(file.write_all(&extras.rows(&columns(0..len), len)?)?);
        }
        chunks(len).try_for_each(|rows| {
            Ok(file.write_all(&extras.rows(&columns(rows.clone()), rows.len())?)?)
        })
    }

    fn write_table(mut self, file: OutputFile, format: TableFormat) -> Result<Vec<String>> {
        let path = file.path().to_owned();
        let notes = self.source.notes();
        let len = self.source.len();
        let mut batch = |rows| {
            let mut columns = self.all_columns(rows);
            for column in columns.extract_if(.., |column| {
                format != TableFormat::Parquet && !fits_text(&column.values)
            }) {
                self.warn_of_loss(format!("the attribute `{}`", column.name));
            }
            self.settle_names(columns.iter_mut().map(|column| &mut column.name));
            RecordBatch::try_from_iter_with_nullable(
                columns.into_iter().map(|column| (column.name, column.values, true)),
            )
            .in_file(&path)
        };
        let mut table = TableWriter::over(file, format, batch(0..0)?.schema(), notes)?;
        chunks(len).try_for_each(|rows| table.write(&batch(rows)?))?;
        table.finish()?;
        Ok(self.warnings.into_iter().collect())
    }
}
