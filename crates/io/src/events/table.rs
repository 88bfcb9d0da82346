//! Events from a table with a row for each hit.

use std::collections::{HashMap, HashSet, VecDeque};

use hitcube::triplets::Event;
use hitcube_truth::Hits;

use super::Record;
use crate::error::{Error, InFile, Result};
use crate::input::Input;
use crate::table::{Chunk, Column, Rows, TableReader};

/// A table whose events keep their rows together this far is trusted to go on so, and
/// is streamed. Any other is read whole.
const ROWS_BEFORE_STREAMING: u64 = 1_000_000;
/// Bounds the memory that one event, or a table that cannot be streamed, takes.
const MAX_HELD_ROWS: u64 = 20_000_000;

/// Each hit's particle and that particle's transverse momentum, where the table has them.
#[derive(Debug, Default)]
pub(crate) struct Owners {
    pub particles: Vec<i64>,
    pub pt: Vec<f64>,
}

#[derive(Default)]
struct Held {
    hits: Hits,
    hit_ids: Vec<i64>,
    owners: Owners,
    places: Vec<u64>,
}

/// A table's events, in the order of their first rows.
pub(crate) struct TableEvents {
    table: TableReader,
    sensor_name: &'static str,
    /// The events not yet handed over, by their numbers.
    held: HashMap<i64, Held>,
    order: VecDeque<i64>,
    handed_over: HashSet<i64>,
    rows_read: u64,
    rows_held: u64,
    has_ids: bool,
    interleaved: bool,
    ended: bool,
}

impl TableEvents {
    /// `columns` are the event, the sensor, x, y, z, the hit's id, its particle, and perhaps
    /// that one's pT. A table without events is one event.
    pub fn new(input: Input, columns: &'static [Column]) -> Result<Self> {
        let table = TableReader::new(input, columns)?;
        let lone_event = (!table.has(0)).then_some(0);
        Ok(Self {
            table,
            sensor_name: columns[1].name(),
            held: lone_event.iter().map(|&id| (id, Held::default())).collect(),
            order: lone_event.into_iter().collect(),
            handed_over: HashSet::new(),
            rows_read: 0,
            rows_held: 0,
            has_ids: false,
            interleaved: false,
            ended: false,
        })
    }

    fn next_event(&mut self) -> Result<Option<Record<Owners>>> {
        while !self.ended
            && (self.interleaved || self.rows_read < ROWS_BEFORE_STREAMING || self.order.len() < 2)
        {
            match self.table.next_chunk()? {
                Some(chunk) => self.hold(&chunk).map_err(|(row, reason)| {
                    Error::new(
                        self.table.path(),
                        format!("{} {}: {reason}", self.table.place_word(), chunk.places[row]),
                    )
                })?,
                None => self.ended = true,
            }
        }
        let Some((id, rows)) = self.order.pop_front().and_then(|id| self.held.remove_entry(&id))
        else {
            return Ok(None);
        };
        self.handed_over.insert(id);
        self.rows_held -= rows.places.len() as u64;
        let record = Record {
            path: self.table.path().to_owned(),
            id: self.table.has(0).then_some(id),
            hits: rows.hits,
            hit_ids: Some(rows.hit_ids),
            extra: rows.owners,
            places: Some((self.table.place_word(), rows.places)),
        };
        if self.has_ids {
            record.positions_by_id().in_file(&record.path)?;
        }
        Ok(Some(record))
    }

    /// Adds the rows of `chunk` to their events, or gives a faulty row and why.
    fn hold(&mut self, chunk: &Chunk) -> std::result::Result<(), (usize, String)> {
        let [event, sensor, x, y, z, hit_id, particle_id] =
            std::array::from_fn(|column| &chunk.columns[column]);
        self.has_ids = !hit_id.integers.is_empty();
        let mut start = 0;
        let zeros = vec![0; chunk.places.len() - event.integers.len()];
        for run in event.integers.chunk_by(i64::eq).chain(zeros.chunk_by(i64::eq)) {
            let id = run[0];
            if self.handed_over.contains(&id) {
                return Err((
                    start,
                    format!(
                        "event {id} goes on long after its other rows; sort the table by event"
                    ),
                ));
            }
            if !self.held.contains_key(&id) {
                self.order.push_back(id);
            }
            self.interleaved |= self.order.back() != Some(&id);
            let rows = self.held.entry(id).or_default();
            for row in start..start + run.len() {
                let sensor = sensor.integers[row];
                let sensor = u32::try_from(sensor).map_err(|_| {
                    (
                        row,
                        format!(
                            "`{}` is {sensor}, and must be from 0 to {}",
                            self.sensor_name,
                            u32::MAX
                        ),
                    )
                })?;
                rows.hits.push(sensor, [x, y, z].map(|axis| axis.floats[row] as f32));
                rows.hit_ids.push(
                    hit_id.integers.get(row).copied().unwrap_or(self.rows_read as i64 + row as i64),
                );
                rows.owners.particles.extend(particle_id.integers.get(row));
                rows.owners.pt.extend(chunk.columns.get(7).and_then(|pt| pt.floats.get(row)));
                rows.places.push(chunk.places[row]);
            }
            start += run.len();
        }
        self.rows_read += start as u64;
        self.rows_held += start as u64;
        if self.rows_held > MAX_HELD_ROWS {
            let what =
                if self.interleaved { "a table that is not sorted by event" } else { "one event" };
            return Err((start - 1, format!("{what} may have at most {MAX_HELD_ROWS} rows")));
        }
        Ok(())
    }
}

impl Iterator for TableEvents {
    type Item = Result<Record<Owners>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}

/// The hits of the event `number` as rows, with their sensors under the name `sensor`.
pub(crate) fn event_rows(number: i64, sensor: &str, event: Event<'_>) -> Rows {
    let mut rows = Rows::default();
    rows.integers("event", std::iter::repeat_n(number, event.len()));
    rows.integers(sensor, event.sensor().iter().map(|&id| id.into()));
    for (name, axis) in [("x", event.x()), ("y", event.y()), ("z", event.z())] {
        rows.floats(name, axis.iter().copied());
    }
    rows
}
