//! Errors that name a file.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A result whose error names a file.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a file, and where in it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct Error {
    path: PathBuf,
    reason: String,
    pub(crate) scope: Scope,
}

/// How much of the input an error spoils.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    /// One event, with its number if a table gives it one.
    Event(Option<i64>),
}

impl Error {
    /// An error about the file at `path`.
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string(), scope: Scope::All }
    }

    pub(crate) fn of_event(self, id: Option<i64>) -> Self {
        let name = id.map(|id| format!(" (event {id})")).unwrap_or_default();
        Self { reason: self.reason + &name, scope: Scope::Event(id), ..self }
    }

    pub(crate) fn with_hint(self, hint: &str) -> Self {
        Self { reason: format!("{}; {hint}", self.reason), ..self }
    }
}

/// Adds the file's name to another error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|reason| Error::new(path, reason))
    }
}
