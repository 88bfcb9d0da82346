//! The table of tracks.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, ListArray, RecordBatch};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field};
use hitcube::triplets::{State, Track, Tracks};

use super::EventRecord;
use crate::error::{InFile, Result};
use crate::table::TableWriter;

type StateColumn = (&'static str, fn(&State) -> f32);

const LINE: [StateColumn; 5] =
    [("x", |it| it.x), ("y", |it| it.y), ("z", |it| it.z), ("tx", |it| it.tx), ("ty", |it| it.ty)];
const ERRORS: [StateColumn; 3] =
    [("var_x", |it| it.var_x), ("cov_x_tx", |it| it.cov_x_tx), ("var_tx", |it| it.var_tx)];

/// Writes the tracks of a run, some events at a time.
pub struct TrackWriter {
    table: TableWriter,
    events_written: usize,
}

impl TrackWriter {
    /// Starts the table at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let schema = rows(0, &[], &Tracks::default()).in_file(path)?.schema();
        Ok(Self { table: TableWriter::create(path, schema)?, events_written: 0 })
    }

    /// Adds the `tracks` of the next `events`.
    pub fn write(&mut self, events: &[EventRecord], tracks: &Tracks) -> Result<()> {
        self.table.write(&rows(self.events_written, events, tracks).in_file(self.table.path())?)?;
        self.events_written += events.len();
        Ok(())
    }

    /// Puts the table in place.
    pub fn finish(self) -> Result<()> {
        self.table.finish()
    }
}

fn rows(
    first_event: usize,
    events: &[EventRecord],
    tracks: &Tracks,
) -> std::result::Result<RecordBatch, ArrowError> {
    let all: Vec<Track> = tracks.iter().collect();
    let integers = |values: &mut dyn Iterator<Item = i64>| -> ArrayRef {
        Arc::new(Int64Array::from(values.collect::<Vec<_>>()))
    };
    let position = |track: &Track| (first_event + track.event()) as i64;
    let numbers = &mut (0..events.len()).flat_map(|event| 0..tracks.of_event(event).len() as i64);
    let hit_ids = &mut all
        .iter()
        .flat_map(|track| track.hits().iter().map(|&hit| events[track.event()].hit_id(hit)));
    let lengths = OffsetBuffer::from_lengths(all.iter().map(|track| track.hits().len()));
    let hits = ListArray::try_new(
        Arc::new(Field::new_list_field(DataType::Int64, false)),
        lengths,
        integers(hit_ids),
        None,
    )?;
    let states =
        |prefix: &str, states: &[State], columns: &[StateColumn]| -> Vec<(String, ArrayRef)> {
            let column = |(name, get): &StateColumn| {
                (
                    format!("{prefix}{name}"),
                    Arc::new(Float32Array::from_iter_values(states.iter().map(get))) as _,
                )
            };
            columns.iter().map(column).collect()
        };
    let (beam, end): (Vec<State>, Vec<State>) =
        all.iter().map(|track| (track.beam(), track.end())).unzip();

    let mut columns = vec![
        ("event".into(), integers(&mut all.iter().map(position))),
        ("track".into(), integers(numbers)),
        ("hits".into(), Arc::new(hits) as ArrayRef),
    ];
    columns.extend(states("", &beam, &LINE));
    columns.push((
        "chi2".into(),
        Arc::new(Float32Array::from_iter_values(all.iter().map(Track::chi2))),
    ));
    columns.extend(states("", &beam, &ERRORS));
    columns.extend(states("end_", &end, &LINE));
    columns.extend(states("end_", &end, &ERRORS));
    let event_ids =
        &mut all.iter().map(|track| events[track.event()].id.unwrap_or_else(|| position(track)));
    columns.push(("event_id".into(), integers(event_ids)));
    RecordBatch::try_from_iter(columns)
}
