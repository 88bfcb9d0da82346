//! Point clouds in LAS, LAZ, PLY, PCD, text and Parquet.
//!
//! A cloud is written back with the same points in the same order, and with every
//! attribute that the output's format can hold. All else is named in a warning.

mod colours;
mod crs;
mod las;
mod lines;
mod losses;
mod names;
mod output_format;
mod packed;
mod pcd;
mod pieces;
mod ply;
mod roles;
mod scalar;
mod stored;
mod tables;
mod wkt;
mod write;
mod writer;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, UInt8Array};
use arrow_schema::DataType;
use hitcube_stages::tensor::Cloud;
use hitcube_truth::tensor::Sample;

pub use colours::Brightest;
pub use crs::{CoordinateSystem, Crs};
pub use output_format::CloudFormat;
pub use pieces::{Bound, Pieces};
pub use roles::{QUERIES, lookup, points_of, roles};
pub use writer::CloudWriter;

use crate::error::{Error, InFile, Result};
use crate::folder::{Listing, expand_folders};
use crate::table::{Notes, Positions, is_same_name};
use crate::{Lookup, Message};
use packed::Packed;
use roles::{CLASS, WITHHELD};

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
    /// On its way to an output, its name in the input, unless it is new.
    pub origin: Option<String>,
}

impl Attribute {
    fn new(name: impl Into<String>, values: impl arrow_array::Array + 'static) -> Self {
        Self::of(name, Arc::new(values))
    }

    fn of(name: impl Into<String>, values: ArrayRef) -> Self {
        Self { name: name.into(), values, origin: None }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Its values, if it has one number for each point.
    fn numbers(&self) -> Option<Vec<f64>> {
        Some(Packed::of(self).filter(Packed::is_single)?.numbers().collect())
    }
}

/// What a format has beside the points.
enum Extras {
    None,
    Ply(ply::Extras),
    Pcd(pcd::Extras),
    Parquet(Notes),
    /// Whether it has titles or comments.
    Text(bool),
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
    /// Where each of [`roles::COLUMNS`] is among the attributes.
    roles: Positions,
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

impl Content {
    /// The attributes of some points, at the positions that are `wanted`.
    fn attributes(&self, rows: Range<usize>, wanted: impl Fn(usize) -> bool) -> Vec<Attribute> {
        match self {
            Self::Las(file) => file.attributes(rows, wanted),
            Self::Table(columns, _) => {
                let own = columns.iter().enumerate().filter(|it| wanted(it.0));
                own.map(|(_, it)| Attribute::of(&it.name, it.values.slice(rows.start, rows.len())))
                    .collect()
            }
        }
    }

    /// The attributes' names. A field of LAS itself wins over an extra one of its name.
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.attributes(0..0, |_| true).into_iter().map(|it| it.name).collect();
        for role in roles::COLUMNS.iter().filter(|_| matches!(self, Self::Las(_))) {
            let extras = names.iter_mut().filter(|name| is_same_name(name, role.name())).skip(1);
            extras.for_each(|name| name.insert_str(0, "source_"));
        }
        names
    }
}

impl CloudFile {
    /// Reads a file, whose format is known by its first bytes.
    pub fn read(path: &Path, lookup: &Lookup) -> Result<Self> {
        let mut pieces = Pieces::open(path, None, lookup)?;
        let whole = pieces.next().expect("a file has at least one piece")?;
        // The end of the file may still hold a fault.
        pieces.next().transpose().map(|_| whole)
    }

    fn new(path: &Path, content: Content, roles: Positions, lookup: &Lookup) -> Result<Self> {
        let mut file = Self { path: path.to_owned(), content, roles };
        let width = |column: &Attribute| match column.values.data_type() {
            &DataType::FixedSizeList(_, count) => count as usize,
            _ => 1,
        };
        check_width(file.rows(0..0).iter().map(width).sum()).in_file(path)?;
        (0..3).try_for_each(|axis| file.role(axis, 0..0).map(drop))?;
        if file.roles[WITHHELD].is_some() && file.role(WITHHELD, 0..0).is_err() {
            lookup
                .warn(path, Message::new("`withheld` is ignored, since it does not hold numbers"));
            file.roles[WITHHELD] = None;
        }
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
        let roles = vec![Some(0), Some(1), Some(2), None, Some(3)];
        Self {
            path: "the simulation".into(),
            content: Content::Table(columns, Extras::None),
            roles,
        }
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
        self.content.attributes(rows, |_| true)
    }

    fn numbers_at(&self, position: usize, rows: Range<usize>) -> Result<Vec<f64>> {
        let found = self.content.attributes(rows, |at| at == position).remove(0);
        let other = || format!("`{}` must be one number for each point", found.name);
        found.numbers().ok_or_else(other).in_file(&self.path)
    }

    /// The attribute that serves one of [`roles::COLUMNS`], of some points.
    fn role(&self, role: usize, rows: Range<usize>) -> Result<Vec<f64>> {
        let missing = || {
            let fact =
                format!("the points have no `{}`; name it with ", roles::COLUMNS[role].role());
            Error::new(&self.path, fact).option(crate::lookup::COLUMNS)
        };
        self.numbers_at(self.roles[role].ok_or_else(missing)?, rows)
    }

