//! The events of many files, as one stream in order.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Record;
use crate::error::Result;

/// The files that are opened side by side.
const FILES_AHEAD: usize = 32;

pub(crate) type EventsOfFile<Extra> = Box<dyn Iterator<Item = Result<Record<Extra>>> + Send>;

/// Reads events in the order of their files. It holds only a few files' events at a time.
pub struct Reader<Extra> {
    files: Vec<PathBuf>,
    open: fn(&Path) -> Result<EventsOfFile<Extra>>,
    files_opened: usize,
    opened: VecDeque<Result<EventsOfFile<Extra>>>,
}

impl<Extra> Reader<Extra> {
    pub(crate) fn over(
        files: Vec<PathBuf>,
        open: fn(&Path) -> Result<EventsOfFile<Extra>>,
    ) -> Self {
        Self { files, open, files_opened: 0, opened: VecDeque::new() }
    }

    /// All files, in the order in which they are read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The number of files that have been read to their end.
    pub fn files_done(&self) -> usize {
        self.files_opened - self.opened.len()
    }

    fn next_event(&mut self) -> Result<Option<Record<Extra>>> {
        loop {
            if self.opened.is_empty() {
                let (ahead, open) =
                    (self.files[self.files_opened..].par_iter().take(FILES_AHEAD), self.open);
                self.opened = ahead
                    .map(|path| tracing::info_span!("read_file").in_scope(|| open(path)))
                    .collect();
                self.files_opened += self.opened.len();
            }
            let Some(mut events) = self.opened.pop_front().transpose()? else { return Ok(None) };
            if let Some(record) = events.next().transpose()? {
                self.opened.push_front(Ok(events));
                return Ok(Some(record));
            }
        }
    }
}

impl<Extra> Iterator for Reader<Extra> {
    type Item = Result<Record<Extra>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}
