//! The columns that say which event a row of results is of, and the table of vertices.

use std::collections::{HashMap, HashSet};

use hitcube_stages::tracks::Vertices;

use super::{NO_RUN, Names, Positions, RUN};
use crate::error::Result;
use crate::table::{ResultTable, Rows};

const VERTEX_COVARIANCE: [&str; 6] = ["var_x", "cov_x_y", "var_y", "cov_x_z", "cov_y_z", "var_z"];

/// What the output calls an event.
#[derive(Debug, Clone, Copy)]
pub struct EventName {
    /// Its position in the input.
    pub position: i64,
    /// Its number there, or else that position.
    pub id: i64,
    /// Its run, if the input has runs.
    pub run: Option<i64>,
}

impl EventName {
    /// For a stage that knows an event by one `number`.
    pub fn numbered(number: i64) -> Self {
        Self { position: number, id: number, run: None }
    }
}

/// Gives the events of several runs one number each. An event keeps its own unless an earlier one
/// has it, and then gets one above all so far.
#[derive(Debug, Default)]
pub struct DistinctEvents {
    given: HashMap<[i64; 2], i64>,
    taken: HashSet<i64>,
    greatest: i64,
}

impl DistinctEvents {
    /// That of `event` in `run`.
    pub fn number(&mut self, run: Option<i64>, event: i64) -> i64 {
        let Some(run) = run else { return event };
        self.given.get(&[run, event]).copied().unwrap_or_else(|| {
            let number = self.add(event);
            self.given.insert([run, event], number);
            number
        })
    }

    /// That of an `event` that is none of those before.
    pub(crate) fn add(&mut self, event: i64) -> i64 {
        let number =
            if self.taken.contains(&event) { self.greatest.saturating_add(1) } else { event };
        self.greatest = self.greatest.max(number);
        self.taken.insert(number);
        number
    }
}

impl Rows {
    /// Adds `event_id`, and `run` if any of `events` has one. Each stands for some rows.
    pub(crate) fn event_ids(
        &mut self,
        events: impl Iterator<Item = (EventName, usize)> + Clone,
    ) -> &mut Self {
        self.runs("event_id", events.clone().map(|(name, rows)| (name.id, rows)));
        if events.clone().any(|(name, _)| name.run.is_some()) {
            self.runs(RUN, events.map(|(name, rows)| (name.run.unwrap_or(NO_RUN), rows)));
        }
        self
    }
}

/// What the output calls neighbouring events, and their hits.
#[derive(Clone, Copy)]
pub struct Numbering<'a> {
    /// The position of the first in the input.
    pub first_event: usize,
    /// What the input calls them.
    pub names: &'a dyn Names,
}

impl Numbering<'_> {
    /// Each event and each hit by its position.
    pub const POSITIONS: Self = Self { first_event: 0, names: &Positions };

    /// What the output calls `event`.
    pub fn of(&self, event: usize) -> EventName {
        let position = (self.first_event + event) as i64;
        let id = self.names.event_id(event).unwrap_or(position);
        EventName { position, id, run: self.names.run(event) }
    }

    /// The columns that `add` makes, between `event` and `event_id`. `counts` has the rows of each event.
    pub(crate) fn around(&self, counts: &[usize], add: impl FnOnce(&mut Rows)) -> Rows {
        let events = counts.iter().enumerate().map(|(event, &count)| (self.of(event), count));
        let mut rows = Rows::default();
        add(rows.runs("event", events.clone().map(|(name, count)| (name.position, count))));
        rows.event_ids(events);
        rows
    }

    /// Adds the `vertices` of these events. A stage that measures no pT has no `sum_pt2`.
    pub fn write_vertices(
        &self,
        table: &mut ResultTable,
        vertices: &Vertices,
        has_pt: bool,
    ) -> Result<()> {
        let events = || (0..vertices.event_count()).map(|event| vertices.of_event(event));
        table.add(&self.around(&events().map(<[_]>::len).collect::<Vec<_>>(), |rows| {
            let all = || events().flatten();
            rows.integers("vertex", events().flat_map(|own| 0..own.len() as i64));
            for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
                rows.floats(name, all().map(|it| it.position[axis]));
            }
            for (element, name) in VERTEX_COVARIANCE.into_iter().enumerate() {
                rows.floats(name, all().map(|it| it.covariance[element]));
            }
            rows.integers("tracks", all().map(|it| it.tracks.into()))
                .floats("weight", all().map(|it| it.weight));
            if has_pt {
                rows.floats("sum_pt2", all().map(|it| it.sum_pt2));
            }
        }))
    }
}
