//! Point clouds in LAS, LAZ, PLY, PCD, text and Parquet.
//!
//! A cloud is written back with the same points in the same order, and with every
//! attribute that the output's format can hold. All else is named in a warning.

mod crs;
mod las;
mod lines;
mod packed;
mod pcd;
mod pieces;
mod ply;
mod scalar;
mod stored;
mod tables;
mod write;
mod writer;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, UInt8Array};
use arrow_schema::DataType;
use hitcube_stages::tensor::Cloud;
use hitcube_truth::tensor::Sample;

pub use crs::CoordinateSystem;
pub use pieces::{Bound, Pieces};
pub use tables::{points_of, roles};
pub use write::CloudFormat;
pub use writer::CloudWriter;

use crate::error::{InFile, Result};
use crate::input::expand_folders;
use packed::Packed;

/// The most points in a file.
const MAX_POINTS: u64 = 2_000_000_000;
/// The most attributes of a point, where an array counts for each of its numbers.
const MAX_WIDTH: usize = 4096;
/// The limit on a binary file after any gzip is taken off, which is read whole.
const FILE_LIMIT_MIB: usize = 1 << 16;
/// The rows that are converted at a time.
const CHUNK_ROWS: usize = 1 << 18;

/// A value for each point.
#[derive(Debug, Clone)]
pub(crate) struct Attribute {
    pub name: String,
    pub values: ArrayRef,
}

