//! A table that is read whole, for inputs whose rows refer to each other.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::{Chunk, Column, TableReader};
use crate::error::{Error, Result};
use crate::input::Input;

/// The chosen columns of all rows.
pub(crate) struct Table {
    path: PathBuf,
    columns: &'static [Column],
    present: Vec<bool>,
    place_word: &'static str,
    rows: Chunk,
}

impl Table {
    /// Reads the table at `path`, which may have at most `most_rows`.
    pub fn read(path: &Path, columns: &'static [Column], most_rows: usize) -> Result<Self> {
        let mut reader = TableReader::new(Input::open(path)?, columns)?;
        let mut rows = Chunk::new(columns);
        while let Some(chunk) = reader.next_chunk()? {
            rows.places.extend(chunk.places);
            for (all, new) in rows.columns.iter_mut().zip(chunk.columns) {
                all.integers.extend(new.integers);
                all.floats.extend(new.floats);
            }
            if rows.places.len() > most_rows {
                return Err(Error::new(
                    path,
                    format!("it has more than {most_rows} rows, the limit for this kind of table"),
                ));
            }
        }
        let present = (0..columns.len()).map(|column| reader.has(column)).collect();
        Ok(Self { path: path.to_owned(), columns, present, place_word: reader.place_word(), rows })
    }

    pub fn len(&self) -> usize {
        self.rows.places.len()
    }

    fn position(&self, name: &str) -> usize {
        self.columns
            .iter()
            .position(|column| column.name() == name)
            .expect("the column was asked for")
    }

    pub fn has(&self, name: &str) -> bool {
        self.present[self.position(name)]
    }

    /// A column of integers or words. It is empty if the table lacks it.
    pub fn integers(&self, name: &str) -> &[i64] {
        &self.rows.columns[self.position(name)].integers
    }

    /// A column of floats, likewise.
    pub fn floats(&self, name: &str) -> &[f64] {
        &self.rows.columns[self.position(name)].floats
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
        Error::new(&self.path, format!("{} {}: {reason}", self.place_word, self.rows.places[row]))
    }
}
