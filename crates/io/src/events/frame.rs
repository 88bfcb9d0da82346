//! Events from a table in memory. Columns that are in order, and of the stage's types, are not copied.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use hitcube_stages::triplets::{Event, Events};
use rayon::prelude::*;

use super::{HitIds, Names};
use crate::error::{Error, InFile, Result};
use crate::parallel::{both, least_columns};
use crate::table::{Column, Frame};

/// A frame's events, in the order of their first rows.
pub struct FrameEvents {
    /// The hits.
    pub events: Events,
    path: PathBuf,
    starts: Vec<usize>,
    event_ids: Option<Vec<i64>>,
    /// Each hit's row, unless every event's rows stand together.
    rows: Option<ScalarBuffer<i64>>,
    hit_ids: Option<ScalarBuffer<i64>>,
}

/// What becomes of a column of sensors that already has the stage's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sensors {
    /// It stays in the caller's memory.
    Lent,
    /// It is copied, so that another thread cannot change an index after it was checked.
    Copied,
}

/// The events' numbers, their starts, and the order of rows that makes those true if one is needed.
fn group(events: &[i64]) -> (Vec<i64>, Vec<usize>, Option<ScalarBuffer<i64>>) {
    let (mut ids, mut runs, mut positions) = (Vec::new(), Vec::<Vec<_>>::new(), HashMap::new());
    let mut start = 0;
    while let Some(&id) = events.get(start) {
        // Blocks of equal numbers are passed over with vector instructions.
        let is_all_own =
            |block: &&[i64]| block.iter().fold(0, |all, other| all | (other ^ id)) == 0;
        let known = start + 64 * events[start..].chunks_exact(64).take_while(is_all_own).count();
        let end = known + events[known..].iter().take_while(|&&other| other == id).count();
        let position = *positions.entry(id).or_insert(ids.len());
        if position == ids.len() {
            ids.push(id);
            runs.push(Vec::new());
        }
        runs[position].push(start..end);
        start = end;
    }
    let mut starts = vec![0];
    for own in &runs {
        starts
            .push(starts[starts.len() - 1] + own.iter().map(ExactSizeIterator::len).sum::<usize>());
    }
    let is_interleaved = runs.iter().any(|own| own.len() > 1);
    let rows = is_interleaved
        .then(|| runs.into_iter().flatten().flatten().map(|row| row as i64).collect());
    (ids, starts, rows)
}

fn ordered<T: ArrowNativeType>(
    values: ScalarBuffer<T>,
    rows: Option<&ScalarBuffer<i64>>,
) -> ScalarBuffer<T> {
    rows.map(|rows| rows.iter().map(|&row| values[row as usize]).collect()).unwrap_or(values)
}

impl FrameEvents {
    /// `columns` start with the event, the sensor, x, y, z, and the hit's id.
    pub(crate) fn new(frame: &Frame, columns: &[Column], sensors: Sensors) -> Result<Self> {
        let (found, rows) = (frame.find(&columns[..6])?, frame.batch.num_rows());
        let integers =
            |column: usize| found[column].as_ref().map(|it| Ok(it.values()?.0)).transpose();
        let needed = |column: usize| found[column].as_ref().expect("the column is required");
        let axes = || {
            [2, 3, 4]
                .par_iter()
                .with_min_len(least_columns(rows))
                .map(|&axis| needed(axis).floats())
                .collect::<Result<Vec<_>>>()
        };
        let ids = || match sensors {
            Sensors::Lent => needed(1).ids(),
            Sensors::Copied => needed(1).copied_ids().map(ScalarBuffer::from),
        };
        let keys = || Ok::<_, Error>((integers(0)?.map(|events| group(&events)), ids()?));
        let (keys, axes) = both(rows, keys, axes);
        let ((grouped, sensor), axes) = (keys?, axes?);
        let (event_ids, starts, rows) = match grouped {
            Some((ids, starts, rows)) => (Some(ids), starts, rows),
            None => (None, vec![0, sensor.len()], None),
        };
        let axes = [0, 1, 2].map(|axis| ordered(axes[axis].clone(), rows.as_ref()));
        let events = Events::from_columns(starts.clone(), ordered(sensor, rows.as_ref()), axes);
        let hit_ids = integers(5)?.map(|ids| ordered(ids, rows.as_ref()));
        let path = frame.path().to_owned();
        let all = Self { events: events.in_file(&path)?, path, starts, event_ids, rows, hit_ids };
        all.refuse_equal_ids().map(|()| all)
    }

    fn row(&self, position: usize) -> i64 {
        self.rows.as_ref().map_or(position as i64, |rows| rows[position])
    }

    fn refuse_equal_ids(&self) -> Result<()> {
        let Some(ids) = &self.hit_ids else { return Ok(()) };
        let events = self.starts.windows(2).enumerate();
        for (event, own) in
            events.filter(|(_, own)| !ids[own[0]..own[1]].is_sorted_by(|a, b| a < b))
        {
            let mut seen = HashSet::with_capacity(own[1] - own[0]);
            if let Some(again) = (own[0]..own[1]).find(|&hit| !seen.insert(ids[hit])) {
                let reason = format!(
                    "row {}: an earlier hit of its event has the same id, {}",
                    self.row(again),
                    ids[again]
                );
                return Err(Error::new(&self.path, reason).in_event(event).at_row(again - own[0]));
            }
        }
        Ok(())
    }

    /// Checks each event with `check`, which is given a way to name a hit by its row.
    pub fn check(
        &self,
        check: impl Fn(Event<'_>, &dyn Fn(usize) -> String) -> hitcube_core::Result<()>,
    ) -> Result<()> {
        for (position, (event, start)) in self.events.iter().zip(&self.starts).enumerate() {
            check(event, &|hit| format!("row {}", self.row(start + hit)))
                .map_err(|cause| Error::of_stage(&self.path, &cause).in_event(position))?;
        }
        Ok(())
    }
}

impl Names for FrameEvents {
    fn event_id(&self, event: usize) -> Option<i64> {
        self.event_ids.as_ref().map(|ids| ids[event])
    }

    fn hit_ids(&self, event: usize) -> HitIds<'_> {
        let start = self.starts[event];
        let listed = self.hit_ids.as_ref().or(self.rows.as_ref());
        listed.map_or(HitIds::From(start as i64), |ids| HitIds::Listed(&ids[start..]))
    }
}