impl Attribute {
    fn new(name: impl Into<String>, values: impl arrow_array::Array + 'static) -> Self {
        Self { name: name.into(), values: Arc::new(values) }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// What a format has beside the points.
enum Extras {
    None,
    Ply(ply::Extras),
    Pcd(pcd::Extras),
    /// Parquet's keys and values.
    Notes(Vec<(String, String)>),
}

enum Content {
    /// Its records stay as they are, so that nothing in them can be lost.
    Las(las::LasFile),
    Table(Vec<Attribute>, Extras),
}

/// A cloud in memory, with all that its file had.
pub struct CloudFile {
    path: PathBuf,
    content: Content,
}

/// The key of the coordinate system among Parquet's notes.
const CRS_NOTE: &str = "crs_wkt";
/// The key that is there if GPS times are not counted within the week.
const TIME_NOTE: &str = "gps_time_type";

pub(crate) fn check_count(points: u64) -> std::result::Result<usize, String> {
    (points <= MAX_POINTS)
        .then_some(points as usize)
        .ok_or_else(|| format!("the header claims {points} points, and the limit is {MAX_POINTS}"))
}

fn check_width(attributes: usize) -> std::result::Result<(), String> {
    (attributes <= MAX_WIDTH)
        .then_some(())
        .ok_or_else(|| format!("a point has {attributes} attributes, and the limit is {MAX_WIDTH}"))
}

fn chunks(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(CHUNK_ROWS).map(move |start| start..len.min(start + CHUNK_ROWS))
}

impl CloudFile {
    /// Reads a file, whose format is known by its first bytes.
    pub fn read(path: &Path) -> Result<Self> {
        let mut pieces = Pieces::open(path, None)?;
        let whole = pieces.next().expect("a file has at least one piece")?;
        // The end of the file may still hold a fault.
        pieces.next().transpose().map(|_| whole)
    }

    fn new(path: &Path, content: Content) -> Result<Self> {
        let file = Self { path: path.to_owned(), content };
        let width = |column: &Attribute| match column.values.data_type() {
            &DataType::FixedSizeList(_, count) => count as usize,
            _ => 1,
        };
        check_width(file.rows(0..0).iter().map(width).sum()).in_file(path)?;
        ["x", "y", "z"].iter().try_for_each(|axis| file.numbers(axis, 0..0).map(drop))?;
        Ok(file)
    }

    /// A simulated cloud, with its truth as attributes.
    pub fn simulated(samples: &[Sample]) -> Self {
        let position = |(axis, name)| {
            Attribute::new(
                name,
                Float64Array::from_iter_values(samples.iter().map(|it: &Sample| it.position[axis])),
            )
        };
        let normal = |(axis, name)| {
            Attribute::new(
                name,
                Float32Array::from_iter_values(samples.iter().map(|it: &Sample| it.normal[axis])),
            )
        };
        let mut columns: Vec<Attribute> = [(0usize, "x"), (1, "y"), (2, "z")].map(position).into();
        columns.push(Attribute::new(
            "classification",
            UInt8Array::from_iter_values(samples.iter().map(|it| it.class)),
        ));
        columns.extend([(0usize, "true_nx"), (1, "true_ny"), (2, "true_nz")].map(normal));
        Self { path: "the simulation".into(), content: Content::Table(columns, Extras::None) }
    }

    /// The file that it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        match &self.content {
            Content::Las(file) => file.len(),
            Content::Table(columns, _) => columns.first().map_or(0, |column| column.values.len()),
        }
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every attribute of some points, with x, y and z.
    fn rows(&self, rows: Range<usize>) -> Vec<Attribute> {
        match &self.content {
            Content::Las(file) => file.attributes(rows, |_| true),
            Content::Table(columns, _) => columns
                .iter()
                .map(|column| Attribute {
                    name: column.name.clone(),
                    values: column.values.slice(rows.start, rows.len()),
                })
                .collect(),
        }
    }

    /// The attribute called `name`, in any letter case, of some points.
    pub fn numbers(&self, name: &str, rows: Range<usize>) -> Result<Vec<f64>> {
        let candidates = match &self.content {
            Content::Las(file) => file.attributes(rows, |other| other.eq_ignore_ascii_case(name)),
            Content::Table(..) => self.rows(rows),
        };
        // LAS has X, Y and Z of its own before any extra field.
        let found = candidates.iter().find(|column| column.is_called(name));
        let found =
            found.ok_or_else(|| format!("the points have no `{name}`")).in_file(&self.path)?;
        let packed = Packed::of(found).filter(Packed::is_single);
        Ok(packed
            .ok_or_else(|| format!("`{name}` must be one number for each point"))
            .in_file(&self.path)?
            .numbers()
            .collect())
    }

    /// The points. Those whose `classification` is among `left_out` are made NaN.
    pub fn points(&self, left_out: &[u8]) -> Result<Cloud> {
        let mut points = self.vectors(["x", "y", "z"])?;
        for rows in chunks(self.len()).filter(|_| !left_out.is_empty()) {
            let classes =
                points[rows.clone()].iter_mut().zip(self.numbers("classification", rows)?);
            classes
                .filter(|(_, class)| left_out.iter().any(|&other| f64::from(other) == *class))
                .for_each(|(point, _)| *point = [f64::NAN; 3]);
        }
        Ok(points)
    }

    /// What is known of the cloud as a whole, as keys and values for Parquet's metadata.
    fn notes(&self) -> Vec<(String, String)> {
        match &self.content {
            Content::Las(file) => {
                let time = file
                    .has_standard_time()
                    .then(|| (TIME_NOTE.into(), "adjusted_standard".into()));
                file.crs_wkt().map(|wkt| (CRS_NOTE.into(), wkt)).into_iter().chain(time).collect()
            }
            Content::Table(_, Extras::Notes(notes)) => notes.clone(),
            Content::Table(..) => Vec::new(),
        }
    }

    fn note(&self, key: &str) -> Option<String> {
        self.notes().into_iter().find(|note| note.0 == key).map(|note| note.1)
    }

    /// The position of the sensor, if the format has one for the whole cloud.
    pub fn viewpoint(&self) -> Result<Option<[f64; 3]>> {
        let Content::Table(_, Extras::Pcd(pcd)) = &self.content else { return Ok(None) };
        pcd.position().map(Some).in_file(&self.path)
    }

    /// Three attributes of each point.
    pub fn vectors(&self, names: [&str; 3]) -> Result<Cloud> {
        let mut vectors = Vec::with_capacity(self.len());
        for rows in chunks(self.len()) {
            let [x, y, z] = names.map(|axis| self.numbers(axis, rows.clone()));
            vectors.extend(x?.into_iter().zip(y?).zip(z?).map(|((x, y), z)| [x, y, z]));
        }
        Ok(vectors)
    }
}

/// `paths`, with each folder replaced by the clouds in it; and the files that were passed over.
/// Beside files of other formats, `.txt` and `.csv` are more likely notes or an index than tiles.
pub fn find_clouds(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let extensions = ["las", "laz", "ply", "pcd", "parquet", "xyz", "csv", "txt"];
    let is_doubtful = |file: &PathBuf| ["csv", "txt"].contains(&&*crate::input::extension(file).0);
    let (mut clouds, mut others) = (Vec::new(), Vec::new());
    for path in paths.chunks(1) {
        let mut files = expand_folders(path, &extensions)?;
        if !files.iter().all(is_doubtful) {
            others.extend(files.extract_if(.., |file| is_doubtful(file)));
        }
        clouds.extend(files);
    }
    Ok((clouds, others))
}

/// The range of the finite points on each axis.
pub fn extents(points: &[[f64; 3]]) -> [Range<f64>; 3] {
    let finite = || points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
    let join = |a: Range<f64>, b: Range<f64>| a.start.min(b.start)..a.end.max(b.end);
    [0, 1, 2]
        .map(|axis| finite().map(|point| point[axis]..point[axis]).reduce(join).unwrap_or(0.0..0.0))
}
