//! Events from a table with a row for each hit.

use std::collections::{HashMap, VecDeque};

use hitcube_stages::triplets::Event;
use hitcube_truth::Hits;

use super::{Record, particle_of};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::table::{Chunk, Column, Rows, TableReader, TableSource};

/// A table whose events keep their rows together this far is trusted to go on so, and
/// is streamed. Any other is read whole.
const ROWS_BEFORE_STREAMING: u64 = 1_000_000;
/// These bound the memory that one event takes, and a table that cannot be streamed.
const MAX_EVENT_ROWS: u64 = 4_000_000;
const MAX_UNSORTED_ROWS: u64 = 20_000_000;

/// Each hit's particle, and its further columns of floats. Those that the table lacks are empty.
#[derive(Debug, Default)]
pub(crate) struct Owners {
    pub particles: Vec<i64>,
    pub floats: Vec<Vec<f64>>,
}

#[derive(Default)]
struct Held {
    hits: Hits,
    hit_ids: Vec<i64>,
    owners: Owners,
    places: Vec<u64>,
    /// The position in the event of its first wrong row, and the reason. No more rows are kept.
    fault: Option<(usize, String)>,
}

fn event_too_long() -> String {
    format!("one event may have at most {MAX_EVENT_ROWS} rows")
}

/// A table's events, in the order of their first rows.
pub(crate) struct TableEvents {
    table: TableReader,
    sensor_name: &'static str,
    /// The events not yet handed over, by their numbers.
    held: HashMap<i64, Held>,
    order: VecDeque<i64>,
    /// The others, and whether each was bad.
    handed_over: HashMap<i64, bool>,
    rows_read: u64,
    has_ids: bool,
    interleaved: bool,
    ended: bool,
}

impl TableEvents {
    /// `columns` are the event, the sensor, x, y, z, the hit's id, the two of its particle, and
    /// any further floats. A table without events is one event.
    pub fn new(input: Input, columns: &'static [Column]) -> Result<Self> {
        Self::over(TableReader::new(input, columns)?, columns)
    }

    /// The same for a table that may be in memory.
    pub fn open(source: TableSource, columns: &'static [Column]) -> Result<Self> {
        Self::over(TableReader::open(source, columns)?, columns)
    }

    fn over(mut table: TableReader, columns: &'static [Column]) -> Result<Self> {
        table.note_faults();
        let lone_event = (!table.has(0)).then_some(0);
        if lone_event.is_some() && table.is_longer_than(MAX_EVENT_ROWS) {
            return Err(Error::new(table.path(), event_too_long()));
        }
        Ok(Self {
            table,
            sensor_name: columns[1].name(),
            held: lone_event.iter().map(|&id| (id, Held::default())).collect(),
            order: lone_event.into_iter().collect(),
            handed_over: HashMap::new(),
            rows_read: 0,
            has_ids: false,
            interleaved: false,
            ended: false,
        })
    }

    /// Whether the first event that is held can get no more rows, or has a fault already.
    fn is_first_ready(&self) -> bool {
        let is_streaming = !self.interleaved && self.rows_read >= ROWS_BEFORE_STREAMING;
        let is_faulty = |id| self.held[id].fault.is_some();
        self.ended
            || is_streaming && self.order.len() > 1
            || self.order.front().is_some_and(is_faulty)
    }

    fn next_event(&mut self) -> Result<Option<Record<Owners>>> {
        while !self.is_first_ready() {
            if let Err(error) = self.read_on() {
                (self.ended, self.order) = (true, VecDeque::new());
                return Err(if self.table.has(0) { error } else { error.of_event(None) });
            }
        }
        let Some((id, rows)) = self.order.pop_front().and_then(|id| self.held.remove_entry(&id))
        else {
            return Ok(None);
        };
        self.handed_over.insert(id, rows.fault.is_some());
        self.ended |= !self.table.has(0);
        let record = Record {
            path: self.table.path().to_owned(),
            id: self.table.has(0).then_some(id),
            hits: rows.hits,
            hit_ids: Some(rows.hit_ids),
            extra: rows.owners,
            places: Some((self.table.place_word(), rows.places)),
            ..Record::default()
        };
        let equal_ids = || self.has_ids.then(|| record.positions_by_id().err()).flatten();
        match rows.fault.or_else(equal_ids) {
            Some((row, reason)) => {
                Err(Error::new(&record.path, reason).at_row(row).of_event(record.id))
            }
            None => Ok(Some(record)),
        }
    }

