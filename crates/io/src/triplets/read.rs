//! The events of many files, as one stream in order.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::table::TableEvents;
use super::{EventRecord, binary, json};
use crate::error::{InFile, Result};
use crate::input::{Input, expand_folders, extension};

const EXTENSIONS: &[&str] = &["json", "dat", "csv", "tsv", "parquet"];
/// The limit on a file of one event, after decompression.
const EVENT_LIMIT_MIB: usize = 128;
/// The files that are opened and parsed side by side.
const FILES_AHEAD: usize = 32;

enum Opened {
    Event(Box<EventRecord>),
    Table(Box<TableEvents>),
}

/// Knows a file's format by its extension, or failing that by its first bytes.
fn open(path: &Path) -> Result<Opened> {
    let _span = tracing::info_span!("read_file").entered();
    let mut input = Input::open(path)?;
    let head = input.peek()?;
    let extension = extension(path).0;
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let record = if extension == "dat" || binary::looks_binary(head) {
        binary::parse(&input.read_all(EVENT_LIMIT_MIB)?)
    } else if extension == "json" || text.starts_with(b"{") {
        json::parse(&input.into_text().read_all(EVENT_LIMIT_MIB)?)
    } else {
        return Ok(Opened::Table(Box::new(TableEvents::new(input)?)));
    };
    Ok(Opened::Event(Box::new(EventRecord { path: path.to_owned(), ..record.in_file(path)? })))
}

/// Reads binary events, both kinds of JSON event, and tables. It holds only a few
/// files' events at a time.
pub struct EventReader {
    files: Vec<PathBuf>,
    files_opened: usize,
    opened: VecDeque<Result<Opened>>,
}

impl EventReader {
    /// A reader of the files in `paths`, and of those in its folders.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            files: expand_folders(paths, EXTENSIONS)?,
            files_opened: 0,
            opened: VecDeque::new(),
        })
    }

    /// All files, in the order in which they are read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The number of files that have been read to their end.
    pub fn files_done(&self) -> usize {
        self.files_opened - self.opened.len()
    }

    fn next_event(&mut self) -> Result<Option<EventRecord>> {
        loop {
            if self.opened.is_empty() {
                let ahead = self.files[self.files_opened..].par_iter().take(FILES_AHEAD);
                self.opened = ahead.map(|path| open(path)).collect();
                self.files_opened += self.opened.len();
            }
            match self.opened.pop_front().transpose()? {
                None => return Ok(None),
                Some(Opened::Event(record)) => return Ok(Some(*record)),
                Some(Opened::Table(mut table)) => {
                    if let Some(record) = table.next_event()? {
                        self.opened.push_front(Ok(Opened::Table(table)));
                        return Ok(Some(record));
                    }
                }
            }
        }
    }
}

impl Iterator for EventReader {
    type Item = Result<EventRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}
