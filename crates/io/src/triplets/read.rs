//! Opening a file of events, whatever its format.

use std::path::{Path, PathBuf};

use hitcube_truth::triplets::Particle;

use super::{EventRecord, Extra, binary, json};
use crate::error::{InFile, Result};
use crate::events::{
    EVENT_NAMES, EventsOfFile, FrameEvents, Owners, PARTICLE_COLUMNS, Reader, Record, Sensors,
    TableEvents,
};
use crate::input::{Input, expand_folders, extension};
use crate::table::{Column, Frame, Kind};

const EXTENSIONS: &[&str] = &["json", "dat", "csv", "tsv", "parquet"];
/// The limit on a file of one event, after decompression.
const EVENT_LIMIT_MIB: usize = 64;

const COLUMNS: &[Column] = &[
    Column::required(EVENT_NAMES, Kind::Integer),
    Column::required("module", Kind::Integer),
    Column::required("x", Kind::MM),
    Column::required("y", Kind::MM),
    Column::required("z", Kind::MM),
    Column::optional("hit_id", Kind::Integer),
    PARTICLE_COLUMNS[0],
    PARTICLE_COLUMNS[1],
];

/// Reads binary events, both kinds of JSON event, and tables.
pub type EventReader = Reader<Extra>;

impl EventReader {
    /// A reader of the files in `paths`, and of those in its folders.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        Ok(Self::over(expand_folders(paths, EXTENSIONS)?, open))
    }

    /// A reader of a table in memory. Unlike [`frame_events`] it copies the hits, and reads their truth.
    pub fn of_frame(frame: Frame) -> Result<Self> {
        let events = TableEvents::open(crate::table::TableSource::Frame(frame), COLUMNS)?;
        Ok(Self::of_events(Box::new(events.map(|record| record.map(with_particles)))))
    }
}

/// The events of a table in memory. The stage checks them on the host, before it copies them.
pub fn frame_events(frame: &Frame) -> Result<FrameEvents> {
    FrameEvents::new(frame, COLUMNS, Sensors::Copied)
}

/// Knows a file's format by its extension, or failing that by its first bytes.
fn open(path: &Path) -> Result<EventsOfFile<Extra>> {
    let mut input = Input::open(path)?;
    let head = input.peek()?;
    let extension = extension(path).0;
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let record = if extension == "dat" || binary::looks_binary(head) {
        binary::parse(&input.read_all(EVENT_LIMIT_MIB)?)
    } else if extension == "json" || text.starts_with(b"{") {
        json::parse(&input.into_text().read_all(EVENT_LIMIT_MIB)?)
    } else {
        return Ok(Box::new(
            TableEvents::new(input, COLUMNS)?.map(|record| record.map(with_particles)),
        ));
    };
    Ok(Box::new(std::iter::once(Ok(EventRecord {
        path: path.to_owned(),
        ..record.in_file(path)?
    }))))
}

/// Makes particles of the hits' owners.
fn with_particles(record: Record<Owners>) -> EventRecord {
    let ids = &record.extra.particles;
    let mut owned: Vec<(i64, u32)> =
        ids.iter().copied().zip(0..).filter(|&(id, _)| id >= 0).collect();
    // One number compares far quicker than a tuple.
    owned.sort_unstable_by_key(|&(id, position)| (id as u128) << 32 | u128::from(position));
    let particle = |hits: &[(i64, u32)]| Particle {
        has_velo: hits.len() >= 3,
        hits: hits.iter().map(|&(_, position)| position).collect(),
        ..Particle::default()
    };
    let particles =
        (!ids.is_empty()).then(|| owned.chunk_by(|a, b| a.0 == b.0).map(particle).collect());
    record.with(Extra { module_z: None, particles })
}
