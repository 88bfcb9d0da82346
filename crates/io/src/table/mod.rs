//! Tables in CSV and Parquet: one reader and one writer for all stages.

mod arrow_in;
mod column;
mod fallback;
mod flat;
mod frame;
mod groups;
mod guard;
mod length;
mod mapping;
mod names;
mod number;
mod parquet_in;
mod parquet_notes;
mod parquet_out;
mod results;
mod roles;
mod rows;
mod source;
mod text_header;
mod text_in;
mod text_layout;
mod text_out;
mod text_places;
mod version;
mod wanted;
mod whole;
mod write;

use std::path::{Path, PathBuf};

pub use arrow_array::RecordBatch;
pub(crate) use arrow_in::decimals_as_text;
pub(crate) use column::{Column, Kind, in_unit};
pub(crate) use fallback::Fallback;
pub use frame::Frame;
pub(crate) use frame::FrameColumns;
pub(crate) use groups::Groups;
pub use mapping::ColumnMap;
pub(crate) use names::{is_same_name, unit_of};
pub(crate) use number::windows_float;
pub(crate) use parquet_in::read_parquet_batches;
pub(crate) use parquet_notes::Notes;
pub use results::ResultTable;
pub use roles::Roles;
pub(crate) use rows::{Float, Rows};
pub use source::TableSource;
pub(crate) use text_layout::as_text;
pub(crate) use text_out::fits_text;
pub(crate) use wanted::{Positions, Wanted};
pub(crate) use whole::Table;
pub use write::{TableFormat, TableWriter};

use crate::error::{Error, InFile, Result};
use crate::format::Format;
use crate::input::Input;

/// The rows that a reader hands over at a time.
const CHUNK_ROWS: usize = 1 << 16;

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

    /// Each value as many times as its entry in `counts` says.
    fn repeated(&self, counts: &[usize]) -> Self {
        fn repeat<T: Copy>(values: &[T], counts: &[usize]) -> Vec<T> {
            let mut all = Vec::new();
            values.iter().zip(counts).for_each(|(&it, count)| all.resize(all.len() + count, it));
            all
        }
        Self { integers: repeat(&self.integers, counts), floats: repeat(&self.floats, counts) }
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

/// The rows of a table of lists, each of which is one event or track.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Lists {
    /// The hits of each.
    pub lengths: Vec<usize>,
    /// The cells of each column of integers that has one for each row.
    pub keys: Vec<Vec<i64>>,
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
    /// What its rows were, if the table is one of lists.
    pub lists: Option<Lists>,
}

impl Chunk {
    fn new(columns: &[Column]) -> Self {
        Self {
            columns: vec![Values::default(); columns.len()],
            places: Vec::new(),
            faults: Vec::new(),
            lists: None,
        }
    }

    /// Adds the first `rows` of `other`.
    fn append(&mut self, other: &Self, rows: usize) {
        self.places.extend(&other.places[..rows]);
        for (own, more) in self.columns.iter_mut().zip(&other.columns) {
            own.integers.extend(more.integers.get(..rows).unwrap_or_default());
            own.floats.extend(more.floats.get(..rows).unwrap_or_default());
        }
        if let Some(more) = &other.lists {
            let own = self.lists.get_or_insert_default();
            own.lengths.extend(&more.lengths);
            own.keys.resize(more.keys.len(), Vec::new());
            own.keys.iter_mut().zip(&more.keys).for_each(|(own, more)| own.extend(more));
        }
    }
}

enum Source {
    Text(Box<text_in::TextTable>),
    Arrow(Box<arrow_in::ArrowTable>),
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
    /// A reader of `input`, which is known to have `format`.
    pub fn new((format, input): (Format, Input), wanted: &Wanted) -> Result<Self> {
        let path = input.path.clone();
        let source = match format {
            Format::Parquet => Source::Arrow(parquet_in::open_parquet(input, wanted)?.into()),
            Format::Text => {
                let text = text_in::TextTable::new(input.into_reader(), &path, wanted);
                Source::Text(Box::new(text.map_err(|reason| Error::worded(&path, reason))?))
            }
            other => return Err(Error::new(&path, other.is_not("a table in text or Parquet"))),
        };
        Ok(Self::over(path, source, wanted))
    }

    pub fn open(source: TableSource, wanted: &Wanted) -> Result<Self> {
        match source {
            TableSource::File(path) => Self::new(Input::open(&path)?.identify()?, wanted),
            TableSource::Piped(piped) => Self::new(piped.open()?.identify()?, wanted),
            TableSource::Frame(frame) => Ok(Self::over(
                frame.path().to_owned(),
                Source::Arrow(frame.table(wanted)?.into()),
                wanted,
            )),
        }
    }

    fn over(path: PathBuf, source: Source, wanted: &Wanted) -> Self {
        let columns = wanted.columns;
        Self { path, source, columns, notes_faults: false, rows_read: 0, ignored: Vec::new() }
    }

    /// Whether it has a row of lists for each event or track.
    pub fn is_nested(&self) -> bool {
        matches!(&self.source, Source::Arrow(table) if table.is_nested)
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

    /// The table, if it is text.
    pub fn text(&mut self) -> Option<&mut text_in::TextTable> {
        if let Source::Text(table) = &mut self.source { Some(table) } else { None }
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
            rows +=
                chunk.lists.iter().flat_map(|it| &it.lengths).filter(|&&it| it == 0).count() as u64;
            fits = rows <= most_rows;
            take(chunk);
        }
        Err(Error::new(&self.path, too_long))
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
            Source::Text(table) => {
                table.next_chunk(goes_on).map(|it| Some(it).filter(|it| !it.places.is_empty()))
            }
            Source::Arrow(table) => table.next_chunk(goes_on),
        };
        let Some(mut chunk) = chunk.in_file(&self.path)? else { return Ok(None) };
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
        Ok(Some(chunk))
    }
}
