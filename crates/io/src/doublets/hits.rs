//! Tables of hits, with their truth.

use std::path::{Path, PathBuf};

use hitcube::doublets::{Event, Geometry};
use hitcube_truth::Hits;
use hitcube_truth::doublets::Truth;

use crate::error::{InFile, Result};
use crate::events::{EventsOfFile, Owners, Reader, Record, TableEvents, event_rows};
use crate::input::{Input, TABLE_EXTENSIONS, expand_folders, table_called};
use crate::table::{Column, Kind, Rows, Table, TableWriter};

const COLUMNS: &[Column] = &[
    Column::optional("event", Kind::Integer),
    Column::required("detid", Kind::Integer),
    Column::required("x", Kind::CM),
    Column::required("y", Kind::CM),
    Column::required("z", Kind::CM),
    Column::optional("hit_id", Kind::Integer),
    Column::optional("particle", Kind::IntegerOr(-1)),
    Column::optional("pt", Kind::Coordinate),
];
const PARTICLE_COLUMNS: &[Column] = &[Column::required("pt", Kind::Coordinate)];
const MAX_PARTICLES: usize = 20_000_000;

/// One event, with its truth where the table has that.
pub type EventRecord = Record<Option<Truth>>;
/// Reads tables of hits.
pub type EventReader = Reader<Option<Truth>>;

impl EventRecord {
    /// Checks the hits as the stage will, but with their place in the file in the message.
    pub fn check(&self, geometry: &Geometry) -> Result<()> {
        geometry.check(self.hits.event(), |hit| self.place(hit)).in_file(&self.path)
    }
}

impl EventReader {
    /// A reader of the files in `paths`, and of those in its folders. Of a folder with a table
    /// called `hits`, that alone is read.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let chosen = |path: &PathBuf| table_called(path, "hits").unwrap_or_else(|| path.clone());
        Ok(Self::over(
            expand_folders(&paths.iter().map(chosen).collect::<Vec<_>>(), TABLE_EXTENSIONS)?,
            open,
        ))
    }

    /// The tables of particles that may be read beside the files.
    pub fn truth_files(&self) -> Vec<PathBuf> {
        self.files().iter().filter_map(|path| particles_beside(path)).collect()
    }
}

/// For a table called `hits`, the one called `particles` in its folder.
fn particles_beside(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    table_called(path.parent().filter(|_| name.starts_with("hits."))?, "particles")
}

fn open(path: &Path) -> Result<EventsOfFile<Option<Truth>>> {
    let mut events = TableEvents::new(Input::open(path)?, COLUMNS)?.peekable();
    // This reads ahead while other files are being opened.
    let lacks_pt = events.peek().is_some_and(|first| {
        first
            .as_ref()
            .is_ok_and(|it| it.id.is_none() && it.extra.pt.len() < it.extra.particles.len())
    });
    let particles = particles_beside(path).filter(|_| lacks_pt);
    let particles =
        particles.map(|path| Table::read(&path, PARTICLE_COLUMNS, MAX_PARTICLES)).transpose()?;
    let with_truth = move |mut record: Record<Owners>| {
        let Owners { particles: owners, mut pt } = std::mem::take(&mut record.extra);
        if let Some(known) = particles.as_ref().map(|table| table.floats("pt")) {
            let of_row =
                |&row: &i64| usize::try_from(row).ok().and_then(|row| known.get(row).copied());
            pt = owners.iter().map(|row| of_row(row).unwrap_or(f64::NAN)).collect();
        }
        pt.resize(owners.len(), f64::NAN);
        record.with((!owners.is_empty()).then_some(Truth { particles: owners, pt }))
    };
    Ok(Box::new(events.map(move |record| record.map(&with_truth))))
}

fn rows(number: i64, event: Event<'_>, truth: &Truth) -> Rows {
    let mut rows = event_rows(number, "detid", event);
    rows.integers("particle", truth.particles.iter().copied());
    rows.floats("pt", truth.pt.iter().map(|&pt| pt as f32));
    rows
}

/// Starts a table of simulated hits at `path`.
pub fn create_hits(path: &Path) -> Result<TableWriter> {
    TableWriter::start(path, &rows(0, Hits::default().event(), &Truth::default()))
}

/// Adds the event `number` to it.
pub fn write_hits(
    table: &mut TableWriter,
    number: i64,
    event: Event<'_>,
    truth: &Truth,
) -> Result<()> {
    table.add(&rows(number, event, truth))
}
