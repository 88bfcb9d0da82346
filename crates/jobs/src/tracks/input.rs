//! The stage's input, cut into chunks. A tracker without places is surveyed on the first events.

use std::collections::{HashMap, VecDeque};

use hitcube_io::table::Frame;
use hitcube_io::tracks::{Description, EventReader, EventRecord, Layers};
use hitcube_stages::doublets::Geometry;
use hitcube_stages::tracks::{Field, Measurements, Tracker};

use super::StageJob;
use crate::events::{HITS, after_read};
use crate::{Context, Data, Lookup, Pace, Result, Source, Workers};

/// The hits of a chunk for each of its threads.
const CHUNK_HITS: usize = 1 << 17;
/// The hits that a survey takes. It is the same on every device, and so are the layers' places.
const SURVEY_HITS: usize = 500_000;
/// An event counts for this many hits more, so that a run of empty ones ends a chunk.
const EVENT_WEIGHT: usize = 100;

/// Neighbouring events.
pub struct Chunk {
    /// The stage's input.
    pub hits: Measurements,
    /// The tracker that they are in.
    pub tracker: Tracker,
    pub(super) records: Vec<EventRecord>,
    /// The tracker's description, with the first chunk after a survey.
    pub(super) surveyed: Option<Description>,
}

/// An opened input.
pub struct Input {
    pub(super) reader: EventReader,
    description: Description,
    field: Option<Field>,
    tracker: Option<Tracker>,
    geometry: Option<Geometry>,
    /// The position of each layer's id.
    positions: HashMap<u32, u32>,
    /// Events that the survey has read.
    ahead: VecDeque<EventRecord>,
}

fn weight(record: &EventRecord) -> usize {
    record.hits.event().len() + EVENT_WEIGHT
}

impl Input {
    pub(super) fn open(job: &StageJob, input: Data, lookup: &Lookup) -> Result<Self> {
        let mut reader = match input {
            Data::Files(paths) => EventReader::new(&paths, job.reading(lookup))?,
            Data::Table(batch) => {
                EventReader::of_frame(Frame { name: HITS, batch }, job.reading(lookup))?
            }
            other => return Err(other.mismatch(HITS, "a table")),
        };
        if job.options.skip_bad_events {
            reader.skip_bad_events();
        }
        Ok(Self {
            reader,
            description: job.description.clone(),
            field: job.field.clone(),
            tracker: job.tracker.clone(),
            geometry: job.geometry.clone(),
            positions: job.description.ids().zip(0..).collect(),
            ahead: VecDeque::new(),
        })
    }

    /// The next events, with about `hits` hits in all.
    fn take(&mut self, hits: usize, context: &Context) -> Result<Vec<EventRecord>> {
        let layers = self
            .geometry
            .as_ref()
            .map_or(Layers::Ids(&self.positions, self.tracker.as_ref()), Layers::Stacked);
        let (mut records, mut taken) = (Vec::new(), 0);
        while taken < hits {
            let next = self
                .ahead
                .pop_front()
                .map_or_else(|| self.reader.next_event_in(&layers), |record| Ok(Some(record)));
            let Some(record) = after_read(next, &self.reader, context)? else { break };
            taken += weight(&record);
            records.push(record);
        }
        Ok(records)
    }
}

impl Source for Input {
    type Chunk = Chunk;

    fn pace(&self) -> Pace {
        Pace::Streamed
    }

    fn read(&mut self, workers: Workers, context: &Context) -> Result<Option<Chunk>> {
        let surveyed = self.tracker.is_none();
        let tracker = match self.tracker.clone() {
            Some(tracker) => tracker,
            None => {
                self.ahead = self.take(SURVEY_HITS, context)?.into();
                self.description.survey(self.ahead.iter().map(|record| record.hits.event()))?;
                self.tracker.insert(self.description.tracker(self.field.as_ref())?).clone()
            }
        };
        let records = self.take(CHUNK_HITS * workers.threads, context)?;
        let (hits, surveyed) =
            (EventRecord::join(&records, &tracker)?, surveyed.then(|| self.description.clone()));
        Ok((!records.is_empty()).then_some(Chunk { hits, tracker, records, surveyed }))
    }
}
