//! The events of many files, as one stream in order.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use hitcube_core::events::Events;
use rayon::prelude::*;

use super::Record;
use crate::error::{Error, Result, Scope};

/// The files that are opened side by side.
const FILES_AHEAD: usize = 32;

pub(crate) type EventsOfFile<Extra> = Box<dyn Iterator<Item = Result<Record<Extra>>> + Send>;

type Open<Extra> = dyn Fn(&Path) -> Result<EventsOfFile<Extra>> + Send + Sync;

/// An event that was left out.
#[derive(Debug, Clone)]
pub struct Skipped {
    /// Its position in the input.
    pub event: usize,
    /// Its number in a table.
    pub event_id: Option<i64>,
    /// What is wrong with it.
    pub error: Error,
}

/// Reads events in the order of their files. It holds only a few files' events at a time.
pub struct Reader<Extra> {
    files: Vec<PathBuf>,
    open: Box<Open<Extra>>,
    files_opened: usize,
    opened: VecDeque<Result<EventsOfFile<Extra>>>,
    events_read: usize,
    /// The bad events so far, unless such are errors.
    skipped: Option<Vec<Skipped>>,
}

impl<Extra: 'static> Reader<Extra> {
    pub(crate) fn over(
        files: Vec<PathBuf>,
        open: impl Fn(&Path) -> Result<EventsOfFile<Extra>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            files,
            open: Box::new(open),
            files_opened: 0,
            opened: VecDeque::new(),
            events_read: 0,
            skipped: None,
        }
    }

    /// A reader of `events` that are in no file.
    pub(crate) fn of_events(events: EventsOfFile<Extra>) -> Self {
        let none = Self::over(Vec::new(), |_| Ok(Box::new(std::iter::from_fn(|| None))));
        Self { opened: VecDeque::from([Ok(events)]), ..none }
    }

    /// Makes an empty event stand for each bad one, so that the others keep their positions.
    pub fn skip_bad_events(&mut self) {
        self.skipped = Some(Vec::new());
    }

    /// The events that have been left out.
    pub fn skipped(&self) -> &[Skipped] {
        self.skipped.as_deref().unwrap_or_default()
    }

    /// Whether `error` spoils only one event of what may be several.
    pub fn could_skip(&self, error: &Error) -> bool {
        matches!(error.scope, Scope::Event(id) if id.is_some() || self.files.len() > 1)
    }

    /// All files, in the order in which they are read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The number of files that have been read to their end.
    pub fn files_done(&self) -> usize {
        self.files_opened.saturating_sub(self.opened.len())
    }

    /// The hits of all events that are left, unchecked.
    pub fn read_all(mut self) -> Result<Events>
    where
        Extra: Default,
    {
        let mut events = Events::new();
        while let Some(record) = self.next_checked(|_| Ok(()))? {
            events.push(record.hits.event());
        }
        Ok(events)
    }

    /// The next event, which must pass `check`.
    pub(crate) fn next_checked(
        &mut self,
        check: impl FnOnce(&mut Record<Extra>) -> Result<()>,
    ) -> Result<Option<Record<Extra>>>
    where
        Extra: Default,
    {
        let checked = |mut record: Record<Extra>| match check(&mut record) {
            Ok(()) => Ok(record),
            Err(error) => Err(error.of_event(record.id)),
        };
        let Some(next) = self.next() else { return self.refuse_if_all_are_bad().map(|()| None) };
        let event = self.events_read;
        self.events_read += 1;
        let locate = |error: Error| match error.scope {
            Scope::Event(_) => error.in_event(event),
            Scope::All => error,
        };
        match (next.and_then(checked).map_err(locate), &mut self.skipped) {
            (Err(error @ Error { scope: Scope::Event(event_id), .. }), Some(skipped)) => {
                skipped.push(Skipped { event, event_id, error });
                Ok(Some(Record { id: event_id, position: event, ..Record::default() }))
            }
            (outcome, _) => outcome.map(|record| Some(Record { position: event, ..record })),
        }
    }

    fn refuse_if_all_are_bad(&mut self) -> Result<()> {
        let all = self.skipped.take_if(|skipped| skipped.len() == self.events_read);
        let Some(first) = all.into_iter().flatten().next() else { return Ok(()) };
        let mut error = first.error.with_hint("every event is bad");
        error.scope = Scope::All;
        Err(error)
    }

    fn next_event(&mut self) -> Result<Option<Record<Extra>>> {
        loop {
            if self.opened.is_empty() {
                let (ahead, open) =
                    (self.files[self.files_opened..].par_iter().take(FILES_AHEAD), &self.open);
                self.opened = ahead
                    .map(|path| tracing::info_span!("read_file").in_scope(|| open(path)))
                    .map(|opened| opened.map_err(|error| error.of_event(None)))
                    .collect();
                self.files_opened += self.opened.len();
            }
            let Some(mut events) = self.opened.pop_front().transpose()? else { return Ok(None) };
            if let Some(record) = events.next() {
                self.opened.push_front(Ok(events));
                return record.map(Some);
            }
        }
    }
}

impl<Extra: 'static> Iterator for Reader<Extra> {
    type Item = Result<Record<Extra>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}
