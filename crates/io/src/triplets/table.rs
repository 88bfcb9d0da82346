//! Events from a table with a row for each hit.

use std::collections::{HashMap, HashSet, VecDeque};

use hitcube_truth::triplets::{Hits, Particle};

use super::EventRecord;
use crate::error::{Error, InFile, Result};
use crate::input::Input;
use crate::table::{Chunk, Column, Kind, TableReader};

const COLUMNS: &[Column] = &[
    Column { name: "event", kind: Kind::Integer, required: true },
    Column { name: "module", kind: Kind::Integer, required: true },
    Column { name: "x", kind: Kind::Length, required: true },
    Column { name: "y", kind: Kind::Length, required: true },
    Column { name: "z", kind: Kind::Length, required: true },
    Column { name: "hit_id", kind: Kind::Integer, required: false },
    Column { name: "particle_id", kind: Kind::IntegerOrBlank, required: false },
];

/// A table whose events keep their rows together this far is trusted to go on so, and
/// is streamed. Any other is read whole.
const ROWS_BEFORE_STREAMING: u64 = 1_000_000;
/// Bounds the memory that one event, or a table that cannot be streamed, takes.
const MAX_HELD_ROWS: u64 = 20_000_000;

#[derive(Default)]
struct Rows {
    hits: Hits,
    hit_ids: Vec<i64>,
    particle_ids: Vec<i64>,
    places: Vec<u64>,
}

/// A table's events, in the order of their first rows.
pub(super) struct TableEvents {
    table: TableReader,
    /// The events not yet handed over, by their numbers.
    held: HashMap<i64, Rows>,
    order: VecDeque<i64>,
    handed_over: HashSet<i64>,
    rows_read: u64,
    rows_held: u64,
    has_ids: bool,
    interleaved: bool,
    ended: bool,
}

impl TableEvents {
    pub fn new(input: Input) -> Result<Self> {
        Ok(Self {
            table: TableReader::new(input, COLUMNS)?,
            held: HashMap::new(),
            order: VecDeque::new(),
            handed_over: HashSet::new(),
            rows_read: 0,
            rows_held: 0,
            has_ids: false,
            interleaved: false,
            ended: false,
        })
    }

    pub fn next_event(&mut self) -> Result<Option<EventRecord>> {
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
        let record = EventRecord {
            path: self.table.path().to_owned(),
            id: Some(id),
            hits: rows.hits,
            hit_ids: Some(rows.hit_ids),
            module_z: None,
            particles: (!rows.particle_ids.is_empty()).then(|| particles(&rows.particle_ids)),
            places: Some((self.table.place_word(), rows.places)),
        };
        if self.has_ids {
            record.positions_by_id().in_file(&record.path)?;
        }
        Ok(Some(record))
    }

    /// Adds the rows of `chunk` to their events, or gives a faulty row and why.
    fn hold(&mut self, chunk: &Chunk) -> std::result::Result<(), (usize, String)> {
        let [event, module, x, y, z, hit_id, particle_id] =
            std::array::from_fn(|column| &chunk.columns[column]);
        self.has_ids = !hit_id.integers.is_empty();
        let mut start = 0;
        for run in event.integers.chunk_by(i64::eq) {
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
                let module = module.integers[row];
                let module = u32::try_from(module).map_err(|_| {
                    (row, format!("`module` is {module}, and modules are numbered from 0"))
                })?;
                rows.hits.push(module, [x, y, z].map(|axis| axis.floats[row] as f32));
                rows.hit_ids.push(
                    hit_id.integers.get(row).copied().unwrap_or(self.rows_read as i64 + row as i64),
                );
                rows.particle_ids.extend(particle_id.integers.get(row));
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

/// The particles of the hits' `particle_id`s. Ids of 0 or less mark noise.
fn particles(ids: &[i64]) -> Vec<Particle> {
    let mut owned: Vec<(i64, u32)> =
        ids.iter().copied().zip(0..).filter(|&(id, _)| id > 0).collect();
    owned.sort_unstable();
    let particle = |hits: &[(i64, u32)]| Particle {
        has_velo: hits.len() >= 3,
        hits: hits.iter().map(|&(_, position)| position).collect(),
        ..Particle::default()
    };
    owned.chunk_by(|a, b| a.0 == b.0).map(particle).collect()
}
