//! Cuts a stream of events into chunks of one detector each.

use hitcube_stages::triplets::{Detector, Events, Method};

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
    held_back: Option<(EventRecord, Option<Detector>)>,
    /// The detector of an event whose file describes none, or if it is the user's, of all.
    usual: Detector,
    is_chosen: bool,
    method: Method,
}

impl Chunks {
    /// `chosen` is the user's detector, which wins over one that a file describes.
    pub fn new(reader: EventReader, chosen: Option<Detector>, method: Method) -> Self {
        let (is_chosen, usual) = (chosen.is_some(), chosen.unwrap_or_else(Detector::velo));
        Self { reader, held_back: None, usual, is_chosen, method }
    }

    /// The next event, with its file's detector if that counts.
    fn next_event(&mut self) -> Result<Option<(EventRecord, Option<Detector>)>> {
        if self.held_back.is_some() {
            return Ok(self.held_back.take());
        }
        let mut stored = None;
        let record = self.reader.next_checked(|record| {
            stored = if self.is_chosen { None } else { record.detector()? };
            record.check(stored.as_ref().unwrap_or(&self.usual), self.method)
        })?;
        Ok(record.map(|record| (record, stored)))
    }

    /// The next events, with about `hits` hits in all.
    pub fn next(&mut self, hits: usize) -> Result<Option<Chunk>> {
        let (mut chunk, mut weight) = (None::<Chunk>, 0);
        while weight < hits {
            let Some((record, stored)) = self.next_event()? else { break };
            let detector = stored.as_ref().unwrap_or(&self.usual);
            let chunk = chunk.get_or_insert_with(|| Chunk {
                detector: detector.clone(),
                events: Events::new(),
                records: Vec::new(),
            });
            if chunk.detector != *detector {
                self.held_back = Some((record, stored));
                break;
            }
            weight += record.hits.event().len().max(LEAST_HITS);
            chunk.events.push(record.hits.event());
            chunk.records.push(record);
        }
        Ok(chunk)
    }
}
