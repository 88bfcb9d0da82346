//! The bytes of a binary file, in memory or still on disk.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use super::Content;
use super::lines::is_padding;

pub(super) const GOES_ON: &str =
    "the file goes on after all that its header describes; is a count too small?";

/// The most bytes of a header.
const HEAD_BYTES: usize = 1 << 20;

/// The pieces of a file whose rows are equally long.
pub(super) type Plain = Box<dyn Iterator<Item = Result<Content, String>> + Send>;

pub(super) enum Stored {
    Held(Vec<u8>),
    /// With its length.
    OnDisk(File, usize),
}

impl Stored {
    pub fn len(&self) -> usize {
        match self {
            Self::Held(bytes) => bytes.len(),
            Self::OnDisk(_, len) => *len,
        }
    }

    /// The `size` bytes from `at`, if they can be read.
    pub fn get(&self, at: usize, size: usize) -> Option<Cow<'_, [u8]>> {
        let end = at.checked_add(size).filter(|&end| end <= self.len())?;
        match self {
            Self::Held(bytes) => Some(bytes[at..end].into()),
            Self::OnDisk(file, _) => {
                let (mut file, mut bytes) = (file, vec![0; size]);
                file.seek(SeekFrom::Start(at as u64))
                    .and_then(|_| file.read_exact(&mut bytes))
                    .ok()?;
                Some(bytes.into())
            }
        }
    }

    /// The first bytes.
    pub fn head(&self) -> Result<Cow<'_, [u8]>, &'static str> {
        self.get(0, self.len().min(HEAD_BYTES)).ok_or("the file is truncated within its header")
    }

    /// Refuses more than padding from `end` on.
    pub fn expect_end(&self, end: usize) -> Result<(), &'static str> {
        let is_blank = |at: usize| {
            self.get(at, HEAD_BYTES.min(self.len() - at)).is_some_and(|it| is_padding(&it))
        };
        (end..self.len()).step_by(HEAD_BYTES).all(is_blank).then_some(()).ok_or(GOES_ON)
    }

    /// The `count` rows of `size` bytes from `start`, `most_rows` at a time, and at least once.
    pub fn rows(
        mut self,
        start: usize,
        count: usize,
        size: usize,
        most_rows: usize,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>, String>> + Send, String> {
        let held = (self.len() - start) / size;
        if held < count {
            return Err(format!(
                "the file is truncated: the header claims {count} points, and it holds {held}"
            ));
        }
        Ok((0..count.max(1)).step_by(most_rows).map(move |first| match &mut self {
            // All at once need no copy.
            Self::Held(bytes) if count <= most_rows => {
                bytes.truncate(start + count * size);
                bytes.drain(..start);
                Ok(std::mem::take(bytes))
            }
            file => {
                let bytes = file.get(start + first * size, (count - first).min(most_rows) * size);
                Ok(bytes
                    .ok_or_else(|| {
                        format!("the points from {first} on cannot be read; has the file shrunk?")
                    })?
                    .into_owned())
            }
        }))
    }
}
