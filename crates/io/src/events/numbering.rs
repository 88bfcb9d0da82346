//! The columns that say which event a row of results is of, and the table of vertices.

use hitcube_stages::tracks::Vertices;

use super::{Names, Positions};
use crate::error::Result;
use crate::table::{ResultTable, Rows};

const VERTEX_COVARIANCE: [&str; 6] = ["var_x", "cov_x_y", "var_y", "cov_x_z", "cov_y_z", "var_z"];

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

    /// The position of `event` in the input, and its number there or else that position.
    pub fn of(&self, event: usize) -> [i64; 2] {
        let position = (self.first_event + event) as i64;
        [position, self.names.event_id(event).unwrap_or(position)]
    }

    /// The columns that `add` makes, between `event` and `event_id`. `counts` has the rows of each event.
    pub(crate) fn around(&self, counts: &[usize], add: impl FnOnce(&mut Rows)) -> Rows {
        let runs = |part: usize| {
            counts.iter().enumerate().map(move |(event, &count)| (self.of(event)[part], count))
        };
        let mut rows = Rows::default();
        add(rows.runs("event", runs(0)));
        rows.runs("event_id", runs(1));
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
