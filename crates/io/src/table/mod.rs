//! Tables in CSV and Parquet: one reader and one writer for all stages.

mod arrow_in;
mod frame;
mod groups;
mod guard;
mod header;
mod length;
mod number;
mod parquet_in;
mod parquet_out;
mod results;
mod roles;
mod rows;
mod text_in;
mod text_layout;
mod text_out;
mod version;
mod whole;
mod write;

use std::path::{Path, PathBuf};

pub use arrow_array::RecordBatch;
pub use frame::{Frame, TableSource};
pub(crate) use groups::Groups;
pub(crate) use header::passes_for;
pub(crate) use parquet_in::read_parquet_batches;
pub use results::ResultTable;
pub use roles::Roles;
pub(crate) use rows::{Float, Rows};
pub(crate) use text_out::fits_text;
pub(crate) use whole::Table;
pub use write::{TableFormat, TableWriter};

use crate::LengthUnit;
use crate::error::{Error, InFile, Result};
use crate::input::{Input, extension};

/// The rows that a reader hands over at a time.
const CHUNK_ROWS: usize = 1 << 16;

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Integer,
    /// A whole number of them.
    Nanoseconds,
    /// An integer, where a blank cell means this one.
    IntegerOr(i64),
    /// One of these words, in any case, read as its position among them.
    Word(&'static [&'static str]),
    /// A float in this unit, or in any if that is empty.
    Real(&'static str),
    /// The same, where a blank cell means NaN.
    RealOrBlank(&'static str),
    /// A float in any unit, where a blank cell means NaN. Columns of these may come
    /// first in a table without a header.
    Coordinate,
}

impl Kind {
    pub const MM: Self = Self::Real("mm");
    pub const CM: Self = Self::Real("cm");
    pub const RADIANS: Self = Self::Real("rad");
    pub const FLOAT: Self = Self::Real("");
    /// An odd position means yes.
    pub const YES_OR_NO: Self =
        Self::Word(&["0", "1", "false", "true", "no", "yes", "0.0", "1.0", ""]);

    fn is_integer(self) -> bool {
        matches!(self, Self::Integer | Self::Nanoseconds | Self::IntegerOr(_))
    }

    fn is_float(self) -> bool {
        matches!(self, Self::Real(_) | Self::RealOrBlank(_) | Self::Coordinate)
    }
}

/// A column that a stage reads.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Column {
    /// Its name, and after bars any others that it goes by. The first that a table has counts.
    names: &'static str,
    kind: Kind,
    required: bool,
    /// What a message asks for, if not its name.
    label: Option<&'static str>,
    /// Whether it holds the square of its unit.
    is_squared: bool,
    /// What its floats are multiplied by as they are read.
    scale: f64,
    /// Whether a table whose cells in it are of another kind passes for one without it.
    is_tolerant: bool,
}

/// The constant list `$columns`, for a table whose lengths are in `$unit` if that is not `None`.
/// They are converted to the list's own units as they are read.
macro_rules! in_unit {
    ($columns:expr, $unit:expr) => {{
        use $crate::LengthUnit::{Cm, Mm};
        use $crate::table::Column;
        const COUNT: usize = $columns.len();
        let chosen: &'static [Column] = match $unit {
            None => $columns,
            Some(Mm) => &const { Column::all_in::<COUNT>($columns, Mm) },
            Some(Cm) => &const { Column::all_in::<COUNT>($columns, Cm) },
        };
        chosen
    }};
}
pub(crate) use in_unit;

impl Column {
    pub const fn required(names: &'static str, kind: Kind) -> Self {
        Self {
            names,
            kind,
            required: true,
            label: None,
            is_squared: false,
            scale: 1.0,
            is_tolerant: false,
        }
    }

    pub const fn optional(names: &'static str, kind: Kind) -> Self {
        Self { required: false, ..Self::required(names, kind) }
    }

