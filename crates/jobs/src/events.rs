//! What the stages that take events of hits share: their chunks, and the skipping of bad events.

use hitcube_core::events::{Event, Events};
use hitcube_core::{Pooled, Stage};
use hitcube_io::Message;
use hitcube_io::events::{FrameEvents, HitIds, Names, Reader, Record, Skipped};
use hitcube_io::table::Frame;
use hitcube_truth::text::counted;
use serde_json::{Value, json};

use crate::error::skipping_would_help;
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
    /// Opens `input`. A table in memory is lent, if it `can_lend`, unless its truth is wanted or events may be skipped.
    pub fn new(
        input: Data,
        skips: bool,
        request: &Request,
        can_lend: impl FnOnce(&Frame) -> bool,
        of_files: impl FnOnce(&[std::path::PathBuf]) -> hitcube_io::Result<Reader<Extra>>,
        of_frame: impl FnOnce(Frame) -> hitcube_io::Result<Reader<Extra>>,
    ) -> Result<Self> {
        let mut reader = match input {
            Data::Files(paths) => of_files(&paths)?,
            Data::Table(batch) => match (Frame { name: HITS, batch }) {
                frame if !skips && !request.summarises && can_lend(&frame) => {
                    return Ok(Self::Lent(frame));
                }
                frame => of_frame(frame)?,
            },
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

    /// Runs `stage`, and if it `skips`, empties the events that the stage refuses. If it refuses a
    /// lent table, `check` finds the row to name.
    pub(crate) fn run<S: Stage<Input = Events>>(
        &mut self,
        stage: &Pooled<S>,
        skips: bool,
        context: &Context,
        check: impl Fn(Event<'_>, &dyn Fn(usize) -> String) -> hitcube_core::Result<()>,
    ) -> Result<S::Output>
    where
        Extra: Default + Sync,
    {
        loop {
            let cause = match context.run(stage, self.events(), |_, _| ())? {
                Ok(output) => return Ok(output),
                Err(cause) => cause,
            };
            match self {
                Self::Checked(events, records) => {
                    leave_out(records, cause, skips)?;
                    *events = Events::new();
                    records.iter().for_each(|record| events.push(record.hits.event()));
                }
                Self::Lent(frame) => {
                    frame.check(check)?;
                    let id = |event| frame.event_id(event).unwrap_or(event as i64);
                    let input = cause.event().map(|event| format!("{HITS}: event {}", id(event)));
                    return Err(Error::Stage { could_skip: input.is_some(), cause, input });
                }
            }
        }
    }
}

/// Empties the one of `records` that a stage refused, if it `skips`. Or else it gives the refusal,
/// with the file and the event as the user knows them.
pub(crate) fn leave_out<Extra: Default>(
    records: &mut [Record<Extra>],
    mut cause: hitcube_core::Error,
    skips: bool,
) -> Result<()> {
    let (several, position) = (records.len() > 1, cause.event());
    let refused =
        position.and_then(|it| records.get_mut(it)).filter(|it| !it.hits.event().is_empty());
    let Some(record) = refused else { return Err(cause.into()) };
    let mut input = record.path.display().to_string();
    let event = format!("event {}", record.id.unwrap_or(record.position as i64));
    cause = cause.in_event(record.position);
    let reason = match &mut cause {
        hitcube_core::Error::Input { place, .. } => {
            *place = event;
            cause.to_string()
        }
        _ => {
            input = format!("{input}: {event}");
            format!("{event}: {cause}")
        }
    };
    if !skips {
        let could_skip = several || record.id.is_some() || record.position > 0;
        return Err(Error::Stage { cause, input: Some(input), could_skip });
    }
    record.leave_out(hitcube_io::Error::new(&record.path, reason));
    Ok(())
}

/// Those of `records` that the stage refused.
pub(crate) fn refusals<Extra>(records: &[Record<Extra>]) -> impl Iterator<Item = Skipped> {
    records.iter().filter_map(|record| record.refusal.clone())
}

impl<Extra: Sync> Names for Chunk<Extra> {
    fn event_id(&self, event: usize) -> Option<i64> {
        match self {
            Self::Checked(_, records) => records.event_id(event),
            Self::Lent(frame) => frame.event_id(event),
        }
    }

    fn run(&self, event: usize) -> Option<i64> {
        match self {
            Self::Checked(_, records) => records.run(event),
            Self::Lent(frame) => frame.run(event),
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
        true => error.then(skipping_would_help()).into(),
        false => error.into(),
    })
}

/// Warns of the events that the reader and the stage left out. It gives the end of the summary's
/// first line, and the summary's list.
pub(crate) fn report_skipped(
    unread: &[Skipped],
    refused: &[Skipped],
    context: &Context,
) -> (String, Value) {
    let mut skipped: Vec<&Skipped> = unread.iter().chain(refused).collect();
    skipped.sort_by_key(|it| it.event);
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
    (remark, skipped.into_iter().map(entry).collect())
}
