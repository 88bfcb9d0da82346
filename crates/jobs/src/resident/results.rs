//! Results on a device, with events and hits numbered as in the tables of results.

use hitcube_core::Buffer;
use hitcube_core::views::View;
use hitcube_primitives::columns::{add_scaled, find_segments};
use hitcube_primitives::gather;

use super::input::Groups;
use super::{Columns, DeviceColumn};
use crate::{Message, Result};

/// One scale of a cloud's features.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Scale {
    /// The radius, or none for nearest neighbours at any distance.
    pub radius: Option<f64>,
    /// The number of nearest neighbours.
    pub k: Option<u32>,
    /// What its columns' names end in.
    pub suffix: String,
}

/// Named columns on a device.
#[derive(Debug, Default)]
pub struct DeviceResults {
    /// They have a row for each result, but for lists, which stand end to end.
    pub columns: Vec<(String, DeviceColumn)>,
    /// Those of a cloud's features.
    pub scales: Vec<Scale>,
    /// What was assumed of the input's columns.
    pub warnings: Vec<Message>,
}

impl DeviceResults {
    /// Copies of `views`, without those that have a row for each event or module.
    pub(crate) fn of(views: Vec<(impl AsRef<str>, View)>) -> Result<Self> {
        let mut results = Self::default();
        for (name, view) in views {
            if !["event_ends", "module_ends"].contains(&name.as_ref()) {
                results.add(name.as_ref(), DeviceColumn::of_view(&view)?);
            }
        }
        Ok(results)
    }

    pub(crate) fn add(&mut self, name: &str, column: DeviceColumn) {
        self.columns.push((name.into(), column));
    }

    /// The column `name`, which it must have.
    pub(crate) fn column(&mut self, name: &str) -> &mut DeviceColumn {
        let found = self.columns.iter_mut().find(|(own, _)| own == name);
        &mut found.expect("the stage gives this column").1
    }

    /// Adds `event` and `event_id`. It also renames the hits in the columns `hits`, which count from
    /// their event's start, by their `hit_id` or else their rows.
    pub(crate) fn number(
        mut self,
        input: &Columns,
        events: &Groups,
        event_ends: &Buffer<u32>,
        hits: &[&str],
    ) -> Result<Self> {
        input.expect_none(&["run"])?;
        let is_list = hits == ["hits"];
        let rows = self.column(if is_list { "hit_ends" } else { hits[0] }).rows();
        let event = find_segments(event_ends, rows)?;
        let mut first_rows = gather(&events.starts, &event, rows)?;
        if is_list {
            let entries = self.column("hits").rows();
            let owners = find_segments(&self.column("hit_ends").words, entries)?;
            first_rows = gather(&first_rows, &owners, entries)?;
        }
        let ids = input.has("hit_id").then(|| input.keys("hit_id")).transpose()?;
        for name in hits {
            let column = self.column(name);
            column.words = add_scaled(&column.words, 1, &first_rows)?;
            if let Some(ids) = &ids {
                *column = ids.gather(&column.words)?;
            }
        }
        self.add("event_id", events.keys.gather(&event)?);
        self.columns.insert(0, ("event".into(), DeviceColumn::of_integers(event)));
        Ok(self)
    }
}
