//! Which of a table's columns a stage reads, for a table whose cells are not in host memory.

use std::path::Path;

use super::Wanted;
use crate::error::{Error, Result};

/// The position of each column that a stage reads and a table has.
pub struct Roles(Vec<(&'static str, usize)>);

impl Roles {
    /// Finds the `wanted` columns among the `names` of the table that messages call `table`.
    pub(crate) fn find(table: &str, names: &[String], wanted: &Wanted) -> Result<Self> {
        let path = Path::new(table);
        let positions = wanted.locate(path, names).map_err(|it| Error::worded(path, it))?;
        let both = wanted.columns.iter().zip(positions);
        Ok(Self(both.filter_map(|(column, at)| Some((column.role(), at?))).collect()))
    }

    /// That of the column that serves `role`.
    pub fn position(&self, role: &str) -> Option<usize> {
        self.0.iter().find(|(own, _)| *own == role).map(|&(_, position)| position)
    }
}
