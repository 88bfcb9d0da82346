//! Events from a table with a row for each hit.

use std::collections::{HashMap, VecDeque};

use hitcube_stages::triplets::Event;
use hitcube_truth::Hits;

use super::{RUN_POSITION, Record, particle_of};
use crate::error::{Error, Result};
use crate::table::{Chunk, Rows, TableReader, TableSource, Wanted};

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

/// What tells an event from the others: its run and its number, or in a table of lists its row.
type Key = [i64; 2];

/// Neighbouring rows of one event.
struct Stretch {
    key: Key,
    id: Option<i64>,
    run: Option<i64>,
    len: usize,
}

#[derive(Default)]
struct Held {
    id: Option<i64>,
    run: Option<i64>,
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
    /// The events not yet handed over.
    held: HashMap<Key, Held>,
    order: VecDeque<Key>,
    /// The others, and whether each was bad.
    handed_over: HashMap<Key, bool>,
    rows_read: u64,
    lists_read: i64,
    /// Whether the table is one event.
    is_lone: bool,
    has_ids: bool,
    interleaved: bool,
    ended: bool,
}

impl TableEvents {
    /// The `wanted` columns are the event, the sensor, x, y, z, the hit's id, the two of its particle,
    /// the run, and any further floats. A table without events is one event.
    pub fn open(source: TableSource, wanted: &Wanted) -> Result<Self> {
        Self::over(TableReader::open(source, wanted)?, wanted)
    }

    /// The same for a table that has been opened with them.
    pub fn over(mut table: TableReader, wanted: &Wanted) -> Result<Self> {
        table.note_faults();
        let is_lone = !table.has(0) && !table.has(RUN_POSITION);
        let lone_event = is_lone.then_some(Key::default());
        if is_lone && table.is_longer_than(MAX_EVENT_ROWS) {
            return Err(Error::new(table.path(), event_too_long()));
        }
        Ok(Self {
            table,
            sensor_name: wanted.columns[1].name(),
            held: lone_event.iter().map(|&id| (id, Held::default())).collect(),
            order: lone_event.into_iter().collect(),
            handed_over: HashMap::new(),
            rows_read: 0,
            lists_read: 0,
            is_lone,
            has_ids: false,
            interleaved: false,
            ended: false,
        })
    }

    /// Whether the first event that is held can get no more rows, or has a fault already.
    fn is_first_ready(&self) -> bool {
        let is_streaming =
            self.lists_read > 0 || !self.interleaved && self.rows_read >= ROWS_BEFORE_STREAMING;
        let is_faulty = |id| self.held[id].fault.is_some();
        self.ended
            || is_streaming && self.order.len() > 1
            || self.order.front().is_some_and(is_faulty)
    }

    fn next_event(&mut self) -> Result<Option<Record<Owners>>> {
        while !self.is_first_ready() {
            if let Err(error) = self.read_on() {
                (self.ended, self.order) = (true, VecDeque::new());
                return Err(if self.is_lone { error.of_event(None) } else { error });
            }
        }
        let Some((id, rows)) = self.order.pop_front().and_then(|id| self.held.remove_entry(&id))
        else {
            return Ok(None);
        };
        if self.lists_read == 0 {
            self.handed_over.insert(id, rows.fault.is_some());
        }
        self.ended |= self.is_lone;
        let record = Record {
            path: self.table.path().to_owned(),
            id: rows.id,
            run: rows.run,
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

    fn stretches(&mut self, chunk: &Chunk) -> Vec<Stretch> {
        if let Some(lists) = &chunk.lists {
            let [ids, runs] = [0, RUN_POSITION].map(|column| &lists.keys[column]);
            let stretch = |(row, &len): (usize, &usize)| {
                self.lists_read += 1;
                Stretch {
                    key: [0, self.lists_read],
                    id: Some(ids[row]),
                    run: runs.get(row).copied(),
                    len,
                }
            };
            return lists.lengths.iter().enumerate().map(stretch).collect();
        }
        let [ids, runs] = [0, RUN_POSITION].map(|column| &chunk.columns[column].integers);
        let (mut all, mut start) = (Vec::new(), 0);
        while start < chunk.places.len() {
            let key = |row: usize| (ids.get(row), runs.get(row));
            let len = (start..chunk.places.len()).take_while(|&row| key(row) == key(start)).count();
            let (id, run) = (ids.get(start).copied(), runs.get(start).copied());
            all.push(Stretch { key: [run, id].map(Option::unwrap_or_default), id, run, len });
            start += len;
        }
        all
    }

    /// Adds the rows of `chunk` to their events. A fault that is not of one event is an error.
    fn hold(&mut self, chunk: &Chunk) -> std::result::Result<(), String> {
        let [_, sensor, x, y, z, hit_id] = std::array::from_fn(|column| &chunk.columns[column]);
        let word = self.table.place_word();
        let at = |row: usize, reason: &str| format!("{word} {}: {reason}", chunk.places[row]);
        if let Some(fault) =
            chunk.faults.iter().find(|fault| [0, RUN_POSITION].contains(&fault.column))
        {
            return Err(at(fault.row, &fault.reason));
        }
        self.has_ids |= !hit_id.integers.is_empty();
        let mut end = 0;
        for Stretch { key, id, run, len } in self.stretches(chunk) {
            let start = end;
            end += len;
            match self.handed_over.get(&key) {
                Some(true) => continue,
                Some(false) => {
                    let reason = format!(
                        "event {} goes on long after its other rows; sort the table by event",
                        key[1]
                    );
                    return Err(at(start, &reason));
                }
                None if self.held.contains_key(&key) => {}
                None => self.order.push_back(key),
            }
            self.interleaved |= self.order.back() != Some(&key);
            let rows = self.held.entry(key).or_insert_with(|| Held { id, run, ..Held::default() });
            let is_wrong = |&row: &usize| u32::try_from(sensor.integers[row]).is_err();
            let held = rows.places.len();
            let at = |row: usize, reason: &str| (held + row - start, at(row, reason));
            let bad_sensor = |row: usize| {
                let (name, value) = (self.sensor_name, sensor.integers[row]);
                at(row, &format!("`{name}` is {value}, and must be from 0 to {}", u32::MAX))
            };
            let bad_cell = chunk.faults.get(chunk.faults.partition_point(|it| it.row < start));
            let is_too_long = (rows.places.len() + len) as u64 > MAX_EVENT_ROWS;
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
            rows.owners.floats.resize(chunk.columns.len() - RUN_POSITION - 1, Vec::new());
            for (own, column) in
                rows.owners.floats.iter_mut().zip(&chunk.columns[RUN_POSITION + 1..])
            {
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
