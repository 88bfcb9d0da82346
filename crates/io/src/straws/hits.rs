//! Tables of hits: a stream with times, or events with drift radii.

use std::collections::BTreeMap;
use std::path::Path;

use hitcube_truth::straws::{Origin, Piece, drift_time};

use crate::error::{Error, Result};
use crate::events::{DistinctEvents, EVENT_NAMES, PARTICLE_COLUMNS, RUN_COLUMN, particle_of};
use crate::table::{
    Chunk, Column, ColumnMap, FrameColumns, Kind, Roles, Rows, TableReader, TableSource,
    TableWriter, Wanted, in_unit,
};
use crate::{LengthUnit, Lookup, Message};

const COLUMNS: &[Column] = &[
    Column::required("tube|tube_id|detid", Kind::Integer),
    Column::optional("time", Kind::Nanoseconds),
    Column::optional("isochrone", Kind::CM),
    Column::optional(EVENT_NAMES, Kind::Integer).grouping(),
    Column::optional("true_x|mx", Kind::RealOrBlank("cm")),
    Column::optional("true_y|my", Kind::RealOrBlank("cm")),
    Column::optional("step", Kind::IntegerOr(0)),
    PARTICLE_COLUMNS[0],
    PARTICLE_COLUMNS[1],
    RUN_COLUMN,
];
const TUBE: usize = 0;
const TIME: usize = 1;
const ISOCHRONE: usize = 2;
const EVENT: usize = 3;
const PARTICLE: usize = 7;
const RUN: usize = 9;
/// What scoring needs beside the particle.
const TRUTH: std::ops::Range<usize> = 3..6;

/// The rows of a piece: enough to fill a device, and few enough to keep memory flat.
const PIECE_ROWS: usize = 1 << 18;
/// A table without times is read whole, since its rows are not in their order.
const MAX_UNTIMED_ROWS: usize = 20_000_000;
/// The widest drift radius that is taken for one, in cm.
const MAX_ISOCHRONE: f64 = 1.0;

/// How the stage finds its columns, given the user's `map`.
pub fn lookup(map: &ColumnMap) -> std::result::Result<Lookup, Message> {
    Lookup::new(map, &[("", COLUMNS), super::tubes::ROLES])
}

/// The stage's columns among the `names` of a `table` on a device.
pub fn roles(table: &str, names: &[String], lookup: &Lookup) -> Result<Roles> {
    Roles::find(table, names, &lookup.wants(COLUMNS))
}

fn too_long_without_times() -> String {
    format!("a table without times may have at most {MAX_UNTIMED_ROWS} rows")
}