    pub const fn asked_for_as(self, label: &'static str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// For a column of a common name, that tables may have used for something else.
    pub const fn tolerant(self) -> Self {
        Self { is_tolerant: true, ..self }
    }

    pub const fn squared(self) -> Self {
        Self { is_squared: true, ..self }
    }

    /// See [`in_unit`].
    pub const fn all_in<const N: usize>(columns: &[Self], unit: LengthUnit) -> [Self; N] {
        let (mut all, mut index) = ([columns[0]; N], 0);
        while index < N {
            all[index] = columns[index].given_in(unit);
            index += 1;
        }
        all
    }

    const fn given_in(self, unit: LengthUnit) -> Self {
        let (own, kind) = match self.kind {
            Kind::Real(own) => (own, Kind::Real(unit.name())),
            Kind::RealOrBlank(own) => (own, Kind::RealOrBlank(unit.name())),
            _ => return self,
        };
        let scale = match own.as_bytes() {
            b"mm" => unit.in_mm(),
            b"cm" => unit.in_mm() / LengthUnit::Cm.in_mm(),
            _ => return self,
        };
        Self { kind, scale: if self.is_squared { scale * scale } else { scale }, ..self }
    }

    fn convert(&self, values: &mut Values) {
        if self.scale != 1.0 {
            values.floats.iter_mut().for_each(|value| *value *= self.scale);
        }
    }

    fn label(&self) -> &'static str {
        self.label.unwrap_or(self.name())
    }

    pub fn name(&self) -> &'static str {
        self.names.split('|').next().unwrap_or(self.names)
    }
}

/// The values of one column. Only the vector of its [`Kind`] is filled, and neither
/// if the table lacks the column.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Values {
    pub integers: Vec<i64>,
    pub floats: Vec<f64>,
}

impl Values {
    fn len(&self) -> usize {
        self.integers.len() + self.floats.len()
    }

    /// Fills the place of a faulty cell.
    fn push_zero(&mut self, kind: Kind) {
        if kind.is_float() { self.floats.push(0.0) } else { self.integers.push(0) }
    }
}

/// A cell that could not be read.
#[derive(Debug, PartialEq)]
pub(crate) struct Fault {
    /// Its row in the chunk.
    pub row: usize,
    /// Its column among those asked for.
    pub column: usize,
    pub reason: String,
}

/// Some rows of a table.
#[derive(Debug, PartialEq)]
pub(crate) struct Chunk {
    /// In the order in which they were asked for.
    pub columns: Vec<Values>,
    /// Each row's number in messages: its line, or in Parquet its row from 0.
    pub places: Vec<u64>,
    /// In the order of their rows. Those cells are 0.
    pub faults: Vec<Fault>,
}

