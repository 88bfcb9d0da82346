//! Which of a table's columns a stage reads, for a table whose cells are not in host memory.

use std::path::Path;

use super::{Column, header};
use crate::error::{InFile, Result};

/// The position of each column that a stage reads and a table has.
pub struct Roles(Vec<(&'static str, usize)>);

impl Roles {
    /// Finds `columns` among the `names` of the table that messages call `table`.
    pub(crate) fn find(table: &str, names: &[String], columns: &[Column]) -> Result<Self> {
        let positions = header::locate(names, columns).in_file(Path::new(table))?;
        let found = columns.iter().zip(positions).filter_map(|(it, at)| Some((it.label(), at?)));
        Ok(Self(found.collect()))
    }

    /// That of the column whose usual name is `role`.
    pub fn position(&self, role: &str) -> Option<usize> {
        self.0.iter().find(|(own, _)| *own == role).map(|&(_, position)| position)
    }
}
