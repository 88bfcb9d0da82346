//! Cuts a stream of events into chunks, checked against their geometry.

use hitcube_stages::doublets::{Events, Geometry};

use super::{EventReader, EventRecord};
use crate::error::Result;

/// The hits of a chunk for each device. Reading sets the pace, so more would only take memory.
pub const CHUNK_HITS: usize = 1 << 19;
/// An event counts for this many hits more, so that a run of empty ones ends a chunk.
const EVENT_WEIGHT: usize = 64;

/// Events that are checked as they are read.
pub struct Chunks {
    /// Where they come from.
    pub reader: EventReader,
    /// What they are checked against.
    pub geometry: Geometry,
    /// Whether that is the simulator's, for want of the user's own.
    pub is_built_in: bool,
}

impl Chunks {
    /// The next events, with about `hits` hits in all.
    pub fn next(&mut self, hits: usize) -> Result<Option<(Vec<EventRecord>, Events)>> {
        let (mut records, mut events) = (Vec::new(), Events::new());
        while events.hit_count() + events.len() * EVENT_WEIGHT < hits {
            let check = |record: &mut EventRecord| {
                record.check(&self.geometry).map_err(|error| {
                    let is_foreign = record
                        .hits
                        .event()
                        .sensor()
                        .iter()
                        .any(|&id| self.geometry.find(id).is_none());
                    if self.is_built_in && is_foreign {
                        error.with_hint("name your detector's with ").option("geometry")
                    } else {
                        error
                    }
                })
            };
            let Some(record) = self.reader.next_checked(check)? else { break };
            events.push(record.hits.event());
            records.push(record);
        }
        Ok((!records.is_empty()).then_some((records, events)))
    }
}
