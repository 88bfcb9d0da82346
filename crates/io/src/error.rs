//! Errors that name a file.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crate::Message;
use crate::input::is_standard_input;

/// A result whose error names a file.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a file, and where in it.
#[derive(Debug, Clone)]
pub struct Error {
    path: PathBuf,
    reason: Message,
    pub(crate) scope: Scope,
    /// As [`hitcube_core::Error::event`] and [`hitcube_core::Error::row`].
    event: Option<usize>,
    row: Option<usize>,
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
        let path = if is_standard_input(path) { Path::new("the standard input") } else { path };
        let (path, reason) = (path.to_owned(), Message::new(reason));
        Self { path, reason, scope: Scope::All, event: None, row: None }
    }

    /// The same with a reason that mentions options.
    pub(crate) fn worded(path: &Path, reason: Message) -> Self {
        Self::new(path, "").then(reason)
    }

    /// A stage's refusal of what the file at `path` holds. It keeps its event and its row.
    pub fn of_stage(path: &Path, cause: &hitcube_core::Error) -> Self {
        Self { event: cause.event(), row: cause.row(), ..Self::new(path, cause) }
    }

    /// Adds `text` to the reason.
    pub fn text(self, text: impl Display) -> Self {
        Self { reason: self.reason.text(text), ..self }
    }

    /// Adds `message` to the reason.
    pub fn then(self, message: Message) -> Self {
        Self { reason: self.reason.then(message), ..self }
    }

    /// Adds a mention of the option `name` to the reason.
    pub fn option(self, name: &'static str) -> Self {
        Self { reason: self.reason.option(name), ..self }
    }

    /// The file's name and the reason.
    pub fn message(&self) -> Message {
        Message::new(format_args!("{}: ", self.path.display())).then(self.reason.clone())
    }

    pub(crate) fn of_event(self, id: Option<i64>) -> Self {
        let name = id.map(|id| format!(" (event {id})")).unwrap_or_default();
        Self { scope: Scope::Event(id), ..self.text(name) }
    }

    pub(crate) fn in_event(self, position: usize) -> Self {
        Self { event: Some(position), ..self }
    }

    pub(crate) fn at_row(self, position: impl Into<Option<usize>>) -> Self {
        Self { row: position.into(), ..self }
    }

    pub(crate) fn with_hint(self, hint: &str) -> Self {
        self.text("; ").text(hint)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl std::error::Error for Error {}

/// The error as the library gives it to users: an input error whose place is the file.
pub fn as_input_error(error: Error) -> hitcube_core::Error {
    let Error { path, reason, event, row, .. } = error;
    let input = hitcube_core::Error::input(path.display().to_string(), reason.to_string());
    let input = event.into_iter().fold(input, hitcube_core::Error::in_event);
    row.into_iter().fold(input, hitcube_core::Error::at_row)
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