impl Chunk {
    fn new(columns: &[Column]) -> Self {
        Self {
            columns: vec![Values::default(); columns.len()],
            places: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Adds the first `rows` of `other`.
    fn append(&mut self, other: &Self, rows: usize) {
        self.places.extend(&other.places[..rows]);
        for (own, more) in self.columns.iter_mut().zip(&other.columns) {
            own.integers.extend(more.integers.get(..rows).unwrap_or_default());
            own.floats.extend(more.floats.get(..rows).unwrap_or_default());
        }
    }
}

enum Source {
    Text(Box<text_in::TextTable>),
    Arrow(arrow_in::ArrowTable),
}

/// Reads chosen columns of a table, a chunk at a time.
pub(crate) struct TableReader {
    path: PathBuf,
    source: Source,
    columns: &'static [Column],
    /// Whether a faulty cell is noted in its chunk, and is no error.
    notes_faults: bool,
    rows_read: usize,
    /// The tolerant columns that have had a faulty cell.
    ignored: Vec<usize>,
}

impl TableReader {
    pub fn new(mut input: Input, columns: &'static [Column]) -> Result<Self> {
        let path = input.path.clone();
        let source = if input.peek()?.starts_with(b"PAR1") || extension(&path).0 == "parquet" {
            Source::Arrow(parquet_in::open_parquet(input, columns)?)
        } else {
            let text = text_in::TextTable::new(input.into_text().into_reader(), columns);
            Source::Text(Box::new(text.in_file(&path)?))
        };
        Ok(Self { path, source, columns, notes_faults: false, rows_read: 0, ignored: Vec::new() })
    }

    pub fn open(source: TableSource, columns: &'static [Column]) -> Result<Self> {
        let frame = match source {
            TableSource::File(path) => return Self::new(Input::open(&path)?, columns),
            TableSource::Frame(frame) => frame,
        };
        let (path, rows) = (frame.path().to_owned(), frame.batch.num_rows());
        let positions = header::locate(&frame.names(), columns).in_file(&path)?;
        let slice = move |first| Ok(frame.batch.slice(first, CHUNK_ROWS.min(rows - first)));
        let table = arrow_in::ArrowTable::new(
            (0..rows).step_by(CHUNK_ROWS).map(slice),
            rows as u64,
            columns,
            positions,
        );
        Ok(Self {
            path,
            source: Source::Arrow(table),
            columns,
            notes_faults: false,
            rows_read: 0,
            ignored: Vec::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the table has the column at `position` among those asked for.
    pub fn has(&self, position: usize) -> bool {
        match &self.source {
            Source::Text(table) => table.has(position),
            Source::Arrow(table) => table.has(position),
        }
    }

    /// The cells in a row of text.
    pub fn cell_count(&self) -> usize {
        if let Source::Text(table) = &self.source { table.cell_count() } else { 0 }
    }

    /// Makes it go on past faulty cells, and list them in [`Chunk::faults`].
    pub fn note_faults(&mut self) {
        self.notes_faults = true;
    }

    /// Whether it surely has more than `rows` rows, which is far quicker to learn than to read
    /// them.
    pub fn is_longer_than(&self, rows: u64) -> bool {
        match &self.source {
            Source::Text(table) => {
                length::has_more_rows(&self.path, rows + table.header_line().saturating_sub(1))
            }
            Source::Arrow(table) => table.rows > rows,
        }
    }

    /// Hands each chunk to `take`. More than `most_rows` are refused with `too_long`, if
    /// possible before any is read.
    pub fn read_at_most(
        &mut self,
        most_rows: u64,
        too_long: &str,
        mut take: impl FnMut(Chunk),
    ) -> Result<()> {
        let (mut rows, mut fits) = (0, !self.is_longer_than(most_rows));
        while fits {
            let Some(chunk) = self.next_chunk()? else { return Ok(()) };
            rows += chunk.places.len() as u64;
            fits = rows <= most_rows;
            take(chunk);
        }
        Err(Error::new(&self.path, too_long))
    }

    /// Makes a table of text keep the cells of the columns that were not asked for.
    pub fn keep_other_columns(&mut self) {
        if let Source::Text(table) = &mut self.source {
            table.keep_other_columns();
        }
    }

    /// Those columns with their names, in the rows read since the last call, and the table's decimal mark.
    pub fn take_other_columns(&mut self) -> (Vec<(String, arrow_array::LargeStringArray)>, char) {
        match &mut self.source {
            Source::Text(table) => table.take_other_columns(),
            Source::Arrow(_) => (Vec::new(), '.'),
        }
    }

    /// What [`Chunk::places`] counts.
    pub fn place_word(&self) -> &'static str {
        match self.source {
            Source::Text(_) => "line",
            Source::Arrow(_) => "row",
        }
    }

    /// The next rows, or `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let is_tolerant =
            |(position, column): (usize, &Column)| column.is_tolerant && self.has(position);
        let goes_on = self.notes_faults || self.columns.iter().enumerate().any(is_tolerant);
        let chunk = match &mut self.source {
            Source::Text(table) => table.next_chunk(goes_on),
            Source::Arrow(table) => table.next_chunk(goes_on),
        };
        let mut chunk = chunk.in_file(&self.path)?;
        self.columns
            .iter()
            .zip(&mut chunk.columns)
            .for_each(|(column, values)| column.convert(values));
        for Fault { column, .. } in
            chunk.faults.extract_if(.., |it| self.columns[it.column].is_tolerant)
        {
            self.ignored.extend((!self.ignored.contains(&column)).then_some(column));
        }
        if let Some(Fault { row, reason, .. }) = chunk.faults.first().filter(|_| !self.notes_faults)
        {
            let reason = format!("{} {}: {reason}", self.place_word(), chunk.places[*row]);
            return Err(Error::new(&self.path, reason).at_row(self.rows_read + row));
        }
        self.rows_read += chunk.places.len();
        Ok(Some(chunk).filter(|chunk| !chunk.places.is_empty()))
    }
}