    fn read_on(&mut self) -> Result<()> {
        let Some(chunk) = self.table.next_chunk()? else {
            self.ended = true;
            return Ok(());
        };
        let was_interleaved = self.interleaved;
        self.hold(&chunk).map_err(|reason| Error::new(self.table.path(), reason))?;
        let is_too_long = || !was_interleaved && self.table.is_longer_than(MAX_UNSORTED_ROWS);
        if self.interleaved && (self.rows_read > MAX_UNSORTED_ROWS || is_too_long()) {
            let reason = format!(
                "a table that is not sorted by event may have at most {MAX_UNSORTED_ROWS} rows"
            );
            return Err(Error::new(self.table.path(), reason));
        }
        Ok(())
    }

    /// Adds the rows of `chunk` to their events. A fault that is not of one event is an error.
    fn hold(&mut self, chunk: &Chunk) -> std::result::Result<(), String> {
        let [event, sensor, x, y, z, hit_id] = std::array::from_fn(|column| &chunk.columns[column]);
        let word = self.table.place_word();
        let at = |row: usize, reason: &str| format!("{word} {}: {reason}", chunk.places[row]);
        if let Some(fault) = chunk.faults.iter().find(|fault| fault.column == 0) {
            return Err(at(fault.row, &fault.reason));
        }
        self.has_ids = !hit_id.integers.is_empty();
        let zeros = vec![0; chunk.places.len() - event.integers.len()];
        let mut end = 0;
        for run in event.integers.chunk_by(i64::eq).chain(zeros.chunk_by(i64::eq)) {
            let (id, start) = (run[0], end);
            end += run.len();
            match self.handed_over.get(&id) {
                Some(true) => continue,
                Some(false) => {
                    let reason = format!(
                        "event {id} goes on long after its other rows; sort the table by event"
                    );
                    return Err(at(start, &reason));
                }
                None if self.held.contains_key(&id) => {}
                None => self.order.push_back(id),
            }
            self.interleaved |= self.order.back() != Some(&id);
            let rows = self.held.entry(id).or_default();
            let is_wrong = |&row: &usize| u32::try_from(sensor.integers[row]).is_err();
            let held = rows.places.len();
            let at = |row: usize, reason: &str| (held + row - start, at(row, reason));
            let bad_sensor = |row: usize| {
                let (name, value) = (self.sensor_name, sensor.integers[row]);
                at(row, &format!("`{name}` is {value}, and must be from 0 to {}", u32::MAX))
            };
            let bad_cell = chunk.faults.get(chunk.faults.partition_point(|it| it.row < start));
            let is_too_long = (rows.places.len() + run.len()) as u64 > MAX_EVENT_ROWS;
            rows.fault = (rows.fault.take())
                .or_else(|| bad_cell.filter(|it| it.row < end).map(|it| at(it.row, &it.reason)))
                .or_else(|| (start..end).find(is_wrong).map(bad_sensor))
                .or_else(|| is_too_long.then(|| at(end - 1, &event_too_long())));
            if rows.fault.is_some() {
                continue;
            }
            let sensors = sensor.integers[start..end].iter().map(|&id| id as u32);
            rows.hits.extend(sensors, [x, y, z].map(|axis| &axis.floats[start..end]));
            match hit_id.integers.get(start..end) {
                Some(ids) => rows.hit_ids.extend(ids),
                None => {
                    rows.hit_ids.extend((start..end).map(|row| self.rows_read as i64 + row as i64))
                }
            }
            match chunk.columns[6].integers.get(start..end) {
                Some(particles) => rows.owners.particles.extend(particles),
                None => rows
                    .owners
                    .particles
                    .extend((start..end).map_while(|row| particle_of(&chunk.columns[6..], row))),
            }
            rows.places.extend(&chunk.places[start..end]);
            rows.owners.floats.resize(chunk.columns.len() - 8, Vec::new());
            for (own, column) in rows.owners.floats.iter_mut().zip(&chunk.columns[8..]) {
                own.extend_from_slice(column.floats.get(start..end).unwrap_or_default());
            }
        }
        self.rows_read += end as u64;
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
