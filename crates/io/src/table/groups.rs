//! A table that is read in parts, each of whole groups of rows with one id.

use std::path::Path;

use super::{CHUNK_ROWS, Chunk, Column, Table, TableReader, Wanted};
use crate::error::Result;
use crate::input::is_ordinary_file;

/// Reads a file whose first column asked for is the id.
pub(crate) struct Groups {
    reader: TableReader,
    columns: &'static [Column],
    /// The next rows, and how many of them have been given.
    ahead: Option<(Chunk, usize)>,
    rows_given: usize,
}

fn are_distinct(ids: &mut [i64]) -> bool {
    ids.sort_unstable();
    ids.is_sorted_by(|a, b| a < b)
}

/// Whether the file has several chunks, and the rows of each id stand together and are few.
fn is_long_and_grouped(path: &Path, id: &Wanted) -> Result<bool> {
    let mut reader = TableReader::open(path.into(), id)?;
    let (mut ids, mut last, mut length, mut checked) = (Vec::new(), None, 0, 0);
    while let Some(chunk) = reader.next_chunk()? {
        for run in chunk.columns[0].integers.chunk_by(i64::eq) {
            if last.replace(run[0]) != Some(run[0]) {
                ids.push(run[0]);
                length = 0;
            }
            length += run.len();
        }
        let is_due = ids.len() > 2 * checked;
        checked = if is_due { ids.len() } else { checked };
        if length > CHUNK_ROWS || is_due && !are_distinct(&mut ids) {
            return Ok(false);
        }
    }
    Ok(reader.rows_read > CHUNK_ROWS && are_distinct(&mut ids))
}

impl Groups {
    /// None if the table has to be read whole. A first pass over the ids decides, so a pipe has to.
    pub fn open(path: &Path, wanted: &Wanted) -> Result<Option<Self>> {
        if !is_ordinary_file(path) {
            return Ok(None);
        }
        let mut reader = TableReader::open(path.into(), wanted)?;
        let (columns, id) = (wanted.columns, wanted.lookup.fork().wants(&wanted.columns[..1]));
        // A fault is for the pass over all columns to report, since it may meet an earlier one.
        if reader.is_nested() || !is_long_and_grouped(path, &id).unwrap_or(false) {
            return Ok(None);
        }
        let ahead = reader.next_chunk()?.map(|chunk| (chunk, 0));
        Ok(Some(Self { reader, columns, ahead, rows_given: 0 }))
    }

    /// The next part, or `None` at the end.
    pub fn next_part(&mut self) -> Result<Option<Table>> {
        let Some((mut rows, start)) = self.ahead.take() else { return Ok(None) };
        while self.ahead.is_none()
            && let Some(next) = self.reader.next_chunk()?
        {
            let (last, ids) = (rows.columns[0].integers.last(), &next.columns[0].integers);
            let own = ids.iter().take_while(|&id| Some(id) == last).count();
            rows.append(&next, own);
            self.ahead = (own < ids.len()).then_some((next, own));
        }
        let part = Table::of_chunk(&self.reader, self.columns, rows, start, self.rows_given);
        self.rows_given += part.len();
        Ok(Some(part))
    }
}