    /// The position of the attribute called `name`: exactly, or else in any letter case.
    fn position_of(&self, name: &str) -> Result<usize> {
        let names = self.content.names();
        let mut found: Vec<usize> =
            (0..names.len()).filter(|&at| names[at].eq_ignore_ascii_case(name)).collect();
        if found.iter().any(|&at| names[at] == name) {
            found.retain(|&at| names[at] == name);
        }
        match found[..] {
            [position] => Ok(position),
            [] => Err(Error::new(&self.path, format!("the points have no `{name}`"))),
            _ => Err(Error::new(
                &self.path,
                format!("the points have several attributes called `{name}`"),
            )),
        }
    }

    /// That attribute of some points.
    pub fn numbers(&self, name: &str, rows: Range<usize>) -> Result<Vec<f64>> {
        self.numbers_at(self.position_of(name)?, rows)
    }

    /// The points. Those that are withheld, or whose `classification` is among `left_out`, are made NaN.
    pub fn points(&self, left_out: &[u8]) -> Result<Cloud> {
        let mut points = self.vectors_at(self.axes())?;
        let mut leave_out = |role: usize, is_out: &dyn Fn(f64) -> bool| {
            chunks(self.len()).try_for_each(|rows| {
                let both = points[rows.clone()].iter_mut().zip(self.role(role, rows)?);
                both.filter(|it| is_out(it.1)).for_each(|(point, _)| *point = [f64::NAN; 3]);
                Ok(())
            })
        };
        if self.roles[WITHHELD].is_some() {
            leave_out(WITHHELD, &|flag| flag.abs() > 0.0)?;
        }
        if !left_out.is_empty() {
            leave_out(CLASS, &|class| left_out.iter().any(|&other| f64::from(other) == class))?;
        }
        Ok(points)
    }

    fn axes(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.roles[axis].expect("a cloud has its coordinates"))
    }

    /// The step in which the format stores each coordinate, or 0 if it stores floats.
    pub fn steps(&self) -> [f64; 3] {
        let Content::Las(file) = &self.content else { return [0.0; 3] };
        self.axes().map(|position| if position < 3 { file.scale(position).abs() } else { 0.0 })
    }

    /// What is known of the cloud as a whole, as Parquet's metadata.
    fn notes(&self) -> Notes {
        match &self.content {
            Content::Las(file) => {
                let time = file
                    .has_standard_time()
                    .then(|| (TIME_NOTE.into(), "adjusted_standard".into()));
                Notes::of_keys(
                    file.crs_wkt()
                        .map(|wkt| (CRS_NOTE.into(), wkt))
                        .into_iter()
                        .chain(time)
                        .collect(),
                )
            }
            Content::Table(_, Extras::Parquet(notes)) => notes.clone(),
            Content::Table(..) => Notes::default(),
        }
    }

    fn note(&self, key: &str) -> Option<String> {
        self.notes().keys.into_iter().find(|note| note.0 == key).map(|note| note.1)
    }

    /// The position of the sensor, if the format has one for the whole cloud.
    pub fn viewpoint(&self) -> Result<Option<[f64; 3]>> {
        let Content::Table(_, Extras::Pcd(pcd)) = &self.content else { return Ok(None) };
        pcd.position().map(Some).in_file(&self.path)
    }

    /// Three attributes of each point.
    pub fn vectors(&self, names: [&str; 3]) -> Result<Cloud> {
        let [x, y, z] = names.map(|name| self.position_of(name));
        self.vectors_at([x?, y?, z?])
    }

    fn vectors_at(&self, positions: [usize; 3]) -> Result<Cloud> {
        let mut vectors = Vec::with_capacity(self.len());
        for rows in chunks(self.len()) {
            let [x, y, z] = positions.map(|position| self.numbers_at(position, rows.clone()));
            vectors.extend(x?.into_iter().zip(y?).zip(z?).map(|((x, y), z)| [x, y, z]));
        }
        Ok(vectors)
    }
}

/// `paths`, with each folder replaced by the clouds in it. Beside files of other formats, `.txt` and
/// `.csv` are more likely notes or an index than tiles.
pub fn find_clouds(paths: &[PathBuf], lookup: &Lookup) -> Result<Vec<PathBuf>> {
    let extensions = ["las", "laz", "ply", "pcd", "parquet", "xyz", "pts", "csv", "txt"];
    let is_sure = |file: &Path| !["csv", "txt"].contains(&&*crate::input::extension(file).0);
    expand_folders(paths, &extensions, lookup, |listing: &mut Listing| _ = listing.prefer(is_sure))
}

/// The range of the finite points on each axis.
pub fn extents(points: &[[f64; 3]]) -> [Range<f64>; 3] {
    let finite = || points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
    let join = |a: Range<f64>, b: Range<f64>| a.start.min(b.start)..a.end.max(b.end);
    [0, 1, 2]
        .map(|axis| finite().map(|point| point[axis]..point[axis]).reduce(join).unwrap_or(0.0..0.0))
}
