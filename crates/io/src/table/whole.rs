//! A table that is read whole, for inputs whose rows refer to each other.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use rayon::prelude::*;

use super::frame::FrameColumn;
use super::{Chunk, Column, Frame, Lists, TableReader, TableSource, Wanted};
use crate::error::{Error, Result};
use crate::parallel::least_columns;

/// A column of floats, as wide as its table had it.
#[derive(Clone)]
pub(crate) enum Floats {
    Single(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
}

static NO_FLOATS: LazyLock<Floats> = LazyLock::new(|| Floats::Double(Vec::new().into()));

impl Floats {
    #[inline]
    pub fn get(&self, row: usize) -> Option<f64> {
        match self {
            Self::Single(values) => values.get(row).map(|&value| value.into()),
            Self::Double(values) => values.get(row).copied(),
        }
    }

    /// The value of `row`, which it must have.
    #[inline]
    pub fn at(&self, row: usize) -> f64 {
        self.get(row).expect("the table has the column and the row")
    }

    pub fn iter(&self) -> impl Iterator<Item = f64> {
        (0..).map_while(|row| self.get(row))
    }
}

/// The chosen columns of all rows.
pub(crate) struct Table {
    path: PathBuf,
    columns: &'static [Column],
    /// The integers and floats of each column that the table has.
    values: Vec<Option<(ScalarBuffer<i64>, Floats)>>,
    len: usize,
    /// The tolerant columns that it has, but with cells of another kind.
    ignored: Vec<usize>,
    lists: Option<Lists>,
    /// The rows of its file before its first.
    first_row: usize,
    /// What a file's rows are called, and the number of each.
    places: Option<(&'static str, Vec<u64>)>,
}

impl Table {
    /// Reads a table. A file may have at most `most_rows`.
    pub fn read(
        source: impl Into<TableSource>,
        wanted: impl Into<Wanted>,
        most_rows: usize,
    ) -> Result<Self> {
        let wanted @ Wanted { columns, .. } = &wanted.into();
        let mut reader = match source.into() {
            TableSource::Frame(frame) => return Self::of_frame(&frame, wanted),
            file => TableReader::open(file, wanted)?,
        };
        let too_long =
            format!("it has more than {most_rows} rows, the limit for this kind of table");
        let mut rows = Chunk::new(columns);
        reader.read_at_most(most_rows as u64, &too_long, |chunk| {
            rows.append(&chunk, chunk.places.len())
        })?;
        Ok(Self::of_chunk(&reader, columns, rows, 0, 0))
    }

    /// The `rows` from `start` on, which is `first_row` in the file of `reader`.
    pub(super) fn of_chunk(
        reader: &TableReader,
        columns: &'static [Column],
        mut rows: Chunk,
        start: usize,
        first_row: usize,
    ) -> Self {
        fn rest<T: ArrowNativeType>(values: Vec<T>, start: usize) -> ScalarBuffer<T> {
            let (start, end) = (start.min(values.len()), values.len());
            ScalarBuffer::from(values).slice(start, end - start)
        }
        rows.places.drain(..start);
        let values = rows.columns.into_iter().enumerate();
        let values = values
            .map(|(column, it)| {
                (reader.has(column) && !reader.ignored.contains(&column))
                    .then(|| (rest(it.integers, start), Floats::Double(rest(it.floats, start))))
            })
            .collect();
        let (path, len) = (reader.path().to_owned(), rows.places.len());
        Self {
            path,
            columns,
            values,
            len,
            ignored: reader.ignored.clone(),
            lists: rows.lists,
            first_row,
            places: Some((reader.place_word(), rows.places)),
        }
    }

    fn of_frame(frame: &Frame, wanted: &Wanted) -> Result<Self> {
        let (all, columns) = (frame.find(wanted)?, wanted.columns);
        let found: Vec<_> = (0..columns.len()).map(|column| all.get(column)).collect();
        let values = |column: &FrameColumn| match column.singles() {
            Some(singles) => Ok((Vec::new().into(), Floats::Single(singles))),
            None => column.values().map(|(integers, floats)| (integers, Floats::Double(floats))),
        };
        let mut values: Vec<_> = found
            .par_iter()
            .with_min_len(least_columns(all.len()))
            .map(|column| column.as_ref().map(values).transpose())
            .collect();
        let ignored: Vec<usize> = (0..columns.len())
            .filter(|&it| columns[it].is_tolerant && values[it].is_err())
            .collect();
        ignored.iter().for_each(|&column| values[column] = Ok(None));
        let values = values.into_iter().collect::<Result<_>>()?;
        let lists = all.groups().map(|lengths| Lists {
            lengths: lengths.to_vec(),
            keys: (0..columns.len()).map(|column| all.keys(column).unwrap_or_default()).collect(),
        });
        Ok(Self {
            path: frame.path().to_owned(),
            columns,
            values,
            len: all.len(),
            ignored,
            lists,
            first_row: 0,
            places: None,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// A note on each tolerant column that was ignored.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let name = |&column: &usize| self.columns[column].name();
        self.ignored.iter().map(name).map(|name| format!("the column `{name}` is ignored, since not all its cells are numbers of the right kind"))
    }

    /// The rows of its file before its first.
    pub fn first_row(&self) -> usize {
        self.first_row
    }

    /// If it is a table of lists, the cells of the column `name` in each row, and the row's hits.
    pub fn lists(&self, name: &str) -> Option<(&[i64], &[usize])> {
        self.lists.as_ref().map(|it| (&it.keys[self.position(name)][..], &it.lengths[..]))
    }

    /// What a file's rows are called, and the number of each.
    pub fn places(&self) -> Option<&(&'static str, Vec<u64>)> {
        self.places.as_ref()
    }

    fn position(&self, name: &str) -> usize {
        self.columns
            .iter()
            .position(|column| column.name() == name)
            .expect("the column was asked for")
    }

    pub fn has(&self, name: &str) -> bool {
        self.values[self.position(name)].is_some()
    }

    /// A column of integers or words. It is empty if the table lacks it.
    pub fn integers(&self, name: &str) -> &[i64] {
        self.values[self.position(name)].as_ref().map_or(&[], |values| &values.0)
    }

    /// A column of floats, likewise.
    pub fn floats(&self, name: &str) -> &Floats {
        self.values[self.position(name)].as_ref().map_or(&NO_FLOATS, |values| &values.1)
    }

    /// A column of integers that must all fit `T`.
    pub fn narrowed<T: TryFrom<i64>>(&self, name: &str) -> Result<Vec<T>> {
        let narrow = |(row, &value): (usize, &i64)| {
            T::try_from(value)
                .map_err(|_| self.fault(row, format!("`{name}` is {value}, which is out of range")))
        };
        self.integers(name).iter().enumerate().map(narrow).collect()
    }

    /// An error about `row`.
    pub fn fault(&self, row: usize, reason: impl Display) -> Error {
        let (word, number) = self
            .places
            .as_ref()
            .map_or(("row", row as u64), |(word, numbers)| (word, numbers[row]));
        Error::new(&self.path, format!("{word} {number}: {reason}")).at_row(self.first_row + row)
    }
}
