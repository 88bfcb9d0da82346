//! What the stages that take events of hits share: their chunks, and the skipping of bad events.

use hitcube_core::events::{Event, Events};
use hitcube_core::{Pooled, Stage};
use hitcube_io::Message;
use hitcube_io::events::{FrameEvents, HitIds, Names, Reader, Record, Skipped};
use hitcube_io::table::Frame;
use hitcube_truth::text::counted;
use serde_json::{Value, json};

use crate::{Context, Data, Error, Request, Result};

/// What messages call a table of hits in memory.
pub(crate) const HITS: &str = "the hits";
/// The skipped events that get a warning each.
const MOST_NAMED: usize = 20;

/// An opened input of events.
pub(crate) enum Opened<Extra> {
    /// Each event is copied with its truth, and checked on its own.
    Checked(Reader<Extra>),
    /// The columns stay in the caller's table.
    Lent(Frame),
}

impl<Extra: 'static> Opened<Extra> {
    /// Opens `input`. A table in memory is lent, unless its truth is wanted or events may be skipped.
    pub fn new(
        input: Data,
        skips: bool,
        request: &Request,
        of_files: fn(&[std::path::PathBuf]) -> hitcube_io::Result<Reader<Extra>>,
        of_frame: fn(Frame) -> hitcube_io::Result<Reader<Extra>>,
    ) -> Result<Self> {
        let mut reader = match input {
            Data::Files(paths) => of_files(&paths)?,
            Data::Table(batch) if skips || request.summarises => {
                of_frame(Frame { name: HITS, batch })?
            }
            Data::Table(batch) => return Ok(Self::Lent(Frame { name: HITS, batch })),
            other => return Err(other.mismatch(HITS, "a table")),
        };
        if skips {
            reader.skip_bad_events();
        }
        Ok(Self::Checked(reader))
    }
}

/// Neighbouring events.
pub enum Chunk<Extra> {
    /// With all that their files say of each.
    Checked(Events, Vec<Record<Extra>>),
    /// In the caller's table, and not checked yet.
    Lent(FrameEvents),
}

impl<Extra> Chunk<Extra> {
    /// The stage's input.
    pub fn events(&self) -> &Events {
        match self {
            Self::Checked(events, _) => events,
            Self::Lent(frame) => &frame.events,
        }
    }

    /// What the files say of each event. A lent table says nothing.
    pub(crate) fn records(&self) -> &[Record<Extra>] {
        if let Self::Checked(_, records) = self { records } else { &[] }
    }

    /// Runs `stage`. If it refuses a lent table, `check` finds the row to name.
    pub(crate) fn run<S: Stage<Input = Events>>(
        &self,
        stage: &Pooled<S>,
        check: impl Fn(Event<'_>, &dyn Fn(usize) -> String) -> hitcube_core::Result<()>,
    ) -> Result<S::Output> {
        stage.run(self.events()).map_err(|cause| match self {
            Self::Checked(_, records) => {
                Error::on_input(format!("in the events from {}", records[0].path.display()), cause)
            }
            Self::Lent(frame) => frame.check(check).map_or_else(Error::from, |()| cause.into()),
        })
    }
}

impl<Extra: Sync> Names for Chunk<Extra> {
    fn event_id(&self, event: usize) -> Option<i64> {
        match self {
            Self::Checked(_, records) => records.event_id(event),
            Self::Lent(frame) => frame.event_id(event),
        }
    }

    fn hit_ids(&self, event: usize) -> HitIds<'_> {
        match self {
            Self::Checked(_, records) => records.hit_ids(event),
            Self::Lent(frame) => frame.hit_ids(event),
        }
    }
}

/// Reports the progress of `reader`, and adds to an error in `read` whether skipping would help.
pub(crate) fn after_read<T, Extra: 'static>(
    read: hitcube_io::Result<T>,
    reader: &Reader<Extra>,
    context: &Context,
) -> Result<T> {
    context.observer.progress(reader.files_done(), reader.files().len(), "files");
    read.map_err(|error| match reader.could_skip(&error) {
        true => {
            error.text("; ").option("skip_bad_events").text(" would leave this event out").into()
        }
        false => error.into(),
    })
}

/// Warns of `skipped`. It gives the end of the summary's first line, and the summary's list.
pub(crate) fn report_skipped(skipped: &[Skipped], context: &Context) -> (String, Value) {
    let named = skipped.iter().take(MOST_NAMED);
    context.warn(named.map(|it| Message::new("skipped ").then(it.error.message())));
    let count = counted(skipped.len(), "event");
    context.warn((skipped.len() > MOST_NAMED).then(|| {
        Message::new(format!("skipped {count} in all; ")).option("summary").text(" lists them")
    }));
    let entry = |it: &Skipped| {
        let reason = it.error.message().worded(context.request.wording);
        json!({ "event": it.event, "event_id": it.event_id.unwrap_or(it.event as i64), "reason": reason })
    };
    let remark = if skipped.is_empty() { String::new() } else { format!("; {count} skipped") };
    (remark, skipped.iter().map(entry).collect())
}
