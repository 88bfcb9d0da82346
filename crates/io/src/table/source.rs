//! Where a table is.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::parquet_in::IN_MEMORY_LIMIT_MIB;
use super::{Frame, TableReader, Wanted};
use crate::error::{InFile, Result};
use crate::format::Format;
use crate::input::{Input, is_ordinary_file};

/// The start of a text that is sure to hold its header.
const START_BYTES: u64 = 2 << 20;

/// Where a table is.
#[derive(Debug, Clone)]
pub enum TableSource {
    /// In a file.
    File(PathBuf),
    /// In memory.
    Frame(Frame),
    /// In a pipe, whose start has been read.
    Piped(Piped),
}

/// A pipe whose start can be read many times, and the rest once.
#[derive(Clone)]
pub struct Piped {
    path: PathBuf,
    start: Bytes,
    rest: Arc<Mutex<Option<Box<dyn Read + Send>>>>,
}

impl std::fmt::Debug for Piped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl Piped {
    pub(super) fn open(self) -> Result<Input> {
        let rest = self.rest.lock().ok().and_then(|mut rest| rest.take());
        let rest = rest.unwrap_or_else(|| Box::new(io::empty()));
        Input::over(&self.path, Cursor::new(self.start).chain(rest))
    }
}

impl TableSource {
    /// Its path, or its name.
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Piped(Piped { path, .. }) => path,
            Self::Frame(frame) => frame.path(),
        }
    }

    /// Its path, if it is a file.
    pub fn into_file(self) -> Option<PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// The same table, in a form that [`Self::has`] can look at even if it is a pipe.
    pub(crate) fn rereadable(self) -> Result<Self> {
        let path = match self {
            Self::File(path) if !is_ordinary_file(&path) => path,
            other => return Ok(other),
        };
        let (format, input) = Input::open(&path)?.identify()?;
        let (start, rest) = if format == Format::Parquet {
            (input.read_all(IN_MEMORY_LIMIT_MIB)?, None)
        } else {
            let (mut start, mut rest) = (Vec::new(), input.into_reader());
            (&mut rest).take(START_BYTES).read_to_end(&mut start).in_file(&path)?;
            (start, Some(Box::new(rest) as _))
        };
        Ok(Self::Piped(Piped { path, start: start.into(), rest: Arc::new(Mutex::new(rest)) }))
    }

    /// Whether it has the `wanted` columns, and can still be read afterwards.
    pub(crate) fn has(&self, wanted: &Wanted) -> bool {
        let copy = match self {
            Self::File(path) if !is_ordinary_file(path) => return false,
            Self::Piped(piped) => Self::Piped(Piped { rest: Arc::default(), ..piped.clone() }),
            other => other.clone(),
        };
        TableReader::open(copy, &wanted.quiet()).is_ok()
    }
}

impl<P: AsRef<Path>> From<P> for TableSource {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}
