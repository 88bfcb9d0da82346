//! Warnings of what an output cannot hold, and of what other programs would miss in it.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::packed::Packed;
use super::scalar::Scalar;
use super::write::{BYTE_DECIMALS, Job};
use super::{Attribute, CRS_NOTE, CloudFormat, Content, Extras, TIME_NOTE};
use crate::Message;
use crate::table::TableFormat;
use hitcube_stages::tensor::Features;

/// The digits of any decimal that a double gives back.
const DOUBLE_DIGITS: u8 = 15;

/// The type of the numbers in a column, which may hold lists.
fn number_type(column: &dyn Array) -> &DataType {
    match column.data_type() {
        DataType::List(item) | DataType::FixedSizeList(item, _) => item.data_type(),
        plain => plain,
    }
}

impl Job<'_> {
    pub fn warn(&mut self, warning: impl Into<Message>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn warn_of_loss(&mut self, what: impl std::fmt::Display) {
        self.warn(format!("the output's format cannot hold {what}"));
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
            self.warn(format!(
                "points without features hold the no-data value {mark}, which laspy and PDAL read as a number"
            ));
        }
    }

    /// Warns of what the input has beside its points, if the output lacks it.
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
                lost.extend(
                    las.time_offset().map(|it| format!("that gps_time is counted from {it}e6 s")),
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
                lost.extend((!pcd.comments.is_empty()).then(|| "the PCD comments".into()));
            }
            Content::Table(columns, Extras::Parquet(notes)) => {
                lost.extend(
                    columns.iter().filter_map(|column| notes.lost_of(&column.name, is_parquet)),
                );
                if !is_parquet {
                    let keys = notes.keys.iter().map(|(key, _)| key);
                    let keys = keys
                        .filter(|key| !(is_las && [CRS_NOTE, TIME_NOTE].contains(&key.as_str())));
                    lost.extend(keys.map(|key| format!("the Parquet metadata `{key}`")));
                    lost.extend(notes.range_index().map(|name| format!("pandas' index{name}")));
                }
            }
            Content::Table(_, Extras::Text(true)) => {
                self.warn(Message::new("the input's titles and comments are not written"))
            }
            _ => {}
        }
        lost.into_iter().for_each(|what: String| self.warn_of_loss(what));
    }

    /// Warns if `column` changes as it becomes `numbers` in a binary format.
    pub fn warn_of_numbers(&mut self, column: &Attribute, numbers: &Packed) {
        let is_rounded = match *number_type(&column.values) {
            DataType::Float16 => {
                return self.warn_of_loss("f16, so those values are stored as f32");
            }
            DataType::Int64 | DataType::UInt64 => {
                numbers.scalar == Scalar::F64
                    && numbers.numbers().any(|it| it.abs() >= 2f64.powi(53))
            }
            DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
                let least = 10f64.powi(i32::from(DOUBLE_DIGITS) - i32::from(scale));
                numbers.numbers().any(|it| it.abs() >= least)
            }
            _ => false,
        };
        if is_rounded {
            self.warn_of_loss(format!("all digits of `{}`, so it is rounded", column.name));
        }
    }

    /// Warns if PDAL would refuse a file with `columns`. In LAS it mends all of a name but its start.
    pub fn warn_of_names(&mut self, columns: &[Packed]) {
        let is_las = matches!(self.format, CloudFormat::Las { .. });
        let is_taken = |name: &str| {
            name.starts_with(|it: char| it.is_ascii_alphabetic())
                && (is_las || name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
        };
        if let Some(column) = columns.iter().find(|column| !is_taken(&column.name)) {
            let remedy =
                if is_las { "rename it in the input" } else { "write .las or .laz for it" };
            self.warn(format!(
                "PDAL refuses a file with a name such as `{}`; {remedy}",
                column.name
            ));
        }
    }

    /// Warns if PDAL would misread a file because of an array or a list among `columns`.
    pub fn warn_of_arrays(&mut self, columns: &[Packed]) {
        let Some(Packed { name, .. }) = columns.iter().find(|it| !it.is_single()) else { return };
        self.warn(match self.format {
            CloudFormat::Pcd => {
                format!("PDAL misreads all fields after the array `{name}`; write .ply for it")
            }
            _ => format!("PDAL refuses a file with the list `{name}`, and Open3D skips the list"),
        });
    }

    /// Warns if a text or a list that is missing cannot be told from an empty one.
    pub fn warn_of_blanks(&mut self, column: &Attribute) {
        let values = &column.values;
        let has_empty = match values.data_type() {
            DataType::Utf8 => values.as_string::<i32>().iter().any(|it| it == Some("")),
            DataType::LargeUtf8 => values.as_string::<i64>().iter().any(|it| it == Some("")),
            DataType::List(_) => false,
            _ => return,
        };
        let has_spaces =
            matches!(self.format, CloudFormat::Table(TableFormat::Text { separator: b' ', .. }));
        if values.null_count() > 0 || has_empty && has_spaces {
            self.warn_of_loss(format!(
                "which cells of `{}` are missing and which are empty",
                column.name
            ));
        }
    }
}
