//! Events of hits from files, for the stages that take such.

mod frame;
mod numbering;
mod read;
mod table;

use std::collections::HashMap;
use std::path::PathBuf;

use hitcube_truth::Hits;

pub use frame::FrameEvents;
pub(crate) use frame::Sensors;
pub use numbering::{DistinctEvents, EventName, Numbering};
pub(crate) use read::EventsOfFile;
pub use read::{Reader, Skipped};
pub(crate) use table::{Owners, TableEvents, event_rows};

use crate::table::{Column, Fallback, Kind, Table, Values};

/// What tables call the column of events.
pub(crate) const EVENT_NAMES: &str = "event|event_id|event_number|evt|evtnum";
/// That column, for a table that is one event without it.
pub(crate) const EVENT_COLUMN: Column =
    Column::optional(EVENT_NAMES, Kind::Integer).grouping().or_else(&Fallback::EVENT);
pub(crate) const RUN_COLUMN: Column =
    Column::optional("run|run_id|run_number|run_num|run_no", Kind::Label).or_else(&Fallback::RUN);
pub(crate) const HIT_ID_COLUMN: Column =
    Column::optional("hit_id", Kind::Integer).or_else(&Fallback::HIT_ID);
/// The position of [`RUN_COLUMN`] among the columns of a table of events.
const RUN_POSITION: usize = 8;
/// The column of runs in results, and its value for an input without runs among others with them.
pub(crate) const RUN: &str = "run";
pub(crate) const NO_RUN: i64 = -1;
/// The two columns that may give a hit's particle.
pub(crate) const PARTICLE_COLUMNS: [Column; 2] = [
    Column::optional("particle|trackid", Kind::IntegerOr(-1)),
    Column::optional("particle_id", Kind::IntegerOr(0)).rival_of("particle"),
];

/// The particle of `row` by those columns, if there is either. It is negative for noise, which
/// `particle_id` marks with 0, as TrackML does.
pub(crate) fn particle_of(columns: &[Values], row: usize) -> Option<i64> {
    columns[0].integers.get(row).copied().or_else(|| columns[1].integers.get(row).map(by_id))
}

fn by_id(&id: &i64) -> i64 {
    if id == 0 { -1 } else { id }
}

/// For the fit, where `track_id` is the candidate: a hit's id, and its particle.
pub(crate) const HIT_COLUMNS: [Column; 3] = [
    HIT_ID_COLUMN.tolerant(),
    Column::optional("particle", Kind::IntegerOr(-1)).tolerant(),
    PARTICLE_COLUMNS[1].tolerant(),
];

/// The particles of all rows of a table that was read with those.
pub(crate) fn owners_in(table: &Table) -> Option<Vec<i64>> {
    let [plain, ids] = PARTICLE_COLUMNS
        .map(|column| table.has(column.name()).then(|| table.integers(column.name())));
    plain.map(<[_]>::to_vec).or_else(|| Some(ids?.iter().map(by_id).collect()))
}

/// One event as a file gives it.
#[derive(Debug, Clone, Default)]
pub struct Record<Extra> {
    /// The file that it came from.
    pub path: PathBuf,
    /// Its number in a table.
    pub id: Option<i64>,
    /// Its run there.
    pub run: Option<i64>,
    /// Its position in the input.
    pub position: usize,
    /// Why it is empty, if a stage refused it.
    pub refusal: Option<Skipped>,
    /// Its hits.
    pub hits: Hits,
    /// What the output calls each hit, where that is not its position in the event.
    pub hit_ids: Option<Vec<i64>>,
    /// For a table, "line" or "row", and that of each hit.
    pub(crate) places: Option<(&'static str, Vec<u64>)>,
    /// What only one stage's files have, such as their truth.
    pub extra: Extra,
}

/// What the output calls the hits of one event.
#[derive(Debug, Clone, Copy)]
pub enum HitIds<'a> {
    /// Their positions, plus this.
    From(i64),
    /// One for each position.
    Listed(&'a [i64]),
}

impl HitIds<'_> {
    /// That of the hit at `position`.
    #[inline]
    pub fn get(self, position: u32) -> i64 {
        match self {
            Self::From(first) => first + i64::from(position),
            Self::Listed(ids) => ids[position as usize],
        }
    }
}

/// What the output calls some events and their hits.
pub trait Names: Sync {
    /// The number that the input gives the event at `event`, if any.
    fn event_id(&self, event: usize) -> Option<i64>;

    /// Its run, likewise.
    fn run(&self, event: usize) -> Option<i64>;

    /// The ids of its hits.
    fn hit_ids(&self, event: usize) -> HitIds<'_>;
}

/// Calls each event and each hit by its position.
struct Positions;

impl Names for Positions {
    fn event_id(&self, _: usize) -> Option<i64> {
        None
    }

    fn run(&self, _: usize) -> Option<i64> {
        None
    }

    fn hit_ids(&self, _: usize) -> HitIds<'_> {
        HitIds::From(0)
    }
}

impl<Extra: Sync> Names for Vec<Record<Extra>> {
    fn event_id(&self, event: usize) -> Option<i64> {
        self[event].id
    }

    fn run(&self, event: usize) -> Option<i64> {
        self[event].run
    }

    fn hit_ids(&self, event: usize) -> HitIds<'_> {
        self[event].hit_ids.as_deref().map_or(HitIds::From(0), HitIds::Listed)
    }
}

impl<Extra> Record<Extra> {
    /// What the output calls the hit at `position`.
    pub fn hit_id(&self, position: u32) -> i64 {
        self.hit_ids.as_ref().map_or(position.into(), |ids| ids[position as usize])
    }

    /// Makes it an empty event, because of `error`.
    pub fn leave_out(&mut self, error: crate::Error)
    where
        Extra: Default,
    {
        let (id, position) = (self.id, self.position);
        let refusal = Some(Skipped { event: position, event_id: id, error });
        *self = Self { id, position, refusal, ..Self::default() };
    }

    pub(crate) fn with<Other>(self, extra: Other) -> Record<Other> {
        let Self { path, id, run, position, refusal, hits, hit_ids, places, .. } = self;
        Record { path, id, run, position, refusal, hits, hit_ids, places, extra }
    }

    pub(crate) fn place(&self, hit: usize) -> String {
        match &self.places {
            Some((word, places)) => format!("{word} {}", places[hit]),
            None => format!("hit {hit}"),
        }
    }

    /// The position of each hit id. An id that two hits have is an error at the later one.
    pub(crate) fn positions_by_id(&self) -> Result<HashMap<i64, u32>, (usize, String)> {
        let ids = self.hit_ids.as_deref().unwrap_or_default();
        let mut positions = HashMap::with_capacity(ids.len());
        for (position, &id) in (0..).zip(ids) {
            if let Some(earlier) = positions.insert(id, position) {
                let [earlier, later] = [earlier, position].map(|hit| self.place(hit as usize));
                return Err((
                    position as usize,
                    format!("{earlier} and {later} have the same hit id, {id}"),
                ));
            }
        }
        Ok(positions)
    }
}
