//! Cuts a stream of events into chunks of one detector each.

use std::borrow::Cow;

use hitcube::triplets::{Detector, Events, Method};

use super::{EventReader, EventRecord};
use crate::error::Result;

/// A chunk's hits for each thread that works on it.
pub const HITS_PER_THREAD: usize = 1 << 18;
/// What an event counts for at least, so that a run of empty ones ends a chunk too.
const LEAST_HITS: usize = 64;

/// Neighbouring events that have been checked against their detector.
pub struct Chunk {
    /// Their detector.
    pub detector: Detector,
    /// Their hits.
    pub events: Events,
    /// All that their files say of them.
    pub records: Vec<EventRecord>,
}

/// Events that are checked as they are read.
pub struct Chunks {
    /// Where they come from.
    pub reader: EventReader,
    /// The event that ended the last chunk by having another detector.
    held_back: Option<EventRecord>,
    chosen: Option<Detector>,
    velo: Detector,
    method: Method,
}

fn detector_of<'a>(
    record: &EventRecord,
    chosen: Option<&'a Detector>,
    usual: &'a Detector,
) -> Result<Cow<'a, Detector>> {
    let stored = if chosen.is_none() { record.detector()? } else { None };
    Ok(stored.map_or(Cow::Borrowed(chosen.unwrap_or(usual)), Cow::Owned))
}

impl Chunks {
    /// `chosen` is the user's detector, which wins over one that a file describes.
    pub fn new(reader: EventReader, chosen: Option<Detector>, method: Method) -> Self {
        Self { reader, held_back: None, chosen, velo: Detector::velo(), method }
    }

    /// The next events, with about `hits` hits in all.
    pub fn next(&mut self, hits: usize) -> Result<Option<Chunk>> {
        let (mut chunk, mut weight) = (None::<Chunk>, 0);
        while weight < hits {
            let (chosen, velo, method) = (self.chosen.as_ref(), &self.velo, self.method);
            let check =
                |record: &EventRecord| record.check(&*detector_of(record, chosen, velo)?, method);
            let next = match self.held_back.take() {
                None => self.reader.next_checked(check)?,
                held_back => held_back,
            };
            let Some(record) = next else { break };
            let detector = &*detector_of(&record, chosen, velo)?;
            let chunk = chunk.get_or_insert_with(|| Chunk {
                detector: detector.clone(),
                events: Events::new(),
                records: Vec::new(),
            });
            if chunk.detector != *detector {
                self.held_back = Some(record);
                break;
            }
            weight += record.hits.event().len().max(LEAST_HITS);
            chunk.events.push(record.hits.event());
            chunk.records.push(record);
        }
        Ok(chunk)
    }
}