/// Where the hits of a piece are in their file. Without a list, a hit's place is its position.
pub struct Places(&'static str, Vec<u64>);

impl Places {
    /// That of the piece's `hit`.
    pub fn name(&self, hit: usize) -> String {
        format!("{} {}", self.0, self.1.get(hit).copied().unwrap_or(hit as u64))
    }
}

/// Reads a table of hits, a piece at a time.
pub struct HitReader {
    table: TableReader,
    /// The same table, if it is in memory and has times.
    frame: Option<FrameColumns>,
    events: DistinctEvents,
    event_gap: Option<i64>,
    is_whole: bool,
    reads_truth: bool,
    rows_read: i64,
    /// The least and greatest event, and the same of the times.
    extents: [[i64; 2]; 2],
    /// The first and the last time of each run.
    runs: BTreeMap<i64, [i64; 2]>,
}

fn widened([low, high]: [i64; 2], &value: &i64) -> [i64; 2] {
    [low.min(value), high.max(value)]
}

impl HitReader {
    /// With an `event_gap` in ns, times are made from each hit's event and drift radius.
    pub fn open(
        source: impl Into<TableSource>,
        event_gap: Option<i64>,
        unit: Option<LengthUnit>,
        lookup: &Lookup,
    ) -> Result<Self> {
        Self::over(source.into(), event_gap, &lookup.wants(in_unit!(COLUMNS, unit)))
    }

    fn over(source: TableSource, event_gap: Option<i64>, wanted: &Wanted) -> Result<Self> {
        let frame = match &source {
            TableSource::Frame(frame) if event_gap.is_none() => Some(frame.find(wanted)?),
            _ => None,
        };
        let table = TableReader::open(source, wanted)?;
        if event_gap.is_some() && table.is_longer_than(MAX_UNTIMED_ROWS as u64) {
            return Err(Error::new(table.path(), too_long_without_times()));
        }
        let refuse = |reason| Error::new(table.path(), reason);
        match (table.has(TIME), table.has(ISOCHRONE) && table.has(EVENT), event_gap.is_some()) {
            (true, _, false) | (_, true, true) => Ok(Self {
                table,
                frame,
                events: DistinctEvents::default(),
                event_gap,
                is_whole: event_gap.is_some(),
                reads_truth: true,
                rows_read: 0,
                extents: [[i64::MAX, i64::MIN]; 2],
                runs: BTreeMap::new(),
            }),
            (false, true, false) => Err(refuse(
                "it has events and drift radii, but no times; give the time between events with ",
            )
            .option("event_gap")),
            (true, false, true) => Err(refuse("it has times of its own, and ")
                .option("event_gap")
                .text(" is for a table of EvtNum and isochrone")),
            (false, false, _) => Err(refuse(
                "the header has no column `time`; it needs tube and time, or detID, EvtNum and isochrone; name other columns with ",
            ).option("columns")),
        }
    }

    /// [`Self::open`], for pieces without the hits' origins, which is quicker. A table in memory
    /// that has times may then hold anything in its other columns.
    pub fn open_without_truth(
        source: TableSource,
        event_gap: Option<i64>,
        unit: Option<LengthUnit>,
        lookup: &Lookup,
    ) -> Result<Self> {
        let wanted = lookup.wants(in_unit!(COLUMNS, unit));
        let is_copied = matches!(source, TableSource::Frame(_)) && event_gap.is_none();
        let wanted = if is_copied { wanted.lenient() } else { wanted };
        Ok(Self { reads_truth: false, ..Self::over(source, event_gap, &wanted)? })
    }

    /// The table's file, or its name.
    pub fn path(&self) -> &Path {
        self.table.path()
    }

    /// Makes the first piece the whole table, whose rows may then be in any order.
    pub fn read_whole(&mut self) {
        self.is_whole = true;
    }

    /// Whether the pieces come in order of time. If not, the first is the whole table.
    pub fn is_in_order(&self) -> bool {
        !self.is_whole
    }

    /// Whether the hits have their origins.
    pub fn has_truth(&self) -> bool {
        self.has_particles() && TRUTH.into_iter().all(|column| self.table.has(column))
    }

    /// Whether the hits have their particles, but not all that scoring needs.
    pub fn has_part_of_truth(&self) -> bool {
        self.has_particles() && !self.has_truth()
    }

    fn has_particles(&self) -> bool {
        self.table.has(PARTICLE) || self.table.has(PARTICLE + 1)
    }

    /// Whether several events have been read, and all lie within `window` of each other.
    pub fn events_pile_up(&self, window: i64) -> bool {
        let [[first_event, last_event], [first_time, last_time]] = self.extents;
        last_event.saturating_sub(first_event) >= 2
            && last_time.saturating_sub(first_time) <= window
    }

    /// Whether the times of two runs overlap.
    pub fn runs_overlap(&self) -> bool {
        let mut spans: Vec<&[i64; 2]> = self.runs.values().collect();
        spans.sort_unstable();
        !spans.is_sorted_by(|a, b| a[1] < b[0])
    }

    fn note_runs(&mut self, runs: &[i64], times: &[i64]) {
        for (&run, time) in runs.iter().zip(times) {
            let span = self.runs.entry(run).or_insert([*time; 2]);
            *span = widened(*span, time);
        }
    }

    /// The next hits, or `None` at the end.
    pub fn next_piece(&mut self) -> Result<Option<(Piece, Places)>> {
        if self.frame.is_some() && self.is_whole && !self.reads_truth {
            return Ok(self.copy_columns()?.map(|piece| (piece, Places("row", Vec::new()))));
        }
        let (mut piece, mut places) =
            (Piece::default(), Places(self.table.place_word(), Vec::new()));
        while piece.tubes.len() < PIECE_ROWS || !self.is_in_order() {
            let Some(chunk) = self.table.next_chunk()? else { break };
            places.1.extend(&chunk.places);
            self.add(&chunk, &mut piece).map_err(|reason| {
                Error::new(
                    self.table.path(),
                    format!("{}: {reason}", places.name(piece.tubes.len())),
                )
                .at_row(self.rows_read as usize)
            })?;
        }
        Ok((!piece.tubes.is_empty()).then_some((piece, places)))
    }

    /// The quick way for a table in memory: a column at a time.
    fn copy_columns(&mut self) -> Result<Option<Piece>> {
        let Some(found) = self.frame.as_ref().filter(|it| self.rows_read == 0 && it.len() > 0)
        else {
            return Ok(None);
        };
        let needed = |column: usize| found.get(column).expect("the table was opened with it");
        let (tubes, times) = (needed(TUBE).copied_ids()?, needed(TIME).values()?.0.to_vec());
        // The events serve only a warning, so they need not be numbers.
        if let Some(Ok((events, _))) = found.get(EVENT).map(|events| events.values()) {
            self.extents =
                [&events[..], &times].map(|all| all.iter().fold([i64::MAX, i64::MIN], widened));
        }
        let runs = found.get(RUN).and_then(|runs| Some(runs.values().ok()?.0.to_vec()));
        self.note_runs(&runs.unwrap_or_default(), &times);
        self.rows_read = tubes.len() as i64;
        Ok(Some(Piece { tubes, times, origins: Vec::new() }))
    }

    /// Adds rows for as long as they are sound.
    fn add(&mut self, chunk: &Chunk, piece: &mut Piece) -> std::result::Result<(), String> {
        let [tube, time, isochrone, event, x, y, step] =
            std::array::from_fn(|column| &chunk.columns[column]);
        let has_truth = self.reads_truth && self.has_truth();
        if self.event_gap.is_none() {
            self.note_runs(&chunk.columns[RUN].integers, &time.integers);
        }
        let mut of_lists = Vec::new();
        if let Some(lists) = &chunk.lists {
            for (&event, hits) in lists.keys[EVENT].iter().zip(&lists.lengths) {
                of_lists.resize(of_lists.len() + hits, self.events.add(event));
            }
        }
        for (row, &tube) in tube.integers.iter().enumerate() {
            let run = chunk.columns[RUN].integers.get(row).copied();
            let numbered = || event.integers.get(row).map(|&event| self.events.number(run, event));
            let event = of_lists.get(row).copied().or_else(numbered);
            piece.times.push(match self.event_gap {
                None => time.integers[row],
                Some(_) if piece.tubes.len() == MAX_UNTIMED_ROWS => {
                    return Err(too_long_without_times());
                }
                Some(gap) => match isochrone.floats[row] {
                    radius @ 0.0..=MAX_ISOCHRONE => {
                        gap.saturating_mul(event.unwrap_or(0)).saturating_add(drift_time(radius))
                    }
                    radius => {
                        return Err(format!(
                            "`isochrone` is {radius} cm, and must be from 0 to {MAX_ISOCHRONE} cm"
                        ));
                    }
                },
            });
            if let Some(event) = event {
                for (extent, value) in
                    self.extents.iter_mut().zip([event, piece.times[piece.tubes.len()]])
                {
                    *extent = widened(*extent, &value);
                }
            }
            // Rows in order of time say nothing of the path, so it is taken to lead outwards.
            let assumed_step = || match self.event_gap {
                Some(_) => self.rows_read,
                None => (1e4 * x.floats[row].hypot(y.floats[row])) as i64,
            };
            piece.origins.extend(has_truth.then(|| Origin {
                event: event.unwrap_or(0),
                particle: particle_of(&chunk.columns[PARTICLE..], row).unwrap_or(-1),
                step: step.integers.get(row).copied().unwrap_or_else(assumed_step),
                position: [x.floats[row], y.floats[row]],
            }));
            piece.tubes.push(
                u32::try_from(tube)
                    .map_err(|_| format!("the tube {tube} is not in the detector"))?,
            );
            self.rows_read += 1;
        }
        Ok(())
    }
}

/// All tubes and times of a table, as [`HitReader::open`] takes it.
pub fn read_stream(
    source: TableSource,
    event_gap: Option<i64>,
    lookup: &Lookup,
) -> Result<(Vec<u32>, Vec<i64>)> {
    let mut reader = HitReader::open_without_truth(source, event_gap, None, lookup)?;
    reader.read_whole();
    let all = reader.next_piece()?.map(|(piece, _)| piece).unwrap_or_default();
    Ok((all.tubes, all.times))
}

fn rows(piece: &Piece) -> Rows {
    let (origins, mut rows) = (|| piece.origins.iter(), Rows::default());
    rows.integers("tube", piece.tubes.iter().map(|&tube| tube.into()))
        .integers("time", piece.times.iter().copied())
        .integers("event", origins().map(|it| it.event))
        .integers("particle", origins().map(|it| it.particle))
        .integers("step", origins().map(|it| it.step))
        .floats("true_x", origins().map(|it| it.position[0] as f32))
        .floats("true_y", origins().map(|it| it.position[1] as f32));
    rows
}

/// Starts a table of simulated hits at `path`.
pub fn create_hits(path: &Path) -> Result<TableWriter> {
    TableWriter::start(path, &rows(&Piece::default()))
}

/// Adds `piece` to it.
pub fn write_hits(table: &mut TableWriter, piece: &Piece) -> Result<()> {
    table.add(&rows(piece))
}
